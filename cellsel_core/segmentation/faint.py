"""Traces of cells that are too faint to be candidates. Only a track that goes through one vouches for it."""

import numpy as np
from scipy import ndimage

from cellsel_core.arrays import BoolArray, FloatArray, IntArray
from cellsel_core.images.fills import dilated
from cellsel_core.maps.maps import TYPICAL_AREA

_FAINTEST, _FOOT = 0.2, 0.03
"""The least height of a hill, and the level at which hills are told apart."""
_SMALLEST, _LARGEST = 0.1 * TYPICAL_AREA, 3 * TYPICAL_AREA


def faint_traces(inside: FloatArray, is_taken: BoolArray) -> tuple[IntArray, FloatArray]:
    """A label image of the hills of the inside map that lie clear of `is_taken`, and each one's height.

    A hill ends at half its height. The work is done at half size, which is enough for such vague shapes.
    """
    is_free = ~dilated(is_taken[::2, ::2], 1)
    smooth = ndimage.gaussian_filter(inside[::2, ::2] * is_free, 1, truncate=2)
    hills, heights = ndimage.label((smooth > _FOOT) & is_free)[0], []
    labels = np.zeros_like(hills)
    is_high = np.bincount(hills[smooth >= _FAINTEST], minlength=hills.max() + 1) > 0
    for number, place in enumerate(ndimage.find_objects(hills), start=1):
        if is_high[number]:
            own = smooth[place] * (hills[place] == number)
            tops = ndimage.label(own >= own.max() / 2)[0]
            top = tops == tops.flat[own.argmax()]
            if _SMALLEST <= 4 * top.sum() <= _LARGEST:
                heights.append(own.max())
                labels[place][top] = len(heights)
    return labels.repeat(2, axis=0).repeat(2, axis=1)[: len(inside), : inside.shape[1]], np.array(heights)
