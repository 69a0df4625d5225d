"""Writing files so that they are whole or absent."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cellsel_core.errors import CellSelError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, with the same ending, that replaces it if the block succeeds."""
    scratch = path.parent / f".partial-{secrets.token_hex(6)}{path.suffix}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        # Windows refuses to replace a file that a spreadsheet has open.
        is_held = isinstance(error, PermissionError) and os.path.isfile(path)  # noqa: PTH113 (never raises)
        hint = "; if it is open in another program, close it" if is_held else ""
        raise CellSelError(f"{path} could not be written: {error.strerror or error}{hint}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()
