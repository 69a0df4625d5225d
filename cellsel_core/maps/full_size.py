"""Smooth outlines at full size, from labels at the working scale."""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from cellsel_core.arrays import NEIGHBOURS, BoolArray, FloatArray, IntArray
from cellsel_core.geometry import Box, Region
from cellsel_core.images.working import WorkingPlane

_SIGMA, _SIGMA_WITHOUT_COVERAGE = 0.7, 0.95
"""In working pixels: enough to hide their corners."""
_MARGIN = 3
_MAJORITY = 0.505
"""The cells' shares of a pixel add up to 1 at most, so only one of them can have this much."""
_STACK_PIXELS = 60_000
_WITHIN_A_LAYER = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))


def full_size_regions(
    labels: IntArray, count: int, coverage: FloatArray | None, window: Box, working: WorkingPlane
) -> list[Region | None]:
    """One connected region for each label from 1 to `count`, or None if it shrinks to nothing.

    `labels` covers `window`. `coverage` is as in `Forest`. The regions never overlap.
    """
    places = {index: place for index, place in enumerate(ndimage.find_objects(labels, count)) if place}
    indices = np.array(list(places), int)
    spans = np.reshape([[(side.start, side.stop) for side in place] for place in places.values()], (-1, 2, 2))
    if coverage is not None:
        labels = np.where((labels == 0) & (coverage < 0.5), _grown(labels), labels)
    sigma = _SIGMA_WITHOUT_COVERAGE if coverage is None else _SIGMA
    regions: list[Region | None] = [None] * count
    for stack in _stacks(spans[..., 1] - spans[..., 0], working.zoom[0] * working.zoom[1]):
        (rows, tops, down), (columns, lefts, across) = (
            _resizing(spans[stack, axis], axis, window, working, sigma) for axis in (0, 1)
        )
        crops = rows[:, :, None] * labels.shape[1] + columns[:, None]
        shares = (labels.ravel()[crops] == indices[stack, None, None] + 1).astype(np.float32)
        if coverage is not None:
            shares *= np.clip(2 * coverage.ravel()[crops] - 0.5, 0, 1)
        masks = down @ shares @ across.swapaxes(1, 2) > _MAJORITY
        for layer, box, mask in _main_parts(masks):
            regions[indices[stack[layer]]] = Region(
                int(tops[layer]) + box[0], int(lefts[layer]) + box[1], mask
            )
    return regions


def _grown(labels: IntArray) -> IntArray:
    grown = labels.copy()
    for first, second in NEIGHBOURS:
        np.maximum(grown[first], labels[second], out=grown[first])
        np.maximum(grown[second], labels[first], out=grown[second])
    return grown


def _stacks(shapes: IntArray, zoom_squared: float) -> Iterator[IntArray]:
    """Groups of cells of like size, which are worked on as one array that stays in the cache."""
    sides = shapes.max(axis=1)
    order = np.argsort(-sides, kind="stable")
    while len(order):
        size = 1 + int(_STACK_PIXELS * zoom_squared / (sides[order[0]] + 2 * _MARGIN) ** 2)
        yield order[:size]
        order = order[size:]


def _resizing(
    spans: IntArray, axis: int, window: Box, working: WorkingPlane, sigma: float
) -> tuple[IntArray, IntArray, FloatArray]:
    """Along one axis, for each cell: the working pixels to read, the first full-size pixel, and the matrix
    that smooths the one into the other. The window's edge is repeated."""
    origin, length, zoom = window[axis], window.shape[axis], working.zoom[axis]
    longest = int((spans[:, 1] - spans[:, 0]).max())
    sources = spans[:, :1] + np.arange(-_MARGIN, longest + _MARGIN)
    firsts = np.floor((origin + spans[:, :1] - 1) / zoom).astype(int)
    targets = firsts + np.arange(int((longest + 2) / zoom) + 2)
    centres = (targets + 0.5) * zoom - origin
    offsets = (centres - spans[:, :1]).astype(np.float32)[:, :, None] - np.arange(
        0.5 - _MARGIN, longest + _MARGIN, dtype=np.float32
    )
    # The floor keeps the far tails from being subnormal numbers, which are very slow.
    weights = np.exp(np.maximum(offsets * offsets * (-0.5 / sigma**2), -20))
    is_real = (targets < working.plane.shape[axis]) & (centres > 0) & (centres < length)
    weights *= is_real[:, :, None] / (sigma * np.sqrt(2 * np.pi, dtype=np.float32))
    return np.clip(sources, 0, length - 1), firsts[:, 0], weights


def _main_parts(masks: BoolArray) -> Iterator[tuple[int, tuple[int, int], BoolArray]]:
    """The largest connected part of each layer that has any: the layer, its corner and its cropped mask."""
    parts, _ = ndimage.label(masks, _WITHIN_A_LAYER)
    largest: dict[int, tuple[int, tuple[int, int], BoolArray]] = {}
    for number, (layer, rows, columns) in enumerate(ndimage.find_objects(parts), start=1):
        mask = parts[layer.start, rows, columns] == number
        if layer.start not in largest or mask.sum() > largest[layer.start][2].sum():
            largest[layer.start] = layer.start, (rows.start, columns.start), mask
    return iter(largest.values())
