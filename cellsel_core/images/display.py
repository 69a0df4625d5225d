"""How images and outlines look, in the window and in exported overlays alike."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cellsel_core.arrays import Array

if TYPE_CHECKING:
    from cellsel_core.images.plane import Plane

# These stay apart for red-green colour-blind eyes, to which lilac would be the cells' blue.
MODEL_CELL = "#35d0ff"
USER_CELL = "#ffb000"
EXCLUDED = "#c4cad2"
REGION = "#ffff99"
SECOND_OUTLINE = "#f4511e"
POSITIVE = "#f5c400"

OUTLINE_COLOURS = {
    "sky blue": MODEL_CELL,
    "blue": "#2a5cff",
    "green": "#00e0a0",
    "yellow": "#fff35c",
    "magenta": "#ff4dff",
    "black": "#000000",
}
OUTLINE_WIDTHS_PX = 1, 2, 3

CHANNEL_COLOURS = {
    "grey": "#ffffff",
    "red": "#ff0000",
    "green": "#00ff00",
    "blue": "#0000ff",
    "sky blue": "#3a7bff",
    "magenta": "#ff00ff",
    "cyan": "#00ffff",
    "yellow": "#ffff00",
}
_DEFAULT_ORDER = "green", "magenta", "sky blue", "yellow", "cyan", "red"
_DYE_WORDS = {
    "sky blue": ("dapi", "hoechst", "405", "blue"),
    "green": ("gfp", "fitc", "488", "green"),
    "magenta": ("rfp", "cherry", "tritc", "cy3", "555", "561", "568", "594", "red"),
    "yellow": ("cy5", "640", "647"),
    "grey": ("bright", "phase", "dic", "trans", "mono", "bf"),
}


class OutlineStyle(NamedTuple):
    """The model's outlines: one of `OUTLINE_COLOURS`, and a width on screen. The user's are 1 px wider."""

    colour: str = "sky blue"
    width_px: int = 1

    @property
    def hex(self) -> str:
        return OUTLINE_COLOURS[self.colour]


def channel_keys(plane: Plane, pixels: Array) -> list[str]:
    """The keys of the channels' display settings in a project. `pixels` is any crop of the plane."""
    return [f"{name}, of {len(plane.channel_names)}, {pixels.dtype.name}" for name in plane.channel_names]


def default_colours(plane: Plane) -> list[str]:
    """One of `CHANNEL_COLOURS` for each channel: its dye's, where the name tells it."""
    if plane.is_rgb or len(plane.channel_names) == 1:
        return ["red", "green", "blue"] if plane.is_rgb else ["grey"]
    named = [
        next(
            (colour for colour, words in _DYE_WORDS.items() if any(word in name.lower() for word in words)),
            "",
        )
        for name in plane.channel_names
    ]
    spare = iter(
        [colour for colour in _DEFAULT_ORDER if colour not in named] + list(_DEFAULT_ORDER) * len(named)
    )
    return [colour if colour and colour not in named[:at] else next(spare) for at, colour in enumerate(named)]


def contrast_limits(pixels: Array, is_rgb: bool) -> list[tuple[float, float]]:
    """Each channel's display range. As in Fiji's Auto, a few pixels at either end are saturated."""
    if is_rgb and pixels.dtype == np.uint8:
        return [(0.0, 255.0)] * len(pixels)
    limits = []
    for channel in [pixels] * len(pixels) if is_rgb else pixels:
        values = channel[np.isfinite(channel)].astype(float)
        low, high = np.percentile(values, (0.2, 99.9)).tolist() if values.size else (0.0, 1.0)
        limits.append((low, high if high > low else max(float(values.max(initial=low)), low + 1)))
    return limits


def scale_bar_length(plane: Plane, scale: float, longest: float) -> tuple[float, str]:
    """The length, up to `longest` pixels, and label of a round scale bar, for the plane zoomed by `scale`."""
    unit_px = scale / plane.pixel_size.width_um if plane.pixel_size else scale
    most = longest / unit_px
    power = 10 ** math.floor(math.log10(most * 1.0001))
    length = max(step * power for step in (1, 2, 5) if step * power <= most * 1.0001)
    if not plane.pixel_size:
        return length * unit_px, f"{length:g} px"
    return length * unit_px, f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
