"""A process that runs the networks, so that the window never imports PyTorch and never waits.

A task is a module's function, called as `task(send, *arguments)`. It may send any number of replies, and can
be cancelled at each `send`. A lane is a named thread: its tasks run in order, and lanes run concurrently.
"""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from itertools import count
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Protocol

from cellsel_core.errors import CellSelError
from cellsel_core.importing import import_ahead, unpickled

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Send = Callable[[Any], None]
"""Sends a reply. Sending None only checks for cancellation."""
Deliver = Callable[[Callable[[], None]], None]
"""Makes a call on the thread that owns the `Worker`."""


class WorkerFault(Exception):
    """An unexpected error in a task. The message is its traceback."""


class _Cancelled(BaseException):
    pass


@dataclass
class _Callbacks:
    replied: Callable[[Any], None]
    failed: Callable[[Exception], None]
    ended: Callable[[], None]


class TaskRunner(Protocol):
    """The part of a `Worker` that starts and cancels tasks."""

    def ask(
        self,
        task: str,
        *arguments: object,
        lane: str = ...,
        replied: Callable[[Any], None] = ...,
        failed: Callable[[Exception], None],
        ended: Callable[[], None] = ...,
    ) -> int: ...

    def cancel(self, ticket: int | None) -> None: ...


class TaskGroup:
    """Tasks that share an error handler and are cancelled together."""

    def __init__(self, failed: Callable[[Exception], None]) -> None:
        self._failed = failed
        self._running: set[tuple[TaskRunner, int]] = set()

    def ask(
        self,
        worker: TaskRunner,
        task: str,
        *arguments: object,
        lane: str = "",
        replied: Callable[[Any], Any] = lambda reply: None,
    ) -> None:
        ticket = worker.ask(
            task, *arguments, lane=lane, replied=replied, failed=self._failed,
            ended=lambda: self._running.discard((worker, ticket)),
        )  # fmt: skip
        self._running.add((worker, ticket))

    def cancel(self) -> None:
        while self._running:
            worker, ticket = self._running.pop()
            worker.cancel(ticket)


class Worker:
    """Runs the tasks of `module`. The process starts with the first task, and again after a kill or crash."""

    def __init__(self, module: str, deliver: Deliver, *, threads: int = 1, niceness: int = 0) -> None:
        self._deliver, self._settings = deliver, (module, threads, niceness)
        self._delivering = threading.RLock()
        self._pending: dict[int, _Callbacks] = {}
        self._tickets = count(1)
        self._lanes: set[str] = set()
        self._process: Any = None
        self._outbox: SimpleQueue[Any] = SimpleQueue()

    @property
    def is_busy(self) -> bool:
        return bool(self._pending)

    @property
    def pid(self) -> int | None:
        return self._process and self._process.pid  # type: ignore[no-any-return]

    def ask(
        self,
        task: str,
        *arguments: object,
        lane: str = "",
        replied: Callable[[Any], None] = lambda reply: None,
        failed: Callable[[Exception], None],
        ended: Callable[[], None] = lambda: None,
    ) -> int:
        """Queue a task, and return a ticket for `cancel`.

        `replied` gets each reply. Then either `failed` or `ended` is called, unless the task was cancelled.
        """
        if self._process is None:
            self._start()
        ticket = next(self._tickets)
        self._lanes.add(lane)
        self._pending[ticket] = _Callbacks(replied, failed, ended)
        self._outbox.put((ticket, lane, task, arguments))
        return ticket

    def ask_each_lane(self, task: str, *, failed: Callable[[Exception], None]) -> None:
        """Queue a task behind all earlier ones, cancelled or not. It does not start the process."""
        for lane in list(self._lanes):
            self.ask(task, lane=lane, failed=failed)

    def cancel(self, ticket: int | None) -> None:
        if self._pending.pop(ticket or 0, None):
            self._outbox.put((ticket, None, None, None))

    def kill(self) -> None:
        """Stop the process at once. Nothing is lost, since all state is in the project.

        No callback runs afterwards, so the program may exit and destroy their receiver.
        """
        self._pending.clear()
        self._lanes.clear()
        if process := self._process:
            with self._delivering:
                self._process = None
            self._outbox.put(None)
            process.kill()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        (inward, outbox), (inbox, outward) = context.Pipe(duplex=False), context.Pipe(duplex=False)
        self._process = context.Process(target=_serve, args=(inward, outward, *self._settings), daemon=True)
        self._process.start()
        inward.close()
        outward.close()
        self._outbox = SimpleQueue()
        # A full pipe blocks its writer for as long as the process is still starting.
        threading.Thread(target=_write, args=(self._outbox, outbox), daemon=True).start()
        threading.Thread(target=self._read, args=(inbox, self._process), daemon=True).start()

    def _read(self, inbox: Connection, process: Any) -> None:
        def deliver(call: Callable[[], None]) -> None:
            with self._delivering:
                if process is self._process:
                    self._deliver(call)

        with inbox, suppress(EOFError, OSError):
            while True:
                deliver(partial(self._receive, *unpickled(inbox.recv_bytes())))
        deliver(partial(self._on_worker_exit, process))

    def _receive(self, ticket: int, is_last: bool, value: Any) -> None:
        if (callbacks := self._pending.get(ticket)) is None:
            return
        if not is_last:
            callbacks.replied(value)
            return
        del self._pending[ticket]
        if value is None:
            callbacks.ended()
        else:
            callbacks.failed(value)

    def _on_worker_exit(self, process: Any) -> None:
        if process is self._process:
            interrupted = list(self._pending.values())
            self.kill()
            for callbacks in interrupted:
                callbacks.failed(
                    CellSelError(
                        "The work stopped unexpectedly, perhaps for lack of memory; nothing is lost."
                    )
                )


def _write(queue: SimpleQueue[Any], pipe: Connection) -> None:
    with pipe, suppress(OSError):
        while (message := queue.get()) is not None:
            pipe.send(message)


def _serve(inbox: Connection, outbox: Connection, module: str, threads: int, niceness: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for name in "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS":
        os.environ.setdefault(name, str(threads))
    if niceness:
        _lower_priority(niceness)
    # A short task must not wait long for its turn behind another lane.
    sys.setswitchinterval(0.0005)
    lanes: dict[str, SimpleQueue[Any]] = {}
    wanted: set[int] = set()
    lock = threading.Lock()

    def post(*message: object) -> None:
        data = pickle.dumps(message)
        with lock, suppress(OSError):
            outbox.send_bytes(data)

    def work(queue: SimpleQueue[Any]) -> None:
        while True:
            ticket, task, arguments = queue.get()
            _run(ticket, module, task, arguments, wanted, post)

    with suppress(EOFError, OSError):
        while True:
            ticket, lane, task, arguments = unpickled(inbox.recv_bytes())
            if task is None:
                wanted.discard(ticket)
                continue
            if lane not in lanes:
                lanes[lane] = SimpleQueue()
                threading.Thread(target=work, args=(lanes[lane],), daemon=True).start()
            wanted.add(ticket)
            lanes[lane].put((ticket, task, arguments))
    # The window has closed or died.
    os._exit(0)


def _lower_priority(niceness: int) -> None:
    if sys.platform == "win32":
        import psutil

        # The only class below this one would starve the work whenever anything else runs.
        psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
    else:
        os.nice(niceness)


def _run(
    ticket: int,
    module: str,
    task: str,
    arguments: tuple[Any, ...],
    wanted: set[int],
    post: Callable[..., None],
) -> None:
    def send(reply: object) -> None:
        if ticket not in wanted:
            raise _Cancelled
        if reply is not None:
            post(ticket, False, reply)

    try:
        send(None)
        import_ahead(module)
        function = getattr(import_module(module), task)
        function(send, *arguments)
        post(ticket, True, None)
    except _Cancelled:
        pass
    except CellSelError as error:
        post(ticket, True, error)
    except MemoryError:
        post(ticket, True, CellSelError("There is not enough free memory for this; nothing is lost."))
    except Exception:
        post(ticket, True, WorkerFault(traceback.format_exc()))
    wanted.discard(ticket)
