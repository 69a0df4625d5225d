"""Smooth outlines at full size, from labels at the working scale."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from cellsel_core.arrays import NEIGHBOURS, BoolArray, FloatArray, IntArray
from cellsel_core.geometry import Box, Region
from cellsel_core.images.fills import dilated
from cellsel_core.images.plane import Plane
from cellsel_core.images.working import WorkingPlane
from cellsel_core.maps.tidying import filled, largest_part, smooth_wide_cells

_SIGMA, _SIGMA_WITHOUT_COVERAGE = 0.7, 0.95
"""In working pixels: enough to hide their corners."""
_MARGIN = 3
_MAJORITY = 0.505
"""The cells' shares of a pixel add up to 1 at most, so only one of them can have this much."""
_BLANK_RIM = 5
_STACK_PIXELS = 120_000


def full_size_regions(
    labels: IntArray, count: int, coverage: FloatArray | None, crop: Box, working: WorkingPlane
) -> list[Region | None]:
    """One connected region for each label from 1 to `count`, or None if it shrinks to nothing.

    `labels` covers `crop`. `coverage` is as in `Forest`. The regions never overlap, and have holes only
    where other regions lie. One that is cut by padding reaches it, as it would reach the image's edge.
    """
    labels, coverage = smooth_wide_cells(labels, coverage)
    if (no_data := working.no_data(crop)) is None:
        return _resized(labels, count, coverage, crop, working)
    # Working pixels that draw on no data at all are blank, so the maps stop short of the padding.
    is_blank = dilated(no_data, 1)
    distance, nearest = ndimage.distance_transform_edt(is_blank, return_indices=True)
    labels = np.where(distance <= _BLANK_RIM, labels[*nearest], 0)
    coverage = None if coverage is None else coverage[*nearest]
    regions = _resized(labels, count, coverage, crop, working)
    return [region and _with_data(region, working.plane) for region in regions]


def _with_data(region: Region, plane: Plane) -> Region | None:
    if (no_data := plane.no_data(region.box)) is None:
        return region
    return Region.from_mask(largest_part(region.mask & ~no_data), region.top, region.left)


def _resized(
    labels: IntArray, count: int, coverage: FloatArray | None, crop: Box, working: WorkingPlane
) -> list[Region | None]:
    places = {index: place for index, place in enumerate(ndimage.find_objects(labels, count)) if place}
    indices = np.array(list(places), np.int32)
    spans = np.reshape([[(side.start, side.stop) for side in place] for place in places.values()], (-1, 2, 2))
    shapes = spans[..., 1] - spans[..., 0]
    if coverage is None:
        sigma, weights = _SIGMA_WITHOUT_COVERAGE, np.ones(labels.shape, np.float32)
    else:
        sigma, weights = _SIGMA, np.clip(2 * coverage - 0.5, 0, 1, dtype=np.float32)
        labels = np.where((labels == 0) & (coverage < 0.5), _grown(labels), labels)
    frame = [(_MARGIN, _MARGIN + int(longest)) for longest in shapes.max(axis=0, initial=0)]
    labels, weights = np.pad(labels, frame, "edge"), np.pad(weights, frame, "edge")
    regions: list[Region | None] = [None] * count
    intricate = []
    for stack in _stacks(shapes, working.zoom[0] * working.zoom[1]):
        (tops, down), (lefts, across) = (
            _resizing(spans[stack, axis], axis, crop, working, sigma) for axis in (0, 1)
        )
        owners, shares = (
            sliding_window_view(image, (down.shape[2], across.shape[2]))[*spans[stack, :, 0].T]
            for image in (labels, weights)
        )
        shares *= owners == indices[stack, None, None] + 1
        masks = down @ shares @ across.swapaxes(1, 2) > _MAJORITY
        are_plain = _are_plain(masks)
        for layer, box in _tight_boxes(masks):
            index, corner = indices[stack[layer]], (tops[layer] + box.top, lefts[layer] + box.left)
            mask = masks[layer, *box.slices].copy()
            if are_plain[layer] or _are_plain(mask.T[None])[0]:
                regions[index] = Region(*corner, mask)
            else:
                regions[index] = Region.from_mask(largest_part(mask), *corner)
                intricate.append(index)
    for index in intricate:
        regions[index] = _without_holes(regions[index], regions)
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
    spans: IntArray, axis: int, crop: Box, working: WorkingPlane, sigma: float
) -> tuple[list[int], FloatArray]:
    """Along one axis, for each cell: the first full-size pixel, and the matrix that smooths the working
    pixels, from `_MARGIN` before the cell, into the full-size ones."""
    origin, length, zoom = crop[axis], crop.shape[axis], working.zoom[axis]
    longest = int((spans[:, 1] - spans[:, 0]).max())
    firsts = np.floor((origin + spans[:, :1] - 1) / zoom).astype(int)
    targets = firsts + np.arange(int((longest + 2) / zoom) + 2)
    centres = (targets + 0.5) * zoom - origin
    is_real = (targets < working.plane.shape[axis]) & (centres > 0) & (centres < length)
    offsets = np.where(is_real, centres - spans[:, :1], -np.inf).astype(np.float32)[:, :, None] - np.arange(
        0.5 - _MARGIN, longest + _MARGIN, dtype=np.float32
    )
    exponents = offsets * offsets * (-0.5 / sigma**2) - math.log(sigma * math.sqrt(2 * math.pi))
    # The floor keeps the far tails from being subnormal numbers, which are very slow.
    return firsts[:, 0].tolist(), np.exp(np.maximum(exponents, -20))


def _tight_boxes(masks: BoolArray) -> list[tuple[int, Box]]:
    """Each layer that is not empty, and the box around its pixels."""
    rows, columns = (np.asarray(masks.any(axis=axis)) for axis in (2, 1))
    starts = [is_used.argmax(axis=1) for is_used in (rows, columns)]
    stops = [is_used.shape[1] - is_used[:, ::-1].argmax(axis=1) for is_used in (rows, columns)]
    sides = np.transpose(starts + stops).tolist()
    return [(layer, Box(*sides[layer])) for layer in np.flatnonzero(rows.any(axis=1)).tolist()]


def _are_plain(masks: BoolArray) -> BoolArray:
    """For each layer, whether each row is one run that touches the next: so, one piece without holes."""
    starts = masks[..., 1:] > masks[..., :-1]
    runs = masks[..., 0].sum(axis=1) + [np.count_nonzero(layer) for layer in starts]
    touches = (masks[:, 1:] & masks[:, :-1]).any(axis=2).sum(axis=1)
    return np.asarray(runs == touches + 1)


def _without_holes(region: Region | None, regions: Sequence[Region | None]) -> Region | None:
    if region is None or filled(region.mask, region.mask) is region.mask:
        return region
    occupied = np.zeros_like(region.mask)
    for other in filter(None, regions):
        other.paint(occupied, region.box, True)
    return Region(*region.origin, filled(region.mask, occupied))
