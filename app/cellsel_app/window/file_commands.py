"""What the File menu and the welcome page can ask of the window."""

from collections.abc import Callable
from typing import NamedTuple

from cellsel_app.window.widgets import Call


class FileCommands(NamedTuple):
    choose_folder: Call
    choose_images: Call
    choose_project: Call
    open_sample: Callable[[str], object]
    open_manual: Call
    save: Call
    save_copy: Call
    close_project: Call
