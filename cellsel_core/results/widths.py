"""Grow or shrink outlines by a fixed width, and make rings around them."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import floordiv

import numpy as np

from cellsel_core.arrays import Array, BoolArray, FloatArray
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box, Region, footprint
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import full_shape, spacing_px
from cellsel_core.results.settings import MAX_WIDTH_PX, Size

_GROUP_SIDE, _GROUP_SIDE_IN_3D = 1024, 192
_MOST_VOXELS = 48_000_000
"""Growing takes about 50 bytes for each."""
_ROUNDING = 1 + 1e-9


def bounding_boxes(regions: Sequence[Region], ndim: int = 2) -> Array:
    """The regions' bounding boxes, as an (n, 2 * ndim) array in the order of `Box`."""
    return np.array([region.box for region in regions], np.int64).reshape(-1, 2 * ndim)


def boxes_overlapping(boxes: Array, crop: Box) -> list[int]:
    """The indices of the boxes that share a pixel with `crop`."""
    overlap = (boxes[:, : crop.ndim] < crop.stop) & (boxes[:, crop.ndim :] > crop.start)
    return list(np.flatnonzero(overlap.all(axis=1)).tolist())


def distance_to_outline(region: Region, pixel: Sequence[float]) -> FloatArray:
    """The distance transform of a region within its box. `pixel` has the step along each axis."""
    from scipy import ndimage

    distances = ndimage.distance_transform_edt(np.pad(region.mask, 1), pixel)
    return np.asarray(distances[(slice(1, -1),) * region.ndim])


def grow_or_shrink(
    regions: Sequence[Region], width: Size, plane: Plane, within: Callable[[Box], BoolArray] | None = None
) -> list[Region]:
    """Expand regions until they meet or the data end, as `skimage.segmentation.expand_labels` does.

    A negative `width` erodes them instead, down to their innermost pixels, so that none vanishes.
    `within` gives the mask of a crop through which alone they may grow; its holes are filled.
    """
    pixel = width.pixel_in(plane)
    if abs(width.value) / min(pixel) > MAX_WIDTH_PX:
        raise CellSelError(f"A width of {width} is past the limit of {MAX_WIDTH_PX} pixels in {plane.name}.")
    if width.value < 0:
        return [_shrunk(region, -width.value * _ROUNDING, pixel) for region in regions]
    return _grown(regions, width.value * _ROUNDING, pixel, plane, within)


def rings_around(regions: Sequence[Region], width: Size, plane: Plane) -> list[Region | None]:
    """For each region, the outside pixels within `width` that are nearest to it; None if it has none."""
    return [
        Region.from_mask(wide.mask & ~region.mask_in(wide.box), *wide.origin)
        for region, wide in zip(regions, grow_or_shrink(regions, width, plane), strict=True)
    ]


def _shrunk(region: Region, width: float, pixel: Sequence[float]) -> Region:
    depth = distance_to_outline(region, pixel)
    return Region.from_mask((depth > width) | (depth == depth.max()), *region.origin) or region


def _grown(
    regions: Sequence[Region],
    width: float,
    pixel: Sequence[float],
    plane: Plane,
    within: Callable[[Box], BoolArray] | None,
) -> list[Region]:
    from scipy import ndimage

    reaches = [int(width / step) for step in pixel]
    whole, grown = Box.of(full_shape(plane)), list(regions)
    boxes, groups = bounding_boxes(regions, whole.ndim), defaultdict(list)
    side = _GROUP_SIDE if whole.ndim == 2 else max(_GROUP_SIDE_IN_3D, 6 * reaches[-1])
    sides = [math.ceil(side / step) for step in spacing_px(plane)]
    for index, region in enumerate(regions):
        groups[*map(floordiv, region.origin, sides)].append(index)
    # Another cell may be nearer to a pixel at full reach, so look twice as far.
    margins = [2 * reach + 1 for reach in reaches]
    crops = [
        Box.around(regions[at].box for at in own).grown(margins).clipped(whole) for own in groups.values()
    ]
    if whole.ndim == 3 and any(math.prod(crop.shape) > _MOST_VOXELS for crop in crops):
        raise CellSelError(
            f"{plane.name} is too large for its cells to grow by {reaches[-1]} pixels: give a smaller width."
        )
    for members, crop in zip(groups.values(), crops, strict=True):
        owners = np.zeros(crop.shape, np.int32)
        for index in boxes_overlapping(boxes, crop):
            regions[index].paint(owners, crop, index + 1)
        distance, nearest = ndimage.distance_transform_edt(owners == 0, pixel, return_indices=True)
        if within is None:
            owners = owners[tuple(nearest)] * (distance <= width)
        else:
            from skimage.segmentation import watershed

            allowed = ndimage.binary_fill_holes(within(crop) | (owners > 0)) & (distance <= width)
            owners = watershed(distance, owners, mask=allowed)
        if (no_data := plane.no_data(footprint(crop))) is not None:
            owners[..., no_data] = 0
        extents = ndimage.find_objects(owners, len(regions))
        for index in members:
            box = regions[index].box
            if extent := extents[index]:
                box = Box.around([box, Box.from_slices(extent).moved(*crop.start)])
            mask = (owners[box.slices_in(crop)] == index + 1) | regions[index].mask_in(box)
            grown[index] = Region.from_mask(mask, *box.start) or regions[index]
    return grown
