"""Divide each cell into nucleus, cytoplasm and membrane, and measure each part."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cellsel_core.arrays import Array, BoolArray, FloatArray, IntArray
from cellsel_core.geometry import Box, Region, footprint
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import Volume, full_shape, spacing_px, spacing_um, values_in
from cellsel_core.measure.intensity import channel_labels
from cellsel_core.results.markers import intensities_or_nan
from cellsel_core.results.settings import COMPARTMENTS, Compartment, Compartments, Size
from cellsel_core.results.spots import locate_in_cells
from cellsel_core.results.stains import channel_index
from cellsel_core.results.widths import distance_to_outline, grow_or_shrink

_SMOOTHING_PX, _EDGE_PX = 1.5, 9
_SAMPLE_SIDE, _SAMPLE_SIDE_IN_3D, _SAMPLES = 512, 96, 16
_AREAS, _VOLUMES = ("area", "area_{}_px", "area_{}_um2"), ("volume", "voxels_{}", "volume_{}_um3")


@dataclass(frozen=True)
class CellParts:
    """Each compartment of each cell, or None where it has no pixel, and how many nuclei each cell has."""

    regions: Mapping[Compartment, Sequence[Region | None]]
    nucleus_count: IntArray

    @classmethod
    def of(
        cls, cells: Sequence[Region], nuclei: Sequence[Sequence[Region]], membrane: Size, plane: Plane
    ) -> CellParts:
        """Divide whole `cells`, given the `nuclei` of each. A nucleus is cut to its cell's outline."""
        regions: dict[Compartment, list[Region | None]] = {name: [] for name in COMPARTMENTS}
        sides = membrane.pixel_in(plane)
        # The outermost pixels, and the outermost slices, are the membrane however coarse they are.
        width = max(membrane.value, *sides[-2:]) * (1 + 1e-9)
        pixel = [min(side, width / (1 + 1e-10)) for side in sides]
        for cell, own in zip(cells, nuclei, strict=True):
            in_nucleus = np.zeros(cell.mask.shape, bool)
            for nucleus in own:
                nucleus.paint(in_nucleus, cell.box, True)
            cytoplasm = cell.mask & ~in_nucleus
            rim = cytoplasm & (distance_to_outline(cell, pixel) <= width)
            for name, mask in zip(COMPARTMENTS, (cell.mask & in_nucleus, cytoplasm, rim), strict=False):
                regions[name].append(Region.from_mask(mask, *cell.origin))
            regions["cell"].append(cell)
        return cls(regions, np.array([len(own) for own in nuclei], np.int64))

    def intensities(self, plane: Plane) -> dict[Compartment, dict[str, Array]]:
        """`measure_intensities` for each compartment, from one pass over the plane."""
        joined = intensities_or_nan([each for part in self.regions.values() for each in part], plane)
        return {
            name: {column: values.reshape(len(self.regions), -1)[at] for column, values in joined.items()}
            for at, name in enumerate(self.regions)
        }

    def size_columns(self, plane: Plane) -> dict[str, Array]:
        """Each compartment's area, or in a volume its volume."""
        areas = {
            name: np.array([each.area if each else 0 for each in part], np.int64)
            for name, part in self.regions.items()
        }
        size, counted, scaled = _VOLUMES if isinstance(plane, Volume) else _AREAS
        columns: dict[str, Array] = {counted.format(name): area for name, area in areas.items()}
        if pixel := spacing_um(plane):
            columns |= {scaled.format(name): area * np.prod(pixel) for name, area in areas.items()}
        nucleus = np.where(areas["nucleus"], areas["nucleus"], np.nan)
        return columns | {f"{size}_nc_ratio": _ratio(nucleus, areas["cytoplasm"])}

    def spot_columns(self, kind: str, centres: FloatArray, owner: IntArray) -> dict[str, Array]:
        """Count spots in each compartment. `owner` is the index of each one's cell, or -1."""
        columns = {}
        for name in COMPARTMENTS[:-1]:
            count = columns[f"{kind}_in_{name}"] = np.zeros(len(self.nucleus_count), np.int64)
            for centre, index in zip(centres[owner >= 0].tolist(), owner[owner >= 0].tolist(), strict=True):
                count[index] += bool((part := self.regions[name][index]) and part.holds(*centre))
        return columns


def intensity_columns(
    intensities: Mapping[Compartment, Mapping[str, Array]], plane: Plane, background: Array | None
) -> dict[str, Array]:
    """The table's columns for each channel: the nucleus-to-cytoplasm ratio, and each part's statistics."""
    columns = {}
    for index, label in enumerate(channel_labels(plane.channel_names)):
        nucleus, cytoplasm = (intensities[name][f"mean_{label}"] for name in COMPARTMENTS[:2])
        columns[f"nc_ratio_{label}"] = _ratio(nucleus, cytoplasm)
        if background is not None:
            level = background[index]
            columns[f"net_nc_ratio_{label}"] = _ratio(nucleus - level, cytoplasm - level)
        for statistic in (f"{name}_{label}" for name in ("mean", "sd", "sum")):
            columns |= {f"{statistic}_{name}": part[statistic] for name, part in intensities.items()}
    return columns


def nuclei_in(cells: Sequence[Region], nuclei: Sequence[Region], plane: Plane) -> list[list[Region]]:
    """For each whole cell, the nuclei whose centre it holds."""
    own: list[list[Region]] = [[] for _ in cells]
    centres = np.array([nucleus.centre for nucleus in nuclei]).reshape(-1, len(full_shape(plane)))
    for nucleus, index in zip(nuclei, locate_in_cells(centres, cells, plane)[0].tolist(), strict=True):
        if index >= 0:
            own[index].append(nucleus)
    return own


def cells_around(
    nuclei: Sequence[Region], settings: Compartments, plane: Plane, channels: Plane
) -> list[Region]:
    """Grow nuclei into whole cells: up to their neighbours, and within the cell channel's stain if any.

    `channels` is the plane with its stains, if it has any.
    """
    if not (settings.cell_channel and nuclei):
        return grow_or_shrink(nuclei, settings.reach, plane)
    from scipy import ndimage
    from skimage.filters import threshold_li

    index = channel_index(channels, settings.cell_channel)
    # A stain darkens the red, green and blue of a brightfield image, but raises its own density.
    sign = -1 if plane.is_rgb and index < len(plane.channel_names) else 1
    whole, spacing = Box.of(full_shape(plane)), np.array(spacing_px(plane))

    def smoothed(box: Box) -> Array:
        pixels = np.nan_to_num(values_in(channels, box)[index].astype(np.float32), posinf=0, neginf=0)
        return np.asarray(sign * ndimage.gaussian_filter(pixels, _SMOOTHING_PX / spacing))

    spread = nuclei[:: 1 + len(nuclei) // _SAMPLES]
    margins = np.ceil((_SAMPLE_SIDE if whole.ndim == 2 else _SAMPLE_SIDE_IN_3D) / 2 / spacing).astype(int)
    near = [Box.at(*each.centre).grown(margins.tolist()).clipped(whole) for each in spread]
    seen = []
    for box in near if np.prod(whole.shape) > _SAMPLES * _SAMPLE_SIDE**2 else [whole]:
        no_data = plane.no_data(footprint(box))
        seen.append((smoothed(box) if no_data is None else smoothed(box)[..., ~no_data]).ravel())
    values = np.concatenate(seen)
    threshold = threshold_li(values, tolerance=np.ptp(values) / 1000 or None)

    def is_stained(box: Box) -> BoolArray:
        pixels, window = smoothed(box), np.maximum(_EDGE_PX // spacing // 2 * 2 + 1, 3).astype(int)
        low, high = ndimage.minimum_filter(pixels, window), ndimage.maximum_filter(pixels, window)
        # A cell ends at half its own height. The threshold alone would add a rim of background to a
        # bright one, which dims its cytoplasm.
        return np.asarray((pixels >= threshold) & ((low >= threshold) | (2 * pixels >= low + high)))

    return grow_or_shrink(nuclei, settings.reach, plane, is_stained)


def _ratio(numerator: Array, denominator: Array) -> Array:
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))
