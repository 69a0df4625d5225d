"""TIFF: plain, ImageJ, OME and BigTIFF. tifffile finds the structure, and `tiff_pages` reads the pixels."""

from __future__ import annotations

import logging
import math
from typing import TYPE_CHECKING

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.images.formats import tiff_metadata, tiff_pages
from cellsel_core.images.formats.series import UNNAMED, Key, Series, Source

if TYPE_CHECKING:
    from tifffile import TiffPageSeries

# What tifffile logs would reach the terminal. Whatever matters in it is raised here, in plain words.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_tiff(source: Source) -> list[Series]:
    from tifffile import TiffFile

    file = source.resources.enter_context(TiffFile(source.path))
    found = []
    for number, series in enumerate(file.series):
        if series.kind == "ome":
            description = tiff_metadata.describe_ome(file.ome_metadata or "")[number]
        elif series.kind == "imagej":
            description = tiff_metadata.describe_imagej(file, series.keyframe)
        else:
            description = tiff_metadata.describe_plain(series.keyframe)
        found.append(_series(source, series, description))
    return found


def _series(source: Source, series: TiffPageSeries, description: tiff_metadata.Description) -> Series:
    layout = series.keyframe
    tiff_pages.check_decodable(source, layout)
    offset = series.dataoffset

    def read_frame(number: int, key: Key) -> Array:
        if offset is not None:
            return tiff_pages.read_plain(source, layout, offset + number * layout.nbytes, key)
        page = series[number]
        if page is None:
            raise source.cut_off()
        if page.is_final:
            return tiff_pages.read_plain(source, layout, page.dataoffsets[0], key)
        return tiff_pages.read_segments(source, page, key)

    axes = "".join(axis if axis in "YXZTCS" else UNNAMED for axis in series.axes)
    dtype = np.dtype("u1") if series.dtype.kind == "b" else series.dtype
    assert math.prod(series.shape)
    labels = {"C": description.channel_names}
    return Series(
        axes, series.shape, dtype, layout.shaped, read_frame, series.name, description.steps_um, labels
    )
