"""How conditions are compared: their order, the control, pairing, and further measurements."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial

from PySide6.QtWidgets import QAbstractItemView, QListWidget, QWidget

from cellsel_app.window.dialogs import Form
from cellsel_app.window.results.live_results import LiveResults
from cellsel_app.window.widgets import Choice, button, checkbox, column, heading, note, row
from cellsel_core.results.export import headings
from cellsel_core.results.statistics.controls import control_among


class ComparisonControls(QWidget):
    def __init__(self, live_results: LiveResults) -> None:
        super().__init__()
        self._live_results, self._conditions = live_results, list[str]()
        self.control = Choice(lambda name: live_results.change("choose the control", compare_with=name))
        self.paired = checkbox(
            "Replicates of one name are paired",
            lambda is_on: live_results.change("change the pairing", paired=is_on),
            tip="Tick only if they are the same experiment, plate or animal in each condition.",
        )
        self.measures = Choice(self._toggle_measurement)
        order = button("Order…", self._ask_order, tip="The order of conditions in tables and plots")
        choices = row(self.control, order)
        choices.setStretch(0, 1)
        self.setLayout(column(heading("Compare"), choices, self.paired, self.measures))

    def show_conditions(self, replicates: Mapping[str, Set[str]]) -> None:
        """`replicates` are the names in each condition, which come in order."""
        settings, snapshot = self._live_results.settings, self._live_results.snapshot
        self._conditions = list(replicates)
        options: list[tuple[str, object]] = [(f"With {name}", name) for name in replicates]
        control = control_among(self._conditions, settings)
        self.control.offer(options if control else [("Choose a control", None), *options], control)
        names = [name for each in replicates.values() for name in each if name]
        self.paired.setVisible(settings.paired or len(set(names)) < len(names))
        self.paired.setChecked(settings.paired)
        columns = snapshot.results.measurements if snapshot else []
        asked = [name for name in settings.plots if "," not in name]
        offers = [(f"Remove {headings.heading(name)}", name) for name in asked]
        offers += ((headings.heading(name), name) for name in columns if name not in asked)
        self.measures.offer([("Also compare a measurement…", None), *offers], None)

    def _toggle_measurement(self, name: str | None) -> None:
        plots = self._live_results.settings.plots
        if name:
            changed = tuple(each for each in plots if each != name) if name in plots else (*plots, name)
            self._live_results.change("change what is compared", plots=changed)

    def _ask_order(self) -> None:
        change = self._live_results.change
        OrderDialog(self, self._conditions, lambda order: change("order the conditions", order=order)).open()


class OrderDialog(Form):
    def __init__(
        self, parent: QWidget, names: Sequence[str], done: Callable[[tuple[str, ...]], object]
    ) -> None:
        super().__init__(parent, "Order of conditions", "Use this order", lambda: done(self._order()))
        self.names = QListWidget()
        self.names.setDragDropMode(QAbstractItemView.DragDropMode.InternalMove)
        self.names.addItems(names)
        self.names.setCurrentRow(0)
        moves = (button(text, partial(self._move, step)) for text, step in (("Up", -1), ("Down", 1)))
        self.lay_out(note("Drag a condition, or move it with the buttons."), self.names, buttons=moves)

    def _order(self) -> tuple[str, ...]:
        return tuple(self.names.item(at).text() for at in range(self.names.count()))

    def _move(self, step: int) -> None:
        if 0 <= (place := self.names.currentRow() + step) < self.names.count():
            self.names.insertItem(place, self.names.takeItem(place - step))
            self.names.setCurrentRow(place)
