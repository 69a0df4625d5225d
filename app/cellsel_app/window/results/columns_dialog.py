"""Asking what the columns of a table of conditions are."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QScrollArea, QWidget

from cellsel_app.window.dialogs import Form
from cellsel_app.window.widgets import Choice, frame, label, note
from cellsel_core.results.groups.column_roles import IGNORE, TableColumn

_OPTIONS = [
    ("Condition", "condition"),
    ("Replicate (what n counts)", "replicate"),
    ("Manual count", "manual_count"),
    ("Leave it out", IGNORE),
]


class ColumnsDialog(Form):
    """`answered` gets a role for each column, by its name."""

    def __init__(
        self,
        parent: QWidget,
        table: Path,
        columns: Sequence[TableColumn],
        answered: Callable[[Mapping[str, str]], object],
        *,
        has_counts: bool = True,
    ) -> None:
        super().__init__(parent, "Import groups", "Import", lambda: answered(self._roles))
        self.setMinimumWidth(560)
        self._roles: dict[str, str] = {each.name: each.role or "" for each in columns}
        self.choices: dict[str, Choice] = {}
        grid = QGridLayout()
        grid.setHorizontalSpacing(14)
        grid.setColumnStretch(1, 1)
        for line, each in enumerate(columns):
            choice = self.choices[each.name] = Choice(partial(self._choose, each.name))
            choice.setPlaceholderText("Choose…")
            choice.setMinimumWidth(210)
            choice.offer(
                [option for option in _OPTIONS if has_counts or option[1] != "manual_count"], each.role
            )
            name = self.fontMetrics().elidedText(each.name, Qt.TextElideMode.ElideRight, 150)
            for place, part in enumerate((label(name, "strong"), note(", ".join(each.examples)), choice)):
                grid.addWidget(part, line, place)
        grid.setRowStretch(len(columns), 1)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setWidget(frame(grid))
        self.start.setEnabled(all(self._roles.values()))
        self.lay_out(
            label(f"What are the columns of {table.name}?", wrap=True),
            scroll,
            note(
                "Images are in one group only if all their conditions agree, such as drug and dose. "
                "The images of one replicate, such as an animal, are pooled."
            ),
        )

    def _choose(self, name: str, role: str) -> None:
        self._roles[name] = role
        self.start.setEnabled(all(self._roles.values()))
