"""What is displayed, and the signals that announce changes to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress

from PySide6.QtCore import QObject, Signal

from cellsel_app.window import problems
from cellsel_app.window.document.background import Threads, WorkerProcesses
from cellsel_app.window.document.names import Names
from cellsel_app.window.document.patch import PatchToMark
from cellsel_core.batch.sources import OpenFiles
from cellsel_core.cells import Cell, Cells
from cellsel_core.corrections.corrected import CorrectedCells
from cellsel_core.corrections.sections import marks_seen_in
from cellsel_core.corrections.user_marks import Mark
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import Volume, VolumeSlice
from cellsel_core.project.actions.edits import Editor
from cellsel_core.project.actions.volume_edits import VolumeEditor
from cellsel_core.project.live_cells import LiveCells
from cellsel_core.project.overview import Overview
from cellsel_core.project.project import Project
from cellsel_core.project.storage.records import ImageEntry, MarkLayer, Place
from cellsel_core.project.storage.tables import NewValues


class DocumentState(QObject):
    """The part of a `Document` that its helpers (training, display and so on) read and listen to.

    `place` is None in a project with no images. `plane` is also None while it is being read, or if it cannot
    be read, in which case `problem` says why. Of a volume, `overview` holds slice `z`.
    """

    edited = Signal(object)
    """The `Change` that was made to the project."""
    place_changed = Signal()
    """Another plane or object type was chosen. Its pixels may not have been read yet."""
    plane_changed = Signal()
    """The pixels have been read, or reading failed."""
    slice_changed = Signal()
    """Another slice of the volume is displayed."""
    cells_changed = Signal()
    selection_changed = Signal()
    view_wanted = Signal(object)
    """A box of the plane or volume that the canvas should show."""
    history_moved = Signal(object)
    """The `Step` that was undone or redone."""
    message_posted = Signal(str)
    """A sentence for the user, shown for a few seconds."""
    grouping_unclear = Signal(object)
    """Added files may be channels of one field. Gives their `Grouping`."""
    closing = Signal()

    def __init__(self, project: Project, workers: WorkerProcesses) -> None:
        super().__init__()
        self.project, self.workers = project, workers
        self.threads, self.files = Threads(), OpenFiles()
        remembered = project.last_view
        self.object_type: int = (
            remembered.object_type
            if remembered.object_type and remembered.object_type in project.object_types
            else min(project.object_types)
        )
        self.names = Names(self, project, is_blind=remembered.is_blind)
        self.place: Place | None = None
        self.overview: Overview | None = None
        self.z = 0
        self.problem: Exception | None = None
        self.selection: frozenset[int] = frozenset()
        self.view = Box(0, 0, 1, 1)
        self.live = LiveCells(project, self, self.threads, searcher=workers.searcher, outliner=workers.clicks)
        self.patch = PatchToMark(self)
        self.place_changed.connect(self.patch.hide)

    @property
    def is_closed(self) -> bool:
        return self.threads.is_closed

    @property
    def plane(self) -> Plane | None:
        return self.volume or (self.overview.plane if self.overview else None)

    @property
    def volume(self) -> Volume | None:
        plane = self.overview and self.overview.plane
        return plane.volume if isinstance(plane, VolumeSlice) else None

    @property
    def entry(self) -> ImageEntry | None:
        return self.project.images[self.place.image] if self.place else None

    @property
    def displayed_images(self) -> list[int]:
        """The one on display, if any, for commands that take several."""
        return [self.place.image] if self.place else []

    @property
    def layer(self) -> MarkLayer | None:
        return MarkLayer(self.object_type, self.place) if self.place else None

    @property
    def shown(self) -> CorrectedCells | None:
        return self.live.shown

    @property
    def section(self) -> CorrectedCells | None:
        """The 2-D cells on the canvas: `shown`, or their sections in the displayed slice of a volume."""
        return self.shown.section(self.z) if self.shown is not None and self.volume else self.shown

    @property
    def section_marks(self) -> Mapping[int, Mark]:
        return marks_seen_in(self.live.marks, self.z) if self.volume else self.live.marks

    def cells(self) -> Cells | None:
        """Return the corrected cells, or None until the whole plane has been searched."""
        return self.shown.cells() if self.shown is not None and self.live.is_fully_searched else None

    def selected_cells(self) -> list[Cell]:
        """Return the selected cells, largest first."""
        cells = self.shown.with_ids(self.selection) if self.shown is not None else []
        return sorted(cells, key=lambda cell: -cell.region.area)

    def select(self, ids: Iterable[int]) -> None:
        if (chosen := frozenset(ids)) != self.selection:
            self.selection = chosen
            self.selection_changed.emit()

    def check_unchanged(self) -> None:
        """Refuse marks on an image whose file has changed."""
        if self.problem:
            raise CellSelError("This image has changed: accept that before you mark it.")

    def editor(self) -> Editor:
        """Return an editor for one edit of the displayed plane."""
        if self.layer is None or self.shown is None:
            raise CellSelError("No image is displayed yet.")
        self.check_unchanged()
        arguments = self.project, self.layer, self.shown, self.live.model
        return VolumeEditor(*arguments, self.z) if self.volume else Editor(*arguments)

    def volume_editor(self) -> VolumeEditor:
        if not isinstance(editor := self.editor(), VolumeEditor):
            raise CellSelError("That is only for cells in 3-D.")
        return editor

    def keep(self, changes: NewValues) -> None:
        """Store view settings, unless the project is read-only."""
        with suppress(CellSelError):
            self.project.note(
                {
                    key: value
                    for key, value in changes.items()
                    if value != self.project.rows(key[0]).get(key[1])
                }
            )

    def on_cells_changed(self) -> None:
        self.cells_changed.emit()

    def on_unexpected_error(self, error: Exception) -> None:
        problems.report(error)
