"""The units in which Fiji reports positions on an image, which a Results table does not record."""

from typing import NamedTuple

from cellsel_core.files.annotations import Backdrop
from cellsel_core.images.formats.choice import plain_errors


class FijiUnits(NamedTuple):
    """Fiji reports X = (x - `x_origin`) * `width`, and likewise Y."""

    name: str = "pixels"
    height: float = 1
    width: float = 1
    y_origin: float = 0
    x_origin: float = 0

    @property
    def are_pixels(self) -> bool:
        return self.height == self.width == 1


def fiji_units(backdrop: Backdrop) -> FijiUnits:
    """ImageJ keeps a TIFF's own unit, even a printer's inch. Other formats reach it in micrometres."""
    image, pixel_size = backdrop.image, backdrop.plane.pixel_size
    if image is not None:
        from tifffile import TiffFile

        layout = image.layout(backdrop.plane.position.series)
        height, width = layout.step_um("Y"), layout.step_um("X")
        if image.format != "TIFF":
            return FijiUnits("µm", height or width, width) if width else FijiUnits()
        with plain_errors(image.path), TiffFile(image.path) as file:
            if file.is_ome:
                return FijiUnits("µm", height or width, width) if width else FijiUnits()
            page, metadata = file.pages.first, file.imagej_metadata or {}
            across, down = page.get_resolution()
            unit = str(
                metadata.get("unit") or {2: "inch", 3: "cm"}.get(page.tags.valueof("ResolutionUnit"), "")
            )
            origin = float(metadata.get("yorigin", 0)), float(metadata.get("xorigin", 0))
        if not (unit and across and down) or (unit == "inch" and across == 72):
            return FijiUnits("pixels", 1, 1, *origin)
        return FijiUnits(unit.replace("\\u00B5", "µ"), 1 / down, 1 / across, *origin)
    return FijiUnits("µm", *pixel_size) if pixel_size else FijiUnits()
