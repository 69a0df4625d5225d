"""Sizes past which a file is refused from its header, before anything is unpacked."""

from cellsel_core.errors import CellSelError

MAX_PLANE_PIXELS = 2**34
MAX_FRAMES = 1_000_000
MAX_CHANNELS = 1000
MAX_PIECE_BYTES = 2**32


def check_piece(name: str, size_bytes: int) -> None:
    """Refuse what would have to be held in memory at once."""
    if size_bytes > MAX_PIECE_BYTES:
        raise CellSelError(
            f"{name} would take {size_bytes / 2**30:,.1f} GB of memory in one piece, past the limit of "
            f"{MAX_PIECE_BYTES // 2**30} GB: crop it, or save it as a tiled TIFF."
        )
