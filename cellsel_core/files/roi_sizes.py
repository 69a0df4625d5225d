"""The sizes that ImageJ takes from a ROI's own outline, and not from its pixels.

They depend on how it was drawn: a 10x20 block has a perimeter of 60 as a rectangle, and of 57.66 traced.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from cellsel_core.arrays import Array
from cellsel_core.files.roi_shapes import corner_radii, is_rounded, rings_of
from cellsel_core.measure.hulls import calipers, convex_hulls
from cellsel_core.measure.outlines import Rings
from cellsel_core.measure.shape import DrawnSizes, traced_perimeters

ARC_STEPS = 32


def drawn_sizes(rois: Sequence[ImagejRoi]) -> DrawnSizes:
    """For `measure_cells`, on the cells that came from `rois`."""
    return lambda batch, height, width: roi_sizes(rois[batch], height, width)


def drawn_outline(roi: ImagejRoi) -> list[Array]:
    """Any area ROI as rings of (row, column) on pixel corners, with its curves as short sides."""
    return [_rounded_outline(roi)] if is_rounded(roi) else rings_of(roi)


def roi_sizes(rois: Sequence[ImagejRoi], height: float, width: float) -> dict[str, Array]:
    rings = Rings.of([drawn_outline(roi) for roi in rois])
    sizes = calipers(convex_hulls(rings), height, width)._asdict()
    sizes["perimeter"] = _perimeters(rois, rings, height, width)
    for index, roi in enumerate(rois):
        sides = (roi.bottom - roi.top) * height, (roi.right - roi.left) * width
        if is_rounded(roi):
            down, across = np.multiply(corner_radii(roi), (height, width))
            # Ramanujan's length of an ellipse, which the four corners add up to.
            arcs = np.pi * (3 * (down + across) - np.sqrt((3 * down + across) * (down + 3 * across)))
            sizes["perimeter"][index] = 2 * sum(sides) - 4 * (down + across) + arcs
        if roi.roitype == ROI_TYPE.OVAL:
            sizes["min_feret"][index], sizes["feret"][index] = sorted(sides)
            sizes["hull_area"][index] = np.pi * np.prod(corner_radii(roi))
    return sizes


def _rounded_outline(roi: ImagejRoi) -> Array:
    radii, angle = np.array(corner_radii(roi)), np.linspace(0, np.pi / 2, ARC_STEPS + 1)
    half = np.array([roi.bottom - roi.top, roi.right - roi.left]) / 2
    arc = half - radii + radii * np.stack((np.sin(angle), np.cos(angle)), axis=1)
    right = np.concatenate((arc[::-1] * (-1, 1), arc))
    outline: Array = np.concatenate((right, -right)) + half + (roi.top, roi.left)
    return outline


def _perimeters(rois: Sequence[ImagejRoi], rings: Rings, height: float, width: float) -> Array:
    # Each ring on its own, since a composite may mix traced rings with others.
    apart = Rings(len(rings.owner), rings.corners, rings.bounds, np.arange(len(rings.owner)))
    total = partial(np.bincount, apart.corner_owners(), minlength=apart.count)
    steps = rings.corners - rings.previous_corners()
    lengths = total(np.hypot(steps[:, 0] * height, steps[:, 1] * width))
    is_stepped = total(steps.all(axis=1) | (rings.corners % 1).any(axis=1)) == 0
    traced = traced_perimeters(apart, height, width)
    for ring, owner in enumerate(rings.owner.tolist()):
        roi = rois[owner]
        corners = rings.corners[rings.bounds[ring] : rings.bounds[ring + 1]]
        if roi.roitype == ROI_TYPE.TRACED or (roi.composite and is_stepped[ring]):
            lengths[ring] = traced[ring]
        elif len(corners) > 2 and _is_freehand(roi, corners):
            lengths[ring] = _smoothed_length(corners * (height, width))
    return np.bincount(rings.owner, lengths, rings.count)


def _is_freehand(roi: ImagejRoi, corners: Array) -> bool:
    if roi.composite:
        # ImageJ takes a ring for a polygon only if its sides are long for their number.
        length = np.hypot(*(corners - np.roll(corners, 1, axis=0)).T).sum()
        return bool(length < 2 * len(corners) ** 1.5)
    is_plain = roi.subtype == ROI_SUBTYPE.UNDEFINED and not roi.options & ROI_OPTIONS.SPLINE_FIT
    return roi.roitype == ROI_TYPE.FREEHAND and is_plain


def _smoothed_length(corners: Array) -> float:
    """Freehand outlines are measured along a running mean of three points, with both ends left in place."""
    means = (corners[:-2] + corners[1:-1] + corners[2:]) / 3
    path = np.concatenate((corners[:1], means, corners[-1:], corners[:1]))
    return float(np.hypot(*np.diff(path, axis=0).T).sum())
