"""The maps of a volume: the 2-D network's views from above and from two sides, fused."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.special import expit

from cellsel_core.arrays import BoolArray, FloatArray, IntArray
from cellsel_core.images.levels import expanded
from cellsel_core.images.working_volume import VOXEL_SIDE, linear_weights
from cellsel_core.maps.networks.layers import Network, probabilities, stack_probabilities
from cellsel_core.maps.tidying import filled

_SQUEEZE = 0.8
"""A microscope blurs most along z, so cells look rounder from the side when depth is shrunk."""
_SIDE_THICKNESS, _SLICES_AT_ONCE = 4, 48
_WIDEST_STEP = 6.0
"""In working pixels. With slices farther apart, a cell seen from the side is a few stripes."""
_INSIDE_POWER = 0.65
_BLUR_REACH = 22
"""In working pixels: about one cell."""
_LEAST_SHARE, _LEAST_SHARE_FROM_ABOVE = 0.32, 0.5
"""With no side views, only the light tells where a cell ends."""
_SOFTNESS, _DARK = 0.06, 0.02
_NEW_RISE = 1.3
"""Light that rises again by this factor, along z, is that of another cell."""


def views(network: Network, image: FloatArray, z_step: float, is_empty: BoolArray) -> FloatArray:
    """(view, map, slab, row, column) on the grid of voxels, of (slab, channel, row, column) at working scale.

    The views are xy and, if the slices are close enough, xz and yz. The maps are inside, border and centre.
    `z_step` is in working pixels. Slices whose voxels are all `is_empty` are not looked at.
    """
    slabs, _, rows, columns = image.shape
    has_sides = z_step <= _WIDEST_STEP and slabs > 2
    seen = np.zeros((1 + 2 * has_sides, 3, slabs, rows // VOXEL_SIDE, columns // VOXEL_SIDE), np.float32)
    for some in _batches(np.asarray(~is_empty.all(axis=(1, 2)))):
        seen[0][:, some] = stack_probabilities(network, image[some], (VOXEL_SIDE, VOXEL_SIDE)).swapaxes(0, 1)
    if has_sides:
        seen[1] = _from_the_side(network, image, z_step, is_empty)
        seen[2] = _from_the_side(network, image.swapaxes(2, 3), z_step, is_empty.swapaxes(1, 2)).swapaxes(
            2, 3
        )
    return seen


def _batches(is_wanted: BoolArray) -> list[IntArray]:
    wanted = np.flatnonzero(is_wanted)
    return [wanted[at : at + _SLICES_AT_ONCE] for at in range(0, len(wanted), _SLICES_AT_ONCE)]


def _from_the_side(network: Network, image: FloatArray, z_step: float, is_empty: BoolArray) -> FloatArray:
    slabs, _, rows, columns = image.shape
    height = max(2, round(slabs * z_step * _SQUEEZE))
    zoom = height / slabs
    stretch = linear_weights((np.arange(height) + 0.5) / zoom - 0.5, slabs)
    shrink = linear_weights((np.arange(slabs) + 0.5) * zoom - 0.5, height, zoom / 2)
    tops = np.arange(0, rows, _SIDE_THICKNESS)
    maps = np.zeros((len(tops), 3, slabs, columns // VOXEL_SIDE), np.float32)
    for some in _batches(np.logical_or.reduceat(~is_empty.all(axis=(0, 2)), tops // VOXEL_SIDE)):
        walls = np.stack([image[:, :, at : at + _SIDE_THICKNESS].mean(axis=2) for at in tops[some]])
        # Stretching draws noise out into streaks, unless it is blurred as much across.
        walls = ndimage.gaussian_filter1d(walls.swapaxes(1, 2), zoom / 3, axis=3)
        maps[some] = shrink @ stack_probabilities(network, stretch @ walls, (1, VOXEL_SIDE))
    places = (np.arange(rows // VOXEL_SIDE) + 0.5) * VOXEL_SIDE / _SIDE_THICKNESS - 0.5
    return np.asarray(linear_weights(places, len(maps)) @ maps.transpose(1, 2, 0, 3))


def fused(seen: FloatArray, light: FloatArray | None, fading: FloatArray, z_step: float) -> FloatArray:
    """(map, slab, row, column) from `views`. `light` is the normalised stain of cells that shine, if they do.

    Such a cell's blurred light looks like a cell on the slices above and below it. So a voxel is inside
    only if it has a fair share of the brightness of the brightest one along z: near it, or however far
    off if the light falls all the way from there. `fading` is each slab's share of the full contrast.
    """
    maps: FloatArray = seen.mean(axis=0)
    # The views seldom agree on a rim or on a faint cell, so their mean would make cells too small.
    maps[0] **= _INSIDE_POWER
    if light is None:
        return maps
    light = ndimage.gaussian_filter(expanded(light), (1 / z_step, 1.2, 1.2))
    brightest = ndimage.maximum_filter1d(light, 2 * max(1, round(_BLUR_REACH / z_step)) + 1, axis=0)
    # As it was recorded: once fading is made up for, the haze rises again at the top and the bottom.
    recorded = light * fading[:, None, None]
    for way in slice(None), slice(None, None, -1):
        np.maximum(brightest, _peaks_before(recorded[way])[way] / fading[:, None, None], out=brightest)
    share = np.clip((light + _DARK) / (np.maximum(brightest, 0) + _DARK), 0, 1)
    in_focus = expit((share - (_LEAST_SHARE if len(seen) > 1 else _LEAST_SHARE_FROM_ABOVE)) / _SOFTNESS)
    for inside, weights in zip(maps[0], in_focus, strict=True):
        # A dark nucleolus is still part of its cell.
        kept = inside * weights > 0.5
        weights[filled(kept, inside <= 0.5) & ~kept] = 1
    maps[0] *= in_focus
    maps[2] *= in_focus * share
    return maps


def _peaks_before(light: FloatArray) -> FloatArray:
    """For each voxel, the brightest one before it along z from which the light falls without rising again."""
    peaks, lowest = light.copy(), light[0]
    for z in range(1, len(light)):
        has_risen = light[z] + _DARK > _NEW_RISE * (lowest + _DARK)
        np.maximum(peaks[z - 1], light[z], out=peaks[z], where=~has_risen)
        lowest = np.where(peaks[z] > light[z], np.minimum(lowest, light[z]), light[z])
    return peaks


def shining_channels(network: Network, images: Sequence[FloatArray]) -> BoolArray:
    """For each channel of some normalised crops: whether cells are brighter in it than their borders."""
    sums, weights = np.zeros((2, len(images[0]))), np.ones((2, 1))
    for image in images:
        maps = probabilities(network, image)[1:]
        sums += np.tensordot(maps, image, ((1, 2), (1, 2)))
        weights += maps.sum(axis=(1, 2))[:, None]
    borders, centres = sums / weights
    return np.asarray(centres > np.maximum(borders, 0))
