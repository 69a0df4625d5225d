"""Virtual environments for CellSel, as dev.py and the bundle's build make them. Only the standard library."""

import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

CPU_INDEX = "https://download.pytorch.org/whl/cpu"
"""PyTorch's own. For Linux, PyPI has only the build for NVIDIA cards, which is several gigabytes."""
DEEPEST_FILE = 191
"""The length of the longest path in an environment on Windows: that of one of PyTorch 2.13's licences."""

_SOURCE_SETTING = re.compile(r"\S+\.(?:index-url|extra-index-url|find-links|no-index)=(.*)")
_NO_SOURCE = re.compile(r"(?i)'(|0|false|no|off|https://pypi\.org/simple/?)'")


def prepare(folder: Path) -> Path:
    """Make the environment unless it is there, and give its Python."""
    if sys.platform == "win32":
        require_room(folder)
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True, symlinks=sys.platform != "win32")
    return python


def require_room(folder: Path) -> None:
    """Stop before the downloads if Windows would refuse a path, as pip would leave PyTorch half installed."""
    folder.mkdir(parents=True, exist_ok=True)
    trial = folder / ("x" * DEEPEST_FILE)
    try:
        trial.touch()
    except PermissionError:
        sys.exit(f"{folder} cannot be written: use a folder of your own.")
    except OSError:
        sys.exit(
            f"{folder} lies too deep: PyTorch's files would pass Windows' limit of 260 characters in a path. "
            r"Use a folder with a short path, such as C:\cellsel."
        )
    trial.unlink()


def install_cpu_torch(python: Path, *requirement: str) -> None:
    """On Linux, forestall the large build. Where pip has been given its own sources, they decide."""
    if sys.platform != "linux":
        return
    pip = [str(python), "-m", "pip"]
    if has_own_sources(subprocess.check_output([*pip, "config", "list"], text=True)):
        print("pip is set to its own sources, so PyTorch comes from them.", flush=True)
        return
    # Not as an extra index: if that did not answer, pip would take PyPI's build. The rest comes from PyPI.
    subprocess.check_call([*pip, "install", "--quiet", "--no-deps", "--index-url", CPU_INDEX, *requirement])


def has_own_sources(settings: str) -> bool:
    """Whether the output of `pip config list`, which includes the variables, names a mirror or a folder."""
    return not all(map(_NO_SOURCE.fullmatch, _SOURCE_SETTING.findall(settings)))


def has_nvidia_card() -> bool:
    """A cluster's machines often have the driver's tool and no card."""
    tool = shutil.which("nvidia-smi")
    return tool is not None and subprocess.run([tool, "-L"], capture_output=True).stdout.startswith(b"GPU ")
