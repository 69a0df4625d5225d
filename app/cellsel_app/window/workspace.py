"""The window's content while a project is open: images, canvas and panels."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QButtonGroup, QSizePolicy, QSplitter, QStackedWidget, QWidget

from cellsel_app.window import panel
from cellsel_app.window.annotate.panel import AnnotatePanel
from cellsel_app.window.banner import Banner
from cellsel_app.window.canvas.bars import PlaneBar, ViewBar
from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.dataset.panel import DatasetPanel
from cellsel_app.window.document.document import Document
from cellsel_app.window.image_list import ImageList
from cellsel_app.window.results.panel import ResultsPanel
from cellsel_app.window.review.panel import ReviewPanel
from cellsel_app.window.status_line import StatusLine
from cellsel_app.window.train.panel import TrainPanel
from cellsel_app.window.widgets import (
    Call,
    Choice,
    action,
    button,
    column,
    frame,
    icon_button,
    label,
    plural,
    row,
)

_LIST_WIDTH = 236


class Workspace(QWidget):
    def __init__(self, document: Document, save_copy: Call) -> None:
        super().__init__()
        self.document, self.canvas = document, Canvas(document)
        canvas = self.canvas
        self.images, self._image_count = ImageList(document), label(look="strong")
        self.view_bar, self.plane_bar = ViewBar(canvas), PlaneBar(canvas)
        self.banner, self.status = Banner(document, save_copy), StatusLine(canvas)
        self.dataset, self.annotate = DatasetPanel(document, canvas), AnnotatePanel(document, canvas)
        self.train, self.review = TrainPanel(document, canvas), ReviewPanel(document, canvas)
        self.results = ResultsPanel(document, canvas)
        self.dataset.chosen_images = self.images.chosen_images
        self.panels: dict[str, panel.Panel] = {
            each.title: each for each in (self.dataset, self.annotate, self.train, self.review, self.results)
        }
        self.undo = action(self, "Undo", self._undo, ["Ctrl+Z"], icon="undo")
        self.redo = action(self, "Redo", document.redo, ["Ctrl+Shift+Z", "Ctrl+Y"], icon="redo")
        self.moves = [
            action(self, "Next image", partial(document.step_image, 1), ["Right", "PgDown"]),
            action(self, "Previous image", partial(document.step_image, -1), ["Left", "PgUp"]),
            action(self, "Next slice or time point", partial(self.plane_bar.step, 1), ["."]),
            action(self, "Previous slice or time point", partial(self.plane_bar.step, -1), [","]),
        ]
        self.export = action(self, "Run on all images and export…", self._export, ["Ctrl+E"])
        action(self, "Cancel", canvas.cancel, ["Esc"])
        self.kinds = Choice(lambda kind: document.go_to(document.place, kind))  # type: ignore[arg-type]
        self.kinds.setFixedWidth(150)
        self._stack, self.step = QStackedWidget(), ""
        self._lay_out()
        canvas.tool_changed.connect(self._follow_tool)
        for signal in document.edited, document.place_changed, document.names_changed:
            signal.connect(self._refresh)
        self._refresh()
        is_trained = document.project.model_in_use(document.kind)
        self.show_step(self.review.title if is_trained else self.annotate.title)

    def show_step(self, title: str, *, keep_tool: bool = False) -> None:
        if title in self.panels and title != self.step:
            self.step = title
            self._stack.setCurrentWidget(self.panels[title])
            self.steps[title].setChecked(True)
            if not keep_tool:
                self.canvas.use_tool(self.panels[title].tools[0])
            self.canvas.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self.canvas.setFocus()
            self.canvas.keyPressEvent(event)
        else:
            event.ignore()

    def _lay_out(self) -> None:
        self.steps = {}
        group = QButtonGroup(self)
        for number, (title, each) in enumerate(self.panels.items(), start=1):
            self._stack.addWidget(each)
            each.step_wanted.connect(self.show_step)
            self.steps[title] = button(
                f"{number}  {title}", partial(self.show_step, title), "step", tip=f"Ctrl+{number}"
            )
            self.steps[title].setCheckable(True)
            group.addButton(self.steps[title])
            action(self, title, partial(self.show_step, title), [f"Ctrl+{number}"])
        name = label(self.document.project.path.stem, "title")
        name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        sides = (
            frame(row(name)),
            frame(row(None, self.kinds, icon_button(self.undo), icon_button(self.redo), spacing=4)),
        )
        header = row(sides[0], row(*self.steps.values(), spacing=2), sides[1])
        for place in 0, 2:
            header.setStretch(place, 1)
        add = icon_button(action(self, "Add images…", self.dataset.add_files, icon="add"))
        left = frame(
            column(frame(row(self._image_count, None, add), margins=(14, 4, 6, 4)), self.images, spacing=0),
            "images",
            (0, 0, 1, 0),
        )
        right = frame(column(self._stack), "panels", (1, 0, 0, 0))
        # Larger type needs more room.
        scale = max(1.0, self.fontMetrics().horizontalAdvance("Found by the model") / 120)
        left.setFixedWidth(round(_LIST_WIDTH * scale))
        right.setFixedWidth(round(panel.WIDTH * scale))
        stage = column(self.view_bar, self.banner, self.canvas, self.plane_bar, spacing=0)
        stage.setStretch(2, 1)
        middle = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        middle.addWidget(frame(stage))
        middle.addWidget(self.results.drawer)
        middle.setSizes([400, 300])
        layout = column(
            frame(header, "header", (14, 4, 10, 6)),
            row(left, middle, right, spacing=0),
            self.status,
            spacing=0,
        )
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def _export(self) -> None:
        self.show_step(self.results.title)
        self.results.export()

    def _undo(self) -> None:
        """An outline that is under way is given up first."""
        if not self.canvas.tool.cancel():
            self.document.undo()
        self.canvas.update()

    def _follow_tool(self) -> None:
        """A tool's key leads to the panel that shows it."""
        name = self.canvas.tool_name
        if name not in self.panels[self.step].tools:
            self.show_step(
                next(title for title, each in self.panels.items() if name in each.tools), keep_tool=True
            )

    def _refresh(self) -> None:
        project = self.document.project
        self._image_count.setText(plural(len(project.images), "image"))
        self.kinds.offer([(kind.name, number) for number, kind in project.kinds.items()], self.document.kind)
        self.kinds.setHidden(len(project.kinds) == 1)
        for each, verb, step in (
            (self.undo, "Undo", project.next_undo),
            (self.redo, "Redo", project.next_redo),
        ):
            each.setText(f"{verb} {step.label}" if step else verb)
            each.setToolTip(
                f"{each.text()} ({each.shortcut().toString(QKeySequence.SequenceFormat.NativeText)})"
            )
            each.setEnabled(step is not None)
