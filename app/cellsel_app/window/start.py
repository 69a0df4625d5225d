"""Starting the application."""

import gc
import sys
from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

from cellsel_app.window import problems, theme
from cellsel_app.window.document.background import WorkerProcesses
from cellsel_app.window.main_window import MainWindow
from cellsel_app.window.preferences import preferences

_FIRST_FRAME_MS = 100


class _Application(QApplication):
    files_opened = Signal(object)
    """How macOS passes on a double click, or a drop on the icon."""

    _arriving: tuple[Path, ...] = ()

    def event(self, event: QEvent) -> bool:
        # Each file is an event of its own. macOS also echoes the command line this way.
        if isinstance(event, QFileOpenEvent) and event.file() not in sys.argv:
            self._arriving += (Path(event.file()),)
            QTimer.singleShot(0, self._emit_opened_files)
        return super().event(event)

    def _emit_opened_files(self) -> None:
        if paths := self._arriving:
            self._arriving = ()
            self.files_opened.emit(paths)


def start(paths: Sequence[Path], *, sample: str | None = None) -> int:
    """Run the window until it is closed, and return the exit code."""
    application = _Application(["CellSel"])
    application.setDesktopFileName("cellsel")
    workers = WorkerProcesses()
    window = open_window(workers)
    application.files_opened.connect(lambda paths: problems.guarded(lambda: window.take_drop(paths))())
    sys.excepthook = lambda kind, error, trace: (
        application.quit() if kind is KeyboardInterrupt else problems.report(error)
    )
    if sample or paths:
        QTimer.singleShot(
            0, problems.guarded(lambda: window.open_sample(sample) if sample else window.open_paths(paths))
        )
    try:
        return application.exec()
    finally:
        window.close()
        workers.close()


def open_window(workers: WorkerProcesses) -> MainWindow:
    def follow_theme() -> None:
        theme.apply_theme(str(preferences().value("theme", "system")))

    # The window releases the GIL hundreds of times a frame, and must get it back at once.
    sys.setswitchinterval(0.0002)
    follow_theme()
    window = MainWindow(workers)
    QApplication.styleHints().colorSchemeChanged.connect(follow_theme)
    window.show()

    def warm_up(_: object) -> None:
        workers.warm_up()
        # A full collection would otherwise walk every module, and stall the window.
        gc.freeze()

    # Importing the rest, here and in the workers, would hold up the first frame.
    QTimer.singleShot(_FIRST_FRAME_MS, window, lambda: window.when_ready(warm_up))
    return window
