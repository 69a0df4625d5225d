"""Planes by address, so that they can be named to another thread or process."""

from __future__ import annotations

import hashlib
import threading
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.images.plane import Plane, Position
from cellsel_core.images.reading import ImageFile, Reading, open_image

_MOST_OPEN = 4
_SAMPLES = 16
_SAMPLE_BYTES = 2**16


class ImageChanged(CellSelError):
    """The file is not the one that was added to the project."""


def fingerprint_of(path: Path) -> str:
    """Of a file's content, which copying keeps: all of it up to a megabyte, and samples of a larger one."""
    try:
        size, digest = path.stat().st_size, hashlib.sha256()
        with path.open("rb") as file:
            for index in range(_SAMPLES):
                file.seek(index * max(0, size - _SAMPLE_BYTES) // (_SAMPLES - 1))
                digest.update(file.read(_SAMPLE_BYTES))
    except FileNotFoundError:
        raise CellSelError(f"{path} is missing: find it again in the Dataset panel.") from None
    except OSError as error:
        raise CellSelError(f"{path} could not be read: {error.strerror or error}.") from error
    return f"{size}-{digest.hexdigest()[:24]}"


class Source(NamedTuple):
    path: Path
    reading: Reading
    position: Position
    fingerprint: str

    def check_unchanged(self) -> None:
        if fingerprint_of(self.path) != self.fingerprint:
            raise ImageChanged(
                f"{self.path} has changed since it was added to the project, so its marks may not fit: "
                "look at it in the window, and accept the change there."
            )

    @property
    def stamp(self) -> str:
        """Differs whenever the plane's pixels may."""
        try:
            status = self.path.stat()
        except OSError:
            return ""
        return repr((self, status.st_size, status.st_mtime_ns))


class OpenFiles:
    """Any thread can read its planes until it is closed. However many they are, few files stay open."""

    def __init__(self) -> None:
        self._files: dict[tuple[str, Path], ImageFile] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def plane(self, source: Source) -> Plane:
        key = source._replace(position=Position()).stamp, source.path

        def opened() -> Plane:
            if self._is_closed:
                raise CellSelError(f"{source.path} was closed before it had been read.")
            self._files[key] = (
                self._files.pop(key) if key in self._files else open_image(source.path, source.reading)
            )
            if len(self._files) > _MOST_OPEN:
                self._files.pop(next(iter(self._files))).close()
            return self._files[key].plane(source.position)

        def read(box: Box) -> Array:
            with self._lock:
                return opened().read(box)

        with self._lock:
            return replace(opened(), read=read)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._files:
                self._files.popitem()[1].close()
