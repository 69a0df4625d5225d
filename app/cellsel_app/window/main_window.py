"""The window, with its welcome page, menus and messages.

It must appear at once, so it imports nothing that only an open project needs: that is behind `when_ready`.
"""

from __future__ import annotations

import traceback
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QPoint, QSize, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon
from PySide6.QtWidgets import QMainWindow, QMessageBox

from cellsel_app.window import dialogs, problems
from cellsel_app.window.document.background import Threads, WorkerProcesses
from cellsel_app.window.file_commands import FileCommands
from cellsel_app.window.menus import Menus
from cellsel_app.window.preferences import preferences
from cellsel_app.window.theme import glyph
from cellsel_app.window.welcome import Welcome
from cellsel_app.window.widgets import label
from cellsel_core.errors import CellSelError
from cellsel_core.importing import import_ahead
from cellsel_core.project.sample import SAMPLES

if TYPE_CHECKING:
    from cellsel_app.window.opening import Opener
    from cellsel_app.window.workspace import Workspace

_CORE = "cellsel_core.project.actions.dataset", "cellsel_core.project.live_cells"
"""These bring in most of the core, in a thread."""
_PARTS = "document.document", "canvas.canvas", "dataset.panel", "review.panel", "results.panel", "opening"
"""These define Qt's classes, so the window's thread imports them, and handles events in between."""
_FRAME = QSize(16, 48)
"""Room for the title bar and borders, whose size is not known until the window is shown."""
_LONGEST_TOAST = 130
"""In characters. A longer message gets a dialog, which stays until it is dismissed."""


class MainWindow(QMainWindow):
    def __init__(self, workers: WorkerProcesses) -> None:
        super().__init__()
        self.setAcceptDrops(True)
        self.setWindowIcon(QIcon(glyph("cellsel", side=256)))
        self.workers, self._threads = workers, Threads()
        self.workspace: Workspace | None = None
        self._opener: Opener | None = None
        self._waiting: list[Callable[[Opener], object]] = []
        self.toast = label(wrap=True)
        self.toast.setParent(self)
        self.toast.setObjectName("toast")
        self.toast.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.toast.hide()
        self._toast_timer = QTimer(self, singleShot=True)
        self._toast_timer.timeout.connect(self.toast.hide)
        self._commands = FileCommands(
            choose_folder=lambda: self.when_ready(lambda opener: opener.choose_folder()),
            choose_images=lambda: self.when_ready(lambda opener: opener.choose_images()),
            choose_project=lambda: self.when_ready(lambda opener: opener.choose_project()),
            open_sample=self.open_sample,
            open_manual=lambda: self.menus.open_manual(),
            save=lambda: self.tell("Every change is saved as you make it."),
            save_copy=lambda: self.when_ready(lambda opener: opener.save_copy()),
            close_project=self.close_project,
        )
        self.menus = Menus(self, self._commands)
        problems.listeners.append(self.show_error)
        self.close_project()
        self.resize((self.screen().availableSize() - _FRAME).boundedTo(QSize(1440, 900)))
        if isinstance(geometry := preferences().value("geometry"), QByteArray):
            self.restoreGeometry(geometry)

    # Opening

    def when_ready(self, call: Callable[[Opener], object]) -> None:
        """Make the call once all that a project needs has been imported, which the first call starts."""
        if self._opener:
            call(self._opener)
            return
        self._waiting.append(call)
        if len(self._waiting) == 1:
            self._threads.run(lambda: import_ahead(*_CORE), lambda _: self._import(_PARTS))

    def open_paths(self, paths: Sequence[Path]) -> None:
        self.when_ready(lambda opener: opener.open_paths(paths))

    def open_sample(self, name: str) -> None:
        self._threads.run(SAMPLES[name].write, lambda path: self.open_paths([path]))

    def take_drop(self, paths: Sequence[Path]) -> None:
        self.when_ready(lambda opener: opener.take_drop(paths))

    def close_project(self) -> None:
        if self._opener:
            self._opener.close_document()
        welcome = Welcome(self._commands, lambda path: self.when_ready(lambda each: each.open_project(path)))
        self.setCentralWidget(welcome)
        self.menus.show_for(None)
        self.setWindowTitle("CellSel")

    # Messages

    def tell(self, text: str) -> None:
        """Show a message over the bottom of the canvas for a few seconds."""
        over = self.workspace.canvas if self.workspace else self
        self.toast.setText(text)
        width = min(self.toast.fontMetrics().horizontalAdvance(text) + 36, max(280, over.width() - 40))
        self.toast.resize(width, self.toast.heightForWidth(width))
        self.toast.move(
            over.mapTo(self, QPoint((over.width() - width) // 2, over.height() - self.toast.height() - 56))
        )
        self.toast.raise_()
        self.toast.show()
        self._toast_timer.start(2500 + 45 * len(text))

    def show_error(self, error: BaseException) -> None:
        text = (
            self.workspace.document.names.describe_error(error)
            if self.workspace
            else problems.in_plain_words(error)
        )
        is_asking = any(box.isVisible() for box in self.findChildren(QMessageBox))
        if not isinstance(error, CellSelError):
            where = f"The details are in {problems.log_path()}" if problems.log(error) else ""
            if not is_asking:
                sorry = f"Something unexpected went wrong. Your work is saved, and you can go on.\n\n{where}"
                dialogs.ask(self, sorry, {}, decline="OK", details="".join(traceback.format_exception(error)))
        elif self._opener and self._opener.copy_would_help(error) and not is_asking:
            dialogs.ask(self, text, {"Save a copy elsewhere…": self._opener.save_copy}, decline="Not now")
        elif (len(text) > _LONGEST_TOAST or not self.workspace) and not is_asking:
            dialogs.ask(self, text, {}, decline="OK")
        else:
            self.tell(text)

    # Events

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.setDropAction(Qt.DropAction.CopyAction)
            event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        # Never a move, after which the file manager would delete the originals.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        problems.guarded(lambda: self.take_drop(paths))()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._threads.is_closed:
            preferences().setValue("geometry", self.saveGeometry())
            self._threads.close()
            if self._opener:
                self._opener.close_document()
            problems.listeners.remove(self.show_error)

    def _import(self, parts: Sequence[str]) -> None:
        if parts:
            import_module(f"cellsel_app.window.{parts[0]}")
            QTimer.singleShot(1, self, problems.guarded(lambda: self._import(parts[1:])))
        elif not self._threads.is_closed:
            from cellsel_app.window.opening import Opener

            self._opener = Opener(self, self.workers, self._threads, self._show_workspace)
            while self._waiting:
                problems.guarded(partial(self._waiting.pop(0), self._opener))()

    def _show_workspace(self, workspace: Workspace | None) -> None:
        self.workspace = workspace
        self.menus.show_for(workspace)
        if workspace:
            workspace.document.message_posted.connect(self.tell)
            self.setCentralWidget(workspace)
            workspace.show()
            workspace.canvas.setFocus()
            self.setWindowTitle(f"{workspace.document.project.path.stem} – CellSel")
