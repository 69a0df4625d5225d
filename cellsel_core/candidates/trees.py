"""Higra, less the time that it would spend importing pyplot for drawings that we never ask of it."""

import sys
from typing import Any


def _import_higra() -> Any:
    hidden = sys.modules.setdefault("matplotlib.pyplot", None) is None  # type: ignore[arg-type]
    try:
        import higra
    finally:
        if hidden:
            del sys.modules["matplotlib.pyplot"]
    return higra


higra = _import_higra()
