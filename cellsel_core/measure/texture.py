"""Haralick's texture features, from the grey-level co-occurrence matrix of each cell."""

from collections.abc import Sequence

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.geometry import Region
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import values_in

FEATURES = "contrast", "correlation", "homogeneity", "entropy"
LEVELS = 16
_ANGLES = np.arange(4) * np.pi / 4
_CELLS_AT_ONCE = 512


def measure_texture(regions: Sequence[Region], plane: Plane, channel: int) -> dict[str, Array]:
    """Each of `FEATURES` for each region, as `skimage.feature.graycoprops` defines it.

    A region's own range is cut into `LEVELS` grey levels, so its brightness does not matter. Pairs of
    adjacent pixels that are both inside it are pooled over four directions. With no pair the result is NaN.
    In a volume they are those within each slice, since slices are farther apart than pixels.
    """
    from skimage.feature import graycoprops

    columns = {name: np.full(len(regions), np.nan) for name in FEATURES}
    for start in range(0, len(regions), _CELLS_AT_ONCE):
        some = regions[start : start + _CELLS_AT_ONCE]
        pairs = np.stack(
            [_cooccurrences(values_in(plane, each.box)[channel], each.mask) for each in some], axis=2
        )
        has_pairs = np.flatnonzero(pairs.any(axis=(0, 1)))
        for name in FEATURES if len(has_pairs) else ():
            columns[name][start + has_pairs] = graycoprops(pairs[:, :, has_pairs, None], name)[:, 0]
    return columns


def _cooccurrences(pixels: Array, mask: Array) -> Array:
    from skimage.feature import graycomatrix

    inside = mask & np.isfinite(pixels)
    # One more level marks the pixels outside, and its pairs are then cut off.
    levels = np.full(mask.shape, LEVELS, np.uint8)
    if len(values := pixels[inside].astype(float)):
        levels[inside] = np.minimum((values - values.min()) * LEVELS / (np.ptp(values) or 1), LEVELS - 1)
    slices = levels.reshape(-1, *mask.shape[-2:])
    counts = np.sum([graycomatrix(each, [1], _ANGLES, LEVELS + 1, symmetric=True) for each in slices], axis=0)
    return np.asarray(counts[:LEVELS, :LEVELS].sum(axis=(2, 3)))
