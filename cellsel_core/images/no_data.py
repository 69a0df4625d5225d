"""Pixels that hold no data: padding, unscanned tiles, NaN, a burnt-in scale bar, an eyepiece's shadow."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from cellsel_core.arrays import Array, BoolArray, Shape
from cellsel_core.geometry import Box
from cellsel_core.images import fills
from cellsel_core.images.eyepiece import Circle, field_of_view
from cellsel_core.images.formats.series import LARGE_PLANE_PIXELS
from cellsel_core.images.tiles import pieces
from cellsel_core.images.tissue import StoredLevel

Read = Callable[[Box], Array]
_MaskFunction = Callable[[Read, Shape, Box], BoolArray | None]

_OVERVIEW_PIXELS = 1 << 22
_PIECE_SIDE = 2048
_SAMPLE_SIDE, _SAMPLES_ACROSS = 192, 7
_THINNEST_TILE = 16


class NoData:
    """Where a plane holds no data. It is worked out on first use, and shared by the plane's copies."""

    def __init__(self, *, may_be_eyepiece: bool = True) -> None:
        self._may_be_eyepiece = may_be_eyepiece
        self._mask_functions: dict[Shape, list[_MaskFunction]] = {}

    def is_possible(self, read: Read, shape: Shape) -> bool:
        """False if `mask` is None for every box."""
        if shape not in self._mask_functions:
            self._mask_functions[shape] = list(
                _from_overview(read, shape, self._may_be_eyepiece)
                if math.prod(shape) <= LARGE_PLANE_PIXELS
                else _from_samples(read, shape)
            )
        return bool(self._mask_functions[shape])

    def mask(self, read: Read, shape: Shape, box: Box, level: StoredLevel | None = None) -> BoolArray | None:
        """True where a pixel of `box` holds no data; None if all of them hold some.

        The box lies in `level`, if one is given. That is only for a large plane, whose values alone decide.
        """
        if box.is_empty or not self.is_possible(read, shape):
            return None
        source = (level.read, level.shape) if level else (read, shape)
        mask = np.zeros(box.shape, bool)
        for piece in pieces(box, _PIECE_SIDE):
            for mask_of in self._mask_functions[shape]:
                if (found := mask_of(*source, piece)) is not None:
                    mask[piece.slices_in(box)] |= found
        return mask if mask.any() else None


def either(first: BoolArray | None, second: BoolArray | None) -> BoolArray | None:
    """The union of two masks, of which None is an empty one."""
    return second if first is None else first if second is None else first | second


def _from_overview(read: Read, shape: Shape, may_be_eyepiece: bool) -> Iterator[_MaskFunction]:
    step = math.ceil(math.sqrt(math.prod(shape) / _OVERVIEW_PIXELS))
    overview, has_nan = _overview(read, shape, step)
    if has_nan and not _has_nan_background(overview):
        yield _not_finite
    with np.errstate(invalid="ignore", over="ignore"):
        circle = field_of_view(overview) if may_be_eyepiece else None
    if circle:
        field = Circle(*(step * length for length in circle))
        yield lambda _read, _shape, box: field.outside(box)
    for value in fills.fill_values(overview):
        if (found := fills.padding(overview, value)) is not None:
            yield partial(_at_full_size, found, step, slice(None), value)
    # ImageJ burns a bar into one channel, and a coloured one is at an extreme in some only.
    for index, channel in enumerate(overview):
        for level in (np.fmax.reduce(channel, axis=None), np.fmin.reduce(channel, axis=None)):
            if (found := fills.scale_bars(channel, level)) is not None:
                yield partial(_at_full_size, found, step, slice(index, index + 1), np.array([level]))


def _overview(read: Read, shape: Shape, step: int) -> tuple[Array, bool]:
    """Every `step`th pixel, without interpolation, and whether any pixel at all is NaN."""
    if step == 1:
        pixels = read(Box.of(shape))
        return pixels, _has_nan(pixels)
    rows: dict[int, list[Array]] = {}
    has_nan = False
    for piece in pieces(Box.of(shape), _PIECE_SIDE // step * step):
        pixels = read(piece)
        has_nan |= _has_nan(pixels)
        rows.setdefault(piece.top, []).append(pixels[:, ::step, ::step].copy())
    return np.block(list(rows.values())), has_nan


def _at_full_size(
    found: BoolArray, step: int, channels: slice, value: Array, read: Read, _shape: Shape, box: Box
) -> BoolArray | None:
    """What was found in the overview, at full size. Between its pixels, the plane's own values decide."""
    if step == 1:
        return found[box.slices]
    rows, columns = np.arange(box.top, box.bottom), np.arange(box.left, box.right)
    some, every = np.zeros(box.shape, bool), np.ones(box.shape, bool)
    for shift in (0, step - 1):
        lines = found.take((rows + shift) // step, axis=0, mode="clip")
        for across in (0, step - 1):
            corner = lines.take((columns + across) // step, axis=1, mode="clip")
            some |= corner
            every &= corner
    if (some == every).all():
        return every
    return every | some & fills.equal_to(read(box)[channels], value)


def _from_samples(read: Read, shape: Shape) -> Iterator[_MaskFunction]:
    """A value is padding if it fills some samples, or a rectangular part of them, and is rare in the rest."""
    whole = Box.of(shape)
    tops, lefts = (np.linspace(0, max(0, side - _SAMPLE_SIDE), _SAMPLES_ACROSS, dtype=int) for side in shape)
    corners = {(top, left) for top in tops.tolist() for left in lefts.tolist()}
    sample = Box.of((_SAMPLE_SIDE, _SAMPLE_SIDE))
    crops = [read(sample.moved(*corner).clipped(whole)) for corner in sorted(corners)]
    if any(_has_nan(crop) for crop in crops):
        yield _not_finite
    for value in {value.tobytes(): value for each in crops for value in fills.fill_values(each)}.values():
        filled = natural = varied = 0
        for crop in crops:
            share = fills.equal_to(crop, value).mean()
            is_filled = share == 1 or (share > 0.05 and fills.padding(crop, value) is not None)
            filled += is_filled
            natural += share > 0.05 and not is_filled
            varied += share <= 0.05 and bool((crop != crop[:, :1, :1]).mean() > 0.5)
        if filled and varied > 4 * natural:
            yield partial(_tiles_of, value)


def _tiles_of(value: Array, read: Read, shape: Shape, box: Box) -> BoolArray:
    crop = box.grown(_THINNEST_TILE).clipped(Box.of(shape))
    return fills.opened(fills.equal_to(read(crop), value), _THINNEST_TILE // 2)[box.slices_in(crop)]


def _has_nan(pixels: Array) -> bool:
    return pixels.dtype.kind == "f" and not np.isfinite(pixels).all()


def _has_nan_background(pixels: Array) -> bool:
    """Whether cells are islands in NaN, as after ImageJ's "Set background pixels to NaN"."""
    is_nan = fills.opened(np.asarray(~np.isfinite(pixels).any(axis=0)), 1)
    return 0.5 < is_nan.mean() < 1 and not fills.holds_picture(pixels, ~is_nan)


def _not_finite(read: Read, _shape: Shape, box: Box) -> BoolArray:
    """A pixel that has a number in any channel still holds data."""
    return np.asarray(~np.isfinite(read(box)).any(axis=0))
