"""Help: the manual in a window of its own, to keep beside the work."""

from pathlib import Path

from PySide6.QtCore import QEvent, QRegularExpression, QSignalBlocker, QSize, Qt, QUrl
from PySide6.QtGui import QColor, QDesktopServices, QImage, QKeySequence, QTextCursor, QTextDocument
from PySide6.QtWidgets import QLineEdit, QListWidget, QListWidgetItem, QTextBrowser, QTextEdit, QWidget

from cellsel_app import manual
from cellsel_app.window.problems import guarded
from cellsel_app.window.theme import colours
from cellsel_app.window.widgets import action, button, column, frame, icon_button, row

_LIST_WIDTH, _TEXT_WIDTH, _MARGIN = 230, 900, 20
_LINK = Qt.ItemDataRole.UserRole
_STYLE = """
h1 {{ margin-bottom: 12px; }} h2 {{ margin-top: 26px; }} h3 {{ margin-top: 18px; }}
li {{ margin-bottom: 4px; }} a {{ color: {c.accent_text}; text-decoration: none; }}
pre {{ background: {c.hover}; white-space: pre-wrap; font-size: small; }}
table {{ border-collapse: collapse; margin: 8px 0; }} th {{ background: {c.surface}; text-align: left; }}
td, th {{ border: 1px solid {c.line}; padding: 4px 8px; }}
"""


class _Pages(QTextBrowser):
    """Qt's browser has no network code, so showing a page fetches nothing."""

    def __init__(self) -> None:
        super().__init__(openLinks=False)
        self.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.document().setDocumentMargin(_MARGIN)
        self.zoomIn(1)
        self.anchorClicked.connect(self.follow)

    def follow(self, url: QUrl) -> None:
        if url.isLocalFile():
            self.setSource(url, QTextDocument.ResourceType.HtmlResource)
        else:
            QDesktopServices.openUrl(url)

    def loadResource(self, kind: int, url: QUrl | str) -> object:
        path = Path(QUrl(url).toLocalFile())
        if path.suffix == ".md":
            self.document().setDefaultStyleSheet(_STYLE.format(c=colours()))
            return manual.read_page(path).html.replace("\n</code></pre>", "</code></pre>")
        # Left to scale a picture itself, Qt drops pixels, and the words in it cannot be read.
        picture, density = QImage(str(path)), self.devicePixelRatioF()
        if not picture.isNull():
            width = min(picture.width(), self.width() - 3 * _MARGIN)
            picture = picture.scaledToWidth(
                round(width * density), Qt.TransformationMode.SmoothTransformation
            )
            picture.setDevicePixelRatio(density)
        return picture

    def highlight(self, words: list[str]) -> None:
        marks = []
        for word in words:
            pattern = QRegularExpression(manual.word_pattern(word))
            found = QTextCursor(self.document())
            while not (found := self.document().find(pattern, found)).isNull():
                marks.append(mark := QTextEdit.ExtraSelection())
                mark.cursor = found
                mark.format.setBackground(QColor(colours().caution_wash))
        self.setExtraSelections(marks)


class ManualWindow(QWidget):
    """The list shows the pages, or what a search has found."""

    def __init__(self) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_QuitOnClose, False)
        self.pages, self.list = _Pages(), QListWidget()
        self.list.setWordWrap(True)
        self.list.setSpacing(2)
        self.list.setProperty("look", "boxed")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.search = QLineEdit(placeholderText="Search the manual", clearButtonEnabled=True)
        self.back = action(self, "Back", self.pages.backward, _keys("Back"), icon="left")
        self.forward = action(self, "Forward", self.pages.forward, _keys("Forward"), icon="right")
        action(self, "Search", self._start_search, ["Ctrl+F"])
        action(self, "Close", self.close, ["Esc", "Ctrl+W"])
        start = button("Start page", lambda: self.open(manual.START_PAGE), "link")
        left = frame(
            column(
                row(icon_button(self.back), icon_button(self.forward), None, start), self.search, self.list
            ),
            margins=(8, 8, 8, 8),
        )
        left.setFixedWidth(_LIST_WIDTH)
        self.setLayout(row(left, self.pages, spacing=0))
        self.resize(self.screen().availableSize().boundedTo(QSize(_LIST_WIDTH + _TEXT_WIDTH, 820)))
        self.pages.sourceChanged.connect(self._on_page_shown)
        self.pages.backwardAvailable.connect(self.back.setEnabled)
        self.pages.forwardAvailable.connect(self.forward.setEnabled)
        self.search.textChanged.connect(guarded(self._fill_list))
        self.search.returnPressed.connect(lambda: self.list.setCurrentRow(self.list.currentRow() + 1))
        for signal in self.list.currentItemChanged, self.list.itemClicked:
            signal.connect(guarded(self._open_chosen))
        self._fill_list()

    def open(self, link: manual.Link) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        # Shown first, so that pictures are scaled for its true width.
        self.show()
        self.raise_()
        self.activateWindow()
        self.pages.setFocus()
        self.pages.follow(QUrl(link.url))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.isVisible():
            self.pages.reload()

    def _start_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def _fill_list(self) -> None:
        if words := self.search.text().split():
            found = manual.search(words)
            entries = [(_place_of(section), section.link.url) for section in found]
        else:
            entries = [(manual.read_page(path).title, manual.Link(path).url) for path in manual.contents()]
        self.list.setCurrentRow(-1)
        self.list.clear()
        for text, url in entries or [("Nothing was found.", "")]:
            QListWidgetItem(text, self.list).setData(_LINK, url)
        self.pages.highlight(words)

    def _open_chosen(self) -> None:
        if (item := self.list.currentItem()) and item.data(_LINK):
            self.pages.follow(QUrl(item.data(_LINK)))

    def _on_page_shown(self, url: QUrl) -> None:
        page = Path(url.toLocalFile())
        self.setWindowTitle(f"{manual.read_page(page).title} – CellSel manual")
        self.pages.highlight(words := self.search.text().split())
        if not words and page in (pages := manual.contents()):
            with QSignalBlocker(self.list):
                self.list.setCurrentRow(pages.index(page))


def _keys(standard: str) -> list[str]:
    return [keys.toString() for keys in QKeySequence.keyBindings(QKeySequence.StandardKey[standard])]


def _place_of(section: manual.ManualSection) -> str:
    page = manual.read_page(section.link.path).title
    return page if section.title == page else f"{page}: {section.title}"
