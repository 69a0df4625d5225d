"""The status bar: the tool's hint, the pixel under the pointer, and the count."""

from PySide6.QtWidgets import QFrame, QSizePolicy

from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.widgets import label, row
from cellsel_core.geometry import Box
from cellsel_core.phrases import plural
from cellsel_core.project.actions.models import PREVIEW

_MOST_VALUES = 5


class StatusLine(QFrame):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self.setObjectName("footer")
        self._canvas, self._document, self._busy = canvas, canvas.document, ""
        self.hint, self.pointer, self.count = label(look="muted"), label(look="muted"), label(look="strong")
        self.hint.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        layout = row(self.pointer, self.count, spacing=20)
        layout.insertWidget(0, self.hint, 1)
        layout.setContentsMargins(14, 5, 16, 5)
        self.setLayout(layout)
        canvas.pointer_moved.connect(self._show_pointer)
        canvas.scene.pixels_arrived.connect(self._show_pointer)
        self._document.plane_changed.connect(self._show_pointer)
        self._document.threads.busy_changed.connect(self._show_busy)
        for signal in (
            canvas.tool_changed,
            self._document.cells_changed,
            self._document.edited,
            self._document.training.changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def show_frame(self, frame: int) -> None:
        """The count and the pixels are the document's, which a playing movie leaves behind."""
        place = self._document.place
        for each in self.pointer, self.count:
            each.setVisible(not place or place.position.t == frame)

    def _show_busy(self, doing: str) -> None:
        self._busy = doing
        self._refresh()

    def _refresh(self) -> None:
        self.hint.setText(self._busy or self._canvas.tool.hint)
        self.count.setText(self._count())

    def _count(self) -> str:
        document, live = self._document, self._document.live
        if live.shown is None or live.finder is None or live.problem:
            return ""
        count = plural(len(live.shown), "cell")
        if document.training.is_training:
            return (
                f"{count} so far · " * (live.model == PREVIEW)
                + f"training, {document.training.progress.fraction:.0%}"
            )
        if not live.is_fully_searched:
            return (
                f"{count} in {live.detections.fraction_searched:.0%} of the image…"
                if live.detections.fraction_searched
                else "Finding cells…"
            )
        if document.place and document.project.is_reviewed(document.object_type, document.place.image):
            return f"{count} · reviewed"
        if document.project.is_out_of_date(document.object_type):
            return f"{count} · model out of date"
        return count if live.model else f"{count} · untrained"

    def _show_pointer(self) -> None:
        point, picture = self._canvas.pointer, self._canvas.scene.picture
        text = ""
        if point and picture and picture.overview.plane.box.holds(*point):
            pixel, values = Box.at(*point), picture.values_at(point)
            text = f"x {pixel.left}   y {pixel.top}"
            if values is not None:
                shown = (
                    f"{value:.6g}" if isinstance(value, float) else str(int(value))
                    for value in values[:_MOST_VALUES].tolist()
                )
                text += f"   value {', '.join(shown)}{', …' * (len(values) > _MOST_VALUES)}"
        self.pointer.setText(text)
