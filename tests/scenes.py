"""Small images whose answers are known."""

import numpy as np
from scipy import ndimage


def disc_labels(shape, centres, radius):
    labels = np.zeros(shape, np.int32)
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    for number, (row, column) in enumerate(centres, start=1):
        labels[(rows - row) ** 2 + (columns - column) ** 2 <= radius**2] = number
    return labels


def photograph(labels, seed=0, brightness=400, noise=12):
    """Bright cells on a background of 100, as floats."""
    clean = ndimage.gaussian_filter((labels > 0).astype(float), 1)
    return 100 + brightness * clean + np.random.default_rng(seed).normal(0, noise, labels.shape)


def grid_of_discs(seed=0, rows=5, columns=10, radius=9):
    """A 16-bit image of like cells, their labels, and their centres as (row, column)."""
    pitch = 4 * radius
    centres = (np.indices((rows, columns)).reshape(2, -1).T + 0.5) * pitch
    centres += np.random.default_rng(seed).uniform(-0.6, 0.6, centres.shape) * radius
    labels = disc_labels((rows * pitch, columns * pitch), centres, radius)
    return photograph(labels, seed).astype(np.uint16), labels, [tuple(centre) for centre in centres.tolist()]


def f1_of(found, truth):
    """Of two label images. A match is an IoU above 0.5."""
    found, truth = (np.unique(np.append([0], each), return_inverse=True)[1][1:] for each in (found, truth))
    shared = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(shared, (found, truth), 1)
    iou = shared / (shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared)
    return 2 * np.count_nonzero(iou[1:, 1:] > 0.5) / (found.max() + truth.max())


def stained(densities):
    """An 8-bit brightfield image, (row, column, RGB), from each usual stain's optical densities."""
    vectors = {
        "haematoxylin": (0.65, 0.704, 0.286),
        "eosin": (0.072, 0.99, 0.105),
        "DAB": (0.268, 0.57, 0.776),
    }
    total = sum(np.multiply.outer(density, vectors[name]) for name, density in densities.items())
    return (255 * 10**-total).round().clip(0, 255).astype(np.uint8)
