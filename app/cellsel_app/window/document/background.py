"""Background work: threads for files, and processes for the networks."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from cellsel_app.window import problems
from cellsel_core.importing import import_ahead
from cellsel_core.progress import Progress, Reporter
from cellsel_core.project.workers.process import Worker

Result = TypeVar("Result")


class Abandoned(Exception):
    """Raise it in background work to end that quietly."""


class _Dispatcher(QObject):
    posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    def _call(self, call: Callable[[], None]) -> None:
        problems.guarded(call)()


@cache
def _dispatcher() -> _Dispatcher:
    """First call this on the GUI thread. Qt deletes the object at exit, so close its senders before that."""
    return _Dispatcher()


class Threads(QObject):
    """One thread for each named lane. Callbacks run on the GUI thread, and none runs after `close`."""

    busy_changed = Signal(str)
    """What is being done, for the status line; empty once it has ended."""

    def __init__(self) -> None:
        super().__init__()
        self._post = _dispatcher().posted.emit
        self._lanes: dict[str, ThreadPoolExecutor] = {}
        self.is_closed = False
        self.pending = 0

    def post(self, call: Callable[[], object]) -> None:
        """Schedule a call on the GUI thread, from any thread."""
        if not self.is_closed:
            self._post(lambda: self.is_closed or call())

    def run(
        self,
        work: Callable[[], Result],
        done: Callable[[Result], object] = lambda result: None,
        failed: Callable[[Exception], object] = problems.report,
        lane: str = "work",
        *,
        clears_status: bool = False,
    ) -> None:
        """Run `work`, which must not touch the project, and pass its result to `done`.

        With `clears_status`, the status line is cleared when it ends.
        """

        def finish(call: Callable[[Any], object], value: object) -> None:
            self.pending -= 1
            if clears_status:
                self.busy_changed.emit("")
            if not isinstance(value, Abandoned):
                call(value)

        def attempt() -> None:
            try:
                import_ahead()
                result = work()
            except Exception as error:
                self.post(lambda error=error: finish(failed, error))  # type: ignore[misc]
            else:
                self.post(lambda: finish(done, result))

        if not self.is_closed:
            if lane not in self._lanes:
                self._lanes[lane] = ThreadPoolExecutor(1, lane)
            self.pending += 1
            self._lanes[lane].submit(attempt)

    def reporter(
        self, show: Callable[[Progress], object] | None = None, is_wanted: Callable[[], bool] = lambda: True
    ) -> Reporter:
        """Make a progress callback that updates `show` or the status line, and stops unwanted work."""
        last = ""

        def report(step: Progress) -> None:
            nonlocal last
            if self.is_closed or not is_wanted():
                raise Abandoned
            if (text := f"{step.stage}… {step.fraction:.0%}") != last:
                last = text
                self.post(lambda: show(step) if show else self.busy_changed.emit(text))

        return report

    def close(self) -> None:
        self.is_closed = True
        for lane in self._lanes.values():
            lane.shutdown(wait=False, cancel_futures=True)


class WorkerProcesses:
    """The worker processes, which are shared by all projects that are opened."""

    def __init__(self) -> None:
        post = _dispatcher().posted.emit
        self.clicks = Worker("cellsel_core.project.workers.dot_outliner", post)
        self.searcher = Worker("cellsel_core.project.workers.searcher", post, niceness=3)
        # One core is left for the window and its clicks; more than four gain nothing on so small a network.
        threads = max(1, min(4, (os.cpu_count() or 1) // 2))
        self.trainer = Worker("cellsel_core.project.workers.trainer", post, threads=threads, niceness=5)
        self.linker = Worker("cellsel_core.project.workers.linker", post)

    def warm_up(self) -> None:
        """Start the workers. The trainer is needed last, so it waits for a free core."""
        self.searcher.ask("warm_up", failed=problems.report)
        self.clicks.ask("warm_up", failed=problems.report, ended=self.warm_trainer)

    def warm_trainer(self) -> None:
        if self.trainer.pid is None:
            self.trainer.ask("warm_up", failed=problems.report)

    def release_files(self) -> None:
        """While an image is open, its drive cannot be ejected, and Windows will not move its folder."""
        for worker in self.searcher, self.clicks:
            worker.ask_each_lane("release_files", failed=problems.report)

    def close(self) -> None:
        for worker in self.searcher, self.clicks, self.trainer, self.linker:
            worker.kill()
