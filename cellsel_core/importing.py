"""Importing safely from several threads.

Python locks each module separately, so one thread can load `scipy.ndimage` while another is still loading
`scipy`, and then meet a half-made package, or none (`KeyError: 'scipy'`). A thread therefore calls
`import_ahead` before its work, and holds `IMPORT_LOCK` to import any further part of a large package.
"""

import io
import pickle
import sys
import threading
from functools import cache
from importlib import import_module
from typing import Any

IMPORT_LOCK = threading.RLock()
"""Never for the window's own thread, which must not wait."""

_COMMON = "filelock", "tifffile", "PIL.Image", "scipy.ndimage", "scipy.special", "skimage.measure"
"""Too slow to import before the window shows, and needed by any thread soon after."""


@cache
def import_ahead(*modules: str) -> None:
    """Import the common libraries and these modules under the lock. A repeated call returns at once."""
    with IMPORT_LOCK:
        for name in (*_COMMON, *modules):
            import_module(name)
        # scikit-image imports each part when it is first asked for.
        dir(import_module("skimage.measure").points_in_poly)


def unpickled(data: bytes) -> Any:
    """A message from another of our processes. The modules of its classes are imported under the lock."""
    return _Unpickler(io.BytesIO(data)).load()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module not in sys.modules:
            import_ahead(module)
        return super().find_class(module, name)
