"""Count objects of one type inside those of another: droplets or foci in cells, nuclei in fibres."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from cellsel_core.arrays import Array, FloatArray, IntArray
from cellsel_core.geometry import Region
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import spacing_px
from cellsel_core.results.settings import COMPARTMENTS
from cellsel_core.results.widths import distance_to_outline

CENTRAL_DEPTH = 0.4
"""A nucleus that lies against a fibre's membrane is well under this."""
_SIZES = "area_px", "area_um2", "volume_um3"
_MIN_FRACTION_INSIDE, _MIN_RELATIVE_AREA = 0.25, 0.05
"""Fractions of a type's objects, and of the cells' mean area."""


def locate_in_cells(
    centres: FloatArray, cells: Sequence[Region], plane: Plane
) -> tuple[IntArray, FloatArray]:
    """For (n, ndim) spot centres: the index of the cell around each, or -1, and its depth in that cell.

    Depth runs from 0 at the outline to 1 at the innermost pixel, and is NaN outside all cells.
    """
    pixels = np.floor(centres + 0.5).astype(np.int64)
    order = np.argsort(pixels[:, 0], kind="stable")
    rows = pixels[order, 0]
    owner, depth = np.full(len(centres), -1), np.full(len(centres), np.nan)
    for index, cell in enumerate(cells):
        near = order[slice(*np.searchsorted(rows, (cell.origin[0], cell.box.stop[0])))]
        near = near[cell.box.holding(pixels[near])]
        near = near[cell.mask[tuple((pixels[near] - cell.origin).T)]]
        if len(near):
            inside = distance_to_outline(cell, spacing_px(plane))
            owner[near], depth[near] = index, inside[tuple((pixels[near] - cell.origin).T)] / inside.max()
    return owner, depth


def spot_columns(kind: str, spots: dict[str, Array], owner: IntArray, cells: int) -> dict[str, Array]:
    """Sum the `spots` table into columns of the cells' table. `owner` is each spot's cell index, or -1."""
    held = owner >= 0

    def total(values: Array) -> Array:
        return np.bincount(owner[held], values[held], cells).astype(values.dtype)

    count = total(np.ones(len(owner), np.int64))
    columns = {
        f"{kind}_count": count,
        f"{kind}_central": total((spots["depth"] >= CENTRAL_DEPTH).astype(np.int64)),
    }
    for area in (name for name in _SIZES if name in spots):
        columns[f"{kind}_{area}"] = total(spots[area])
        columns[f"{kind}_mean_{area}"] = total(spots[area]) / np.where(count, count, np.nan)
    return columns


def spot_column_names(kind: str) -> set[str]:
    """The name of every column that `spot_columns` can return for an object type."""
    areas = (f"{mean}{area}" for mean in ("", "mean_") for area in _SIZES)
    return {
        f"{kind}_{ending}"
        for ending in ("count", "central", *areas, *(f"in_{name}" for name in COMPARTMENTS))
    }


def separate_populations(
    planes: Iterable[Mapping[str, Mapping[str, Array]]], kinds: Sequence[str]
) -> list[str]:
    """The object types that are a second population, such as dead cells, not parts of `kinds[0]`.

    Their objects seldom lie in a cell and, unlike stray spots, are not tiny. `planes` has each plane's
    tables, by object type.
    """
    count, area, inside = np.zeros((3, len(kinds)))
    for tables in planes if kinds[1:] else ():
        count += [len(tables[kind]["cell"]) for kind in kinds]
        area += [tables[kind]["voxels" if "voxels" in tables[kind] else "area_px"].sum() for kind in kinds]
        inside[1:] += [np.isfinite(tables[kind]["in_cell"]).sum() for kind in kinds[1:]]
    size = area / np.maximum(count, 1)
    is_beside = (
        (inside < _MIN_FRACTION_INSIDE * count) & (size >= _MIN_RELATIVE_AREA * size[0]) & (size[0] > 0)
    )
    return [kind for kind, beside in zip(kinds[1:], is_beside[1:], strict=True) if beside]
