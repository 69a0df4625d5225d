"""Check the count: draw random patches from a run, and estimate the true count from the checked ones."""

from __future__ import annotations

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cellsel_core.arrays import Array, Shape
from cellsel_core.cells import Cell, Cells
from cellsel_core.errors import CellSelError
from cellsel_core.evaluation.estimating import Difference, Estimate, PlaneCount, differences_in_bias
from cellsel_core.evaluation.patch_counts import (
    PatchCount,
    cells_near,
    count_patch,
    likely_outlines,
    true_cells,
)
from cellsel_core.evaluation.sampling import MAX_PATCHES, CountedPlane, Patch, Sample, typical_diameter_px
from cellsel_core.geometry import Box, Region
from cellsel_core.images.stamps import file_stamp
from cellsel_core.marks import Marks
from cellsel_core.results.areas import Area, Coverage
from cellsel_core.results.experiment import PlaneEntry, Results
from cellsel_core.results.measuring import filter_cells
from cellsel_core.results.settings import ResultSettings

NO_CONDITION = "(no condition)"


@dataclass(frozen=True)
class CountCheck:
    """The estimates for all images and, if there are several, for each condition.

    `waiting` patches are checked but not yet used, because one that was drawn before them is unchecked.
    """

    whole: Estimate
    conditions: Mapping[str, Estimate]
    differences: Sequence[Difference]
    waiting: int


class _MeasuredPlane(NamedTuple):
    entry: PlaneEntry
    found: PlaneCount
    shape: Shape
    areas: list[Area]

    @property
    def signature(self) -> str:
        areas = [(area.rings, area.excluded) for area in self.areas]
        return str(zlib.crc32(json.dumps([self.shape, areas]).encode()))


class Checker:
    """Draws and evaluates patches for the planes that were measured. Reading them may take a while.

    `image_names` are as in `Check`.
    """

    def __init__(self, results: Results, image_names: Mapping[Path, str]) -> None:
        self._results = results
        self._planes: dict[str, _MeasuredPlane] = {}
        self.conditions: dict[str, set[str]] = defaultdict(set)
        """The keys of each condition's planes."""
        for entry in results.entries:
            if entry.record and entry.position and entry.path in image_names and entry.reading.z != "3d":
                measured, (shape, areas) = entry.record.measured(), entry.record.extent()
                facts, key = measured.info, "/".join(map(str, (image_names[entry.path], *entry.position)))
                count = PlaneCount(len(measured.cells["cell"]), facts.count_before_corrections)
                self._planes[key] = _MeasuredPlane(entry, count, shape, areas)
                self.conditions[entry.condition or NO_CONDITION].add(key)

    def planes(self, condition: str | None = None) -> set[str]:
        """The keys of one condition's planes, or of all."""
        return set(self._planes if condition is None else self.conditions.get(condition, ()))

    def entry_of(self, patch: Patch) -> PlaneEntry:
        return self._planes[patch.plane].entry

    def drawn(self, seed: int) -> Sample:
        """Draw a new sample of patches."""
        if not self._planes:
            raise CellSelError("No image could be measured, so there is no count to check.")
        areas = np.concatenate([columns[:, 2] for columns in self._cells.values()])
        return self.completed(Sample(seed, typical_diameter_px(areas)))

    def completed(self, sample: Sample) -> Sample:
        """Extend a sample to the images that were added, or whose regions changed, since it was drawn."""
        frames = sample.frames
        if all(
            key in frames and frames[key].signature == each.signature for key, each in self._planes.items()
        ):
            return sample
        return sample.covering({key: self._to_draw_from(key) for key in self._planes})

    def check(self, sample: Sample) -> CountCheck:
        """Estimate the true counts from a sample that `completed` has brought up to date."""
        by_plane: dict[str, list[Patch]] = defaultdict(list)
        for patch in sample.patches:
            if patch.number in sample.truths and patch.plane in self._planes:
                by_plane[patch.plane].append(patch)
        counts: dict[int, PatchCount] = {}
        for key, patches in by_plane.items():
            entry, results = self._planes[key].entry, self._results
            assert entry.record
            truths = tuple((patch.box, sample.truths[patch.number]) for patch in patches)
            rules = results.kinds[0], results.settings.for_measuring(), sample.cell_size_px
            counted = _counts(entry, file_stamp(entry.record.path), truths, *rules)
            counts.update(zip((patch.number for patch in patches), counted, strict=True))

        def estimate(keys: Iterable[str]) -> Estimate:
            return Estimate.of(sample, {key: self._planes[key].found for key in keys}, counts)

        whole = estimate(self._planes)
        conditions = {name: estimate(keys) for name, keys in self.conditions.items()}
        conditions = conditions if len(conditions) > 1 else {}
        return CountCheck(whole, conditions, differences_in_bias(conditions), len(counts) - whole.patches)

    @cached_property
    def _cells(self) -> dict[str, Array]:
        """For each plane, its cells' rows, columns and areas."""
        cells = {}
        for key, plane in self._planes.items():
            assert plane.entry.record
            table = plane.entry.record.measured().cells
            cells[key] = np.column_stack([table["y_px"] - 0.5, table["x_px"] - 0.5, table["area_px"]])
        return cells

    def _to_draw_from(self, key: str) -> CountedPlane:
        entry, _, shape, areas = measured = self._planes[key]
        whole = CountedPlane(shape, self._cells[key][:, :2], entry.condition, measured.signature)
        if not areas:
            return whole
        with entry.opened() as plane:
            counted = Coverage.of(areas, plane).counted
        return whole._replace(is_counted=lambda box: bool(counted.mask_in(box).any()))


@lru_cache(maxsize=MAX_PATCHES)
def _counts(
    entry: PlaneEntry,
    _record_stamp: str,
    truths: tuple[tuple[Box, Marks], ...],
    kind: str,
    settings: ResultSettings,
    cell_size_px: float,
) -> list[PatchCount]:
    """Compare true and found cells in a plane's patches, under the same region, edge and size rules.

    Cached, or every checked image would be opened again after each patch and each edit.
    """
    assert entry.record
    stored, (shape, areas) = entry.record.found(kind), entry.record.extent()
    cells = stored.cells if stored.uncorrected is None else stored.uncorrected
    models = [cell.region for cell in cells]
    uncounted = {each.name for each in entry.record.measured().classes(kind) if not each.is_counted}
    left_out = [cell.region for cell in cells if cell.class_name in uncounted]
    with entry.opened() as plane:
        coverage, counts = Coverage.of(areas, plane), []

        def counted(cells: Sequence[Region], outlines: Sequence[Region]) -> list[Region]:
            numbered = Cells(shape, tuple(Cell(*each) for each in enumerate(outlines, start=1)))
            # A patch is checked for cells, not for classes: a cell has the class of the model's under it.
            is_counted = [not any(each.holds(*own.centre) for each in left_out) for own in outlines]
            is_kept = filter_cells(numbered, plane, coverage, settings)[1] & np.array(is_counted, bool)
            return list(compress(cells, is_kept))

        for box, truth in truths:
            found = cells_near(box, models)
            true = counted(true_cells(truth), likely_outlines(truth, found, cell_size_px, plane.box))
            counts.append(count_patch(box, counted(found, found), true))
    return counts


@lru_cache(maxsize=1)
def count_check(results: Results) -> CountCheck | None:
    """The check of these results, or None if no patch has been checked."""
    if results.check is None or not results.check.sample.truths:
        return None
    checker = Checker(results, results.check.image_names)
    check = checker.check(checker.completed(results.check.sample))
    return check if check.whole.patches or check.waiting else None
