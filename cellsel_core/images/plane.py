"""One 2-D picture with its channels and calibration."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from cellsel_core.arrays import Array, BoolArray, Shape
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.images.no_data import NoData, either
from cellsel_core.images.tiles import samples
from cellsel_core.images.tissue import StoredLevel, Tissue

RGB_NAMES = ("red", "green", "blue")


class PixelSize(NamedTuple):
    """The spacing of a plane's rows and columns. `Calibration` adds depth and time."""

    height_um: float
    width_um: float


class Position(NamedTuple):
    """Where a plane lies in its file, counted from 0. `z` is None for a projection."""

    series: int = 0
    z: int | None = 0
    t: int = 0


class Zone(Protocol):
    """A set of pixels, such as a `Region`."""

    def mask_in(self, box: Box, /) -> BoolArray: ...


def numbered_channels(count: int) -> tuple[str, ...]:
    """The names of channels that their file does not name."""
    return tuple(str(number) for number in range(1, count + 1))


@dataclass(frozen=True, eq=False)
class Plane:
    """One 2-D image with all its channels. Pixels are read on demand, so it may be larger than memory.

    Make one with `Plane.from_array`, `read_plane` or `ImageFile.planes`. A copy made by `replace` must have
    the same pixels, since it shares the cached mask of those that hold no data.

    Attributes
    ----------
    name : str
        What messages call it.
    shape : (rows, columns)
    read : callable
        Gives the raw values in a `Box` inside the plane, as (channel, row, column).
    pixel_size : PixelSize or None
        In µm, if known.
    imported_map : Plane or None
        A probability map of the same shape from another program, with a channel for each class.
    nuclear_channel : int or None
        The index of the channel that shows the nuclei of the cells in the other channels.
    zones : tuple
        The user's exclusion zones.
    pyramid : tuple of StoredLevel
        The smaller copies that the file holds.
    tissue : Tissue or None
        Where a slide has tissue, and where empty glass. None for other images.
    """

    name: str
    shape: Shape
    channel_names: tuple[str, ...]
    read: Callable[[Box], Array]
    is_rgb: bool = False
    pixel_size: PixelSize | None = None
    position: Position = Position()  # noqa: RUF009 (immutable)
    imported_map: Plane | None = None
    nuclear_channel: int | None = None
    zones: tuple[Zone, ...] = ()
    pyramid: tuple[StoredLevel, ...] = ()
    tissue: Tissue | None = None
    _no_data: NoData = field(default_factory=NoData, repr=False)
    _read_all_channels: Callable[[Box], Array] | None = field(default=None, repr=False)
    _pyramid_of_all_channels: tuple[StoredLevel, ...] = field(default=(), repr=False)

    @classmethod
    def from_array(
        cls,
        pixels: Array,
        *,
        axes: str = "YX",
        name: str = "The image",
        channel_names: Sequence[str] | None = None,
        pixel_size: PixelSize | None = None,
    ) -> Plane:
        """Wrap an array, without copying it.

        Parameters
        ----------
        pixels : ndarray of real numbers
        axes : {"YX", "CYX", "YXC", "YXS"}
            The order of the axes; YXS is RGB. It is never guessed from the shape.
        name : str
            What messages call the image.
        channel_names : sequence of str, optional
            By default "1", "2" and so on, or the colours of an RGB image.
        pixel_size : PixelSize, optional
            A pixel's height and width in µm.

        Examples
        --------
        >>> Plane.from_array(np.zeros((2, 30, 40)), axes="CYX", channel_names=["DAPI", "Ki67"]).shape
        (30, 40)
        """
        pixels = np.asarray(pixels)
        if axes not in ("YX", "CYX", "YXC", "YXS") or pixels.ndim != len(axes):
            raise CellSelError(
                f"{name} has the shape {pixels.shape}, which does not fit the axes {axes}: "
                "give Plane.from_array the axes YX, CYX, YXC, or YXS for RGB."
            )
        if pixels.dtype.kind not in "buif" or not pixels.size:
            raise CellSelError(f"{name} holds no real numbers (shape {pixels.shape}, type {pixels.dtype}).")
        stack = pixels[None] if axes == "YX" else pixels if axes == "CYX" else np.moveaxis(pixels, -1, 0)
        is_rgb = axes == "YXS"
        names = tuple(channel_names or (RGB_NAMES if is_rgb else numbered_channels(len(stack))))
        if len(names) != len(stack):
            raise CellSelError(
                f"{name} has {len(stack)} channels, not the {len(names)} of {', '.join(names)}."
            )
        return cls(name, stack.shape[1:], names, lambda box: stack[:, *box.slices], is_rgb, pixel_size)

    @property
    def box(self) -> Box:
        return Box.of(self.shape)

    def pixels(self) -> Array:
        """The whole plane, as (channel, row, column)."""
        return self.read(self.box)

    @property
    def may_lack_data(self) -> bool:
        """False if `no_data` is None for every box."""
        return self._no_data.is_possible(self._read_all_channels or self.read, self.shape)

    def no_data(self, box: Box, factor: float = 1) -> BoolArray | None:
        """True where a pixel of `box` holds no data, such as padding or NaN; None if all hold some.

        In a large plane, the box may lie in the level of the pyramid that has `factor`.
        """
        levels = self._pyramid_of_all_channels or self.pyramid
        level = next((each for each in levels if each.factor == factor), None)
        return self._no_data.mask(self._read_all_channels or self.read, self.shape, box, level)

    def unused(self, box: Box) -> BoolArray | None:
        """True where a pixel of `box` holds no data or lies in an exclusion zone; None if none does."""
        return either(self.no_data(box), self.excluded(box))

    def excluded(self, box: Box) -> BoolArray | None:
        """True where a pixel of `box` lies in an exclusion zone; None if none does."""
        mask = None
        for zone in self.zones:
            if (inside := zone.mask_in(box)).any():
                mask = either(mask, inside)
        return mask

    def level_for(self, factor: float) -> StoredLevel:
        """The smallest stored copy that is shrunk by no more than `factor`; at worst, the plane itself."""
        fine_enough = (level for level in self.pyramid if level.factor <= factor * 1.01)
        return max(fine_enough, key=lambda level: level.factor, default=StoredLevel(1, self.shape, self.read))

    def samples(self, side: int, most: int, shape: Shape | None = None) -> list[Box]:
        """Up to `most` squares, spread over the plane or over a slide's tissue, after resizing to `shape`."""
        shape = shape or self.shape
        boxes, zoom = samples(shape, side, most), shape[0] / self.shape[0]
        if self.tissue is None or boxes == [Box.of(shape)]:
            return boxes
        centres = self.tissue.centres(side / zoom, most) * zoom
        corners = np.clip(centres - side / 2, 0, np.maximum(np.subtract(shape, side), 0)).astype(int).tolist()
        return [Box.of((side, side)).moved(*corner).clipped(Box.of(shape)) for corner in corners] or boxes

    def excluding(self, zones: Iterable[Zone]) -> Plane:
        """The plane with more exclusion zones."""
        return replace(self, zones=(*self.zones, *zones))

    def channel_index(self, channel: str | int) -> int:
        """Find a channel by its name, in any letter case, or by its number from 1."""
        wanted = str(channel).strip().casefold()
        named = [index for index, name in enumerate(self.channel_names) if name.casefold() == wanted]
        if len(named) == 1:
            return named[0]
        if wanted.isdecimal() and 1 <= int(wanted) <= len(self.channel_names):
            return int(wanted) - 1
        problem = "several channels named" if named else "no channel"
        raise CellSelError(
            f"{self.name} has {problem} '{channel}'; its channels are {', '.join(self.channel_names)}."
        )

    def with_channels(self, indices: Sequence[int]) -> Plane:
        """The plane with only these channels, counted from 0, in this order."""
        chosen = list(indices)
        if chosen == list(range(len(self.channel_names))):
            return self
        names = tuple(self.channel_names[index] for index in chosen)

        def of_chosen(read: Callable[[Box], Array]) -> Callable[[Box], Array]:
            return lambda box: read(box)[chosen]

        return replace(
            self,
            channel_names=names,
            read=of_chosen(self.read),
            pyramid=tuple(level._replace(read=of_chosen(level.read)) for level in self.pyramid),
            is_rgb=False,
            nuclear_channel=None,
            _read_all_channels=self._read_all_channels or self.read,
            _pyramid_of_all_channels=self._pyramid_of_all_channels or self.pyramid,
        )
