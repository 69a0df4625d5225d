"""What Windows needs: it keeps some names for devices, a dot hides nothing, and open files cannot move."""

import ctypes
import os
import re
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_DEVICE = re.compile(r"^(con|prn|aux|nul|(com|lpt)[0-9¹²³])(?= *(\.|$))", re.IGNORECASE)


def unreserved(name: str) -> str:
    """`con_` for `con`, which no file may be called on Windows, whatever its ending.

    For the names that we make up. It applies on every system, since results are passed on.
    """
    return _DEVICE.sub(r"\1_", name)


def hide(path: Path) -> None:
    """Hide a dot-file, if its drive can. Windows lets a hidden file be opened, but not made anew."""
    if sys.platform == "win32":
        with suppress(OSError):
            # Not GetFileAttributes, by which Wine calls every dot-file hidden already.
            attributes = path.stat().st_file_attributes
            if not attributes & stat.FILE_ATTRIBUTE_HIDDEN:
                ctypes.windll.kernel32.SetFileAttributesW(str(path), attributes | stat.FILE_ATTRIBUTE_HIDDEN)


def open_movable(path: Path) -> BinaryIO:
    """Open a file for reading, and leave its owner free to rename or delete it meanwhile."""
    return open(os.path.realpath(path), "rb", opener=_open_shared)


def _open_shared(path: str, flags: int) -> int:
    if sys.platform == "win32":
        import msvcrt
        from ctypes.wintypes import DWORD, HANDLE

        reading, share_all, existing = DWORD(0x80000000), 7, 3
        create = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
        create.restype = HANDLE
        if (handle := create(path, reading, share_all, None, existing, 0, None)) == HANDLE(-1).value:
            raise ctypes.WinError(ctypes.get_last_error())
        return msvcrt.open_osfhandle(handle, flags)
    return os.open(path, flags)
