"""Calibration and names, from the several places in which a TIFF may keep them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple
from xml.etree import ElementTree

from cellsel_core.images.units import micrometres_per

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

# Programs that know nothing of the microscope fill the resolution tags with that of a screen or a printer.
FINEST_PRINTER_DOT_UM = 25400 / 1201
RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


class Description(NamedTuple):
    steps_um: dict[str, float | None]
    channel_names: tuple[str, ...] = ()


def describe_plain(page: TiffPage) -> Description:
    unit_um = micrometres_per(RESOLUTION_UNITS.get(page.resolutionunit, ""))
    steps = {axis: _step_um(page, axis, unit_um) for axis in "XY"}
    return Description({a: step for a, step in steps.items() if step and step < FINEST_PRINTER_DOT_UM})


def describe_imagej(file: TiffFile, page: TiffPage) -> Description:
    metadata = file.imagej_metadata or {}
    unit = str(metadata.get("unit", ""))
    if unit in ("", "inch"):
        # ImageJ carries a printer's resolution over from the file that it opened.
        steps = describe_plain(page).steps_um if not unit else _without_printers(page)
    else:
        steps = {
            "X": _step_um(page, "X", micrometres_per(unit)),
            "Y": _step_um(page, "Y", micrometres_per(str(metadata.get("yunit", unit)))),
        }
    z_unit_um = micrometres_per(str(metadata.get("zunit", unit)))
    if z_unit_um and isinstance(spacing := metadata.get("spacing"), int | float):
        steps["Z"] = spacing * z_unit_um
    return Description(steps)


def _without_printers(page: TiffPage) -> dict[str, float | None]:
    steps = {axis: _step_um(page, axis, micrometres_per("inch")) for axis in "XY"}
    return {axis: step for axis, step in steps.items() if step and step < FINEST_PRINTER_DOT_UM}


def describe_ome(xml: str) -> list[Description]:
    descriptions = []
    for pixels in ElementTree.fromstring(xml).iterfind("{*}Image/{*}Pixels"):
        steps: dict[str, float | None] = {}
        for axis in "XYZ":
            unit_um = micrometres_per(pixels.get(f"PhysicalSize{axis}Unit", "um"))
            if unit_um and (size := pixels.get(f"PhysicalSize{axis}")):
                steps[axis] = float(size) * unit_um
        names = tuple(c.get("Name") or c.get("Fluor") or "" for c in pixels.iterfind("{*}Channel"))
        descriptions.append(Description(steps, names))
    return descriptions


def _step_um(page: TiffPage, axis: str, unit_um: float | None) -> float | None:
    pixels, units = page.tags.valueof(f"{axis}Resolution", (0, 0))
    return unit_um * units / pixels if unit_um and pixels else None
