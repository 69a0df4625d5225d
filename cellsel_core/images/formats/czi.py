"""Zeiss's CZI, through pylibCZIrw, which puts a mosaic's tiles together. Each scene is a series."""

from __future__ import annotations

import struct
import sys
from collections import defaultdict
from typing import Any
from xml.etree import ElementTree

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError
from cellsel_core.images.formats.cache import CACHE_BYTES
from cellsel_core.images.formats.limits import MAX_FRAMES
from cellsel_core.images.formats.series import UNNAMED, FrameKey, OpenSource, Series
from cellsel_core.images.units import even_step, to_seconds
from cellsel_core.importing import IMPORT_LOCK

# From narrowest to widest, so that the last one present holds the values of every channel.
PIXEL_TYPES = {
    "Gray": {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4"},
    "Bgr": {"Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"},
}
AXES = "BVIRHTZ"
HAS_LIBRARY = sys.version_info < (3, 14)
"""Zeiss builds pylibCZIrw for no newer Python, so pyproject.toml leaves it out there."""

Recorded = dict[int | None, set[tuple[int, ...]]]
"""For each scene, the places along `AXES` at which any channel has pixels."""


def open_czi(source: OpenSource) -> list[Series]:
    if not HAS_LIBRARY:
        raise CellSelError(
            f"{source.path} is a CZI file, and Zeiss's reader is not made for Python 3.14 or newer: "
            "install CellSel with Python 3.13, use the bundle, or save the image as TIFF from ZEN or Fiji."
        )
    with IMPORT_LOCK:
        from pylibCZIrw.czi import CacheOptions, CziReader

    file = CziReader(str(source.path), cache_options=CacheOptions(max_memory_usage=CACHE_BYTES))
    source.resources.callback(file.close)
    metadata = ElementTree.fromstring(file.raw_metadata or "<ImageDocument/>")
    scenes = file.scenes_bounding_rectangle_no_pyramid or {None: file.total_bounding_rectangle_no_pyramid}
    recorded, channel_types = _contents(file)
    return [
        _scene(source, file, metadata, scene, rectangle, recorded[scene], channel_types)
        for scene, rectangle in sorted(scenes.items())
    ]


def _contents(file: Any) -> tuple[Recorded, dict[int, str]]:
    """With each channel's pixel type. The library's own sizes take every axis to be full, and from 0."""
    recorded: Recorded = defaultdict(set)
    channel_types = {}

    def add(_index: int, block: Any) -> bool:
        place = block.coordinate.to_dict()
        recorded[place.get("S")].add(tuple(place.get(axis, 0) for axis in AXES))
        channel_types[place.get("C", 0)] = block.pixelType.name
        return True

    file.enumerate_subblocks(add)
    return recorded, channel_types


def _scene(
    source: OpenSource,
    file: Any,
    metadata: ElementTree.Element,
    scene: int | None,
    rectangle: Any,
    recorded: set[tuple[int, ...]],
    channel_types: dict[int, str],
) -> Series:
    steps = {axis: sorted({place[at] for place in recorded}) for at, axis in enumerate(AXES)}
    steps["C"] = sorted(channel_types)
    sizes = {axis: len(along) for axis, along in steps.items()}
    dtype, samples = _pixel_type(source, set(channel_types.values()))

    def read_frame(number: int, key: FrameKey) -> Array:
        rows, columns, colours = key
        indices = np.unravel_index(number, tuple(sizes.values()))
        place = {axis: along[index] for (axis, along), index in zip(steps.items(), indices, strict=True)}
        if tuple(place[axis] for axis in AXES) not in recorded:
            # The library would give zeros, which would be counted as a field with no cells.
            raise CellSelError(
                f"{source.path} lacks slice {place['Z'] + 1} of time point {place['T'] + 1}: "
                "its recording may have been stopped early."
            )
        left, top = rectangle.x + columns.start, rectangle.y + rows.start
        crop = left, top, columns.stop - columns.start, rows.stop - rows.start
        blue_first: Array = file.read(crop, place, scene, pixel_type=channel_types[place["C"]])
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
    name, labels = names.get(str(scene), ""), {"C": channels}
    interval = _frame_interval_s(source, metadata) if sizes["T"] > 1 else None
    return Series(axes, shape, dtype, frame_shape, read_frame, name, steps_um, labels, interval)


def _frame_interval_s(source: OpenSource, metadata: ElementTree.Element) -> float | None:
    positions = "Metadata/Information/Image/Dimensions/T/Positions"
    offsets = [float(each) for each in metadata.findtext(f"{positions}/List/Offsets", "").split()]
    increment = to_seconds(metadata.findtext(f"{positions}/Interval/Increment"), "s")
    return increment or even_step(offsets or _time_stamps(source))


def _time_stamps(source: OpenSource) -> list[float]:
    """In seconds. ZEN usually keeps them in an attachment, which the library does not read."""
    with source.path.open("rb") as file:

        def unpack(layout: str, offset: int) -> tuple[Any, ...]:
            file.seek(offset)
            return struct.unpack(layout, file.read(struct.calcsize(layout)))

        (directory,) = unpack("<q", 104)
        for entry in range(unpack("<i", directory + 32)[0] if directory > 0 else 0):
            start, name = unpack("<12xq28x80s", directory + 288 + 128 * entry)
            if name.startswith(b"TimeStamps\0"):
                count = min(unpack("<I", start + 292)[0], MAX_FRAMES)
                return list(unpack(f"<{count}d", start + 296))
    return []


def _pixel_type(source: OpenSource, found: set[str]) -> tuple[np.dtype, int]:
    for family, dtypes in PIXEL_TYPES.items():
        if found and found <= dtypes.keys():
            widest = [dtype for name, dtype in dtypes.items() if name in found][-1]
            return np.dtype(widest), 1 if family == "Gray" else 3
    raise CellSelError(
        f"{source.path} has channels of the kinds {', '.join(sorted(found))}, which cannot be read together: "
        "export the channels that you need as a TIFF."
    )
