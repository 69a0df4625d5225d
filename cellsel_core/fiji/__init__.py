"""Working with the user's Fiji: the live bridge, and the command for Fiji's own menu. See docs/fiji.md."""
