"""Describe cells by their size, shape, stain, inner pattern and neighbours.

Pixels are sampled on a polar grid that is stretched to each cell's outline, so that a cell of any size costs
the same, and no feature depends on which way it points. Models and projects store these features: a change
to them needs a new `FEATURE_SET`, and a way to keep the old examples.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np

from cellsel_core.arrays import Array, FloatArray
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box, Region, widest_slice
from cellsel_core.images.calibration import pixel_side_um
from cellsel_core.images.plane import Plane, numbered_channels
from cellsel_core.images.volume import Volume, spacing_px
from cellsel_core.progress import Progress, Reporter, silent

FEATURE_SET: Final = "polar-1"
LENGTHS = 9
"""The first features are logarithms of lengths in pixels."""

_RAYS = 32
_ANGLES = np.arange(_RAYS) * 2 * np.pi / _RAYS
_DIRECTIONS = np.array([np.sin(_ANGLES), np.cos(_ANGLES)])
_RINGS = np.array([0.12, 0.3, 0.45, 0.6, 0.75, 0.88, 1.0, 1.15, 1.4, 1.8, 2.4])
"""As multiples of the distance from the centre to the outline."""
_CORE, _INSIDE, _RIM, _WITH_RIM, _AROUND = slice(5), slice(6), slice(6, 8), slice(8), slice(8, None)
_STEPS = (np.arange(24) + 0.5) / 24
_BANDS = [1, 2, 3, 5, 9]
"""The first harmonic of each band of waves around a ring."""
_COLOUR_AXES = np.array([[1, 1, 1], [-1, 0, 1], [-1, 2, -1]], np.float32) / 3
"""Of optical density: darkness, brown against blue, and pink against green."""
_OF_OUTLINE, _OF_CHANNEL = 9, 44
_WAVES = slice(19, 39)
"""Among a channel's features, the waves around its rings."""
_NEAR, _FAR = 8, 16
"""The numbers of neighbours that stand for a cell's surroundings, and for the tissue that it lies in."""
_TILE_PX = 1024

KnownFeatures = dict[Region, FloatArray]


@dataclass(frozen=True, eq=False)
class CellFeatures:
    """The features of all the cells of a plane. `values` is (cell, feature)."""

    values: FloatArray
    channels: tuple[str, ...]
    pixel_size_um: float | None

    @cached_property
    def mean(self) -> FloatArray:
        return np.asarray(self.values.mean(axis=0, dtype=float), np.float32)


def feature_count(channels: int) -> int:
    return _OF_OUTLINE + 10 + (_OF_CHANNEL + 20) * channels


def describe_cells(
    plane: Plane,
    regions: Sequence[Region],
    channels: Sequence[str] = (),
    *,
    known: KnownFeatures | None = None,
    report: Reporter = silent,
) -> CellFeatures:
    """Compute the features of a plane's cells.

    Parameters
    ----------
    plane : Plane or Volume
        A cell in 3-D is described by its widest slice, its volume and height, and its neighbours in 3-D.
    regions : sequence of Region
        All of its cells, since each is also compared with its neighbours and with the whole plane.
    channels : sequence of str, optional
        Those that the examples were described in. By default, all.
    known : dict, optional
        A cache for this plane and these channels, so that after an edit only new cells are read.
    """
    plane = _with_channels(plane, channels)
    known = {} if known is None else known
    tiles: dict[tuple[int, ...], list[Region]] = defaultdict(list)
    for region in regions:
        if region not in known:
            z, (top, left) = widest_slice(region) if region.ndim == 3 else 0, region.origin[-2:]
            tiles[z, top // _TILE_PX, left // _TILE_PX].append(region)
    for done, ((z, *_), group) in enumerate(tiles.items()):
        report(Progress("Describing cells", done / len(tiles)))
        own = _of_solids(plane, z, group) if isinstance(plane, Volume) else _own_features(plane, group)
        known.update(zip(group, own, strict=True))
    values: FloatArray = np.zeros((0, feature_count(len(plane.channel_names))))
    if regions:
        own = np.array([known[region] for region in regions])
        values = _with_context(own, np.array([region.centre for region in regions]) * spacing_px(plane))
    return CellFeatures(
        values.astype(np.float32), tuple(channels or plane.channel_names), pixel_side_um(plane)
    )


def _with_channels(plane: Plane, wanted: Sequence[str]) -> Plane:
    """By name, or in their order where either side has no names or there is only one."""
    names, own = ([name.casefold() for name in each] for each in (wanted, plane.channel_names))
    is_unnamed = numbered_channels(len(own)) in (tuple(names), tuple(own)) or len(own) == 1
    if not names or names == own or (len(names) == len(own) and is_unnamed):
        return plane
    if set(names) <= set(own):
        return plane.with_channels([own.index(name) for name in names])
    raise CellSelError(
        f"{plane.name} has the channels {', '.join(plane.channel_names)}, but the classes were learned "
        f"from {', '.join(wanted)}."
    )


def _of_solids(volume: Volume, z: int, regions: Sequence[Region]) -> FloatArray:
    """`_own_features` of the sections in slice `z`, but with the size and the widths of the whole cells.

    So a ball has the features that it has in 2-D, and a flat or tall cell is told from it.
    """
    own = _own_features(volume.slice(z), [region.section(z) or region for region in regions])
    volumes = np.array([region.area for region in regions]) * volume.z_step_px
    # That of an ellipsoid with this section and volume.
    height = np.log(1.5 * volumes) - 2 * own[:, 0]
    own[:, 0] = np.log(np.sqrt(np.pi) * np.cbrt(3 / (4 * np.pi) * volumes))
    own[:, 1], own[:, 2] = np.maximum(own[:, 1], height), np.minimum(own[:, 2], height)
    return own


def _own_features(plane: Plane, regions: Sequence[Region]) -> FloatArray:
    """(cell, feature): those of the outline, then those of each channel."""
    from scipy.ndimage import map_coordinates

    radii = np.array([_outline_radii(region) for region in regions])
    centres = np.array([region.centre for region in regions])
    points = centres.T[..., None, None] + _DIRECTIONS[:, None, None] * _RINGS[:, None] * radii[:, None]
    first, last = (np.floor(each(points, axis=(1, 2, 3))).astype(int) for each in (np.min, np.max))
    box = Box(*first.tolist(), *(last + 2).tolist()).clipped(plane.box)
    points -= np.reshape(box.start, (2, 1, 1, 1))
    widths = np.add(*np.split(radii, 2, axis=1))
    outline = radii / radii.mean(axis=1, keepdims=True)
    areas = [region.area for region in regions]
    parts = [
        np.log(np.column_stack([np.sqrt(areas), widths.max(axis=1), widths.min(axis=1)])),
        np.sqrt(np.column_stack([_band_amplitudes(outline), np.ptp(outline, axis=1)])),
    ]
    for index, channel in enumerate(_log_channels(plane, box)):
        parts.append(_channel_features(map_coordinates(channel, points, float, order=1, mode="nearest")))
        if plane.is_rgb and index:
            # Cameras and JPEG keep little detail of colour.
            parts[-1][:, _WAVES] = 0
    return np.hstack(parts).astype(np.float32)


def _outline_radii(region: Region) -> FloatArray:
    """The length of the cell along each ray from its centre, in pixels."""
    from scipy.ndimage import map_coordinates

    reach = max(region.mask.shape) * 0.75 + 1
    points = (
        np.subtract(region.centre, region.origin)[:, None, None] + _DIRECTIONS[..., None] * _STEPS * reach
    )
    inside = map_coordinates(region.mask.astype(np.float32), points, order=1, mode="grid-constant")
    return np.asarray(np.maximum(inside.mean(axis=1) * reach, 0.5))


def _log_channels(plane: Plane, box: Box) -> Array:
    """The channels on a scale where another exposure or lamp is only a shift."""
    raw = plane.read(box)
    pixels = np.nan_to_num(raw.astype(np.float32), posinf=0, neginf=0)
    if not plane.is_rgb:
        return np.asarray(np.arcsinh(pixels))
    white = np.iinfo(raw.dtype).max if raw.dtype.kind in "ui" else 1
    density = -np.log(np.maximum(pixels, 0) / white + 0.03)
    return np.asarray(np.einsum("ac,cyx->ayx", _COLOUR_AXES, density))


def _channel_features(polar: FloatArray) -> FloatArray:
    """From (cell, ring, ray): the stain in and around each cell, then its pattern, free of contrast."""
    inside, around, near = (polar[:, rings].reshape(len(polar), -1) for rings in (_INSIDE, _AROUND, slice(9)))
    level = inside.mean(axis=1)
    outer = np.percentile(around, [10, 50, 90], axis=1)
    contrast = np.ptp(np.percentile(near, [5, 95], axis=1), axis=0) + 1e-4
    pattern = (polar - level[:, None, None]) / contrast[:, None, None]
    steps = [np.diff(pattern[:, _CORE], order, axis=1) for order in (1, 2)]
    steps += [np.diff(pattern[:, rings], 2, axis=2) for rings in (_CORE, _RIM, _AROUND)]
    paired_rings = pattern[:, _WITH_RIM].reshape(len(polar), -1, 2, _RAYS).mean(axis=2)
    return np.column_stack(
        [
            level,
            outer[1],
            *np.log([inside.std(axis=1) + 1e-3, around.std(axis=1) + 1e-3]),
            *(level - outer[:2]),
            *np.percentile(inside, [10, 50, 90], axis=1),
            *outer[::2],
            pattern[:, _WITH_RIM].mean(axis=2),
            np.sqrt(_band_amplitudes(paired_rings)).reshape(len(polar), -1),
            *(np.log(np.abs(step).mean(axis=(1, 2)) + 1e-3) for step in steps),
        ]
    )


def _band_amplitudes(rings: FloatArray) -> FloatArray:
    power = np.abs(np.fft.rfft(rings) / _RAYS) ** 2
    return np.asarray(np.sqrt(np.add.reduceat(power, _BANDS, axis=-1)))


def _with_context(own: FloatArray, centres: FloatArray) -> FloatArray:
    """Add the crowding, the neighbours' mean features, and the stain against the plane's."""
    from scipy.spatial import KDTree

    gaps, near = KDTree(centres).query(centres, list(range(1, min(_FAR + 1, len(own)) + 1)))
    # A cell's first neighbour is itself. One that is alone counts as having others some way off.
    gaps = np.maximum(gaps[:, 1 : _NEAR + 1], 1) if len(own) > 1 else 5 * np.exp(own[:, :1])
    by_channel = own[:, _OF_OUTLINE:].reshape(len(own), -1, _OF_CHANNEL)
    shared = np.column_stack([own[:, 0], own[:, 4], by_channel[..., :4].reshape(len(own), -1)])
    close = shared[near[:, : _NEAR + 1]].mean(axis=1)
    shared = np.column_stack(
        [own[:, [0, 1, 2, 4, 8]], by_channel[..., np.r_[:6, -5:0]].reshape(len(own), -1)]
    )
    tissue = shared[near].mean(axis=1)
    compared = np.column_stack([own[:, 0], by_channel[..., [0, 4, 6, 7, 8]].reshape(len(own), -1)])
    against_plane = compared - np.median(compared, axis=0)
    crowding = np.log([gaps[:, :3].mean(axis=1), gaps.mean(axis=1)])
    return np.column_stack(
        [*crowding, close[:, 0], tissue[:, :3], own, close[:, 1:], tissue[:, 3:], against_plane]
    )
