"""Draw a plane with its outlines, their ids, and a symbol on each positive cell."""

from collections.abc import Mapping, Sequence
from io import BytesIO

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageColor, ImageDraw

from cellsel_core.cells import Cell, Cells
from cellsel_core.files.exporting import PICTURE_SIGNATURE
from cellsel_core.images.display import (
    EXCLUDED,
    REGION,
    SECOND_OUTLINE,
    USER_CELL,
    scale_bar_length,
)
from cellsel_core.images.plane import Plane
from cellsel_core.images.working import WorkingPlane
from cellsel_core.measure.outlines import outlines_of
from cellsel_core.measure.runs import batches
from cellsel_core.results.areas import Area
from cellsel_core.results.experiment import PlaneEntry, Results
from cellsel_core.results.export.contrast import ChannelDisplay, Contrast
from cellsel_core.results.export.legend import LegendItem, draw_symbol, font_of, with_legend
from cellsel_core.results.lineages.time_series import TimeSeries
from cellsel_core.results.records import Record
from cellsel_core.results.settings import Marker
from cellsel_core.tracking.families import TRACK_COLOURS, TRAIL_STEPS, Families, time_in_words, trail_segments

LARGEST_SIDE = 4096
SPOT_COLOUR = "#ff6ad5"
_MAX_CHANNELS = 5
"""Besides the markers'. More would add up to white."""
_TARGET_CELL_SIZE_PX = 36
_PIXELS_PER_ID = 500
_LARGEST_MOVIE_SIDE = 1280

Positives = Sequence[tuple[Marker, Sequence[int] | None]]
"""Each marker, and the ids of a plane's cells that are positive for it; None if it has no threshold."""


def positives_of(results: Results, entry: PlaneEntry) -> Positives:
    if not (results.settings.markers and entry.record):
        return []
    table = results.cell_table(entry.record.measured())
    markers = results.settings.for_measuring().markers
    flags = ((marker, table.get(f"positive_{marker.name}")) for marker in markers)
    return [(marker, None if each is None else table["cell"][each == 1].tolist()) for marker, each in flags]


def overlay(plane: Plane, record: Record, contrast: Contrast, positives: Positives, longest: int) -> bytes:
    """Render a JPEG of the plane, at most `longest` pixels a side, with a legend below it."""
    (cells, *spots), areas = record.reported()
    cells = cells.projected()
    diameter = float(np.sqrt(np.median([float(cell.region.area) for cell in cells] or [np.inf])))
    scale = min(longest / max(plane.shape), float(np.clip(_TARGET_CELL_SIZE_PX / diameter, 1, 3)))
    displays = dict(enumerate(contrast.displays(plane)))
    of_markers = {plane.channel_index(marker.channel) for marker, _ in positives if not plane.is_rgb}
    displays = {at: display for at, display in displays.items() if at < _MAX_CHANNELS or at in of_markers}
    drawing = _Drawing(WorkingPlane(plane.with_channels(list(displays)), scale), list(displays.values()))
    for objects in spots:
        drawing.outline(objects.projected(), SPOT_COLOUR)
    if second := record.second_outlines():
        drawing.outline(second.projected(), SECOND_OUTLINE)
    classes = [each for each in record.measured().classes() if each.is_counted]
    colours, style = {each.name: each.colour for each in classes}, contrast.outline
    drawing.outline(cells, style.hex, colours, style.width_px, is_edged=diameter * scale > 12)
    for area in areas:
        drawing.outline_area(area)
    drawing.label(cells, positives)
    items = _key_items(plane, displays, positives)
    items += [LegendItem("compartments", SECOND_OUTLINE)] * bool(second)
    items += [LegendItem(each.name, each.colour) for each in classes]
    items += [LegendItem("made by hand", USER_CELL)] * any(c.by_user and not c.class_name for c in cells)
    bar = scale_bar_length(plane, drawing.zoom[1], drawing.picture.width / 5)
    saved = BytesIO()
    with_legend(drawing.picture, bar, items).save(
        saved, "JPEG", quality=85, subsampling=0, comment=PICTURE_SIGNATURE
    )
    return saved.getvalue()


def track_overlay(
    plane: Plane, cells: Cells, movie: TimeSeries, frame: int, families: Families, contrast: Contrast
) -> Image.Image:
    """Draw a frame whose `cells` have their tracks for ids."""
    tracks, displays = movie.tracks, contrast.displays(plane)[:_MAX_CHANNELS]
    assert tracks
    scale = min(
        _LARGEST_MOVIE_SIDE / max(plane.shape),
        float(np.clip(_TARGET_CELL_SIZE_PX / movie.cell_width_px, 1, 3)),
    )
    drawing = _Drawing(WorkingPlane(plane.with_channels(list(range(len(displays)))), scale), displays)
    rows = tracks.rows_in(frame)
    for step, track in zip(
        *trail_segments(tracks, np.arange(rows.start, rows.stop), TRAIL_STEPS), strict=True
    ):
        drawing.trace(step + 0.5, TRACK_COLOURS[families.colours[track]], 2)
    for cell, rings in zip(cells, outlines_of([cell.region for cell in cells]), strict=True):
        for ring in rings:
            drawing.trace(ring, TRACK_COLOURS[families.colours[cell.id]], 2)
    drawing.label(cells, ())
    drawing.write(6, 12, time_in_words(frame, movie.frame_interval_s), "white", "lm")
    return with_legend(
        drawing.picture, scale_bar_length(plane, drawing.zoom[1], drawing.picture.width / 5), ()
    )


def _key_items(
    plane: Plane, displays: Mapping[int, ChannelDisplay], positives: Positives
) -> list[LegendItem]:
    items = []
    for at, display in () if plane.is_rgb else displays.items():
        name = plane.channel_names[at]
        items.append(
            LegendItem(f"{'channel ' * name.isdecimal()}{name[:20]}: {display.limits_text}", display.colour)
        )
    for number, (marker, ids) in enumerate(positives):
        if ids is not None:
            items.append(LegendItem(f"positive for {marker.name}", marker=number))
    return items


class _Drawing:
    """A picture of a plane. Its methods take coordinates in the original plane's pixels."""

    def __init__(self, working: WorkingPlane, displays: Sequence[ChannelDisplay]) -> None:
        self.picture, self.zoom = _coloured(working, displays), working.zoom
        self._pen, self._font = ImageDraw.Draw(self.picture), font_of(12)
        self._is_written = np.zeros(working.shape, bool)

    def outline(
        self,
        objects: Cells,
        colour: str,
        of_classes: Mapping[str, str] | None = None,
        width: int = 1,
        *,
        is_edged: bool = False,
    ) -> None:
        """A dark edge keeps a line visible on a bright cell, and on stained tissue."""
        lines: list[tuple[ArrayLike, str, int]] = []
        regions = [cell.region for cell in objects]
        for batch in batches(regions):
            for cell, rings in zip(objects.cells[batch], outlines_of(regions[batch]), strict=True):
                own = (of_classes or {}).get(cell.class_name or "") or (cell.by_user and USER_CELL)
                lines += ((ring, own or colour, width + bool(own)) for ring in rings)
        for ring, _, thickness in lines if is_edged else ():
            self.trace(ring, "#101010", thickness + 2)
        for line in lines:
            self.trace(*line)

    def outline_area(self, area: Area) -> None:
        colour = EXCLUDED if area.excluded else REGION
        for corners in area.rings:
            # Both colours are pale, and alone would vanish on a bright field.
            self.trace(corners, "black", 4)
            self.trace(corners, colour, 2)
        y, x = np.multiply(min(corner for corners in area.rings for corner in corners), self.zoom)
        self.write(x + 5, y + 12, " ".join(area.name.split()) + " (excluded)" * area.excluded, colour, "lm")

    def label(self, cells: Cells, positives: Positives) -> None:
        """Draw each cell's id, where there is room, and a symbol for each marker that it is positive for."""
        marked = [set(ids or ()) for _, ids in positives]
        has_numbers = len(cells) * _PIXELS_PER_ID < self.picture.width * self.picture.height
        symbols = [(cell, [at for at, ids in enumerate(marked) if cell.id in ids]) for cell in cells]
        for cell, markers in symbols if has_numbers else ():
            x, y, across = self._place_of(cell)
            if across < (26 if markers else 18):
                self.write(cell.region.box.right * self.zoom[1] + 2, y, str(cell.id), "white", "lm")
            else:
                self.write(x, y + 6 * bool(markers), str(cell.id), "white", "mm")
        for cell, markers in symbols:
            if not markers:
                continue
            x, y, across = self._place_of(cell)
            radius = float(np.clip(across / 9, 1.5, 4))
            y -= 6 * (has_numbers and across >= 26)
            for place, marker in enumerate(markers):
                draw_symbol(
                    self._pen, x + (place - (len(markers) - 1) / 2) * (2 * radius + 3), y, radius, marker
                )

    def _place_of(self, cell: Cell) -> tuple[float, float, float]:
        """Its centre's x and y in the picture, and how wide it is there."""
        row, column = cell.region.centre
        return (column + 0.5) * self.zoom[1], (row + 0.5) * self.zoom[0], cell.region.area**0.5 * self.zoom[1]

    def trace(self, ring: ArrayLike, colour: str, width: int) -> None:
        corners = (np.asarray(ring).reshape(-1, 2) * self.zoom)[:, ::-1].tolist()
        self._pen.line(corners + corners[:1], colour, width)

    def write(self, x: float, y: float, text: str, colour: str, anchor: str) -> None:
        is_centred, (width, height) = anchor[0] == "m", self.picture.size
        reach = self._font.getlength(text) / (2 if is_centred else 1)
        x, y = min(max(x, reach * is_centred), max(reach, width - reach)), min(max(y, 7), max(7, height - 7))
        left, top, right, bottom = (
            max(0, round(side)) for side in self._pen.textbbox((x, y), text, self._font, anchor)
        )
        # Two numbers that run together would read as a third.
        if not self._is_written[top : bottom + 1, max(0, left - 3) : right + 3].any():
            self._is_written[top:bottom, left:right] = True
            self._pen.text((x, y), text, colour, self._font, anchor, stroke_width=1, stroke_fill="black")


def _coloured(working: WorkingPlane, displays: Sequence[ChannelDisplay]) -> Image.Image:
    """The sum of the channels, each in its colour."""
    pixels = working.read(working.box)
    for channel, display in zip(pixels, displays, strict=True):
        channel -= display.low
        channel /= max(display.high - display.low, 1e-30)
    # Unlike `clip`, these turn NaN into 0.
    np.fmin(np.fmax(pixels, 0, out=pixels), 1, out=pixels)
    weights = np.array([ImageColor.getrgb(display.colour) for display in displays], np.float32).T
    bands = [np.tensordot(weight, pixels, 1).clip(0, 255).astype(np.uint8) for weight in weights]
    return Image.merge("RGB", [Image.fromarray(band) for band in bands])
