"""Thumbnails of planes and of parts of them, made in the background when first needed."""

from __future__ import annotations

from collections.abc import Callable

from cachetools import LRUCache
from PySide6.QtGui import QImage

from cellsel_app.window.document.background import Abandoned
from cellsel_app.window.document.display import composed
from cellsel_app.window.document.document import Document
from cellsel_core.arrays import Array
from cellsel_core.batch.sources import OpenFiles, PlaneSource
from cellsel_core.geometry import Box
from cellsel_core.images.display import contrast_limits
from cellsel_core.images.plane import Plane
from cellsel_core.project.overview import thumbnail
from cellsel_core.project.storage.records import Place

_SIDE = 128
_CACHED = 400
_MOST_WAITING = 40
"""Older requests have been scrolled past."""

_ThumbnailKey = tuple[PlaneSource, Box | None]


class Thumbnails:
    """It opens its own files, so that it never delays the displayed plane."""

    def __init__(self, document: Document, on_ready: Callable[[], None]) -> None:
        self._document, self._on_ready, self._files = document, on_ready, OpenFiles()
        self._cache: LRUCache[_ThumbnailKey, tuple[Plane, Array, list[tuple[float, float]]] | bool] = (
            LRUCache(_CACHED)
        )
        self._waiting: list[_ThumbnailKey] = []
        document.closing.connect(self._files.close)
        document.plane_changed.connect(self._forget_failures)

    def of(self, place: Place, box: Box | None = None) -> QImage | None:
        """Return the thumbnail, or request it and return None."""
        key = self._document.project.picture(place), box
        if isinstance(cached := self._cache.get(key), tuple):
            return composed(cached[1], self._document.display.styles_for(*cached))
        if cached is None and key not in self._waiting:
            self._waiting = [*self._waiting[-_MOST_WAITING:], key]
            self._document.threads.run(
                lambda: self._read(key),
                lambda got: self._on_read(key, got),
                lambda _: self._on_read(key, False),
                "thumbnails",
            )
        return None

    def has_failed(self, place: Place) -> bool:
        return self._cache.get((self._document.project.picture(place), None)) is False

    def _forget_failures(self) -> None:
        """A file that was on a lost drive may be back."""
        if self._document.plane:
            for key in [key for key, cached in self._cache.items() if cached is False]:
                del self._cache[key]

    def _read(self, key: _ThumbnailKey) -> tuple[Plane, Array, list[tuple[float, float]]]:
        if key not in self._waiting:
            raise Abandoned
        plane, box = self._files.plane(key[0]), key[1]
        pixels = (
            thumbnail(plane, _SIDE)
            if box is None
            else plane.read(box)[:, :: (step := 1 + max(box.shape) // _SIDE), ::step].copy()
        )
        return plane, pixels, contrast_limits(pixels, plane.is_rgb)

    def _on_read(
        self, key: _ThumbnailKey, cached: tuple[Plane, Array, list[tuple[float, float]]] | bool
    ) -> None:
        self._waiting = [other for other in self._waiting if other != key]
        self._cache[key] = cached
        self._on_ready()
