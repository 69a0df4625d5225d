"""Markers, each with one threshold for the experiment, which the canvas follows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QColor

from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.problems import guarded
from cellsel_app.window.results.histogram import Histogram
from cellsel_app.window.results.live_results import LiveResults
from cellsel_app.window.results.page import Page, SizeField
from cellsel_app.window.results.stain_picker import StainPicker
from cellsel_app.window.widgets import Choice, NumberField, button, checkbox, column, frame, label, note, row
from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError
from cellsel_core.images.display import POSITIVE
from cellsel_core.measure.stains import USUAL_VECTORS
from cellsel_core.results.counts import CellCounts
from cellsel_core.results.experiment import Results
from cellsel_core.results.export.headings import format_value
from cellsel_core.results.settings import COMPARTMENTS, Marker, ResultSettings

_GRADE_COLOURS = POSITIVE, "#ff8c1a", "#e0202a"


class MarkersPage(Page):
    title = "Markers"
    tints_changed = Signal()

    def __init__(self, live_results: LiveResults, canvas: Canvas) -> None:
        super().__init__(live_results, canvas)
        self._index = 0
        self.choice = Choice(self._choose)
        self.remove = button("Remove", self._remove)
        self.histogram = Histogram()
        self.histogram.dragged.connect(guarded(self._follow_threshold))
        self.histogram.released.connect(guarded(self._use_lines))
        self.threshold = NumberField(self._set_threshold, "automatic")
        self.graded = checkbox("Grade 1+, 2+, 3+, for the H-score", self._grade)
        self.grades = [NumberField(partial(self._set_grade, index)) for index in range(2)]
        self._grade_row = frame(row(label("2+ above"), self.grades[0], None, label("3+"), self.grades[1]))
        self.compartment = Choice(lambda name: self._change(compartment=name, in_ring=False))
        self.stains = StainPicker(live_results, canvas)
        self.share, self._hint = (
            note(),
            note("Add the channel of a marker, to count the cells that are positive for it."),
        )
        self.in_ring = checkbox(
            "Measure in a ring around the cell", lambda is_on: self._change(in_ring=is_on, compartment=None)
        )
        self.ring = SizeField(
            "Ring width",
            lambda size: live_results.change(
                "change the ring", ring_width=size or ResultSettings().ring_width
            ),
            "",
        )
        self.subtract = checkbox(
            "Subtract each image's background",
            self._subtract,
            tip="For every marker. Thresholds start afresh, since the levels change.",
        )
        self.control = Choice(lambda name: live_results.change("choose the control", control=name))
        self._details = frame(
            column(
                *(
                    self.histogram,
                    row(label("Positive above"), None, self.threshold),
                    self._grade_row,
                    self.share,
                ),
                *(self.graded, self.compartment, self.control, self.subtract, self.in_ring, self.ring),
            )
        )
        top = row(self.choice, self.remove)
        top.setStretch(0, 1)
        self.setLayout(column(top, self._hint, self._details, self.stains, None))

    @property
    def marker(self) -> Marker | None:
        markers = self.live_results.settings.markers
        return markers[min(self._index, len(markers) - 1)] if markers else None

    def refresh(self) -> None:
        settings, marker, snapshot, plane = (
            self.live_results.settings,
            self.marker,
            self.live_results.snapshot,
            self.document.plane,
        )
        taken = [each.name for each in settings.markers]
        options: list[tuple[str, object]] = [
            (_title(each), index) for index, each in enumerate(settings.markers)
        ]
        options = options or [("Add a marker…", None)]
        channels = list(plane.channel_names if plane else ())
        if plane and plane.is_rgb:
            channels += dict.fromkeys([*reversed(USUAL_VECTORS), *(stain.name for stain in settings.stains)])
        options += ((f"Add {_title(Marker(name))}", name) for name in channels if name not in taken)
        self.stains.refresh()
        self.choice.offer(options, marker and settings.markers.index(marker))
        for part in self.remove, self._details:
            part.setVisible(marker is not None)
        self._hint.setVisible(marker is None)
        if marker is None:
            return
        values, level = self._values(), marker.threshold
        if level is None and snapshot and values is not None and self.live_results.is_current:
            level = snapshot.results.thresholds[marker.name].value
        self.graded.setChecked(bool(marker.grades))
        self._grade_row.setVisible(bool(marker.grades))
        for field, grade in zip(self.grades, marker.grades or (), strict=False):
            field.show_number(grade)
        places = [(f"Measure in the {name.replace('cell', 'whole cell')}", name) for name in COMPARTMENTS]
        self.compartment.offer([("Measure in the outline that was found", None), *places], marker.compartment)
        self.compartment.setVisible(settings.compartments is not None)
        self.histogram.show_values(values, level, marker.grades or ())
        self.threshold.show_number(marker.threshold)
        self.in_ring.setChecked(marker.in_ring)
        self.ring.setVisible(marker.in_ring)
        self.ring.show_size(settings.ring_width, False)
        self.subtract.setChecked(settings.subtract_background)
        names = [
            *(entry.condition for entry in (snapshot.results.entries if snapshot else ())),
            settings.control,
        ]
        controls = [(f"Negative control: {name}", name) for name in dict.fromkeys(filter(None, names))]
        self.control.offer([("No negative control", None), *controls], settings.control)
        self.control.setVisible(bool(controls) and not self.document.names.is_blind)
        self._follow_threshold()

    def tints(self) -> dict[int, QColor]:
        values, level, current_plane = (
            self._values(),
            self.histogram.threshold,
            self.live_results.current_plane,
        )
        if (
            values is None
            or level is None
            or not (current_plane and self.live_results.snapshot and self.marker)
        ):
            return {}
        _, entry, cell = self.live_results.snapshot.levels[self.marker.name]
        tints: dict[int, QColor] = {}
        for least, colour in zip((level, *self.histogram.grades), _GRADE_COLOURS, strict=False):
            is_above = (entry == current_plane[0]) & (values > max(level, least))
            tints |= dict.fromkeys(cell[is_above].tolist(), QColor(colour))
        return tints

    def _values(self) -> Array | None:
        snapshot, marker = self.live_results.snapshot, self.marker
        if not (snapshot and marker and marker.name in snapshot.levels):
            return None
        is_alike = (
            snapshot.results.settings.subtract_background == self.live_results.settings.subtract_background
        )
        return snapshot.levels[marker.name].values if is_alike else None

    def _follow_threshold(self) -> None:
        values, level, marker = self._values(), self.histogram.threshold, self.marker
        if self.live_results.snapshot and (mixed := self.live_results.snapshot.results.mixed_depths):
            blind = "the images differ in bit depth"
            self.share.setText(
                f"No threshold suits them all, since {blind if self.document.names.is_blind else mixed}."
            )
        elif values is None or not (known := np.isfinite(values).sum()):
            self.share.setText("")
        elif level is None:
            self.share.setText(
                "No threshold stands out. Click on the histogram to set one." * self.live_results.is_current
            )
        else:
            is_found = marker and marker.threshold is None and not self.histogram.is_held
            positive = (values > level).sum()
            self.share.setText(
                f"{positive:,} of {known:,} cells ({positive / known:.1%}) in all images"
                + (f" are above {format_value(level)}." if is_found else ".")
            )
            if grades := self.histogram.grades:
                score = 100 * sum((values > max(level, least)).sum() for least in (level, *grades)) / known
                self.share.setText(f"{self.share.text()} H-score {score:.0f}.")
            if (
                marker
                and (snapshot := self.live_results.snapshot)
                and self.live_results.is_current
                and not self.histogram.is_held
            ):
                self.share.setText(
                    "\n".join([self.share.text(), *_shares_by_class(snapshot.results, marker)])
                )
        self.tints_changed.emit()

    def _choose(self, value: object) -> None:
        markers = self.live_results.settings.markers
        self._index = value if isinstance(value, int) else len(markers)
        if isinstance(value, str):
            self.live_results.change("add a marker", markers=(*markers, Marker(value)))
        self.refresh()

    def _use_lines(self) -> None:
        self._change(threshold=self.histogram.threshold, grades=self.histogram.grades or None)

    def _set_threshold(self, level: float | None) -> None:
        self._change(
            threshold=level, grades=self.marker.grades if self.marker and level is not None else None
        )

    def _set_grade(self, index: int, level: float | None) -> None:
        grades = [level if at == index else each for at, each in enumerate(self.histogram.grades)]
        self._change(threshold=self.histogram.threshold, grades=None if level is None else tuple(grades))

    def _grade(self, is_on: bool) -> None:
        level = self.histogram.threshold
        if is_on and (level is None or level <= 0):
            self.refresh()
            raise CellSelError("Set a threshold above 0 first: it becomes the one for 1+.")
        grades = (round(2 * level, 12), round(3 * level, 12)) if is_on and level else None
        self._change(threshold=level, grades=grades)

    def _change(self, **fields: Any) -> None:
        # A level for the cell says nothing about its ring.
        fields = {"threshold": None, "grades": None} | fields
        markers = (
            replace(each, **fields) if each == self.marker else each
            for each in self.live_results.settings.markers
        )
        try:
            self.live_results.change("change a marker", markers=tuple(markers))
        finally:
            self.refresh()

    def _subtract(self, is_on: bool) -> None:
        markers = tuple(
            replace(each, threshold=None, grades=None) for each in self.live_results.settings.markers
        )
        self.live_results.change("change the background", subtract_background=is_on, markers=markers)

    def _remove(self) -> None:
        markers = tuple(each for each in self.live_results.settings.markers if each != self.marker)
        self.live_results.change("remove a marker", markers=markers, **({} if markers else {"control": None}))


def _title(marker: Marker) -> str:
    place = f" ({marker.place})" if marker.place else ""
    return f"{'channel ' * marker.channel.isdecimal()}{marker.channel}{place}"


def _shares_by_class(results: Results, marker: Marker) -> list[str]:
    """A line for each class, of all images pooled."""
    if not results.classes:
        return []
    pool, lines = CellCounts.pooled([each.whole for each in results.plane_counts if each.whole]), []
    rates = pool.rates()
    for each in results.classes:
        among = f"{marker.name}_among_{each.name}"
        if (percent := rates.get(f"percent_positive_{among}")) is not None:
            score = rates.get(f"h_score_{among}")
            lines.append(
                f"Among {each.name}: {percent:.1f}%" + ("." if score is None else f", H-score {score:.0f}.")
            )
    return lines
