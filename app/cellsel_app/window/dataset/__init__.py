"""The first panel: images, what to count in them, and marks from elsewhere."""
