"""The spot network, which sees the puncta and foci that the other networks pass over as dirt or texture."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import bdtrc

from cellsel_core.arrays import FloatArray, IntArray
from cellsel_core.geometry import Box, median_diameter
from cellsel_core.images.plane import Plane
from cellsel_core.images.working import WorkingPlane
from cellsel_core.maps.networks.layers import Network, UNet, base_input, probabilities
from cellsel_core.maps.networks.shipped import shipped
from cellsel_core.maps.networks.targets import dot_map, pixels_of
from cellsel_core.marks import Example

_SCALE = 2.0
"""The one enlargement that it works at."""
_REACH, _CONTEXT = 3, 32
"""In working pixels: how far beside its spot a dot may lie, and how far from it the image matters."""
_SMALLEST_AREA, _LARGEST_AREA = 3.5, 50
"""In the plane's pixels. Less is a crumb of the map; on more, the outliner does as well."""
_AROUND = 12, 24
"""In working pixels: the ring around a dot that shows how often any place there is on a spot."""
_BY_CHANCE = 0.003
_ENOUGH_MARKS, _ENOUGH_SPOTS = 24, 200


class Census(NamedTuple):
    """The `areas` of the spots that were seen in so many `pixels` of a plane."""

    areas: FloatArray
    pixels: float


def census_of(plane: Plane) -> Census:
    working, areas, pixels = WorkingPlane(plane, _SCALE), np.zeros(0), 0.0
    for box in working.samples(512, 16):
        labels = _labels(working.crop(box), plane)
        if (unused := working.unused(box)) is not None:
            labels = labels[~unused]
        seen = np.bincount(labels.ravel())[1:] / _SCALE**2
        areas = np.append(areas, seen[seen >= _SMALLEST_AREA])
        pixels += labels.size / _SCALE**2
        if len(areas) >= _ENOUGH_SPOTS:
            break
    return Census(areas, pixels)


def marked_spots(examples: Sequence[Example]) -> FloatArray:
    """The areas of the spots under some of the marks; none unless most marks are on spots, and not by chance.

    A nucleus may be so speckled that any dot on it lands on a speck.
    """
    found: list[float] = []
    chances: list[float] = []
    for example in sorted(examples, key=lambda example: -example.marks.cell_count):
        working, marks = WorkingPlane(example.plane, _SCALE), example.marks
        points = [*marks.dots, *(outline.centre for outline in marks.outlines)][: _ENOUGH_MARKS - len(found)]
        for point in working.to_working(np.reshape(points, (-1, 2))):
            box = Box.at(*point).grown(_CONTEXT).clipped(working.box)
            near, dot = _areas_near(working.crop(box), example.plane), point - box[:2]
            found += list(near[pixels_of(dot[None], near.shape)])
            distances = np.hypot(*(np.indices(near.shape) - dot[:, None, None]))
            around = near[(distances > _AROUND[0]) & (distances < _AROUND[1])]
            chances.append(np.count_nonzero(around <= _LARGEST_AREA) / max(len(around), 1))
        if len(found) >= _ENOUGH_MARKS / 3:
            break
    areas = np.array([area for area in found if area <= _LARGEST_AREA])
    if len(areas) <= 0.6 * len(found):
        return areas[:0]
    return areas if bdtrc(len(areas) - 1, len(found), np.mean(chances)) < _BY_CHANCE else areas[:0]


def dotted_spot_maps(working: WorkingPlane, image: FloatArray, dots: FloatArray) -> FloatArray | None:
    """The maps of a crop of `working` whose (dot, 2) points are on spots; None if they are not.

    The outliner would take a dot on a focus for the nucleus around it.
    """
    if working.scale != _SCALE or not len(dots):
        return None
    on_spots = _areas_near(image, working.plane)[pixels_of(dots, image.shape[1:])] <= _LARGEST_AREA
    # Small cells often have a bright core, which alone would be outlined.
    is_too_wide = (working.cell_size_px or 0) > median_diameter(np.array([_LARGEST_AREA]))
    return _maps(image, working.plane, dots) if on_spots.mean() > (0.8 if is_too_wide else 1 / 3) else None


@cache
def _network() -> Network:
    return UNet.of(shipped("spots"))


def _maps(image: FloatArray, plane: Plane, dots: FloatArray) -> FloatArray:
    return probabilities(_network(), base_input(image, plane, dot_map(dots, image.shape[1:])))


def _labels(image: FloatArray, plane: Plane) -> IntArray:
    return np.asarray(ndimage.label(_maps(image, plane, np.zeros((0, 2)))[0] > 0.5)[0])


def _areas_near(image: FloatArray, plane: Plane) -> FloatArray:
    """The area of the spot that the network sees unprompted at each pixel; infinite where it sees none."""
    labels = _labels(image, plane)
    areas = np.where(labels > 0, np.bincount(labels.ravel())[labels] / _SCALE**2, np.inf)
    return np.asarray(ndimage.minimum_filter(areas, 2 * _REACH + 1))
