"""Marks in and results out: ROIs, label images, Cell Counter files and tables. See docs/formats.md."""

from cellsel_core.files.annotations import Backdrop, Importing, Place
from cellsel_core.files.exporting import Exporter
from cellsel_core.files.loading import read_cells, read_dots
from cellsel_core.files.roi_writing import write_rois
from cellsel_core.files.tables import write_table, writing_table
from cellsel_core.files.tiff_writing import write_labels, write_overlay

__all__ = [
    "Backdrop",
    "Exporter",
    "Importing",
    "Place",
    "read_cells",
    "read_dots",
    "write_labels",
    "write_overlay",
    "write_rois",
    "write_table",
    "writing_table",
]
