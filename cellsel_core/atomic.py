"""Atomic writes: a file, or a set of files, is either complete or absent."""

import os
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import sleep

from cellsel_core.errors import CellSelError

SCRATCH_PATTERN = f".partial-{'[0-9a-f]' * 12}.*"
"""Matches what a killed process may leave behind."""
_PAUSES_S = (0.01, 0.04, 0.15, 0.3, 0.5) if sys.platform == "win32" else ()
_LONGEST_ON_WINDOWS = 247
"""For the path of a folder, unless an administrator has lifted the limit. A file's may have 12 more."""


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path beside `path`, with the same ending, that replaces it if the block succeeds.

    Only a file whose reader checks it, and makes it anew if it is damaged, need not be `durable`.
    """
    with scratch_beside(path) as scratch, write_errors(path):
        yield scratch
        if durable:
            flush(scratch)
        rename(scratch, path)


def replace_together(changes: Mapping[Path, Path | None]) -> None:
    """Put each scratch file in its path's place; None only removes what is there.

    All the old files go before any new one comes, so a kill may leave some of either, but never of both. The
    first path goes first and comes last: while it is there, so are the rest. An error undoes everything.
    """
    with ExitStack() as discarding, ExitStack() as undoing:
        for path in changes:
            aside = discarding.enter_context(scratch_beside(path))
            with write_errors(path), suppress(FileNotFoundError):
                rename(path, aside)
                undoing.callback(rename, aside, path)
        for path, scratch in reversed(list(changes.items())):
            if scratch:
                with write_errors(path):
                    rename(scratch, path)
                undoing.callback(rename, path, scratch)
        undoing.pop_all()


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield an unused path with the same ending in the same folder, and delete what is left there."""
    scratch = path.parent / f".partial-{secrets.token_hex(6)}{path.suffix}"
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
    finally:
        with suppress(OSError):
            scratch.unlink()


def rename(old: Path, new: Path) -> None:
    """Windows refuses while either file is open, as it is for a moment in a virus scanner or in OneDrive."""
    for pause in _PAUSES_S:
        with suppress(PermissionError):
            old.replace(new)
            return
        sleep(pause)
    old.replace(new)


def flush(path: Path) -> None:
    """Force a file to disk, so that a power cut cannot leave an empty file under the old one's name."""
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Turn the system's errors into one that names `path`."""
    try:
        yield
    except OSError as error:
        # Windows refuses to replace a file that a spreadsheet has open.
        is_held = isinstance(error, PermissionError) and os.path.isfile(path)  # noqa: PTH113 (never raises)
        hint = "; if it is open in another program, close it" if is_held else ""
        is_long = len(str(Path(str(error.filename or path)).absolute())) > _LONGEST_ON_WINDOWS
        if sys.platform == "win32" and is_long and isinstance(error, FileNotFoundError):
            hint = "; its path is too long for Windows, so choose a folder with a shorter one"
        raise CellSelError(f"{path} could not be written: {error.strerror or error}{hint}.") from error
