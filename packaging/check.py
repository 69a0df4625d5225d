"""Try what build.py made, as a stranger would: python packaging/check.py

Everything runs in a folder whose path has a space and an umlaut, with a bare environment and no Python on the
path. The source, the installed wheel and the unpacked bundle must each do the main job, and count alike.
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from build import folder_options
from product import COMMAND, FOLDER, NOTICES, ROOT, WINDOWED, download_name, program_in, version_built_in

LARGEST_DOWNLOAD = 400_000_000
_PATIENCE_S = 1200
_FOR_A_SCREEN = "DISPLAY", "XAUTHORITY"
_FOR_WINDOWS = "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE", "LOCALAPPDATA"
_FOR_WINE = ("KMP_AFFINITY",)
"""scripts/windows_python.sh sets it, and says why."""

Words = Sequence[str | Path]


class Stranger:
    """Runs commands in `folder`, which is also their home."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        kept = (*_FOR_WINDOWS, *_FOR_WINE) if sys.platform == "win32" else _FOR_A_SCREEN
        self.environment = {name: os.environ[name] for name in kept if name in os.environ}
        self.environment |= {"HOME": str(folder), "PATH": str(folder / "no programs")}

    def run(self, *words: str | Path, **variables: str) -> None:
        print("$", *words, flush=True)
        environment = self.environment | variables
        if subprocess.run(words, cwd=self.folder, env=environment, timeout=_PATIENCE_S).returncode:
            sys.exit("That command failed.")

    def counts(self, name: str, program: Words, **variables: str) -> dict[str, str]:
        """The main job, on the files that the self-test left."""
        images, model = "trial/images", f"{name}.cellsel"
        # On a busy machine, threads that wait for each other make training many times slower.
        variables["OMP_NUM_THREADS"] = "1"
        self.run(*program, "train", images, "--marks", "trial/marks", "--complete", "-o", model, **variables)
        self.run(*program, "run", images, "--model", model, "-o", name, "--jobs", "2", **variables)
        with (self.folder / name / "counts.csv").open(encoding="utf-8-sig", newline="") as table:
            return {row["image"]: row["count"] for row in csv.DictReader(table)}


def unpack(work: Path, out: Path, into: Path) -> Path:
    """The folder that holds the bundle's programs."""
    stem = out / download_name(version_built_in(work))
    if sys.platform == "darwin":
        return shutil.copytree(work / "frozen" / FOLDER, into / FOLDER, symlinks=True) / "Contents" / "MacOS"
    archive = Path(f"{stem}.zip" if sys.platform == "win32" else f"{stem}.tar.xz")
    if (size := archive.stat().st_size) > LARGEST_DOWNLOAD:
        sys.exit(f"{archive} has {size:,} bytes; the limit is {LARGEST_DOWNLOAD:,}.")
    if sys.platform == "win32":
        shutil.unpack_archive(archive, into)
    else:
        subprocess.run(["tar", "-xf", archive, "-C", into], check=True)
    return into / FOLDER


def check_notices(programs: Path) -> None:
    folder = programs.with_name("Resources") if sys.platform == "darwin" else programs
    text = (folder / NOTICES).read_text(encoding="utf-8").lower()
    if "\0" in text:
        sys.exit(f"{NOTICES} holds a file that is not text.")
    for name in "python", "torch", "pyside6_essentials", "pylibczirw", "pyimagej":
        if f"=\n{name} " not in text:
            sys.exit(f"{NOTICES} lacks {name}.")


def require_alike(counts: Mapping[str, Mapping[str, str]]) -> None:
    first, *others = counts.values()
    if not any(map(int, first.values())) or any(other != first for other in others):
        sys.exit(f"The counts are empty, or differ: {counts}")


def main() -> None:
    parser = folder_options(__doc__)
    parser.add_argument(
        "--imagej", type=Path, help="an ImageJ or Fiji for the bridge to reach, with a screen"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="Zellen zählen ", ignore_cleanup_errors=True) as scratch:
        stranger = Stranger(Path(scratch))
        programs = unpack(arguments.work, arguments.out, stranger.folder)
        check_notices(programs)
        ending = ".exe" if sys.platform == "win32" else ""
        bundle, wheel = programs / f"{COMMAND}{ending}", program_in(arguments.work / "venv", COMMAND)
        source = program_in(arguments.work / "venv", "python"), ROOT / "main.py"

        stranger.run(bundle, "self-test", "--keep", "trial")
        stranger.run(programs / f"{WINDOWED}{ending}", "self-test", "window")
        stranger.run(wheel, "self-test", "bridge", "window")
        counts = {
            "source": stranger.counts("source", source, PYTHONPATH=str(ROOT / "app")),
            "wheel": stranger.counts("wheel", [wheel]),
            "bundle": stranger.counts("bundle", [bundle]),
        }
        require_alike(counts)
        if arguments.imagej:
            java = Path(shutil.which("java") or sys.exit("ImageJ needs a Java on the path.")).resolve()
            places = {"CELLSEL_FIJI": str(arguments.imagej.absolute()), "JAVA_HOME": str(java.parents[1])}
            stranger.run(bundle, "fiji", "check", **places)
    print(f"The wheel and the bundle work, and count as the source does: {counts['bundle']}")


if __name__ == "__main__":
    main()
