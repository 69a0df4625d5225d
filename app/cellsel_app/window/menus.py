"""The menu bar, which also lists the keyboard shortcuts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMainWindow, QMenu

from cellsel_app.window import dialogs, theme
from cellsel_app.window.file_commands import FileCommands
from cellsel_app.window.preferences import preferences
from cellsel_app.window.problems import log_path
from cellsel_app.window.widgets import action
from cellsel_core import __version__
from cellsel_core.project.sample import SAMPLES

if TYPE_CHECKING:
    from cellsel_app.window.manual_window import ManualWindow
    from cellsel_app.window.workspace import Workspace

MenuEntry = QAction | QMenu | None
"""None is a separating line."""

_HELP_PAGES = {
    "Dataset": "window.md#1-dataset",
    "Annotate": "window.md#2-annotate",
    "Train": "window.md#3-train",
    "Review": "window.md#4-review",
    "Cells": "window.md#5-results",
    "Regions": "regions.md",
    "Markers": "markers.md#markers",
    "Groups": "conditions.md",
    "Plate": "plates.md",
    "Check the count": "evaluation.md#check-the-count",
    "Classes": "classes.md",
    "Track": "tracking.md",
}
"""By the title of a panel, or of a page of the Results panel."""


class Menus:
    def __init__(self, window: QMainWindow, commands: FileCommands) -> None:
        self._window = window
        self._workspace: Workspace | None = None
        self.manual: ManualWindow | None = None
        samples = QMenu("Open a sample", window)
        for name, sample in SAMPLES.items():
            samples.addAction(action(window, sample.title, partial(commands.open_sample, name)))
        self._opening: list[MenuEntry] = [
            action(window, "Open a folder of images…", commands.choose_folder, ["Ctrl+Shift+O"]),
            action(window, "Open images…", commands.choose_images, ["Ctrl+O"]),
            action(window, "Open a project…", commands.choose_project),
            samples,
        ]
        self._saving = [
            action(window, "Save", commands.save, ["Ctrl+S"]),
            action(window, "Save a copy…", commands.save_copy, ["Ctrl+Shift+S"]),
            action(window, "Close project", commands.close_project, ["Ctrl+W"]),
        ]
        self._quit = action(window, "Quit", window.close, ["Ctrl+Q"])
        about = f"CellSel {__version__}\n\nErrors are logged in {log_path()}"
        self._help = [
            action(window, "Help with this step", self._help_with_step, ["F1"]),
            action(window, "Manual", self.open_manual),
            action(window, "Keys and mouse", partial(self.open_manual, "window.md#keys-and-mouse")),
            action(window, "About CellSel", lambda: dialogs.ask(window, about, {}, decline="OK")),
        ]
        self._themes, group = QMenu("Theme", window), QActionGroup(window)
        for choice in theme.CHOICES:
            item = action(window, choice.capitalize(), partial(_choose_theme, choice))
            item.setCheckable(True)
            item.setChecked(choice == preferences().value("theme", "system"))
            self._themes.addAction(group.addAction(item))
        self._menus = {
            title: window.menuBar().addMenu(f"&{title}")
            for title in ("File", "Edit", "Tools", "View", "Help")
        }

    def show_for(self, workspace: Workspace | None) -> None:
        """Fill the menus for an open project, or for the welcome page."""
        self._workspace = workspace
        for each in self._saving:
            each.setEnabled(workspace is not None)
        entries: dict[str, Sequence[MenuEntry]] = {
            "File": [*self._opening, None, *self._saving, None, self._quit],
            "View": [self._themes],
            "Help": self._help,
        }
        if workspace:
            bar = workspace.view_bar
            entries["File"] = [*self._opening, None, workspace.export, None, *self._saving, None, self._quit]
            entries["Edit"] = [
                workspace.undo,
                workspace.redo,
                None,
                *workspace.review.actions_on_cells,
                None,
                workspace.train.train_action,
            ]
            entries["Tools"] = list(workspace.canvas.tool_actions.values())
            layers = bar.outlines, bar.fills, bar.numbers, bar.hidden, bar.maps
            looks = *layers, None, bar.contrast, bar.fit_contrast, None, *bar.zooming
            entries["View"] = [*looks, None, *workspace.moves, workspace.track.play, None, self._themes]
        for title, menu in self._menus.items():
            menu.clear()
            menu.menuAction().setVisible(title in entries)
            for entry in entries.get(title, ()):
                if entry is None:
                    menu.addSeparator()
                elif isinstance(entry, QMenu):
                    menu.addMenu(entry)
                else:
                    menu.addAction(entry)

    def open_manual(self, address: str = "index.md") -> None:
        # Imported here, so that the window starts without the Markdown reader.
        from cellsel_app.manual import Link
        from cellsel_app.window.manual_window import ManualWindow

        if self.manual is None:
            self.manual = ManualWindow()
            self._window.destroyed.connect(self.manual.deleteLater)
        self.manual.open(Link.to(address))

    def _help_with_step(self) -> None:
        if (workspace := self._workspace) is None:
            return self.open_manual()
        title, results = workspace.step, workspace.results
        if title == results.title:
            title = results.pages[results.tabs.currentIndex()].title
        return self.open_manual(_HELP_PAGES[title])


def _choose_theme(choice: str) -> None:
    preferences().setValue("theme", choice)
    theme.apply_theme(choice)
