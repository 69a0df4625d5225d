"""The Dataset panel: images, calibration, object types and channels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QCheckBox, QMenu, QPushButton, QSizePolicy

from cellsel_app.window import dialogs
from cellsel_app.window.canvas.canvas import Canvas
from cellsel_app.window.dataset.grouping_dialog import GroupingDialog
from cellsel_app.window.dataset.marks_import import import_marks
from cellsel_app.window.document import images
from cellsel_app.window.document.document import Document
from cellsel_app.window.panel import Panel
from cellsel_app.window.widgets import (
    Choice,
    NumberField,
    action,
    button,
    card,
    checkbox,
    column,
    empty,
    frame,
    heading,
    label,
    literal,
    note,
    row,
)
from cellsel_core.files.loading import MARKS_ENDINGS
from cellsel_core.images.fields.grouping import Grouping
from cellsel_core.images.fields.metamorph import ND_ENDING
from cellsel_core.images.reading import IMAGE_ENDINGS
from cellsel_core.phrases import plural
from cellsel_core.project.actions import dataset, object_types
from cellsel_core.project.actions.models import LONE_CHANNEL, lone_channel_names, nuclear_channel_in_use
from cellsel_core.project.storage.records import ImageEntry
from cellsel_core.segmentation.settings import AUTOMATIC, NO_CHANNEL

OPENED_ENDINGS = {*IMAGE_ENDINGS, ND_ENDING}


class DatasetPanel(Panel):
    title = "Dataset"

    def __init__(self, document: Document, canvas: Canvas) -> None:
        super().__init__(document, canvas)
        self.chosen_images: Callable[[], list[int]] = list
        self._facts = label(wrap=True)
        self.pixel_size = NumberField(
            lambda size: self._calibrate(size, document.displayed_images), "unknown"
        )
        self._to_all = button(
            "Use for all", self._calibrate_all, "link", tip="Give every image this pixel size"
        )
        self.slices = Choice(lambda z: images.choose_slices(document, str(z)))
        self.slices.setPlaceholderText("Not chosen yet")
        self._slices_to_all = button(
            "Use for all", self._choose_slices_of_all, "link", tip="Other stacks are counted in another way"
        )
        captions = pixel_size, count_in, z_step = label("Pixel size"), label("Count in"), label("Z step")
        for caption in captions:
            caption.setMinimumWidth(max(each.sizeHint().width() for each in captions))
        self._slices_row = frame(row(count_in, self.slices, self._slices_to_all))
        self.slices.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.z_step = NumberField(
            lambda step: images.reread(document, "change z step", document.displayed_images, z_step_um=step),
            "unknown",
        )
        self.z_step.setToolTip("The distance from one slice to the next")
        self._z_step_row = frame(row(z_step, self.z_step, label("µm"), None))
        self._details = card(
            self._facts,
            row(pixel_size, self.pixel_size, label("µm"), None, self._to_all),
            self._slices_row,
            self._z_step_row,
        )
        self._files = note()
        self._grouping = frame(
            column(
                self._files,
                row(
                    button(
                        "Group files…",
                        lambda: GroupingDialog(self, document).open(),
                        "link",
                        tip="Say which files are channels, slices or time points of one field",
                    ),
                    None,
                ),
                spacing=0,
            )
        )
        document.grouping_unclear.connect(self._ask_about_grouping)
        self.object_types = Choice(lambda object_type: document.go_to(document.place, object_type))
        self._channels_note, self._channel_list = note(), column(spacing=4)
        self._channel_boxes: dict[str, QCheckBox] = {}
        self.nuclear = Choice(self._choose_nuclear)
        self.nuclear.setToolTip("With a channel of nuclei, CellSel finds one whole cell around each nucleus")
        self.nuclear.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._nuclear_row = frame(row(label("Nuclei are in"), self.nuclear))
        self.complete = checkbox(
            "Every cell is marked in them", lambda _: None, tip="Then what is not marked is background"
        )
        object_types = row(self._object_types_menu())
        object_types.insertWidget(0, self.object_types, 1)
        self.lay_out(
            label("Your images", "title"),
            row(button("Add images…", self.add_files), button("Add a folder…", self.add_folder)),
            self._details,
            self._grouping,
            row(
                button("Remove from project", self._remove, "link", tip="The files stay"),
                None,
                button("Find moved…", partial(images.find_moved, self, document), "link"),
            ),
            heading("What to count"),
            object_types,
            self._channels_note,
            self._channel_list,
            self._nuclear_row,
            heading("Marks that you have already"),
            note("Fiji ROIs, Cell Counter files, tables of dots or label images, named like their images."),
            self.complete,
            row(button("Import files…", self.import_files), button("Import a folder…", self._import_folder)),
            foot=button("Next: mark a few cells", lambda: self.step_wanted.emit("Annotate"), "primary"),
        )

    def refresh(self) -> None:
        project, entry, place = self.document.project, self.document.entry, self.document.place
        self.object_types.offer(
            [(object_type.name, number) for number, object_type in project.object_types.items()],
            self.document.object_type,
        )
        self._details.setVisible(bool(entry and entry.series))
        # A blind review must not show the files' names.
        files = entry.reading.files if entry else None
        self._grouping.setVisible(bool(files or len(project.images) > 1) and not self.document.names.is_blind)
        self._files.setVisible(bool(files))
        if files:
            self._files.setText(f"This field is read from {plural(len({*files.paths} - {''}), 'file')}.")
        names: tuple[str, ...] = ()
        missing: set[str] = set()
        if entry and entry.series and place:
            facts = entry.series[place.position.series]
            self._show_facts(entry, place.position.series)
            chosen = project.object_types[self.document.object_type].channels
            names = tuple(dict.fromkeys([*(facts.channels if facts.channels != ("1",) else ()), *chosen]))
            missing = set(chosen) - {*facts.channels, LONE_CHANNEL}
            if names_differ := len(lone_channel_names(project)) > 1:
                names = tuple(dict.fromkeys([*names, LONE_CHANNEL]))
            self._channels_note.setText(
                "The colours are used together, unless you tick some."
                if facts.is_rgb
                else "The images' channels are named differently. If all show the same cells, tick Channel 1."
                if names_differ
                else "Tick only what shows every cell, so that a marker cannot sway which are found. "
                "For whole cells, tick a nuclear channel and one that shows the cells."
            )
        self._show_channels(names, missing)
        self._show_nuclear_channel()

    def add_files(self) -> None:
        if paths := dialogs.choose_files(
            self, "Add images", OPENED_ENDINGS, self.document.project.path.parent
        ):
            images.add(self.document, paths)

    def add_folder(self) -> None:
        if folder := dialogs.choose_folder(self, "Add a folder of images", self.document.project.path.parent):
            images.add(self.document, [folder])

    def import_files(self) -> None:
        if paths := dialogs.choose_files(
            self, "Import marks", MARKS_ENDINGS, self.document.project.path.parent
        ):
            import_marks(self, self.document, paths, complete=self.complete.isChecked())

    def _import_folder(self) -> None:
        if folder := dialogs.choose_folder(
            self, "Import a folder of marks", self.document.project.path.parent
        ):
            import_marks(self, self.document, [folder], complete=self.complete.isChecked())

    def _ask_about_grouping(self, grouping: Grouping) -> None:
        assert grouping.question is not None
        as_channels = partial(images.regroup, self.document, grouping.suggested_pattern, grouping.doubtful)
        question = f"{grouping.question.cause}. Which are they?"
        dialogs.ask(self, question, {"Channels of one field": as_channels}, decline="Separate images")

    def _show_facts(self, entry: ImageEntry, series: int) -> None:
        facts = entry.series[series]
        counts = (facts.slices, "slices"), (facts.frames, "time points"), (len(entry.series), "series")
        parts = [
            f"{facts.shape[1]:,} × {facts.shape[0]:,} pixels",
            "RGB" if facts.is_rgb else plural(len(facts.channels), "channel"),
        ]
        self._facts.setText(", ".join(parts + [f"{count:,} {noun}" for count, noun in counts if count > 1]))
        self.pixel_size.show_number(facts.pixel_size_um and float(f"{facts.pixel_size_um:.5g}"))
        self._to_all.setVisible(len(self.document.project.images) > 1 and facts.pixel_size_um is not None)
        self._slices_row.setVisible(facts.slices > 1)
        self._slices_to_all.setVisible(
            bool(facts.slices > 1 and entry.reading.z and self._other_stacks(entry))
        )
        self._z_step_row.setVisible(facts.slices > 1 and entry.is_3d)
        self.z_step.show_number(facts.z_step_um)
        each = [(f"Slice {number} only", str(number)) for number in range(1, facts.slices + 1)]
        self.slices.offer(
            [("3-D", "3d"), ("The maximum projection", "max"), ("Every slice separately", "each"), *each],
            entry.reading.z,
        )

    def _show_channels(self, names: tuple[str, ...], missing: set[str]) -> None:
        if names != tuple(self._channel_boxes):
            empty(self._channel_list)
            self._channel_boxes = {name: checkbox("", lambda _: self._choose_channels()) for name in names}
            for box in self._channel_boxes.values():
                self._channel_list.addWidget(box)
        self._channels_note.setVisible(bool(names))
        for name, box in self._channel_boxes.items():
            title = _title_of(name)
            box.setText(literal(f"{title[:18]} (not in this image)" if name in missing else title[:36]))
            box.setChecked(name in self.document.project.object_types[self.document.object_type].channels)

    def _show_nuclear_channel(self) -> None:
        project, object_type = (
            self.document.project,
            self.document.project.object_types[self.document.object_type],
        )
        self._nuclear_row.setVisible(len(object_type.channels) > 1)
        used = nuclear_channel_in_use(project, self.document.object_type)
        is_detected = used is not None and object_type.nuclear_channel == AUTOMATIC
        automatic = f"Automatic ({_title_of(used) if used else 'none'})" if is_detected else "Automatic"
        channels = [(_title_of(name), name) for name in object_type.channels]
        self.nuclear.offer(
            [(automatic, AUTOMATIC), *channels, ("None of them", NO_CHANNEL)], object_type.nuclear_channel
        )

    def _choose_nuclear(self, name: str) -> None:
        self.refresh_soon()
        images.change_channels_or_size(self.document, "choose the nuclear channel", nuclear_channel=name)

    def _choose_channels(self) -> None:
        ticked = tuple(name for name, box in self._channel_boxes.items() if box.isChecked())
        self.refresh_soon()
        images.change_channels_or_size(self.document, "choose channels", channels=ticked)

    def _object_types_menu(self) -> QPushButton:
        project, menu = self.document.project, QMenu(self)
        question = "A name, such as nuclei or droplets:"

        def add(name: str) -> None:
            self.document.go_to(self.document.place, object_types.name_object_type(project, name))

        def rename() -> None:
            object_type = self.document.object_type
            dialogs.ask_text(
                self,
                question,
                project.object_types[object_type].name,
                partial(object_types.name_object_type, project, object_type=object_type),
            )

        menu.addAction(action(self, "Add an object type…", lambda: dialogs.ask_text(self, question, "", add)))
        menu.addAction(action(self, "Rename this type…", rename))
        menu.addAction(
            action(
                self,
                "Remove this type",
                lambda: object_types.remove_object_type(project, self.document.object_type),
            )
        )
        made = button(
            "Types", lambda: None, "menu", tip="Each object type has its own channels, marks and models"
        )
        made.setMenu(menu)
        return made

    def _calibrate(self, size_um: float | None, chosen: list[int]) -> None:
        images.reread(self.document, "change pixel size", chosen, pixel_size_um=size_um)

    def _other_stacks(self, like: ImageEntry) -> list[int]:
        """The stacks that are not counted as this one is."""
        return [
            image
            for image, entry in self.document.project.images.items()
            if entry.reading.z != like.reading.z and any(facts.slices > 1 for facts in entry.series)
        ]

    def _choose_slices_of_all(self) -> None:
        if (entry := self.document.entry) and entry.reading.z:
            dataset.choose_slices(self.document.project, self._other_stacks(entry), entry.reading.z)

    def _calibrate_all(self) -> None:
        project, entry, place = self.document.project, self.document.entry, self.document.place
        if entry and place:
            readable = [image for image, other in project.images.items() if other.series]
            self._calibrate(entry.series[place.position.series].pixel_size_um, readable)

    def _remove(self) -> None:
        if chosen := self.chosen_images() or self.document.displayed_images:
            dataset.remove_images(self.document.project, chosen)
            self.document.message_posted.emit(
                f"Removed {plural(len(chosen), 'image')} from the project. Undo brings back marks too."
            )


def _title_of(channel: str) -> str:
    return f"Channel {channel}" if channel.isdecimal() else channel
