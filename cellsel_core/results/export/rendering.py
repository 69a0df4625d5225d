"""A plot, its style, and how it becomes a picture."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from cellsel_core.errors import CellSelError
from cellsel_core.files import Exporter
from cellsel_core.files.exporting import PICTURE_SIGNATURE
from cellsel_core.results.export.points import Points

SIZE_INCHES = 5.2, 3.6
_PRINT_DPI = 300
_PALETTE = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"
"""Okabe and Ito's, which the colour-blind can tell apart."""
_PALETTE_ON_DARK = "#56b4e9", *_PALETTE[1:5], "#0072b2", "#ffffff", "#999999"
COLOURS = tuple(f"C{number}" for number in range(len(_PALETTE)))
_CJK_FONTS = "Microsoft YaHei", "PingFang SC", "Hiragino Sans", "Noto Sans CJK JP", "Malgun Gothic"
_MATPLOTLIB_LOCK = threading.Lock()


class PlotColours(NamedTuple):
    """A plot's background, text and title. Saved plots have these; the window's follow its theme."""

    paper: str = "#ffffff"
    ink: str = "#000000"
    muted: str = "#555555"


ON_PAPER = PlotColours()


@dataclass(frozen=True)
class Plot:
    name: str
    draw: Callable[[Axes], Points | None]

    def rendered(
        self,
        kind: str = "png",
        inches: tuple[float, float] = SIZE_INCHES,
        dpi: float = _PRINT_DPI,
        colours: PlotColours = ON_PAPER,
    ) -> tuple[bytes, Points]:
        """Render as "png" or "svg". Returns the file's bytes, and the points in pixels from the top left."""
        with _style(colours):
            figure, axes, points = self._laid_out(inches, dpi)
            picture = _picture(figure, kind)
            places = axes.transData.transform(points.places) * (1, -1) + (0, inches[1] * dpi)
            inverse: Any = axes.transData.inverted().frozen()
        return picture, points._replace(
            places=places, to_data=lambda pixels: inverse.transform(pixels * (1, -1) + (0, inches[1] * dpi))
        )

    def save(self, paths: Sequence[Path], exporter: Exporter) -> None:
        """Save the plot as each of these files, in the format that its name ends with."""
        for path in paths:
            if path.suffix.lower() not in (".png", ".svg"):
                raise CellSelError(f"{path} must end in .png or .svg.")
        with _style(ON_PAPER):
            figure = self._laid_out(SIZE_INCHES, _PRINT_DPI)[0]
            pictures = [_picture(figure, path.suffix.lower()[1:]) for path in paths]
        for path, picture in zip(paths, pictures, strict=True):
            with exporter.writing(path) as scratch:
                scratch.write_bytes(picture)

    def _laid_out(self, inches: tuple[float, float], dpi: float) -> tuple[Figure, Axes, Points]:
        figure = Figure(inches, dpi, layout="constrained")
        axes = figure.add_subplot()
        points = self.draw(axes) or Points.of()
        # Laying out takes most of the time, and a figure that keeps its engine does it twice for each file.
        if layout := figure.get_layout_engine():
            layout.execute(figure)
        figure.set_layout_engine(None)
        return figure, axes, points


def _picture(figure: Figure, kind: str) -> bytes:
    saved = BytesIO()
    metadata = {"Date": None} if kind == "svg" else {"Comment": PICTURE_SIGNATURE}
    figure.savefig(saved, format=kind, metadata=metadata)
    return saved.getvalue()


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed), "sans-serif"]


@contextmanager
def _style(colours: PlotColours) -> Iterator[None]:
    style: dict[Any, Any] = {
        "font.family": _fonts(),
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 8,
        "axes.titlelocation": "left",
        "axes.titlecolor": colours.muted,
        "axes.prop_cycle": cycler(color=_PALETTE if sum(to_rgb(colours.paper)) > 1.5 else _PALETTE_ON_DARK),
        **dict.fromkeys(("figure.facecolor", "axes.facecolor"), colours.paper),
        **dict.fromkeys(
            ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), colours.ink
        ),
        "legend.edgecolor": "#99999960",
        "svg.fonttype": "none",
        "svg.hashsalt": "cellsel",
        "text.parse_math": False,
    }
    with _MATPLOTLIB_LOCK, matplotlib.rc_context(style), warnings.catch_warnings():
        # An SVG keeps such a letter as text, and a crowded plot is still better than none.
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout not applied")
        yield
