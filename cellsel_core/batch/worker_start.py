"""Start-up of a worker process. It imports nothing heavy, since libraries count cores as they load."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection, wait

from cellsel_core.allocator import collect_garbage_seldom, reuse_freed_memory


@contextmanager
def ctrl_c_blocked() -> Iterator[None]:
    """Workers that start in this block inherit the signal mask, so Ctrl+C cannot interrupt their start-up."""
    if sys.platform == "win32":
        yield
        return
    previous = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous)


def start_worker(parent: Connection) -> None:
    """Limit this worker to one thread, and make it exit when the pipe `parent` closes, even by a crash."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[name] = "1"
    reuse_freed_memory()
    collect_garbage_seldom()
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        wait([parent])
        os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def warm_up() -> None:
    """Load PyTorch while another worker finds the cell size."""
    import cellsel_core.segmentation.analysis  # noqa: F401
