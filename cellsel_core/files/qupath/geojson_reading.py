"""Reading the objects that QuPath exports as GeoJSON, flat or nested."""

import gzip
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError, Message, Remedy
from cellsel_core.files import limits
from cellsel_core.files.annotations import (
    ALL_KINDS,
    NOT_A_CELL,
    Annotation,
    Backdrop,
    Importing,
    StackPosition,
    normalised_kind,
)
from cellsel_core.files.imagej.roi_reading import cell_id_in, rasterised
from cellsel_core.images.formats.choice import plain_errors

GEOJSON_ENDINGS = (".geojson", ".json", ".gz")
REGION_CLASS, IGNORE_CLASS = "Region*", "Ignore*"
"""QuPath's own classes for an area to analyse, and for one to leave out."""
NUCLEUS = "nucleus"
"""The kind to ask for, to get the nuclei of QuPath's cells in place of their outer outlines."""
LARGEST_CELL_PX, LARGEST_CELL_SHARE = 2000**2, 0.25
"""An annotation whose box has more pixels, or covers more of the image, is a region."""


class Geometry(NamedTuple):
    """Rings, and (n, 2) points, as rows and columns on pixel corners. A line has neither."""

    rings: list[Array]
    points: Array
    z: int = 0
    t: int = 0


class QuPathObject(NamedTuple):
    object_type: str
    geometry: Geometry
    nucleus: Geometry | None
    name: str
    class_name: str

    @property
    def is_detection(self) -> bool:
        return self.object_type in ("detection", "cell")


def read_objects(path: Path) -> list[QuPathObject]:
    """Every object with a geometry, including those nested in others."""
    with plain_errors(path):
        limits.check_file(path, limits.MAX_FILE_BYTES)
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            data = file.read(limits.MAX_FILE_BYTES + 1)
        limits.check_limit(path, len(data), limits.MAX_FILE_BYTES, "bytes or more when unpacked")
        return list(_objects(json.loads(data, object_hook=_compacted), path))


def stack_positions(objects: Sequence[QuPathObject], backdrop: Backdrop | None) -> list[StackPosition]:
    """QuPath leaves out the plane if it is the first, so only the image shows whether there is an axis."""
    has_z = any(each.geometry.z for each in objects) or bool(backdrop and (backdrop.slices or 1) > 1)
    has_t = any(each.geometry.t for each in objects) or bool(backdrop and (backdrop.frames or 1) > 1)
    return [
        StackPosition(z=(each.geometry.z + 1) * has_z, t=(each.geometry.t + 1) * has_t) for each in objects
    ]


def read_geojson(path: Path, backdrop: Backdrop | None, importing: Importing) -> list[Annotation]:
    """The cells and points of a file. Beside detections, annotated areas are regions, and are left out."""
    everything = read_objects(path)
    has_detections = any(each.is_detection for each in everything)
    objects = [each for each in everything if _is_mark(each, has_detections, backdrop)]
    if left_out := len(everything) - len(objects):
        importing.note(f"{path}: {left_out} of its objects are regions, tiles or lines, and were left out.")
    chosen = {kind.casefold() for kind in importing.kinds}
    if NUCLEUS in chosen and any(each.nucleus for each in objects):
        chosen.remove(NUCLEUS)
        objects = [each._replace(geometry=each.nucleus or each.geometry) for each in objects]
    elif any(each.nucleus for each in objects):
        importing.note(Message(f"{path}: the cells' outer outlines were read", Remedy.CHOOSE_NUCLEI))
    by_class = bool(chosen - {ALL_KINDS}) and any(each.class_name for each in objects if each.is_detection)
    shapes = [(each.name, each.geometry.rings) for each in objects if each.geometry.rings]
    regions = iter(rasterised(shapes, path, backdrop.plane if backdrop else None, importing))
    found = []
    for each, place in zip(objects, stack_positions(objects, backdrop), strict=True):
        kind = NOT_A_CELL if each.class_name == IGNORE_CLASS else normalised_kind(each.class_name)
        if each.is_detection and kind != NOT_A_CELL:
            # Detections of every class are cells, unless classes are asked for by name.
            kind = (kind or "unclassified") if by_class else ""
        if each.geometry.rings and (region := next(regions)):
            cell_id = cell_id_in(each.name)
            found.append(
                Annotation(region, place, kind, name=each.name, id=cell_id, class_name=each.class_name)
            )
        dots = (each.geometry.points - 0.5).round(4).tolist()
        found += (Annotation(tuple(dot), place, kind, class_name=each.class_name) for dot in dots)
    return found


def _is_mark(each: QuPathObject, has_detections: bool, backdrop: Backdrop | None) -> bool:
    rings, points, *_ = each.geometry
    if each.is_detection or not rings:
        return bool(rings or len(points))
    if each.object_type != "annotation" or each.class_name == REGION_CLASS:
        return False
    if each.class_name == IGNORE_CLASS or normalised_kind(each.class_name) == NOT_A_CELL:
        return True
    image_px = np.prod(backdrop.plane.shape) if backdrop else np.inf
    box_px = np.ptp(np.concatenate(rings), axis=0).prod()
    return not has_detections and bool(box_px <= min(LARGEST_CELL_PX, LARGEST_CELL_SHARE * image_px))


def _compacted(node: dict[str, Any]) -> Any:
    """Called while parsing: as Python's lists and floats, a slide's cells would not fit in memory."""
    node.pop("measurements", None)
    if "coordinates" not in node and "geometries" not in node:
        return node
    shape, coordinates, parts = node["type"], node.get("coordinates") or [], node.get("geometries", [])
    polygons: Any = {"Polygon": [coordinates], "MultiPolygon": coordinates}.get(shape, [])
    points = {"Point": [coordinates] if coordinates else [], "MultiPoint": coordinates}.get(shape, [])
    rings = [_rows_and_columns(ring) for polygon in polygons for ring in polygon if ring]
    z, t = (int((node.get("plane") or {}).get(axis, 0)) for axis in "zt")
    if min(z, t) < 0:
        raise ValueError("an object lies on a plane before the first")
    return Geometry(
        rings + [ring for part in parts for ring in part.rings],
        np.concatenate([_rows_and_columns(points), *(part.points for part in parts)]),
        z,
        t,
    )


def _rows_and_columns(positions: list[list[float]]) -> Array:
    corners = np.array(positions, float)[:, [1, 0]] if positions else np.empty((0, 2))
    if not (np.abs(corners) <= limits.MAX_COORDINATE).all():
        raise ValueError("an object has impossible coordinates")
    return corners


def _objects(node: Any, path: Path) -> Iterator[QuPathObject]:
    if isinstance(node, Geometry):
        yield QuPathObject("annotation", node, None, "", "")
    elif isinstance(node, list):
        for each in node:
            yield from _objects(each, path)
    elif isinstance(node, dict) and "features" in node:
        yield from _objects(node["features"], path)
    elif isinstance(node, dict) and "geometry" in node:
        properties = node.get("properties") or {}
        if isinstance(geometry := node["geometry"], Geometry) and not properties.get("isMissing"):
            nucleus = node.get("nucleusGeometry")
            yield QuPathObject(
                str(properties.get("objectType") or "annotation").casefold(),
                geometry,
                nucleus if isinstance(nucleus, Geometry) else None,
                str(properties.get("name") or ""),
                _class_name(properties.get("classification") or ""),
            )
        yield from _objects(properties.get("childObjects") or properties.get("children") or [], path)
    else:
        raise CellSelError(f"{path} is not GeoJSON: in QuPath, use File > Export objects as GeoJSON.")


def _class_name(classification: Any) -> str:
    """A derived class is a list of names, which QuPath shows as `Tumor: Positive`."""
    if isinstance(classification, dict):
        classification = classification.get("names") or classification.get("name") or ""
    return ": ".join(classification) if isinstance(classification, list) else str(classification)
