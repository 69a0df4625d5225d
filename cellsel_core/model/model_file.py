"""The `.cellsel` file: a zip of one JSON text and plain arrays. Nothing in it is ever run."""

from __future__ import annotations

import io
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cellsel_core import __version__
from cellsel_core.arrays import Array
from cellsel_core.atomic import replacing
from cellsel_core.errors import CellSelError
from cellsel_core.model.channels import Channels
from cellsel_core.model.settings import Settings

if TYPE_CHECKING:
    from cellsel_core.model.model import Model

FORMAT_VERSION = 1
LARGEST_BYTES = 64 * 2**20
_DESCRIPTION = "model.json"
_PARTS = "network", "learner"
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, AttributeError,
    RuntimeError, MemoryError, CellSelError,
)  # fmt: skip


def check_replaceable(path: Path) -> None:
    """A model replaces only a model: a slip in the name must not cost an image or its marks."""
    if path.is_dir():
        raise CellSelError(f"{path} is a folder: name the model's file, such as {path / 'model.cellsel'}.")
    if path.is_file() and path.stat().st_size and path.suffix.lower() != ".cellsel":
        try:
            read_model(path)
        except CellSelError:
            raise CellSelError(f"{path} exists and is not a model, so it was not replaced.") from None


def write_model(path: Path, model: Model) -> None:
    check_replaceable(path)
    # Defaults are written out, so that a later change to one leaves this model as it is.
    settings = vars(model.settings) | {"options": asdict(model.method)}  # type: ignore[call-overload]
    description = {
        "format": "cellsel-model",
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "settings": settings,
        "temperature": model.temperature,
        "trained_on": model.trained_on and asdict(model.trained_on),
        "pixel_size_um": model.pixel_size_um,
        "marked_cells": model.marked_cells,
        "training_levels": model.training_levels,
        "shapes": {part: _shapes(getattr(model, part)) for part in _PARTS},
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # Entries have no date, so that one model is always the same bytes.
        archive.writestr(
            zipfile.ZipInfo(_DESCRIPTION), json.dumps(description, indent=1, default=np.generic.item)
        )
        for part in _PARTS:
            for name, array in getattr(model, part).items():
                with archive.open(zipfile.ZipInfo(f"{part}/{name}.npy"), "w") as entry:
                    np.save(entry, array, allow_pickle=False)


def read_model(path: Path) -> dict[str, Any]:
    """The arguments of `Model`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST_BYTES:
                raise ValueError(f"it unpacks to more than {LARGEST_BYTES >> 20} MB")
            description = json.loads(archive.read(_DESCRIPTION))
            version = description["format_version"]
            if version == FORMAT_VERSION:
                return _described(description) | {
                    part: _arrays(archive, part, description) for part in _PARTS
                }
    except OSError as error:
        raise CellSelError(f"{path} could not be read: {error.strerror or error}.") from error
    except _DAMAGE as error:
        cause = str(error.args[0] if error.args else "it is cut short").rstrip(".")
        raise CellSelError(f"{path} is damaged, or is not a CellSel model ({cause}).") from error
    raise CellSelError(
        f"{path} was saved by a newer CellSel, in model format {version}; "
        f"this one reads format {FORMAT_VERSION}, so please update it."
    )


def _described(description: dict[str, Any]) -> dict[str, Any]:
    from cellsel_core.methods.catalogue import method_named

    given, channels = description["settings"], description["trained_on"]
    settings = Settings(**given | {"channels": tuple(given["channels"])})
    method_named(settings.method, settings.options)
    temperature, pixel_size_um = description["temperature"], description["pixel_size_um"]
    if not (0 < temperature < math.inf and (pixel_size_um is None or 0 < pixel_size_um < math.inf)):
        raise ValueError("its temperature or pixel size is not a positive number")
    return {
        "settings": settings,
        "temperature": temperature,
        "trained_on": channels
        and Channels(
            tuple(map(str, channels["names"])),
            tuple(map(int, channels["numbers"])),
            int(channels["total"]),
            bool(channels["is_rgb"]),
        ),
        "pixel_size_um": pixel_size_um,
        "marked_cells": int(description["marked_cells"]),
        "training_levels": tuple(
            map(tuple, np.reshape(description["training_levels"], (-1, 3)).astype(float).tolist())
        ),
    }


def _arrays(archive: zipfile.ZipFile, part: str, description: dict[str, Any]) -> dict[str, Array]:
    arrays = {
        name.removeprefix(f"{part}/").removesuffix(".npy"): np.load(
            io.BytesIO(archive.read(name)), allow_pickle=False
        )
        for name in archive.namelist()
        if name.startswith(f"{part}/")
    }
    if _shapes(arrays) != description["shapes"][part]:
        raise ValueError(f"part of its {part} is missing")
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError(f"its {part} holds values that are not numbers")
    return arrays


def _shapes(arrays: Mapping[str, Array]) -> dict[str, list[int]]:
    return {name: list(np.shape(array)) for name, array in arrays.items()}
