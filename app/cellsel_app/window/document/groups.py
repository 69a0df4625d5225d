"""Each image's condition, replicate and manual count."""

from collections.abc import Collection
from typing import Any

from cellsel_app.window.document.state import DocumentState
from cellsel_core.batch.plate_groups import default_groups
from cellsel_core.errors import CellSelError
from cellsel_core.project.actions.plates import plate_map_of
from cellsel_core.results.groups.group_names import Likeness, likeness
from cellsel_core.typed_numbers import typed_count

FIELDS = "condition", "replicate", "manual_count"


class Groups:
    def __init__(self, document: DocumentState) -> None:
        self._project, self._names = document.project, document.names
        self._defaults: list[tuple[str, str]] = []
        self._defaults_of: object = None

    def table(self) -> dict[str, list[Any]]:
        """A row for each image, with what was typed, or else what the plate or folders say."""
        images = self._project.images
        rows = list(zip(images.values(), self._default_groups(), strict=True))
        return {
            "image": [*map(self._names.of, images)],
            "condition": [named[0] if entry.condition is None else entry.condition for entry, named in rows],
            "replicate": [named[1] if entry.replicate is None else entry.replicate for entry, named in rows],
            "manual_count": [entry.manual_count for entry in images.values()],
        }

    def type_in(self, field: str, rows: Collection[int], typed: str) -> None:
        """Emptying a name goes back to the folder's."""
        value: str | float | None = " ".join(typed.split()) or None
        rows, images = set(rows), list(self._project.images)
        if field == "manual_count" and value:
            value = typed_count(typed)
        elif isinstance(value, str):
            # "Control" and "control" are one group, unless all of it is being renamed.
            others = (name for index, name in enumerate(self.table()[field]) if index not in rows)
            alike = (name for name in dict.fromkeys(others) if likeness(name, typed, field) is Likeness.SAME)
            value = next(alike, value)
        self._project.change_images("change groups", {images[index]: {field: value} for index in rows})

    def _default_groups(self) -> list[tuple[str, str]]:
        """They are kept, since a plate's thousands of paths take too long to compare at every edit."""
        entries, plate_map = self._project.images.values(), plate_map_of(self._project)
        basis = plate_map, [(entry.path, entry.reading.files, entry.well_site) for entry in entries]
        if basis != self._defaults_of:
            paths = [entry.reading.named(self._project.path.parent / entry.path) for entry in entries]
            sites = [entry.well_site for entry in entries]
            try:
                self._defaults = default_groups(paths, sites, plate_map)
            except CellSelError:
                # The Plate page says that the map no longer fits the images.
                self._defaults = default_groups(paths, sites, None)
            self._defaults_of = basis
        return self._defaults
