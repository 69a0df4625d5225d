"""Translating the point tables of QuPath, TrackMate, CellProfiler and napari into CellSel's columns."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cellsel_core.errors import CellSelError, Remedy
from cellsel_core.files.annotations import Backdrop, Importing, UnitsNeeded
from cellsel_core.files.imagej.fiji_units import fiji_units
from cellsel_core.files.tables.sheets import Sheet
from cellsel_core.images.units import PIXEL_SPELLINGS, micrometres_per

KIND_HEADERS = ("kind", "type", "class", "counter")
IMAGE_HEADERS = ("image", "imagename", "imagefile", "filename", "file")

_PLACE_OF_AXIS = {"Z": "z", "T": "t", "P": "series"}
# Excel turns the µ of a UTF-8 file into Âµ, and R turns spaces into dots.
_QUPATH_CENTROID = re.compile(r"centroid([xy])â?(px|[uμ]m)")
_QUPATH_POINTS_HEADER = re.compile(r"x\ty\t(c\t)?(z\t)?(t\t)?(class\t)?(name\t)?(color\t)?")
_ARRAY_AXIS = re.compile(r"(axis|centroid)[0-9]")
_TRACKMATE_HEADINGS = 3
"""The rows under TrackMate's header: long names, short names and units."""


class Dialect(NamedTuple):
    """`first_centre` is where the program puts the centre of an image's first pixel, in pixels."""

    recognises: Callable[[Sheet], bool]
    translate: Callable[[Sheet, Backdrop | None, Importing], Sheet]
    first_centre: float = 0


def dialect_of(sheet: Sheet) -> Dialect | None:
    """The program that wrote a table, told from its header; None for a plain table."""
    return next((dialect for dialect in _DIALECTS if dialect.recognises(sheet)), None)


def _with_any(*column_sets: set[str]) -> Callable[[Sheet], bool]:
    return lambda sheet: any(keys <= set(sheet.keys) for keys in column_sets)


def _renamed(
    sheet: Sheet, columns: Mapping[str, int | None], places: Mapping[str, Sequence[float]] | None = None
) -> Sheet:
    """Only `columns` keep a name. `places` become further columns, counted from 1 and not from 0."""
    names, places = {column: name for name, column in columns.items()}, places or {}
    width = len(sheet.header)
    rows = [
        (line, [*fields[:width], *(str(round(place[index]) + 1) for place in places.values())])
        for index, (line, fields) in enumerate(sheet.rows)
    ]
    return replace(sheet, header=[*(names.get(column, "") for column in range(width)), *places], rows=rows)


def _places(sheet: Sheet, backdrop: Backdrop | None, **columns: int | None) -> dict[str, list[float]]:
    """The columns of slices and time points, from 0. On a flat image they are all 0, and are dropped."""
    places = {axis: sheet.numbers([column])[0] for axis, column in columns.items() if column is not None}
    lengths = {"z": backdrop.slices, "t": backdrop.frames} if backdrop else {}
    return {axis: place for axis, place in places.items() if any(place) or (lengths.get(axis) or 1) > 1}


def _qupath_centroids(keys: list[str]) -> dict[str, int]:
    matches = ((column, _QUPATH_CENTROID.fullmatch(key)) for column, key in enumerate(keys))
    return {f"{match[1]} {match[2]}": column for column, match in matches if match}


def _from_qupath_measurements(sheet: Sheet, backdrop: Backdrop | None, importing: Importing) -> Sheet:
    object_type, detections, points = map(sheet.column, ("objecttype", "numdetections", "numpoints"))

    def is_one_cell(fields: list[str]) -> bool:
        return (
            (object_type is None or fields[object_type].casefold() not in ("tile", "tma core", "root object"))
            and (detections is None or fields[detections] in ("", "0", "NaN"))
            and (points is None or fields[points] in ("", "1", "NaN"))
        )

    rows = [row for row in sheet.rows if is_one_cell(row[1])]
    if object_type is not None:
        # Beside detections, annotations are the regions that were searched.
        rows = [row for row in rows if row[1][object_type].casefold() != "annotation"] or rows
    is_of_regions = object_type is None or all(row[1][object_type].casefold() == "annotation" for row in rows)
    if len(rows) < len(sheet.rows):
        if is_of_regions:
            raise CellSelError(
                f"{sheet.path} is a QuPath table of regions or groups of points, not of cells: export the "
                "measurements of the cells or detections, or save the points from the Points tool."
            )
        importing.note(f"{sheet.path}: {len(sheet.rows) - len(rows)} rows that are not cells were left out.")
    sheet = replace(sheet, rows=rows)
    columns = {"image": sheet.column("image"), "kind": sheet.column("classification", "class")}
    places = _places(sheet, backdrop, z=sheet.column("zslice"), t=sheet.column("timepoint"))
    return _renamed(sheet, {**columns, **_qupath_centroids(sheet.keys)}, places)


def _is_qupath_points(sheet: Sheet) -> bool:
    """Only their spelling tells them from a typed table: a tab ends the header, and 12 is written 12.0."""
    is_spelt_so = _QUPATH_POINTS_HEADER.fullmatch(sheet.separator.join(sheet.header))
    return bool(is_spelt_so) and all("." in fields[0] and "." in fields[1] for _, fields in sheet.rows)


def _from_qupath_points(sheet: Sheet, backdrop: Backdrop | None, _importing: Importing) -> Sheet:
    columns = {"x px": sheet.column("x"), "y px": sheet.column("y"), "kind": sheet.column("class")}
    return _renamed(sheet, columns, _places(sheet, backdrop, z=sheet.column("z"), t=sheet.column("t")))


def _from_trackmate(sheet: Sheet, backdrop: Backdrop | None, importing: Importing) -> Sheet:
    x_column = sheet.keys.index("positionx")
    unit, first_row = "", 0
    for _, fields in sheet.rows[:_TRACKMATE_HEADINGS]:
        if fields[x_column] not in ("X", "x", "") and not fields[x_column].startswith("("):
            break
        unit, first_row = fields[x_column][1:].rstrip(")") or unit, first_row + 1
    sheet = replace(sheet, rows=sheet.rows[first_row:])
    unit = "px" if unit.casefold() in PIXEL_SPELLINGS else unit
    if unit != "px" and not micrometres_per(unit):
        unit = importing.units or _unit_in_fiji(sheet, backdrop)
    places = _places(sheet, backdrop, z=sheet.column("positionz"), t=sheet.column("frame"))
    if backdrop and backdrop.slices == 1:
        places.pop("z", None)
    if "z" in places and unit != "px":
        image = backdrop.image if backdrop else None
        step_um = image.layout(backdrop.plane.position.series).step_um("Z") if backdrop and image else None
        if not step_um:
            raise CellSelError(
                f"{sheet.path} gives depths in {unit}: give its z-stack, saved with its z step."
            )
        places["z"] = [depth * (micrometres_per(unit) or 1) / step_um for depth in places["z"]]
    return _renamed(sheet, {f"x {unit}": x_column, f"y {unit}": sheet.column("positiony")}, places)


def _unit_in_fiji(sheet: Sheet, backdrop: Backdrop | None) -> str:
    """For a table whose row of units was deleted: TrackMate measures in the image's unit."""
    if backdrop and backdrop.plane.pixel_size is None:
        return "px"
    if backdrop and micrometres_per(unit := fiji_units(backdrop).name):
        return unit
    raise UnitsNeeded(f"{sheet.path} is a TrackMate table that names no unit", Remedy.GIVE_UNITS)


def _from_cellprofiler(sheet: Sheet, backdrop: Backdrop | None, _importing: Importing) -> Sheet:
    x, y, z = (sheet.column(f"locationcenter{axis}", f"areashapecenter{axis}") for axis in "xyz")
    if x is not None and sheet.keys.count(sheet.keys[x]) > 1:
        raise CellSelError(
            f"{sheet.path} has several kinds of object side by side: export each to its own file."
        )
    # An image set has a file for each stain, any of which may be the one at hand.
    files = [column for column, key in enumerate(sheet.keys) if key.startswith(("filename", "imagefilename"))]
    name = Path(backdrop.file_name).name if backdrop else None
    own = [column for column in files if any(fields[column] == name for _, fields in sheet.rows)]
    image, number = next(iter(own + files), None), sheet.column("imagenumber")
    if number is not None:
        sets = {(fields[number], "" if image is None else fields[image]) for _, fields in sheet.rows}
        if len({file for _, file in sets}) < len(sets):
            raise CellSelError(
                f"{sheet.path} has the objects of {len(sets)} images, with no file name to tell them apart: "
                "have CellProfiler add the file names to its objects' table, or keep one ImageNumber's rows."
            )
    return _renamed(sheet, {"x px": x, "y px": y, "image": image}, _places(sheet, backdrop, z=z))


def _from_array_axes(sheet: Sheet, backdrop: Backdrop | None, _importing: Importing) -> Sheet:
    """napari and scikit-image number an array's axes, of which the last two are rows and columns."""
    if "shapetype" in sheet.keys:
        raise CellSelError(
            f"{sheet.path} holds the corners of napari shapes, not points: save them as labels."
        )
    found = sorted((key, column) for column, key in enumerate(sheet.keys) if _ARRAY_AXIS.fullmatch(key))
    *leading, y, x = (column for _, column in found)
    axes = ""
    if leading and backdrop and backdrop.image:
        axes = backdrop.image.layout(backdrop.plane.position.series).axes.partition("Y")[0]
        # Channels are often split into layers, and then are no axis.
        axes = axes if len(axes) == len(leading) else axes.replace("C", "")
    if len(axes) != len(leading):
        raise CellSelError(
            f"{sheet.path} has points with {len(found)} axes: give the stack that they were placed on, "
            "with as many."
        )
    columns = {
        _PLACE_OF_AXIS[axis]: at for axis, at in zip(axes, leading, strict=True) if axis in _PLACE_OF_AXIS
    }
    places = {place: sheet.numbers([column])[0] for place, column in columns.items()}
    named = {"x px": x, "y px": y, "image": sheet.column(*IMAGE_HEADERS), "kind": sheet.column(*KIND_HEADERS)}
    return _renamed(sheet, named, places)


_DIALECTS = (
    Dialect(lambda sheet: len(_qupath_centroids(sheet.keys)) == 2, _from_qupath_measurements, 0.5),
    Dialect(_is_qupath_points, _from_qupath_points, 0.5),
    Dialect(_with_any({"positionx", "positiony", "frame"}), _from_trackmate),
    Dialect(
        _with_any({"locationcenterx", "locationcentery"}, {"areashapecenterx", "areashapecentery"}),
        _from_cellprofiler,
    ),
    Dialect(_with_any({"axis0", "axis1"}, {"centroid0", "centroid1"}), _from_array_axes),
)
