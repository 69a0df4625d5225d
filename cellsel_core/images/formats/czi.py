"""Zeiss's CZI, through pylibCZIrw, which puts a mosaic's tiles together. Each scene is a series."""

from __future__ import annotations

from typing import Any
from xml.etree import ElementTree

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError
from cellsel_core.images.formats.cache import CACHE_BYTES
from cellsel_core.images.formats.series import UNNAMED, Key, Series, Source

# From narrowest to widest, so that the last one present holds the values of every channel.
PIXEL_TYPES = {
    "Gray": {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4"},
    "Bgr": {"Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"},
}


def open_czi(source: Source) -> list[Series]:
    from pylibCZIrw.czi import CacheOptions, CziReader

    file = CziReader(str(source.path), cache_options=CacheOptions(max_memory_usage=CACHE_BYTES))
    source.resources.callback(file.close)
    metadata = ElementTree.fromstring(file.raw_metadata or "<ImageDocument/>")
    scenes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
    return [_scene(source, file, metadata, scene, rectangle) for scene, rectangle in sorted(scenes.items())]


def _scene(
    source: Source, file: Any, metadata: ElementTree.Element, scene: int | None, rectangle: Any
) -> Series:
    spans = file.total_bounding_box
    sizes = {axis: spans[axis][1] for axis in "BVIRHTZC" if axis in spans}
    dtype, samples = _pixel_type(source, set(file.pixel_types.values()))

    def read_frame(number: int, key: Key) -> Array:
        rows, columns, colours = key
        place = dict(zip(sizes, map(int, np.unravel_index(number, tuple(sizes.values()))), strict=True))
        left, top = rectangle.x + columns.start, rectangle.y + rows.start
        window = left, top, columns.stop - columns.start, rows.stop - rows.start
        blue_first: Array = file.read(roi=window, plane=place, scene=scene)
        return blue_first[:, :, ::-1][:, :, colours]

    dimensions = "Metadata/Information/Image/Dimensions"
    names = {each.get("Index"): each.get("Name", "") for each in metadata.iterfind(f"{dimensions}/S//Scene")}
    channels = tuple(each.get("Name", "") for each in metadata.iterfind(f"{dimensions}/Channels/Channel"))
    steps_um = {
        distance.get("Id", ""): float(distance.findtext("Value") or 0) * 1e6
        for distance in metadata.iterfind("Metadata/Scaling/Items/Distance")
    }
    axes = "".join(axis if axis in "TZC" else UNNAMED for axis in sizes) + "YXS"
    frame_shape = rectangle.h, rectangle.w, samples
    shape = (*sizes.values(), *frame_shape)
    return Series(
        axes, shape, dtype, frame_shape, read_frame, names.get(str(scene), ""), steps_um, {"C": channels}
    )


def _pixel_type(source: Source, found: set[str]) -> tuple[np.dtype, int]:
    for family, dtypes in PIXEL_TYPES.items():
        if found and found <= dtypes.keys():
            widest = [dtype for name, dtype in dtypes.items() if name in found][-1]
            return np.dtype(widest), 1 if family == "Gray" else 3
    raise CellSelError(
        f"{source.path} has channels of the kinds {', '.join(sorted(found))}, which cannot be read together: "
        "export the channels that you need as a TIFF."
    )
