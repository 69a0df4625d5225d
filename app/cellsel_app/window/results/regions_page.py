"""Named regions and exclusion zones, drawn here or exchanged with Fiji and QuPath."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QHideEvent
from PySide6.QtWidgets import QListWidget

from cellsel_app.window import dialogs
from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.problems import guarded
from cellsel_app.window.results.live_results import LiveResults
from cellsel_app.window.results.page import Page
from cellsel_app.window.widgets import button, column, note, row
from cellsel_core.arrays import FloatArray
from cellsel_core.batch.folders import areas_from
from cellsel_core.batch.jobs import Job
from cellsel_core.files import Exporter
from cellsel_core.files.regions import write_regions
from cellsel_core.phrases import plural
from cellsel_core.project.actions import regions
from cellsel_core.project.actions.regions import AreasByPlace, OnClash
from cellsel_core.project.storage.records import Place
from cellsel_core.results.areas import Area, Coverage

_ENDINGS = ".zip", ".roi", ".tif", ".tiff", ".png", ".geojson", ".json", ".gz"
_MOST_NAMED = 3


class RegionsPage(Page):
    title = "Regions"

    def __init__(self, live_results: LiveResults, canvas: Canvas) -> None:
        super().__init__(live_results, canvas)
        self.list = QListWidget()
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setProperty("look", "boxed")
        self.list.setFixedHeight(120)
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self._listed: list[Area] = []
        self._tool: object = None
        canvas.cancelled.connect(guarded(self._stop_reshaping))
        self.list.itemSelectionChanged.connect(guarded(self._enable))
        self.list.itemDoubleClicked.connect(guarded(self._rename))
        self.extent = note()
        self.draw_region = button("Draw region", lambda: self._draw(excluded=False))
        self.draw_zone = button(
            "Draw exclusion", lambda: self._draw(excluded=True), tip="For a fold or a tear"
        )
        self.rename, self.remove = button("Rename…", self._rename), button("Remove", self._remove)
        self.reuse = button("Use on all images", self._reuse, tip="Copy the selected regions or exclusions")
        self.import_file = button(
            "Import file…", self._import_file, tip="ROIs, GeoJSON or a label image, for this image"
        )
        self.import_folder = button("Import folder…", self._import_folder, tip="a.zip for a.tif, and so on")
        self.reshape = button("Move or reshape", self._reshape)
        self.export = button("Export…", self._export, tip="This image's regions, for Fiji or QuPath")
        self.setLayout(
            column(
                row(self.draw_region, self.draw_zone),
                row(self.import_file, self.import_folder),
                *(self.list, row(self.rename, self.remove), row(self.reshape, self.export)),
                *(self.reuse, self.extent, None),
            )
        )

    def refresh(self) -> None:
        counts = {}
        if self.live_results.current_plane and self.live_results.is_current:
            measured = self.live_results.current_plane[1]
            names = map(str.casefold, measured.info.region_areas_px)
            counts = dict(zip(names, measured.in_region.sum(axis=1).tolist(), strict=True))
        lines, areas = [], self._areas()
        for area in areas:
            count = counts.get(area.name.casefold())
            lines.append(
                area.name
                + (": excluded" if area.excluded else "" if count is None else f": {plural(count, 'cell')}")
            )
        # What has just been drawn is what the buttons are most likely meant for.
        chosen = [area for area in areas if area not in self._listed][-1:] or self._selected()
        self._listed = areas
        self.list.clear()
        self.list.addItems(lines)
        for index, area in enumerate(areas):
            self.list.item(index).setSelected(area in chosen)
        project = self.document.project
        places = project.places()
        having = sum(regions.has_regions(project, place) for place in places)
        rest = " The others are not counted until they have one." if having < len(places) else ""
        self.extent.setText(
            f"{having:,} of {plural(len(places), self.live_results.noun)} with regions.{rest}"
            if having
            else "Where an image has regions, only the cells in them are counted."
        )
        self._enable()

    def tints(self) -> dict[int, QColor]:
        return self.dropped_tints()

    def hideEvent(self, event: QHideEvent) -> None:
        if not (event.spontaneous() or self.document.is_closed):
            self._stop_reshaping()

    def _enable(self) -> None:
        for each in self.reshape, self.export:
            each.setEnabled(bool(self._listed) and self.document.plane is not None)
        for each in self.draw_region, self.draw_zone, self.import_file:
            each.setEnabled(self.document.plane is not None)
        count = len(self._selected())
        self.rename.setEnabled(count == 1)
        for each in self.remove, self.reuse:
            each.setEnabled(count > 0)

    def _selected(self) -> list[Area]:
        rows = {index.row() for index in self.list.selectedIndexes()}
        return [area for at, area in enumerate(self._listed) if at in rows]

    def _areas(self, place: Place | None = None) -> list[Area]:
        place = place or self.document.place
        return self.document.project.areas(place) if place else []

    def _store(self, label: str, areas: AreasByPlace) -> None:
        self.document.project.set_areas(areas, label)

    def _draw(self, *, excluded: bool) -> None:
        def drawn(corners: FloatArray) -> None:
            place, plane = self.document.place, self.document.plane
            assert place is not None
            assert plane is not None
            # Areas of one name are measured as one.
            taken = {area.name.casefold() for area in self._areas()}
            names = (f"{'zone' if excluded else 'region'} {number}" for number in range(1, len(taken) + 2))
            area = Area.of(next(name for name in names if name not in taken), [corners], excluded)
            Coverage.of([area], plane)

            def add(name: str) -> None:
                named = replace(area, name=" ".join(name.split()) or area.name)
                self._store("draw a region", {place: [*self._areas(place), named]})

            add("") if excluded else dialogs.ask_text(self, "The region's name:", area.name, add)

        what = "what to leave out" if excluded else "the region"
        self.canvas.draw_polygon(f"Drag around {what}, or click its corners and press Enter.", drawn)

    def _reshape(self) -> None:
        # It loads shapely, which nothing else in the window needs.
        from cellsel_app.window.canvas.region_tool import ReshapeRegion

        rows = [index.row() for index in self.list.selectedIndexes()]
        self._tool = tool = ReshapeRegion(self.canvas, min(rows, default=0))
        self.canvas.use_temporary_tool(tool)

    def _stop_reshaping(self) -> None:
        if self.canvas.tool is self._tool:
            self.canvas.restore_tool()

    def _export(self) -> None:
        place, outlines, project = (
            self.document.place,
            [area.outline for area in self._areas()],
            self.document.project,
        )
        assert place is not None

        def save(ending: str) -> None:
            name = Path(self.document.names.of(place.image)).stem
            suggested = project.path.with_name(f"{name} regions{ending}")
            if path := dialogs.choose_new_file(self, "Export regions", suggested):
                write_regions(path, outlines, Exporter(overwrite=True))
                self.document.message_posted.emit(f"Saved {plural(len(outlines), 'region')} in {path.name}.")

        formats = {"Fiji (ROIs)": partial(save, ".zip"), "QuPath (GeoJSON)": partial(save, ".geojson")}
        dialogs.ask(self, "Which program are this image's regions for?", formats)

    def _rename(self) -> None:
        place, chosen = self.document.place, self._selected()

        def rename(name: str) -> None:
            if place and (name := " ".join(name.split())):
                areas = [replace(area, name=name) if area in chosen else area for area in self._areas(place)]
                self._store("rename a region", {place: areas})

        if chosen:
            dialogs.ask_text(self, "The region's name:", chosen[0].name, rename)

    def _remove(self) -> None:
        if place := self.document.place:
            chosen = self._selected()
            self._store("remove a region", {place: [area for area in self._areas() if area not in chosen]})

    def _reuse(self) -> None:
        others = [place for place in self.document.project.places() if place != self.document.place]
        self._add("reuse regions", dict.fromkeys(others, self._selected()))

    def import_here(self, path: Path) -> None:
        self._import(path, [self.document.place] if self.document.place else [])

    def _import_file(self) -> None:
        for path in dialogs.choose_files(self, "Import regions", _ENDINGS, self.document.project.path.parent):
            self.import_here(path)

    def _import_folder(self) -> None:
        if folder := dialogs.choose_folder(self, "A folder of regions", self.document.project.path.parent):
            self._import(folder, self.document.project.places())

    def _import(self, source: Path, places: Sequence[Place]) -> None:
        project = self.document.project
        jobs = [
            Job(project.path_of(at.image), project.images[at.image].reading, at.position) for at in places
        ]
        self.document.threads.run(
            lambda: dict(zip(places, areas_from(source, jobs), strict=True)),
            lambda found: self._add("import regions", found),
        )

    def _add(self, label: str, found: AreasByPlace) -> None:
        """Areas of one name would be measured as one, so the user is asked which is meant."""
        project, noun = self.document.project, self.live_results.noun

        def add(on_clash: OnClash) -> None:
            changed = regions.add_areas(project, label, found, on_clash)
            self.document.message_posted.emit(
                f"Changed the regions of {plural(changed, noun)}."
                if changed
                else "No region needed changing."
            )

        if not (clashing := regions.clashes(project, found)):
            return add(OnClash.REPLACE)
        old = [area for areas in clashing.values() for area in areas]
        names = list(dict.fromkeys(f"“{area.name}”" for area in old))
        listed = ", ".join(names[:_MOST_NAMED]) + " and others" * (len(names) > _MOST_NAMED)
        choices = {"Replace": OnClash.REPLACE, "Keep what is there": OnClash.SKIP}
        if all(area.excluded for area in old):
            choices["Exclude both"] = OnClash.KEEP_BOTH
        return dialogs.ask(
            self,
            f"There is already another {listed} on {plural(len(clashing), noun)}. Replace it?",
            {words: partial(add, choice) for words, choice in choices.items()},
        )
