"""A frame's candidates on disk, between finding them and measuring those that tracking chose."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from cellsel_core.arrays import Array, IntArray
from cellsel_core.atomic import replacing
from cellsel_core.cells import Cell, Cells
from cellsel_core.corrections.packed_cells import PackedCells
from cellsel_core.geometry import Box
from cellsel_core.images.calibration import Calibration
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import Volume
from cellsel_core.masks import decode_runs
from cellsel_core.results.measuring import FoundCells
from cellsel_core.results.quality.evidence import QualityMetrics
from cellsel_core.results.records import DamagedRecord, decode_cells, encode_cells, json_bytes, opened_record
from cellsel_core.segmentation.model import Model
from cellsel_core.tracking.frames import FrameCells

_ARRAYS = [field.name for field in fields(FrameCells)][1:]


def brightness_of(plane: Plane, model: Model | None) -> Array:
    """The image or stack that linking looks at: the mean of the channels that cells are found in."""
    seen = model.channels_of(plane) if model else plane
    pixels = seen.voxels(Box.of(seen.stack_shape)) if isinstance(seen, Volume) else seen.read(seen.box)
    return np.asarray(pixels.mean(axis=0, dtype=np.float32))


@dataclass(frozen=True)
class CandidatesFile:
    """`key` covers all that the candidates depend on.

    `chosen` has the ids that are in tracks. `parted` are further cells, or replace the candidate of their id.
    """

    path: Path
    key: str
    chosen: IntArray | None = None
    parted: tuple[Cell, ...] = ()

    def write(
        self, found: FoundCells, frame: FrameCells, calibration: Calibration, evidence: QualityMetrics | None
    ) -> None:
        header = {
            "key": self.key,
            "shape": frame.shape,
            "calibration": vars(calibration),
            "evidence": evidence,
        }
        arrays: dict[str, Any] = {name: getattr(frame, name) for name in _ARRAYS}
        arrays |= encode_cells("cells", found.cells)
        arrays |= {} if found.uncorrected is None else encode_cells("uncorrected", found.uncorrected)
        with replacing(self.path) as scratch:
            np.savez(scratch, header=json_bytes(header), **arrays)

    def is_current(self) -> bool:
        try:
            with opened_record(self.path) as (header, arrays):
                return header["key"] == self.key and not arrays.zip.testzip()
        except DamagedRecord:
            return False

    def frame(self) -> FrameCells:
        with opened_record(self.path) as (header, arrays):
            return FrameCells(tuple(header["shape"]), *(arrays[name] for name in _ARRAYS))

    def calibration(self) -> Calibration:
        with opened_record(self.path) as (header, _):
            return Calibration(**header["calibration"])

    def spacing(self) -> Sequence[float] | None:
        """The distance between pixels along each axis, if it is known."""
        calibration, is_stack = self.calibration(), len(self.frame().shape) == 3
        return list(calibration.to_um([1, 1, 1]).tolist()) if is_stack else calibration.pixel_size

    def packed(self, z: int | None = None) -> tuple[PackedCells, IntArray]:
        """The candidates, or their sections in slice `z`, and their ids: quick enough to play a movie."""
        with opened_record(self.path) as (header, arrays):
            if z is not None:
                cut = (decode_cells("cells", header, arrays) or Cells(tuple(header["shape"]))).section(z)
                return PackedCells.of([cell.region for cell in cut]), np.array([cell.id for cell in cut], int)
            boxes, runs, counts = decode_runs(arrays["cells_masks"].tobytes())
            described = arrays["sizes"].astype(int), arrays["centres"], np.ones(len(boxes))
            return PackedCells(runs, counts, boxes, *described), arrays["ids"]

    def found(self) -> tuple[FoundCells, QualityMetrics | None]:
        """The chosen cells."""
        assert self.chosen is not None
        with opened_record(self.path) as (header, arrays):
            cells = decode_cells("cells", header, arrays) or Cells(tuple(header["shape"]))
            by_id = {cell.id: cell for cell in (*cells, *self.parted)}
            chosen = replace(cells, cells=tuple(by_id[number] for number in sorted(self.chosen.tolist())))
            evidence = header["evidence"] and QualityMetrics.from_json(header["evidence"])
            return FoundCells(chosen, decode_cells("uncorrected", header, arrays)), evidence
