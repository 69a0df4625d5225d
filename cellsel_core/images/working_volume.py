"""A volume at the working scale: normalised slices, and the coarser grid that candidates are built on."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from cellsel_core.arrays import Array, BoolArray, FloatArray, Shape
from cellsel_core.geometry import Box, Region
from cellsel_core.images.levels import Levels
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import Volume
from cellsel_core.images.working import WorkingPlane

VOXEL_SIDE = 2
"""In working pixels. The networks work at half size anyway, and it leaves an eighth of the voxels."""
_SAMPLED_SLICES = 16
_FADE_REACH = 40
"""In working pixels. A slice is no more stretched than any this near, whose blurred light it may hold."""
_DEEPEST_FADE, _SPECK_RATIO = 5, 4
_ABOVE_NOISE = 12
"""In standard deviations. A slice that holds only noise has a spread of 8."""
_NOISY, _DENOISING, _THIN_SLAB = 0.028, 1.2, 4.0
"""A stack with more noise for its contrast is blurred by this sigma, and across slabs thinner than this."""


class _Contrast(NamedTuple):
    """The levels and background of the slices at `depths`, and which of those hold most, in order."""

    depths: list[int]
    zero: FloatArray
    spreads: FloatArray
    background: float
    noise: FloatArray
    fullest: list[int]
    is_noisy: bool


class WorkingVolume:
    """A volume's slices resized by about `scale`. `shape` and `zoom` are those of the grid of voxels.

    Slices that are thinner than a voxel are averaged in slabs of `thickness`.
    """

    def __init__(self, volume: Volume, scale: float, cell_size_px: float | None = None) -> None:
        self.volume, self.scale, self.cell_size_px = volume, scale, cell_size_px
        self.thickness = min(volume.depth, max(1, round(VOXEL_SIDE / (volume.z_step_px * scale))))
        self.z_step = self.thickness * volume.z_step_px * scale
        """From one slab to the next, in working pixels."""
        self.flat_shape = WorkingPlane(volume, scale).shape
        sides = (volume.depth, self.thickness), *((side, VOXEL_SIDE) for side in self.flat_shape)
        self.shape: Shape = tuple(-(-length // step) for length, step in sides)
        self.box = Box.of(self.shape)
        self.zoom = np.array([length / step for length, step in sides]) / volume.stack_shape
        self._slabs: dict[int, WorkingPlane] = {}

    @property
    def spacing(self) -> FloatArray:
        """A voxel's sides in working pixels."""
        return np.array([self.z_step, VOXEL_SIDE, VOXEL_SIDE], float)

    def around(self, z: int) -> WorkingPlane:
        """The normalised slab that is centred on a slice."""
        return self._slab(max(0, z - (self.thickness - 1) // 2))

    def fullest_slices(self, count: int) -> list[int]:
        """A few slices that are likely to show cells in focus."""
        return self._contrast.fullest[:count]

    def crop(self, box: Box) -> tuple[FloatArray, BoolArray]:
        """Normalised (slab, channel, row, column) at the working scale, and where it has no data."""
        slabs = [self._slab(index * self.thickness) for index in range(box[0], box[3])]
        wanted = Box(*(VOXEL_SIDE * side for side in box[1:3] + box[4:]))
        flat = wanted.clipped(Box.of(self.flat_shape))
        image = np.empty((len(slabs), len(self.volume.channel_names), *wanted.shape), np.float32)
        no_data = np.zeros(box.shape, bool)
        padding = (0, 0), *((0, extra) for extra in np.subtract(wanted.shape, flat.shape))
        for index, slab in enumerate(slabs):
            image[index] = np.pad(slab.crop(flat), padding, mode="edge")
            if (missing := slab.no_data(flat)) is not None:
                no_data[index] = missing[::VOXEL_SIDE, ::VOXEL_SIDE]
        return image, no_data

    def noise(self, box: Box) -> FloatArray:
        """(slab, channel), as `WorkingPlane.noise`."""
        return np.array([self._slab(index * self.thickness).noise for index in range(box[0], box[3])])

    def fading(self, box: Box) -> FloatArray:
        """(slab, channel): the contrast that normalising made up for, as a share of the stack's greatest."""
        slabs = (self._slab(index * self.thickness) for index in range(box[0], box[3]))
        return np.asarray(
            [slab.levels.spread for slab in slabs] / self._contrast.spreads.max(axis=0), np.float32
        )

    def to_working(self, points: FloatArray) -> FloatArray:
        """Move (point, 3) coordinates from full size to the grid, and inside it."""
        return np.asarray(np.clip((points + 0.5) * self.zoom - 0.5, 0, np.subtract(self.shape, 1)))

    def full_box(self, box: Box) -> Box:
        """The full-size voxels that cover a box of the grid."""
        return _covering(box, 1 / self.zoom).clipped(Box.of(self.volume.stack_shape))

    def mask_of(self, regions: Iterable[Region], box: Box) -> BoolArray:
        """The voxels of `box` whose middle lies in any of the full-size regions."""
        mask = np.zeros(box.shape, bool)
        for region in regions:
            if not (part := _covering(region.box, self.zoom).clipped(box)).is_empty:
                limits = zip(part.slices, self.zoom, self.volume.stack_shape, region.origin, strict=True)
                middles = (
                    np.minimum((np.r_[span] + 0.5) / zoom, length - 1).astype(int) - start + 1
                    for span, zoom, length, start in limits
                )
                seen = np.pad(region.mask, 1)
                for axis, indices in enumerate(middles):
                    seen = seen.take(indices, axis, mode="clip")
                mask[part.slices_in(box)] |= seen
        return mask

    def full_region(self, values: FloatArray, box: Box) -> Region | None:
        """The full-size voxels in which `values`, which cover `box` of the grid, are above a half."""
        full = self.full_box(box)
        down, rows, columns = map(_enlarging, box.start, box.stop, full.start, full.stop, self.zoom.tolist())
        flat = rows @ values @ columns.T
        values = (down @ flat.reshape(len(flat), -1)).reshape(full.shape)
        return Region.from_mask(values > 0.5001, *full.start)

    def _slab(self, first: int) -> WorkingPlane:
        if first not in self._slabs:
            contrast = self._contrast
            slab = self._slabs[first] = self._raw_slab(first, is_noisy=contrast.is_noisy)
            spread = [np.interp(first, contrast.depths, channel) for channel in contrast.spreads.T]
            slab.fix(Levels(contrast.zero, np.array(spread, np.float32)), contrast.background, contrast.noise)
        return self._slabs[first]

    def _raw_slab(self, first: int, *, is_noisy: bool) -> "_Slab":
        volume, plane = self.volume, self.volume.slice(first)
        beside = self.thickness if is_noisy and self.z_step < _THIN_SLAB else 0
        slices = range(max(0, first - beside), min(first + self.thickness + beside, volume.depth))
        weights = np.array([1 + (first <= z < first + self.thickness) for z in slices], np.float32)

        def read(box: Box) -> Array:
            return np.tensordot(weights / weights.sum(), [volume.read_slice(z, box) for z in slices], 1)

        averaged = replace(plane, read=read) if len(slices) > 1 else plane
        return _Slab(averaged, self.scale, self.cell_size_px, _DENOISING * is_noisy)

    @cached_property
    def _contrast(self) -> _Contrast:
        volume = self.volume
        key = self.scale, volume.channel_names, volume.is_rgb, tuple(map(id, volume.zones))
        if key not in volume.contrasts:
            few = (self._raw_slab(z, is_noisy=False) for z in self._spread_evenly(7)[1:-1] or [0])
            is_noisy = min(slab.relative_noise for slab in few) > _NOISY
            volume.contrasts[key] = self._measure_contrast(is_noisy=bool(is_noisy))
        return volume.contrasts[key]  # type: ignore[no-any-return]

    def _spread_evenly(self, count: int) -> list[int]:
        """The first slices of up to `count` slabs, from the top to the bottom."""
        return sorted({round(at) * self.thickness for at in np.linspace(0, self.shape[0] - 1, count)})

    def _measure_contrast(self, *, is_noisy: bool) -> _Contrast:
        """One contrast for the whole stack, but for a signal that fades with depth.

        A slice by itself would be stretched until blurred light, or noise, looked like cells.
        """
        depths = self._spread_evenly(_SAMPLED_SLICES)
        measured = [self._raw_slab(z, is_noisy=is_noisy).statistics() for z in depths]
        zeros, own, backgrounds, noises, fullness = map(np.array, zip(*measured, strict=True))
        usual = np.nanpercentile(np.where(own >= own.max(axis=0) / _DEEPEST_FADE, own, np.nan), 75, axis=0)
        # One bright speck must not set the contrast of a stack that is full of fainter tissue.
        is_tissue = (fullness > fullness.max() / _SPECK_RATIO) & (fullness > own.mean(axis=1) / 10)
        is_tissue &= (own > _ABOVE_NOISE * np.median(noises, axis=0) * min(1, self.scale)).any(axis=1)
        if is_tissue.mean() > 0.5:
            typical = np.median(own[is_tissue], axis=0)
            usual = np.where(usual > _SPECK_RATIO * typical, typical, usual)
        reach = max(1, round(_FADE_REACH / (self.z_step * self.shape[0] / len(depths))))
        nearby = ndimage.maximum_filter1d(own, 2 * reach + 1, axis=0, mode="nearest")
        bounded = np.clip(nearby, usual / _DEEPEST_FADE, usual)
        return _Contrast(
            depths,
            np.median(zeros, axis=0),
            ndimage.uniform_filter1d(bounded, 2 * (reach // 2) + 1, axis=0, mode="nearest"),
            float(np.median(backgrounds)),
            np.median(noises, axis=0),
            [depths[at] for at in np.argsort(-fullness, kind="stable")],
            is_noisy,
        )


class _Slab(WorkingPlane):
    """The mean of a few slices, blurred by a `sigma` in working pixels."""

    def __init__(self, plane: Plane, scale: float, cell_size_px: float | None, sigma: float) -> None:
        super().__init__(plane, scale, cell_size_px)
        self._sigma = sigma

    def fix(self, levels: Levels, background: float, noise: FloatArray) -> None:
        """Take the whole stack's normalisation, and keep no pixels in memory."""
        vars(self).update(_measured=(levels, background), _raw_noise=noise)
        self._is_small = False

    @property
    def relative_noise(self) -> float:
        return float((self._pixel_noise / self.levels.spread).min())

    def statistics(self) -> tuple[FloatArray, FloatArray, float, FloatArray, float]:
        """Its own zero, spread, background and noise, and how much stands out in it."""
        levels, background = self._measured
        fullness = np.mean([np.abs(self.crop(box)).mean() for box in self.samples(256, 4)])
        return levels.zero, levels.spread, background, self._raw_noise, float(fullness * levels.spread.mean())

    @property
    def _pixel_noise(self) -> FloatArray:
        return super()._pixel_noise / (1 + self._sigma)

    def read(self, box: Box) -> FloatArray:
        if not self._sigma:
            return super().read(box)
        wide = box.grown(math.ceil(3 * self._sigma)).clipped(self.box)
        blurred = ndimage.gaussian_filter(super().read(wide), self._sigma, axes=(1, 2), truncate=3)
        return np.asarray(blurred[:, *box.slices_in(wide)])


def linear_weights(places: FloatArray, count: int, width: float = 1.0) -> FloatArray:
    """(place, sample): the matrix that interpolates `count` samples, or averages them over a `width`."""
    distances = np.abs(np.clip(places, 0, count - 1)[:, None] - np.arange(count))
    weights = np.maximum(1 - distances / max(width, 1), 0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


@lru_cache(8192)
def _enlarging(start: int, stop: int, full_start: int, full_stop: int, zoom: float) -> FloatArray:
    """`linear_weights` from a span of the grid to one at full size. Many cells share each."""
    return linear_weights((np.arange(full_start, full_stop) + 0.5) * zoom - 0.5 - start, stop - start)


def _covering(box: Box, zoom: FloatArray) -> Box:
    return Box(*map(math.floor, box.start * zoom), *map(math.ceil, box.stop * zoom))
