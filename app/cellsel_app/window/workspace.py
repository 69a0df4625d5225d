"""The window's content while a project is open: images, canvas and panels."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QButtonGroup, QPushButton, QSizePolicy, QSplitter, QStackedWidget, QWidget

from cellsel_app.window import panel
from cellsel_app.window.annotate.panel import AnnotatePanel
from cellsel_app.window.banner import Banner
from cellsel_app.window.canvas.bars import PlaneBar, ViewBar
from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.canvas.side_views import CanvasWithSides
from cellsel_app.window.check.panel import CheckPanel
from cellsel_app.window.classes.panel import ClassesPanel
from cellsel_app.window.dataset.panel import DatasetPanel
from cellsel_app.window.document.document import Document
from cellsel_app.window.image_list import ImageList
from cellsel_app.window.results.panel import ResultsPanel
from cellsel_app.window.review.panel import ReviewPanel
from cellsel_app.window.status_line import StatusLine
from cellsel_app.window.tracks.offer import MovieOffer
from cellsel_app.window.tracks.panel import TrackPanel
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
    native,
    row,
)
from cellsel_core.phrases import plural
from cellsel_core.project.actions.links import has_movies

_LIST_WIDTH = 236


SomePanel = TypeVar("SomePanel", bound=panel.Panel)


class Workspace(QWidget):
    """Call `build` and exhaust it before use."""

    def __init__(self, window: QWidget, document: Document) -> None:
        super().__init__(window)
        self.hide()
        document.setParent(self)
        self.document = document
        self.panels: dict[str, panel.Panel] = {}
        self.steps: dict[str, QPushButton] = {}
        self.step = ""

    def build(self, save_copy: Call) -> Iterator[None]:
        """Create the widgets, yielding between steps so that the window stays responsive."""
        document = self.document
        yield
        canvas = self.canvas = Canvas(document)
        yield
        self.images, self._image_count = ImageList(document), label(look="strong")
        self.view_bar, self.plane_bar = ViewBar(canvas), PlaneBar(canvas)
        self.movie_offer = MovieOffer(document)
        self.sides = CanvasWithSides(canvas)
        self.banner, self.status = Banner(document, save_copy), StatusLine(canvas)
        yield
        self._add_actions()
        self._lay_out()
        yield
        self.dataset = self._add_panel(DatasetPanel)
        self.dataset.chosen_images = self.images.chosen_images
        yield
        self.annotate, self.train = self._add_panel(AnnotatePanel), self._add_panel(TrainPanel)
        yield
        self.review = self._add_panel(ReviewPanel)
        yield
        self.results = self._add_panel(ResultsPanel)
        yield
        yield from self.results.build()
        self.results.plate.well_chosen.connect(self.images.search.show_well)
        self._middle.addWidget(self.results.drawer)
        self._middle.setSizes([400, 300])
        yield
        self.check = CheckPanel(document, canvas, self.results.live_results)
        self._stack_panel(self.check)
        yield
        self.classes = ClassesPanel(document, canvas)
        self._stack_panel(self.classes)
        yield
        self._add_tracking()
        yield
        for each in self.panels.values():
            each.ensurePolished()
            yield
        self.ensurePolished()
        canvas.tool_changed.connect(self._on_tool_changed)
        for signal in document.edited, document.place_changed, self.images.search.changed:
            signal.connect(self._refresh)
        self._refresh()
        yield
        is_trained = document.project.model_in_use(document.object_type)
        self.show_step(self.review.title if is_trained else self.annotate.title)
        document.resume()

    def show_step(self, title: str, *, keep_tool: bool = False) -> None:
        if title in self.panels and title != self.step:
            self.step = title
            # Their keys serve the links there.
            for each in self.review.actions_on_cells:
                each.setEnabled(title != self.track.title)
            self._stack.setCurrentWidget(self.panels[title])
            step = self.track_step if title == self.track.title else self.steps.get(title)
            (step or self.steps[self.panels[title].under_step]).setChecked(True)
            if not keep_tool:
                self.canvas.use_tool(self.panels[title].tools[0])
            self.canvas.setFocus()

    def import_plate_map(self, path: Path) -> None:
        self.show_step(self.results.title)
        self.results.tabs.setCurrentIndex(self.results.pages.index(self.results.plate))
        self.results.plate.read_map(path)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space:
            self.canvas.setFocus()
            self.canvas.keyPressEvent(event)
        else:
            event.ignore()

    def _add_actions(self) -> None:
        document = self.document
        self.undo = action(self, "Undo", self._undo, ["Ctrl+Z"], icon="undo")
        self.redo = action(self, "Redo", document.redo, ["Ctrl+Shift+Z", "Ctrl+Y"], icon="redo")
        self.moves = [
            action(self, "Next image", partial(document.step_image, 1), ["Right", "PgDown"]),
            action(self, "Previous image", partial(document.step_image, -1), ["Left", "PgUp"]),
            action(self, "Find an image", self.images.search.start, ["Ctrl+F"]),
            action(self, "Next slice or time point", partial(self.plane_bar.step, 1), ["."]),
            action(self, "Previous slice or time point", partial(self.plane_bar.step, -1), [","]),
        ]
        self.export = action(self, "Run on all images and export…", self._export, ["Ctrl+E"])
        action(self, "Cancel", self.canvas.cancel, ["Esc"])

    def _lay_out(self) -> None:
        document = self.document
        self.object_types = Choice(lambda object_type: document.go_to(document.place, object_type))
        self.object_types.setFixedWidth(150)
        self._stack, self._step_row, self._step_group = QStackedWidget(), row(spacing=2), QButtonGroup(self)
        name = label(document.project.path.stem, "title")
        name.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        history = row(None, self.object_types, icon_button(self.undo), icon_button(self.redo), spacing=4)
        header = row(frame(row(name)), self._step_row, frame(history))
        for place in 0, 2:
            header.setStretch(place, 1)
        add = icon_button(action(self, "Add images…", lambda: self.dataset.add_files(), icon="add"))
        left = frame(
            column(
                frame(row(self._image_count, None, add), margins=(14, 4, 6, 4)),
                self.images.search,
                self.images,
                spacing=0,
            )
        )
        # Larger type needs more room.
        scale = max(1.0, self.fontMetrics().horizontalAdvance("Found by the model") / 120)
        left.setFixedWidth(round(_LIST_WIDTH * scale))
        self._stack.setFixedWidth(round(panel.WIDTH * scale))
        stage = column(self.view_bar, self.banner, self.movie_offer, self.sides, self.plane_bar, spacing=0)
        stage.setStretchFactor(self.sides, 1)
        self._middle = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._middle.addWidget(frame(stage))
        body = row(left, self._middle, self._stack, spacing=0)
        layout = column(frame(header, margins=(14, 4, 10, 6)), body, self.status, spacing=0)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def _stack_panel(self, page: panel.Panel) -> None:
        self.panels[page.title] = page
        self._stack.addWidget(page)
        page.step_wanted.connect(self.show_step)

    def _add_panel(self, panel_class: type[SomePanel]) -> SomePanel:
        page, title, number = panel_class(self.document, self.canvas), panel_class.title, len(self.panels) + 1
        self._stack_panel(page)
        step = button(
            f"{number}  {title}", partial(self.show_step, title), "step", tip=native(f"Ctrl+{number}")
        )
        step.setCheckable(True)
        self.steps[title] = step
        self._step_group.addButton(step)
        self._step_row.addWidget(step)
        action(self, title, partial(self.show_step, title), [f"Ctrl+{number}"])
        return page

    def _add_tracking(self) -> None:
        """Its step has no number, since only a dataset with time has it."""
        self.track = TrackPanel(self.document, self.canvas, self.plane_bar)
        self._stack_panel(self.track)
        self.track.player.moved.connect(lambda: self.status.show_frame(self.track.player.frame))
        step = self.track_step = button("Track", partial(self.show_step, self.track.title), "step")
        step.setCheckable(True)
        self._step_group.addButton(step)
        self._step_row.insertWidget(self._step_row.indexOf(self.steps[self.results.title]), step)
        self._middle.addWidget(self.track.tree)
        self._middle.setSizes([400, 300, 130])

    def _export(self) -> None:
        self.show_step(self.results.title)
        self.results.export()

    def _undo(self) -> None:
        """Cancel an unfinished outline if there is one; otherwise undo."""
        if not self.canvas.tool.cancel():
            self.document.undo()
        self.canvas.update()

    def _on_tool_changed(self) -> None:
        """Switch to a panel that has the tool, which may have been chosen by its shortcut."""
        name = self.canvas.tool_name
        if name not in self.panels[self.step].tools:
            self.show_step(
                next(title for title, each in self.panels.items() if name in each.tools), keep_tool=True
            )

    def _refresh(self) -> None:
        project = self.document.project
        has_time = has_movies(project)
        listed, total = len(self.document.names.listed), len(project.images)
        self._image_count.setText(f"{listed:,} of " * (listed < total) + plural(total, "image"))
        self.object_types.offer(
            [(object_type.name, number) for number, object_type in project.object_types.items()],
            self.document.object_type,
        )
        for each_of_time in self.track_step, self.track.play:
            each_of_time.setVisible(has_time)
        if self.step == self.track.title and not has_time:
            self.show_step(self.review.title)
        self.object_types.setHidden(len(project.object_types) == 1)
        for each, verb, step in (
            (self.undo, "Undo", project.next_undo),
            (self.redo, "Redo", project.next_redo),
        ):
            each.setText(f"{verb} {step.label}" if step else verb)
            each.setToolTip(f"{each.text()} ({native(each.shortcut().toString())})")
            each.setEnabled(step is not None)
