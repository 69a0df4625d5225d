"""A plane's results on disk, so that a run can resume and need not hold them all. No pickles are used."""

from __future__ import annotations

import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cellsel_core.arrays import Array, Shape
from cellsel_core.atomic import replacing
from cellsel_core.cells import Cell, Cells
from cellsel_core.errors import CellSelError
from cellsel_core.masks import decode_regions, encode_regions
from cellsel_core.results.areas import Area
from cellsel_core.results.measuring import FoundCells, PlaneInfo, PlaneMeasurements
from cellsel_core.results.quality.evidence import QualityMetrics


class DamagedRecord(CellSelError):
    """The record is missing or unreadable. Running again makes it anew."""


@dataclass(frozen=True)
class Origin:
    """What a record was made from.

    `found` has a key for each object type that a model found, and `measured` one for the whole record.
    `files` stamps each result file as it was written. `evidence` is for quality control of the cells.
    """

    found: Mapping[str, str]
    measured: str
    files: Mapping[str, str] = field(default_factory=dict)
    evidence: QualityMetrics | None = None


@dataclass(frozen=True)
class Record:
    path: Path

    def write(
        self,
        origin: Origin,
        found: Mapping[str, FoundCells],
        measured: PlaneMeasurements,
        reported: Mapping[str, Cells],
        areas: list[Area],
    ) -> None:
        arrays: dict[str, Any] = {
            "in_region": measured.in_region,
            "areas": json_bytes([a.to_json() for a in areas]),
        }
        for number, (kind, table) in enumerate(measured.tables.items()):
            arrays[f"table{number}"] = np.array(list(table.values()), float)
            arrays |= encode_cells(f"found{number}", found[kind].cells)
            if (uncorrected := found[kind].uncorrected) is not None:
                arrays |= encode_cells(f"uncorrected{number}", uncorrected)
            if reported[kind] is not found[kind].cells:
                arrays |= encode_cells(f"reported{number}", reported[kind])
        if measured.second_outlines is not None:
            arrays |= encode_cells("second_outlines", measured.second_outlines)
        columns = {
            kind: {name: values.dtype.str for name, values in table.items()}
            for kind, table in measured.tables.items()
        }
        shape = next(iter(reported.values())).shape
        header = {"origin": vars(origin), "info": vars(measured.info), "columns": columns, "shape": shape}
        with replacing(self.path, durable=False) as scratch:
            np.savez(scratch, header=json_bytes(header), **arrays)

    def origin(self) -> Origin | None:
        """What the record was made from, or None if it is missing or damaged."""
        try:
            with opened_record(self.path) as (header, arrays):
                return None if arrays.zip.testzip() else _origin(header)
        except DamagedRecord:
            return None

    def evidence(self) -> QualityMetrics | None:
        with opened_record(self.path) as (header, _):
            return _origin(header).evidence

    def measured(self) -> PlaneMeasurements:
        with opened_record(self.path) as (header, arrays):
            tables = {
                kind: {
                    name: values.astype(dtype)
                    for (name, dtype), values in zip(columns.items(), arrays[f"table{number}"], strict=True)
                }
                for number, (kind, columns) in enumerate(header["columns"].items())
            }
            return PlaneMeasurements(PlaneInfo(**header["info"]), tables, arrays["in_region"])

    def found(self, kind: str) -> FoundCells:
        """The objects of one type, before any filter."""
        with opened_record(self.path) as (header, arrays):
            number = list(header["columns"]).index(kind)
            cells = decode_cells(f"found{number}", header, arrays)
            assert cells is not None
            return FoundCells(cells, decode_cells(f"uncorrected{number}", header, arrays))

    def reported(self) -> tuple[list[Cells], list[Area]]:
        """The objects of each type that passed the filters, and the regions."""
        with opened_record(self.path) as (header, arrays):
            kinds = []
            for number in range(len(header["columns"])):
                name = f"reported{number}" if f"reported{number}" in arrays else f"found{number}"
                kinds.append(decode_cells(name, header, arrays) or Cells(tuple(header["shape"])))
            return kinds, _areas(arrays)

    def second_outlines(self) -> Cells | None:
        """With compartments, each cell's nuclei or whole outline: whichever is not the one that was found."""
        with opened_record(self.path) as (header, arrays):
            return decode_cells("second_outlines", header, arrays)

    def extent(self) -> tuple[Shape, list[Area]]:
        """The plane's shape, and its regions and exclusion zones."""
        with opened_record(self.path) as (header, arrays):
            return tuple(header["shape"]), _areas(arrays)


@contextmanager
def opened_record(path: Path) -> Iterator[tuple[dict[str, Any], Any]]:
    """The header and the arrays of an archive whose `header` is `json_bytes`."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            yield json.loads(arrays["header"].tobytes()), arrays
    except (OSError, zipfile.BadZipFile, EOFError, KeyError, ValueError, TypeError) as error:
        raise DamagedRecord(f"{path} is missing or damaged: run again.") from error


def _areas(arrays: Any) -> list[Area]:
    return [Area.from_json(area) for area in json.loads(arrays["areas"].tobytes())]


def _origin(header: Mapping[str, Any]) -> Origin:
    stored = header["origin"]
    return Origin(
        **stored | {"evidence": stored["evidence"] and QualityMetrics.from_json(stored["evidence"])}
    )


def json_bytes(data: object) -> Array:
    return np.frombuffer(json.dumps(data).encode(), np.uint8)


def encode_cells(name: str, cells: Cells) -> dict[str, Array]:
    rows = [(cell.id, cell.confidence, cell.by_user) for cell in cells]
    masks = encode_regions(cell.region for cell in cells)
    arrays = {name: np.array(rows, float), f"{name}_masks": np.frombuffer(masks, np.uint8)}
    if classes := {cell.id: cell.class_name for cell in cells if cell.class_name}:
        arrays[f"{name}_classes"] = json_bytes(classes)
    return arrays


def decode_cells(name: str, header: Mapping[str, Any], arrays: Any) -> Cells | None:
    if name not in arrays:
        return None
    regions = decode_regions(arrays[f"{name}_masks"].tobytes())
    classes = json.loads(arrays[f"{name}_classes"].tobytes()) if f"{name}_classes" in arrays else {}
    cells = (
        Cell(
            int(cell_id),
            region,
            None if math.isnan(confidence) else confidence,
            bool(by_user),
            classes.get(f"{cell_id:.0f}"),
        )
        for region, (cell_id, confidence, by_user) in zip(regions, arrays[name].tolist(), strict=True)
    )
    return Cells(tuple(header["shape"]), tuple(cells))
