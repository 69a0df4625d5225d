"""Distances from each cell's centre to other cells and to its region's edge, and counts of neighbours."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from cellsel_core.arrays import Array, BoolArray, FloatArray
from cellsel_core.cells import Cell
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import spacing_um
from cellsel_core.results.areas import Area, Coverage
from cellsel_core.results.settings import Size


def count_neighbours(centres: FloatArray, others: FloatArray, radius: Size, plane: Plane) -> Array:
    """How many of `others`, which include the `centres` themselves, lie within `radius` of each."""
    from scipy.spatial import KDTree

    pixel = radius.pixel_in(plane)
    reach = radius.value * (1 + 1e-9)
    return np.asarray(KDTree(others * pixel).query_ball_point(centres * pixel, reach, return_length=True) - 1)


def distance_columns(
    cells: Sequence[Cell], is_kept: BoolArray, areas: Sequence[Area], coverage: Coverage
) -> dict[str, Array]:
    """For the kept `cells`: distances to the nearest other cell, the nearest of each class, and the edge.

    They are in µm if the plane has a pixel size, and NaN if there is nothing to measure to.
    """
    from scipy.spatial import KDTree

    in_um = spacing_um(coverage.plane)
    pixel, unit = (in_um, "um") if in_um else ((1, 1), "px")
    centres = np.array([cell.region.centre for cell in cells]).reshape(-1, len(pixel))
    classes = np.array([cell.class_name or "" for cell in cells], object)
    targets = {"nearest_cell": np.ones(len(cells), bool)}
    targets |= {f"nearest_{name}_cell": classes == name for name in sorted(set(classes) - {""})}
    columns = {}
    for name, is_target in targets.items():
        first, second = KDTree(centres[is_target] * pixel).query(centres[is_kept] * pixel, 2)[0].T
        # The nearest target of a target is itself.
        columns[name] = np.where(is_target[is_kept], second, first)
    if coverage.regions:
        columns["region_edge"] = _to_region_edge(centres[is_kept, -2:], areas, coverage, pixel[-2:])
    return {
        f"distance_to_{name}_{unit}": np.where(np.isfinite(values), values, np.nan)
        for name, values in columns.items()
    }


def _to_region_edge(
    centres: FloatArray, areas: Sequence[Area], coverage: Coverage, pixel: Sequence[float]
) -> FloatArray:
    """The distance to the outline of the region that holds each centre; the least, if several do."""
    import shapely

    distances = np.full(len(centres), np.inf)
    for name, pixels in coverage.regions.items():
        parts = (a for a in areas if not a.excluded and a.name.casefold().split() == name.casefold().split())
        polygons = (
            [shapely.make_valid(shapely.Polygon(np.multiply(ring, pixel))) for ring in part.rings if ring[2:]]
            for part in parts
        )
        region = shapely.union_all([reduce(shapely.symmetric_difference, each) for each in polygons])
        rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(region.buffer(0))))
        sides = np.concatenate([np.stack((ring[:-1], ring[1:]), axis=1) for ring in rings])
        inside = np.flatnonzero(pixels.holding(centres))
        # Outlines are measured from pixel corners, half a pixel before the first centre.
        points = shapely.points((centres[inside] + 0.5) * pixel)
        tree = shapely.STRtree(shapely.linestrings(sides))
        nearest = tree.query_nearest(points, return_distance=True, all_matches=False)[1]
        distances[inside] = np.minimum(distances[inside], nearest)
    return distances
