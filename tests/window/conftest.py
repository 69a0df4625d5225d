"""A real window, with real worker processes, and a user's hands to drive it."""

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence, QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QMessageBox

from cellsel_app.window import dialogs, problems, theme
from cellsel_app.window.document.background import WorkerProcesses
from cellsel_app.window.main_window import MainWindow
from scenes import grid_of_discs
from systems import as_a_new_user, move_users_folders

PATIENCE_MS = 120_000
LEFT, NO_KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier


@pytest.fixture(scope="session")
def workers(qapp, tmp_path_factory):
    """Shared, since each takes seconds to import PyTorch."""
    theme.apply_theme("light")
    with pytest.MonkeyPatch.context() as patch:
        move_users_folders(patch, tmp_path_factory.mktemp("cache"), "cache")
        patch.setenv("OMP_NUM_THREADS", "1")
        shared = WorkerProcesses()
        yield shared
        shared.close()


@pytest.fixture
def app(qtbot, workers, tmp_path, monkeypatch):
    """A `Driver` at the welcome screen. An unexpected error in the window fails the test."""
    as_a_new_user(monkeypatch, tmp_path / "user")
    driver = Driver(qtbot, workers, tmp_path, monkeypatch)
    yield driver
    driver.window.close()
    driver.window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    assert driver.unexpected() == ""


class Driver:
    """Points are (row, column) in the image."""

    def __init__(self, qtbot, workers, folder, monkeypatch):
        self.qtbot, self.folder, self._monkeypatch = qtbot, folder / "images", monkeypatch
        self.window = MainWindow(workers)
        self.window.resize(1366, 700)
        with qtbot.waitActive(self.window):
            self.window.show()

    space = property(lambda self: self.window.workspace)
    document = property(lambda self: self.space.document)
    project = property(lambda self: self.document.project)
    canvas = property(lambda self: self.space.canvas)
    marks = property(lambda self: list(self.document.live.marks.values()))
    told = property(lambda self: self.window.toast.text())

    def open_discs(self, images=1, **layout):
        """Write and open images of 3 x 4 like cells; gives the centres of each one's cells."""
        self.folder.mkdir(exist_ok=True)
        centres = []
        for seed in range(images):
            pixels, _, places = grid_of_discs(seed, **{"rows": 3, "columns": 4} | layout)
            tifffile.imwrite(self.folder / f"{'abcdefgh'[seed]}.tif", pixels)
            centres.append(places)
        self.open(self.folder)
        return centres

    def open(self, *paths):
        """Drop images, and wait for their cells. Training is kept short."""
        self.drop(*paths)
        self.wait(lambda: self.space and self.document.place)
        if not self.project.read_only and self.project.object_types[1].steps != 30:
            self.project.change_object_type("shorten training", 1, steps=30, cell_size_px=18)
        self.settle()

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        for kind in QDragEnterEvent, QDropEvent:
            try:
                event = kind(QPointF(100, 100), Qt.DropAction.CopyAction, data, LEFT, NO_KEYS)
            except TypeError:
                # An older Qt takes only whole pixels, at which a newer one warns.
                event = kind(QPoint(100, 100), Qt.DropAction.CopyAction, data, LEFT, NO_KEYS)
            QApplication.sendEvent(self.window, event)

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition() or problems.log_path().exists()), timeout=PATIENCE_MS)
        assert self.unexpected() == ""

    def settle(self):
        """Until nothing more will change on the canvas."""

        def is_settled():
            document, live = self.document, self.document.live
            is_done = live.is_final or live.problem or live.needs_channel or not document.plane
            return is_done and not document.threads.pending and not document.training.is_training

        self.wait(is_settled)
        self.canvas.repaint()
        QApplication.processEvents()

    def close_project(self):
        """Until the workers have let go of its images, too."""
        workers = self.document.workers
        self.keys("Ctrl+W")
        self.wait(lambda: not (workers.searcher.is_busy or workers.clicks.is_busy))

    def unexpected(self):
        return problems.log_path().read_text() if problems.log_path().exists() else ""

    def keys(self, *sequences):
        for sequence in sequences:
            self.window.activateWindow()
            self.wait(self.window.isActiveWindow)
            combination = QKeySequence(sequence)[0]
            QTest.keyClick(
                self.window.focusWidget() or self.window, combination.key(), combination.keyboardModifiers()
            )

    def type_in(self, field, text):
        QTest.mouseClick(field, LEFT)
        field.selectAll()
        QTest.keyClick(field, Qt.Key.Key_Delete)
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)

    def choose(self, choice, text):
        index = choice.findText(text, Qt.MatchFlag.MatchStartsWith)
        assert index >= 0
        choice.setCurrentIndex(index)
        choice.activated.emit(index)

    def press(self, text, within=None):
        """Click the visible button that reads so, or ends so."""

        def found():
            buttons = (within or self.window).findChildren(QAbstractButton)
            usable = [each for each in buttons if each.isVisible() and each.isEnabled()]
            return [each for each in usable if each.text() == text] or [
                each for each in usable if each.text().endswith(text)
            ]

        self.wait(found)
        button = found()[0]
        QTest.mouseClick(button, LEFT, pos=QPointF(8, button.height() / 2).toPoint())

    def dialog(self):
        def shown():
            return [box for box in self.window.findChildren(QMessageBox) if box.isVisible()]

        self.qtbot.waitUntil(lambda: bool(shown()), timeout=PATIENCE_MS)
        return shown()[0]

    def will_choose(self, path):
        """The answer to the next file dialogs."""
        self._monkeypatch.setattr(dialogs, "choose_files", lambda *_: [path])
        for name in "choose_folder", "choose_new_file":
            self._monkeypatch.setattr(dialogs, name, lambda *_: path)

    def mouse(self, kind, point, keys=NO_KEYS, button=LEFT):
        spot = point if isinstance(point, QPointF) else self.canvas.view.spot(point)
        held = Qt.MouseButton.NoButton if kind == "ButtonRelease" else button
        event = QMouseEvent(
            getattr(QEvent.Type, f"Mouse{kind}"), spot, self.canvas.mapToGlobal(spot), button, held, keys
        )
        if kind == "ButtonPress":
            self.canvas.setFocus()
        QApplication.sendEvent(self.canvas, event)

    def click(self, *points, keys=NO_KEYS):
        for point in points:
            self.drag([point], keys)

    def drag(self, points, keys=NO_KEYS, button=LEFT):
        self.mouse("ButtonPress", points[0], keys, button)
        for point in points[1:]:
            self.mouse("Move", point, keys, button)
        self.mouse("ButtonRelease", points[-1], keys, button)

    def circle(self, centre, radius, keys=NO_KEYS):
        turns = np.linspace(0, 2 * np.pi, 40)
        self.drag(
            [*zip(centre[0] + radius * np.sin(turns), centre[1] + radius * np.cos(turns), strict=True)], keys
        )

    def scroll(self, spot, notches):
        turn = QPointF(0, 120 * notches).toPoint()
        arguments = (
            spot,
            spot,
            turn * 0,
            turn,
            Qt.MouseButton.NoButton,
            NO_KEYS,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        )
        QApplication.sendEvent(self.canvas, QWheelEvent(*arguments))

    def cell_at(self, point):
        return self.document.shown.cell_at(*point)

    def picture(self):
        """The canvas as it is drawn: (row, column, RGB) of the widget."""
        self.wait(lambda: self.canvas.repaint() or self.canvas.is_drawn)
        image = self.canvas.grab().toImage()
        return np.array(image.constBits()).reshape(image.height(), -1, 4)[:, : image.width(), 2::-1]
