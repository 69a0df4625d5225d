"""A project: images, marks, corrections and models in one file, and the processes that work on it."""
