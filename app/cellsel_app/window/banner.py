"""The strip above the canvas that explains a problem, with buttons to resolve it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QFrame, QPushButton

from cellsel_app.window.document import images
from cellsel_app.window.document.document import Document
from cellsel_app.window.widgets import Call, button, empty, label, row
from cellsel_core.batch.sources import ImageChanged
from cellsel_core.errors import CellSelError, Remedy
from cellsel_core.project.actions import dataset

_MOST_CHANNELS = 5
_ROOM_FOR_TEXT = 260
_AXIS_WORDS = {"C": "Channels", "Z": "Slices", "T": "Time points", "P": "Positions", "S": "Colours"}
_SPACINGS: Mapping[Remedy | None, tuple[str, str]] = {
    Remedy.GIVE_Z_STEP: ("z step", "z_step_um"),
    Remedy.GIVE_PIXEL_SIZE: ("pixel size", "pixel_size_um"),
}


class Notice(NamedTuple):
    text: str
    buttons: Mapping[str, Call] = {}


class Banner(QFrame):
    def __init__(self, document: Document, save_copy: Call) -> None:
        super().__init__()
        self.setObjectName("banner")
        self._document, self._save_copy = document, save_copy
        self.text, self._buttons = label(wrap=True), row()
        self._button_widgets: list[QPushButton] = []
        self._shown: tuple[str, ...] | None = None
        self._layout = row(self._buttons, spacing=8)
        self._layout.insertWidget(0, self.text, 1)
        self._layout.setContentsMargins(12, 7, 10, 7)
        self.setLayout(self._layout)
        self.setMinimumWidth(1)
        for signal in (
            document.plane_changed,
            document.cells_changed,
            document.edited,
            document.names.changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """In a narrow window the buttons go under the text."""
        needed = _ROOM_FOR_TEXT + sum(each.sizeHint().width() for each in self._button_widgets)
        direction = QBoxLayout.Direction
        self._layout.setDirection(direction.TopToBottom if self.width() < needed else direction.LeftToRight)

    def _refresh(self) -> None:
        document = self._document
        if document.place and not document.plane and not document.problem and self._shown is not None:
            # It stays while the next plane is read, or the canvas would jump.
            return
        notice = (
            self._image_notice()
            or self._choice_notice()
            or self._project_notice()
            or self._model_notice()
            or Notice("")
        )
        if (shown := (notice.text, *notice.buttons)) != self._shown:
            self._shown = shown
            self.text.setText(notice.text)
            empty(self._buttons)
            self._button_widgets = [button(words, call) for words, call in notice.buttons.items()]
            for each in self._button_widgets:
                self._buttons.addWidget(each)
            self._arrange()
            self.setHidden(not notice.text)

    def _image_notice(self) -> Notice | None:
        document, entry, place = self._document, self._document.entry, self._document.place
        if not (entry and place and document.problem):
            return None
        name = document.names.of(place.image)
        remove: dict[str, Call] = {
            "Remove from project": lambda: dataset.remove_images(document.project, document.displayed_images)
        }
        if not document.project.path_of(place.image).exists():
            find: dict[str, Call] = {"Find it…": partial(images.find_moved, self, document)}
            return Notice(f"{name} is missing. Its marks are safe.", find | remove)
        if isinstance(document.problem, ImageChanged):
            return Notice(
                f"{name} has changed since it was added, so its marks may not fit.",
                {
                    "Accept the change": lambda: images.reread(
                        document, "accept changed image", document.displayed_images
                    ),
                    **remove,
                },
            )
        if entry.axes_choices:
            buttons = {
                _axes_in_words(axes): partial(images.choose_axes, document, axes)
                for axes in entry.axes_choices
            }
            return Notice(f"{name} does not say what its pictures are. Are they…", buttons)
        if isinstance(document.problem, CellSelError) and (spacing := _SPACINGS.get(document.problem.remedy)):
            ask = partial(images.ask_for_spacing, self, document, *spacing)
            return Notice(
                f"{name} does not give its {spacing[0]}, which 3-D needs.", {f"Type the {spacing[0]}…": ask}
            )
        again = {"Try again": lambda: document.go_to(document.place, afresh=True)}
        return Notice(document.names.describe_error(document.problem), again | remove)

    def _choice_notice(self) -> Notice | None:
        document, entry, plane = self._document, self._document.entry, self._document.plane
        if not (entry and plane):
            return None
        if document.live.needs_channel:
            question = f"Which channel shows the {document.project.object_types[document.object_type].name}?"
            if len(plane.channel_names) > _MOST_CHANNELS:
                return Notice(f"{question} Tick it in the Dataset panel.")
            buttons = {}
            for number, name in enumerate(plane.channel_names, start=1):
                short = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, 90)
                buttons[name if name.isdecimal() else f"{number}: {short}"] = partial(
                    self._choose_channel, name
                )
            hints = (
                "The number keys switch each on and off. For whole cells around nuclei, tick two in Dataset."
            )
            return Notice(f"{question} {hints}", buttons)
        if document.live.problem:
            text = document.names.describe_error(document.live.problem)
            return Notice(
                text + " See the Dataset panel." * ("channel" in text or "pixel" in text),
                {"Try again": document.live.restart},
            )
        this_slice = {"This slice": lambda: images.choose_slices(document, str(self._slice()))}
        if entry.needs_slice:
            others = {"Projection": "max", "Every slice": "each", "Cells in 3-D": "3d"}
            fact = (
                f"This z-stack has no slice {entry.reading.z}." if entry.reading.z else "This is a z-stack."
            )
            return Notice(
                f"{fact} What should be counted?",
                this_slice
                | {words: partial(images.choose_slices, document, z) for words, z in others.items()},
            )
        if plane.position not in entry.positions():
            return Notice(f"Only slice {entry.reading.z} is counted. Count another instead?", this_slice)
        return None

    def _project_notice(self) -> Notice | None:
        if why := self._document.project.read_only:
            return Notice(
                f"This project {why}, so you can look but not change it.", {"Save a copy…": self._save_copy}
            )
        return None

    def _model_notice(self) -> Notice | None:
        project = self._document.project
        model = project.models.get(project.model_in_use(self._document.object_type))
        return Notice(model.problem) if model and model.problem else None

    def _choose_channel(self, name: str) -> None:
        images.change_channels_or_size(self._document, "choose channel", channels=(name,))

    def _slice(self) -> int:
        return 1 + ((self._document.place and self._document.place.position.z) or 0)


def _axes_in_words(axes: str) -> str:
    words = ", ".join(_AXIS_WORDS.get(axis, axis) for axis in axes if axis not in "YX").capitalize()
    return words if axes.endswith(("YX", "YXS")) else f"{words}, last"
