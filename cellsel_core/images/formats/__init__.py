"""A reader for each format. Each opens a file as a list of `Series`; `choice` picks the reader."""
