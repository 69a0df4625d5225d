"""Running the command line."""

import io
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from itertools import cycle

import psutil

CELLSEL = sys.executable, "-c", "from cellsel_app.cli.main import main; main()"


def cellsel(*words):
    """In this process, which spares PyTorch's import. On one thread, as a model depends on their number."""
    import torch

    from cellsel_app.cli.main import main

    torch.set_num_threads(1)
    said = io.StringIO()
    try:
        with redirect_stdout(said), redirect_stderr(said):
            main([*map(str, words), *(["--jobs", "1"] if words[0] != "train" else [])])
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(said.getvalue()) from None


def trained(images, marks, scratch, *options):
    """The words that give `cellsel run` the new model."""
    cellsel("train", images, "--marks", marks, *options, "-o", scratch / "model.cellsel")
    return "--model", scratch / "model.cellsel"


def peak_megabytes(*words):
    """Run the command as a process of its own. Its workers' memory counts too, sampled ten times a second."""
    process, peak = psutil.Popen([*CELLSEL, *map(str, words)], stdout=subprocess.DEVNULL), 0
    while process.returncode is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            process.wait(0.1)
    if process.returncode:
        sys.exit(f"cellsel {words[0]} failed.")
    return peak / 1e6


def copies(sources, folder, count):
    folder.mkdir()
    for number, source in zip(range(count), cycle(sources)):
        shutil.copy(source, folder / f"{number}{source.suffix}")
    return folder
