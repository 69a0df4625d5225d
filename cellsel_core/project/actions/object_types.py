"""Adding, changing and removing a project's object types."""

from dataclasses import replace
from typing import Any

from cellsel_core.errors import CellSelError
from cellsel_core.files.naming import folded
from cellsel_core.project.project import Project
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.records import MarkLayer, ObjectType
from cellsel_core.project.storage.tables import (
    Key,
    NewValues,
    marks_section,
)
from cellsel_core.segmentation.settings import AUTOMATIC, NO_CHANNEL


def name_object_type(project: Project, name: str, object_type: int | None = None) -> int:
    """Rename an object type, or add one."""
    name = " ".join(name.split())
    if not name or any(
        folded(other.name) == folded(name) for at, other in project.object_types.items() if at != object_type
    ):
        raise CellSelError(f"Each object type needs a name of its own: '{name}' is empty or taken.")
    if object_type is not None:
        renamed: dict[Key, Any] = {
            (tables.OBJECT_TYPES.whole, object_type): replace(project.object_types[object_type], name=name)
        }
        project.edit("rename object type", renamed | _results_renaming(project, object_type, name))
        return object_type
    # An object type that was undone may have left models behind.
    object_type = 1 + max(
        [
            *project.object_types,
            *project.rows(tables.MODELS_IN_USE.whole),
            *project.rows(tables.GUESSES.whole),
        ]
    )
    project.edit("add object type", {(tables.OBJECT_TYPES.whole, object_type): ObjectType(name)})
    return object_type


def change_channels_or_size(project: Project, label: str, object_type: int, **fields: Any) -> None:
    """Change an object type's channels, nuclear channel or cell size.

    Dots that were outlined by the old are outlined anew, except on reviewed images.
    """
    changed, model = replace(project.object_types[object_type], **fields), project.model_in_use(object_type)
    if len(changed.channels) < 2 or changed.nuclear_channel not in (NO_CHANNEL, *changed.channels):
        changed = replace(changed, nuclear_channel=AUTOMATIC)
    if changed == project.object_types[object_type]:
        return
    is_trained_here = model in project.models and project.models[model].training_digest
    dots: NewValues = {
        (marks_section(layer), number): mark.without_outline(mark.under)
        for layer in (MarkLayer(object_type, place) for place in project.mark_totals(object_type))
        if not is_trained_here and not project.is_reviewed(object_type, layer.place.image)
        for number, mark in project.marks(layer).items()
        if mark.dot and mark.region and mark.under in (model, None)
    }
    project.edit(label, {(tables.OBJECT_TYPES.whole, object_type): changed, **dots})


def remove_object_type(project: Project, object_type: int) -> None:
    if len(project.object_types) == 1:
        raise CellSelError("A project needs at least one object type.")
    own = (section for section in project.sections() if section.object_type == object_type)
    project.edit(
        "remove object type",
        {
            (tables.OBJECT_TYPES.whole, object_type): None,
            **project.emptied(own),
            **_results_renaming(project, object_type, None),
        },
    )


def _results_renaming(project: Project, object_type: int, name: str | None) -> dict[Key, Any]:
    """The result settings name the object type that is "the cells", and the one that is their nuclei."""
    settings, old = project.result_settings, project.object_types[object_type].name
    if (parts := settings.get("compartments")) and parts.get("nuclei") == old and name:
        return {(tables.RESULT_SETTINGS.whole, 0): settings | {"compartments": parts | {"nuclei": name}}}
    if settings.get("kind") != old:
        return {}
    del settings["kind"]
    return {(tables.RESULT_SETTINGS.whole, 0): settings | ({"kind": name} if name else {})}
