"""The second panel: marking a few cells."""
