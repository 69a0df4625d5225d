"""Leica's LIF, through liffile. Each image in the file is a series, and each tile of a mosaic a position."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.images.formats.series import UNNAMED, OpenSource, Series
from cellsel_core.images.units import even_step
from cellsel_core.portability import open_movable

if TYPE_CHECKING:
    from liffile import LifImageABC

logging.getLogger("liffile").addHandler(logging.NullHandler())

EMISSION, EXCITATION = "λ", "Λ"
AXES = {**{axis: axis for axis in "XYZTCS"}, EMISSION: "W", EXCITATION: "W", "M": "P", "L": "T"}


def open_lif(source: OpenSource) -> list[Series]:
    from liffile import LifFile

    stream = source.resources.enter_context(open_movable(source.path))
    file = source.resources.enter_context(LifFile(stream))
    # Raw lifetime data, line scans and point spectra are not images.
    pictures = [image for image in file.images if not image.is_flim and _has_picture(image)]
    size = source.path.stat().st_size
    for image in pictures:
        try:
            block = image.memory_block
        except (IndexError, KeyError) as error:
            raise source.cut_off() from error
        if block.offset + block.size > size:
            raise source.cut_off()
    return [_series(source, image) for image in pictures]


def _has_picture(image: LifImageABC) -> bool:
    return "X" in image.sizes and ("Y" in image.sizes or "Z" in image.sizes)


def _series(source: OpenSource, image: LifImageABC) -> Series:
    # A vertical section has no Y: its rows go down through the sample.
    letters = AXES if "Y" in image.sizes else {**AXES, "Z": "Y"}
    axes = ""
    steps_um, labels, interval = {}, {"C": _channel_names(image)}, None
    for dimension in image.sizes:
        axis = letters.get(dimension, UNNAMED)
        axes += UNNAMED if axis in axes else axis
        coordinates = image.coords.get(dimension)
        if coordinates is not None and axis in "XYZ":
            steps_um[axis] = abs(float(coordinates[-1] - coordinates[0])) / (len(coordinates) - 1) * 1e6
        if coordinates is not None and axes[-1] == "W":
            labels["W"] = tuple(f"{wavelength * 1e9:.4g} nm" for wavelength in coordinates)
        if coordinates is not None and dimension == "T":
            interval = even_step(coordinates.tolist())
    frames = image.frames

    def decode(number: int) -> Array:
        return np.asarray(frames[number])

    read_frame = source.whole_frames(frames.frame_shape, image.dtype, decode)
    return Series(
        axes, image.shape, image.dtype, frames.frame_shape, read_frame, image.path, steps_um, labels, interval
    )


def _channel_names(image: LifImageABC) -> tuple[str, ...]:
    """From the first place that has a name for each channel. Where that is depends on the microscope."""
    root = image.xml_element.find("Data/Image")
    if root is None:
        return ()
    channels = root.findall("ImageDescription/Channels/ChannelDescription")
    dyes = [each.findtext("ChannelProperty[Key='DyeName']/Value", "") for each in channels]
    filters = [
        each.get("UserDefName") or each.get("FluoCubeName", "")
        for each in root.iterfind("Attachment/ATLCameraSettingDefinition//WideFieldChannelInfo")
    ]
    scans = root.findall("Attachment//LDM_Block_Sequential_List/ATLConfocalSettingDefinition")
    main = root.findall("Attachment/ATLConfocalSettingDefinition")
    detected = []
    for scan in scans or main:
        bands = {b.get("Channel"): b.get("DyeName", "") for s in (*main, scan) for b in s.iter("MultiBand")}
        detected += [
            bands.get(d.get("Channel"), "") for d in scan.iter("Detector") if d.get("IsActive") == "1"
        ]
    names = next((each for each in (dyes, filters, detected) if len(each) == len(channels) and any(each)), [])
    return tuple(name.removeprefix("Leica/") for name in names)
