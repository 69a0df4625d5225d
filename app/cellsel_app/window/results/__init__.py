"""The Results panel, and the tables and plots under the canvas."""
