"""Label images and binary masks in, a band of rows at a time."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from cellsel_core.arrays import Array, Shape
from cellsel_core.errors import CellSelError
from cellsel_core.files import limits
from cellsel_core.files.annotations import ANYWHERE, Annotation, Backdrop, Place
from cellsel_core.files.roi_reading import TIFF_ENDINGS
from cellsel_core.files.tiff_writing import LABELS_SOFTWARE
from cellsel_core.images.plane import Plane, Position
from cellsel_core.images.reading import Reading, open_image
from cellsel_core.measure.bands import bands
from cellsel_core.measure.runs import Runs, count_up

LABEL_ENDINGS = (*TIFF_ENDINGS, ".png", ".bmp")
LARGEST_ID = 2**31 - 1
MOST_BOXES_OVER_A_PIXEL = 32
"""On average. Cells' boxes barely overlap, while each grey level of a photograph spans all of it."""


class NotLabels(CellSelError):
    """The picture is a photograph, or holds values that cannot be ids."""


def label_annotations(
    path: Path, backdrop: Backdrop | None, *, as_one: bool = False
) -> tuple[Shape, list[Annotation]]:
    """The image's size, and an area for each id; for each blob of a mask; or, `as_one`, for all but 0."""
    with _matching_plane(path, backdrop) as (plane, place):
        if backdrop and tuple(plane.shape) != tuple(backdrop.plane.shape):
            (height, width), (rows, columns) = plane.shape, backdrop.plane.shape
            raise CellSelError(
                f"{path} is {width} x {height} pixels, but {backdrop.plane.name} is {columns} x {rows}."
            )
        parts = [_band_runs(_ids(plane.read(band), path, as_one), band.top) for band, _ in bands(plane.shape)]
    is_8_bit = parts[0][0].dtype.itemsize == 1
    value, row, start, stop = (np.concatenate(part) for part in zip(*parts, strict=True))
    ids, owner = np.unique(value, return_inverse=True)
    if len(ids) == 1 and ids[0] in (1, 255, 65535) and not as_one and not _is_our_own(path):
        blob = _blobs(row, start, stop, plane.shape[1])
        # In a deep image, 1 is as likely an id: then nearly all of it is one cell, and the rest stray pixels.
        if is_8_bit or ids[0] > 1 or np.bincount(blob, stop - start).max() < 0.9 * (stop - start).sum():
            ids, owner = np.arange(1, blob.max() + 2), blob
    order = np.argsort(owner, kind="stable")
    runs = Runs(len(ids), owner[order], row[order], start[order], stop[order])
    *_, height, width = runs.frames()
    if (boxed := int(height @ width)) > MOST_BOXES_OVER_A_PIXEL * plane.shape[0] * plane.shape[1]:
        raise NotLabels(f"{path} is no label image or mask: its values are scattered, as in a photograph.")
    limits.check_limit(path, boxed, limits.MAX_MASK_PIXELS, "pixels in the boxes around its labels")
    return plane.shape, [
        Annotation(region, place, id=int(cell_id))
        for cell_id, region in zip(ids.tolist(), runs.regions(), strict=True)
        if region
    ]


@contextmanager
def _matching_plane(path: Path, backdrop: Backdrop | None) -> Iterator[tuple[Plane, Place]]:
    """The only plane; or from a stack of labels, the one that lies where the backdrop does."""
    with ExitStack() as stack:
        file = stack.enter_context(open_image(path))
        if file.layouts[0].is_ambiguous and backdrop and len(file.layouts[0].axes) == 3:
            # Plain pages follow the image's only stack axis.
            axis = "T" if backdrop.slices == 1 else "Z"
            file = stack.enter_context(open_image(path, Reading(axes=f"{axis}YX")))
        sizes = file.sizes
        if len(file.layouts) == sizes["Z"] == sizes["T"] == 1:
            yield file.plane(Position()), ANYWHERE
            return
        if backdrop is None:
            raise CellSelError(f"{path} holds several planes of labels: give its image, and choose a plane.")
        series, z, t = backdrop.plane.position
        fits = backdrop.image is None or (
            sizes["T"] == backdrop.frames
            and sizes["Z"] in (1, backdrop.slices)
            and len(file.layouts) in (1, backdrop.series)
        )
        if not fits or (z is None and sizes["Z"] > 1):
            raise CellSelError(
                f"{path} has {sizes['Z']} slices and {sizes['T']} time points, which do not match "
                f"{backdrop.plane.name}."
            )
        place = Place(
            series + 1 if len(file.layouts) > 1 else 0, 0, (z or 0) + 1 if sizes["Z"] > 1 else 0, t + 1
        )
        yield file.plane(Position(max(place.series - 1, 0), max(place.z - 1, 0), t)), place


def _ids(pixels: Array, path: Path, as_one: bool) -> Array:
    if as_one:
        painted: Array = (pixels != 0).any(axis=0)
        return painted
    values: Array = pixels[0]
    if (pixels[1:] != values).any():
        raise NotLabels(f"{path} is no label image or mask: it has colours or channels, not one id a pixel.")
    if not (values.min() >= 0 and values.max() <= LARGEST_ID) or (
        values.dtype.kind == "f" and (values % 1).any()
    ):
        raise NotLabels(
            f"{path} is no label image or mask: not all of its values are whole numbers from 0 to 2^31."
        )
    return values


def _band_runs(values: Array, top: int) -> tuple[Array, Array, Array, Array]:
    """The value, row, start and stop of each run that is not 0."""
    opens = np.ones(values.shape, bool)
    np.not_equal(values[:, 1:], values[:, :-1], out=opens[:, 1:])
    first = np.flatnonzero(opens)
    value, length = values.ravel()[first], np.diff(first, append=values.size)
    kept = value != 0
    row, start = np.divmod(first[kept], values.shape[1])
    return value[kept], row + top, start, start + length[kept]


def _blobs(row: Array, start: Array, stop: Array, width: int) -> Array:
    """Number the runs by blob, from 0. Corners connect, as in Analyze Particles."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    stride = width + 2
    first_below = np.searchsorted(row * stride + stop, (row + 1) * stride + start)
    end_below = np.searchsorted(row * stride + start, (row + 1) * stride + stop, side="right")
    upper, step = count_up(end_below - first_below)
    touching = coo_array((np.ones(len(upper), bool), (upper, first_below[upper] + step)), (len(row),) * 2)
    blob: Array = connected_components(touching, directed=False)[1]
    return blob


def _is_our_own(path: Path) -> bool:
    from tifffile import TiffFile

    if path.suffix.lower() not in TIFF_ENDINGS:
        return False
    with TiffFile(path) as file:
        return file.pages.first.software == LABELS_SOFTWARE
