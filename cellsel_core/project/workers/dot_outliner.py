"""The tasks of the worker that outlines dots. Only that process imports this.

It never builds a forest of candidates: Higra holds the GIL for up to a second on a crowded tile, which would
delay a click by as long.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np
from cachetools import LRUCache

from cellsel_core.batch.sources import OpenFiles, PlaneSource
from cellsel_core.corrections.applying import outlines_of_dots
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Region
from cellsel_core.images.plane import Plane
from cellsel_core.images.working import WorkingPlane
from cellsel_core.images.working_volume import WorkingVolume
from cellsel_core.marks import Dot
from cellsel_core.project.actions.models import Finder
from cellsel_core.project.workers.process import Send

_FILES = OpenFiles()
_LATEST: LRUCache[object, WorkingPlane] = LRUCache(1)
_LATEST_LOCK = threading.Lock()
_DOTS_PER_REPLY = 32


def warm_up(send: Send) -> None:
    """Run the network once, since its first run is slow."""
    plane = Plane.from_array(np.random.default_rng(0).random((96, 96)))
    outlines_of_dots(WorkingPlane(plane, 1.0), {0: (48, 48)}, [0])


def release_files(send: Send) -> None:
    _FILES.release()


def prepare(send: Send, finder: Finder, source: PlaneSource) -> None:
    """Normalise a plane before its first dot. Errors are left for the searcher to report."""
    with suppress(CellSelError):
        working = _working_plane(finder, source)
        (working.around(0) if isinstance(working, WorkingVolume) else working).levels  # noqa: B018 (cached)


def outline_dots(
    send: Send,
    finder: Finder,
    source: PlaneSource,
    dots: Mapping[int, Dot],
    wanted: Sequence[int],
    drawn: Mapping[int, Region],
) -> None:
    """Send the outlines of the `wanted` dots by number, a few at a time."""
    working = _working_plane(finder, source)
    for first in range(0, len(wanted), _DOTS_PER_REPLY):
        send(outlines_of_dots(working, dots, wanted[first : first + _DOTS_PER_REPLY], drawn))


def _working_plane(finder: Finder, source: PlaneSource) -> WorkingPlane | WorkingVolume:
    """Return the normalised plane, shared by models with the same channels and scale, such as previews."""
    fresh = _as_analysed(replace(finder, sensitivity=0.0), source, stamp := source.stamp)
    if isinstance(fresh, WorkingVolume):
        return fresh
    key = stamp, fresh.plane.channel_names, fresh.plane.is_rgb, fresh.plane.nuclear_channel, fresh.scale
    with _LATEST_LOCK:
        return _LATEST.setdefault(key, fresh)


@lru_cache(1)
def _as_analysed(finder: Finder, source: PlaneSource, stamp: str) -> WorkingPlane | WorkingVolume:
    """Cached, because an untrained model may estimate this plane's cell size, which is slow."""
    return finder.model().analyse(_FILES.plane(source), keep=False).grid
