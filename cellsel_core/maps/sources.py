"""The three places that maps come from: a network, raw intensity, or another program."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import ndimage

from cellsel_core.arrays import Array, BoolArray, FloatArray
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.images.working import WorkingPlane
from cellsel_core.maps.maps import Maps, MapSource
from cellsel_core.maps.network import UNet, probabilities

Mapper = Callable[[FloatArray], Maps]
"""Makes the maps of what `layers_of` read, or of a perturbed copy of it."""

_BLOCK = 4


def mapper(source: MapSource, network: Mapping[str, Array]) -> Mapper:
    if source == "network":
        built = UNet.of(network)
        return lambda image: Maps(image, *probabilities(built, image))
    if source == "intensity":
        return lambda image: Maps(image, *[np.clip(0.5 + image.mean(axis=0) / 3, 0, 1)] * 3)
    return lambda layers: Maps(layers[:-1], *[np.clip(layers[-1], 0, 1)] * 3)


def layers_of(source: MapSource, map_class: int, working: WorkingPlane, box: Box) -> FloatArray:
    """The normalised channels of a window, followed by the imported map where that is the source."""
    image, plane = working.window(box), working.plane
    if source != "imported":
        return image
    if plane.imported_map is None:
        raise CellSelError(
            f"{plane.name} has no probability map, which this model needs: give one with --maps."
        )
    chosen = plane.imported_map.with_channels([plane.imported_map.channel_index(map_class)])
    probability = WorkingPlane(chosen, working.scale).read(box)
    return np.concatenate([image, np.nan_to_num(probability)])


def featureless(image: FloatArray, noise: FloatArray) -> BoolArray:
    """Where, for a cell's width around, no channel varies more than its noise explains.

    No cell can be there, whatever a learner makes of it: few have been shown an empty field.
    """
    _, height, width = image.shape
    if min(height, width) < _BLOCK:
        return np.ones((height, width), bool)
    padded = np.pad(image, ((0, 0), (0, -height % _BLOCK), (0, -width % _BLOCK)), mode="symmetric")
    rows = sum(padded[:, offset::_BLOCK] for offset in range(_BLOCK))
    means = sum(np.asarray(rows)[:, :, offset::_BLOCK] for offset in range(_BLOCK)) / _BLOCK**2
    ranges = ndimage.maximum_filter(means, (1, 7, 7)) - ndimage.minimum_filter(means, (1, 7, 7))
    flat = (ranges <= 8.5 * noise[:, None, None] / _BLOCK + 0.02).all(axis=0)
    return np.asarray(flat.repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1)[:height, :width])
