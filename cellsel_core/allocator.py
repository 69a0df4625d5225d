"""Tuning the allocator and the garbage collector. Only CellSel's own processes do so, never a caller's."""

import ctypes
import gc
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
"""Options of glibc's `mallopt`."""
_KEPT_BYTES, _LARGEST_REUSED_BYTES = 64 * 2**20, 32 * 2**20
_PARTIAL_COLLECTIONS = 100


def reuse_freed_memory() -> None:
    """Keep one image's temporary arrays for the next.

    Left to itself, glibc returns them to the system, and fetching them again takes a tenth of the time.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES)


def collect_garbage_seldom() -> None:
    """Put off full collections, which go through all of PyTorch's objects several times as it is imported."""
    gc.set_threshold(*gc.get_threshold()[:2], _PARTIAL_COLLECTIONS)
