"""Starting the application."""

import gc
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from PySide6.QtCore import QEvent, QTimer, Signal
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

from cellsel_app.window import problems, theme
from cellsel_app.window.document.background import Workers
from cellsel_app.window.main_window import MainWindow
from cellsel_app.window.preferences import preferences

_NEEDED_BY_GESTURES = "scipy.ndimage", "skimage.measure"


class _Application(QApplication):
    file_opened = Signal(object)
    """How macOS passes on a double click, or a drop on the icon."""

    def event(self, event: QEvent) -> bool:
        # It also echoes the command line, which begins with the program's own script.
        if isinstance(event, QFileOpenEvent) and event.file() not in sys.argv:
            self.file_opened.emit(Path(event.file()))
        return super().event(event)


def start(paths: Sequence[Path], *, sample: bool = False) -> int:
    application = _Application(["CellSel"])
    application.setDesktopFileName("cellsel")
    workers = Workers()
    window = open_window(workers)
    application.file_opened.connect(lambda path: problems.guarded(lambda: window.take_drop([path]))())
    sys.excepthook = lambda kind, error, trace: (
        application.quit() if kind is KeyboardInterrupt else problems.report(error)
    )
    if sample or paths:
        QTimer.singleShot(
            0, problems.guarded(window.open_sample if sample else lambda: window.open_paths(paths))
        )
    try:
        return application.exec()
    finally:
        window.close()
        workers.close()


def open_window(workers: Workers) -> MainWindow:
    def follow_theme() -> None:
        theme.apply_theme(str(preferences().value("theme", "system")))

    # Threads that read files must hand the interpreter back to the window at once.
    sys.setswitchinterval(0.001)
    follow_theme()
    window = MainWindow(workers)
    QApplication.styleHints().colorSchemeChanged.connect(follow_theme)
    window.show()
    workers.warm_up()
    threading.Thread(target=_import_ahead, name="imports", daemon=True).start()
    return window


def _import_ahead() -> None:
    for name in _NEEDED_BY_GESTURES:
        import_module(name)
    # A full collection would otherwise walk every module, and stall the window.
    gc.freeze()
