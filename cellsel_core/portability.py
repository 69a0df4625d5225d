"""What Windows needs of our files: it keeps some names for devices, and a dot hides nothing there."""

import ctypes
import re
import stat
import sys
from pathlib import Path

_DEVICE = re.compile(r"^(con|prn|aux|nul|(com|lpt)[0-9¹²³])(?= *(\.|$))", re.IGNORECASE)


def unreserved(name: str) -> str:
    """`con_` for `con`, which no file may be called on Windows, whatever its ending.

    For the names that we make up. It applies on every system, since results are passed on.
    """
    return _DEVICE.sub(r"\1_", name)


def hide(path: Path) -> None:
    """Hide a dot-file, if its drive can. Windows lets a hidden file be opened, but not made anew."""
    if sys.platform == "win32":
        system = ctypes.windll.kernel32
        attributes = system.GetFileAttributesW(str(path))
        if attributes != -1 and not attributes & stat.FILE_ATTRIBUTE_HIDDEN:
            system.SetFileAttributesW(str(path), attributes | stat.FILE_ATTRIBUTE_HIDDEN)
