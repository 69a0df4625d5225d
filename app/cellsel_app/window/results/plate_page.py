"""A heat map of any result, and the plate map. The page is offered only where the images lie in wells."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from cellsel_app.window import dialogs
from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.problems import guarded
from cellsel_app.window.results.columns_dialog import ColumnsDialog
from cellsel_app.window.results.heat_map_view import HeatMapView
from cellsel_app.window.results.live_results import LiveResults
from cellsel_app.window.results.page import Page
from cellsel_app.window.widgets import Choice, button, column, frame, label, note, row
from cellsel_core.errors import CellSelError
from cellsel_core.files.tables.sheets import TABLE_ENDINGS
from cellsel_core.project.actions.plates import imaged_wells, plate_map_of, set_plate_map
from cellsel_core.results.export.headings import heading
from cellsel_core.results.groups.column_roles import NO_GIVEN_ROLES, RolesNeeded, TableColumn
from cellsel_core.results.plates.heat_map import HeatMap, HeatMapWell, heat_maps, usual_measure
from cellsel_core.results.plates.map_reading import read_plate_map
from cellsel_core.results.plates.plate_map import PlateMap


class PlatePage(Page):
    title = "Plate"
    well_chosen = Signal(str)
    """Carries the words that find the well in the list of images."""

    def __init__(self, live_results: LiveResults, canvas: Canvas) -> None:
        super().__init__(live_results, canvas)
        self._chosen: dict[str, str] = {}
        self._drawn: tuple[object, str, list[HeatMap]] = None, "", []
        self._current: HeatMapWell | None = None
        self.measures, self.plates = (Choice(partial(self._choose, what)) for what in ("measure", "plate"))
        self.measures.setAccessibleName("Result to show")
        self.view, self.well, self.wells, self.map = HeatMapView(), label(wrap=True), note(), note()
        self.view.chosen.connect(lambda well: guarded(partial(self._go_to, well))())
        self.view.pointed_at.connect(self._describe)
        self.import_map = button(
            "Import plate map…", self._import, tip="A list of wells, or grids like the plate"
        )
        self.edit_roles = button(
            "Columns…", self._edit_roles, "link", tip="Which make a condition, and what n counts"
        )
        self.remove = button("Remove", lambda: set_plate_map(self.document.project, None), "link")
        self._hidden = note("Hidden for the blind review.")
        controls = row(self.import_map, None, self.edit_roles, self.remove)
        self._content = frame(
            column(self.measures, self.plates, self.view, self.well, self.wells, controls, self.map)
        )
        self.setLayout(column(self._hidden, self._content, None))

    def refresh(self) -> None:
        self._hidden.setVisible(self.document.names.is_blind)
        self._content.setHidden(self.document.names.is_blind)
        plate_map = plate_map_of(self.document.project)
        for control in self.edit_roles, self.remove:
            control.setVisible(plate_map is not None)
        try:
            self.map.setText(
                plate_map.summary(imaged_wells(self.document.project))
                if plate_map
                else "A plate map says what is in each well."
            )
        except CellSelError as error:
            self.map.setText(self.document.names.describe_error(error))
        self._show_heat_map()

    def _show_heat_map(self) -> None:
        snapshot = self.live_results.snapshot
        table, maps = snapshot.wells if snapshot else None, []
        if table:
            measure = self._chosen.get("measure", "")
            measure = measure if measure in table.measures else usual_measure(table)
            self.measures.offer([(heading(name), name) for name in table.measures], measure)
            if self._drawn[0] is not table or self._drawn[1] != measure:
                self._drawn = table, measure, heat_maps(table, measure)
            maps = self._drawn[2]
        shown = next(
            (each for each in maps if each.title == self._chosen.get("plate")), maps[0] if maps else None
        )
        self.plates.offer([(each.title, each.title) for each in maps], shown and shown.title)
        self.measures.setVisible(bool(maps))
        self.plates.setVisible(len(maps) > 1)
        site = self.document.entry and self.document.entry.well_site
        self._current = None
        for well in shown.wells.values() if table and shown and site else ():
            assert table
            if site and well.name == site.well and table.rows[well.table_row].get("plate", "") == site.plate:
                self._current = well
        self.view.show_map(
            shown, self._current.name if self._current else "", is_stale=not self.live_results.is_current
        )
        self.wells.setText(
            "\n".join(filter(None, [table.summary(), shown.legend])) if table and shown else ""
        )
        self._describe(None)

    def _describe(self, well: HeatMapWell | None) -> None:
        well = well or self._current
        self.well.setText(
            well.description if well else "Click a well to see its images." * bool(self.view.heat_map)
        )

    def _choose(self, what: str, value: str) -> None:
        self._chosen[what] = value
        self.refresh()

    def _go_to(self, well: HeatMapWell) -> None:
        if (snapshot := self.live_results.snapshot) and (entries := snapshot.wells.entries[well.table_row]):
            has_plates = len({row.get("plate") for row in snapshot.wells.rows}) > 1
            plate = snapshot.wells.rows[well.table_row].get("plate", "") if has_plates else ""
            self.well_chosen.emit(f"{well.name} {plate}".strip())
            self.live_results.show(entries[0])

    def _import(self) -> None:
        for path in dialogs.choose_files(
            self, "Import a plate map", TABLE_ENDINGS, self.document.project.path.parent
        )[:1]:
            self.read_map(path)

    def read_map(self, path: Path, roles: Mapping[str, str] = NO_GIVEN_ROLES) -> None:
        def failed(error: Exception) -> None:
            if not isinstance(error, RolesNeeded):
                raise error
            ColumnsDialog(self, path, error.columns, partial(self.read_map, path), has_counts=False).open()

        plates = {well.plate for well in imaged_wells(self.document.project)}
        self.document.threads.run(partial(read_plate_map, path, roles, plates), self._use, failed)

    def _edit_roles(self) -> None:
        if plate_map := plate_map_of(self.document.project):
            values = zip(*plate_map.wells.values(), strict=True)
            columns = list(map(TableColumn.of, plate_map.columns, values, plate_map.roles))
            ColumnsDialog(
                self,
                Path(plate_map.name),
                columns,
                lambda roles: self._use(plate_map.with_roles(roles)),
                has_counts=False,
            ).open()

    def _use(self, plate_map: PlateMap) -> None:
        set_plate_map(self.document.project, plate_map)
