"""The outlines that a plane's cells nearly had. In a movie, the frames before and after decide."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import logit

from cellsel_core.arrays import NONE, BoolArray, FloatArray, IntArray
from cellsel_core.cells import Cell, Cells
from cellsel_core.geometry import Box, Region
from cellsel_core.maps.full_size import full_size_regions
from cellsel_core.maps.maps import TYPICAL_AREA
from cellsel_core.segmentation.faint import faint_traces
from cellsel_core.segmentation.selection.dynamic import select_best

if TYPE_CHECKING:
    from cellsel_core.images.tiles import Tile
    from cellsel_core.segmentation.analysis import Analysis, ScoredRegion

_LOWEST_SCORE = -1.5
_PIECE_BONUS = 3.0
_LARGEST_PIECE = 0.8
_SMALLEST_PIECE = 0.1 * TYPICAL_AREA
_LEAST_CHANCE, _CHANCE_OF_TRACE = 0.05, 0.1
"""Of a near miss, and of a faint trace at full height."""
_SAME_CENTRE = 3.0
"""In working pixels."""


class Candidates(NamedTuple):
    """A plane's own cells, then their rivals. Each has log odds, and the row of the one that contains it."""

    cells: Cells
    scores: FloatArray
    within: IntArray


class _Selected(NamedTuple):
    """A selected node, in working pixels. `pieces` has each piece's pixels and score."""

    centre: FloatArray
    score: float
    pieces: list[tuple[IntArray, float]]
    merger: tuple[int, int] | None
    merger_score: float


class RivalSearch:
    """Collects each cell's best split, its best merger with neighbours, near misses and faint traces.

    Pieces and mergers are made of the final cells' own pixels, so that no choice among them can overlap.
    """

    def __init__(self) -> None:
        self._selected: list[_Selected] = []
        self._missed: list[ScoredRegion] = []
        self._analysis: Analysis | None = None

    def search(self, analysis: Analysis, tile: Tile) -> None:
        """Call it while the tile's scores are still kept."""
        from cellsel_core.segmentation.alternatives import near_misses

        self._analysis, best = analysis, analysis.select(analysis.score(tile))
        forest, scores, picked = (
            best.scored.forest,
            best.scores / analysis.model.temperature,
            best.is_selected,
        )
        whole = forest.nearest_marked(picked) if len(forest) else np.zeros(0, int)
        missed = [(region, max(chance, _LEAST_CHANCE)) for region, chance in near_misses(analysis, tile)]
        is_taken = analysis.working.mask_of([region for region, _ in missed], tile.crop)
        is_taken.flat[forest.covered[whole[forest.owners] != NONE]] = True
        self._missed += missed + _faint_regions(analysis, tile, is_taken)
        if not len(forest):
            return
        is_piece = (whole != NONE) & (forest.areas <= _LARGEST_PIECE * forest.areas[whole])
        is_piece &= forest.areas >= _SMALLEST_PIECE
        fine = select_best(forest, np.where(is_piece, scores + _PIECE_BONUS, -np.inf)) & (
            scores > _LOWEST_SCORE
        )
        is_above = forest.upwards(picked, np.logical_or) & ~picked
        merger = forest.nearest_marked(
            select_best(forest, np.where(is_above, scores - _LOWEST_SCORE, -np.inf))
        )
        fine[fine] = np.bincount(whole[fine])[whole[fine]] > 1
        nodes = forest.nearest_marked(fine)[forest.owners]
        order = np.flatnonzero(nodes != NONE)
        order = order[np.argsort(nodes[order], kind="stable")]
        nodes, pixels = (
            nodes[order],
            np.transpose([axis[order] for axis in forest.coordinates]) + tile.crop.start,
        )
        pieces: dict[int, list[tuple[IntArray, float]]] = defaultdict(list)
        nodes, counts = np.unique(nodes, return_counts=True)
        for node, own in zip(nodes.tolist(), np.split(pixels, np.cumsum(counts)), strict=False):
            pieces[whole[node]].append((own, scores[node]))
        centres, number = forest.centres + tile.crop.start, len(self._selected)
        for node in np.flatnonzero(picked & tile.core.holding(centres)).tolist():
            group = None if merger[node] == NONE else (number, merger[node])
            self._selected.append(
                _Selected(centres[node], scores[node], pieces[node], group, scores[merger[node]])
            )

    def candidates(self, cells: Cells) -> Candidates:
        """Given the cells that the same tiles were stitched into."""
        regions = [cell.region for cell in cells]
        scores = logit(np.clip([cell.confidence or 0.5 for cell in cells], 0.5, 0.99)).tolist()
        within = [NONE] * len(cells)

        def add(region: Region | None, score: float, outer: int = NONE) -> None:
            if region:
                regions.append(region)
                scores.append(score)
                within.append(outer)

        mergers: dict[tuple[tuple[int, int], float], list[int]] = defaultdict(list)
        if self._analysis and self._selected and regions:
            working = self._analysis.working
            centres = working.to_working(np.array([region.centre for region in regions]))
            distances, nearest = KDTree([each.centre for each in self._selected]).query(centres)
            for row in np.flatnonzero(distances < _SAME_CENTRE).tolist():
                selected, region = self._selected[nearest[row]], regions[row]
                scores[row] = selected.score
                if selected.merger:
                    mergers[selected.merger, selected.merger_score].append(row)
                if selected.pieces:
                    points = working.to_working(np.argwhere(region.mask) + np.array(region.origin, float))
                    labels = np.full(region.mask.shape, NONE)
                    labels[region.mask] = _nearest_piece([own for own, _ in selected.pieces], points)
                    for number, (_, score) in enumerate(selected.pieces):
                        add(Region.from_mask(labels == number, *region.origin), score, row)
        for (_, score), rows in mergers.items():
            if len(rows) > 1:
                box = Box.around(regions[row].box for row in rows)
                for row in rows:
                    within[row] = len(regions)
                add(Region(*box.start, np.any([regions[row].mask_in(box) for row in rows], axis=0)), score)
        boxes = np.array([cell.region.box for cell in cells]).reshape(-1, 4)
        taken = regions[: len(cells)]
        for region, confidence in self._missed:
            is_near = ((boxes[:, :2] < region.box.stop) & (boxes[:, 2:] > region.box.start)).all(axis=1)
            rest = region.mask.copy()
            for row in np.flatnonzero(is_near).tolist():
                taken[row].paint(rest, region.box, False)
            add(Region.from_mask(rest, *region.origin), float(logit(min(confidence, 0.5))))
            boxes, taken = np.vstack([boxes, region.box]), [*taken, region]
        first = max((cell.id for cell in cells), default=0) + 1
        rivals = zip(regions[len(cells) :], scores[len(cells) :], strict=True)
        more = (
            Cell(first + n, region, 1 / (1 + float(np.exp(-score))))
            for n, (region, score) in enumerate(rivals)
        )
        return Candidates(Cells(cells.shape, (*cells, *more)), np.array(scores), np.array(within, int))


def _nearest_piece(pieces: list[IntArray], points: FloatArray) -> IntArray:
    """Given each piece's pixels."""
    pixels = np.vstack(pieces)
    first, last = pixels.min(axis=0), pixels.max(axis=0)
    labels = np.full(last - first + 1, NONE)
    labels[*(pixels - first).T] = np.arange(len(pieces)).repeat([len(own) for own in pieces])
    nearest = ndimage.distance_transform_edt(labels == NONE, return_distances=False, return_indices=True)
    return np.asarray(labels[*nearest[:, *(points.round().astype(int).clip(first, last) - first).T]])


def _faint_regions(analysis: Analysis, tile: Tile, is_taken: BoolArray) -> list[ScoredRegion]:
    working = analysis.working
    labels, heights = faint_traces(analysis.score(tile).maps.inside, is_taken)
    regions = full_size_regions(labels, len(heights), None, tile.crop, working) if len(heights) else []
    return [
        (region, _CHANCE_OF_TRACE * height)
        for region, height in zip(regions, heights.tolist(), strict=True)
        if region and tile.core.holds(*working.to_working(np.array(region.centre)))
    ]
