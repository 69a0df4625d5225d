"""Decoded pixels, kept so that neighbouring windows do not decode them again."""

from collections import OrderedDict
from collections.abc import Callable, Hashable

from cellsel_core.arrays import Array

# A row of 1,500-pixel windows across a three-channel 16-bit section 20,000 wide needs 180 MB.
CACHE_BYTES = 256 * 2**20


class PixelCache:
    """Drops what was used longest ago, but never the latest entry, however large. Not thread-safe."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, Array] = OrderedDict()
        self._bytes = 0

    def get(self, key: Hashable, decode: Callable[[], Array], *, keep: bool = True) -> Array:
        if key in self._entries:
            self._entries.move_to_end(key)
            return self._entries[key]
        pixels = decode()
        if keep:
            self._entries[key] = pixels
            self._bytes += pixels.nbytes
            while self._bytes > CACHE_BYTES and len(self._entries) > 1:
                self._bytes -= self._entries.popitem(last=False)[1].nbytes
        return pixels

    def clear(self) -> None:
        self._entries.clear()
        self._bytes = 0
