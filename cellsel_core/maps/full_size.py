"""Smooth outlines at full size, from labels at the working scale."""

import numpy as np
from scipy import ndimage

from cellsel_core.arrays import BoolArray, FloatArray, IntArray
from cellsel_core.geometry import Box, Region
from cellsel_core.images.working import WorkingPlane

_SIGMA = 0.7
"""In working pixels: enough to hide their corners."""
_MAJORITY = 0.505
"""The cells' shares of a pixel add up to 1 at most, so only one of them can have this much."""
_EIGHT_WAYS = np.ones((3, 3), bool)


def full_size_regions(
    labels: IntArray, count: int, coverage: FloatArray | None, window: Box, working: WorkingPlane
) -> list[Region | None]:
    """One connected region for each label from 1 to `count`, or None if it shrinks to nothing.

    `labels` covers `window`. `coverage` is as in `Forest`. The regions never overlap.
    """
    places = ndimage.find_objects(labels, count)
    shares = None
    if coverage is not None:
        shares = np.clip(2 * coverage - 0.5, 0, 1)
        labels = np.where((labels == 0) & (coverage < 0.5), _grown(labels), labels)
    regions: list[Region | None] = []
    for label, place in enumerate(places, start=1):
        if place is None:
            regions.append(None)
            continue
        tight = Box(place[0].start, place[1].start, place[0].stop, place[1].stop).moved(*window[:2])
        crop, full = tight.grown(4).clipped(window), working.full_box(tight.grown(1).clipped(window))
        share = (labels[crop.slices_in(window)] == label).astype(np.float32)
        if shares is not None:
            share *= shares[crop.slices_in(window)]
        down = _smoothing(full.top, full.bottom, crop.top, crop.bottom, working.zoom[0])
        across = _smoothing(full.left, full.right, crop.left, crop.right, working.zoom[1])
        regions.append(Region.from_mask(_main_part(down @ share @ across.T > _MAJORITY), full.top, full.left))
    return regions


def _grown(labels: IntArray) -> IntArray:
    grown = labels.copy()
    for first, second in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        np.maximum(grown[first], labels[second], out=grown[first])
        np.maximum(grown[second], labels[first], out=grown[second])
    return grown


def _smoothing(start: int, stop: int, working_start: int, working_stop: int, zoom: float) -> FloatArray:
    """The matrix that smooths and resizes along one axis."""
    centres = np.arange(start + 0.5, stop, dtype=np.float32) * zoom
    offsets = centres[:, None] - np.arange(working_start + 0.5, working_stop, dtype=np.float32)
    # The floor keeps the far tails from being subnormal numbers, which are very slow.
    weights = np.exp(np.maximum(offsets * offsets * (-0.5 / _SIGMA**2), -20))
    weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray(weights)


def _main_part(mask: BoolArray) -> BoolArray:
    parts, count = ndimage.label(mask, _EIGHT_WAYS)
    return mask if count < 2 else np.asarray(parts == 1 + np.bincount(parts.ravel())[1:].argmax())
