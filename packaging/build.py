"""Build the wheel and, from it, this system's bundle: python packaging/build.py

It needs only Python 3.11. The libraries go into an environment of their own, as constraints.txt pins them.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from packing import inno_setup, pack
from product import FOLDER, HERE, ROOT, program_in, version_built_in

sys.path.append(str(ROOT / "scripts"))
from environments import install_cpu_torch, prepare


def install(work: Path, out: Path) -> None:
    """Build the wheel into `out`, and install it in the work folder."""
    python, pins = prepare(work / "venv"), str(HERE / "constraints.txt")

    def pip(*words: str | Path) -> None:
        subprocess.run([python, "-m", "pip", "--quiet", *words], check=True)

    shutil.rmtree(work / "wheel", ignore_errors=True)
    pip("wheel", "--no-deps", "--wheel-dir", work / "wheel", ROOT)
    (wheel,) = (work / "wheel").glob("*.whl")
    install_cpu_torch(python, "--no-compile", "--constraint", pins, "torch")
    pip("install", "--no-compile", "--constraint", pins, f"{wheel}[bundle]")
    # From an earlier build, the same version may be there with older code.
    pip("install", "--no-deps", "--force-reinstall", wheel)
    shutil.copy(wheel, out)


def freeze(work: Path) -> Path:
    python = program_in(work / "venv", "python")
    places: list[str | Path] = ["--workpath", work / "pyinstaller", "--distpath", work / "frozen"]
    options = ["--noconfirm", "--log-level", "WARN"]
    # Not from the checkout, whose packages would be taken in place of the wheel's.
    subprocess.run(
        [python, "-m", "PyInstaller", *options, *places, HERE / "cellsel.spec"], check=True, cwd=work
    )
    return work / "frozen" / FOLDER


def folder_options(description: str) -> argparse.ArgumentParser:
    def folder(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--work", type=folder, default=ROOT / "build", help="scratch space: about 4 GB")
    parser.add_argument("--out", type=folder, default=ROOT / "dist", help="the folder for the downloads")
    return parser


def main() -> None:
    arguments = folder_options(__doc__).parse_args()
    work, out = arguments.work, arguments.out
    for folder in work, out:
        folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32" and inno_setup() is None:
        print("Only the zip will be made. The installer needs Inno Setup 6, with iscc.exe on the path.")
    try:
        print("Installing the wheel and the pinned libraries.", flush=True)
        install(work, out)
        print("Freezing.", flush=True)
        frozen = freeze(work)
        print("Packing.", flush=True)
        for download in pack(frozen, out, version_built_in(work)):
            print(f"{download}: {download.stat().st_size / 1e6:.0f} MB")
    except subprocess.CalledProcessError as error:
        sys.exit(f"The build stopped, for the reason above, at: {' '.join(map(str, error.cmd))}")


if __name__ == "__main__":
    main()
