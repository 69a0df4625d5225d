"""A plane at the working scale: resized so that a typical cell has the diameter that the networks expect."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property, partial

import numpy as np
from PIL import Image

from cellsel_core.arrays import Array, BoolArray, FloatArray, Shape
from cellsel_core.geometry import Box, Region
from cellsel_core.images.formats.series import LARGE_PLANE_PIXELS
from cellsel_core.images.levels import Levels
from cellsel_core.images.no_data import either
from cellsel_core.images.noise import estimate_noise
from cellsel_core.images.plane import Plane
from cellsel_core.images.shading import Shading, estimate_shading
from cellsel_core.images.tiles import pieces
from cellsel_core.images.tissue import StoredLevel

_READ_SIDE = 2048
_SAMPLE_SIDE = 384
_SAMPLES = 25
_PYRAMID_ZOOM = 0.25


def resampled(
    image: Array, shape: Shape, span: tuple[float, float, float, float] | None = None
) -> FloatArray:
    """Resize a 2-D image, or the `span` (top, left, bottom, right) of it, without aliasing."""
    box = span and (span[1], span[0], span[3], span[2])
    source = Image.fromarray(np.ascontiguousarray(image, np.float32))
    return np.asarray(source.resize((shape[1], shape[0]), Image.Resampling.BILINEAR, box))


class WorkingPlane:
    """A plane resized by about `scale` and normalised, crop by crop. Crops agree where they overlap.

    `cell_size_px` is what the scale was chosen for, if that is known. The smallest sizes share one scale.
    """

    def __init__(self, plane: Plane, scale: float, cell_size_px: float | None = None) -> None:
        self.plane, self.scale, self.cell_size_px = plane, scale, cell_size_px
        self.shape: Shape = max(1, round(plane.shape[0] * scale)), max(1, round(plane.shape[1] * scale))
        self.box = Box.of(self.shape)
        self.zoom = self.shape[0] / plane.shape[0], self.shape[1] / plane.shape[1]
        self._is_small = math.prod(self.shape) <= _SAMPLES * _SAMPLE_SIDE**2
        self._shading = Shading(self.shape)

    def crop(self, box: Box) -> FloatArray:
        """Normalised (channel, row, column), for a box of working pixels. Where there is no data, it is 0."""
        if self._is_small:
            return self._whole_normalised[:, *box.slices].copy()
        return self.levels.apply(self._flattened(box))

    def samples(self, side: int, most: int) -> list[Box]:
        """Up to `most` squares of working pixels, spread over the plane, or over a slide's tissue."""
        return self.plane.samples(side, most, self.shape)

    def is_blank(self, box: Box) -> bool:
        """Whether a box of working pixels holds nothing but a slide's empty glass."""
        return self.plane.tissue is not None and self.plane.tissue.is_blank(self.full_box(box))

    def bare_glass(self, box: Box) -> BoolArray | None:
        """The working pixels of `box` on a slide's glass where nothing stands out; None for other images."""
        if self.plane.tissue is None:
            return None
        spans = zip(box.start, box.stop, self.zoom, strict=True)
        return self.plane.tissue.bare(*(np.arange(a, b) / zoom for a, b, zoom in spans))

    def unused(self, box: Box) -> BoolArray | None:
        """The working pixels of `box` that touch an exclusion zone or missing data; None if none does."""
        excluded = self._resized_mask(self.plane.excluded, box) if self.plane.zones else None
        return either(self.no_data(box), excluded)

    def no_data(self, box: Box) -> BoolArray | None:
        """As `unused`, without the exclusion zones."""
        if not self.plane.may_lack_data:
            return None
        return self._resized_mask(partial(self.plane.no_data, factor=self._level.factor), box, self._level)

    @property
    def levels(self) -> Levels:
        """The normalisation, measured after subtracting the uneven illumination."""
        return self._measured[0]

    @cached_property
    def _measured(self) -> tuple[Levels, float]:
        """The levels, and the background in the plane's own units."""
        crops = [self._usable(box) for box in self.samples(_SAMPLE_SIDE, _SAMPLES)]
        # A sample of a large plane is flattened alone, since its patches would take far longer to read.
        shadings = [self._whole_shading] if self._is_small else [estimate_shading(crop) for crop in crops]
        lit = np.concatenate([shading[:, ::16, ::16].mean(axis=0).ravel() for shading in shadings])
        background = float(np.median(lit[np.isfinite(lit)])) if np.isfinite(lit).any() else 0.0
        # Rounding errors are no contrast.
        noise = np.maximum(self._pixel_noise, 1e-6 * abs(background))
        flat = [crop - shading for crop, shading in zip(crops, shadings, strict=True)]
        return Levels.of(flat, is_rgb=self.plane.is_rgb, noise=noise), background

    @property
    def _pixel_noise(self) -> FloatArray:
        """Enlarging smooths the noise from pixel to pixel, and so would hide it from `Levels`."""
        return self._raw_noise * min(1.0, *self.zoom) * 0.7

    @property
    def noise(self) -> FloatArray:
        """Each channel's normalised noise: a mean of n working pixels varies by this over the root of n."""
        return self._raw_noise * math.sqrt(self.zoom[0] * self.zoom[1]) / self.levels.spread

    @property
    def exposure(self) -> tuple[float, float, float]:
        """The background and the contrast in the plane's own units, and the normalised noise."""
        levels, background = self._measured
        return background + float(levels.zero.mean()), float(levels.spread.mean()), float(self.noise.mean())

    def to_working(self, points: FloatArray) -> FloatArray:
        """Move (point, 2) rows and columns from full size to the working scale, and inside the plane."""
        return np.clip((points + 0.5) * self.zoom - 0.5, 0, np.subtract(self.shape, 1))

    def to_full(self, points: FloatArray) -> FloatArray:
        """The inverse of `to_working`."""
        return (points + 0.5) / self.zoom - 0.5

    def working_box(self, box: Box) -> Box:
        """The working pixels that cover a full-size box."""
        return _covering(box, self.zoom).clipped(self.box)

    def full_box(self, box: Box) -> Box:
        """The full-size pixels that cover a box of working pixels."""
        return _covering(box, (1 / self.zoom[0], 1 / self.zoom[1])).clipped(self.plane.box)

    def working_region(self, region: Region, within: Box) -> Region | None:
        """The part of a full-size region in `within`, at the working scale; None if it covers no pixel."""
        box = self.working_box(region.box).clipped(within)
        if box.is_empty:
            return None
        source, span = self._source(box)
        return Region.from_mask(resampled(region.mask_in(source), box.shape, span) >= 0.5, box.top, box.left)

    def mask_of(self, regions: Iterable[Region], box: Box) -> BoolArray:
        """The working pixels of `box` that any of the full-size regions covers."""
        mask = np.zeros(box.shape, bool)
        for region in regions:
            if part := self.working_region(region, box):
                part.paint(mask, box, True)
        return mask

    def _flattened(self, box: Box) -> FloatArray:
        return _with_nan(self.read(box), self.no_data(box)) - self._shading.at(box, self._usable)

    def _usable(self, box: Box) -> FloatArray:
        """In the plane's own units, with NaN for what must not affect the normalisation."""
        return _with_nan(self._whole[:, *box.slices] if self._is_small else self.read(box), self.unused(box))

    @cached_property
    def _whole(self) -> FloatArray:
        return self.read(self.box)

    @cached_property
    def _whole_shading(self) -> FloatArray:
        return self._shading.at(self.box, self._usable)

    @cached_property
    def _whole_normalised(self) -> FloatArray:
        return self.levels.apply(_with_nan(self._whole, self.no_data(self.box)) - self._whole_shading)

    @cached_property
    def _raw_noise(self) -> FloatArray:
        boxes = self.plane.samples(256, 9)
        return estimate_noise(
            [self.plane.read(box) for box in boxes], [self.plane.unused(box) for box in boxes]
        )

    @cached_property
    def _level(self) -> StoredLevel:
        """A pyramid's levels are lossy, so they serve only where the full size would take too long."""
        is_far = math.prod(self.plane.shape) > LARGE_PLANE_PIXELS and max(self.zoom) <= _PYRAMID_ZOOM
        return self.plane.level_for(1 / max(self.zoom) if is_far else 1)

    def _resized_mask(
        self, mask_of: Callable[[Box], BoolArray | None], box: Box, level: StoredLevel | None = None
    ) -> BoolArray | None:
        touching = None
        for piece in pieces(box, max(1, int(_READ_SIDE * min(self.zoom) * (level.factor if level else 1)))):
            source, span = self._source(piece, level)
            if (mask := mask_of(source)) is not None:
                touching = np.zeros(box.shape, bool) if touching is None else touching
                touching[piece.slices_in(box)] = resampled(mask, piece.shape, span) > 0
        return touching

    def _source(
        self, box: Box, level: StoredLevel | None = None
    ) -> tuple[Box, tuple[float, float, float, float]]:
        """The box of the plane, or of `level`, that resizing to `box` reads; and where `box` lies in it."""
        factor, shape, _ = level or self.plane.level_for(1)
        zoom = self.zoom[0] * factor, self.zoom[1] * factor
        source = _covering(box.grown(2), (1 / zoom[0], 1 / zoom[1])).grown(1).clipped(Box.of(shape))
        top, left, bottom, right = np.clip(
            np.divide(box, zoom * 2) - (source.top, source.left) * 2, 0, source.shape * 2
        )
        return source, (top, left, bottom, right)

    def read(self, box: Box) -> FloatArray:
        """The resized (channel, row, column) of `box`, in the plane's own units."""
        resized = np.empty((len(self.plane.channel_names), *box.shape), np.float32)
        level = self._level
        for piece in pieces(box, max(1, int(_READ_SIDE * min(self.zoom) * level.factor))):
            source, span = self._source(piece, level)
            for target, channel in zip(resized, level.read(source), strict=True):
                if channel.dtype.kind == "f" and not (finite := np.isfinite(channel)).all():
                    # Missing pixels take their neighbours' value; with none near, they stay missing.
                    total = resampled(np.where(finite, channel, 0), piece.shape, span)
                    with np.errstate(invalid="ignore", divide="ignore"):
                        target[piece.slices_in(box)] = total / resampled(finite, piece.shape, span)
                else:
                    target[piece.slices_in(box)] = resampled(channel, piece.shape, span)
        return resized


def _with_nan(image: FloatArray, mask: BoolArray | None) -> FloatArray:
    return image if mask is None else np.where(mask, np.float32(np.nan), image)


def _covering(box: Box, zoom: tuple[float, float]) -> Box:
    return Box(
        math.floor(box.top * zoom[0]),
        math.floor(box.left * zoom[1]),
        math.ceil(box.bottom * zoom[0]),
        math.ceil(box.right * zoom[1]),
    )
