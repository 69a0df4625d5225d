"""How far the model in use can be trusted."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout

from cellsel_app.window.widgets import Call, button, label, note, plural
from cellsel_core.project.held_out import FEWEST_CELLS
from cellsel_core.project.records import HeldOut, ModelEntry

_HOW = "hidden from a second model that was trained alike."


def figures_of(scores: HeldOut) -> list[tuple[str, str, str]]:
    """The name, the value and the n of each."""

    def share(part: int, whole: int) -> str:
        return f"{part / whole:.0%}" if whole else "–"

    recall = "Recall", share(scores.matched, scores.true), f"{scores.matched:,} of {scores.true:,} marked"
    if not scores.areas:
        return [recall]
    return [
        ("Precision", share(scores.matched, scores.found), f"{scores.matched:,} of {scores.found:,} found"),
        recall,
        (
            "Count error",
            share(scores.miscount, scores.true),
            f"{scores.miscount:,} in {scores.true:,} marked",
        ),
    ]


class ScoresCard(QFrame):
    def __init__(self, mark_patch: Call) -> None:
        super().__init__()
        self.setObjectName("card")
        grid = QGridLayout(self)
        grid.setContentsMargins(12, 10, 12, 8)
        grid.setVerticalSpacing(4)
        grid.setColumnStretch(2, 1)
        self.lines = [(label(), label(look="strong"), label(look="muted")) for _ in range(3)]
        for line, parts in enumerate(self.lines):
            for place, part in enumerate(parts):
                part.setAlignment(Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft)
                grid.addWidget(part, line, place)
        self.remark = note()
        self._patch = button("Mark a random patch fully", mark_patch, "link")
        grid.addWidget(self.remark, 3, 0, 1, 3)
        grid.addWidget(self._patch, 4, 0, 1, 3)

    def show_model(self, model: ModelEntry, is_checking: bool) -> None:
        scores = model.held_out
        figures = figures_of(scores) if scores else []
        for line, parts in enumerate(self.lines):
            for place, part in enumerate(parts):
                part.setVisible(line < len(figures))
                part.setText(figures[line][place] if line < len(figures) else "")
        if scores and scores.areas:
            remark = f"In {plural(scores.areas, 'complete area')}, {_HOW}"
        elif scores:
            remark = f"On marks {_HOW} To learn how many finds are false:"
        elif is_checking:
            remark = "Checking it on marks that are kept hidden. You can go on working."
        elif model.marked_cells < FEWEST_CELLS:
            remark = f"It takes {FEWEST_CELLS} marked cells to check a model."
        else:
            remark = "This model has not been checked. Train to get one that is."
        self.remark.setText(remark)
        self._patch.setVisible(not is_checking)
