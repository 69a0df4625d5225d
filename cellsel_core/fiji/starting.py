"""Starting Fiji in a process of its own, running a macro. Nothing is ever downloaded."""

from __future__ import annotations

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from cellsel_core.fiji.errors import FijiClosed
from cellsel_core.fiji.installation import Installation
from cellsel_core.fiji.pyimagej_host import host


class Process(NamedTuple):
    """`status` is None while it runs. A launcher may end with 0 and leave Fiji running."""

    route: str
    status: Callable[[], int | None]
    kill: Callable[[], None]


Starter = Callable[[Installation, Path, Path], Process]


def starters(installation: Installation) -> list[Starter]:
    """The ways to try, in order. A pool's worker may have no children of `multiprocessing`'s."""
    if installation.suits_pyimagej and not multiprocessing.current_process().daemon:
        return [start_with_pyimagej, start_with_launcher]
    return [start_with_launcher]


def start_with_pyimagej(installation: Installation, macro: Path, log: Path) -> Process:
    # Spawn is the one way to start Python that works in a bundle too. No daemon: Fiji may outlive CellSel.
    arguments = installation.folder, installation.java(), macro, log
    child = multiprocessing.get_context("spawn").Process(target=host, args=arguments, name="Fiji")
    child.start()

    def kill() -> None:
        child.kill()
        child.join()

    return Process("pyimagej", lambda: child.exitcode, kill)


def start_with_launcher(installation: Installation, macro: Path, log: Path) -> Process:
    command = [*_launch_command(installation), "-port0", "-macro", str(macro)]
    with log.open("ab") as output, _system_libraries():
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            # Ctrl+C in CellSel's terminal is not meant for Fiji.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    threading.Thread(target=child.wait, name="Fiji's exit", daemon=True).start()

    def kill() -> None:
        if sys.platform != "win32" and child.returncode is None:
            # A launcher may be a script, with Java as its child.
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()

    return Process("launcher", lambda: child.returncode, kill)


def _launch_command(installation: Installation) -> list[str]:
    """With `-port0`, a Fiji of our own: the ROI Manager of one that is already open is the user's."""
    if installation.launcher:
        return [str(installation.launcher), "--allow-multiple"]
    java = installation.java()
    if java is None:
        raise FijiClosed(f"{installation.ij_jar} cannot be started, since no Java was found.")
    return [str(java), f"-Dplugins.dir={installation.folder}", "-jar", str(installation.ij_jar)]


@contextmanager
def _system_libraries() -> Iterator[None]:
    """On Windows, other programs would inherit a PyInstaller bundle's folder of libraries."""
    bundle: str | None = getattr(sys, "_MEIPASS", None)
    if bundle:
        _set_dll_folder(None)
    try:
        yield
    finally:
        if bundle:
            _set_dll_folder(bundle)


def _set_dll_folder(folder: str | None) -> None:
    if sys.platform == "win32":
        import ctypes

        ctypes.windll.kernel32.SetDllDirectoryW(folder)
