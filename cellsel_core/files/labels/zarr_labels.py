"""Label images as OME-Zarr 0.4, the version that both napari and Fiji read."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.cells import Cells
from cellsel_core.files.exporting import DEFAULT_EXPORTER, Exporter, files_of_store
from cellsel_core.geometry import Box, require_2d
from cellsel_core.images.plane import PixelSize

_CHUNK = 1024
_ZLIB: Any = {"id": "zlib", "level": 2}


def write_zarr_labels(
    path: Path, cells: Cells, pixel_size: PixelSize | None = None, *, exporter: Exporter = DEFAULT_EXPORTER
) -> None:
    """Write a label image with a pyramid, as an OME-Zarr folder. Chunks without cells are left out.

    Parameters
    ----------
    path : Path
        The folder, such as `labels.ome.zarr`.
    cells : Cells
        2-D cells. Where they overlap, the later one gets the pixel.
    pixel_size : PixelSize, optional
        In µm.
    exporter : Exporter, optional
        Decides whether existing files may be replaced. By default, only an unchanged export of ours may.

    Examples
    --------
    >>> write_zarr_labels(Path("labels.ome.zarr"), cells, plane.pixel_size)
    """
    require_2d(len(cells.shape), "Label files")
    write_zarr_folder(path, _encoded(cells, pixel_size), exporter)


def write_zarr_folder(path: Path, store: Mapping[str, Any], exporter: Exporter) -> None:
    """Save a Zarr store that was made in memory, in place of an earlier one."""
    exporter = exporter if exporter.root else Exporter(path.parent, exporter.overwrite)
    for file in (earlier := files_of_store(path)):
        exporter.check(file)
    files = {path / key: content for key, content in store.items()}
    for file in set(earlier) - files.keys():
        if exporter.overwrite and not exporter.is_ours(file):
            file.unlink()
        exporter.remove(file)
    for file, content in files.items():
        with exporter.writing(file) as scratch:
            scratch.write_bytes(content.to_bytes())


def _encoded(cells: Cells, pixel_size: PixelSize | None) -> dict[str, Any]:
    """Each file's compressed content, by its path in the folder."""
    import zarr

    steps = [2**level for level in range(1 + max(0, math.ceil(math.log2(max(cells.shape) / _CHUNK))))]
    unit = {"unit": "micrometer"} if pixel_size else {}
    scales = ([side * step for side in pixel_size or (1.0, 1.0)] for step in steps)
    multiscale = {
        "version": "0.4",
        "name": "cells",
        "axes": [{"name": name, "type": "space", **unit} for name in "yx"],
        "datasets": [
            {"path": str(level), "coordinateTransformations": [{"type": "scale", "scale": scale}]}
            for level, scale in enumerate(scales)
        ],
    }
    files: dict[str, Any] = {}
    attributes = {"multiscales": [multiscale], "image-label": {"version": "0.4"}}
    group = zarr.create_group(files, zarr_format=2, attributes=attributes)
    dtype = np.dtype("<u2" if max((cell.id for cell in cells), default=0) < 2**16 else "<u4")
    levels = [
        group.create_array(
            str(level),
            shape=tuple(math.ceil(side / step) for side in cells.shape),
            dtype=dtype,
            chunks=(_CHUNK, _CHUNK),
            fill_value=0,
            compressors=_ZLIB,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
        for level, step in enumerate(steps)
    ]
    members = defaultdict(list)
    for cell in cells:
        box = cell.region.box.clipped(Box.of(cells.shape))
        spans = (range(a // _CHUNK, (b - 1) // _CHUNK + 1) for a, b in zip(box.start, box.stop, strict=True))
        for place in product(*spans):
            members[place].append(cell)
    places = set(members)
    for finer, level in zip([None, *levels], levels, strict=False):
        for row, column in places:
            box = Box.of((_CHUNK, _CHUNK)).moved(row * _CHUNK, column * _CHUNK).clipped(Box.of(level.shape))
            labels: Array = np.zeros(box.shape, dtype)
            if finer is None:
                for cell in members[row, column]:
                    cell.region.paint(labels, box, cell.id)
            else:
                labels = np.asarray(finer[Box(*(2 * edge for edge in box)).slices])[::2, ::2]
            level[box.slices] = labels
        places = {(row // 2, column // 2) for row, column in places}
    return files
