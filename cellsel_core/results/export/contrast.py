"""One contrast for all the pictures of a run, so that a negative control looks as dim as it is."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError
from cellsel_core.images.display import (
    CHANNEL_COLOURS,
    OutlineStyle,
    channel_keys,
    contrast_limits,
    default_colours,
)
from cellsel_core.images.noise import estimate_noise
from cellsel_core.images.plane import Plane
from cellsel_core.measure.intensity import channel_labels
from cellsel_core.results.experiment import PlaneEntry, Results

_SPREAD_PLANES = 16
_SAMPLE_SIDE, _SAMPLES, _PIXELS_PER_PLANE = 256, 9, 2**17
_MIN_RANGE_IN_NOISE_SDS = 20
"""A channel that is empty throughout should look empty, not like magnified noise."""
_BRIGHT_CELLS_PERCENTILE = 99.5


class ChannelDisplay(NamedTuple):
    """How a channel is shown: `low` as black, and `high` in the full `colour`, such as #00ff00."""

    colour: str
    low: float
    high: float

    @property
    def limits_text(self) -> str:
        style = ".0f" if self.high - self.low > 100 else ".3g"
        return f"{self.low:{style}} to {self.high:{style}}"


class _ChannelSample(NamedTuple):
    """Pixels from one channel of one plane. Channels with the same `key` share their contrast limits."""

    key: str
    label: str
    values: Array
    noise: float
    is_rgb: bool


@dataclass(frozen=True)
class Contrast:
    """A run's contrast `limits`, by channel name and pixel type, and what the user chose instead."""

    limits: Mapping[str, tuple[float, float]]
    colours: Mapping[str, str]
    outline: OutlineStyle
    set_limits: Mapping[str, Sequence[float]]

    @classmethod
    def of(cls, results: Results) -> Contrast:
        """Estimate the limits from planes spread through the run, and those with the brightest cells."""
        entries = [entry for entry in results.entries if entry.record]
        brightest, cell_levels = _brightest(entries)
        spread = range(0, len(entries), -(-len(entries) // _SPREAD_PLANES) or 1)
        seen: list[_ChannelSample] = []
        for entry in (entries[index] for index in sorted({*spread, *brightest})):
            # An image that can no longer be read fails when it is drawn.
            with suppress(CellSelError), entry.opened() as plane:
                seen += _samples_of(plane)
        outline = OutlineStyle(**results.methods.get("outlines", {}))
        colours, chosen = (results.methods.get(f"channel_{name}", {}) for name in ("colours", "limits"))
        return cls(_limits(seen, cell_levels), colours, outline, chosen)

    def displays(self, plane: Plane) -> list[ChannelDisplay]:
        """Each channel's colour and limits. A channel that was never sampled is fitted to this plane."""
        pixel = plane.read(plane.box.at(0, 0))
        keys, limits = _keys(plane, pixel), dict(self.limits)
        if not limits.keys() >= set(keys):
            limits = _limits(list(_samples_of(plane)), {}) | limits
        return [
            ChannelDisplay(
                CHANNEL_COLOURS[self.colours.get(own, usual)], *self.set_limits.get(own, limits[key])
            )
            for key, own, usual in zip(keys, channel_keys(plane, pixel), default_colours(plane), strict=True)
        ]


def _brightest(entries: Sequence[PlaneEntry]) -> tuple[list[int], dict[str, float]]:
    """For each channel, the plane with the brightest cells; and by its label, how bright the run's are."""
    means: dict[str, dict[int, Array]] = defaultdict(dict)
    for index, entry in enumerate(entries):
        assert entry.record
        for column, values in entry.record.measured().cells.items():
            if column.startswith("mean_") and (known := values[np.isfinite(values)]).size:
                means[column.removeprefix("mean_")][index] = known.astype(np.float32)
    planes = [max(each, key=lambda index: float(each[index].max())) for each in means.values()]
    levels = {
        label: float(np.percentile(np.concatenate(list(each.values())), _BRIGHT_CELLS_PERCENTILE))
        for label, each in means.items()
    }
    return planes, levels


def _keys(plane: Plane, pixels: Array) -> list[str]:
    """Each channel's key in `Contrast.limits`. Red, green and blue share one, to keep a photo's hues."""
    return [f"{'RGB' if plane.is_rgb else name}, {pixels.dtype.name}" for name in plane.channel_names]


def _samples_of(plane: Plane) -> Iterator[_ChannelSample]:
    boxes = plane.samples(_SAMPLE_SIDE, _SAMPLES)
    crops = [plane.read(box) for box in boxes]
    held = [
        crop.reshape(len(crop), -1) if missing is None else crop[:, ~missing]
        for crop, missing in zip(crops, map(plane.no_data, boxes), strict=True)
    ]
    pixels = np.concatenate(held, axis=1)
    pixels = pixels[:, :: 1 + pixels.shape[1] // _PIXELS_PER_PLANE].copy()
    channels = _keys(plane, pixels), channel_labels(plane.channel_names), pixels, estimate_noise(crops)
    for key, label, values, noise in zip(*channels, strict=True):
        yield _ChannelSample(key, label, values, float(noise), plane.is_rgb)


def _limits(
    seen: Sequence[_ChannelSample], cell_levels: Mapping[str, float]
) -> dict[str, tuple[float, float]]:
    limits = {}
    for key in dict.fromkeys(each.key for each in seen):
        alike = [each for each in seen if each.key == key]
        values = np.concatenate([each.values for each in alike])
        ((low, high),) = contrast_limits(values[None], alike[0].is_rgb)
        if not alike[0].is_rgb:
            # A few stained cells are too few pixels to sway the percentile.
            top = float(values.max(initial=0, where=np.isfinite(values)))
            noise = float(np.median([each.noise for each in alike]))
            high = max(
                high, min(cell_levels.get(alike[0].label, high), top), low + _MIN_RANGE_IN_NOISE_SDS * noise
            )
        limits[key] = low, high
    return limits
