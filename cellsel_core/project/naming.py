"""What project files are called, and where a new one goes."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

PROJECT_ENDING = ".cellproj"


def is_project(path: Path) -> bool:
    return path.suffix.lower() == PROJECT_ENDING


def own_folder() -> Path:
    """For the sample, and for projects whose images lie in a folder that cannot be written to."""
    from platformdirs import user_documents_path

    return user_documents_path() / "CellSel"


def project_for(images: Sequence[Path]) -> Path:
    """Where the project of some images or folders is, or will be: beside them, to move with them."""
    first = images[0].absolute()
    folder = first if len(images) == 1 and first.is_dir() else first.parent
    beside = folder / f"{folder.name or 'images'}{PROJECT_ENDING}"
    if beside.exists() or os.access(folder, os.W_OK):
        return beside
    # Another folder of the same name may have its project there.
    names = (f"{beside.stem} {number}{PROJECT_ENDING}" for number in count(1))
    return next(path for name in names if not (path := own_folder() / name).exists())
