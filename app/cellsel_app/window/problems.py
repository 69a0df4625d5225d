"""Where every error goes: to the window that is open, which stays usable."""

import logging
import re
from collections.abc import Callable
from logging.handlers import RotatingFileHandler
from pathlib import Path

from platformdirs import user_log_path

from cellsel_core import __version__

listeners: list[Callable[[BaseException], None]] = []
"""The last one is told."""

_ADVICE_FOR_THE_COMMAND_LINE = re.compile(r" \(--[\w-]+\)|: [^:]*\s--\w[^:]*(?=\.$)")


def report(error: BaseException) -> None:
    if listeners:
        listeners[-1](error)
    else:
        log(error)


def guarded(call: Callable[[], object]) -> Callable[..., None]:
    """For a signal: its arguments are dropped, and an error is reported."""

    def slot(*_: object) -> None:
        try:
            call()
        except Exception as error:
            report(error)

    return slot


def in_plain_words(error: BaseException) -> str:
    return _ADVICE_FOR_THE_COMMAND_LINE.sub("", str(error))


def log_path() -> Path:
    return user_log_path("CellSel", appauthor=False) / "cellsel.log"


def log(error: BaseException) -> bool:
    """Whether the log could be written."""
    try:
        log_path().parent.mkdir(parents=True, exist_ok=True)
        handler = RotatingFileHandler(log_path(), maxBytes=2**20, backupCount=1, encoding="utf-8")
    except OSError:
        return False
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    trace = type(error), error, error.__traceback__
    handler.handle(logging.makeLogRecord({"msg": f"CellSel {__version__}", "exc_info": trace}))
    handler.close()
    return True
