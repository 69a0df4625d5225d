"""CellSel's core: learn cells from a few marks and outline all the others. No Qt, no printing."""

__version__ = "0.1.0"
