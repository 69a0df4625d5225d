"""TIFF: plain, ImageJ, OME, BigTIFF and slides. tifffile finds the structure; `tiff_pages` reads pixels."""

from __future__ import annotations

import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError
from cellsel_core.images.formats import micro_manager, tiff_damage, tiff_metadata, tiff_pages, tiff_slides
from cellsel_core.images.formats.series import UNNAMED, FrameKey, OpenSource, Series
from cellsel_core.images.formats.tiff_metadata import Description
from cellsel_core.portability import open_movable

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPageSeries

# What tifffile logs would reach the terminal. Whatever matters in it is raised here, in plain words.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

AXES = {**{axis: axis for axis in "YXZTCS"}, "E": "W", "R": "P", "M": "P"}
GREY_LIKE, RGB_LIKE = (0, 1, 3), (2, 6)


def open_tiff(source: OpenSource) -> list[Series]:
    from tifffile import TiffFile

    stream = source.resources.enter_context(open_movable(source.path))
    # Read as Micro-Manager's own format, each file of an acquisition would give the planes of all of them.
    file = source.resources.enter_context(TiffFile(stream, is_mmstack=False))
    if tiff_damage.has_lost_pages(file) or tiff_damage.has_lost_tags(file):
        raise source.cut_off()
    if renamed := micro_manager.renamed_stack(file):
        return [_series(source, file, *renamed)]
    ome = _ome_descriptions(source, file)
    if file.is_imagej and file.series[0].kind == "generic" and not ome:
        raise source.cut_off()
    found = []
    for series in _own_series(source, file):
        description = _description(file, series, ome)
        full, *coarser = (_series(source, file, level, description) for level in series.levels)
        found.append(replace(full, is_slide=tiff_slides.is_scan(file)).with_pyramid(coarser))
    return found


def _ome_descriptions(source: OpenSource, file: TiffFile) -> list[Description]:
    if not file.ome_metadata:
        return []
    root = ElementTree.fromstring(file.ome_metadata)
    for part in root.iterfind(".//{*}TiffData/{*}UUID"):
        name = part.get("FileName", "")
        if part.text != root.get("UUID") and PureWindowsPath(name).name != name:
            raise CellSelError(f"{source.path} keeps planes in {name}, which is outside its own folder.")
        if part.text != root.get("UUID"):
            source.companions.add(source.path.parent / name)
    return tiff_metadata.describe_ome(root)


def _own_series(source: OpenSource, file: TiffFile) -> list[TiffPageSeries]:
    """A series spread over several files belongs to the first, so that a folder's cells count once."""
    everything = file.series
    own = [series for series in everything if _first_file(series) is file]
    if everything and not own:
        first = _first_file(everything[0]).filename
        raise CellSelError(f"{source.path} is part of {first}, and is read when that file is opened.")
    pictures = [series for series in own if not tiff_slides.is_extra(file, series)]
    return pictures or own


def _first_file(series: TiffPageSeries) -> TiffFile:
    return next(page.parent for page in series if page is not None)


def _description(file: TiffFile, series: TiffPageSeries, ome: list[Description]) -> Description:
    if series.kind == "ome" and len(ome) == len(file.series):
        return ome[file.series.index(series)]
    if series.kind == "ome":
        # tifffile leaves out the images whose files are missing.
        return next(each for each in ome if each.name == series.name)
    if file.imagej_metadata:
        return tiff_metadata.describe_imagej(file.imagej_metadata, series.keyframe)
    of_maker = tiff_slides.describe_slide(file, series) or tiff_metadata.describe_metamorph(file)
    return of_maker or tiff_metadata.describe_plain(series.keyframe)


def _series(source: OpenSource, file: TiffFile, series: TiffPageSeries, description: Description) -> Series:
    if tiff_damage.has_lost_pixels(series):
        raise source.cut_off()
    layout = series.keyframe
    tiff_pages.check_decodable(source, layout)
    is_shifted = series.dtype == np.uint16 and tiff_metadata.is_shifted_int16(file.imagej_metadata or {})

    def read_frame(number: int, key: FrameKey) -> Array:
        block = _read_page(source, series, number, key)
        return (block ^ 0x8000).view(np.int16) if is_shifted else block

    has_alpha = any(layout.extrasamples) and not source.keep_alpha
    axes, shape = _axes(series, _meaning_of_samples(file, series, has_alpha)), series.shape
    if layout.photometric in GREY_LIKE and "S" in series.axes and has_alpha and layout.shaped[4] == 2:
        axes, shape = axes[:-1], shape[:-1]
        frame_shape = (*layout.shaped[:4], 1)
    else:
        frame_shape = layout.shaped
    dtype = np.dtype("i2" if is_shifted else "u1" if series.dtype.kind == "b" else series.dtype)
    steps, interval = description.steps_um, description.frame_interval_s
    labels = {"C": description.channel_names}
    return Series(axes, shape, dtype, frame_shape, read_frame, series.name, steps, labels, interval)


def _read_page(source: OpenSource, series: TiffPageSeries, number: int, key: FrameKey) -> Array:
    layout = series.keyframe
    if series.dataoffset is not None and not series.is_multifile:
        return tiff_pages.read_plain(source, layout, series.dataoffset + number * layout.nbytes, key)
    page = series[number]
    if page is None or page.keyframe is None:
        raise CellSelError(f"{source.path} lists a plane that is not in it, nor in a file beside it.")
    with ExitStack() as stack:
        if (handle := page.parent.filehandle).closed:
            handle.open()
            stack.callback(handle.close)
        if page.is_final:
            return tiff_pages.read_plain(source, page.keyframe, page.dataoffsets[0], key)
        return tiff_pages.read_segments(source, page, key)


def _axes(series: TiffPageSeries, axis_of_samples: str) -> str:
    letters = {**AXES, "S": axis_of_samples}
    if letters["S"] == "C" and "C" in series.axes:
        letters["S"] = "W"
    axes = ""
    for letter in series.axes:
        axis = letters.get(letter, UNNAMED)
        axes += UNNAMED if axis in axes else axis
    return axes


def _meaning_of_samples(file: TiffFile, series: TiffPageSeries, has_alpha: bool) -> str:
    """The axis for a pixel's several samples: colours, channels, or unknown."""
    page = series.keyframe
    is_rgb = page.photometric in RGB_LIKE and (
        page.samplesperpixel == 3 or (page.samplesperpixel == 4 and has_alpha)
    )
    is_bare_array = series.kind == "shaped" and not any("axes" in each for each in file.shaped_metadata or ())
    # Given a bare array, tifffile calls any axis of 3 or 4 "RGB", be it slices or channels. Its word is taken
    # only for the layout of a real colour picture, and where no measured channel can be lost as alpha.
    is_picture = page.planarconfig == 1 and (page.samplesperpixel == 3 or page.bitspersample == 8)
    if is_bare_array and not (is_rgb and is_picture):
        return UNNAMED
    return "S" if is_rgb else "C"
