"""Asking where the results go, and what to write."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from PySide6.QtCore import QLocale, QUrl
from PySide6.QtGui import QDesktopServices, QShowEvent
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from cellsel_app.window import dialogs
from cellsel_app.window.document.document import Document
from cellsel_app.window.results.live_results import LiveResults
from cellsel_app.window.widgets import button, heading, note, row
from cellsel_core.files.exporting import NotOurFile
from cellsel_core.phrases import plural
from cellsel_core.project.actions.links import tracking_of
from cellsel_core.results.experiment import Results
from cellsel_core.results.export.writing import REPORT, Outputs
from cellsel_core.results.quality.count_warnings import summarise_warnings

_EXTRAS = {
    "workbook": "One Excel workbook with every table",
    "report": "A report with overlays, plots and methods",
    "plots": "Each plot as PNG and SVG",
    "overlays": "Each image with numbered outlines",
    "geojson": "Cells and regions for QuPath (GeoJSON)",
    "ome_zarr": "Label images as OME-Zarr, for napari",
    "track_files": "Tracks for TrackMate, as GEFF, and as ROIs and labels",
    "decimal_comma": "Decimal commas in the CSV files (12,5;3)",
}
_ONLY_2D = "geojson", "ome_zarr"


class ExportDialog(dialogs.Form):
    def __init__(self, live_results: LiveResults, document: Document, parent: QWidget) -> None:
        super().__init__(parent, "Export results", "Export", self._start, is_kept=True)
        document.closing.connect(self.deleteLater)
        self.setMinimumWidth(520)
        self._live_results, self._document = live_results, document
        project = document.project.path
        self.folder = QLineEdit(str(project.with_name(f"{project.stem} results")))
        self.extras = {name: QCheckBox(text) for name, text in _EXTRAS.items()}
        for name in "workbook", "report", "track_files":
            self.extras[name].setChecked(True)
        self.extras["decimal_comma"].setChecked(QLocale().decimalPoint() == ",")
        self.lay_out(
            *(heading("Folder"), row(self.folder, button("Choose…", self._choose))),
            note("It gets the counts, a table of cells, label images, and ROIs for Fiji."),
            heading("Also"),
            *self.extras.values(),
            spacing=8,
        )
        self.folder.textChanged.connect(lambda text: self.start.setEnabled(bool(text.strip())))

    def showEvent(self, event: QShowEvent) -> None:
        project = self._document.project
        is_tracked = tracking_of(project) is not None
        self.extras["track_files"].setVisible(is_tracked)
        has_volumes = any(entry.is_3d for entry in project.images.values())
        movie = ", and a movie of the tracks" * (is_tracked and not has_volumes)
        self.extras["overlays"].setText(_EXTRAS["overlays"] + movie)
        for name in _ONLY_2D:
            self.extras[name].setHidden(has_volumes)
            self.extras[name].setChecked(self.extras[name].isChecked() and not has_volumes)
        super().showEvent(event)

    def _choose(self) -> None:
        if folder := dialogs.choose_folder(
            self, "A folder for the results", self._document.project.path.parent
        ):
            self.folder.setText(str(folder))

    def _start(self) -> None:
        out = self._document.project.path.parent / Path(self.folder.text().strip()).expanduser()
        self._export(out, Outputs(**{name: box.isChecked() for name, box in self.extras.items()}))

    def _export_beside(self, out: Path, outputs: Outputs) -> None:
        self.folder.setText(str(out))
        self._export(out, outputs)

    def _export(self, out: Path, outputs: Outputs) -> None:
        parent = self.parentWidget() or self

        def failed(error: Exception) -> None:
            from cellsel_core.batch.earlier_models import OtherModelsResults

            if isinstance(error, OtherModelsResults):
                beside = _unused_beside(out)
                choices = {
                    "Keep both": partial(self._export_beside, beside, outputs),
                    "Replace them": partial(self._export, out, replace(outputs, replace=True)),
                }
                dialogs.ask(parent, f"{error.cause}\n\nKeep both puts these in {beside.name}.", choices)
            elif isinstance(error, NotOurFile):
                again = partial(self._export, out, replace(outputs, overwrite=True))
                dialogs.ask(parent, str(error), {"Replace all such files": again})
            else:
                raise error

        def done(results: Results) -> None:
            noun = self._live_results.noun
            text = f"The results of {plural(len(results.entries), noun)} are in {out}."
            if failures := results.failures:
                text += f"\n\n{plural(len(failures), noun)} had a problem; counts.csv says which."
            if doubts := summarise_warnings(results.rows):
                text += f"\n\n{doubts}"
            shown = {"Open the report": out / REPORT} if outputs.report else {}
            choices = {
                words: partial(QDesktopServices.openUrl, QUrl.fromLocalFile(path))
                for words, path in (shown | {"Open the folder": out}).items()
            }
            details = "\n".join(
                self._document.names.describe_error(Exception(entry.problem)) for entry in failures[:20]
            )
            dialogs.ask(parent, text, choices, decline="Close", details=details)

        self._live_results.export(out, outputs, done, failed)


def _unused_beside(folder: Path) -> Path:
    """Such as `results (2)`, and then `results (3)`."""
    name = re.sub(r" \(\d+\)$", "", folder.name)
    numbered = (folder.parent / f"{name} ({number})" for number in count(2))
    return next(path for path in numbered if not path.exists())
