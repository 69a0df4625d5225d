"""Raw values and pixel sizes come through unchanged."""

import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from cellsel_core.images.reading import read_plane

DISC = np.hypot(*np.mgrid[-10:11, -15:16]) < 7
COLOURS = np.random.default_rng(0).integers(0, 65536, (9, 14, 4), np.uint16)


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "lzw"}, {"bigtiff": True}])
@pytest.mark.parametrize("dtype", ["uint16", "int16", "float32", "int32"])
def test_a_disc_of_4095_is_4095_in_any_type(tmp_path, dtype, options):
    tifffile.imwrite(tmp_path / "a.tif", (DISC * 4095).astype(dtype), **options)
    (pixels,) = read_plane(tmp_path / "a.tif").pixels()
    assert pixels.dtype == dtype
    np.testing.assert_array_equal(pixels, DISC * 4095)


def test_signed_values_that_imagej_saved_are_signed(tmp_path):
    values = np.where(DISC, 4095, -7)
    calibration = {"cf": 0, "c0": -32768.0, "c1": 1.0}
    tifffile.imwrite(tmp_path / "a.tif", (values + 32768).astype("u2"), imagej=True, metadata=calibration)
    np.testing.assert_array_equal(read_plane(tmp_path / "a.tif").pixels()[0], values)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(("samples", "kept"), [(1, 1), (2, 1), (3, 3), (4, 3)])
def test_png_keeps_every_bit_and_drops_alpha(tmp_path, samples, kept, dtype):
    pixels = COLOURS[..., :samples].astype(dtype)
    (tmp_path / "a.PNG").write_bytes(imagecodecs.png_encode(pixels))
    plane = read_plane(tmp_path / "a.PNG")
    assert (plane.is_rgb, plane.pixels().dtype) == (kept == 3, dtype)
    np.testing.assert_array_equal(plane.pixels(), np.moveaxis(pixels[..., :kept], -1, 0))


def test_a_png_with_a_broken_colour_profile_is_read_without_a_remark(tmp_path):
    Image.fromarray(DISC.astype("u2") * 4095).save(tmp_path / "a.png", icc_profile=b"junk")
    script = "import sys, cellsel_core; print(cellsel_core.read_plane(sys.argv[1]).pixels().max())"
    said = subprocess.run([sys.executable, "-c", script, tmp_path / "a.png"], capture_output=True, text=True)
    assert (said.stdout, said.stderr) == ("4095\n", "")


@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.bmp"])
@pytest.mark.parametrize(("mode", "kept"), [("L", 1), ("P", 1), ("RGB", 3), ("RGBA", 3), ("1", 1)])
def test_ordinary_pictures(tmp_path, name, mode, kept):
    picture = Image.fromarray(COLOURS.astype("u1")).convert("RGB").convert(mode)
    picture.save(tmp_path / name)
    plane = read_plane(tmp_path / name)
    assert (plane.is_rgb, plane.pixels().dtype) == (kept == 3, np.uint8)
    np.testing.assert_array_equal(plane.pixels(), np.moveaxis(np.atleast_3d(picture)[..., :kept], -1, 0))


def test_a_grey_tiff_with_alpha_is_grey(tmp_path):
    Image.fromarray(COLOURS[..., :2].astype("u1")).save(tmp_path / "a.tif")
    np.testing.assert_array_equal(read_plane(tmp_path / "a.tif").pixels(), [COLOURS[..., 0].astype("u1")])


@pytest.mark.parametrize(("name", "options"), [("a.jpg", {}), ("a.tif", {"compression": "jpeg"})])
def test_jpeg_colours_are_red_green_blue(tmp_path, name, options):
    Image.new("RGB", (40, 24), (200, 100, 20)).save(tmp_path / name, **options)
    plane = read_plane(tmp_path / name)
    assert (plane.shape, plane.channel_names) == ((24, 40), ("red", "green", "blue"))
    assert plane.pixels().mean(axis=(1, 2)) == pytest.approx([200, 100, 20], abs=2)


def test_grey_saved_as_rgb_is_still_rgb(tmp_path):
    Image.fromarray(DISC.astype("u1") * 90).convert("RGB").save(tmp_path / "a.png")
    plane = read_plane(tmp_path / "a.png")
    assert plane.is_rgb
    np.testing.assert_array_equal(plane.pixels(), [DISC * 90] * 3)


@pytest.mark.parametrize(
    ("resolution", "metadata", "size"),
    [
        ((2, 2), {"unit": "um"}, (0.5, 0.5)),
        ((2, 2), {"unit": "microns"}, (0.5, 0.5)),
        ((2, 4), {"unit": "\\u00B5m"}, (0.25, 0.5)),
        ((0.002, 0.002), {"unit": "nm"}, (0.5, 0.5)),
        ((2000, 2), {"unit": "mm", "yunit": "um"}, (0.5, 0.5)),
        ((2, 2), {"unit": "pixel"}, None),
        ((2, 2), {}, None),
        ((300, 300), {"unit": "inch"}, None),
        ((50800, 50800), {"unit": "inch"}, (0.5, 0.5)),
    ],
)
def test_imagejs_one_unit_holds_for_both_axes(tmp_path, resolution, metadata, size):
    tifffile.imwrite(
        tmp_path / "a.tif", DISC.astype("u1"), imagej=True, resolution=resolution, metadata=metadata
    )
    assert read_plane(tmp_path / "a.tif").pixel_size == pytest.approx(size)


@pytest.mark.parametrize(
    ("dots", "unit", "size"),
    [(20000, "centimeter", (0.5, 0.5)), (72, "inch", None), (118.11, "centimeter", None), (2, "none", None)],
)
def test_a_printers_resolution_is_no_calibration(tmp_path, dots, unit, size):
    tifffile.imwrite(tmp_path / "a.tif", DISC.astype("u1"), resolution=(dots, dots), resolutionunit=unit)
    assert read_plane(tmp_path / "a.tif").pixel_size == pytest.approx(size)
