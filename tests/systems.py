"""What the tests must do differently on Windows, and under Wine."""

import ctypes
import os
import sys
from pathlib import Path

import pytest

IS_WINE = sys.platform == "win32" and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")

_VARIABLES = {
    "cache": ("XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"),
    "config": ("XDG_CONFIG_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"),
    "data": ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"),
    "log": ("XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"),
    "documents": ("XDG_DOCUMENTS_DIR", "WIN_PD_OVERRIDE_PERSONAL"),
    "home": ("HOME", "USERPROFILE"),
}


def not_under_wine(reason):
    """Skip a test that Wine cannot run. It still runs on Windows."""
    return pytest.mark.skipif(IS_WINE, reason=f"Wine {reason}")


def move_users_folders(patch, folder, *kinds):
    """Put these kinds of the user's own files in `folder`, for the processes that we start too."""
    for kind in kinds:
        for name in _VARIABLES[kind]:
            patch.setenv(name, str(folder))


def as_a_new_user(patch, folder):
    """No settings, log or documents. The cache stays, since workers that are already running share it."""
    move_users_folders(patch, folder, "documents")
    if sys.platform != "win32":
        move_users_folders(patch, folder, "config", "log")
        return
    # One variable moves all three there, so the others are emptied instead.
    ours = Path(os.environ["WIN_PD_OVERRIDE_LOCAL_APPDATA"], "CellSel")
    for path in [*ours.glob("*"), *ours.glob("Logs/*")]:
        if path.is_file():
            path.unlink()
