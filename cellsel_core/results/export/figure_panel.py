"""A figure of fields: a row for each, with its channels, their merge and the outlines, at one contrast."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from textwrap import fill
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.images.display import SECOND_OUTLINE, scale_bar_length
from cellsel_core.measure.outlines import outlines_of
from cellsel_core.results.counts import numbers_in
from cellsel_core.results.experiment import PlaneEntry, Results
from cellsel_core.results.export.contrast import Contrast
from cellsel_core.results.groups.summary import conditions_of
from cellsel_core.results.statistics.controls import in_order

MAX_ROWS = 8
_MAX_CHANNELS, _LARGEST_SIDE, _WIDTH_INCHES, _TILE_INCHES = 5, 1024, 7.0, 2.2
_MERGE, _OUTLINES = "Merge", "Outlines"


class _PanelRow(NamedTuple):
    """`tiles` are (row, column, RGB) by title, `rings` and `regions` are x and y, and `bar` has a label.

    `rings` are by colour, and `key` has the colours that need a name.
    """

    tiles: dict[str, Array]
    rings: dict[str, list[Array]]
    key: dict[str, str]
    regions: list[Array]
    bar: tuple[float, str]


def fields_for_figure(results: Results) -> list[int]:
    """The indices of the images that the settings name, or else of each condition's with the median count.

    Of more conditions than rows, the first, the last and some evenly between are shown.
    """
    counted = [index for index, entry in enumerate(results.entries) if entry.record]
    if len(results.settings.figure) > MAX_ROWS:
        raise CellSelError(f"A figure panel holds {MAX_ROWS} images at most.")
    if results.settings.figure:
        named = (_index_of(results, name) for name in results.settings.figure)
        return [index for index in named if index in counted]
    typical = []
    for condition in in_order(conditions_of(results), results.settings) or [""]:
        own = [index for index in counted if results.entries[index].condition == condition]
        own.sort(key=lambda index: sum(numbers_in([results.rows[index]], "count")))
        typical += own[len(own) // 2 :][:1]
    return [typical[round(at)] for at in np.linspace(0, len(typical) - 1, min(len(typical), MAX_ROWS))]


def draw_panel(results: Results, indices: Sequence[int], axes: Axes) -> None:
    """Fill the figure of `axes`, and fit its size to the fields, up to a page's width."""
    contrast, figure = Contrast.of(results), axes.figure
    fields, problems = {}, []
    for index in indices:
        try:
            fields[index] = _read_field(results.entries[index], contrast)
        except CellSelError as error:
            problems.append(results.entries[index].shareable(str(error)))
    axes.set_axis_off()
    if problems or not fields:
        figure.supxlabel(fill(" ".join(problems) or "No image was measured.", 90), fontsize=7)
    if not fields:
        return
    every = dict.fromkeys(title for field in fields.values() for title in field.tiles)
    titles = sorted(every, key=lambda title: (title == _OUTLINES, title == _MERGE))
    shapes = [next(iter(field.tiles.values())).shape for field in fields.values()]
    heights = [float(np.clip(shape[0] / shape[1], 0.3, 2)) for shape in shapes]
    root: Any = figure
    side = min(_TILE_INCHES, _WIDTH_INCHES / len(titles))
    root.set_size_inches(side * len(titles) + 0.3, side * sum(heights) + 0.4)
    axes.remove()
    root.set_layout_engine("compressed", w_pad=0.015, h_pad=0.015, wspace=0, hspace=0)
    grid = figure.subplots(len(fields), len(titles), squeeze=False, height_ratios=heights)
    for (index, field), tiles in zip(fields.items(), grid, strict=True):
        entry = results.entries[index]
        for title, tile in zip(titles, tiles, strict=True):
            tile.set(xticks=[], yticks=[], frame_on=False)
            if title in field.tiles:
                tile.imshow(field.tiles[title], interpolation="none")
        name = entry.condition or PurePosixPath(entry.image).stem
        tiles[0].set_ylabel(fill(name[:40], 14), fontsize=8)
        _draw_outlines(tiles[-1], field, contrast)
    for title, tile in zip(titles, grid[0], strict=True):
        tile.set_title(title, loc="center", pad=3, color=tile.yaxis.label.get_color())
    if key := {name: colour for field in fields.values() for name, colour in field.key.items()}:
        handles = [Patch(facecolor=colour, edgecolor="#777777", linewidth=0.5) for colour in key.values()]
        columns = min(len(key), max(2, len(titles)) + 1)
        root.set_figheight(root.get_figheight() + 0.1 + 0.16 * -(-len(key) // columns))
        names = [f" {name[:24]}" for name in key]
        figure.legend(handles, names, loc="outside lower right", ncols=columns, fontsize=7, frameon=False)


def _index_of(results: Results, typed: str) -> int:
    """The first plane of the image with that path, or that end of a path, with or without its ending."""
    wanted, fitting = PurePosixPath(typed.replace("\\", "/")).parts, dict[str, int]()
    for index, entry in enumerate(results.entries):
        if PurePosixPath(entry.image).parts == wanted:
            return index
        if wanted in (path.parts[-len(wanted) :] for path in (entry.path, entry.path.with_suffix(""))):
            fitting.setdefault(entry.image, index)
    if len(fitting) != 1:
        raise CellSelError(
            f"'{typed}' fits {len(fitting) or 'none'} of the images: name one for the figure as counts.csv "
            f"does, such as {next(iter(fitting), results.entries[0].image)}."
        )
    return fitting.popitem()[1]


def _read_field(entry: PlaneEntry, contrast: Contrast) -> _PanelRow:
    """A large image is cropped around its middle cell, since cells would vanish if all of it were shown."""
    assert entry.record
    (cells, *_), areas = entry.record.reported()
    flat = cells.projected()
    regions, second = [cell.region for cell in flat], entry.record.second_outlines() or ()
    colours = {each.name: each.colour for each in entry.record.measured().classes() if each.is_counted}
    drawn = [(cell.region.projected(), SECOND_OUTLINE) for cell in second]
    drawn += ((cell.region, colours.get(cell.class_name or "", contrast.outline.hex)) for cell in flat)
    with entry.opened() as plane:
        size = np.minimum(plane.shape, _LARGEST_SIDE)
        centres = np.array(
            [region.box.start for region in regions] or [tuple(side // 2 for side in plane.shape)]
        )
        middle = centres[np.abs(centres - np.median(centres, axis=0)).sum(axis=1).argmin()]
        corner = np.clip(middle - size // 2, 0, plane.shape - size).astype(int)
        box = Box(*corner.tolist(), *(corner + size).tolist())
        displays, tiles = contrast.displays(plane)[:_MAX_CHANNELS], {}
        for name, pixels, display in zip(plane.channel_names, plane.read(box), displays, strict=False):
            colour, low, high = display
            level = np.fmin(np.fmax((pixels.astype(np.float32) - low) / max(high - low, 1e-30), 0), 1)
            title = f"{'Channel ' * name.isdecimal()}{name[:20]}\n{display.limits_text}"
            tiles[title] = (255 * level[..., None] * to_rgb(colour)).astype(np.uint8)
        merged = np.minimum(np.sum(list(tiles.values()), axis=0), 255).astype(np.uint8)
        tiles = {"Image": merged} if plane.is_rgb else tiles | ({_MERGE: merged} if len(tiles) > 1 else {})
        # In dim grey, since a merge can have any colour, the outlines' too.
        grey = (0.7 * merged.max(axis=2, keepdims=True)).astype(np.uint8).repeat(3, axis=2)
        tiles[_OUTLINES] = merged if plane.is_rgb else grey
        drawn = [each for each in drawn if not each[0].box.clipped(box).is_empty]
        rings: dict[str, list[Array]] = defaultdict(list)
        for (_, colour), own in zip(drawn, outlines_of([region for region, _ in drawn]), strict=True):
            rings[colour] += [(ring - corner - 0.5)[:, ::-1] for ring in own]
        borders = [(np.array(ring) - corner - 0.5)[:, ::-1] for area in areas for ring in area.rings]
        return _PanelRow(tiles, rings, colours, borders, scale_bar_length(plane, 1, box.shape[1] / 3.5))


def _draw_outlines(tile: Axes, field: _PanelRow, contrast: Contrast) -> None:
    """Outlines, regions and the scale bar, each edged in black so that it shows on any image."""
    every = [ring for rings in field.rings.values() for ring in rings]
    line = contrast.outline.width_px * (0.45 if len(every) < 200 else 0.25)
    for colour, rings in ("#000000a0", every), *field.rings.items():
        width = line * 2.2 if rings is every else line
        outlines = PolyCollection(rings, facecolors="none", edgecolors=colour, linewidths=width, snap=False)
        tile.add_collection(outlines, autolim=False)
    regions = PolyCollection(field.regions, facecolors="none", edgecolors="white", linewidths=0.7)
    regions.set_path_effects([withStroke(linewidth=1.5, foreground="black")])
    tile.add_collection(regions, autolim=False)
    (length, name), (height, width, _) = field.bar, next(iter(field.tiles.values())).shape
    right, y = 0.96 * width, height - 0.05 * min(height, width)
    tile.hlines(
        y,
        right - length,
        right,
        "white",
        linewidth=2,
        path_effects=[withStroke(linewidth=3.2, foreground="black")],
    )
    where: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "fontsize": 7}
    backing = {"facecolor": "#000000b0", "linewidth": 0, "pad": 1}
    tile.annotate(name, (right, y), (-1, 4.5), color="white", bbox=backing, **where)
    tile.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
