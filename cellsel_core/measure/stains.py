"""Separate the stains of an RGB image by colour deconvolution (Ruifrok and Johnston, 2001)."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from cellsel_core.arrays import Array, FloatArray
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import Volume

USUAL_VECTORS = {
    "haematoxylin": (0.650, 0.704, 0.286),
    "eosin": (0.072, 0.990, 0.105),
    "DAB": (0.268, 0.570, 0.776),
}
"""Each stain's optical density in red, green and blue."""
_MIN_INDEPENDENCE = 0.1
"""The volume that the unit vectors span. Below it, noise is multiplied more than tenfold."""


def optical_density(rgb: ArrayLike, white: ArrayLike) -> FloatArray:
    """-log10 of the transmitted fraction, for values of shape (3, ...). Black counts as 1/255 of white."""
    fraction = (np.asarray(rgb).T / np.asarray(white, np.float32)).T
    # In place, since a band of a slide has millions of pixels.
    np.log10(np.maximum(fraction, 1 / 255, out=fraction), out=fraction)
    return np.asarray(np.negative(fraction, out=fraction))


def unmixing_matrix(vectors: Mapping[str, Sequence[float]]) -> FloatArray:
    """The (stain, 3) matrix that turns densities in red, green and blue into those of the stains."""
    rows = np.array(list(vectors.values()), float)
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    if len(rows) > 3 or np.prod(np.linalg.svd(rows, compute_uv=False)) < _MIN_INDEPENDENCE:
        raise CellSelError(
            f"The colours of {' and '.join(vectors)} cannot be told apart. There can be up to three stains, "
            "each picked where it is alone."
        )
    # For two stains this equals adding a residual at right angles to both, as Fiji and QuPath do.
    return np.linalg.pinv(rows.T)


def separate_stains(
    plane: Plane, vectors: Mapping[str, Sequence[float]], white: Sequence[float] | None = None
) -> Plane:
    """Add a channel of optical density for each stain, after the plane's red, green and blue.

    Parameters
    ----------
    plane : Plane
        An RGB brightfield image. It is read on demand.
    vectors : mapping of name to three numbers
        Up to three stains, as in `USUAL_VECTORS`. Their lengths do not matter.
    white : three numbers, optional
        The colour of bare glass. By default 255, which only an 8-bit image can use.

    Examples
    --------
    >>> brown = Plane.from_array(np.array([[[187, 132, 104]]], np.uint8), axes="YXS")
    >>> vectors = {name: USUAL_VECTORS[name] for name in ("haematoxylin", "DAB")}
    >>> round(float(separate_stains(brown, vectors).pixels()[4, 0, 0]), 2)
    0.5
    """
    glass = white_of(plane, white)
    matrix = unmixing_matrix(vectors).astype(np.float32)

    def with_densities(rgb: Array) -> Array:
        return np.concatenate([rgb, np.tensordot(matrix, optical_density(rgb, glass), 1)], dtype=np.float32)

    def read(box: Box) -> Array:
        return with_densities(plane.read(box))

    names = (*plane.channel_names, *vectors)
    flat = Plane(plane.name, plane.shape, names, read, pixel_size=plane.pixel_size, position=plane.position)
    if not isinstance(plane, Volume):
        return flat
    return Volume.of(
        flat, plane.depth, plane.z_step_um, lambda z, box: with_densities(plane.read_slice(z, box))
    )


def white_of(plane: Plane, white: Sequence[float] | None) -> Sequence[float]:
    """The colour of bare glass. Raises `CellSelError` if the plane's stains cannot be separated."""
    if not plane.is_rgb:
        raise CellSelError(f"{plane.name} is not an RGB image, so it has no stains to separate.")
    if white is None and plane.read(Box.at(0, 0)).dtype != np.uint8:
        raise CellSelError(f"{plane.name} is not 8-bit, so its stains need the colour of bare glass (white).")
    return white or (255, 255, 255)
