"""Measure markers around cells and in the background, and choose one threshold for an experiment."""

from collections.abc import Sequence

import numpy as np

from cellsel_core.arrays import Array, FloatArray
from cellsel_core.geometry import Box, Region
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import Volume
from cellsel_core.measure.intensity import channel_labels, measure_intensities
from cellsel_core.results.areas import RunLengthMask
from cellsel_core.results.stains import channel_index
from cellsel_core.results.widths import bounding_boxes, boxes_overlapping

CONTROL_PERCENTILE = 99.5
USUAL_DAB_THRESHOLD = 0.2
"""The optical density that QuPath starts from."""
_MAX_UNSAMPLED_PIXELS = 1 << 22
_CROPS, _CROP_MARGIN = 25, 128
_CLEARANCE, _BACKGROUND_SLICES = 2, 7
_MIN_VALLEY_Z = 3.2


def channel_label(channel: str, plane: Plane) -> str:
    """The name that a channel, given by name or number, has in column headers."""
    return channel_labels(plane.channel_names)[channel_index(plane, channel)]


def intensities_or_nan(regions: Sequence[Region | None], plane: Plane) -> dict[str, Array]:
    """As `measure_intensities`, with NaN for a missing region, such as the ring of a hemmed-in cell."""
    present = np.array([region is not None for region in regions], bool)
    columns = {}
    for name, values in measure_intensities([region for region in regions if region], plane).items():
        columns[name] = np.full(len(regions), np.nan)
        columns[name][present] = values
    return columns


def background_levels(
    plane: Plane, near: Sequence[Region], occupied: Sequence[Region], counted: RunLengthMask
) -> Array:
    """Each channel's median over the `counted` pixels that are clear of the `occupied` regions.

    A large plane is sampled in crops around some of the regions in `near`, and a volume on a few of the
    slices that hold their centres.
    """
    from scipy import ndimage

    if isinstance(plane, Volume):
        middles = sorted(round(region.centre[0]) for region in near) or [0]
        levels = [
            background_levels(plane.slice(z), _sections(near, z), _sections(occupied, z), counted)
            for z in set(middles[:: 1 + len(middles) // _BACKGROUND_SLICES])
        ]
        return _finite_medians(np.transpose(levels))
    crops = [plane.box]
    if plane.shape[0] * plane.shape[1] > _MAX_UNSAMPLED_PIXELS:
        spread = near[:: 1 + len(near) // _CROPS]
        crops = [Box.at(*region.centre).grown(_CROP_MARGIN).clipped(plane.box) for region in spread]
    boxes, values = bounding_boxes(occupied), [np.zeros((len(plane.channel_names), 0))]
    for crop in crops:
        taken = np.zeros(crop.shape, bool)
        for index in boxes_overlapping(boxes, crop):
            occupied[index].paint(taken, crop, True)
        free = np.argwhere(~ndimage.maximum_filter(taken, 2 * _CLEARANCE + 1)[::2, ::2]) * 2
        rows, columns = free[counted.holding(free + crop[:2])].T
        values.append(plane.read(crop)[:, rows, columns])
    return _finite_medians(np.concatenate(values, axis=1))


def _sections(regions: Sequence[Region], z: int) -> list[Region]:
    return [section for region in regions if (section := region.section(z))]


def _finite_medians(channels: Array) -> Array:
    finite = (channel[np.isfinite(channel)] for channel in channels)
    return np.array([np.median(channel) if len(channel) else np.nan for channel in finite])


def bit_depth(stored_as: np.dtype[np.generic]) -> str:
    """The pixel type as Fiji names it, such as "16-bit"."""
    return "floating-point" if stored_as.kind == "f" else f"{8 * stored_as.itemsize}-bit"


def threshold_from_control(values: FloatArray) -> float | None:
    """A level that nearly all of the negative control's cell means lie under; None with no cells."""
    known = values[np.isfinite(values)]
    return float(np.percentile(known, CONTROL_PERCENTILE, method="higher")) if len(known) else None


def threshold_between_groups(values: FloatArray) -> float | None:
    """Otsu's threshold between dim and bright cells, or None unless the histogram is clearly bimodal."""
    ordered = np.sort(values[np.isfinite(values)]).astype(float)
    if len(ordered) < 2 or ordered[0] == ordered[-1]:
        return None
    # Bright cells vary far more than dim ones, so scales from linear to nearly logarithmic are tried.
    above = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    z_score, cut = max(_valley(np.arcsinh(above / knee)) for knee in (1, 0.1, 0.03, 0.01))
    return float((ordered[cut - 1] + ordered[cut]) / 2) if z_score > _MIN_VALLEY_Z else None


def _valley(ordered: FloatArray) -> tuple[float, int]:
    """The z-score of the histogram's dip at Otsu's threshold, and that threshold's index in `ordered`."""
    below = np.arange(1, len(ordered))
    sums = np.cumsum(ordered - ordered.mean())[:-1]
    cut = int(np.argmax(sums**2 / (below * below[::-1]))) + 1
    centres = np.array(
        [np.median(ordered[:cut]), ordered[cut - 1 : cut + 1].mean(), np.median(ordered[cut:])]
    )
    reach = (centres[2] - centres[0]) / 6
    dim, between, bright = np.searchsorted(ordered, centres + reach) - np.searchsorted(
        ordered, centres - reach
    )
    peak = min(dim, bright)
    return (float((peak - between) / np.sqrt(peak + between)) if 2 * between < peak else 0.0), cut
