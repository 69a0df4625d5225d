"""Pictures of a plane with its outlines, and the numbers that its table gives them."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from cellsel_core.cells import Cells
from cellsel_core.images.levels import noise_of
from cellsel_core.images.plane import Plane
from cellsel_core.images.tiles import samples
from cellsel_core.images.working import WorkingPlane
from cellsel_core.measure.outlines import outlines_of
from cellsel_core.measure.runs import batches
from cellsel_core.results.areas import Area

LARGEST_SIDE = 4096
MODEL_COLOUR, USER_COLOUR, SPOT_COLOUR = "#ffd400", "#00e5ff", "#ff6ad5"
REGION_COLOUR, ZONE_COLOUR = "#ffffff", "#ff5533"
_CHANNEL_TINTS = (0.35, 0.5, 1), (0, 1, 0), (1, 0, 0.6), (1, 0.6, 0), (0.6, 0.6, 0.6)
_ROOMY_CELL_PX = 36
_PIXELS_A_NUMBER = 500


def overlay(plane: Plane, kinds: Sequence[Cells], areas: Sequence[Area], longest: int) -> bytes:
    """A JPEG of at most `longest` pixels a side. Numbers are left out where they have no room."""
    cells, *spots = kinds
    diameter = float(np.sqrt(np.median([float(cell.region.area) for cell in cells] or [np.inf])))
    scale = min(longest / max(plane.shape), float(np.clip(_ROOMY_CELL_PX / diameter, 1, 3)))
    working = WorkingPlane(plane, scale)
    picture = _picture(working)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(14)

    is_written = np.zeros(working.shape, bool)

    def trace(ring: ArrayLike, colour: str, width: int = 1) -> None:
        corners = (np.asarray(ring).reshape(-1, 2) * working.zoom)[:, ::-1].ravel().tolist()
        pen.line(corners + corners[:2], colour, width)

    def write(row: float, column: float, text: str, colour: str, anchor: str) -> None:
        half = pen.textlength(text, font) / (2 if anchor[0] == "m" else 1)
        x = np.clip(column * working.zoom[1], half * (anchor[0] == "m"), max(half, picture.width - half))
        y = np.clip(row * working.zoom[0], 7, max(7, picture.height - 7))
        left, top, right, bottom = (max(0, round(side)) for side in pen.textbbox((x, y), text, font, anchor))
        # Two numbers that run together would read as a third.
        if is_written[top : bottom + 1, max(0, left - 3) : right + 3].any():
            return
        is_written[top:bottom, left:right] = True
        pen.text((x, y), text, colour, font, anchor, stroke_width=1, stroke_fill="black")

    for objects, colour in (*((each, SPOT_COLOUR) for each in spots), (cells, MODEL_COLOUR)):
        regions = [cell.region for cell in objects]
        for batch in batches(regions):
            for cell, rings in zip(objects.cells[batch], outlines_of(regions[batch]), strict=True):
                for ring in rings:
                    trace(ring, *((USER_COLOUR, 2) if cell.by_user else (colour, 1)))
    for area in areas:
        colour = ZONE_COLOUR if area.excluded else REGION_COLOUR
        for corners in area.rings:
            trace(corners, colour, 2)
        row, column = min(corner for corners in area.rings for corner in corners)
        write(row + 12 / scale, column + 5 / scale, " ".join(area.name.split()), colour, "lm")
    if len(cells) * _PIXELS_A_NUMBER < picture.width * picture.height:
        for cell in cells:
            row, column = np.add(cell.region.centre, 0.5)
            if np.sqrt(cell.region.area) * scale < 18:
                write(row, cell.region.box.right + 2 / scale, str(cell.id), "white", "lm")
            else:
                write(row, column, str(cell.id), "white", "mm")
    saved = BytesIO()
    picture.save(saved, "JPEG", quality=85, subsampling=0)
    return saved.getvalue()


def _picture(working: WorkingPlane) -> Image.Image:
    plane = working.plane
    count = len(plane.channel_names)
    tints = np.eye(3) if plane.is_rgb else np.ones((1, 3)) if count == 1 else np.array(_CHANNEL_TINTS)
    pixels = WorkingPlane(plane.with_channels(range(min(count, len(tints)))), working.scale).read(working.box)
    pixels = np.nan_to_num(pixels, copy=False)
    step = 1 + max(working.shape) // 1000
    low, high = np.percentile(pixels[:, ::step, ::step], [0.5, 99.9], axis=(1, 2))
    # An empty field should look empty, not like magnified noise.
    noise = noise_of([plane.read(box) for box in samples(plane.shape, 256, 4)])[: len(pixels)]
    span = np.maximum(high - low, np.maximum(20 * noise * min(1, working.scale), 1e-30))
    if plane.is_rgb:
        low[:], span[:] = 0, max(high.max(), 1e-30)
    pixels -= low[:, None, None]
    pixels /= span[:, None, None]
    np.clip(pixels, 0, 1, out=pixels)
    weights = 255 * tints[: len(pixels)].T.astype(np.float32)
    colours = [np.tensordot(weight, pixels, 1).clip(0, 255).astype(np.uint8) for weight in weights]
    return Image.merge("RGB", [Image.fromarray(colour) for colour in colours])
