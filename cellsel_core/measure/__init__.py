"""Outlines, shape and intensity, by ImageJ's definitions."""

from cellsel_core.measure.outlines import outlines_of, polygon_region
from cellsel_core.measure.table import measure_cells

__all__ = ["measure_cells", "outlines_of", "polygon_region"]
