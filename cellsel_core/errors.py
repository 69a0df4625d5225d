"""The errors that users are meant to read."""


class CellSelError(Exception):
    """Bad input or a failed write. The message is one plain sentence that names the file and the cause."""
