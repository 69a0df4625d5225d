"""The model's cells on a reviewed image, which are kept whatever model is in use later."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from cellsel_core.corrections.overlap_rules import Piece, Pieces
from cellsel_core.corrections.packed_cells import PackedCells
from cellsel_core.errors import CellSelError
from cellsel_core.masks import decode_regions, decode_runs, encode_regions, encode_runs


@dataclass(frozen=True, eq=False)
class KeptCells:
    """The predicted cells of one plane and, by index, the `pieces` of those that marks partly replaced.

    Marks apply to them as to a model's cells, so the user can go on correcting a reviewed image.
    """

    cells: PackedCells
    pieces: Mapping[int, Pieces]

    def to_bytes(self) -> bytes:
        """A NumPy archive, which projects store. Each of `parents` is a cell's index and `Piece.within`."""
        cells = self.cells
        listed = [(index, piece) for index, pieces in self.pieces.items() for piece in pieces]
        is_flat = cells.centres.shape[1] == 2
        masks = (
            encode_runs(cells.boxes, cells.runs, cells.lengths)
            if is_flat
            else encode_regions(cells.regions())
        )
        np.savez(
            file := io.BytesIO(),
            masks=np.frombuffer(masks, np.uint8),
            areas=cells.areas,
            centres=cells.centres,
            confidences=cells.confidences,
            piece_masks=np.frombuffer(encode_regions(piece.region for _, piece in listed), np.uint8),
            piece_confidences=np.array([piece.confidence for _, piece in listed], float),
            parents=np.array([(index, piece.within) for index, piece in listed], np.int64).reshape(-1, 2),
        )
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> KeptCells:
        """Every cell is listed in `pieces`, so that a later edit brings out none that was never seen."""
        try:
            with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as stored:
                masks, centres = stored["masks"].tobytes(), stored["centres"]
                confidences = stored["confidences"]
                if centres.shape[1:] == (3,):
                    cells = PackedCells.of(decode_regions(masks), confidences.tolist())
                else:
                    boxes, runs, counts = decode_runs(masks)
                    cells = PackedCells(runs, counts, boxes, stored["areas"], centres, confidences)
                regions = decode_regions(stored["piece_masks"].tobytes())
                listed = zip(
                    stored["parents"].tolist(), regions, stored["piece_confidences"].tolist(), strict=True
                )
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise CellSelError("The cells of this reviewed image are damaged: untick Reviewed.") from error
        pieces: dict[int, Pieces] = dict.fromkeys(range(len(cells)), ())
        for index, own in groupby(listed, key=lambda row: row[0][0]):
            pieces[index] = tuple(
                Piece(region, confidence, within) for (_, within), region, confidence in own
            )
        return cls(cells, pieces)
