"""A z-stack whose cells are found and measured in three dimensions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from cellsel_core.arrays import Array, Shape
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.images.calibration import Calibration
from cellsel_core.images.no_data import NoData
from cellsel_core.images.plane import PixelSize, Plane


@dataclass(frozen=True, eq=False, kw_only=True)
class Volume(Plane):
    """A z-stack with all its channels. Slices are read on demand, so it may be larger than memory.

    Make one with `Volume.from_stack` or `read_volume`. What is flat, such as an overlay or a region, sees
    the `Plane` of its maximum projection, so `shape` is (rows, columns).

    Attributes
    ----------
    depth : int
        The number of slices.
    z_step_um : float
        The distance from one slice to the next.
    read_slice : callable
        Gives the raw values of a slice, counted from 0, in a 2-D `Box`, as (channel, row, column).
    """

    depth: int
    z_step_um: float
    read_slice: Callable[[int, Box], Array]
    contrasts: dict[object, Any] = field(default_factory=dict, repr=False)
    """The normalisation at each scale, which all the slices share."""

    @classmethod
    def from_stack(
        cls,
        voxels: Array,
        spacing_um: Sequence[float],
        *,
        axes: str = "ZYX",
        name: str = "The stack",
        channel_names: Sequence[str] | None = None,
    ) -> Volume:
        """Wrap an array, without copying it.

        Parameters
        ----------
        voxels : ndarray of real numbers
        spacing_um : (z step, pixel height, pixel width)
            In µm. It is never guessed.
        axes : str
            Z, anywhere among the axes that `Plane.from_array` takes: "ZYX", "ZCYX", "CZYX" and so on.
        name, channel_names
            As for `Plane.from_array`.

        Examples
        --------
        >>> Volume.from_stack(np.zeros((5, 30, 40)), (2.0, 0.5, 0.5)).stack_shape
        (5, 30, 40)
        """
        voxels = np.asarray(voxels)
        if axes.count("Z") != 1 or voxels.ndim != len(axes) or not voxels.size:
            raise CellSelError(
                f"{name} has the shape {voxels.shape}, which is no stack with the axes {axes}."
            )
        if np.shape(spacing_um) != (3,):
            raise CellSelError(
                f"{name} needs three spacings in µm: the z step, and a pixel's height and width."
            )
        z_step, height, width = map(float, Calibration(tuple(spacing_um)).to_um([1, 1, 1]))
        slices = [
            Plane.from_array(each, axes=axes.replace("Z", ""), name=name, channel_names=channel_names)
            for each in np.moveaxis(voxels, axes.index("Z"), 0)
        ]
        first = replace(slices[0], pixel_size=PixelSize(height, width))
        return cls.of(first, len(slices), z_step, lambda z, box: slices[z].read(box))

    @classmethod
    def of(cls, like: Plane, depth: int, z_step_um: float, read_slice: Callable[[int, Box], Array]) -> Volume:
        """A stack with the name, channels and pixel size of a plane."""
        shared: dict[str, Any] = _description(like) | {"position": like.position._replace(z=None)}
        read = partial(_projection, read_slice, depth)
        return cls(**shared, read=read, depth=depth, z_step_um=z_step_um, read_slice=read_slice)

    @property
    def stack_shape(self) -> Shape:
        """(slices, rows, columns)."""
        return self.depth, *self.shape

    @property
    def spacing_um(self) -> tuple[float, float, float]:
        """The z step, and a pixel's height and width."""
        assert self.pixel_size
        return self.z_step_um, *self.pixel_size

    @property
    def z_step_px(self) -> float:
        return self.z_step_um / math.sqrt(math.prod(self.spacing_um[1:]))

    def slice(self, z: int) -> VolumeSlice:
        """One slice, counted from 0. Marks on it teach `train` the cells of this stack."""
        if not 0 <= z < self.depth:
            raise CellSelError(f"{self.name} has no slice {z + 1}; it has {self.depth}.")
        own: dict[str, Any] = {
            "name": f"{self.name} (slice {z + 1})",
            "position": self.position._replace(z=z),
        }
        return VolumeSlice(**_description(self) | own, read=partial(self.read_slice, z), volume=self)

    def voxels(self, box: Box | None = None) -> Array:
        """The raw values in a 3-D box, by default the whole stack, as (channel, slice, row, column)."""
        first, top, left, stop, bottom, right = box or Box.of(self.stack_shape)
        return np.stack(
            [self.read_slice(z, Box(top, left, bottom, right)) for z in range(first, stop)], axis=1
        )

    def with_channels(self, indices: Sequence[int]) -> Volume:
        chosen, flat = list(indices), super().with_channels(indices)
        assert isinstance(flat, Volume)
        return (
            self if flat is self else replace(flat, read_slice=lambda z, box: self.read_slice(z, box)[chosen])
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class VolumeSlice(Plane):
    """A slice that is normalised together with the rest of its `volume`."""

    volume: Volume

    def with_channels(self, indices: Sequence[int]) -> VolumeSlice:
        flat = super().with_channels(indices)
        assert isinstance(flat, VolumeSlice)
        return self if flat is self else replace(flat, volume=self.volume.with_channels(indices))

    @property
    def whole(self) -> Volume:
        """The volume, with the channel names and exclusion zones that this slice has been given."""
        return replace(self.volume, channel_names=self.channel_names, zones=self.zones)


def full_shape(plane: Plane) -> Shape:
    """The shape that a plane's cells lie in, which for a volume has its slices too."""
    return plane.stack_shape if isinstance(plane, Volume) else plane.shape


def spacing_px(plane: Plane) -> tuple[float, ...]:
    """The step along each axis of `full_shape`, in pixels."""
    return (plane.z_step_px, 1.0, 1.0) if isinstance(plane, Volume) else (1.0, 1.0)


def spacing_um(plane: Plane) -> tuple[float, ...] | None:
    """The same in µm, if it is known."""
    return plane.spacing_um if isinstance(plane, Volume) else plane.pixel_size


def values_in(plane: Plane, box: Box) -> Array:
    """The raw values of each channel, in a box of `full_shape`."""
    return plane.voxels(box) if isinstance(plane, Volume) else plane.read(box)


def _description(plane: Plane) -> dict[str, Any]:
    """The fields of a plane that do not depend on its pixels."""
    own = "read", "pyramid", "tissue", "imported_map", "_read_all_channels", "_pyramid_of_all_channels"
    kept = {each.name: getattr(plane, each.name) for each in fields(Plane) if each.name not in own}
    # In a stack, a lit disc is an embryo or a spheroid.
    return kept | {"_no_data": NoData(may_be_eyepiece=False)}


def _projection(read_slice: Callable[[int, Box], Array], depth: int, box: Box) -> Array:
    return np.asarray(reduce(np.fmax, (read_slice(z, box) for z in range(depth))))
