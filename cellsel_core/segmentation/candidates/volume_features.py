"""The default method's features for candidates in 3-D, each on the scale of its 2-D namesake.

So one learner, trained on slices or on plain images, scores both. Fused maps are softer than one view, and
voxels coarser than pixels, so a few factors differ, to bring true cells nearer to their values in 2-D.
"""

import numpy as np

from cellsel_core.arrays import FloatArray
from cellsel_core.maps.maps import TYPICAL_AREA, Maps
from cellsel_core.segmentation.candidates.forest import Forest
from cellsel_core.segmentation.candidates.map_features import tree_features


def volume_features(forest: Forest, maps: Maps, spacing: FloatArray) -> FloatArray:
    """(node, feature), as `map_features`. `spacing` is a voxel's sides in working pixels."""
    counts = forest.areas
    inside, border, centre = (
        m.ravel()[forest.covered].astype(float) for m in (maps.inside, maps.border, maps.centre)
    )

    def mean(values: FloatArray) -> FloatArray:
        return forest.sums(values) / counts

    covariances = forest.covariances
    variances = np.einsum("nii->ni", covariances)
    flat = variances[:, 1] + variances[:, 2]
    ellipse = np.sqrt(np.maximum(np.linalg.det(covariances[:, 1:, 1:]), 1 / 144))
    ellipsoid = 4 / 3 * np.pi * np.sqrt(125 * np.maximum(np.linalg.det(covariances), 12.0**-3))
    # An ellipsoid's mean section, weighted by area, is its volume over 3.7 standard deviations of depth.
    section = counts / (3.7 * np.sqrt(variances[:, 0])) * spacing[1] * spacing[2]
    mass = np.maximum(mean(centre), 1e-12)
    weighted = np.stack([mean(centre * axis) / mass for axis in forest.coordinates], axis=1)
    squares = np.stack([mean(centre * axis * axis) / mass for axis in forest.coordinates], axis=1)
    offsets = (weighted - forest.centres) ** 2
    # Each axis counts by the candidate's own extent, as the microscope stretches depth.
    shift = np.sqrt((offsets / variances).mean(axis=1))
    spread = ((squares - weighted**2 + offsets + 1 / 12) / variances).mean(axis=1)
    features = [
        np.log(section / TYPICAL_AREA) / 2,
        np.log(flat / (2 * ellipse)),
        1.8 * (1 - np.minimum(counts / ellipsoid, 1) ** (2 / 3)),
        1.5 * (1 - mean(inside)),
        3 * (1 - forest.maxima(inside)),
        3 * mean(border),
        6 * mean(border * centre) / mass,
        3 * mass,
        2 * forest.maxima(centre),
        3 * shift,
        3 * (np.clip(spread, 0, 2) - 0.77),
        2 * forest.birth,
        np.minimum(2.3 * forest.death, 2),
        *tree_features(forest),
    ]
    return np.stack(features, axis=1).astype(np.float32)


def excess_height(forest: Forest, spacing: FloatArray) -> FloatArray:
    """Doublings beyond twice as tall as wide, as are a pile of cells and a shaft of blurred light."""
    variances = np.einsum("nii->ni", forest.covariances) * spacing**2
    return np.asarray(np.maximum(np.log2(variances[:, 0] / variances[:, 1:].mean(axis=1)) / 2 - 1, 0))
