"""The last step: from cells to the numbers for a figure."""

from collections.abc import Iterator
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QHideEvent, QShowEvent
from PySide6.QtWidgets import QProgressBar, QTabBar

from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.document.document import Document
from cellsel_app.window.panel import Panel
from cellsel_app.window.problems import guarded
from cellsel_app.window.results.cells_page import CellsPage
from cellsel_app.window.results.drawer import GROUPS, Drawer
from cellsel_app.window.results.exporting import ExportDialog
from cellsel_app.window.results.groups_page import GroupsPage
from cellsel_app.window.results.live_results import LiveResults, ResultsSnapshot
from cellsel_app.window.results.markers_page import MarkersPage
from cellsel_app.window.results.page import Page
from cellsel_app.window.results.plate_page import PlatePage
from cellsel_app.window.results.regions_page import RegionsPage
from cellsel_app.window.widgets import button, card, checkbox, column, label, note, row
from cellsel_core.cells import Cells
from cellsel_core.phrases import plural
from cellsel_core.progress import Progress
from cellsel_core.project.actions import checks
from cellsel_core.project.actions.regions import LACKS_REGIONS
from cellsel_core.results.quality.count_check_text import in_brief
from cellsel_core.results.totals import total_in_words

SomePage = TypeVar("SomePage", bound=Page)


class ResultsPanel(Panel):
    title = "Results"

    def __init__(self, document: Document, canvas: Canvas) -> None:
        super().__init__(document, canvas)
        self.live_results = live_results = LiveResults(document, self)
        self.total, self.status = label("", "strong"), note()
        self._bar = QProgressBar(textVisible=False, maximum=100)
        # The controls below must not jump each time that a change is measured.
        policy = self._bar.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self._bar.setSizePolicy(policy)
        self.stop = button("Stop", live_results.stop, "link")
        self.again = button("Measure again", live_results.resume, "link")
        self.total.setMinimumHeight(self.stop.sizeHint().height())
        self.check = button("Check the count", lambda: self.step_wanted.emit("Check the count"), "link")
        self.pages: list[Page] = []
        self._page_column = column()
        self.tabs = QTabBar(drawBase=False, usesScrollButtons=False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.show_tables = checkbox("Show tables and plots", lambda _: self.refresh())
        self.show_tables.setChecked(True)
        self.start_export = button("Run on all images and export…", self.export, "primary")
        self.dialog: ExportDialog | None = None
        self._outlined: object = None
        self.lay_out(
            card(row(self.total, None, self.stop, self.again), self.status, self.check, self._bar),
            self.tabs,
            self._page_column,
            foot=column(self.show_tables, self.start_export),
        )
        self.tabs.currentChanged.connect(guarded(self.refresh))
        live_results.changed.connect(self.refresh_soon)
        live_results.progressed.connect(self._show_progress)
        document.names.changed.connect(self.refresh_soon)

    def build(self) -> Iterator[None]:
        """Build the pages in steps, between which the window handles events."""
        self.cells, self.regions = self._add_page(CellsPage), self._add_page(RegionsPage)
        yield
        self.markers, self.groups = self._add_page(MarkersPage), self._add_page(GroupsPage)
        self.plate = self._add_page(PlatePage)
        self.markers.tints_changed.connect(guarded(self._tint))
        self.groups.typing_wanted.connect(guarded(self._type_groups))
        yield
        self.drawer: Drawer = Drawer(self.live_results, self.document)
        self.drawer.chosen.connect(guarded(self._tint))
        self.drawer.hide()

    def export(self) -> None:
        if not self.live_results.is_exporting:
            self.dialog = self.dialog or ExportDialog(self.live_results, self.document, self)
            self.dialog.open()

    def showEvent(self, event: QShowEvent) -> None:
        guarded(lambda: self.live_results.watch(True))()
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        if self.pages and not (event.spontaneous() or self.document.is_closed):
            self.live_results.watch(False)
            self.drawer.hide()
            self.canvas.set_tints({})
            self.canvas.scene.restyle(shows_whose=True)
            self._outlined = None
            self.canvas.scene.show_second_outlines(None)

    def refresh(self) -> None:
        if not self.isVisible():
            return
        self.check.setVisible(not self.document.volume)
        live_results, is_blind = self.live_results, self.document.names.is_blind
        has_images, is_busy = (
            bool(self.document.project.images),
            live_results.is_measuring or live_results.is_exporting,
        )
        is_plate = any(entry.well_site for entry in self.document.project.images.values())
        self.tabs.setTabVisible(self.pages.index(self.plate), is_plate)
        for page in self.pages:
            page.setVisible(page is self._page)
        self._page.refresh()
        self._show_compartments()
        # The tables would give the groups away.
        self.show_tables.setEnabled(has_images and not is_blind)
        self.drawer.setVisible(self.show_tables.isEnabled() and self.show_tables.isChecked())
        self._tint()
        self.start_export.setEnabled(has_images and not live_results.is_exporting)
        self._bar.setVisible(is_busy)
        self.stop.setVisible(is_busy)
        self.again.setVisible(not is_busy and bool(live_results.is_paused or live_results.problem))
        if is_busy:
            self.total.setText("Exporting" if live_results.is_exporting else "Measuring")
        elif live_results.snapshot and live_results.is_current:
            self.total.setText(total_in_words(live_results.snapshot.results, live_results.noun))
            self.status.setText(
                self._status_text(live_results.snapshot) or "With your corrections and these settings."
            )
        else:
            self.total.setText(
                "Stopped"
                if live_results.is_paused
                else "Not measured"
                if live_results.problem
                else "Measuring"
            )
            self.status.setText(live_results.problem if has_images else "Add images first.")

    def _status_text(self, snapshot: ResultsSnapshot) -> str:
        project, failures, words = self.document.project, snapshot.results.failures, []
        kind = checks.counted_object_type(project)
        if snapshot.check:
            words.append(in_brief(snapshot.check))
        elif checks.checked_patches(project, kind):
            words.append("The images or regions have changed, so the check needs new patches.")
        elif checks.has_retired_patches(project, kind):
            words.append("The model has changed, so the check needs new patches.")
        lacking = sum(entry.problem.endswith(LACKS_REGIONS) for entry in failures)
        images = {
            "not counted, for lack of a region": lacking,
            "failed": len(failures) - lacking,
            "worth a look": len(snapshot.flagged) - len(failures),
        }
        words += [
            f"{plural(count, self.live_results.noun)} {what}." for what, count in images.items() if count > 0
        ]
        return " ".join(words)

    @property
    def _page(self) -> Page:
        return self.pages[self.tabs.currentIndex()]

    def _add_page(self, kind: type[SomePage]) -> SomePage:
        self.pages.append(page := kind(self.live_results, self.canvas))
        self._page_column.addWidget(page)
        self.tabs.addTab(page.title)
        return page

    def _tint(self) -> None:
        is_cells = self.document.object_type == self.live_results.kind_number(self.live_results.settings.kind)
        tints: dict[int, QColor] = {}
        if is_cells and self.isVisible() and self.live_results.matches_canvas:
            gated = self.drawer.gating.tints()
            tints = self._page.tints() if gated is None else gated
        # A fill would mix with the marker's own colour, and hide what the threshold is judged by.
        style, outlines = self.canvas.scene.style, self._page is self.markers and self.isVisible()
        if (tints, outlines) != (style.tints, style.tints_outlines):
            self.canvas.set_tints(tints, outlines=outlines)
        if style.shows_whose == outlines:
            self.canvas.scene.restyle(shows_whose=not outlines)

    def _show_compartments(self) -> None:
        plane = self.live_results.current_plane
        if plane is None:
            self.canvas.scene.show_second_outlines(None)
        if plane is None or plane is self._outlined or not self.live_results.is_current:
            return
        self._outlined = plane

        def show(cells: Cells | None) -> None:
            if plane is self.live_results.current_plane and self.isVisible():
                self.canvas.scene.show_second_outlines(cells)

        if self.live_results.snapshot and (
            record := self.live_results.snapshot.results.entries[plane[0]].record
        ):
            self.live_results.ask(lambda _: record.second_outlines(), show)

    def _type_groups(self) -> None:
        self.show_tables.setChecked(True)
        self.refresh()
        self.drawer.choose("table", GROUPS)
        self.drawer.table.setFocus()

    def _show_progress(self, step: Progress) -> None:
        if self.live_results.is_measuring or self.live_results.is_exporting:
            self._bar.setValue(round(100 * step.fraction))
            self.status.setText(f"{step.stage}…")
