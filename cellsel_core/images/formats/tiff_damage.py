"""Noticing a cut-off TIFF. tifffile reads what it can of one, so a stack could pass for a shorter stack."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPageSeries

# Bits, description, strips, resolution, tiles, sample format, JPEG tables, and ImageJ's labels.
NEEDED_TAGS = {258, 270, 273, 279, 282, 283, 324, 325, 339, 347, 50838, 50839}


def has_lost_pages(file: TiffFile) -> bool:
    """Whether the chain of pages ends anywhere but at its closing zero."""
    if not file.pages:
        return True
    link_at = file.pages.next_page_offset
    if link_at is None:
        return False
    file.filehandle.seek(link_at)
    return file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize)


def has_lost_tags(file: TiffFile) -> bool:
    """Whether the first page lists a tag whose value lies past the end, which tifffile leaves out."""
    page, layout, handle = file.pages.first, file.tiff, file.filehandle
    handle.seek(page.offset)
    (count,) = struct.unpack(layout.tagnoformat, handle.read(layout.tagnosize))
    entries = struct.iter_unpack(
        f"{file.byteorder}H{layout.tagsize - 2}x", handle.read(count * layout.tagsize)
    )
    return any(code in NEEDED_TAGS and code not in page.tags for (code,) in entries)


def has_lost_pixels(series: TiffPageSeries) -> bool:
    if series.dataoffset is not None:
        return series.dataoffset + series.nbytes > series.keyframe.parent.filehandle.size
    return any(
        offset + length > page.parent.filehandle.size
        for page in (series[0], series[-1])
        if page is not None
        for offset, length in zip(page.dataoffsets, page.databytecounts, strict=True)
    )
