"""Boxes and cropped masks in any number of dimensions, so that no shape costs a whole image of memory.

Axes are in NumPy's order: (row, column) in a plane, (slice, row, column) in a volume. A pixel's centre has
whole coordinates. `top`, `left`, `bottom` and `right` exist only in 2-D, so code that uses them refuses a
volume. The few operations that run for every cell on every redraw have a shortcut for 2-D.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from operator import add, le, sub
from typing import Any, overload

import numpy as np

from cellsel_core.arrays import Array, BoolArray, Shape
from cellsel_core.errors import CellSelError

_new = tuple.__new__


def require_2d(ndim: int, what: str) -> None:
    """Raise `CellSelError` unless `ndim` is 2. `what` names the feature, in the plural."""
    if ndim != 2:
        raise _not_2d(ndim, what)


def _not_2d(ndim: int, what: str = "Outlines, ROIs and ImageJ's measurements") -> CellSelError:
    return CellSelError(f"{what} need a 2-D image, but this one is {ndim}-D.")


def per_axis(value: int | Sequence[int], ndim: int) -> tuple[int, ...]:
    """One value for each of `ndim` axes, given either that or one value for all."""
    if not isinstance(value, tuple | list):
        return (value,) * ndim  # type: ignore[return-value]
    _check_same_ndim(ndim, len(value))
    return tuple(value)


def _check_same_ndim(ndim: int, other: int) -> None:
    if ndim != other:
        raise CellSelError(f"{ndim}-D and {other}-D coordinates cannot be combined.")


class Box(tuple[int, ...]):
    """A block of pixels: the start along each axis, then the stop, as in scikit-image's `bbox`.

    Parameters
    ----------
    *bounds : int
        `top, left, bottom, right` in 2-D, where they can also be given by name. Stops are exclusive.

    Examples
    --------
    >>> Box(top=0, left=10, bottom=100, right=30).shape
    (100, 20)
    >>> Box(2, 0, 10, 5, 100, 30).shape
    (3, 100, 20)
    """

    __slots__ = ()

    @overload
    def __new__(cls, top: int, left: int, bottom: int, right: int) -> Box: ...
    @overload
    def __new__(cls, *bounds: int) -> Box: ...
    def __new__(cls, *bounds: int, **named: int) -> Box:
        if named:
            bounds = _named_sides(*bounds, **named)
        if len(bounds) % 2 or not bounds:
            raise TypeError(f"A box needs a start and a stop for each axis, not {bounds}.")
        return _new(cls, bounds)

    def __getnewargs__(self) -> tuple[int, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        return f"Box{tuple(self)}"

    @classmethod
    def of(cls, shape: Shape) -> Box:
        """The box of a whole array."""
        return _new(cls, (0,) * len(shape) + tuple(shape))

    @classmethod
    def at(cls, *point: float) -> Box:
        """The one pixel that holds a point."""
        pixel = [math.floor(value + 0.5) for value in point]
        return _new(cls, pixel + [value + 1 for value in pixel])

    @classmethod
    def from_slices(cls, slices: Sequence[slice]) -> Box:
        """The inverse of `slices`, as for the results of `scipy.ndimage.find_objects`."""
        return _new(cls, [part.start for part in slices] + [part.stop for part in slices])

    @classmethod
    def around(cls, boxes: Iterable[Box]) -> Box:
        """The smallest box that holds all of `boxes`."""
        sides = tuple(zip(*boxes, strict=True))
        if len(sides) == 4:
            return _new(cls, (min(sides[0]), min(sides[1]), max(sides[2]), max(sides[3])))
        ndim = len(sides) // 2
        return cls(*map(min, sides[:ndim]), *map(max, sides[ndim:]))

    @property
    def ndim(self) -> int:
        return len(self) // 2

    @property
    def start(self) -> tuple[int, ...]:
        return self[: len(self) // 2]

    @property
    def stop(self) -> tuple[int, ...]:
        return self[len(self) // 2 :]

    @property
    def top(self) -> int:
        if len(self) != 4:
            raise _not_2d(self.ndim)
        return self[0]

    @property
    def left(self) -> int:
        if len(self) != 4:
            raise _not_2d(self.ndim)
        return self[1]

    @property
    def bottom(self) -> int:
        if len(self) != 4:
            raise _not_2d(self.ndim)
        return self[2]

    @property
    def right(self) -> int:
        if len(self) != 4:
            raise _not_2d(self.ndim)
        return self[3]

    @property
    def shape(self) -> Shape:
        if len(self) == 4:
            return self[2] - self[0], self[3] - self[1]
        return tuple(map(sub, self.stop, self.start))

    @property
    def is_empty(self) -> bool:
        if len(self) == 4:
            return self[2] <= self[0] or self[3] <= self[1]
        return any(map(le, self.stop, self.start))

    @property
    def slices(self) -> tuple[slice, ...]:
        if len(self) == 4:
            return slice(self[0], self[2]), slice(self[1], self[3])
        return tuple(map(slice, self.start, self.stop))

    def slices_in(self, outer: Box) -> tuple[slice, ...]:
        """Where this box lies in an array that covers `outer`."""
        if len(self) == 4 == len(outer):
            top, left = outer[0], outer[1]
            return slice(self[0] - top, self[2] - top), slice(self[1] - left, self[3] - left)
        return self.moved(*(-start for start in outer.start)).slices

    def moved(self, *offsets: int) -> Box:
        """The box shifted by one offset for each axis."""
        if len(self) == 4 and len(offsets) == 2:
            down, right = offsets
            return _new(Box, (self[0] + down, self[1] + right, self[2] + down, self[3] + right))
        _check_same_ndim(self.ndim, len(offsets))
        return _new(Box, map(add, self, offsets * 2))

    def grown(self, margin: int | Sequence[int]) -> Box:
        """The box with a margin on every side: the same all round, or one for each axis."""
        if len(self) == 4 and isinstance(margin, int):
            return _new(Box, (self[0] - margin, self[1] - margin, self[2] + margin, self[3] + margin))
        margins = per_axis(margin, self.ndim)
        return _new(Box, (*map(sub, self.start, margins), *map(add, self.stop, margins)))

    def clipped(self, other: Box) -> Box:
        """The intersection, which has a side of 0 if the boxes do not meet."""
        if len(self) == 4 == len(other):
            top, left = max(self[0], other[0]), max(self[1], other[1])
            return _new(Box, (top, left, max(top, min(self[2], other[2])), max(left, min(self[3], other[3]))))
        _check_same_ndim(self.ndim, other.ndim)
        start = tuple(map(max, self.start, other.start))
        return _new(Box, (*start, *map(max, start, map(min, self.stop, other.stop))))

    def holds(self, *point: float) -> bool:
        """Whether a point lies on one of the box's pixels."""
        if len(self) == 4 and len(point) == 2:
            return self[0] <= point[0] + 0.5 < self[2] and self[1] <= point[1] + 0.5 < self[3]
        _check_same_ndim(self.ndim, len(point))
        return bool(self.holding(np.array([point]))[0])

    def holding(self, points: Array) -> BoolArray:
        """`holds` for each row of an (n, ndim) array."""
        return np.asarray(((points + 0.5 >= self.start) & (points + 0.5 < self.stop)).all(axis=1))


def _named_sides(top: int, left: int, bottom: int, right: int) -> tuple[int, ...]:
    return top, left, bottom, right


@dataclass(frozen=True, eq=False, init=False)
class Region:
    """A set of pixels or voxels: a mask, and where its first element lies in the image.

    Parameters
    ----------
    *origin : int
        One coordinate for each axis of the mask: `top, left` in 2-D.
    mask : ndarray of bool
        The last argument. It is not copied, and never written to.

    Examples
    --------
    >>> Region(10, 20, np.ones((2, 3), bool)).centre
    (10.5, 21.0)
    >>> Region(4, 10, 20, np.ones((5, 2, 3), bool)).box
    Box(4, 10, 20, 9, 12, 23)
    """

    origin: tuple[int, ...]
    mask: BoolArray

    def __init__(self, *origin_and_mask: Any) -> None:
        # As an index, a mask of 0 and 1, or of 0 and 255, would be taken for row numbers.
        origin, mask = origin_and_mask[:-1], np.asarray(origin_and_mask[-1], bool)
        _check_same_ndim(len(origin), mask.ndim)
        object.__setattr__(self, "origin", origin)
        object.__setattr__(self, "mask", mask)

    @classmethod
    def from_mask(cls, mask: BoolArray, *origin: int) -> Region | None:
        """The region cropped tight, or None if the mask is empty. The mask's `origin` is 0 by default."""
        corner, crop = [], []
        for axis, start in enumerate(origin or (0,) * mask.ndim):
            (filled,) = np.logical_or.reduce(mask, _other_axes(mask.ndim, axis)).nonzero()
            if not len(filled):
                return None
            corner.append(start + int(filled[0]))
            crop.append(slice(filled[0], filled[-1] + 1))
        return cls(*corner, mask[tuple(crop)].copy())

    @classmethod
    def from_box(cls, box: Box) -> Region:
        """A full box, which takes no memory whatever its size."""
        return cls(*box.start, np.broadcast_to(np.True_, box.shape))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Region) and self.box == other.box and np.array_equal(self.mask, other.mask)

    def __hash__(self) -> int:
        return hash(self.box)

    @property
    def ndim(self) -> int:
        return len(self.origin)

    @property
    def top(self) -> int:
        if len(self.origin) != 2:
            raise _not_2d(self.ndim)
        return self.origin[0]

    @property
    def left(self) -> int:
        if len(self.origin) != 2:
            raise _not_2d(self.ndim)
        return self.origin[1]

    @cached_property
    def box(self) -> Box:
        return _new(Box, (*self.origin, *map(add, self.origin, self.mask.shape)))

    @cached_property
    def area(self) -> int:
        """The number of pixels, or of voxels."""
        return int(np.count_nonzero(self.mask))

    @cached_property
    def centre(self) -> tuple[float, ...]:
        """The centroid: the mean coordinate along each axis."""
        centre = []
        for axis, start in enumerate(self.origin):
            counts = np.add.reduce(self.mask, _other_axes(self.mask.ndim, axis))
            centre.append(start + float(counts @ np.arange(len(counts))) / self.area)
        return tuple(centre)

    def moved(self, *offsets: int) -> Region:
        """The region shifted by one offset for each axis."""
        return Region(*self.box.moved(*offsets).start, self.mask)

    def section(self, index: int, axis: int = 0) -> Region | None:
        """What a 3-D region has at `index` along an axis, by default in a slice. None if it has nothing."""
        if not 0 <= (at := index - self.origin[axis]) < self.mask.shape[axis]:
            return None
        mask = self.mask[(slice(None),) * axis + (at,)]
        return Region.from_mask(mask, *self.origin[:axis], *self.origin[axis + 1 :])

    def projected(self) -> Region:
        """The region as seen from above."""
        return self if self.ndim == 2 else Region(*self.origin[1:], self.mask.any(axis=0))

    def holds(self, *point: float) -> bool:
        """Whether a point lies on one of the region's pixels."""
        if len(point) == 2 == len(self.origin):
            row, column = point[0] + 0.5 - self.origin[0], point[1] + 0.5 - self.origin[1]
            height, width = self.mask.shape
            return 0 <= row < height and 0 <= column < width and bool(self.mask[int(row), int(column)])
        return self.box.holds(*point) and bool(self.mask[Box.at(*point).slices_in(self.box)].any())

    def paint(self, canvas: Array, box: Box, value: float) -> None:
        """Set the region's pixels in `canvas`, an array that covers `box`."""
        shared = self.box.clipped(box)
        if not shared.is_empty:
            canvas[shared.slices_in(box)][self.mask[shared.slices_in(self.box)]] = value

    def mask_in(self, box: Box) -> BoolArray:
        """The region as a mask that covers `box`."""
        canvas = np.zeros(box.shape, bool)
        self.paint(canvas, box, True)
        return canvas

    def overlap(self, other: Region) -> int:
        """The number of pixels in both."""
        shared = self.box.clipped(other.box)
        if shared.is_empty:
            return 0
        both = self.mask[shared.slices_in(self.box)] & other.mask[shared.slices_in(other.box)]
        return int(np.count_nonzero(both))


@cache
def _other_axes(ndim: int, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(ndim) if other != axis)


def footprint(box: Box) -> Box:
    """A box as seen from above."""
    return Box(*box.start[-2:], *box.stop[-2:])


def widest_slice(region: Region) -> int:
    return region.origin[0] + int(np.count_nonzero(region.mask, axis=(1, 2)).argmax())


def median_diameter(areas: Array) -> float:
    """The diameter of the disc that has the median of these areas."""
    return float(2 * np.sqrt(np.median(areas) / np.pi))
