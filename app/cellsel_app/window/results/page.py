"""What the pages of the Results panel have in common."""

from collections.abc import Callable
from typing import ClassVar

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from cellsel_app.window import theme
from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.results.live_results import LiveResults
from cellsel_app.window.widgets import NumberField, label, row
from cellsel_core.results.settings import Size, SizeUnit


class Page(QWidget):
    title: ClassVar[str]

    def __init__(self, live_results: LiveResults, canvas: Canvas) -> None:
        super().__init__()
        self.live_results, self.canvas, self.document = live_results, canvas, canvas.document

    def refresh(self) -> None:
        """Called after any change while the page is shown."""

    def tints(self) -> dict[int, QColor]:
        """How to fill the cells on the canvas, by id."""
        return {}

    def dropped_tints(self) -> dict[int, QColor]:
        """For the cells on the canvas that are not in the results."""
        shown = self.document.shown
        if shown is None or not self.live_results.current_plane:
            return {}
        dropped = set(shown.ids) - set(self.live_results.current_plane[1].cells["cell"].tolist())
        return dict.fromkeys(dropped, QColor(theme.NOT_CELL))


class SizeField(QWidget):
    """A length, area or volume. A new one is in micrometres if the displayed image is calibrated."""

    def __init__(self, text: str, call: Callable[[Size | None], object], empty: str, power: str = "") -> None:
        super().__init__()
        self._unit: SizeUnit = "px"
        self._power, self._units = power, label("", "muted")
        self._units.setFixedWidth(32)
        self.field = NumberField(
            lambda value: call(None if value is None else Size(value, self._unit)), empty, 70
        )
        self.setLayout(row(label(text), None, self.field, self._units))

    def show_size(self, size: Size | None, is_calibrated: bool) -> None:
        self._unit = size.unit if size else "um" if is_calibrated else "px"
        self._units.setText(f"µm{self._power}" if self._unit == "um" else "px")
        self.field.show_number(size.value if size else None)
