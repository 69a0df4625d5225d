"""Set up `.venv` if need be, then run the tests or a `cellsel` command in it.

python scripts/dev.py demo            any cellsel command
python scripts/dev.py test [ARGS]     pytest
python scripts/dev.py setup           only the set-up, with the tools for development
"""

from __future__ import annotations

import hashlib
import os
import platform
import subprocess
import sys
from pathlib import Path

from environments import has_nvidia_card, install_cpu_torch, prepare

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")


def install(extras: str) -> None:
    """Install the checkout, editable, unless this very `pyproject.toml` has been installed already."""
    import tomllib  # An older Python, which lacks it, has been refused by now.

    stamp, project = VENV / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    wanted = hashlib.sha256(project).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing CellSel in {VENV}. The first time, this takes a few minutes.", flush=True)
    dependencies = tomllib.loads(project.decode())["project"]["dependencies"]
    try:
        python = prepare(VENV)
        if not has_nvidia_card():
            install_cpu_torch(python, *(each for each in dependencies if each.startswith("torch>")))
        subprocess.check_call([python, "-m", "pip", "install", "--quiet", "-e", f".{extras}"], cwd=ROOT)
    except subprocess.CalledProcessError:
        sys.exit("The installation failed: see the message above.")
    stamp.write_text(wanted)


def main(words: list[str]) -> int:
    if not (3, 11) <= sys.version_info < (3, 15):
        sys.exit(f"CellSel needs Python 3.11 to 3.14, and this is {platform.python_version()}.")
    command = words[0] if words else ""
    install("[dev]" if command in ("test", "setup") else "")
    if command == "setup":
        return 0
    if command == "test":
        if not words[1:]:
            # The processes already fill the cores, and threads on top would only wait for each other.
            os.environ["OMP_NUM_THREADS"] = "1"
        # The tests of one file share trained models, so a file stays in one process.
        arguments = words[1:] or ["--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]
        return subprocess.call([str(PROGRAMS / "python"), "-m", "pytest", *arguments], cwd=ROOT)
    return subprocess.call([str(PROGRAMS / "cellsel"), *words])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
