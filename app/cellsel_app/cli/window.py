"""`cellsel`, `cellsel open` and `cellsel demo`: the window."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from cellsel_core.errors import CellSelError


def open_window(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PROJECT | IMAGES]", help="A project, images or folders.")
    ] = None,
) -> None:
    """Open the window. The word "open" may be left out."""
    for path in paths or ():
        if not path.exists():
            raise CellSelError(f"{path} does not exist.")
    _show(paths or [])


def demo(
    sample: Annotated[str, typer.Argument(help="count, classes, plate, slide, movie or stack.")] = "count",
) -> None:
    """Open the window on a simulated sample. Each has a tutorial in the Help menu's manual."""
    from cellsel_core.project.sample import SAMPLES

    if sample not in SAMPLES:
        raise CellSelError(f"There is no sample '{sample}'; the samples are {', '.join(SAMPLES)}.")
    _show([], sample)


def _show(paths: list[Path], sample: str | None = None) -> None:
    # Without a display, Qt would abort with a page about plugins.
    settings = "DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"
    if sys.platform not in ("win32", "darwin") and not any(map(os.environ.get, settings)):
        raise CellSelError(
            "There is no display to open the window on; `cellsel --help` lists the commands that need none."
        )
    from cellsel_app.window.start import start

    raise typer.Exit(start(paths, sample=sample))
