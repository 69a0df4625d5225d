"""Planes, the files that they come from, and bringing them to the working scale."""
