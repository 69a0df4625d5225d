"""The licences of all that is in the bundle, gathered from the very files that went into it."""

import json
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution, distributions
from pathlib import Path

from product import HERE, ROOT

_LICENCE_PATH = re.compile(r"(?i)licen[cs]e|copying|copyright|notice")
"""In a file's name or its folder's: `licenses/` also holds texts with names such as ZLIB.txt."""
_OTHER_ENDINGS = ".py", ".pyc", ".pyi", ".h", ".hpp", ".docx", ".rtf", ".pdf"
"""Code, and documents that are not plain text: Microsoft's licences come as those too."""
_WEIGHTS_NOTICE = ROOT / "cellsel_core/maps/weights/NOTICE.txt"
_PREFACE = """\
CellSel is distributed with the software below, unchanged, and each part keeps its own licence.

These parts are used under the GNU Lesser General Public License, and their source is at these addresses:

    Qt, PySide6 and Shiboken6 (LGPL 3), with the notices of their own parts: https://code.qt.io
    pylibCZIrw (LGPL 3): https://github.com/ZEISS/pylibczirw
    libCZI (LGPL 3), which is inside pylibCZIrw: https://github.com/ZEISS/libczi
    GEOS (LGPL 2.1), which comes with Shapely: https://libgeos.org

Their libraries are separate files in the bundle, which you may replace. packaging/build.py in CellSel's
source builds the whole bundle again.

Intel's Threading Building Blocks, which come with Higra, are used under the Apache License 2.0.
"""


def write_notices(path: Path, bundled: Iterable[Path]) -> None:
    sources = {source.absolute() for source in bundled}
    sections = [("Training images", _text(_WEIGHTS_NOTICE)), _python()]
    sections += [*_packages(sources), *_conda_libraries(sources), *_system_libraries(sources)]
    # Some packages carry no copy of their licence, or of that of a library inside them.
    sections += ((text.stem, _text(text)) for text in sorted((HERE / "licences").iterdir()))
    rule = "=" * 100
    texts = (f"{rule}\n{title}\n{rule}\n\n{text.strip()}\n" for title, text in sections)
    path.write_text("\n".join([_PREFACE, *texts]), encoding="utf-8")


def _python() -> tuple[str, str]:
    folder = sys.base_prefix if sys.platform == "win32" else sysconfig.get_path("stdlib")
    # On Windows, conda names it LICENSE_PYTHON.txt, and LICENSE.txt may be that of conda's installer.
    licence = max(Path(folder).glob("LICENSE*.txt"), key=lambda file: "PYTHON" in file.name)
    return f"Python {platform.python_version()}", _text(licence)


def _packages(sources: set[Path]) -> Iterator[tuple[str, str]]:
    for package in sorted(distributions(), key=lambda package: package.name.lower()):
        files = {str(file): Path(str(file.locate())) for file in package.files or ()}
        if package.name != "cellsel" and not sources.isdisjoint(files.values()):
            # By text, since a package may hold one licence many times.
            names = {_text(file): name for name, file in files.items() if _is_licence(name)}
            licences = (f"--- {name}\n\n{text}" for text, name in names.items())
            yield f"{package.name} {package.version}", "\n\n".join([_terms(package), *licences])


def _is_licence(name: str) -> bool:
    return bool(_LICENCE_PATH.search(name)) and not name.lower().endswith(_OTHER_ENDINGS)


def _terms(package: Distribution) -> str:
    fields = "License-Expression", "License", "Home-page", "Project-URL"
    lines = [f"{field}: {value}" for field in fields for value in package.metadata.get_all(field) or ()]
    lines += (line for line in package.metadata.get_all("Classifier") or () if line.startswith("License"))
    return "\n".join(lines)


def _conda_libraries(sources: set[Path]) -> Iterator[tuple[str, str]]:
    """conda's Python takes OpenSSL, SQLite and the like from other packages, which its own licence omits."""
    for record in sorted(Path(sys.base_prefix, "conda-meta").glob("*.json")):
        package = json.loads(_text(record))
        files = (Path(sys.base_prefix, name) for name in package["files"])
        if package["name"] != "python" and not sources.isdisjoint(files):
            # The texts stay in conda's cache, until that is cleaned.
            cached = sorted(Path(package["extracted_package_dir"], "info", "licenses").rglob("*"))
            texts = [
                f"License: {package.get('license')}",
                *(_text(file) for file in cached if file.is_file() and _is_licence(str(file))),
            ]
            yield f"{package['name']} {package['version']}", "\n\n".join(texts)


def _system_libraries(sources: set[Path]) -> Iterator[tuple[str, str]]:
    """Those that PyInstaller copied from Debian or Ubuntu."""
    libraries = [
        f"*/{path.name}" for path in sources if path.is_relative_to("/lib") or path.is_relative_to("/usr/lib")
    ]
    if not (libraries and shutil.which("dpkg-query")):
        return
    owners = subprocess.run(["dpkg-query", "--search", *libraries], capture_output=True, text=True).stdout
    for name in sorted({line.split(":")[0] for line in owners.splitlines()}):
        if (notice := Path("/usr/share/doc", name, "copyright")).is_file():
            yield name, _text(notice)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
