"""An open project. Every edit is one transaction and one undo step, so nothing is ever unsaved."""

from __future__ import annotations

import hashlib
import json
import os
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from cellsel_core.batch.sources import PlaneSource
from cellsel_core.corrections.user_marks import Mark
from cellsel_core.errors import CellSelError
from cellsel_core.files.naming import full_path
from cellsel_core.images.display import OutlineStyle
from cellsel_core.portability import hide
from cellsel_core.project.storage import backups, tables
from cellsel_core.project.storage.paths import ImagePaths, real_path
from cellsel_core.project.storage.records import (
    ImageEntry,
    LastView,
    MarkLayer,
    ModelEntry,
    ObjectType,
    Place,
)
from cellsel_core.project.storage.store import MarkTotals, NotSaved, Store
from cellsel_core.project.storage.tables import (
    Change,
    Key,
    NewValues,
    Section,
    Table,
    kept_section,
    marks_section,
)
from cellsel_core.results.areas import Area
from cellsel_core.segmentation.settings import AUTOMATIC

UNDO_STEPS = 500

Value = TypeVar("Value")


class Step(NamedTuple):
    """One undo or redo step: the values that put the project back as it was before, or after, an edit."""

    label: str
    values: NewValues


class Project:
    """The images, marks, regions, settings and models of a `.cellproj` file. For one thread at a time.

    Images, object types and models are known by their ids, which count from 1. `read_only` says why the
    project cannot be changed, and is empty if it can. `on_change` is called after every change.
    """

    def __init__(self, path: Path, *, only_read: bool = False) -> None:
        self.path = full_path(path)
        self._file, self._image_paths = real_path(path), ImagePaths(path)
        self.on_change: Callable[[Change], None] = lambda change: None
        self._store = Store(self.path)
        self._lock: Any = None
        self._backup: threading.Thread | None = None
        self._backed_up_at: float | None = None
        self._rows: dict[Section[Any], dict[int, Any]] = {}
        self._totals_by_type: dict[int, dict[Place, MarkTotals]] = {}
        self._undo: deque[Step] = deque(maxlen=UNDO_STEPS)
        self._redo: list[Step] = []
        try:
            self.read_only = "was opened for reading" if only_read else self._take_lock()
            self._sections = dict.fromkeys(self._store.sections())
            self._mark_totals = self._store.mark_totals()
            # Read now, so that damage shows at once.
            _ = self.images, self.object_types, self.models
        except CellSelError:
            self.close()
            raise

    @classmethod
    def create(cls, path: Path) -> Project:
        if path.exists():
            raise CellSelError(f"{path} exists already, so it was not replaced.")
        Store.create(path, {(tables.OBJECT_TYPES.whole, 1): ObjectType()})
        return cls(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._backup:
            self._backup.join()
            backups.back_up(self.path)
            self._backup = None
        self._store.close()
        if self._lock:
            self._lock.release()

    # What it holds

    def rows(self, section: Section[Value]) -> Mapping[int, Value]:
        """By id, read when first needed. An edit makes a new mapping, so this one stays as it is."""
        if section not in self._rows:
            self._rows[section] = self._store.rows(section) if section in self._sections else {}
        return self._rows[section]

    def read_ahead(self, sections: Iterable[Section[Any]]) -> None:
        """Safe in any thread, since a section that has been changed is in memory already."""
        unread = [each for each in sections if each in self._sections and each not in self._rows]
        # Opening a file of an old format again would migrate it again.
        if unread and not self._store.has_old_format:
            with closing(Store(self.path)) as store:
                for section in unread:
                    self._rows.setdefault(section, store.rows(section))

    def sections(self, *among: Table[Any]) -> list[Section[Any]]:
        """Those that have rows, in the given tables or else in all."""
        return [section for section in self._sections if not among or section.table in among]

    def has_rows(self, section: Section[Any]) -> bool:
        return section in self._sections

    @property
    def images(self) -> Mapping[int, ImageEntry]:
        return self.rows(tables.IMAGES.whole)

    @property
    def object_types(self) -> Mapping[int, ObjectType]:
        return self.rows(tables.OBJECT_TYPES.whole)

    @property
    def models(self) -> Mapping[int, ModelEntry]:
        return self.rows(tables.MODELS.whole)

    @property
    def result_settings(self) -> dict[str, Any]:
        """In the form of a settings file: see `ResultSettings`."""
        return dict(self.rows(tables.RESULT_SETTINGS.whole).get(0, {}))

    @property
    def last_view(self) -> LastView:
        return self.rows(tables.LAST_VIEW.whole).get(0, LastView())

    @property
    def channel_display(self) -> Mapping[str, Mapping[str, Any]]:
        """The `colour`, `low`, `high`, `is_shown` and `is_set` of each channel, by its `channel_keys`."""
        return self.rows(tables.CHANNEL_DISPLAY.whole).get(0, {})

    def outline_style(self, object_type: int) -> OutlineStyle:
        return self.rows(tables.OUTLINE_DISPLAY.whole).get(object_type, OutlineStyle())

    def marks(self, layer: MarkLayer) -> Mapping[int, Mark]:
        return self.rows(marks_section(layer))

    def areas(self, place: Place) -> list[Area]:
        """Named regions and exclusion zones."""
        return list(self.rows(Section(tables.AREAS, place=place)).values())

    def zones_checksum(self, place: Place) -> int:
        """0 for a plane with no exclusion zones. It is stored, so it must never change."""
        rings = [Area.of("", zone.rings).rings for zone in self._zones(place)]
        return zlib.crc32(json.dumps(rings).encode()) if rings else 0

    def mark_totals(self, object_type: int) -> Mapping[Place, MarkTotals]:
        """For each plane that has marks. Training and `training_digest` depend on the order."""
        if object_type not in self._totals_by_type:
            totals = {
                section.place: total
                for section, total in self._mark_totals.items()
                if section.object_type == object_type and section.place and total.marks
            }
            order = sorted(totals, key=lambda place: [*map(str, (place.image, *place.position))])
            self._totals_by_type[object_type] = {place: totals[place] for place in order}
        return self._totals_by_type[object_type]

    def reviewed_images(self, object_type: int) -> Collection[int]:
        return self.rows(Section(tables.REVIEWS, object_type))

    def is_reviewed(self, object_type: int, image: int) -> bool:
        return image in self.reviewed_images(object_type)

    def kept_cells(self, layer: MarkLayer) -> bytes | None:
        """The stored `KeptCells` of a plane, while its image is reviewed."""
        is_reviewed = self.is_reviewed(layer.object_type, layer.place.image)
        return self.rows(kept_section(layer)).get(0) if is_reviewed else None

    def emptied(self, sections: Iterable[Section[Any]]) -> dict[Key, None]:
        """The new values that delete all the rows of these sections."""
        return {(section, number): None for section in sections for number in self.rows(section)}

    def review_removal(self, object_type: int, image: int) -> dict[Key, Any]:
        """The new values that take back an image's review."""
        kept = [
            (section, 0)
            for section in self.sections(tables.KEPT_CELLS)
            if section.object_type == object_type and section.place and section.place.image == image
        ]
        return dict.fromkeys([(Section(tables.REVIEWS, object_type), image), *kept])

    def model_in_use(self, object_type: int) -> int:
        """0 for the untrained model."""
        return self.rows(tables.MODELS_IN_USE.whole).get(object_type, 0)

    def left_out_of(self, model: int) -> list[int]:
        """The images whose marks a model had to be trained without."""
        # By content too, since an image that is added may get the number of one that was removed.
        noted = self.models[model].left_out if model in self.models else ()
        return [at for at, content in noted if at in self.images and self.images[at].fingerprint == content]

    def marked_cells(self, object_type: int) -> int:
        return sum(total.cells for total in self.mark_totals(object_type).values())

    def training_digest(self, object_type: int, left_out: Collection[int] = ()) -> str:
        """Sums up all that training would see, to tell whether a model is older than the marks."""
        chosen = self.object_types[object_type]
        marked = [
            (
                place,
                total.checksum + self.zones_checksum(place),
                self.images[place.image].reading.pixel_size_um,
                *filter(None, [self.images[place.image].reading.z_step_um]),
            )
            for place, total in self.mark_totals(object_type).items()
            if total.checksum and place.image not in left_out
        ]
        choices = chosen.channels, chosen.cell_size_px, chosen.method, chosen.options, chosen.steps
        # It is stored, so it is made of plain values whose text will not change with the program.
        nuclear = [chosen.nuclear_channel] * (chosen.nuclear_channel != AUTOMATIC)
        text = json.dumps([marked, choices, chosen.use_unlabelled, *nuclear], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def is_out_of_date(self, object_type: int) -> bool:
        model = self.models.get(number := self.model_in_use(object_type))
        return model is not None and model.training_digest not in (
            "",
            self.training_digest(object_type, self.left_out_of(number)),
        )

    def path_of(self, image: int) -> Path:
        return self.resolved(self.images[image])

    def resolved(self, entry: ImageEntry) -> Path:
        return self._image_paths.resolved(entry.path)

    def stored_path(self, image: Path | str) -> str:
        return self._image_paths.stored(image)

    def source(self, place: Place) -> PlaneSource:
        """The plane as a batch gives it to a model: with its exclusion zones."""
        return self.picture(place)._replace(zones=self._zones(place))

    def picture(self, place: Place) -> PlaneSource:
        """The plane for display, which stays the same when a zone is drawn."""
        entry = self.images[place.image]
        return PlaneSource(self.path_of(place.image), entry.reading, place.position, entry.fingerprint)

    def places(self) -> list[Place]:
        return [Place(image, at) for image, entry in self.images.items() for at in entry.positions()]

    # Changing it

    def edit(self, label: str, changes: NewValues) -> None:
        """Save a change by the user, as one undo step. `label` names it after "Undo"."""
        if changes := {key: value for key, value in changes.items() if value != self._value(key)}:
            self._undo.append(self._apply(Step(label, changes)))
            self._redo.clear()
            self._back_up_if_due()
            self.on_change(Change.of(changes))

    def note(self, changes: NewValues) -> None:
        """Save a change that is no undo step, such as a dot's outline or a newly trained model."""
        if changes:
            self._apply(Step("", changes))
            self.on_change(Change.of(changes))

    @property
    def next_undo(self) -> Step | None:
        return self._undo[-1] if self._undo else None

    @property
    def next_redo(self) -> Step | None:
        return self._redo[-1] if self._redo else None

    def undo(self, *, forget: bool = False) -> None:
        """With `forget`, the step cannot be redone."""
        if step := self.next_undo:
            self._redo += [self._apply(step)][forget:]
            self._undo.pop()
            self.on_change(Change.of(step.values))

    def redo(self) -> None:
        if step := self.next_redo:
            self._undo.append(self._apply(step))
            self._redo.pop()
            self.on_change(Change.of(step.values))

    def change_images(self, label: str, fields: Mapping[int, Mapping[str, Any]]) -> None:
        """An image that gets other planes or pixels is no longer reviewed."""
        changes: dict[Key, Any] = {}
        for image, new in fields.items():
            changes[tables.IMAGES.whole, image] = changed = replace(self.images[image], **new)
            for object_type in self.object_types:
                if self.is_reviewed(object_type, image) and not changed.has_pixels_of(self.images[image]):
                    changes |= self.review_removal(object_type, image)
        self.edit(label, changes)

    def change_object_type(self, label: str, object_type: int, **fields: Any) -> None:
        self.edit(
            label,
            {(tables.OBJECT_TYPES.whole, object_type): replace(self.object_types[object_type], **fields)},
        )

    def set_areas(self, areas: Mapping[Place, Sequence[Area]], label: str = "change regions") -> None:
        """Replace all the regions and exclusion zones of these planes."""
        changes: dict[Key, Area | None] = {}
        for place, new in areas.items():
            section = Section(tables.AREAS, place=place)
            changes |= self.emptied([section])
            changes |= {(section, number): area for number, area in enumerate(new)}
        self.edit(label, changes)

    def set_result_settings(self, settings: dict[str, Any], label: str = "change result settings") -> None:
        self.edit(label, {(tables.RESULT_SETTINGS.whole, 0): settings})

    def save_copy(self, path: Path) -> None:
        """The copy finds the images where they are now."""
        if path.exists() and self.path.exists() and path.samefile(self.path):
            raise CellSelError(f"{path} is this project itself: choose another name or folder.")
        if path.exists():
            # Only a project is replaced, and not one that is in use.
            with Project(path) as other:
                other.check_writable()
        from_copy = ImagePaths(path)
        moved = {
            (tables.IMAGES.whole, image): replace(entry, path=from_copy.stored(self.path_of(image)))
            for image, entry in self.images.items()
        }
        self._store.copy_to(real_path(path), moved)

    def check_writable(self) -> None:
        if self.read_only:
            raise NotSaved(f"{self.path.name} {self.read_only}, so it cannot be changed here.")

    def _zones(self, place: Place) -> tuple[Area, ...]:
        return tuple(area for area in self.areas(place) if area.excluded)

    def _value(self, key: Key) -> Any:
        return self.rows(key[0]).get(key[1])

    def _apply(self, step: Step) -> Step:
        """Write a step and give its opposite. Memory changes only once the file has."""
        self.check_writable()
        before = {key: self._value(key) for key in step.values}
        self._store.write(step.values)
        changed = {section: dict(self._rows[section]) for section in Change.of(step.values).sections}
        for (section, number), value in step.values.items():
            changed[section][number] = value
            if section.table is tables.MARKS:
                totals = self._mark_totals.get(section, MarkTotals())
                self._mark_totals[section] = totals.replacing(before[section, number], value)
        for section, rows in changed.items():
            self._rows[section] = {
                number: rows[number] for number in sorted(rows) if rows[number] is not None
            }
            self._sections[section] = None
            if not self._rows[section]:
                del self._sections[section]
        self._totals_by_type.clear()
        return Step(step.label, before)

    def _back_up_if_due(self) -> None:
        if self._backup and self._backup.is_alive():
            return
        if self._backed_up_at is None or time.monotonic() - self._backed_up_at > backups.INTERVAL_S:
            self._backed_up_at = time.monotonic()
            self._backup = threading.Thread(target=backups.back_up, args=(self.path,), name="backup")
            self._backup.start()

    def _take_lock(self) -> str:
        """The system frees the lock when its process dies, so a crash never leaves a project locked."""
        from filelock import FileLock, Timeout

        if not (os.access(self._file, os.W_OK) and os.access(self._file.parent, os.W_OK)):
            return "is in a read-only folder or file"
        lock = FileLock(
            self._file.with_name(f".{self._file.name}.lock"), timeout=0, mode=0o666, thread_local=False
        )
        try:
            lock.acquire()
        except Timeout:
            return "is open in another window"
        except OSError as error:
            return f"could not be locked ({error.strerror or error})"
        self._lock = lock
        hide(Path(lock.lock_file))
        backups.remove_unfinished(self.path)
        return ""
