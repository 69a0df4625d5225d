"""Stores of records that lie outside any folder of results."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from cellsel_core.batch.fingerprints import fingerprint

_KEPT_SECONDS = 30 * 24 * 3600


def store_for(owner: Path, cache: Path) -> Path:
    """The store of a project, in a `cache` folder that holds only such. Those long unused are deleted."""
    store = cache / fingerprint(owner)
    with suppress(OSError):
        store.mkdir(parents=True, exist_ok=True)
        store.touch()
        for other in cache.iterdir():
            if time.time() - other.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(other)
    return store
