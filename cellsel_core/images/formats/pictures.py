"""PNG, JPEG and BMP. As in Fiji, a palette image gives its indices and a photo is not turned upright."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError
from cellsel_core.images.formats.series import OpenSource, Series

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

PNG_BIT_DEPTH_AT = 24

# libpng remarks on colour profiles, which change no pixel.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def open_png(source: OpenSource) -> list[Series]:
    from PIL.PngImagePlugin import PngImageFile

    with source.path.open("rb") as file:
        bits, colour_type = file.read(PNG_BIT_DEPTH_AT + 2)[PNG_BIT_DEPTH_AT:]
    with PngImageFile(source.path) as header:
        if header.n_frames > 1:
            raise CellSelError(f"{source.path} is an animation: save it from Fiji as a TIFF stack.")
        shape, mode = (header.height, header.width), header.mode

    def decode_deep() -> Array:
        from imagecodecs import png_decode

        return png_decode(source.path.read_bytes())

    def decode_shallow() -> Array:
        pixels = _decode(source, PngImageFile)
        # Pillow stretches 2-bit and 4-bit greys to fill a byte.
        return pixels // (255 // (2**bits - 1)) if mode == "L" and bits < 8 else pixels

    # Pillow cuts 16-bit samples to 8 bits unless there is only one a pixel, and then it is slower.
    decode = decode_deep if bits == 16 else decode_shallow
    samples = (3 if colour_type in (2, 6) else 1) + (source.keep_alpha and colour_type in (4, 6))
    return [_picture(source, shape, samples, np.dtype("u2" if bits == 16 else "u1"), decode)]


def open_jpeg(source: OpenSource) -> list[Series]:
    from PIL.JpegImagePlugin import JpegImageFile

    return [_eight_bit_picture(source, JpegImageFile)]


def open_bmp(source: OpenSource) -> list[Series]:
    from PIL.BmpImagePlugin import BmpImageFile

    return [_eight_bit_picture(source, BmpImageFile)]


def _eight_bit_picture(source: OpenSource, reader: type[ImageFile]) -> Series:
    with reader(source.path) as header:
        shape, is_colour = (header.height, header.width), len(header.getbands()) >= 3
    return _picture(source, shape, 3 if is_colour else 1, np.dtype("u1"), lambda: _decode(source, reader))


def _decode(source: OpenSource, reader: type[ImageFile]) -> Array:
    # Not `Image.open`, whose own limit on size lies below that of a stitched section.
    with reader(source.path) as image:
        return np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)


def _picture(
    source: OpenSource, shape: tuple[int, int], samples: int, dtype: np.dtype, decode: Callable[[], Array]
) -> Series:
    frame_shape = (*shape, samples)
    read_frame = source.whole_frames(
        frame_shape, dtype, lambda _: np.atleast_3d(decode())[:, :, : frame_shape[2]]
    )
    return Series("YXS" if samples == 3 else "YXC", frame_shape, dtype, frame_shape, read_frame)
