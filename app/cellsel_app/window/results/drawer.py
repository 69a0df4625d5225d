"""Tables and plots, under the canvas, which shows whatever is clicked in them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QSplitter, QWidget

from cellsel_app.window import dialogs
from cellsel_app.window.document.document import Document
from cellsel_app.window.document.groups import FIELDS
from cellsel_app.window.problems import guarded
from cellsel_app.window.results.gating import Gating
from cellsel_app.window.results.live_results import LANE, LiveResults, ResultsSnapshot
from cellsel_app.window.results.plot_view import PlotView, plot_of
from cellsel_app.window.results.table import ShownColumns, TableView
from cellsel_app.window.widgets import Choice, button, column, frame, note, row
from cellsel_core.errors import CellSelError
from cellsel_core.files.exporting import Exporter
from cellsel_core.project.actions.plates import plate_map_of
from cellsel_core.results.counts import Row, mean_name
from cellsel_core.results.experiment import Results, header_of
from cellsel_core.results.export.column_order import asked_first
from cellsel_core.results.export.headings import heading, safe_file_name, uninformative_columns

GROUPS = "groups"
_TABLES = {
    "counts": "Images",
    "wells": "Wells",
    "regions": "Regions",
    "replicates": "Replicates",
    "summary": "Conditions",
    "comparisons": "Against control",
    "dose_response": "EC50",
    "growth": "Growth",
    "tracks": "Tracks",
}
_OF_COUNTS = "counts", "wells", "regions", "replicates"
_PLOTS = {
    "time": "Against time",
    "traces": "Traces of cells",
    "tracks": "Tracks by condition",
    "trees": "Lineage trees",
    "condition": "By condition",
    "differences": "Against control",
    "dose": "Dose response",
    "histogram": "Histogram",
    "scatter": "Scatter",
    "manual": "Against manual",
    "classes": "Classes",
    "figure": "Figure panel",
    "field": "Figure of this image",
}
_TABLE_NEEDED = {
    "manual": "agreement",
    "differences": "comparisons",
    "time": "growth",
}
_TABLE_NEEDED |= dict.fromkeys(("traces", "tracks", "trees"), "tracks")
_OF_TRACKS = "cycle_time", "speed", "path", "displacement", "straightness"
_LEADING = {"tracks": ("track", *_OF_TRACKS[:2]), "growth": ("doubling_time",)}
"""How the names begin of the columns that should be in sight without scrolling."""


class Drawer(QWidget):
    chosen = Signal()

    def __init__(self, live_results: LiveResults, document: Document) -> None:
        super().__init__()
        self._live_results, self._document = live_results, document
        self._chosen: dict[str, object] = {"table": "counts"}
        self._shown: object = None
        self._plotted: object = None
        self._follow_row: Callable[[int], object] = lambda index: None
        self.tables, self.plots, self.across, self.up = (
            Choice(partial(self.choose, what)) for what in ("table", "plot", "x", "y")
        )
        self.table, self.plot, self._hint = TableView(), PlotView(live_results), note()
        self.gating = Gating(live_results, self.plot)
        self.table.row_chosen.connect(lambda index: guarded(lambda: self._follow_row(index))())
        self.save, menu = button("Save", lambda: None, "menu"), QMenu(self)
        for kind in "png", "svg":
            menu.addAction(f"As {kind.upper()}…", guarded(partial(self._save, kind)))
        self.save.setMenu(menu)
        self.tables.setMinimumWidth(170)
        self._hint.setWordWrap(False)
        above_table, above_plot = (
            row(self.tables, self._hint),
            row(self.plots, self.across, self.up, self.save),
        )
        above_table.setStretch(1, 1)
        for index in range(3):
            above_plot.setStretch(index, 1)
        halves = QSplitter()
        halves.addWidget(frame(column(above_table, self.table), margins=(8, 8, 4, 8)))
        self._plot_half = frame(column(above_plot, self.plot), margins=(4, 8, 8, 8))
        halves.addWidget(self._plot_half)
        halves.setSizes([1000, 1000])
        self.setLayout(column(halves))
        self.setAutoFillBackground(True)
        live_results.changed.connect(guarded(self.refresh))

    def choose(self, what: str, value: object) -> None:
        self._chosen[what] = value
        self.refresh()
        self.chosen.emit()

    def showEvent(self, event: QShowEvent) -> None:
        self._plotted = None
        guarded(self.refresh)()

    def refresh(self) -> None:
        if not self.isVisible() or self._document.is_closed:
            return
        snapshot = self._live_results.snapshot
        tables: list[tuple[str, object]] = [
            (title, name)
            for name, title in _TABLES.items()
            if name in (snapshot.tables if snapshot else ["counts"])
        ]
        if snapshot:
            tables[1:1] = [
                (f"{heading(kind)} of this image", ("objects", kind)) for kind in snapshot.results.kinds
            ]
            tables.append((f"Worth a look ({len(snapshot.flagged):,})", "flagged"))
            self._show_plot(snapshot)
        self._show_table(self._offer(self.tables, "table", [*tables, ("Groups (type in)", GROUPS)]))
        self.gating.refresh()
        self.save.setEnabled(self._live_results.is_current and bool(self.plot.request))

    def _offer(
        self, choice: Choice, what: str, options: Sequence[tuple[str, object]], usual: int = 0
    ) -> object:
        values = [value for _, value in options]
        value = self._chosen[what] if self._chosen.get(what) in values else values[usual] if values else None
        choice.offer(options, value)
        return value

    def _show_table(self, name: object) -> None:
        live_results, document, snapshot = self._live_results, self._document, self._live_results.snapshot
        # Filling it afresh would end any typing in it.
        sources = (
            [document.project.images, plate_map_of(document.project)]
            if name == GROUPS
            else [snapshot, live_results.current_plane if isinstance(name, tuple) else None]
        )
        self._plot_half.setVisible(name != GROUPS and snapshot is not None)
        state = "" if live_results.is_current else "Out of date" if snapshot else "Not measured yet"
        self._hint.setText("Select several rows to fill them all" if name == GROUPS else state)
        if self._shown == (name, *map(id, sources)):
            return
        # The sources are held, so that nothing else can get their ids.
        self._shown, self._sources = (name, *map(id, sources)), sources
        if name == GROUPS:
            editing = {field: partial(document.groups.type_in, field) for field in FIELDS}
            self._follow_row = lambda index: document.go_to_image(list(document.project.images)[index])
            self.table.show_columns(document.groups.table(), editing)
        elif snapshot is None:
            self.table.show_columns({})
        elif isinstance(name, tuple):
            entry, measured = live_results.current_plane or (0, None)
            table = snapshot.results.object_table(measured, name[1]) if measured else {}
            self._follow_row = lambda index: live_results.show(
                entry, int(next(iter(table.values()))[index]), name[1]
            )
            is_calibrated = "area_um2" in table or "volume_um3" in table
            names = [each for each in table if not (is_calibrated and each.endswith("_px"))]
            self.table.show_columns({each: table[each] for each in _in_order(names, snapshot.results)})
        else:
            rows, entries = _rows_of(snapshot, str(name))
            self._follow_row = lambda index: (
                live_results.show(entries[index]) if entries and entries[index] >= 0 else None
            )
            if name == "tracks":
                self._follow_row = lambda index: live_results.show(
                    entries[index], int(str(rows[index]["start_cell"]))
                )
            columns = _columns_of(rows)
            names = _in_order(columns, snapshot.results) if name in _OF_COUNTS else list(columns)
            if name in _LEADING:
                # Track numbers start again in each movie.
                leading = ("movie",) * (len(set(columns.get("movie", ()))) > 1) + _LEADING[name]
                first = [each for start in leading for each in names if each.startswith(start)]
                names = list(dict.fromkeys([*first, *names]))
            self.table.show_columns({each: columns[each] for each in names})

    def _show_plot(self, snapshot: ResultsSnapshot) -> None:
        plots = [
            (title, name)
            for name, title in _PLOTS.items()
            if (name not in _TABLE_NEEDED or _TABLE_NEEDED[name] in snapshot.tables)
            and (name != "classes" or snapshot.results.classes)
            and (name != "dose" or _compounds(snapshot))
            # It would have a bar for each frame.
            and (name != "condition" or "growth" not in snapshot.tables)
        ]
        kind = self._offer(self.plots, "plot", plots)

        names = snapshot.results.measurements
        if kind in ("condition", "differences", "dose", "time"):
            names = list(dict.fromkeys([*snapshot.measures, *map(mean_name, names)]))
        elif kind == "tracks":
            names = [name for name in snapshot.tables["tracks"][0] if name.startswith(_OF_TRACKS)]
        options = [(heading(name), name) for name in names]
        starts = "percent_positive", "percent_class", "volume_um3", "area_um2", "area_px"
        usual = next((at for start in starts for at, name in enumerate(names) if name.startswith(start)), 0)
        ratios = (name for name in _in_order(snapshot.measures, snapshot.results) if "nc_ratio_" in name)
        if (ratio := next(ratios, None)) in names and not snapshot.results.settings.markers:
            usual = names.index(ratio)
        level = next((at for at, name in enumerate(names) if name.startswith("mean_")), 0)
        usual = {"time": 0, "traces": level}.get(str(kind), usual)
        if kind == "trees":
            movies = dict.fromkeys(str(row["movie"]) for row in snapshot.tables["tracks"])
            options, usual, level = [(name, name) for name in movies], 0, 0
        axes = [self._offer(self.across, "x", options, usual)]
        compounds = _compounds(snapshot)
        if kind == "dose":
            options, level = [("Together", ""), *((name, name) for name in compounds)], 0
        axes.append(self._offer(self.up, "y", options, level))
        count = {
            "manual": 0,
            "classes": 0,
            "figure": 0,
            "field": 0,
            "scatter": 2,
            "dose": 1 + (len(compounds) > 1),
        }.get(str(kind), 1)
        for choice, is_used in (self.across, count > 0), (self.up, count > 1):
            choice.setVisible(is_used)
            choice.view().setMinimumWidth(220)
            choice.setMaxVisibleItems(24)
        request = tuple(map(str, (kind, *axes[:count])))
        if kind == "field":
            if not (current := self._live_results.current_plane):
                self._plotted = None
                self.plot.show_plot(())
                return
            request = "field", str(current[0])
        if self._live_results.is_current and self._plotted != (request, snapshot.results):
            self._plotted = request, snapshot.results
            self.plot.show_plot(request)

    def _save(self, ending: str) -> None:
        request, document = self.plot.request, self._document
        suggested = document.project.path.with_name(f"{safe_file_name(' '.join(request))}.{ending}")
        if not (path := dialogs.choose_new_file(self, "Save the plot", suggested)):
            return
        if not (self._live_results.is_current and (snapshot := self._live_results.snapshot)):
            raise CellSelError("The results have changed meanwhile, so the plot was not saved. Try again.")
        # Not with `ask`, which the next edit would cancel. The dialog has asked before a file is replaced.
        document.threads.run(
            lambda: plot_of(request, snapshot.results).save([path], Exporter(overwrite=True)),
            lambda _: document.message_posted.emit(f"Saved {path.name}."),
            lane=LANE,
        )


def _compounds(snapshot: ResultsSnapshot) -> list[str]:
    """Those whose doses can be plotted. A row with no n only says why there is no curve."""
    rows = snapshot.tables.get("dose_response", ())
    return list(dict.fromkeys(str(row["compound"]) for row in rows if row["n"] is not None))


def _rows_of(snapshot: ResultsSnapshot, name: str) -> tuple[list[Row], Sequence[int]]:
    """A table's rows, and the entry that each leads to, or -1, if they lead anywhere."""
    results = snapshot.results
    if name == "flagged":
        rows: list[Row] = [
            {"image": results.entries[at].image, "why": " ".join(why)} for at, why in snapshot.flagged.items()
        ]
        return rows, list(snapshot.flagged)
    if name == "tracks":
        frames = {movie.name: movie.entries for movie in results.movies}
        starts = [
            frames[str(row["movie"])][int(str(row["start_t"])) - 1] or 0 for row in snapshot.tables[name]
        ]
        return snapshot.tables[name], starts
    if name == "wells":
        return snapshot.wells.rows, [min(entries, default=-1) for entries in snapshot.wells.entries]
    if name == "dose_response" and not _compounds(snapshot):
        return [{"note": row["note"]} for row in snapshot.tables[name]], ()
    if name in ("summary", "comparisons", "dose_response"):
        order = _in_order(snapshot.measures, results)
        rows = sorted(snapshot.tables[name], key=lambda row: order.index(str(row["measure"])))
        return [row | {"measure": heading(str(row["measure"]))} for row in rows], ()
    in_regions = [at for at, counted in enumerate(results.plane_counts) for _ in counted.regions]
    return snapshot.tables[name], {"counts": range(len(results.entries)), "regions": in_regions}.get(name, ())


def _in_order(columns: Iterable[str], results: Results) -> list[str]:
    return asked_first(columns, results.settings, results.model.get("channels", ()))


def _columns_of(rows: Sequence[Row]) -> ShownColumns:
    empty = uninformative_columns(rows)
    return {name: [row.get(name) for row in rows] for name in header_of(rows) if name not in empty}
