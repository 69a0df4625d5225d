"""The Classes panel: name classes, click examples, and check the result. It opens only when asked for."""

from __future__ import annotations

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QColor, QHideEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QAbstractSpinBox, QLineEdit, QWidget

from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.classes.gallery import CellTile, ClassGallery
from cellsel_app.window.classes.tables import ClassList, ConfusionTable
from cellsel_app.window.document.classifying import ClassifiedPlane
from cellsel_app.window.document.document import Document
from cellsel_app.window.panel import Panel
from cellsel_app.window.problems import guarded
from cellsel_app.window.widgets import Choice, button, column, frame, heading, label, note, row
from cellsel_core.classification.classifier import NO_CLASS
from cellsel_core.geometry import Box, Region
from cellsel_core.phrases import plural
from cellsel_core.project.actions import classes
from cellsel_core.project.storage import tables

_LEAST_CERTAIN, _TAKE_BACK, _EXAMPLES = 0, -1, -2
"""These stand in the lists beside the classes' ids."""
_MOST_TILES = 300
_HELD_KEYS = (
    Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier | Qt.KeyboardModifier.MetaModifier
)


class ClassesPanel(Panel):
    title, under_step = "Classes", "Review"
    tools = "class", "select"

    def __init__(self, document: Document, canvas: Canvas) -> None:
        super().__init__(document, canvas)
        self._live = document.classes
        self._showing = _LEAST_CERTAIN
        self._tinted: ClassifiedPlane | None = None
        self._advances = False
        """Whether to go on to the next least certain cell, once the classes have been refitted."""
        self.classes, self.gallery, self.matrix = (
            ClassList(document),
            ClassGallery(document),
            ConfusionTable(),
        )
        self.name = QLineEdit(placeholderText="A new class, such as tumour")
        self.name.returnPressed.connect(guarded(self._add))
        self.status, self.accuracy = note(), note()
        self.showing, self.move_to = Choice(self._show_class), Choice(self._move)
        self._onward = button(
            "Go to the least certain other image",
            lambda: self._live.find_least_certain(document.go_to),
            "link",
        )
        self._cells = frame(column(row(self.showing, self.move_to), self.gallery, self._onward))
        self._check = frame(column(heading("How well it tells them apart"), self.matrix, self.accuracy))
        self.lay_out(
            label("Sort cells into classes", "title"),
            self.classes,
            row(self.name, button("Add", self._add)),
            self.status,
            self._cells,
            self._check,
            foot=button("Next: results and export", lambda: self.step_wanted.emit("Results"), "primary"),
        )
        for signal in self._live.changed, document.selection_changed:
            signal.connect(self.refresh_soon)

    def showEvent(self, event: QShowEvent) -> None:
        guarded(lambda: self._live.watch(True))()
        # Wherever the focus is, or a class's digit would switch off a channel.
        for widget in self.window().findChildren(QWidget):
            if widget.focusPolicy() != Qt.FocusPolicy.NoFocus and widget.window() is self.window():
                widget.installEventFilter(self)
        super().showEvent(event)

    def hideEvent(self, event: QHideEvent) -> None:
        if not (event.spontaneous() or self.document.is_closed):
            self._live.watch(False)
            self._tint(None)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """While the panel is open, a class's key outranks any shortcut of that key.

        Until there are two classes, a letter starts a name. As shortcuts, a name's letters would edit cells.
        """
        if not (isinstance(event, QKeyEvent) and self.isVisible()) or event.modifiers() & _HELD_KEYS:
            return False
        if isinstance(watched, QLineEdit | QAbstractSpinBox):
            return False
        number = {each.key: at for at, each in self._live.classes.items() if each.key}.get(
            event.text().upper()
        )
        if number is None and not (len(self._live.classes) < 2 and event.text().isalpha()):
            return False
        if event.type() == QEvent.Type.KeyPress and not event.isAutoRepeat():
            guarded(lambda: self._start_name(event.text()) if number is None else self._take_key(number))()
        event.accept()
        return True

    def refresh(self) -> None:
        if not self.isVisible():
            return
        live, plane, named = self._live, self._live.plane, self._live.classes
        self.classes.refresh(_counts_in_words(plane) if plane else {})
        self.status.setText(self._status_text())
        self._tint(plane)
        options = [(each.name, number) for number, each in named.items()]
        self._showing = self._showing if self._showing in (*named, _EXAMPLES) else _LEAST_CERTAIN
        self.showing.offer(
            [("Least certain", _LEAST_CERTAIN), *options, ("All my examples", _EXAMPLES)], self._showing
        )
        self.move_to.setPlaceholderText(f"Move {len(self.document.selection) or 'cells'} to…")
        self.move_to.offer([*options, ("Take back mine", _TAKE_BACK)], None)
        self.move_to.setEnabled(bool(self.document.selection))
        self._cells.setVisible(bool(plane.classifier.examples) if plane else self._showing == _EXAMPLES)
        self._onward.setVisible(
            bool(plane and plane.classifier.learner) and len(self.document.survey.places) > 1
        )
        self._fill_gallery(plane)
        confusion = live.confusion if plane and plane.classifier.learner else None
        is_scored = bool(confusion and confusion.names == tuple(each.name for each in named.values()))
        self._check.setVisible(is_scored)
        if confusion and is_scored:
            self.matrix.refresh(confusion, list(named.values()))
            self.accuracy.setText(confusion.summary)

    def _status_text(self) -> str:
        live = self._live
        if not live.classes:
            return "Name two classes or more, then click a few cells of each. The others follow."
        if live.plane is None:
            return live.problem or "Waiting for the cells…"
        if live.is_describing:
            return "Learning from your examples…"
        return (
            live.plane.classifier.problem
            or "Click any that are wrong, or select them and press a class's key."
        )

    def _tint(self, plane: ClassifiedPlane | None) -> None:
        if plane is not self._tinted:
            self._tinted, tints = plane, {}
            if plane:
                colours = [QColor(each.colour) for each in plane.classifier.classes]
                pairs = zip(plane.cells, plane.assignment.labels.tolist(), strict=True)
                tints = {cell.id: colours[label] for cell, label in pairs if label != NO_CLASS}
            self.canvas.set_tints(tints, outlines=True)

    def _fill_gallery(self, plane: ClassifiedPlane | None) -> None:
        if self._showing == _EXAMPLES:
            return self.gallery.show_cells(self._example_tiles())
        if plane is None or (place := self.document.place) is None:
            return self.gallery.show_cells([])
        labels, certainty, by_user = plane.assignment
        labels_by_id = {number: label for label, number in enumerate(self._live.classes)}
        is_listed = labels == labels_by_id[self._showing] if self._showing else ~by_user
        # The user's own have no certainty, and so come last.
        order = np.argsort(certainty, kind="stable")
        colours = [*(each.colour for each in plane.classifier.classes), self.document.display.outline.hex]
        listed = order[is_listed[order]][:_MOST_TILES].tolist()
        cells = ((plane.cells.cells[at], colours[labels[at]]) for at in listed)
        self.gallery.show_cells([CellTile(place, cell.region, colour, cell.id) for cell, colour in cells])
        if self._advances and self._live.is_current:
            self._advances = False
            self.gallery.setCurrentRow(-1)
            self.gallery.setCurrentRow(0)
        return None

    def _example_tiles(self) -> list[CellTile]:
        """Class by class, so that one that was given by mistake stands out."""
        project, named = self.document.project, self._live.classes
        reach = round(0.6 * self.canvas.overlay.cell_size_px)
        tiles: dict[int, list[CellTile]] = {number: [] for number in named}
        for section in sorted(project.sections(tables.CLASS_EXAMPLES), key=lambda each: each.columns):
            if section.place and section.object_type == self.document.object_type:
                for each in project.rows(section).values():
                    if each.dot and len(own := tiles[each.class_id]) < _MOST_TILES:
                        box = Box.at(*each.dot).grown((0, reach, reach)[-len(each.dot) :])
                        own.append(CellTile(section.place, Region.from_box(box), named[each.class_id].colour))
        return [tile for own in tiles.values() for tile in own]

    def _start_name(self, letter: str) -> None:
        self.name.setFocus()
        self.name.insert(letter)

    def _take_key(self, number: int) -> None:
        self._move(number) if self.document.selection else self._live.choose(number)

    def _add(self) -> None:
        self._live.choose(
            classes.add_class(self.document.project, self.document.object_type, self.name.text())
        )
        self.name.clear()

    def _show_class(self, number: int) -> None:
        self._showing = number
        self.refresh()
        self.gallery.scrollToTop()

    def _move(self, number: int) -> None:
        selection = self.document.selection
        self.refresh_soon()
        self._live.give(selection, None if number == _TAKE_BACK else number)
        is_queue = self._showing == _LEAST_CERTAIN and self.gallery.hasFocus()
        self._advances = is_queue and len(selection) == 1
        self.document.select(())
        if len(selection) > 1:
            self.document.message_posted.emit(f"Moved {plural(len(selection), 'cell')}.")


def _counts_in_words(plane: ClassifiedPlane) -> dict[str, str]:
    labels, _, by_user = plane.assignment
    return {
        each.name: (f"{np.sum(labels == label):,}" if each.is_counted else "left out")
        + f" · {np.sum(by_user & (labels == label)):,} yours"
        for label, each in enumerate(plane.classifier.classes)
    }
