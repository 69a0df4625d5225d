"""Commands on the project's images. Most read files in a thread first, and then edit the project."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from cellsel_app.window import dialogs
from cellsel_app.window.document.document import Document
from cellsel_core.errors import CellSelError
from cellsel_core.images.fields.grouping import Grouping, group_files
from cellsel_core.phrases import plural
from cellsel_core.progress import Progress
from cellsel_core.project.actions import dataset, object_types, regrouping
from cellsel_core.project.actions.models import finder_of
from cellsel_core.project.storage.records import ImageEntry
from cellsel_core.typed_numbers import typed_number


def add(document: Document, paths: Sequence[Path], then: Callable[[], object] = lambda: None) -> None:
    """Add files or folders. Images that are already in the project are only displayed."""
    project, report = document.project, document.threads.reporter()
    known = project.images
    incomplete = dataset.incomplete_fields(project)

    def read() -> tuple[Grouping, list[ImageEntry]]:
        whole = (entry for image, entry in known.items() if image not in incomplete)
        files = {file for entry in whole for file in dataset.files_of(project, entry)}
        grouping = dataset.new_fields(paths, files)
        return grouping, dataset.inspect_fields(grouping.fields, report)

    def done(found: tuple[Grouping, list[ImageEntry]]) -> None:
        grouping, entries = found
        dataset.remove_completed_fields(project, entries)
        added = dataset.add_images(project, entries) if entries else []
        if (image := document.image_at(paths[0]) or next(iter(added), None)) is not None:
            document.go_to_image(image)
        if (
            sentences := [f"Added {plural(len(added), 'image')}."] * bool(known and added)
            + grouping.summary()
        ):
            document.message_posted.emit(" ".join(sentences))
        if grouping.question and added:
            document.grouping_unclear.emit(grouping)
        then()

    document.threads.run(read, done, clears_status=True)


def regroup(document: Document, pattern: str, among: Collection[Path] | None = None) -> None:
    """Group some or all of the project's files anew: by a pattern, or by their names if it is empty."""
    project, report = document.project, document.threads.reporter()
    project.check_writable()
    before = project.images

    def read() -> tuple[list[ImageEntry], list[Path]]:
        old = {file: entry for entry in before.values() for file in dataset.files_of(project, entry)}
        files = [*old] if among is None else [file for file in among if file in old]
        return regrouping.regrouped_entries(group_files(files, pattern.strip()).fields, old, report), files

    def done(found: tuple[list[ImageEntry], list[Path]]) -> None:
        if project.images != before:
            raise CellSelError("The images were changed meanwhile, so the grouping was not. Try again.")
        regrouping.regroup(project, *found)
        document.message_posted.emit(f"The project now has {plural(len(project.images), 'image')}.")

    document.threads.run(read, done, clears_status=True)


def reread(document: Document, label: str, images: Sequence[int], **changes: Any) -> None:
    """Read images afresh, with `changes` to their `Reading`."""
    project, report = document.project, document.threads.reporter()
    project.check_writable()
    before = {image: project.images[image] for image in images}

    def read() -> dict[int, ImageEntry]:
        fresh: dict[int, ImageEntry] = {}
        for image, entry in before.items():
            report(Progress("Reading images", len(fresh) / len(before)))
            fresh[image] = dataset.inspect_image(project.resolved(entry), replace(entry.reading, **changes))
        return fresh

    def done(fresh: dict[int, ImageEntry]) -> None:
        now = project.images
        same = [at for at, entry in before.items() if at in now and now[at].path == entry.path]
        if any(now[image].reading != before[image].reading for image in same):
            # What was chosen meanwhile must not be lost.
            reread(document, label, same, **changes)
        else:
            dataset.reread(project, label, {at: fresh[at] for at in same}, accept_changes=not changes)

    document.threads.run(read, done, clears_status=True)


def choose_slices(document: Document, z: str) -> None:
    """Set `z` for the displayed stack, and for all stacks that still need a choice."""
    project, place = document.project, document.place
    stacks = [
        image
        for image, entry in project.images.items()
        if entry.needs_slice or (place and image == place.image)
    ]
    dataset.choose_slices(project, stacks, z)


def ask_for_spacing(parent: QWidget, document: Document, name: str, field: str) -> None:
    """Ask for the `z_step_um` or `pixel_size_um` of all the stacks in 3-D that have none."""
    lacking = [
        image
        for image, entry in document.project.images.items()
        if entry.is_3d and any(facts.slices > 1 and not getattr(facts, field) for facts in entry.series)
    ]
    whose = "this stack" if len(lacking) == 1 else f"the {len(lacking):,} stacks that have none"

    def answer(typed: str) -> None:
        number = typed_number(re.sub(r"([µμu]m|microns?)\s*$", "", typed), name)
        reread(document, f"change {name}", lacking, **{field: number})

    dialogs.ask_text(parent, f"The {name} of {whose}, in µm:", "", answer)


def choose_axes(document: Document, axes: str) -> None:
    """Set the axes of all images that are ambiguous in the same way as the displayed one."""
    assert document.entry is not None
    alike = [
        at
        for at, entry in document.project.images.items()
        if entry.axes_choices == document.entry.axes_choices
    ]
    reread(document, "name axes", alike, axes=axes)


def find_moved(parent: QWidget, document: Document, then: Callable[[], object] = lambda: None) -> None:
    """Ask for a folder, and relink the missing images that are found in it."""
    project = document.project
    if (folder := dialogs.choose_folder(parent, "Where are the images now?", project.path.parent)) is None:
        return
    entries = project.images

    def search() -> tuple[dict[int, Path], int]:
        if not (
            missing := {at: entry for at, entry in entries.items() if not project.resolved(entry).exists()}
        ):
            raise CellSelError("No image is missing.")
        return dataset.locate_missing(missing, folder), len(missing)

    def done(outcome: tuple[dict[int, Path], int]) -> None:
        dataset.relink(project, outcome[0])
        document.message_posted.emit(f"Found {len(outcome[0]):,} of {plural(outcome[1], 'missing image')}.")
        then()

    document.threads.busy_changed.emit("Looking for the images…")
    document.threads.run(search, done, clears_status=True)


def change_channels_or_size(document: Document, label: str, **fields: Any) -> None:
    """Change the channels or the cell size, and tell the user if that needs a new training."""
    project, object_type = document.project, document.object_type
    chosen, finder = project.object_types[object_type], finder_of(project, object_type)
    object_types.change_channels_or_size(project, label, object_type, **fields)
    if (
        project.model_in_use(object_type)
        and project.object_types[object_type] != chosen
        and finder_of(project, object_type) == finder
    ):
        document.message_posted.emit(
            "The model keeps what it was trained with. Train again to use this choice."
        )
