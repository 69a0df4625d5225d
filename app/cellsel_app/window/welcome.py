"""What the window shows while no project is open."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QWidget

from cellsel_app.window.file_commands import FileCommands
from cellsel_app.window.preferences import recent_projects
from cellsel_app.window.theme import glyph
from cellsel_app.window.widgets import button, column, frame, heading, label, note, row
from cellsel_core.project.sample import SAMPLES

_WIDTH = 460


class Welcome(QWidget):
    def __init__(self, commands: FileCommands, open_project: Callable[[Path], object]) -> None:
        super().__init__()
        logo = QLabel(pixmap=glyph("cellsel", side=256), scaledContents=True)
        logo.setFixedSize(68, 68)
        samples = [
            button(sample.title, partial(commands.open_sample, name), "link")
            for name, sample in SAMPLES.items()
        ]
        recent = [
            row(
                button(self._cut(path.stem, 200), partial(open_project, path), "link"),
                None,
                label(self._cut(str(path.parent), _WIDTH - 220), "muted"),
            )
            for path in recent_projects()
        ]
        parts = column(
            row(
                logo,
                column(
                    None,
                    label("CellSel", "huge"),
                    note("Mark a few cells. It finds and outlines all the others."),
                    None,
                    spacing=0,
                ),
                spacing=16,
            ),
            row(
                button("Open a folder of images…", commands.choose_folder, "primary"),
                button("Open images…", commands.choose_images, "large"),
                spacing=8,
            ),
            note("Or drop them here: TIFF, ND2, CZI, LIF, OME-Zarr, slides, PNG or JPEG."),
            row(
                button("Open a project…", commands.choose_project, "link"),
                button("Read the manual", commands.open_manual, "link"),
                None,
                spacing=24,
            ),
            column(heading("Try a sample"), row(*samples, None, spacing=18), spacing=2),
            *([column(heading("Recent projects"), *recent, spacing=2)] if recent else []),
            spacing=16,
        )
        parts.itemAt(0).layout().setStretch(1, 1)  # type: ignore[union-attr]
        parts.insertSpacing(1, 10)
        middle = frame(parts)
        middle.setFixedWidth(_WIDTH)
        layout = column(None, row(None, middle, None), None)
        layout.setContentsMargins(0, 0, 0, 60)
        self.setLayout(layout)

    def _cut(self, text: str, width: int) -> str:
        return self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideLeft, width)
