"""Metadata wins, the user overrides it, and a shape is never taken for a meaning."""

import pickle

import numpy as np
import pytest
import tifffile

from cellsel_core.errors import CellSelError
from cellsel_core.images.plane import Position
from cellsel_core.images.reading import AxesNeeded, Reading, SliceNeeded, open_image, read_plane

HEIGHT, WIDTH = 12, 17


def scene(*leading):
    return np.random.default_rng(0).integers(0, 4096, (*leading, HEIGHT, WIDTH), np.uint16)


def saved(path, pixels, axes=None, **options):
    options.setdefault("photometric", "minisblack")
    tifffile.imwrite(path, pixels, metadata={"axes": axes} if axes else {}, **options)
    return path


def in_file_order(stack, axes):
    return np.moveaxis(stack, 0, -1) if axes == "YXC" else stack


@pytest.mark.parametrize("options", [{}, {"ome": True}])
@pytest.mark.parametrize(("axes", "count"), [("YXC", 2), ("CYX", 5), ("CYX", 3), ("CYX", 4)])
def test_named_channels_are_channels(tmp_path, axes, count, options):
    stack = scene(count)
    if axes == "YXC":
        options = {**options, "planarconfig": "contig"}
    named = "YXS" if axes == "YXC" and "ome" in options else axes
    plane = read_plane(saved(tmp_path / "a.tif", in_file_order(stack, axes), named, **options))
    assert (plane.shape, plane.is_rgb) == ((HEIGHT, WIDTH), False)
    np.testing.assert_array_equal(plane.pixels(), stack)


@pytest.mark.parametrize("options", [{}, {"ome": True}, {"imagej": True}])
def test_three_named_slices_are_no_colours(tmp_path, options):
    path = saved(tmp_path / "a.tif", scene(3), "ZYX", **options)
    with pytest.raises(SliceNeeded, match=r"a\.tif is a z-stack of 3 slices") as asked:
        read_plane(path)
    assert pickle.loads(pickle.dumps(asked.value)).slices == 3
    np.testing.assert_array_equal(read_plane(path, Reading(z="2")).pixels(), scene(3)[1:2])
    np.testing.assert_array_equal(read_plane(path, Reading(z="Max")).pixels()[0], scene(3).max(axis=0))


@pytest.mark.parametrize(
    ("axes", "count", "options"),
    [
        ("YXC", 2, {}),
        ("CYX", 5, {}),
        ("ZYX", 3, {}),
        # What tifffile makes of a bare array with an axis of 3 or 4.
        ("ZYX", 3, {"photometric": "rgb", "planarconfig": "separate"}),
        ("CYX", 4, {"photometric": "rgb", "planarconfig": "separate"}),
        ("YXC", 4, {"photometric": "rgb"}),
    ],
)
def test_unnamed_axes_are_asked_for(tmp_path, axes, count, options):
    stack = scene(count)
    path = saved(tmp_path / "a.tif", in_file_order(stack, axes), **options)
    with pytest.raises(AxesNeeded, match=r"a\.tif is .* give its axes") as asked:
        read_plane(path)
    assert axes in asked.value.choices
    plane = read_plane(path, Reading(axes=axes.lower(), z="max"))
    np.testing.assert_array_equal(plane.pixels(), stack.max(axis=0)[None] if "Z" in axes else stack)


def test_pages_with_no_description_are_asked_about(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", scene(2), metadata=None)
    with pytest.raises(AxesNeeded):
        read_plane(tmp_path / "a.tif")


def test_every_suggestion_can_be_followed(tmp_path):
    path = saved(tmp_path / "a.tif", scene(2, 5, 6))
    with pytest.raises(AxesNeeded) as asked:
        read_plane(path)
    for axes in asked.value.choices:
        with open_image(path, Reading(axes=axes, z="each")) as image:
            assert sum(len(plane.channel_names) for plane in image.planes()) == 60


def test_the_user_overrides_the_file(tmp_path):
    path = saved(tmp_path / "a.tif", scene(2), "ZYX", imagej=True)
    plane = read_plane(path, Reading(axes="CYX", pixel_size_um=0.2, channel_names=("DAPI", " Ki67")))
    assert (plane.channel_names, plane.pixel_size) == (("DAPI", "Ki67"), (0.2, 0.2))
    with pytest.raises(CellSelError, match="2 x 12 x 17, which does not fit the axes ZCYX"):
        read_plane(path, Reading(axes="ZCYX"))
    with pytest.raises(CellSelError, match="has 2 channels, not the 1 of DAPI"):
        read_plane(path, Reading(axes="CYX", channel_names=("DAPI",)))
    with pytest.raises(CellSelError, match="2 values along S"):
        read_plane(path, Reading(axes="SYX"))


@pytest.mark.parametrize("options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}])
def test_a_hyperstack_comes_plane_by_plane(tmp_path, options):
    stack = scene(2, 3, 2)
    path = saved(tmp_path / "a.tif", stack, "TZCYX", **options)
    with open_image(path, Reading(z="each")) as image:
        assert image.sizes == {"C": 2, "Z": 3, "T": 2, "Y": HEIGHT, "X": WIDTH}
        planes = image.planes()
        assert [plane.position for plane in planes] == [Position(0, z, t) for t in range(2) for z in range(3)]
        np.testing.assert_array_equal(
            [plane.pixels() for plane in planes], stack.reshape(6, 2, HEIGHT, WIDTH)
        )
        assert planes[4].name == f"{path} (time point 2, slice 2)"
    projection = read_plane(path, Reading(z="max", t=2))
    assert projection.position == Position(0, None, 1)
    np.testing.assert_array_equal(projection.pixels(), stack[1].max(axis=0))
    with pytest.raises(CellSelError, match="holds 2 planes where one is needed"):
        read_plane(path, Reading(z="max"))
    with pytest.raises(CellSelError, match="has no slice 4; it has 3"):
        read_plane(path, Reading(z="4"))


def test_a_projection_passes_over_missing_values(tmp_path):
    stack = np.array([[[np.nan, 2]], [[1, np.nan]]], np.float32)
    path = saved(tmp_path / "a.tif", stack, "ZYX", imagej=True)
    assert read_plane(path, Reading(z="max")).pixels().tolist() == [[[1, 2]]]


def test_each_series_has_its_own_size_names_and_calibration(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(scene(2), metadata={"axes": "CYX", "Name": "A1", "Channel": {"Name": ["GFP", "gfp"]}})
        file.write(scene()[:5], metadata={"axes": "YX", "PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"})
    with open_image(tmp_path / "a.ome.tif") as image:
        first, second = image.planes()
        assert image.layouts[0].name == "A1"
    assert (first.channel_names, first.pixel_size) == (("GFP (1)", "gfp (2)"), None)
    assert (second.shape, second.pixel_size) == ((5, WIDTH), (0.25, 0.25))
    assert read_plane(tmp_path / "a.ome.tif", Reading(series=2)).position == Position(1, 0, 0)


def test_stage_positions_are_series(tmp_path):
    with open_image(saved(tmp_path / "a.tif", scene(5, 2)), Reading(axes="PCYX")) as image:
        assert [plane.position.series for plane in image.planes()] == [0, 1, 2, 3, 4]
        np.testing.assert_array_equal(image.planes()[3].pixels(), scene(5, 2)[3])


def zeiss_library():
    return pytest.importorskip("pylibCZIrw.czi", reason="Zeiss's library is not made for Python 3.14")


def test_czi_scenes_are_series(tmp_path):
    with zeiss_library().create_czi(str(tmp_path / "Größe 和平.czi")) as file:
        for number, pixels in enumerate(scene(2)):
            file.write(pixels[..., None], location=(100 * number, -30), scene=number)
    with open_image(tmp_path / "Größe 和平.czi") as image:
        np.testing.assert_array_equal([plane.pixels()[0] for plane in image.planes()], scene(2))


def write_czi(path, *places):
    with zeiss_library().create_czi(str(path)) as file:
        for value, (number, place) in enumerate(places, start=1):
            file.write(np.full((8, 9, 1), value, "u2"), location=(100 * number, 0), plane=place, scene=number)
    return path


@pytest.mark.parametrize(
    "places",
    [
        [(0, {"T": 3}), (0, {"T": 4})],
        [(0, {"C": 1, "Z": 2})],
        [(0, {"T": 0}), (0, {"T": 1}), (1, {"T": 0})],
    ],
    ids=["later times", "one channel of several", "scenes of two lengths"],
)
def test_a_czi_has_the_planes_that_were_recorded(tmp_path, places):
    with open_image(write_czi(tmp_path / "a.czi", *places)) as image:
        assert [plane.pixels().max() for plane in image.planes()] == list(range(1, len(places) + 1))


def test_a_czi_that_was_stopped_early_gives_no_black_plane(tmp_path):
    path = write_czi(tmp_path / "a.czi", *((0, {"T": t, "Z": z}) for t, z in [(0, 0), (0, 1), (1, 0)]))
    assert read_plane(path, Reading(z="max", t=1)).pixels().max() == 2
    with pytest.raises(CellSelError, match=r"a\.czi lacks slice 2 of time point 2"):
        read_plane(path, Reading(z="max", t=2))


def test_a_pyramid_and_a_thumbnail_are_not_more_images(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(np.ones((64, 64), "u1"), metadata=None)
        file.write(np.ones((32, 32), "u1"), metadata=None, subfiletype=1)
        file.write(np.ones((5, 9, 3), "u1"), metadata=None, subfiletype=1, photometric="rgb")
    assert read_plane(tmp_path / "a.tif").shape == (64, 64)


def write_ome_set(folder, names):
    parts = "".join(
        f'<TiffData FirstC="{c}" IFD="0"><UUID FileName="{name}">urn:uuid:{c}</UUID></TiffData>'
        for c, name in enumerate(names)
    )
    for c, pixels in enumerate(scene(2)):
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{c}"><Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint16" '
            f'SizeX="{WIDTH}" SizeY="{HEIGHT}" SizeC="2" SizeZ="1" SizeT="1">{parts}</Pixels></Image></OME>'
        )
        tifffile.imwrite(folder / f"c{c}.ome.tif", pixels, description=xml, metadata=None)


def test_an_image_spread_over_files_is_read_once(tmp_path):
    write_ome_set(tmp_path, ["c0.ome.tif", "c1.ome.tif"])
    np.testing.assert_array_equal(read_plane(tmp_path / "c0.ome.tif").pixels(), scene(2))
    with pytest.raises(CellSelError, match=r"c1\.ome\.tif is part of c0\.ome\.tif"):
        read_plane(tmp_path / "c1.ome.tif")
    (tmp_path / "c1.ome.tif").unlink()
    with pytest.raises(CellSelError, match="lists a plane that is not in it"):
        read_plane(tmp_path / "c0.ome.tif")


def test_an_image_cannot_point_outside_its_folder(tmp_path):
    write_ome_set(tmp_path, ["c0.ome.tif", "../c1.ome.tif"])
    with pytest.raises(CellSelError, match="outside its own folder"):
        read_plane(tmp_path / "c0.ome.tif")


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["DAPI", "Ki67"], ("DAPI", "Ki67")),
        (["c:1/2 - a", "c:2/2 - a"], ("1", "2")),
        (["well3_dapi.tif", "well3_gfp.tif"], ("1", "2")),
    ],
)
def test_slice_labels_name_channels_unless_fiji_made_them_up(tmp_path, labels, names):
    tifffile.imwrite(tmp_path / "a.tif", scene(2), imagej=True, metadata={"axes": "CYX", "Labels": labels})
    assert read_plane(tmp_path / "a.tif").channel_names == names


@pytest.mark.parametrize(
    "wrong",
    [
        {"axes": "CCYX"},
        {"axes": "CY"},
        {"axes": "QYX"},
        {"z": "0"},
        {"z": "sum"},
        {"pixel_size_um": 0.0},
        {"pixel_size_um": float("nan")},
        {"channel_names": ("a", "A")},
    ],
)
def test_senseless_choices_are_refused(wrong):
    with pytest.raises(CellSelError):
        Reading(**wrong)
