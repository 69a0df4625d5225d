"""A simulated confocal stack with known cells, for the demo and for tests."""

from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from scipy import ndimage

from cellsel_core.arrays import Array, IntArray, Shape
from cellsel_core.atomic import replacing
from cellsel_core.geometry import Box

_PIXEL_UM = 0.5


class SimulatedStack(NamedTuple):
    """`image` is (slice, channel, row, column): the cells' stain, then a marker in those with even ids."""

    image: Array
    labels: IntArray
    spacing_um: tuple[float, float, float]

    def save(self, path: Path, names: tuple[str, ...] = ()) -> None:
        """Write the image as a calibrated ImageJ hyperstack, perhaps with the channels' names."""
        import tifffile

        metadata = {"axes": "ZCYX", "unit": "um", "spacing": self.spacing_um[0]}
        metadata |= {"Labels": names * len(self.image)} if names else {}
        with replacing(path) as scratch:
            tifffile.imwrite(
                scratch, self.image, imagej=True, resolution=(1 / _PIXEL_UM,) * 2, metadata=metadata
            )


def sample_stack(
    seed: int = 0,
    shape: Shape = (24, 128, 128),
    *,
    z_step_px: float = 3.0,
    diameter_px: float = 18.0,
    stain: Literal["nuclei", "membrane"] = "nuclei",
    fade: float = 2.0,
    crowding: float = 0.2,
    blur_px: float = 2.5,
    photons: float = 60.0,
) -> SimulatedStack:
    """Ellipsoidal nuclei, or cells that fill the stack and show their membranes. Some are cut by its faces.

    The last slice is `fade` times as dim as the first. Nuclei fill up to the share `crowding` of the stack,
    and `blur_px` is the standard deviation of the blur along z.
    """
    rng, spacing = np.random.default_rng(seed), np.array([z_step_px, 1, 1])
    extent, whole = spacing * shape, Box.of(shape)
    wanted = round(extent.prod() * (crowding if stain == "nuclei" else 0.5) / (np.pi / 6 * diameter_px**3))
    centres, count = np.zeros((wanted, 3)), 0
    for point in rng.uniform(0, extent, (8 * wanted, 3)):
        if count < wanted and (np.square(centres[:count] - point).sum(axis=1) > diameter_px**2).all():
            centres[count], count = point, count + 1
    labels, nearest = (
        np.zeros(shape, np.int32),
        np.full(shape, 1 if stain == "nuclei" else np.inf, np.float32),
    )
    for number, centre in enumerate(centres[:count], start=1):
        radii = diameter_px / 2 * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.1, 3) * (stain == "nuclei"))
        box = Box.at(*centre / spacing).grown(np.ceil(1.2 * diameter_px / spacing).astype(int).tolist())
        place = box.clipped(whole).slices
        offsets = np.moveaxis(np.mgrid[place], 0, -1) * spacing - centre
        distance = np.square(offsets @ np.linalg.qr(rng.normal(size=(3, 3)))[0] / radii).sum(axis=-1)
        labels[place][distance < nearest[place]] = number
        np.minimum(nearest[place], distance, out=nearest[place])
    texture = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), 1.5 / spacing)
    light = np.append(0, rng.lognormal(0, 0.25, count)).astype(np.float32)[labels]
    if stain == "membrane":
        light = np.full(shape, 0.05, np.float32)
        for axis, step in enumerate(spacing):
            light += (labels != labels.take(np.arange(shape[axis]) - 1, axis, mode="clip")) * 3 / step
    channels = [light * np.maximum(1 + 0.2 * texture / texture.std(), 0), (labels > 0) & (labels % 2 == 0)]
    sigmas = np.array([blur_px, 0.8, 0.8]) / spacing
    blurred = np.stack([ndimage.gaussian_filter(c, sigmas, output=np.float32) for c in channels], axis=1)
    blurred[:, 0] *= np.geomspace(1, 1 / fade, shape[0])[:, None, None]
    image = np.array([100 + 10 * rng.poisson(photons * (each + 0.04)) for each in blurred], np.uint16)
    return SimulatedStack(image, labels, (z_step_px * _PIXEL_UM, _PIXEL_UM, _PIXEL_UM))
