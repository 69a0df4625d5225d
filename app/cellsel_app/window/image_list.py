"""The list of images on the left."""

from __future__ import annotations

from html import escape
from typing import Any

from PySide6.QtCore import (
    QAbstractListModel,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QPoint,
    QRect,
    QRectF,
    QSize,
    Qt,
)
from PySide6.QtGui import QColor, QFont, QFontMetrics, QImage, QKeyEvent, QPainter, QPainterPath
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from cellsel_app.window.document.document import Document
from cellsel_app.window.document.thumbnails import Thumbnails
from cellsel_app.window.image_search import ImageSearch
from cellsel_app.window.problems import guarded
from cellsel_app.window.short_names import NameShortener
from cellsel_app.window.theme import colours, glyph
from cellsel_core.phrases import plural
from cellsel_core.project.storage.records import ImageEntry, Place

_AnyIndex = QModelIndex | QPersistentModelIndex
_NO_PARENT = QModelIndex()


def summary_of(entry: ImageEntry) -> list[str]:
    """Describe an image's size, channels and pixel size."""
    if not entry.series:
        return ["Needs its axes named" if entry.axes_choices else "Cannot be read"]
    facts = entry.series[0]
    channels = ["RGB"] if facts.is_rgb else [f"{len(facts.channels)} ch"] * (len(facts.channels) > 1)
    return [
        "×".join(map(str, [*facts.shape[::-1], *[facts.slices] * (facts.slices > 1)])),
        *channels,
        *([f"{facts.pixel_size_um:.3g} µm"] if facts.pixel_size_um else []),
    ]


def paint_thumbnail(painter: QPainter, rect: QRect, picture: QImage | None) -> None:
    painter.save()
    rounded = QPainterPath()
    rounded.addRoundedRect(rect, 5, 5)
    painter.setClipPath(rounded, Qt.ClipOperation.IntersectClip)
    painter.fillRect(rect, QColor(colours().stage))
    if picture is not None:
        side = min(picture.width(), picture.height())
        painter.drawImage(
            QRectF(rect),
            picture,
            QRectF((picture.width() - side) / 2, (picture.height() - side) / 2, side, side),
        )
    painter.restore()


class _ImageListModel(QAbstractListModel):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self.order = document, list(document.names.listed)

    def sync(self) -> None:
        if self.order != self._document.names.listed:
            self.beginResetModel()
            self.order = list(self._document.names.listed)
            self.endResetModel()

    def rowCount(self, parent: _AnyIndex = _NO_PARENT) -> int:
        return len(self.order)

    def data(self, index: _AnyIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        image = self.order[index.row()]
        match role:
            case Qt.ItemDataRole.DisplayRole:
                return self._document.names.of(image)
            case Qt.ItemDataRole.ToolTipRole:
                lines = self._document.names.of(image), *self._document.survey.warnings_on(image)
                return "".join(f"<p>{escape(each)}</p>" for each in lines)
            case Qt.ItemDataRole.AccessibleDescriptionRole:
                return " ".join(self._document.survey.warnings_on(image))
        return None


class _ImageDelegate(QStyledItemDelegate):
    def __init__(self, images: ImageList) -> None:
        super().__init__(images)
        self._images = images

    def sizeHint(self, option: QStyleOptionViewItem, index: _AnyIndex) -> QSize:
        return QSize(100, 3 * self._images.fontMetrics().height() + 16)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _AnyIndex) -> None:
        document, theme = self._images.document, colours()
        if document.is_closed:
            return
        image = document.names.listed[index.row()]
        entry, rect = document.project.images[image], option.rect.adjusted(6, 1, -4, -1)
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver):
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(
                QColor(theme.accent_wash if option.state & QStyle.StateFlag.State_Selected else theme.hover)
            )
            painter.drawRoundedRect(rect, 7, 7)
        side = rect.height() - 12
        square = QRect(rect.left() + 6, rect.top() + 6, side, side)
        first = next(iter(entry.positions()), None)
        paint_thumbnail(painter, square, first and self._images.thumbnails.of(Place(image, first)))
        if first is None or self._images.thumbnails.has_failed(Place(image, first)):
            painter.drawPixmap(square.adjusted(12, 12, -12, -12), glyph("warning", theme.caution))
        line = QRect(
            square.right() + 9,
            rect.top() + 6,
            rect.right() - square.right() - 12,
            option.fontMetrics.height(),
        )
        is_reviewed = document.project.is_reviewed(document.object_type, image)
        warnings = [] if is_reviewed else document.survey.warnings_on(image)
        if has_sign := is_reviewed or bool(warnings):
            sign = glyph("check", theme.good) if is_reviewed else glyph("warning", theme.caution)
            painter.drawPixmap(QRect(line.right() - 15, line.top(), 15, 15), sign)
        small = QFont(option.font)
        small.setPointSizeF(0.9 * small.pointSizeF())
        about = (warnings[0], theme.caution) if warnings else (self._images.about(image), theme.muted)
        name = self._images.short_name(image, option.fontMetrics, line.width() - 18 * has_sign)
        # A condition ends in its dose.
        cut = Qt.TextElideMode.ElideRight if warnings or not entry.well_site else Qt.TextElideMode.ElideMiddle
        for text, font, colour in (
            (name, option.font, theme.text),
            (about[0], small, about[1]),
            (self._images.state_of(image), small, theme.muted),
        ):
            painter.setFont(font)
            painter.setPen(QColor(colour))
            painter.drawText(
                line,
                Qt.AlignmentFlag.AlignVCenter,
                painter.fontMetrics().elidedText(text, cut, line.width()),
            )
            line.translate(0, line.height())
        painter.restore()


class ImageList(QListView):
    def __init__(self, document: Document) -> None:
        super().__init__(uniformItemSizes=True)
        self.setMouseTracking(True)
        self.setProperty("look", "bare")
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.search = ImageSearch(document)
        self.document, self._model = document, _ImageListModel(document)
        self.thumbnails = Thumbnails(document, self._redraw)
        self._shortener: NameShortener | None = None
        self._short_names: dict[tuple[int, int], str] = {}
        self.setModel(self._model)
        self.setItemDelegate(_ImageDelegate(self))
        self.selectionModel().currentChanged.connect(guarded(self._on_current_changed))
        document.names.changed.connect(self._forget_names)
        self.search.changed.connect(guarded(document.survey.catch_up_soon))
        for signal in self.search.changed, document.place_changed:
            signal.connect(self._sync_with_document)
        for signal in document.edited, document.survey.changed, document.display.changed:
            signal.connect(self._redraw)
        document.survey.in_sight = self._visible_images
        for signal in self.verticalScrollBar().valueChanged, self.verticalScrollBar().rangeChanged:
            signal.connect(guarded(document.survey.catch_up_soon))
        self._sync_with_document()

    def chosen_images(self) -> list[int]:
        return [self._model.order[index.row()] for index in self.selectionModel().selectedIndexes()]

    def short_name(self, image: int, metrics: QFontMetrics, width: int) -> str:
        """The image's name within `width` pixels, and unlike any other's."""
        names = self.document.names
        if metrics.horizontalAdvance(name := names.of(image)) < width:
            return name
        if (image, width) not in self._short_names:
            self._shortener = self._shortener or NameShortener(map(names.of, names.order))
            short = self._shortener.shortened(name, lambda text: metrics.horizontalAdvance(text) < width)
            number = f" ({image})"
            room = width - metrics.horizontalAdvance(number) - 1
            self._short_names[image, width] = (
                short or metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, room) + number
            )
        return self._short_names[image, width]

    def about(self, image: int) -> str:
        """Its well and condition, or else its size and channels."""
        entry = self.document.project.images[image]
        if entry.well_site and entry.series and not self.document.names.is_blind:
            _, well, site = entry.well_site
            return " · ".join(
                filter(None, [well, self.search.condition_of(image) or f"site {site}" * (site is not None)])
            )
        return " · ".join(summary_of(entry))

    def state_of(self, image: int) -> str:
        """Describe an image's number of cells and of marks."""
        marks, count = self.search.marks_on(image), self.document.survey.count_of(image)
        return " · ".join(
            [*([] if count is None else [plural(count, "cell")]), *[plural(marks, "mark")] * bool(marks)]
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Space is for panning, even just after a click on the list."""
        if event.key() == Qt.Key.Key_Space:
            event.ignore()
        else:
            super().keyPressEvent(event)

    def _visible_images(self) -> list[int]:
        top, bottom = (self.indexAt(QPoint(0, y)).row() for y in (0, self.viewport().height() - 1))
        return self.document.names.listed[max(top, 0) : bottom + 1 or None]

    def _on_current_changed(self) -> None:
        place, index = self.document.place, self.currentIndex()
        if index.isValid() and not (place and place.image == self._model.order[index.row()]):
            self.document.go_to_image(self._model.order[index.row()])

    def _sync_with_document(self) -> None:
        self._model.sync()
        if place := self.document.place:
            order = self._model.order
            index = self._model.index(order.index(place.image) if place.image in order else -1)
            if index != self.currentIndex():
                self.selectionModel().setCurrentIndex(index, QItemSelectionModel.SelectionFlag.ClearAndSelect)
        self._redraw()

    def _forget_names(self) -> None:
        self._shortener, self._short_names = None, {}

    def _redraw(self) -> None:
        self.viewport().update()
