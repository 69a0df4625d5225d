import csv
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import lists, sampled_from
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist

from cellsel_core.cells import Cell, Cells
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box, Region
from cellsel_core.images.plane import PixelSize, Plane
from cellsel_core.measure import bands, measure_cells, runs
from cellsel_core.measure.shape import measure_shapes

masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)).filter(np.any)


def boxes(shape, *each):
    return Cells(shape, tuple(Cell(number, Region.from_box(box)) for number, box in enumerate(each, start=1)))


def test_the_table_equals_imagejs(formats):
    folder = formats / "made_with_imagej"
    labels = tifffile.imread(folder / "labels.tif")
    ours = measure_cells(Cells.from_labels(labels), Plane.from_array(labels))
    with (folder / "labels_Results.csv").open() as file:
        theirs = list(csv.DictReader(file))
    assert [f"l:cell-{cell:04}" for cell in ours["cell"]] == [row["Label"] for row in theirs]
    exact = {"area_px": "Area", "x_px": "X", "y_px": "Y", "perimeter_px": "Perim.", "circularity": "Circ."}
    exact |= {"feret_px": "Feret", "min_feret_px": "MinFeret", "solidity": "Solidity"}
    exact |= {"min_1": "Min", "max_1": "Max"}
    # ImageJ's fit shuns a division by zero by nudging the angle of a symmetric shape.
    fitted = {"major_px": "Major", "minor_px": "Minor", "aspect_ratio": "AR", "roundness": "Round"}
    for columns, tolerance in ((exact, 1e-8), (fitted, 2e-3)):
        for our_name, name in columns.items():
            assert ours[our_name] == pytest.approx([float(row[name]) for row in theirs], abs=tolerance), name


def test_a_block_has_fijis_values():
    plane = Plane.from_array(np.zeros((40, 40)), pixel_size=PixelSize(0.5, 0.5))
    table = measure_cells(boxes(plane.shape, Box(2, 4, 12, 24)), plane)
    perimeter = 60 - 4 * (2 - 2**0.5)
    expected = {"x_px": 14, "y_px": 7, "area_px": 200, "perimeter_px": perimeter, "min_feret_px": 10}
    expected |= {"x_um": 7, "area_um2": 50, "perimeter_um": perimeter / 2, "feret_um": 125**0.5}
    expected |= {"solidity": 1, "aspect_ratio": 2, "major_px": (1600 / np.pi) ** 0.5}
    assert {name: table[name][0] for name in expected} == pytest.approx(expected)


def test_oblong_pixels_are_measured_as_the_real_shape():
    table = measure_shapes([Region.from_box(Box(0, 0, 10, 20))], PixelSize(height_um=2, width_um=1))
    expected = {"area_um2": 400, "min_feret_um": 20, "aspect_ratio": 1, "perimeter_um": 68 + 4 * 5**0.5}
    assert {name: table[name][0] for name in expected} == pytest.approx(expected)


@given(lists(masks, min_size=1, max_size=3), sampled_from([(1, 1), (0.3, 0.7)]))
def test_calipers_agree_with_trying_every_pair(drawn, scale):
    table = measure_shapes([Region(3, 70_000, mask) for mask in drawn], PixelSize(*scale))
    for index, mask in enumerate(drawn):
        corners = (np.argwhere(mask)[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]).reshape(-1, 2) * scale
        hull = ConvexHull(corners)
        widths = np.ptp(corners @ hull.equations[:, :2].T, axis=0)
        found = [table[name][index] for name in ("feret_um", "min_feret_um", "solidity")]
        assert found == pytest.approx(
            [pdist(corners).max(), widths.min(), table["area_um2"][index] / hull.volume]
        )


@pytest.mark.parametrize("dtype", ["uint16", "int16", "float32"])
def test_intensities_are_raw_whatever_the_type(dtype):
    disc = np.hypot(*np.mgrid[-10:11, -10:11]) < 8
    table = measure_cells(Cells.from_labels(disc.astype(int)), Plane.from_array((disc * 4095).astype(dtype)))
    found = [table[f"{name}_1"][0] for name in ("mean", "min", "max", "sd", "sum")]
    assert found == [4095, 4095, 4095, 0, 4095 * disc.sum()]


def test_overlapping_cells_are_measured_whole_across_bands_and_batches(monkeypatch):
    monkeypatch.setattr(bands, "BAND_PIXELS", 4 * 30)
    monkeypatch.setattr(runs, "BATCH_PIXELS", 400)
    pixels = np.random.default_rng(0).normal(1e9, 3, (2, 30, 30))
    whole = Plane.from_array(pixels, axes="CYX", channel_names=["DAPI", "GFP"])
    windows = []
    plane = replace(whole, read=lambda box: windows.append(box) or whole.read(box))
    drawn = Box(0, 0, 19, 20), Box(10, 10, 30, 30), Box(11, 12, 13, 14)
    table = measure_cells(boxes(plane.shape, *drawn), plane)
    for name, statistic in {"mean": np.mean, "min": np.min, "max": np.max, "sum": np.sum}.items():
        assert table[f"{name}_GFP"] == pytest.approx(
            [statistic(pixels[1][b.slices]) for b in drawn], rel=1e-13
        )
    assert table["sd_DAPI"] == pytest.approx([pixels[0][box.slices].std(ddof=1) for box in drawn])
    assert table["area_px"].tolist() == [380, 400, 4]
    assert [window.shape[0] for window in windows] == [4] * 7 + [2]


def test_pixels_that_are_not_numbers_are_left_out():
    plane = Plane.from_array(np.array([[1, np.nan, 3, np.nan, 7]], np.float32))
    table = measure_cells(boxes((1, 5), Box(0, 0, 1, 3), Box(0, 3, 1, 4), Box(0, 4, 1, 5)), plane)
    np.testing.assert_array_equal(table["mean_1"], [2, np.nan, 7])
    np.testing.assert_allclose(table["sd_1"], [2**0.5, np.nan, 0])


def test_no_cells_give_the_same_columns_with_no_rows():
    plane = Plane.from_array(np.zeros((9, 9)), pixel_size=PixelSize(1, 2))
    empty = measure_cells(Cells((9, 9)), plane)
    assert list(empty) == list(measure_cells(boxes((9, 9), Box(0, 0, 1, 1)), plane))
    assert {len(column) for column in empty.values()} == {0}


def test_channels_with_one_name_keep_their_own_columns():
    plane = Plane.from_array(np.array([[[1]], [[2]]]), axes="CYX", channel_names=["GFP", "GFP"])
    table = measure_cells(boxes((1, 1), Box(0, 0, 1, 1)), plane)
    assert (table["mean_GFP_1"][0], table["mean_GFP_2"][0]) == (1, 2)


def test_cells_of_another_image_are_refused():
    with pytest.raises(CellSelError, match=r"b\.tif is 9 x 8 pixels.* 5 x 4"):
        measure_cells(Cells((4, 5)), Plane.from_array(np.zeros((8, 9)), name="b.tif"))
