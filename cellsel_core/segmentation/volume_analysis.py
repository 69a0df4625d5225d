"""From a volume to its cells, by the forest, scores and selection that serve a plane."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from scipy import ndimage

from cellsel_core.arrays import NONE, BoolArray, IntArray
from cellsel_core.geometry import Box
from cellsel_core.images.noise import featureless
from cellsel_core.images.tiles import Tile, tiles
from cellsel_core.images.working_volume import VOXEL_SIDE, WorkingVolume
from cellsel_core.maps.basins import basins
from cellsel_core.maps.maps import LARGEST_AREA, WORKING_DIAMETER, Maps
from cellsel_core.maps.views import fused, shining_channels, views
from cellsel_core.segmentation.analysis import Analysis, ScoredRegion, ScoredTile, Selection
from cellsel_core.segmentation.candidates.merge_tree import mean_border_tree
from cellsel_core.segmentation.candidates.volume_features import excess_height, volume_features
from cellsel_core.segmentation.parameters import ModelParameters
from cellsel_core.segmentation.selection.probabilities import confidences

TILE_VOXELS = 8_000_000
_DEEPEST_TILE = 208
_HALO = 24
"""In voxels across: over two typical cells, and a multiple of the network's stride."""
_SHIFT, _SHIFT_FROM_ABOVE = 0.3, 1.0
"""In log odds. The learner expects outlines as sure as those in 2-D, and a cell of few slices has none."""
_TALL_LOG_ODDS = 4.0
_SLICES_FOR_SHINE = 16


class VolumeAnalysis(Analysis):
    """A model applied to a volume, with the steps of `Analysis`. Tiles, forests and regions are 3-D.

    `working` is the slice that holds most, and `grid` the voxels that the forests are built on.
    """

    grid: WorkingVolume

    def __init__(self, model: ModelParameters, grid: WorkingVolume, *, keep: bool) -> None:
        super().__init__(model, grid.around(grid.fullest_slices(1)[0]), keep=keep)
        self.grid, self.shape = grid, grid.volume.stack_shape
        self.typical_area = math.pi / 6 * WORKING_DIAMETER**3 / float(grid.spacing.prod())
        self._halo = math.ceil(_HALO * VOXEL_SIDE / grid.z_step), _HALO, _HALO
        depth = min(grid.shape[0], _DEEPEST_TILE + 2 * self._halo[0])
        side = max(_HALO, (math.isqrt(TILE_VOXELS // depth) - 2 * _HALO) // 8 * 8)
        self._use(
            tiles(grid.shape, (_DEEPEST_TILE, side, side), self._halo),
            _Scorer(model, grid),
            keep=keep,
        )

    @cached_property
    def tiles_to_search(self) -> list[Tile]:
        return self.tiles

    def outline(self, selection: Selection, *, core_only: bool = True) -> list[ScoredRegion]:
        forest, tile, picked = selection.scored.forest, selection.scored.tile, selection.is_selected
        if not picked.any():
            return []
        nodes = np.flatnonzero(picked)
        nodes = nodes[np.lexsort(forest.centres[nodes].T[::-1])]
        nodes = nodes[tile.core.holding(forest.centres[nodes] + tile.crop.start) | (not core_only)]
        confidence = confidences(forest, selection.scores / self.model.temperature, self.model.sharpness)
        found = []
        for node in nodes.tolist():
            box = Box(*forest.boxes[node].tolist()).grown(1).clipped(Box.of(tile.crop.shape))
            inside = selection.scored.maps.inside[box.slices]
            # No two cells' values add up to more than 1, so they never overlap once enlarged.
            is_own = forest.contains(node, forest.node_of_pixel[box.slices])
            values = np.where(is_own, inside, np.minimum(inside, 1 - inside))
            if region := self.grid.full_region(values, box.moved(*tile.crop.start)):
                found.append((region, float(confidence[node])))
        return found


class _Scorer:
    """Scores any tile. What it learns of the whole stack, it learns once, so that tiles agree."""

    def __init__(self, model: ModelParameters, grid: WorkingVolume) -> None:
        self._model, self._grid = model, grid
        self._network = model.network_for(grid.volume)

    @cached_property
    def _shining(self) -> BoolArray:
        # From all depths: where a slice runs along a membrane, its cells seem to shine.
        slabs = map(self._grid.around, self._grid.fullest_slices(_SLICES_FOR_SHINE))
        shining = shining_channels(self._network, [s.crop(box) for s in slabs for box in s.samples(256, 2)])
        # A nucleus fills only part of its cell.
        return np.asarray(shining & (np.arange(len(shining)) != self._model.nuclear_channel))

    def __call__(self, tile: Tile) -> ScoredTile:
        maps, view_count = self._maps(tile.crop)
        spacing, is_inside = self._grid.spacing, maps.inside > 0.5
        leaves: IntArray = np.full(is_inside.shape, NONE, np.int32)
        if is_inside.any():
            relief = ndimage.gaussian_filter(maps.border / 2 - maps.centre, 1.5 / spacing, mode="nearest")
            leaves = basins(relief, is_inside)
        forest = mean_border_tree(leaves, maps.border, LARGEST_AREA**1.5 / spacing.prod())
        if not len(forest):
            return ScoredTile(tile, maps, forest, np.zeros(0))
        scores = self._model.method.scores(dict(self._model.learner), volume_features(forest, maps, spacing))
        scores += _SHIFT if view_count > 1 else _SHIFT_FROM_ABOVE
        return ScoredTile(tile, maps, forest, scores - _TALL_LOG_ODDS * excess_height(forest, spacing))

    def _maps(self, box: Box) -> tuple[Maps, int]:
        """The fused maps, and the number of views."""
        image, is_empty = self._grid.crop(box)
        coarse = image[:, :, ::VOXEL_SIDE, ::VOXEL_SIDE].swapaxes(0, 1).copy()
        for slab, noise, empty in zip(image, self._grid.noise(box), is_empty, strict=True):
            empty |= featureless(slab, noise)[::VOXEL_SIDE, ::VOXEL_SIDE]
        if is_empty.all():
            nothing = np.zeros(box.shape, np.float32)
            return Maps(coarse, nothing, nothing, nothing), 0
        seen = views(self._network, image, self._grid.z_step, is_empty)
        del image
        light = coarse[self._shining].mean(axis=0) if self._shining.any() else None
        fading = self._grid.fading(box)[:, self._shining | (light is None)].mean(axis=1)
        inside, border, centre = fused(seen, light, fading, self._grid.z_step)
        inside[is_empty] = 0
        return Maps(coarse, inside, border, centre), len(seen)
