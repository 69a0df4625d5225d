"""A project's classes, and the examples of them that the user gave.

An example is stored with its features. So the classifier follows from the project's rows alone: it needs no
image and no network, Undo takes it back, and a batch gets the very one that the window shows.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cellsel_core.classification.classes import (
    COLOURS,
    CellClass,
    ClassDot,
    cells_at,
    checked_classes,
    class_index,
    classes_named,
)
from cellsel_core.classification.classifier import ClassExample, Classifier
from cellsel_core.classification.features import CellFeatures
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Region
from cellsel_core.marks import Dot, inner_point
from cellsel_core.project.project import Project
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.records import MarkLayer, Place, StoredExample
from cellsel_core.project.storage.tables import Key, Section

CLASS_TABLES = tables.CLASSES, tables.CLASS_EXAMPLES, tables.IMPORTED_EXAMPLES
_KEYS = "123456789"


def classes_of(project: Project, object_type: int) -> Mapping[int, CellClass]:
    """By id. A class's place in this order is its label."""
    return project.rows(Section(tables.CLASSES, object_type))


def add_class(project: Project, object_type: int, name: str) -> int:
    """Add a class with a colour and a key of its own, and give its id."""
    classes = dict(classes_of(project, object_type))
    number = _append_named(classes, name)
    project.edit("add a class", {(Section(tables.CLASSES, object_type), number): classes[number]})
    return number


def change_class(project: Project, object_type: int, number: int, **fields: Any) -> None:
    """Change fields of its `CellClass`. A key that another class had is taken from it."""
    classes = dict(classes_of(project, object_type))
    changed = replace(classes[number], **fields)
    if len(changed.key) > 1 or not (changed.key.isalnum() or not changed.key):
        raise CellSelError(f"A class's key is one letter or digit, not '{changed.key[:20]}'.")
    classes = {at: replace(each, key="") if each.key == changed.key else each for at, each in classes.items()}
    classes[number] = changed
    checked_classes(classes.values())
    project.edit(
        "change a class", {(Section(tables.CLASSES, object_type), at): c for at, c in classes.items()}
    )


def remove_class(project: Project, object_type: int, number: int) -> None:
    """Its examples go with it."""
    own = [
        (section, at)
        for section in _example_sections(project, object_type)
        for at, example in project.rows(section).items()
        if example.class_id == number
    ]
    project.edit("remove a class", dict.fromkeys([(Section(tables.CLASSES, object_type), number), *own]))


def give_class(
    project: Project,
    layer: MarkLayer,
    number: int | None,
    chosen: Sequence[int],
    regions: Sequence[Region],
    features: CellFeatures | None,
) -> None:
    """Give a class to the `chosen` indices among a plane's cells, or with None take back the user's class.

    With no `features` the class holds at once, but teaches nothing until its example is described.
    """
    section, wanted = Section(tables.CLASS_EXAMPLES, *layer), set(chosen)
    old = project.rows(section)
    owners = cells_at(regions, [each.dot or () for each in old.values()])
    changes: dict[Key, Any] = {
        (section, at): None for at, cell in zip(old, owners, strict=True) if cell in wanted
    }
    if number is not None:
        for at, cell in enumerate(chosen, start=max(old, default=0) + 1):
            example = _undescribed(number, inner_point(regions[cell]))
            changes[section, at] = described(example, features, cell) if features else example
    project.edit("take back a class" if number is None else "give a class", changes)


def imported_classes(
    project: Project, object_type: int, dots: Mapping[Place, Sequence[ClassDot]]
) -> dict[Key, Any]:
    """The new values that give these points their classes, adding any class that is new."""
    classes, changes = dict(classes_of(project, object_type)), dict[Key, Any]()
    names = dict.fromkeys(each.name for own in dots.values() for each in own)
    for new in classes_named(names):
        if new.name.casefold() not in {each.name.casefold() for each in classes.values()}:
            number = _append_named(classes, new.name)
            changes[Section(tables.CLASSES, object_type), number] = classes[number]
    numbers = {name: list(classes)[class_index(list(classes.values()), name)] for name in names}
    for place in (place for place in dots if place.image in project.images):
        old = project.rows(section := Section(tables.CLASS_EXAMPLES, object_type, place))
        known = {(each.dot, each.class_id) for each in old.values()}
        fresh = (each for each in dots[place] if (each.dot, numbers[each.name]) not in known)
        for at, (dot, name) in enumerate(fresh, start=max(old, default=0) + 1):
            changes[section, at] = _undescribed(numbers[name], dot)
    return changes


def undescribed_examples(project: Project, object_type: int) -> dict[Place, dict[int, StoredExample]]:
    """The examples that have no features yet, by plane and id."""
    return {
        section.place: waiting
        for section in _example_sections(project, object_type)
        if section.place and (waiting := {n: e for n, e in project.rows(section).items() if not e.features})
    }


def described(example: StoredExample, features: CellFeatures, cell: int) -> StoredExample:
    """The example with the features of that index among its plane's cells."""
    stored = _stored(example.class_id, ClassExample.of(0, 0, features, cell), features.channels)
    return replace(stored, dot=example.dot)


def given_classes(project: Project, layer: MarkLayer) -> tuple[ClassDot, ...]:
    """The classes that the user gave on a plane, oldest first."""
    classes = classes_of(project, layer.object_type)
    examples = project.rows(Section(tables.CLASS_EXAMPLES, *layer))
    return tuple(ClassDot(each.dot, classes[each.class_id].name) for each in examples.values() if each.dot)


def classifier_maker(project: Project, object_type: int) -> Callable[[], Classifier | None]:
    """A call that fits the classifier as the project stands now, in any thread. None if there is no class."""
    if not (classes := classes_of(project, object_type)):
        return lambda: None
    labels = {number: label for label, number in enumerate(classes)}
    channels: tuple[str, ...] = ()
    # By their features, since a model that was exported from this project brings the same examples back.
    examples: dict[bytes, ClassExample] = {}
    for section in _example_sections(project, object_type):
        for each in (each for each in project.rows(section).values() if each.features):
            names, image, side_um = each.channels, -1 - each.source_image, each.pixel_size_um
            if (place := section.place) and place.position.series < len(project.images[place.image].series):
                # The user may have named the channels, or given the pixel size, since.
                now = project.images[place.image].series[place.position.series]
                is_renamed = len(now.channels) == len(names) and set(now.channels) != set(names)
                names, image, side_um = now.channels if is_renamed else names, place.image, now.pixel_size_um
            channels = channels or names
            if len(names) == len(channels):
                features, mean = np.frombuffer(each.features, "<f4").reshape(2, -1)
                examples[each.features] = ClassExample(labels[each.class_id], image, features, mean, side_um)
    return partial(Classifier, tuple(classes.values()), channels, tuple(examples.values()))


def adoption_of(project: Project, object_type: int, classifier: Classifier) -> dict[Key, Any]:
    """The new values that add an imported model's classes, with its examples in place of an earlier one's."""
    classes, section = dict(classes_of(project, object_type)), Section(tables.IMPORTED_EXAMPLES, object_type)
    known = {each.name.casefold(): number for number, each in classes.items()}
    numbers = [known.get(each.name.casefold()) or _append(classes, each) for each in classifier.classes]
    images = {image: at for at, image in enumerate(dict.fromkeys(each.image for each in classifier.examples))}
    changes: dict[Key, Any] = {(section, at): None for at in project.rows(section)}
    for at, each in enumerate(classifier.examples, start=1):
        stored = _stored(numbers[each.label], each, classifier.channels)
        changes[section, at] = replace(stored, source_image=images[each.image])
    return changes | {(Section(tables.CLASSES, object_type), at): each for at, each in classes.items()}


def _undescribed(number: int, dot: Dot) -> StoredExample:
    return StoredExample(number, (), None, b"", dot)


def _append_named(classes: dict[int, CellClass], name: str) -> int:
    free = (colour for colour in COLOURS if colour not in {each.colour for each in classes.values()})
    return _append(classes, CellClass(name, next(free, COLOURS[len(classes) % len(COLOURS)])))


def _append(classes: dict[int, CellClass], new: CellClass) -> int:
    checked_classes([*classes.values(), new])
    keys = (key for key in (new.key, *_KEYS) if key and key not in {each.key for each in classes.values()})
    classes[number := max(classes, default=0) + 1] = replace(new, key=next(keys, ""))
    return number


def _stored(number: int, example: ClassExample, channels: tuple[str, ...]) -> StoredExample:
    features = np.array([example.features, example.image_mean], "<f4").tobytes()
    return StoredExample(number, channels, example.pixel_size_um, features)


def _example_sections(project: Project, object_type: int) -> list[Section[StoredExample]]:
    """The imported ones first, and in one order however the project came to be."""
    sections = project.sections(tables.IMPORTED_EXAMPLES, tables.CLASS_EXAMPLES)
    return sorted(
        (each for each in sections if each.object_type == object_type), key=lambda each: each.columns
    )
