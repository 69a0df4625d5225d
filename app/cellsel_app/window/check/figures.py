"""The cards that show what the checked patches say."""

from __future__ import annotations

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QWidget

from cellsel_app.window.widgets import column, empty, label, note, restyle
from cellsel_core.evaluation.estimating import Estimate
from cellsel_core.results.quality import count_check_text
from cellsel_core.results.quality.count_check import CountCheck

_MAX_CONDITIONS = 12


class Lines(QWidget):
    """A grid with a name, a value and its interval on each line."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[tuple[str, str, str]] = ()
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setVerticalSpacing(2)
        self._grid.setColumnStretch(0, 1)

    def show_lines(self, lines: Sequence[tuple[str, str, str]]) -> None:
        self.setVisible(bool(lines))
        if lines == self.lines:
            return
        self.lines = lines
        empty(self._grid)
        for at, (name, value, limits) in enumerate(lines):
            self._grid.addWidget(label(name, wrap=True), at, 0)
            for place, part in enumerate((label(value, "strong"), label(limits, "muted")), start=1):
                self._grid.addWidget(part, at, place, Qt.AlignmentFlag.AlignRight)


class EstimateCard(QFrame):
    """The estimated true count, with bias, precision and recall."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.headline, self.shares, self.basis = label(look="strong", wrap=True), Lines(), note()
        self.setToolTip(
            "The ranges are 95% confidence intervals. Precision is the share of the model's cells that "
            "are true, and recall the share of the true cells that it found."
        )
        layout = column(self.headline, self.shares, self.basis, spacing=4)
        layout.setContentsMargins(12, 10, 12, 10)
        self.setLayout(layout)

    def show_estimate(self, estimate: Estimate, remark: str) -> None:
        self.headline.setText(count_check_text.headline(estimate))
        self.shares.show_lines(
            [(name, *parts) for name, parts in count_check_text.percentages(estimate).items()]
        )
        self.basis.setText(f"{count_check_text.basis(estimate)} {remark}".strip())


class Conditions(QWidget):
    """Each condition's bias, and whether the biases differ."""

    def __init__(self) -> None:
        super().__init__()
        self.biases, self.verdict = Lines(), note()
        self.setLayout(column(self.biases, self.verdict))

    def show_check(self, check: CountCheck) -> None:
        known = {
            name: parts
            for name, estimate in check.conditions.items()
            if (parts := count_check_text.percentages(estimate).get(count_check_text.BIAS))
        }
        # Any one of a plate's many conditions can be chosen, and the report has them all.
        lines = [(f"{name}: off by", *parts) for name, parts in known.items()]
        self.biases.show_lines(lines if len(lines) <= _MAX_CONDITIONS else [])
        self.verdict.setText(count_check_text.verdict(check))
        restyle(self.verdict, "caution" if any(each.is_clear for each in check.differences) else "muted")
