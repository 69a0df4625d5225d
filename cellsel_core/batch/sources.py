"""References to planes, which can be sent to another process, and the open files to read them from."""

from __future__ import annotations

import threading
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError, Remedy
from cellsel_core.geometry import Box
from cellsel_core.images.fields.members import FieldFiles
from cellsel_core.images.plane import Plane, Position
from cellsel_core.images.reading import ImageFile, Reading, open_image
from cellsel_core.images.stamps import companions_fingerprint, content_fingerprint, field_stamp
from cellsel_core.images.tissue import Tissue
from cellsel_core.images.volume import Volume, VolumeSlice
from cellsel_core.results.areas import Area, with_exclusion_zones

_MOST_OPEN = 8


class ImageChanged(CellSelError):
    """The file is not the one that was added to the project."""


def fingerprint_of(path: Path, files: FieldFiles | None = None) -> str:
    """A hash of a file's content, which survives copying. It samples files of more than a megabyte.

    For a field of many `files`, a plus sign and a hash of the others follow.
    """
    others = f"+{companions_fingerprint(files.companions(path))}" if files else ""
    try:
        return content_fingerprint(path) + others
    except FileNotFoundError:
        raise CellSelError(f"{path} is missing", Remedy.FIND_MOVED_IMAGE) from None
    except OSError as error:
        raise CellSelError(f"{path} could not be read: {error.strerror or error}.") from error


@lru_cache(maxsize=_MOST_OPEN)
def _field_fingerprint(path: Path, files: FieldFiles, _stamp: str) -> str:
    """Kept, since each of a long series' planes would otherwise read all its files."""
    return fingerprint_of(path, files)


class PlaneSource(NamedTuple):
    """A plane of a file, with its exclusion `zones`. `fingerprint` is the file's, when a project took it."""

    path: Path
    reading: Reading
    position: Position
    fingerprint: str = ""
    zones: tuple[Area, ...] = ()

    def check_unchanged(self) -> None:
        if files := self.reading.files:
            now = _field_fingerprint(self.path, files, field_stamp(self.path, self.reading))
        else:
            now = fingerprint_of(self.path)
        if now != self.fingerprint:
            what = f"A file of the field {self.path}" if files else self.path
            raise ImageChanged(
                f"{what} has changed since it was added to the project, so its marks may not fit: "
                "look at it in the window, and accept the change there."
            )

    @property
    def stamp(self) -> str:
        """Differs whenever the plane's pixels may, or its zones do."""
        return repr((self, stamp)) if (stamp := field_stamp(self.path, self.reading)) else ""


class _ClosingCache(LRUCache[tuple[Path, Reading, str], ImageFile]):
    def popitem(self) -> tuple[tuple[Path, Reading, str], ImageFile]:
        key, image = super().popitem()
        image.close()
        return key, image


class OpenFiles:
    """Gives planes that any thread can read until `close`. However many there are, few files stay open."""

    def __init__(self) -> None:
        self._files = _ClosingCache(_MOST_OPEN)
        self._lock = threading.RLock()
        self._tissues: LRUCache[object, Tissue] = LRUCache(_MOST_OPEN)
        self._is_closed = False

    def image(self, path: Path, reading: Reading) -> ImageFile:
        """The file, which is closed again once several others have been used."""
        return self._open((path, reading, field_stamp(path, reading)))

    def plane(self, source: PlaneSource) -> Plane:
        """The plane with its exclusion zones. It opens its file again when it has to."""
        key = source.path, source.reading, field_stamp(source.path, source.reading)

        def read(level: int | None, box: Box) -> Array:
            with self._lock:
                opened = self._open(key).plane(source.position)
                return opened.read(box) if level is None else opened.pyramid[level].read(box)

        with self._lock:
            plane = self._open(key).plane(source.position)
        if isinstance(plane, Volume | VolumeSlice):
            return with_exclusion_zones(self._reopening(key, plane), source.zones)
        pyramid = tuple(level._replace(read=partial(read, at)) for at, level in enumerate(plane.pyramid))
        plane = replace(plane, read=partial(read, None), pyramid=pyramid)
        if plane.tissue:
            tissue = Tissue([plane.level_for(1), *pyramid], plane.pixel_size)
            with self._lock:
                plane = replace(plane, tissue=self._tissues.setdefault((key, source.position), tissue))
        return with_exclusion_zones(plane, source.zones)

    def _reopening(self, key: tuple[Path, Reading, str], plane: Volume | VolumeSlice) -> Plane:
        def read_slice(z: int, box: Box) -> Array:
            with self._lock:
                return self._open(key).plane(plane.position._replace(z=z)).read(box)

        whole = plane if isinstance(plane, Volume) else plane.volume
        volume = replace(
            Volume.of(whole, whole.depth, whole.z_step_um, read_slice), contrasts=whole.contrasts
        )
        return volume if plane.position.z is None else volume.slice(plane.position.z)

    def release(self) -> None:
        """Close the files until they are next read."""
        with self._lock:
            while self._files:
                self._files.popitem()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self.release()

    def _open(self, key: tuple[Path, Reading, str]) -> ImageFile:
        path, reading, _stamp = key
        with self._lock:
            if self._is_closed:
                raise CellSelError(f"{path} was closed before it had been read.")
            if key not in self._files:
                self._files[key] = open_image(path, reading)
            return self._files[key]
