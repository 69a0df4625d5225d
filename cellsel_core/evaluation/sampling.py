"""Small patches, drawn at random from every plane of a dataset, in the order in which they are checked.

This is sequential Poisson sampling. The planes are cut into patches, and each gets a rank: a
uniform random number over its rate. However many have been checked from the front, they are a sample without
replacement, in which a patch's chance is its rate times the rank of the first one that is unchecked. The same
holds among the patches of any one condition, and after planes have been added or removed.
"""

from __future__ import annotations

import heapq
import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cellsel_core.arrays import FloatArray, Shape
from cellsel_core.geometry import Box, median_diameter
from cellsel_core.marks import Marks

MAX_PATCHES = 1000
_MAX_CELLS = 6
"""In a patch. Errors come in clusters, so many small patches tell more than a few large ones."""
_SIZE_WITHOUT_CELLS_PX = 20.0
_SIDES_IN_CELLS = 2, 32
"""The limits of a patch's side. Smaller, it holds few whole cells; larger, they are small on the screen."""


class CountedPlane(NamedTuple):
    """A plane to draw patches from. `centres` are its cells' (n, 2) rows and columns.

    `signature` changes whenever the counted area does. `is_counted` says whether a box overlaps that area.
    """

    shape: Shape
    centres: FloatArray
    condition: str = ""
    signature: str = ""
    is_counted: Callable[[Box], bool] = lambda box: True


class SamplingFrame(NamedTuple):
    """How many patches a plane was cut into, and their summed size."""

    signature: str
    patches: int
    size: float


class Patch(NamedTuple):
    """One sampling unit: a box in the plane with the key `plane`.

    `size` is its found cells, plus those expected in its area at the mean density (at least one), since
    errors lie both where cells were found and where none were. `rate`, to which its chance of being drawn is
    proportional, is the size, raised in a small condition.
    """

    rank: float
    number: int
    plane: str
    box: Box
    size: float
    rate: float


@dataclass(frozen=True)
class Sample:
    """The `patches` that rank below `horizon`, in order, and the checked ones' marks by patch number."""

    seed: int
    cell_size_px: float
    frames: Mapping[str, SamplingFrame] = field(default_factory=dict)
    patches: Sequence[Patch] = ()
    horizon: float = math.inf
    numbers_used: int = 0
    truths: Mapping[int, Marks] = field(default_factory=dict)

    def covering(self, planes: Mapping[str, CountedPlane], most: int = MAX_PATCHES) -> Sample:
        """Add patches from the `planes` that are new or have a new signature; keep the first `most`."""
        changed = {
            key: plane
            for key, plane in planes.items()
            if key not in self.frames or self.frames[key].signature != plane.signature
        }
        if not changed:
            return self
        area = sum(math.prod(plane.shape) for plane in planes.values())
        density = max(1, sum(len(plane.centres) for plane in planes.values())) / area
        sides = _side_limits(density, self.cell_size_px)
        weights = _condition_weights(planes.values(), density)
        frames = dict(self.frames)
        patches = [patch for patch in self.patches if patch.plane not in changed]
        for key, plane in changed.items():
            sizes = {
                box: cells + max(1, density * math.prod(box.shape)) for box, cells in _cut(plane, *sides)
            }
            frames[key] = SamplingFrame(plane.signature, len(sizes), sum(sizes.values()))
            draws = np.random.default_rng([self.seed, zlib.crc32(key.encode(errors="replace"))])
            for (box, size), draw in zip(sizes.items(), draws.random(len(sizes)).tolist(), strict=True):
                rate = size * weights[plane.condition]
                if draw / rate < self.horizon:
                    patches.append(Patch(draw / rate, 0, key, box, size, rate))
        patches = heapq.nsmallest(most + 1, patches)
        horizon = patches.pop().rank if len(patches) > most else self.horizon
        used = self.numbers_used
        for index, patch in enumerate(patches):
            if not patch.number:
                patches[index] = patch._replace(number=(used := used + 1))
        return replace(self, frames=frames, patches=tuple(patches), horizon=horizon, numbers_used=used)

    def checked(self, planes: Collection[str]) -> tuple[list[Patch], float]:
        """The patches of `planes` before the first unchecked one, and that one's rank.

        A skipped patch ends the sample, since leaving out the hard ones would bias it.
        """
        patches: list[Patch] = []
        for patch in self.patches:
            if patch.plane in planes:
                if patch.number not in self.truths:
                    return patches, patch.rank
                patches.append(patch)
        return patches, self.horizon

    def unchecked(self, planes: Collection[str]) -> Iterator[Patch]:
        return (each for each in self.patches if each.plane in planes and each.number not in self.truths)

    def to_json(self) -> dict[str, Any]:
        """Everything but `truths`, which are stored as marks."""
        horizon = self.horizon if math.isfinite(self.horizon) else None
        return {name: value for name, value in vars(self).items() if name != "truths"} | {"horizon": horizon}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Sample:
        return cls(
            int(data["seed"]),
            float(data["cell_size_px"]),
            {
                key: SamplingFrame(str(text), int(count), float(size))
                for key, (text, count, size) in data["frames"].items()
            },
            tuple(
                Patch(float(rank), int(number), str(plane), Box(*map(int, box)), float(size), float(rate))
                for rank, number, plane, box, size, rate in data["patches"]
            ),
            math.inf if data["horizon"] is None else float(data["horizon"]),
            int(data["numbers_used"]),
        )


class Check(NamedTuple):
    """A sample, and its names for a run's images, which stay the same when the files are moved."""

    sample: Sample
    image_names: Mapping[Path, str]


def typical_diameter_px(areas: FloatArray) -> float:
    """The diameter of the median cell, from their areas in pixels."""
    return median_diameter(areas) if len(areas) else _SIZE_WITHOUT_CELLS_PX


def _side_limits(density: float, cell_size_px: float) -> tuple[float, float]:
    """The least and greatest side of a patch, in pixels.

    Where cells are dense, even a patch with none found is small: it may be full of missed ones.
    """
    least, greatest = (side * cell_size_px for side in _SIDES_IN_CELLS)
    return least, min(max(math.sqrt(_MAX_CELLS / density), 1.5 * least), greatest)


def _condition_weights(planes: Collection[CountedPlane], density: float) -> dict[str, float]:
    """Weights that share patches among conditions by the square root of their size (power allocation)."""
    sizes: dict[str, float] = defaultdict(float)
    for plane in planes:
        sizes[plane.condition] += len(plane.centres) + density * math.prod(plane.shape)
    mean = sum(sizes.values()) / len(sizes)
    return {condition: math.sqrt(mean / size) for condition, size in sizes.items()}


def _cut(plane: CountedPlane, least: float, greatest: float) -> Iterator[tuple[Box, int]]:
    """Tile the counted area with a grid, halving crowded boxes. Yields each box and its number of cells."""
    rows, columns = (
        np.linspace(0, length, math.ceil(length / greatest) + 1).round().astype(int).tolist()
        for length in plane.shape
    )
    bands = {
        (top, bottom): plane.centres[Box(top, 0, bottom, plane.shape[1]).holding(plane.centres)]
        for top, bottom in pairwise(rows)
    }
    for ((top, bottom), band), (left, right) in product(bands.items(), pairwise(columns)):
        waiting = [(Box(top, left, bottom, right), band)]
        while waiting:
            box, centres = waiting.pop()
            centres = centres[box.holding(centres)]
            if len(centres) > _MAX_CELLS and max(box.shape) >= 1.5 * least:
                waiting += ((half, centres) for half in _halves(box))
            elif plane.is_counted(box):
                yield box, len(centres)


def _halves(box: Box) -> tuple[Box, Box]:
    row, column = (box.top + box.bottom) // 2, (box.left + box.right) // 2
    if box.shape[0] > box.shape[1]:
        return Box(*box.start, row, box.right), Box(row, box.left, *box.stop)
    return Box(*box.start, box.bottom, column), Box(box.top, column, *box.stop)
