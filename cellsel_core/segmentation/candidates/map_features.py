"""The default method's features. All accumulate from the leaves to the roots."""

import numpy as np

from cellsel_core.arrays import NONE, Array, FloatArray
from cellsel_core.geometry import require_2d
from cellsel_core.maps.maps import TYPICAL_AREA, Maps
from cellsel_core.segmentation.candidates.forest import Forest


def map_features(forest: Forest, maps: Maps) -> FloatArray:
    """(node, feature), each of a size around 1, and meaning the same for every kind of image. 2-D only."""
    require_2d(forest.ndim, "The default method's features")
    areas = forest.areas
    inside, border, centre = (
        m.ravel()[forest.covered].astype(float) for m in (maps.inside, maps.border, maps.centre)
    )
    rows, columns = (axis.astype(float) for axis in forest.coordinates)

    def mean(values: FloatArray) -> FloatArray:
        return forest.sums(values) / areas

    row, column = forest.centres.T
    (row_var, covariance), (_, column_var) = forest.covariances.transpose(1, 2, 0)
    ellipse = np.sqrt(np.maximum(row_var * column_var - covariance**2, 1 / 144))
    mass = np.maximum(mean(centre), 1e-12)
    # In a whole cell, the centre map is balanced on the region's middle and gathered around it.
    weighted_row, weighted_column = mean(centre * rows) / mass, mean(centre * columns) / mass
    shift = np.hypot(weighted_row - row, weighted_column - column)
    spread = mean(centre * (rows**2 + columns**2)) / mass - weighted_row**2 - weighted_column**2 + shift**2
    features = [
        np.log(areas / TYPICAL_AREA) / 2,
        np.log((row_var + column_var) / (2 * ellipse)),
        3 * (1 - np.minimum(areas / (4 * np.pi * ellipse), 1)),
        3 * (1 - mean(inside)),
        3 * (1 - forest.maxima(inside)),
        3 * mean(border),
        6 * mean(border * centre) / mass,
        3 * mass,
        2 * forest.maxima(centre),
        3 * shift / np.sqrt(row_var + column_var),
        3 * (np.clip(spread / (row_var + column_var), 0, 2) - 0.7),
        2 * forest.birth,
        2 * forest.death,
        *tree_features(forest),
    ]
    return np.stack(features, axis=1).astype(np.float32)


def tree_features(forest: Forest) -> list[Array]:
    """A node's strongest inner border, its size beside its child's and parent's, and whether it is cut."""
    areas, has_parent = forest.areas, forest.parents != NONE
    is_at_edge = np.zeros(len(forest) + 1, bool)
    for axis in range(forest.ndim):
        is_at_edge[forest.node_of_pixel.take([0, -1], axis)] = True
    largest_child = np.zeros(len(forest))
    np.maximum.at(largest_child, forest.parents[has_parent], areas[has_parent])
    return [
        2 * np.sqrt(forest.upwards(forest.birth, np.maximum)),
        largest_child / areas,
        np.where(has_parent, areas / areas[forest.parents], 1),
        forest.upwards(is_at_edge[:-1], np.logical_or),
    ]
