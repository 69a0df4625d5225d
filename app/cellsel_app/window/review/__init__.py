"""The fourth panel: correcting the cells."""
