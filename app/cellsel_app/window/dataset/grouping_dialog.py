"""Showing how files are grouped into fields, and changing it by pointing at the parts of a name."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QGridLayout,
    QLineEdit,
    QPushButton,
    QScrollArea,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from cellsel_app.window.dialogs import Form
from cellsel_app.window.document import images
from cellsel_app.window.document.background import Abandoned
from cellsel_app.window.document.document import Document
from cellsel_app.window.problems import guarded, in_plain_words
from cellsel_app.window.widgets import Choice, button, frame, label, note, restyle, row
from cellsel_core.errors import CellSelError
from cellsel_core.images.fields.grouping import FoundField, group_files
from cellsel_core.images.fields.patterns import SEPARATE, name_parts, pattern_from
from cellsel_core.images.fields.roles import roles_in
from cellsel_core.phrases import plural
from cellsel_core.project.actions.dataset import files_of
from cellsel_core.project.storage.records import ImageEntry

_ROLES = {
    "Name": "",
    "Channel": "channel",
    "Well": "well",
    "Site": "site",
    "Slice": "z",
    "Time": "t",
    "Plate": "plate",
    "Row": "row",
    "Column": "column",
    "Ignore": "ignore",
}
_HEADINGS = "Field", "Well", "Site", "Channels", "Files"
_MOST_SHOWN = 200


class GroupingDialog(Form):
    """`choices` has a list of roles under each part of the displayed image's name, by the part's index."""

    def __init__(self, parent: QWidget, document: Document) -> None:
        super().__init__(parent, "Group files into fields", "Use this grouping", self._use)
        assert document.entry is not None
        self.resize(860, 560)
        self._document, self._entries, self._tries = document, document.project.images.values(), 0
        self.finished.connect(guarded(self._abandon))
        shown = self._field_of(document.entry)
        self.parts, self._roles = name_parts(shown.path), roles_in(shown)
        self.choices: dict[int, Choice] = {}
        self.pattern = QLineEdit(placeholderText="Recognise the names")
        self.pattern.editingFinished.connect(guarded(lambda: self._try(self.pattern.text())))
        self.table = QTreeWidget()
        self.table.setRootIsDecorated(False)
        self.table.setHeaderLabels(_HEADINGS)
        self.outcome = label(wrap=True)
        self.lay_out(
            note("Say what the parts of this name mean. Files of one name, well and site are one field."),
            self._name_picker(),
            row(
                label("Pattern"),
                self.pattern,
                button("Recognise the names", partial(self._try, ""), "link"),
                button("Keep every file separate", partial(self._try, SEPARATE), "link"),
            ),
            self.table,
            self.outcome,
        )
        for each in self.findChildren(QPushButton):
            # Enter tries the pattern, and does not yet apply it.
            each.setAutoDefault(False)
            each.setDefault(False)
        self._preview(None)

    def _name_picker(self) -> QScrollArea:
        grid = QGridLayout()
        grid.setHorizontalSpacing(2)
        for at, part in enumerate(self.parts):
            grid.addWidget(label(part, "strong"), 0, at, Qt.AlignmentFlag.AlignHCenter)
            if any(map(str.isalnum, part)):
                self.choices[at] = Choice(partial(self._choose, at))
                self.choices[at].offer(list(_ROLES.items()), self._roles.get(at, ""))
                self.choices[at].setMinimumWidth(92)
                grid.addWidget(self.choices[at], 1, at)
        grid.setColumnStretch(len(self.parts), 1)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setWidget(frame(grid))
        scroll.setFixedHeight(grid.sizeHint().height() + 24)
        return scroll

    def _choose(self, at: int, role: str) -> None:
        self._roles = {part: own for part, own in (self._roles | {at: role}).items() if own}
        self._try(pattern_from(self.parts, self._roles) if self._roles else "")

    def _use(self) -> None:
        images.regroup(self._document, self.pattern.text())

    def _field_of(self, entry: ImageEntry) -> FoundField:
        return FoundField(self._document.project.resolved(entry), entry.reading.files, entry.well_site)

    def _abandon(self) -> None:
        self._tries += 1

    def _try(self, pattern: str) -> None:
        self.pattern.setText(pattern)
        self._preview(pattern.strip())

    def _preview(self, pattern: str | None) -> None:
        """Show the fields by a pattern, or with None as they are. A plate's take a second to find."""
        if pattern is not None and not self.isVisible():
            # The field loses its focus as the dialog closes.
            return
        self._abandon()
        attempt, project = self._tries, self._document.project

        def group() -> tuple[list[FoundField], list[str], list[str]]:
            if attempt != self._tries:
                raise Abandoned
            if pattern is None:
                fields, sentences = [*map(self._field_of, self._entries)], []
            else:
                try:
                    grouping = group_files([f for e in self._entries for f in files_of(project, e)], pattern)
                except CellSelError as error:
                    return [], [in_plain_words(error)], []
                fields, sentences = grouping.fields, grouping.summary()
            problems = (each.files.problem(Path(each.path.name)) for each in fields if each.files)
            return fields, sentences, [*filter(None, problems)]

        def done(found: tuple[list[FoundField], list[str], list[str]]) -> None:
            if attempt == self._tries:
                self._show(*found)
                self.start.setEnabled(pattern is not None and bool(found[0]))

        self.start.setEnabled(False)
        self._document.threads.run(group, done, lane="grouping")

    def _show(self, fields: list[FoundField], sentences: list[str], problems: list[str]) -> None:
        self.table.clear()
        self.table.addTopLevelItems([QTreeWidgetItem(_cells_of(each)) for each in fields[:_MOST_SHOWN]])
        for at in range(len(_HEADINGS)):
            self.table.resizeColumnToContents(at)
        if problems:
            sentences = [*sentences, f"{plural(len(problems), 'field')} cannot be read. {problems[0]}"]
        self.outcome.setText(" ".join(sentences or [f"{plural(len(fields), 'field')}."]))
        restyle(self.outcome, "caution" if problems or not fields else "")


def _cells_of(field: FoundField) -> list[str]:
    _, well, site = field.well_site or ("", "", None)
    place = [well, "" if site is None else str(site)]
    if not field.files:
        return [field.name, *place, "", field.path.name]
    names = [path or "(missing)" for path in field.files.paths]
    files = ", ".join(names[:4]) + f", … ({len(names):,})" * (len(names) > 4)
    return [field.name, *place, ", ".join(field.files.channels), files]
