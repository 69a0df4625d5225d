"""Areas of one value that software drew into a picture: padding, unscanned tiles and scale bars.

A clipped background and a saturated cell are areas of one value too. What tells them apart is the outline:
software draws straight edges at right angles, and a specimen does not.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from cellsel_core.arrays import Array, BoolArray
from cellsel_core.geometry import Box

_BLOCK = 4
"""Edges' directions are measured on blocks of this side, which smooths their stairs."""
_SQUARENESS = 0.85
_SHORTEST_EDGE = 40
_SMALLEST_TILE = 32
_JPEG_BLOCK, _RINGING = 16, 30
"""In pixels, and in grey levels."""
_BAR_LENGTH, _BAR_ASPECT, _MOST_BARS = 20, 4, 2


def fill_values(pixels: Array) -> list[Array]:
    """What (channel, row, column) might be padded with: its extremes, 0, and the value of a flat corner."""
    sample = np.ascontiguousarray(pixels[:, ::_BLOCK, ::_BLOCK]).reshape(len(pixels), -1)
    values = [np.fmin.reduce(sample, axis=1), np.fmax.reduce(sample, axis=1), np.zeros_like(sample[:, 0])]
    for corner in (pixels[:, :8, :8], pixels[:, -8:, -8:], pixels[:, :8, -8:], pixels[:, -8:, :8]):
        if (corner == corner[:, :1, :1]).all():
            values.append(corner[:, 0, 0].copy())
    return list({value.tobytes(): value for value in values}.values())


def equal_to(pixels: Array, value: Array) -> BoolArray:
    """Where every channel of (channel, row, column) has its number in `value`."""
    is_equal: BoolArray = pixels[0] == value[0]
    for channel, level in zip(pixels[1:], value[1:], strict=True):
        is_equal &= channel == level
    return is_equal


def dilated(mask: BoolArray, reach: int) -> BoolArray:
    """Binary dilation by a square of side 2 * `reach` + 1. SciPy's filters take twenty times as long."""
    mask = mask.copy()
    for lines in (mask, mask.T):
        for _ in range(reach):
            lines[1:] |= lines[:-1]
            lines[:-1] |= lines[1:]
    return mask


def opened(mask: BoolArray, reach: int) -> BoolArray:
    """Binary opening: the parts of a mask that are thicker than twice `reach`."""
    if mask.all() or not mask.any():
        return mask.copy()
    return dilated(~dilated(~mask, reach), reach)


def padding(pixels: Array, value: Array) -> BoolArray | None:
    """Where (channel, row, column) is padded with `value`, which has a number for each channel."""
    is_equal = equal_to(pixels, value)
    total = np.count_nonzero(is_equal)
    if min(is_equal.shape) < _SHORTEST_EDGE or not _SHORTEST_EDGE <= total < is_equal.size:
        return None
    flat = opened(is_equal, 1)
    # Registration leaves slivers along the frame.
    for lines, equal in ((flat, is_equal), (flat.T, is_equal.T)):
        for index in (0, -1):
            lines[index] |= equal[index].all()
    if 2 * np.count_nonzero(flat) < total:
        return None
    found = _square_fill(pixels, value, flat, is_equal)
    if found is None and _may_have_jpeg_ringing(pixels, value, is_equal):
        # JPEG ripples the fill within a block of the picture's edge.
        is_near = np.abs(pixels - value.astype(np.int16)[:, None, None]).max(axis=0) <= _RINGING
        found = _square_fill(pixels, value, opened(is_near & dilated(flat, _JPEG_BLOCK), 1), is_near)
    if found is None or 2 * np.count_nonzero(found) < total or not holds_picture(pixels, ~found):
        return None
    return found


def _may_have_jpeg_ringing(pixels: Array, value: Array, is_equal: BoolArray) -> bool:
    """Whether a whole side of an 8-bit picture has the value, and the rest is far from it."""
    sides = is_equal[0], is_equal[-1], is_equal[:, 0], is_equal[:, -1]
    is_framed = pixels.dtype == np.uint8 and any(side.all() for side in sides)
    return is_framed and _typical_distance(pixels, value, ~is_equal) > 3 * _RINGING


def _square_fill(pixels: Array, value: Array, flat: BoolArray, is_equal: BoolArray) -> BoolArray | None:
    edges = _edges(flat)
    # Stop early: with padding, part of the whole outline is rectangular, even beside saturated cells.
    if abs(edges.sum()) < max(0.08 * np.abs(edges).sum(), _SHORTEST_EDGE):
        return None
    from scipy import ndimage

    exact, blended = np.zeros((2, *flat.shape), bool)
    for box, part, is_slanted in _square_parts(flat):
        crop = pixels[:, *box.slices]
        if not is_slanted and _ends_abruptly(crop, value, part, 75):
            exact[box.slices] |= part
        # A specimen's edge can be straight too, so one that is slanted or blended must be abrupt all along.
        elif _ends_abruptly(crop, value, dilated(part, 1), 5):
            blended[box.slices] |= part
    if blended.any():
        # Rotating leaves tips that are too thin to be solid.
        exact |= dilated(ndimage.binary_propagation(blended, mask=blended | is_equal & ~flat), 2)
    return exact if exact.any() else None


def _typical_distance(pixels: Array, value: Array, where: BoolArray, percentile: float = 50) -> float:
    """How far some pixels typically are from `value`."""
    places = np.flatnonzero(where)
    rows, columns = np.divmod(places[:: 1 + len(places) // 2000], where.shape[1])
    chosen = pixels[:, rows, columns]
    distances = np.abs(chosen - value.astype(float)[:, None]).max(axis=0)
    return float(np.percentile(np.nan_to_num(distances), percentile)) if len(places) else 0.0


def _ends_abruptly(pixels: Array, value: Array, part: BoolArray, percentile: float) -> bool:
    """A picture fades into what is clipped, but is at its full level right beside a fill."""
    far = dilated(part, 8)
    beside = _typical_distance(pixels, value, dilated(part, 1) & ~part, percentile)
    return beside > 0.7 * _typical_distance(pixels, value, dilated(far, 2) & ~far, percentile)


def _edges(mask: BoolArray) -> Array:
    """For each block, the length of its outline, as a complex number at four times the outline's angle.

    Edges that are parallel or at right angles add up, and those of anything round cancel.
    """
    beyond = [(_BLOCK, _BLOCK + -length % _BLOCK) for length in mask.shape]
    counts = np.pad(mask, beyond, "edge").view(np.uint8)
    for _ in range(2):
        counts = np.add.reduce([counts[start::_BLOCK] for start in range(_BLOCK)], dtype=np.uint8).T
    share = counts.astype(np.float32) / (32 * _BLOCK)
    down, across = share[2:] - share[:-2], share[:, 2:] - share[:, :-2]
    # Scharr's weights, with which a gradient's angle is true in every direction.
    gradient = 3 * (across[2:] + across[:-2]) + 10 * across[1:-1]
    gradient = gradient + 1j * (3 * (down[:, 2:] + down[:, :-2]) + 10 * down[:, 1:-1])
    square = gradient * gradient
    return np.asarray(square * square / np.maximum(np.abs(gradient), 1e-6) ** 3)


def _square_parts(flat: BoolArray) -> Iterator[tuple[Box, BoolArray, bool]]:
    """Each part with a long, square outline: a box around it, its mask there, and whether it is slanted."""
    from scipy import ndimage

    whole, (labels, _) = Box.of(flat.shape), ndimage.label(flat)
    for label, tight in enumerate(map(Box.from_slices, ndimage.find_objects(labels)), start=1):
        is_inner = tight.grown(1).clipped(whole) == tight.grown(1)
        if max(tight.shape) < _SMALLEST_TILE or (is_inner and min(tight.shape) < _SMALLEST_TILE):
            continue
        box = tight.grown(4 * _BLOCK).clipped(whole)
        part = labels[box.slices] == label
        outline = _edges(part)
        net = outline.sum()
        if abs(net) >= max(_SQUARENESS * np.abs(outline).sum(), _SHORTEST_EDGE):
            yield box, part, abs(np.angle(net)) > 0.02


def holds_picture(pixels: Array, is_left: BoolArray) -> bool:
    """Whether the pixels in `is_left` form a wide, varied field, and not just square or long cells."""
    wide = opened(is_left[::_BLOCK, ::_BLOCK], _SMALLEST_TILE // (2 * _BLOCK))
    values = pixels[:, ::_BLOCK, ::_BLOCK][:, wide]
    is_wide = 2 * np.count_nonzero(wide) > np.count_nonzero(is_left[::_BLOCK, ::_BLOCK])
    return bool(is_wide and (values != values[:, :1]).any())


def scale_bars(channel: Array, value: float) -> BoolArray | None:
    """The mask of horizontal scale bars of `value` in a 2-D image, with their text; None if there is none."""
    is_equal = channel == value
    if not 2 * _BAR_LENGTH <= np.count_nonzero(is_equal) <= is_equal.size // 4:
        return None
    runs = is_equal[1:] & is_equal[:-1]
    for shift in (1, 2, 4, 8):
        runs = runs[:, shift:] & runs[:, :-shift]
    # A bar's upper edge is a run with nothing of its value above it.
    rows = np.flatnonzero(runs[1:].any(axis=1))
    if not (runs[rows + 1] & ~is_equal[rows, : runs.shape[1]] & ~is_equal[rows, -runs.shape[1] :]).any():
        return None
    from scipy import ndimage

    labels, _ = ndimage.label(is_equal)
    boxes = [*map(Box.from_slices, ndimage.find_objects(labels))]
    bars = [box for box in boxes if _is_bar(box, is_equal)]
    if not 0 < len(bars) <= _MOST_BARS:
        return None
    found = np.zeros_like(is_equal)
    for bar in bars:
        found[bar.slices] = True
        if letters := _lettering(bar, boxes, is_equal):
            found[letters.slices] = True
    return found if len(np.unique(channel[::2, ::2][~found[::2, ::2]])) > 2 else None


def _is_bar(box: Box, is_equal: BoolArray) -> bool:
    height, length = box.shape
    is_inside = box.grown(1).clipped(Box.of(is_equal.shape)) == box.grown(1)
    is_long = height >= 2 and length >= max(_BAR_LENGTH, _BAR_ASPECT * height)
    return is_inside and is_long and bool(is_equal[box.slices].all())


def _lettering(bar: Box, boxes: list[Box], is_equal: BoolArray) -> Box | None:
    """The box of a line of thin strokes just above or below a bar."""
    height, length = bar.shape
    reach = max(32, 6 * height)
    left, right = bar.left - length // 4, bar.right + length // 4
    for line in (
        Box(bar.top - reach, left, bar.top, right),
        Box(bar.bottom, left, bar.bottom + reach, right),
    ):
        near = [box for box in boxes if box.clipped(line) == box]
        strokes = [box for box in near if _is_stroke(is_equal[box.slices])]
        if len(strokes) >= 3:
            return Box.around(strokes).grown(2).clipped(Box.of(is_equal.shape))
    return None


def _is_stroke(mask: BoolArray) -> bool:
    """Tall enough for a letter, and thinner than a saturated cell."""
    return len(mask) >= 4 and not opened(np.pad(mask, 1), max(1, len(mask) // 4)).any()
