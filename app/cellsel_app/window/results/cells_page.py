"""Which cells count: their kind, the edge rule, their size, and the width of their outlines."""

from PySide6.QtGui import QColor

from cellsel_app.window import theme
from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.results.live_results import LiveResults
from cellsel_app.window.results.more_measurements import MoreMeasurements
from cellsel_app.window.results.page import Page, SizeField
from cellsel_app.window.widgets import Choice, column, frame, heading, note

_EDGE_RULES = (
    ("Count, but leave out of sizes", "count"),
    ("Count, and measure too", "keep"),
    ("Drop at the top and left", "half"),
    ("Drop them all", "drop"),
)


class CellsPage(Page):
    title = "Cells"

    def __init__(self, live_results: LiveResults, canvas: Canvas) -> None:
        super().__init__(live_results, canvas)
        change = live_results.change
        self.edge = Choice(lambda rule: change("change the edge rule", edge=rule))
        self.smallest = self._limit("Least area", "min_area", "²")
        self.largest = self._limit("Greatest area", "max_area", "²")
        self.least_volume = self._limit("Least volume", "min_volume", "³")
        self.greatest_volume = self._limit("Greatest volume", "max_volume", "³")
        self.grow = SizeField(
            "Grow (or − shrink) by", lambda size: change("change the width", grow=size), "0"
        )
        self.kind = Choice(lambda name: change("choose the cells", kind=name))
        self._legend, self._spots = note(), note()
        self.more = MoreMeasurements(live_results)
        limits = self.smallest, self.largest, self.least_volume, self.greatest_volume
        sizes = frame(column(heading("Size"), *limits, self.grow))
        inside = frame(column(heading("Spots in each cell"), self.kind, self._spots, self.more))
        edge = heading("Cells on the image's edge"), self.edge
        self.setLayout(column(*edge, sizes, self._legend, inside, None))

    def _limit(self, text: str, name: str, power: str) -> SizeField:
        return SizeField(
            text, lambda size: self.live_results.change("change a filter", **{name: size}), "any", power
        )

    def refresh(self) -> None:
        settings, plane = self.live_results.settings, self.document.plane
        in_3d = self.document.volume is not None
        self.edge.offer(_EDGE_RULES, settings.edge)
        for field, size, applies in (
            (self.smallest, settings.min_area, not in_3d),
            (self.largest, settings.max_area, not in_3d),
            (self.least_volume, settings.min_volume, in_3d),
            (self.greatest_volume, settings.max_volume, in_3d),
            (self.grow, settings.grow, True),
        ):
            # A limit of the other kind stays in view, so that it can be taken back.
            field.setVisible(applies or size is not None)
            field.show_size(size, bool(plane and plane.pixel_size))
        names = [kind.name for kind in self.document.project.object_types.values()]
        cells = settings.kind or names[0]
        self.kind.offer([(f"Count inside {name}", name) for name in names], cells)
        self.kind.setVisible(len(names) > 1 or cells not in names)
        self.more.refresh(plane, [name for name in names if name != cells])
        others = ", ".join(name for name in names if name != cells)
        self._spots.setText(
            f"Counted in each: {others}."
            if others
            else "Add a second object type in Dataset, and it is counted in each cell."
        )
        self._legend.setText("")
        if self.live_results.current_plane:
            measured = self.live_results.current_plane[1]
            unsized = 0 if settings.edge == "keep" else measured.cells["on_edge"].sum()
            self._legend.setText(
                f"In this image: {measured.info.dropped:,} dropped (pink), and {unsized:,} counted but left "
                "out of sizes (grey)."
            )

    def tints(self) -> dict[int, QColor]:
        if not self.live_results.current_plane or self.live_results.settings.edge == "keep":
            return self.dropped_tints()
        table = self.live_results.current_plane[1].cells
        unsized = table["cell"][table["on_edge"]].tolist()
        return self.dropped_tints() | dict.fromkeys(unsized, QColor(theme.EXCLUDED))
