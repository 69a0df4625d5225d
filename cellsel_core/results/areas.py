"""Named regions and exclusion zones, held as polygons and runs because a slide's mask is too large."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cellsel_core.arrays import Array, BoolArray
from cellsel_core.errors import CellSelError
from cellsel_core.files.annotations import Backdrop, NamedOutline
from cellsel_core.files.regions import read_regions
from cellsel_core.geometry import Box
from cellsel_core.images.plane import Plane
from cellsel_core.images.tiles import pieces
from cellsel_core.measure.bands import bands
from cellsel_core.measure.outlines import Rings, fill
from cellsel_core.measure.runs import count_up

_PIECE_SIDE = 2048

Ring = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Area:
    """A named region or exclusion zone. Areas with the same name form one region.

    `rings` are polygons of (row, column) points on pixel corners, filled by the even-odd rule.
    """

    name: str
    rings: tuple[Ring, ...]
    excluded: bool = False

    @classmethod
    def of(cls, name: str, rings: Iterable[ArrayLike], excluded: bool = False) -> Area:
        corners = (np.asarray(ring, float).reshape(-1, 2).tolist() for ring in rings)
        return cls(name, tuple(tuple(map(tuple, ring)) for ring in corners), excluded)

    @property
    def outline(self) -> NamedOutline:
        """The area as it is written to a file."""
        return NamedOutline(self.name, self.rings, self.excluded)

    def to_json(self) -> dict[str, Any]:
        rings = [[list(corner) for corner in ring] for ring in self.rings]
        return {"name": self.name, "rings": rings, "excluded": self.excluded}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Area:
        return cls.of(data["name"], data["rings"], data["excluded"])


def read_areas(path: Path, backdrop: Backdrop, *, excluded: bool = False) -> list[Area]:
    """Read a plane's areas from ROIs, GeoJSON or a label image, as `read_regions` does."""
    found = [each for each in read_regions(path, backdrop) if backdrop.shows(each.place)]
    if not (found or excluded):
        raise CellSelError(f"{path} outlines no region on {backdrop.plane.name}.")
    return [Area.of(each.name, each.rings, excluded or each.excluded) for each in found]


def with_exclusion_zones(plane: Plane, areas: Iterable[Area]) -> Plane:
    """Attach the exclusion zones among `areas` to the plane, so that segmentation ignores them."""
    zones = [area for area in areas if area.excluded]
    return plane.excluding([RunLengthMask.of(zones, plane)]) if zones else plane


@dataclass(frozen=True, eq=False)
class RunLengthMask:
    """A run-length encoded mask. `bounds` are the flat indices at which runs start and stop, in turn."""

    bounds: Array
    width: int

    @classmethod
    def of(cls, areas: Sequence[Area], plane: Plane) -> RunLengthMask:
        """Rasterise the union of `areas`. One that lies wholly outside the plane is an error."""
        runs = fill(Rings.of([area.rings for area in areas]), plane.box)
        if outside := sorted(set(range(len(areas))) - set(runs.owner.tolist())):
            raise CellSelError(
                f"The region '{areas[outside[0]].name}' holds no pixel of {plane.name}, which is "
                f"{plane.shape[1]} x {plane.shape[0]}."
            )
        width = plane.shape[1]
        starts, stops = np.sort(runs.row * width + runs.start), np.sort(runs.row * width + runs.stop)
        places = np.union1d(starts, stops)
        depth = np.searchsorted(starts, places, "right") - np.searchsorted(stops, places, "right")
        return cls(_changes(places, depth > 0), width)

    @classmethod
    def whole(cls, plane: Plane) -> RunLengthMask:
        return cls(np.array([0, plane.shape[0] * plane.shape[1]]), plane.shape[1])

    @classmethod
    def without_data(cls, plane: Plane) -> RunLengthMask:
        width, parts = plane.shape[1], [np.zeros(0, np.int64)]
        for band, _ in bands(plane.shape) if plane.may_lack_data else ():
            if (mask := _no_data_in(plane, band)) is not None:
                parts.append(
                    np.flatnonzero(np.diff(mask.ravel(), prepend=False, append=False)) + band.top * width
                )
        return cls._of_runs(parts, width)

    @classmethod
    def of_glass(cls, plane: Plane) -> RunLengthMask:
        """A slide's empty glass. Other images have none."""
        width, parts = plane.shape[1], [np.zeros(0, np.int64)]
        if plane.tissue:
            glass, tops, lefts = plane.tissue.glass()
            for top, bottom, blocks in zip(tops, tops[1:], glass, strict=False):
                columns = lefts[np.diff(blocks, prepend=False, append=False)]
                parts.append((np.arange(top, bottom)[:, None] * width + columns).ravel())
        return cls._of_runs(parts, width)

    @classmethod
    def _of_runs(cls, parts: Sequence[Array], width: int) -> RunLengthMask:
        # A run that goes on into the next part stops and starts at one place.
        places, times = np.unique(np.concatenate(parts), return_counts=True)
        return cls(places[times % 2 == 1], width)

    @property
    def area(self) -> int:
        return int((self.bounds[1::2] - self.bounds[::2]).sum())

    def without(self, other: RunLengthMask) -> RunLengthMask:
        places = np.union1d(self.bounds, other.bounds)
        return RunLengthMask(_changes(places, self._has(places) & ~other._has(places)), self.width)

    def holding(self, points: Array) -> BoolArray:
        """Whether each of the (n, 2) `points` lies in the mask. It reaches through all slices of (n, 3)."""
        rows, columns = np.floor(points[:, -2:] + 0.5).astype(np.int64).T
        return self._has(rows * self.width + columns)

    def mask_in(self, box: Box) -> BoolArray:
        """The dense mask within a box."""
        starts = np.arange(box.top, box.bottom) * self.width + box.left
        first, end = np.searchsorted(self.bounds, (starts, starts + box.shape[1] - 1), "right")
        flips = np.zeros(box.shape, bool)
        flips[:, :1] = first[:, None] % 2
        row, step = count_up(np.maximum(end - first, 0))
        flips[row, self.bounds[first[row] + step] - starts[row]] = True
        return np.logical_xor.accumulate(flips, axis=1)

    def _has(self, places: Array) -> BoolArray:
        return np.asarray(np.searchsorted(self.bounds, places, "right") % 2 == 1)


@dataclass(frozen=True, eq=False)
class Coverage:
    """Where cells are counted: in the `regions`, or else the whole plane, less the exclusion zones.

    Pixels with `no_data`, and a slide's glass, add to neither the area nor the background, but a cell centred
    on one still counts.
    """

    counted: RunLengthMask
    regions: Mapping[str, RunLengthMask]
    plane: Plane

    @classmethod
    def of(cls, areas: Sequence[Area], plane: Plane) -> Coverage:
        zones = RunLengthMask.of([area for area in areas if area.excluded], plane)
        wanted = [area for area in areas if not area.excluded]
        by_name: dict[str, list[Area]] = {}
        for area in wanted:
            by_name.setdefault(" ".join(area.name.split()).casefold(), []).append(area)
        regions = {
            " ".join(parts[0].name.split()): RunLengthMask.of(parts, plane).without(zones)
            for parts in by_name.values()
        }
        counted = (RunLengthMask.of(wanted, plane) if wanted else RunLengthMask.whole(plane)).without(zones)
        return cls(counted, regions, plane)

    @cached_property
    def no_data(self) -> RunLengthMask:
        return RunLengthMask.without_data(self.plane)

    def on_specimen(self, pixels: RunLengthMask) -> RunLengthMask:
        """Those of `pixels` that hold data and are not glass."""
        return pixels.without(self.no_data).without(self.glass)

    @cached_property
    def glass(self) -> RunLengthMask:
        return RunLengthMask.of_glass(self.plane)


def _no_data_in(plane: Plane, band: Box) -> BoolArray | None:
    """As `Plane.no_data`, without reading a slide's glass."""
    if plane.tissue is None:
        return plane.no_data(band)
    mask = None
    for piece in pieces(band, _PIECE_SIDE):
        if not plane.tissue.is_blank(piece) and (part := plane.no_data(piece)) is not None:
            mask = np.zeros(band.shape, bool) if mask is None else mask
            mask[piece.slices_in(band)] = part
    return mask


def _changes(places: Array, inside: BoolArray) -> Array:
    return np.asarray(places[np.diff(inside, prepend=False)])
