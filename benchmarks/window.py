"""How quickly the window answers. It draws off screen unless QT_QPA_PLATFORM says otherwise.

python benchmarks/window.py            the limits that the window is held to
python benchmarks/window.py --section  also a 20,000 x 16,000 section (640 MB of scratch space)
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

PATIENCE_S = 300
START = """
import os
from PySide6.QtCore import QTimer
from cellsel_app.cli.main import main
from cellsel_app.window import start
def open_window(workers, real=start.open_window):
    window = real(workers)
    QTimer.singleShot(0, lambda: (window.repaint(), print(flush=True), workers.close(), os._exit(0)))
    return window
start.open_window = open_window
main([])
"""


def say(what, seconds, limit=""):
    print(f"| {what} | {seconds * 1000:,.0f} ms | {limit} |", flush=True)


def crowded_field(side=512, pitch=29):
    """Nuclei on a loose grid; 8 x 8 such fields hold over 20,000."""
    from scipy import ndimage

    rng, count = np.random.default_rng(0), round(side / pitch)
    centres = (
        (np.indices((count, count)).reshape(2, -1).T + 0.5 + rng.uniform(-0.1, 0.1, (count**2, 2)))
        * side
        / count
    )
    is_apart = np.ones((side, side), bool)
    is_apart[tuple(centres.astype(int).T)] = False
    light = ndimage.gaussian_filter(1.0 * (ndimage.distance_transform_edt(is_apart) < 10), 1)
    return rng.poisson(100 + 400 * light).astype(np.uint16)


class Bench:
    def __init__(self):
        from PySide6.QtCore import Qt, QTimer
        from PySide6.QtWidgets import QApplication

        from cellsel_app.window.document.background import WorkerProcesses
        from cellsel_app.window.start import open_window

        self.application, self.workers = QApplication([]), WorkerProcesses()
        self.window = open_window(self.workers)
        self.window.resize(1366, 700)
        self.beat, self.stalls, self.doing = time.perf_counter(), {}, ""
        self.heart = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer, timeout=self.take_pulse)
        self.heart.start()
        self.wait(lambda: self.workers.trainer.pid and not self.workers.trainer.is_busy)

    space = property(lambda self: self.window.workspace)
    document = property(lambda self: self.space.document)

    def take_pulse(self):
        gap, self.beat = time.perf_counter() - self.beat, time.perf_counter()
        self.stalls[self.doing] = max(self.stalls.get(self.doing, 0), gap)

    def wait(self, condition):
        from PySide6.QtCore import QEventLoop

        start = time.perf_counter()
        while not condition():
            if time.perf_counter() - start > PATIENCE_S:
                self.workers.close()
                raise TimeoutError(f"The window is stuck. It last said: {self.window.toast.text()}")
            self.application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)

    def timed(self, doing, act, until=lambda: True):
        """Until it has been drawn in full."""
        self.doing, self.beat = doing, time.perf_counter()
        start = time.perf_counter()
        act()
        self.wait(until)
        self.space.canvas.repaint()
        self.wait(lambda: self.space.canvas.is_drawn)
        self.take_pulse()
        return time.perf_counter() - start

    def mark_outlines(self, count):
        """As an import of ROIs does. They lie a little off the first rows of cells."""
        from cellsel_core.marks import Marks
        from cellsel_core.project.actions.importing import add_marks, encoded_marks

        document = self.document
        top_first = np.argsort(document.shown.found.centres[:, 0])[:count]
        moved = (region.moved(0, 1) for region in document.shown.found.regions(top_first))
        marks = encoded_marks(Marks(outlines=tuple(moved)))
        self.timed(
            "importing", lambda: add_marks(document.project, 1, {document.place: marks}), self.is_settled
        )

    def press(self, text):
        from PySide6.QtWidgets import QAbstractButton

        next(each for each in self.space.findChildren(QAbstractButton) if each.text() == text).click()

    def close(self):
        self.window.close()
        self.workers.close()

    def is_settled(self):
        return self.space and self.document.live.is_final

    def open(self, folder, doing, until):
        self.window.close_project()
        return self.timed(doing, lambda: self.window.open_paths([folder]), lambda: self.space and until())

    def gestures(self, where):
        """The slowest of ten of each."""
        from cellsel_app.window.canvas.tool import Keys

        document, canvas, shown = self.document, self.space.canvas, self.document.shown
        points = [tuple(point) for point in shown.centres[document.view.holding(shown.centres)].tolist()]
        points = [point for point in points if not shown.cell_at(*point).by_user]
        points = points[:: len(points) // 20]

        def is_outlined():
            return not document.shown.unoutlined

        times = [
            self.timed("marking", lambda at=at: canvas.tool.click(at, Keys.NoModifier), is_outlined)
            for at in points[:20:2]
        ]
        say(f"A dot's outline, {where}", max(times), "100 ms")
        times = [self.timed("correcting", lambda at=at: canvas.tool.remove_at(at)) for at in points[1:20:2]]
        say(f"A correction, {where}", max(times), "100 ms")
        say(f"An undo, {where}", max(self.timed("undoing", document.undo) for _ in range(10)), "100 ms")

    def pan(self, what):
        from PySide6.QtCore import QPointF

        canvas, start = self.space.canvas, time.perf_counter()
        for frame in range(120):
            step = QPointF(-12, -7) if frame < 60 else QPointF(12, 3)
            self.timed("panning", lambda step=step: canvas.set_view(canvas.view.moved(step)))
        print(
            f"| Panning {what} | {120 / (time.perf_counter() - start):.0f} frames/s | 30 frames/s |",
            flush=True,
        )


@contextmanager
def scratch_home():
    """A temporary folder that also takes the window's settings and cache."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        for name in "HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DOCUMENTS_DIR":
            os.environ[name] = folder
        yield Path(folder)


def main(scratch):
    from cellsel_core.project.actions.models import PREVIEW
    from cellsel_core.project.sample import sample_folder

    print("| What | Measured | Limit |\n|---|---|---|")
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", START], stdout=subprocess.PIPE) as starting:
        starting.stdout.readline()
        say("The window appears", time.perf_counter() - start, "1.5 s")

    bench = Bench()
    say("Suggestions on a new 512 x 512 project", bench.open(sample_folder(), "opening", bench.is_settled))
    bench.gestures("512 x 512")
    training = bench.document.training
    first = bench.timed("training", training.start, lambda: bench.document.live.model == PREVIEW)
    say("First cells after Train", first, "3 s")
    say("The finished model", first + bench.timed("training", lambda: None, lambda: not training.is_training))
    bench.timed("training", training.start, lambda: bench.document.live.model == PREVIEW)
    bench.gestures("512 x 512, while training")

    field = crowded_field()
    (crowd := scratch / "crowd").mkdir()
    tifffile.imwrite(crowd / "a.tif", np.tile(field, (8, 8)))
    first = bench.open(crowd, "opening", lambda: bench.document.live.detections.fraction_searched)
    say("First suggestions on 4096 x 4096", first)
    say("All of them", first + bench.timed("finding", lambda: None, bench.is_settled))
    crowded = f"4096 x 4096, {len(bench.document.shown):,} cells"
    bench.pan(f"{crowded}, all in view")
    bench.space.canvas.fit()
    bench.space.canvas.zoom(1 / bench.space.canvas.view.zoom)
    bench.pan(f"{crowded}, at full size")
    bench.gestures(crowded)
    anew = partial(bench.document.project.change_object_type, "search anew", 1, cell_size_px=21)
    bench.timed("finding", anew, lambda: not bench.document.live.is_fully_searched)
    bench.gestures("4096 x 4096, while its cells are found")
    bench.timed("finding", lambda: None, bench.is_settled)
    bench.mark_outlines(3000)
    say(
        "Opening it with 3,000 outlines",
        bench.open(crowd / "crowd.cellproj", "opening outlines", bench.is_settled),
    )
    bench.gestures("4096 x 4096, with 3,000 outlines")

    (many := scratch / "many").mkdir()
    for number in range(1000):
        tifffile.imwrite(many / f"field-{number}.tif", field[:256, :256] + number)
    say("Adding 1,000 images", bench.open(many, "adding images", lambda: bench.document.plane))
    say(
        "Opening that project",
        bench.open(many / "many.cellproj", "opening", lambda: bench.document.plane),
        "2 s",
    )

    if "--section" in sys.argv:
        (section := scratch / "section").mkdir()
        tiles = (field * (number % 7 == 0) + field.min() for number in range(32 * 40))
        tifffile.imwrite(section / "a.tif", tiles, shape=(16000, 20000), dtype=np.uint16, tile=field.shape)
        first = bench.open(section, "opening a section", lambda: bench.document.plane)
        say("A 20,000 x 16,000 section appears", first)
        say(
            "Its first cells", first + bench.timed("finding", lambda: None, lambda: len(bench.document.shown))
        )
        bench.space.canvas.show_box(bench.document.shown.found.region(0).box.grown(60))
        bench.pan("the section, at full size")
        bench.space.canvas.fit()
        bench.gestures("the section, while its cells are found")

    del bench.stalls[""]
    doing = max(bench.stalls, key=bench.stalls.get)
    say("The longest stall while training", bench.stalls["training"], "100 ms")
    say(f"The longest stall of all ({doing})", bench.stalls[doing], "100 ms")
    bench.close()


if __name__ == "__main__":
    with scratch_home() as home:
        main(home)
