"""The options of `cellsel run` that say which cells count, and what is measured and plotted."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cellsel_app.cli.option_groups import refuse_options
from cellsel_app.cli.options import (
    option,
)

if TYPE_CHECKING:
    from cellsel_core.results.settings import ResultSettings


@dataclass(frozen=True)
class MeasurementOptions:
    edge: Annotated[
        str | None,
        option("--edge", "count|keep|drop|half", "Cells on the image's edge; by default counted, not sized."),
    ] = None
    min_area: Annotated[str | None, option("--min-area", "AREA", "Drop smaller cells: 30px or 8um2.")] = None
    max_area: Annotated[str | None, option("--max-area", "AREA", "Drop larger cells.")] = None
    min_volume: Annotated[
        str | None, option("--min-volume", "VOLUME", "Drop smaller cells in 3-D: 50um3, or 400 voxels.")
    ] = None
    max_volume: Annotated[str | None, option("--max-volume", "VOLUME", "Drop larger cells in 3-D.")] = None
    grow: Annotated[str | None, option("--grow", "WIDTH", "Widen outlines until they meet: 2px or 1um.")] = (
        None
    )
    shrink: Annotated[str | None, option("--shrink", "WIDTH", "Narrow outlines.")] = None
    marker: Annotated[
        list[str] | None,
        option(
            "--marker",
            "CHANNEL[=LEVEL]",
            "Count positive cells: Ki67, GFP:nucleus=500, or DAB=0.2/0.4/0.6 for an H-score; repeatable.",
        ),
    ] = None
    ring_marker: Annotated[
        list[str] | None, option("--ring-marker", "CHANNEL[=LEVEL]", "The same, in a ring around each cell.")
    ] = None
    ring_width: Annotated[
        str | None, option("--ring-width", "WIDTH", "The ring's width; 3px by default.")
    ] = None
    subtract_background: Annotated[
        bool, typer.Option("--subtract-background", help="Compare levels above each image's background.")
    ] = False
    control: Annotated[
        str | None, option("--control", "CONDITION", "A negative control, to set markers' levels from.")
    ] = None
    leave_out: Annotated[
        list[str] | None,
        option("--leave-out", "CLASS", "Drop the cells of one of the model's classes; repeatable."),
    ] = None
    plot: Annotated[
        list[str] | None,
        option("--plot", "COLUMN[,COLUMN]", "Also plot and compare a column, or plot two; repeatable."),
    ] = None

    cytoplasm: Annotated[
        str | None, option("--cytoplasm", "WIDTH", "Grow nuclei this far, and measure compartments.")
    ] = None
    cell_channel: Annotated[
        str | None,
        option("--cell-channel", "CHANNEL", "Grow nuclei through this stain, and measure compartments."),
    ] = None
    membrane: Annotated[
        str | None, option("--membrane", "WIDTH", "The membrane's width; 2px by default.")
    ] = None
    stain: Annotated[
        list[str] | None,
        option("--stain", "NAME[=R,G,B]", "Separate a stain of RGB images, such as DAB; repeatable."),
    ] = None
    white: Annotated[str | None, option("--white", "R,G,B", "The colour of bare glass, for stains.")] = None
    texture: Annotated[
        list[str] | None, option("--texture", "CHANNEL", "Measure a channel's texture; repeatable.")
    ] = None
    distances: Annotated[
        bool, typer.Option("--distances", help="Measure to the nearest cell, class and region edge.")
    ] = False
    neighbours: Annotated[
        str | None, option("--neighbours", "RADIUS", "Count the cells this near: 20um.")
    ] = None
    gate: Annotated[
        list[str] | None,
        option("--gate", "NAME=X:LOW:HIGH,Y:LOW:HIGH", "Count the cells in these limits; repeatable."),
    ] = None

    def applied_to(self, settings: ResultSettings, nuclei: str | None = None) -> ResultSettings:
        """The settings, with those options that were given in place of their own.

        `nuclei` is the object type that holds the nuclei of whole cells.
        """
        from cellsel_core.results.settings import Compartments, Marker, Size, typed_colour

        markers = [Marker.typed(text) for text in self.marker or ()]
        markers += (Marker.typed(text, in_ring=True) for text in self.ring_marker or ())
        if self.shrink is not None:
            refuse_options("--shrink sets the width", grow=self.grow)
        sizes = {
            "min_area": self.min_area,
            "max_area": self.max_area,
            "min_volume": self.min_volume,
            "max_volume": self.max_volume,
            "grow": self.grow or self.shrink,
            "ring_width": self.ring_width,
            "neighbours": self.neighbours,
        }
        given: dict[str, Any] = {
            name: Size.typed(text, name.replace("_", " ")) for name, text in sizes.items() if text is not None
        }
        if self.shrink:
            given["grow"] = replace(given["grow"], value=-abs(given["grow"].value))
        given |= {"edge": self.edge and self.edge.lower(), "markers": tuple(markers), "control": self.control}
        given |= {"subtract_background": self.subtract_background, "plots": tuple(self.plot or ())}
        given |= {"stains": self.stain, "white": self.white and typed_colour(self.white, "white")}
        given |= {"texture": self.texture, "distances": self.distances, "gates": self.gate}
        parts = {
            "nuclei": nuclei,
            "cell_channel": self.cell_channel,
            "width": self.cytoplasm,
            "membrane": self.membrane,
        }
        if chosen := {name: value for name, value in parts.items() if value}:
            given["compartments"] = replace(settings.compartments or Compartments(), **chosen)  # type: ignore[arg-type]
        given["leave_out"] = tuple(self.leave_out or ())
        return replace(settings, **{name: value for name, value in given.items() if value})
