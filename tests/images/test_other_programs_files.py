"""Files that microscopes and other programs wrote, against the answers of ImageJ and the vendors' readers."""

import csv

import numpy as np
import pytest
import tifffile

from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.images.formats.czi import HAS_LIBRARY
from cellsel_core.images.plane import Position
from cellsel_core.images.reading import AxesNeeded, Reading, open_image

# Where our axes are not the oracle's, and why.
AXES = {
    # Nothing in the file names its first axis. ImageJ calls every such stack slices; we ask.
    "QYX": "?YX",
    # Emission and excitation wavelengths are both channels.
    "λYX": "WYX",
    "ΛYX": "WYX",
    "TλZYX": "TWZYX",
    # A vertical section's rows are its Z.
    "TCZX": "TCYX",
    "CZX": "CYX",
}
CZI_TYPES = {"Gray8": "uint8", "Gray16": "uint16", "Bgr24": "uint8"}
needs_zeiss_library = pytest.mark.skipif(not HAS_LIBRARY, reason="it is not made for Python 3.14")


def image_rows(formats):
    with (formats / "expected.csv").open(encoding="utf-8") as table:
        return [row for row in csv.DictReader(table) if row["kind"] == "image"]


def check_axes(row, layout):
    axes, shape = AXES.get(row["axes"], row["axes"]), tuple(map(int, row["shape"].split()))
    if row["dtype"] == "Bgr24":
        # The oracle keeps the three colours in the pixel's type.
        axes, shape = axes + "S", (*shape, 3)
    assert (layout.axes, layout.series.shape) == (axes, shape)
    assert layout.series.dtype == CZI_TYPES.get(row["dtype"], row["dtype"])


def check_against_imagej(row, layout):
    width, height, channels, slices, frames = map(int, row["ij_xyczt"].split())
    assert layout.shape == (height, width)
    assert (layout.size("Z") * layout.size("?"), layout.size("T")) == (slices, frames)
    if row["file"] == "png/foo3x5x4indexed.png":
        # Java paints a 4-bit palette with transparency into RGB. We keep the indices of every palette.
        assert (layout.channel_names, layout.series.dtype) == (("1",), np.uint8)
    elif row["ij_bits"] == "24":
        assert layout.is_rgb
    else:
        assert (layout.size("C"), layout.series.dtype.itemsize * 8) == (channels, int(row["ij_bits"]))


def check_calibration(row, layout):
    if row["unit"] not in ("µm", "micron"):
        assert layout.pixel_size is None
        return
    rows_step = row["pixel_y"] or row["pixel_z"]
    assert layout.pixel_size == pytest.approx((float(rows_step), float(row["pixel_x"])), rel=1e-6)
    # ImageJ says 1.0 where the file gives no spacing.
    if layout.size("Z") > 1 and row["file"] != "tiff/gray8-3x2-stack.tif":
        assert layout.step_um("Z") == pytest.approx(float(row["pixel_z"]), rel=1e-6)


def test_every_image_row_of_the_expected_table(formats, subtests):
    rows = image_rows(formats)
    assert len(rows) == 46
    for row in (row for row in rows if HAS_LIBRARY or not row["file"].endswith(".czi")):
        with (
            subtests.test(f"{row['file']} {row['entry']}"),
            open_image(formats / row["file"]) as image,
        ):
            (layout,) = (each for each in image.layouts if row["entry"] in ("", each.name))
            if row["axes"]:
                check_axes(row, layout)
            if row["ij_xyczt"]:
                check_against_imagej(row, layout)
            check_calibration(row, layout)
            if row["pixel_sum"]:
                assert image.only_plane().pixels().sum() == int(row["pixel_sum"])


def as_tzcyx(image, series=0):
    sizes = image.layout(series).sizes
    return np.array(
        [[image.plane(Position(series, z, t)).pixels() for z in range(sizes["Z"])] for t in range(sizes["T"])]
    )


def reordered(pixels, axes):
    for missing in set("TZCSYX") - set(axes):
        pixels, axes = pixels[None], missing + axes
    pixels = pixels.transpose([axes.index(axis) for axis in "TZCSYX"])
    return pixels.reshape(*pixels.shape[:2], -1, *pixels.shape[-2:])


def test_tiff_pixels_are_tifffiles(formats):
    for path in sorted(formats.glob("*/*.tif")):
        with tifffile.TiffFile(path) as file:
            axes, pixels = file.series[0].axes.replace("Q", "Z"), file.asarray()
        with open_image(path, Reading(axes=axes)) as image:
            np.testing.assert_array_equal(as_tzcyx(image), reordered(pixels, axes), str(path))


def test_nd2_pixels_and_channels(formats):
    import nd2

    for path in sorted((formats / "nd2").iterdir()):
        with nd2.ND2File(path) as file, open_image(path) as image:
            np.testing.assert_array_equal(as_tzcyx(image), reordered(file.asarray(), "".join(file.sizes)))
    with open_image(formats / "nd2/example-multichannel.nd2") as image:
        assert image.only_plane().channel_names == ("Mono", "DAPI", "FITC BP", "TRITC BP")


def test_lif_pixels_and_wavelengths(formats):
    import liffile

    for path in sorted((formats / "lif").iterdir()):
        with liffile.LifFile(path) as file, open_image(path) as image:
            for number, series in enumerate(file.images):
                axes = image.layouts[number].axes.replace("W", "C")
                np.testing.assert_array_equal(as_tzcyx(image, number), reordered(series.asarray(), axes))
    with open_image(formats / "lif/LeicaLASX_wavelength-sweep_example.lif") as image:
        assert image.layouts[0].channel_names[:2] == ("550 nm", "560 nm")


@needs_zeiss_library
def test_czi_pixels_and_colour_order(formats):
    from pylibCZIrw.czi import open_czi

    path = formats / "czi/CD_s_1_t_3_c_2_z_5.czi"
    with open_czi(str(path)) as file, open_image(path) as image:
        plane = image.plane(Position(0, 3, 2))
        assert plane.channel_names == ("LED555", "LED470")
        expected = file.read(plane={"T": 2, "Z": 3, "C": 1})[5:40, 7:90, 0]
        np.testing.assert_array_equal(plane.read(Box(5, 7, 40, 90))[1], expected)
    path = formats / "czi/RGB-multichannel.czi"
    with open_czi(str(path)) as file, open_image(path) as image:
        plane = image.only_plane()
        blue = file.read(plane={"C": 1})[..., 0]
        np.testing.assert_array_equal(plane.pixels()[plane.channel_index("Pol_0 blue")], blue)


def test_a_stack_that_does_not_name_its_axis_is_asked_about(formats):
    with open_image(formats / "tiff/roi_2.tif") as image, pytest.raises(AxesNeeded):
        image.planes()


@pytest.mark.parametrize("folder", ["nd2", pytest.param("czi", marks=needs_zeiss_library), "lif", "ome"])
@pytest.mark.parametrize("kept", [0.001, 0.5, 0.9])
def test_a_cut_off_file_is_refused_or_loses_nothing(formats, tmp_path, folder, kept):
    for path in sorted((formats / folder).iterdir()):
        cut = tmp_path / path.name
        whole = path.read_bytes()
        cut.write_bytes(whole[: int(len(whole) * kept)])
        try:
            with open_image(cut) as image:
                found = [as_tzcyx(image, number) for number in range(len(image.layouts))]
        except CellSelError as error:
            assert path.name in str(error)  # noqa: PT017 (either outcome is right)
            continue
        with open_image(path) as image:
            assert len(found) == len(image.layouts)
            for number, pixels in enumerate(found):
                np.testing.assert_array_equal(pixels, as_tzcyx(image, number))
