"""Conditions, replicates and manual counts: from folders, typed in, or imported."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal

from cellsel_app.window import dialogs
from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.document.groups import FIELDS
from cellsel_app.window.results.columns_dialog import ColumnsDialog
from cellsel_app.window.results.comparing import ComparisonControls
from cellsel_app.window.results.live_results import LiveResults
from cellsel_app.window.results.page import Page
from cellsel_app.window.widgets import button, column, heading, label, note, row
from cellsel_core.batch.folders import counts_from
from cellsel_core.batch.jobs import Job
from cellsel_core.files.annotations import Importing, KindNeeded
from cellsel_core.files.tables.sheets import TABLE_ENDINGS
from cellsel_core.phrases import plural
from cellsel_core.results.export.headings import format_value
from cellsel_core.results.groups.column_roles import NO_GIVEN_ROLES, RolesNeeded
from cellsel_core.results.groups.conditions import read_image_table
from cellsel_core.results.statistics.controls import in_order

_MOST_LISTED = 8


class GroupsPage(Page):
    title = "Groups"
    typing_wanted = Signal()

    def __init__(self, live_results: LiveResults, canvas: Canvas) -> None:
        super().__init__(live_results, canvas)
        self.groups, self.agreement = label(wrap=True), note()
        self.type_in = button("Type in…", self.typing_wanted.emit)
        self.import_table = button(
            "Import table…", self._import_table, tip="Image, condition, replicate, manual count"
        )
        self.count_marks = button(
            "Count a folder of marks…", self._choose_marks, tip="a.csv or a.xml for a.tif"
        )
        self.comparing = ComparisonControls(live_results)
        self.setLayout(
            column(
                *(heading("Conditions"), self.groups),
                note("Folders name them (drug/mouse 3/field.tif) unless you do. Means are over replicates."),
                row(self.type_in, self.import_table),
                self.comparing,
                *(heading("Manual counts"), self.agreement, self.count_marks, None),
            )
        )

    def refresh(self) -> None:
        table, is_blind = self.document.groups.table(), self.document.names.is_blind
        replicates: dict[str, Counter[str]] = defaultdict(Counter)
        for condition, replicate in zip(table["condition"], table["replicate"], strict=True):
            replicates[condition][replicate] += 1
        settings = self.live_results.settings
        order = in_order([name for name in replicates if name], settings)
        self.comparing.setVisible(not is_blind and bool(len(order) > 1 or settings.compare_with))
        self.comparing.show_conditions({name: replicates[name].keys() for name in order})
        lines = [
            f"{name or 'No condition'}: {plural(each.total(), 'image')}"
            + (f", {plural(named, 'replicate')}" if (named := len(each.keys() - {""})) else "")
            for name in (*order, "")
            if (each := replicates.get(name))
        ]
        if len(lines) > _MOST_LISTED + 1:
            lines[_MOST_LISTED:] = [f"and {len(lines) - _MOST_LISTED:,} more"]
        self.groups.setText("Hidden for the blind review." if is_blind else "\n".join(lines))
        self.type_in.setEnabled(not is_blind)
        agreement = self.live_results.snapshot.tables.get("agreement") if self.live_results.snapshot else None
        self.agreement.setText(
            f"In {agreement[0]['images']} images counted by hand, the model is off by "
            f"{format_value(agreement[0]['mean_absolute_difference'])} cells on average."
            if agreement
            else "Type or import counts made by hand, to compare the model with them."
        )

    def _paths(self) -> dict[Path, int]:
        return {self.document.project.path_of(image): image for image in self.document.project.images}

    def _import_table(self) -> None:
        for table in dialogs.choose_files(
            self, "Import groups", TABLE_ENDINGS, self.document.project.path.parent
        ):
            self._read_table(table)

    def _read_table(self, table: Path, roles: Mapping[str, str] = NO_GIVEN_ROLES) -> None:
        notes: list[str] = []

        def failed(error: Exception) -> None:
            if not isinstance(error, RolesNeeded):
                raise error
            ColumnsDialog(self, table, error.columns, partial(self._read_table, table)).open()

        files = {path: self.document.project.images[at].reading.files for path, at in self._paths().items()}
        read = partial(read_image_table, table, list(files), FIELDS, notes.append, roles, files)
        self.document.threads.run(
            read,
            lambda typed: self._apply(typed, [each.replace(str(table), table.name) for each in notes]),
            failed,
        )

    def _choose_marks(self) -> None:
        if folder := dialogs.choose_folder(self, "A folder of marks", self.document.project.path.parent):
            self._count_marks(folder)

    def _count_marks(self, folder: Path, *kinds: str) -> None:
        images = self.document.project.images
        jobs = [
            Job(path, images[at].reading)
            for path, at in self._paths().items()
            if len(images[at].positions()) == 1
        ]

        def count() -> dict[Path, dict[str, float]]:
            counted = counts_from(folder, jobs, Importing(kinds))
            return {
                job.path: {"manual_count": job.manual_count}
                for job in counted
                if job.manual_count is not None
            }

        def failed(error: Exception) -> None:
            if not isinstance(error, KindNeeded):
                raise error
            choices = {kind: partial(self._count_marks, folder, kind) for kind in (*error.choices[:6], "all")}
            dialogs.ask(self, "The files hold several kinds of mark. Which are the cells?", choices)

        self.document.threads.run(count, self._apply, failed)

    def _apply(self, typed: Mapping[Path, Mapping[str, Any]], notes: Sequence[str] = ()) -> None:
        changes = {image: typed[path] for path, image in self._paths().items() if path in typed}
        self.document.project.change_images("import groups", changes)
        filled = f"Filled in {len(changes):,} of {plural(len(self.document.project.images), 'image')}."
        self.document.message_posted.emit(" ".join([filled, *notes]))
