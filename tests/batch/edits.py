"""Corrections for tests. They are in a module of their own, so that workers can import them."""

import os
from dataclasses import dataclass, replace

from cellsel_core.cells import Cell
from cellsel_core.geometry import Box, Region


@dataclass(frozen=True)
class SwapTwoForOne:
    fingerprint: str = "swap"

    def __call__(self, analysis, found):
        drawn = Cell(99, Region.from_box(Box(1, 1, 4, 4)), by_user=True)
        return replace(found, cells=(*found.cells[2:], drawn))


@dataclass(frozen=True)
class Fault:
    fingerprint: str = "fault"

    def __call__(self, analysis, found):
        raise ZeroDivisionError


@dataclass(frozen=True)
class Crash:
    """Ends the worker as soon as it arrives there, as a reader that corrupts memory would."""

    fingerprint: str = "crash"

    def __reduce__(self):
        return os._exit, (1,)
