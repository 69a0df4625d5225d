"""An open project: moving between its planes, undo, and the helpers that work on it in the background."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from cellsel_app.window import problems
from cellsel_app.window.document.background import Abandoned, WorkerProcesses
from cellsel_app.window.document.classifying import Classifying
from cellsel_app.window.document.display import Display
from cellsel_app.window.document.groups import Groups
from cellsel_app.window.document.reviewing import Reviewing
from cellsel_app.window.document.state import DocumentState
from cellsel_app.window.document.survey import Survey
from cellsel_app.window.document.training import Training
from cellsel_core.batch.sources import ImageChanged, PlaneSource
from cellsel_core.errors import CellSelError
from cellsel_core.files.naming import full_path
from cellsel_core.geometry import Box, footprint
from cellsel_core.images.plane import Position
from cellsel_core.images.volume import Volume
from cellsel_core.project.actions.models import finder_of
from cellsel_core.project.overview import Overview
from cellsel_core.project.project import Project, Step
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.paths import real_path
from cellsel_core.project.storage.records import LastView, MarkLayer, Place
from cellsel_core.project.storage.tables import Change, kept_section, marks_section
from cellsel_core.tracking.pins import LinkPin


class Document(DocumentState):
    """What the canvas and the panels are given. Its state and signals are declared in `DocumentState`."""

    def __init__(self, project: Project, workers: WorkerProcesses) -> None:
        super().__init__(project, workers)
        self._source: PlaneSource | None = None
        self._image_read: int | None = None
        self.wanted_z = 0
        """The slice that is displayed, or will be once it has been read."""
        self._when_found: Callable[[], object] | None = None
        self.display, self.training = Display(self), Training(self)
        self.survey, self.reviewing = Survey(self, self.training), Reviewing(self)
        self.classes, self.groups = Classifying(self), Groups(self)
        self.cells_changed.connect(self._on_cells_changed)
        self.view_wanted.connect(self._show_slice_of)
        project.on_change = self._on_edited

    def resume(self) -> None:
        """Display the image that was displayed when the project was last closed."""
        self.go_to_image(self.project.last_view.image)
        self.reviewing.catch_up()

    def save_view(self) -> None:
        """Store what is displayed and how, which is not done at every change."""
        view = LastView(self.object_type, self.place.image if self.place else None, self.names.is_blind)
        self.keep({(tables.LAST_VIEW.whole, 0): view})
        self.display.save()

    def set_blind(self, is_blind: bool) -> None:
        """It is stored at once, so that not even a crash shows the names to whoever reviews."""
        self.names.set_blind(is_blind)
        self.save_view()

    def close(self) -> None:
        self.save_view()
        self.threads.close()
        self.closing.emit()
        for part in self.training, self.live, self.survey, self.reviewing, self.classes:
            part.stop()
        self.files.close()
        self.workers.release_files()
        self.project.close()

    def go_to(self, place: Place | None, object_type: int | None = None, *, afresh: bool = False) -> None:
        """Display a plane, and optionally another object type. `afresh` reads the file again."""
        source = place and self.project.picture(place)
        if (place, object_type or self.object_type, source) == (
            self.place,
            self.object_type,
            self._source,
        ) and not afresh:
            return
        self.survey.flush()
        is_new_plane = afresh or source != self._source
        self.place, self.object_type, self._when_found = place, object_type or self.object_type, None
        self.select(())
        if is_new_plane:
            self._source, self.overview, self.problem = source, None, None
        self.live.restart()
        self.place_changed.emit()
        if place and source and is_new_plane:
            self._read(place, source)

    def go_to_slice(self, z: int) -> None:
        """Display another slice of the volume. Its cells, and the selection, stay as they are."""
        volume, source = self.volume, self._source
        if not (volume and source) or (z := max(0, min(z, volume.depth - 1))) == self.wanted_z:
            return
        self.wanted_z = z

        def read() -> Overview:
            if z != self.wanted_z or volume is not self.volume:
                raise Abandoned
            return Overview.of(volume.slice(z), f"{source.stamp} {z}")

        def on_read(overview: Overview) -> None:
            if volume is self.volume:
                self.overview, self.z = overview, z
                self.slice_changed.emit()

        self.threads.run(read, on_read, lane="reading")

    def go_to_image(self, image: int | None, *, afresh: bool = False) -> None:
        """Display an image, at the current slice and time point if it has them."""
        if image not in self.project.images:
            image = next(iter(self.names.order), None)
        if image is None:
            return self.go_to(None)
        positions = self.project.images[image].positions() or [Position()]
        same = self.place and self.place.position in positions and self.place.position
        return self.go_to(Place(image, same or positions[0]), afresh=afresh)

    def step_image(self, by: int) -> None:
        """Move along the list. From an image that it does not show, go to its first."""
        if self.place and (listed := self.names.listed):
            at = listed.index(self.place.image) + by if self.place.image in listed else 0
            self.go_to_image(listed[max(0, min(at, len(listed) - 1))])

    def go_to_then(self, place: Place, call: Callable[[], object], object_type: int | None = None) -> None:
        """Display a plane, and make the call once its cells are final."""
        self.go_to(place, object_type)
        self._when_found = call
        self._on_cells_changed()

    def show_cell(self, path: Path, position: Position, cell_id: int, object_type: int | None = None) -> None:
        def show() -> None:
            self.select([cell_id])
            for cell in self.selected_cells():
                self.view_wanted.emit(cell.region.box)

        if (image := self.image_at(path)) is not None:
            self.go_to_then(Place(image, position), show, object_type)

    def image_at(self, path: Path) -> int | None:
        """Return the number of the project's image with this path, if any."""
        same_name = (image for image, entry in self.project.images.items() if entry.path.endswith(path.name))
        images = {self.project.path_of(image): image for image in same_name}
        folder = real_path(path.parent)
        linked = (
            at for other, at in images.items() if real_path(other.parent) / other.name == folder / path.name
        )
        return images.get(full_path(path)) or next(linked, None)

    def undo(self) -> None:
        self._undo_or_redo(self.project.next_undo, self.project.undo, "Undone")

    def redo(self) -> None:
        self._undo_or_redo(self.project.next_redo, self.project.redo, "Redone")

    def _read(self, place: Place, source: PlaneSource) -> None:
        sections = [
            name(MarkLayer(object_type, place))
            for object_type in self.project.object_types
            for name in (marks_section, kept_section)
        ]
        report = self.threads.reporter(is_wanted=lambda: source is self._source)
        is_same_image = place.image == self._image_read

        def read() -> tuple[Overview, Exception | None]:
            if source is not self._source:
                raise Abandoned
            self.project.read_ahead(sections)
            change = None
            try:
                source.check_unchanged()
            except ImageChanged as changed:
                change = changed
            plane, stamp = self.files.plane(source), source.stamp
            if isinstance(plane, Volume):
                z = self.z if is_same_image and self.z < plane.depth else plane.depth // 2
                plane, stamp = plane.slice(z), f"{stamp} {z}"
            return Overview.of(plane, stamp, report), change

        def on_read(overview: Overview | None, problem: Exception | None) -> None:
            if source is self._source:
                if overview and self.entry and not self.entry.series:
                    problem = ImageChanged(f"{source.path} could not be read when it was added.")
                self.overview, self.problem = overview, problem
                if overview and (z := overview.plane.position.z) is not None:
                    self.z = self.wanted_z = z
                    self._image_read = place.image
                self.threads.busy_changed.emit("")
                self.plane_changed.emit()
                self.live.restart()
                if problem and not isinstance(problem, CellSelError):
                    problems.report(problem)

        self.threads.run(read, lambda got: on_read(*got), lambda error: on_read(None, error), "reading")

    def _undo_or_redo(self, step: Step | None, move: Callable[[], None], word: str) -> None:
        """Make the move, say what it was, and display what it changed."""
        if step is None:
            return
        move()
        self.message_posted.emit(f"{word}: {step.label}.")
        sections = Change.of(step.values).sections
        if len(sections) == 1 and (section := next(iter(sections))).table in (
            tables.MARKS,
            tables.AREAS,
            tables.CLASS_EXAMPLES,
            tables.TRACK_CORRECTIONS,
        ):
            self.go_to(section.place, section.object_type)
            if section.table in (tables.MARKS, tables.TRACK_CORRECTIONS):
                opposite = self.project.next_redo if move == self.project.undo else self.project.next_undo
                rows = filter(None, [*step.values.values(), *(opposite.values.values() if opposite else ())])
                boxes = (each.box if section.table is tables.MARKS else self._box_of(each) for each in rows)
                reveal = partial(self._reveal, Box.around(boxes))
                if self.plane:
                    reveal()
                elif self.place:
                    self.go_to_then(self.place, reveal)
        self.history_moved.emit(step)

    def _box_of(self, pin: LinkPin) -> Box:
        radius = round((finder_of(self.project, self.object_type).cell_size_px or 0) / 2)
        return Box.at(*pin.cell.point).grown((0, radius, radius)[-len(pin.cell.point) :])

    def _reveal(self, box: Box) -> None:
        """Move the view and the slice only if none of the box is in sight."""
        if footprint(box).clipped(self.view).is_empty:
            self.view_wanted.emit(box)
        elif box.ndim == 3 and not box[0] <= self.wanted_z < box[3]:
            self._show_slice_of(box)

    def _show_slice_of(self, box: Box) -> None:
        if box.ndim == 3:
            self.go_to_slice((box[0] + box[3] - 1) // 2)

    def _on_edited(self, change: Change) -> None:
        if change.touches(tables.IMAGES):
            self.names.renew()
        if self.object_type not in self.project.object_types:
            self.go_to(
                self.place if self.place and self.place.image in self.project.images else None,
                min(self.project.object_types),
            )
        if change.touches(tables.IMAGES):
            if (
                not self.place
                or self.place.image not in self.project.images
                or self.project.picture(self.place) != self._source
            ):
                image = self.place and self.place.image
                self.place = self.place if image in self.project.images else None
                self.go_to_image(image)
            self.names.changed.emit()
        self.live.follow(change)
        self.edited.emit(change)

    def _on_cells_changed(self) -> None:
        if self.selection:
            self.select(cell.id for cell in self.selected_cells())
        if self._when_found and self.live.is_final:
            call, self._when_found = self._when_found, None
            call()
