"""The cells of one plane or volume."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cellsel_core.arrays import Array, IntArray, Shape
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box, Region


@dataclass(frozen=True)
class Cell:
    """One object in an image.

    Attributes
    ----------
    id : int
        From 1, and distinct within its image.
    region : Region
        Its pixels, or voxels.
    confidence : float or None
        The model's probability that this is a cell. None if the model did not find it.
    by_user : bool
        Whether the user drew or confirmed it.
    class_name : str or None
        Its class among the cells of its object type, such as "mitotic".
    parent : int or None
        The id of the object of another type that it belongs to, such as the cell around a spot.
    track : int or None
        The id that it shares with the same cell in other frames.
    """

    id: int
    region: Region
    confidence: float | None = None
    by_user: bool = False
    class_name: str | None = None
    parent: int | None = None
    track: int | None = None


@dataclass(frozen=True)
class Cells:
    """The cells of a plane or volume of `shape`. A model's never overlap; imported ones may."""

    shape: Shape
    cells: tuple[Cell, ...] = ()

    @classmethod
    def from_labels(cls, labels: IntArray, *, ndim: int = 2) -> Cells:
        """Make one cell for each value above 0 in a label image. The value becomes its id.

        Parameters
        ----------
        labels : ndarray of whole numbers, shape (rows, columns) or (slices, rows, columns)
        ndim : int
            3 for a volume. It is never guessed, since a third axis may as well be time or colour.

        Examples
        --------
        >>> [(cell.id, cell.region.area) for cell in Cells.from_labels([[0, 3, 3], [7, 0, 0]])]
        [(3, 2), (7, 1)]
        """
        from scipy import ndimage

        labels = _as_ids(np.asarray(labels), ndim)
        ids, numbered = None, labels
        if labels.max(initial=0) > labels.size:
            # `find_objects` makes a list as long as the highest value.
            ids = np.union1d(labels[labels > 0], np.zeros(1, labels.dtype))
            numbered = np.searchsorted(ids, labels)
        cells = (
            Cell(
                number if ids is None else int(ids[number]),
                Region(*[part.start for part in where], numbered[where] == number),
            )
            for number, where in enumerate(ndimage.find_objects(numbered), start=1)
            if where is not None
        )
        return cls(labels.shape, tuple(cells))

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator[Cell]:
        return iter(self.cells)

    def labels(self, box: Box | None = None) -> IntArray:
        """The label image of `box`, by default of the whole image. Later cells cover earlier ones."""
        box = box or Box.of(self.shape)
        labels = np.zeros(box.shape, np.int32)
        for cell in self.cells:
            cell.region.paint(labels, box, cell.id)
        return labels

    def section(self, z: int) -> Cells:
        """What one slice, counted from 0, shows of 3-D cells. They keep their ids."""
        near = self._by_slice.get(z, ())
        cut = (replace(cell, region=region) for cell in near if (region := cell.region.section(z)))
        return Cells(self.shape[1:], tuple(cut))

    @cached_property
    def _by_slice(self) -> dict[int, list[Cell]]:
        reaching: dict[int, list[Cell]] = {}
        for cell in self.cells:
            for z in range(*cell.region.box[::3]):
                reaching.setdefault(z, []).append(cell)
        return reaching

    def projected(self) -> Cells:
        """3-D cells as seen from above, where they may overlap. 2-D cells are returned as they are."""
        if len(self.shape) == 2:
            return self
        flat = (replace(cell, region=cell.region.projected()) for cell in self.cells)
        return Cells(self.shape[1:], tuple(flat))


def _as_ids(labels: Array, ndim: int) -> Array:
    if labels.ndim != ndim:
        needed = "one plane of rows and columns" if ndim == 2 else f"a {ndim}-D array"
        raise CellSelError(
            f"The labels have the shape {labels.shape}, where {needed} is needed: give Cells.from_labels "
            "each frame separately, or ndim=3 for a volume."
        )
    if labels.dtype.kind == "b":
        raise CellSelError(
            "The labels are a mask, in which all the cells would be one: number them first, for instance "
            "with skimage.measure.label."
        )
    if labels.dtype.kind in "ui":
        return labels
    # Fiji keeps labels past 65,535 as floats.
    if labels.dtype.kind != "f" or not np.isfinite(labels).all() or (labels % 1).any():
        raise CellSelError("The labels hold values that are not whole numbers, and so cannot be cells' ids.")
    return labels.astype(np.int64)
