"""Where CellSel's icons, style sheet, Fiji macros, desktop entry and manual are.

They form a package so that a checkout, the wheel and the bundle all find them in the same way.
"""

from pathlib import Path

ICONS = Path(__file__).with_name("icons")
STYLE_SHEET = Path(__file__).with_name("theme.qss")
MACROS = Path(__file__).with_name("macros")
_PACKAGE = Path(__file__).resolve().parent
MANUAL = _PACKAGE / "manual" if (_PACKAGE / "manual").is_dir() else _PACKAGE.parents[1] / "docs"
"""The wheel has a copy of docs/ in this package, and the bundle takes it from there."""
