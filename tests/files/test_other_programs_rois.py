"""ROIs and markers saved by other people, against what ImageJ says of them."""

from collections import Counter

import numpy as np
import pytest
import tifffile
from roifile import ROI_TYPE

from cellsel_core.files import Backdrop, Importing, read_cells, read_dots
from cellsel_core.files.imagej.cell_counter import read_cell_counter
from cellsel_core.files.imagej.roi_reading import place_of, read_rois, roi_annotations, tiff_rois
from cellsel_core.files.imagej.roi_shapes import is_area, regions_of
from cellsel_core.files.imagej.roi_sizes import roi_sizes
from cellsel_core.geometry import Box
from cellsel_core.images.reading import Reading, open_image, read_plane
from files.shapes import rows_of

UNCLIPPED = Box(-9999, -9999, 9999, 9999)


def rois_in(path):
    return tiff_rois(path, "Overlays") or tiff_rois(path, "ROI") if path.suffix == ".tif" else read_rois(path)


@pytest.fixture(scope="module")
def expected_rois(formats):
    rows = [row for row in rows_of(formats / "expected.csv") if row["kind"] == "roi"]
    files = {name: rois_in(formats / name) for name in {row["file"] for row in rows}}
    assert {name: len(rois) for name, rois in files.items()} == Counter(row["file"] for row in rows)
    return [(row, files[row["file"]].pop(0)) for row in rows]


def test_every_area_has_imagejs_pixels_centroid_and_perimeter(expected_rois):
    areas = [(row, roi) for row, roi in expected_rois if row["pixels"]]
    assert len(areas) > 80
    for row, roi in areas:
        (whole,), (inside,) = (regions_of([roi], box, "") for box in (UNCLIPPED, Box(0, 0, 9999, 9999)))
        found = [region.area if region else 0 for region in (whole, inside)]
        assert found == [int(row["pixels"]), int(row["pixels_xy_nonneg"])], row
        if whole:
            centroid = float(row["centroid_y"]), float(row["centroid_x"])
            assert np.add(whole.centre, 0.5) == pytest.approx(centroid, abs=1e-4), row
        if row["perimeter"]:
            assert roi_sizes([roi], 1, 1)["perimeter"][0] == pytest.approx(
                float(row["perimeter"]), abs=2e-3
            ), row


def test_every_point_roi_has_imagejs_points(expected_rois, tmp_path):
    points = [(row, roi) for row, roi in expected_rois if row["type"] == "Point"]
    assert len(points) > 5
    for row, roi in points:
        dots = [dot.shape for dot in roi_annotations([roi], tmp_path, None, Importing())]
        assert f"0:{len(dots)}" == row["counts"]
        assert np.mean(dots, axis=0) == pytest.approx(
            (float(row["centroid_y"]), float(row["centroid_x"])), abs=1e-3
        )


def test_lines_angles_and_text_are_told_from_areas(expected_rois):
    for row, roi in expected_rois:
        # ImageJ counts text as an area, but it outlines no cell.
        assert is_area(roi) == (row["is_area"] == "1" and row["type"] != "Text"), row
        assert (roi.roitype == ROI_TYPE.POINT) == (row["type"] == "Point")


def test_names_and_positions_are_imagejs(expected_rois):
    for row, roi in expected_rois:
        # The table gives the nameless selection of a TIFF its index.
        assert (roi.name or "0") == row["name"] or not row["name"]
        place = place_of(roi)
        # ImageJ's getter for z falls back on the stack index, which we resolve once the image is known.
        ours = {"c": place.c, "z": place.z or place.stack_index, "t": place.t, "position": place.stack_index}
        assert all(int(row[axis]) == number for axis, number in ours.items() if row[axis]), row


def test_every_marker_file_has_its_counts(formats):
    rows = [row for row in rows_of(formats / "expected.csv") if row["kind"] == "markers"]
    assert len(rows) == 3
    for row in rows:
        counts = {kind: int(count) for kind, count in (part.split(":") for part in row["counts"].split())}
        assert Counter(dot.kind for dot in read_cell_counter(formats / row["file"])) == Counter(counts)


def test_rois_edited_in_imagej_keep_their_ids(formats):
    folder = formats / "made_with_imagej"
    cells = read_cells(folder / "edited_RoiSet.zip", read_plane(folder / "labels.tif"), first_new_id=9999)
    np.testing.assert_array_equal(cells.labels(), tifffile.imread(folder / "edited_labels.tif"))


def test_an_overlay_is_read_without_the_active_selection(formats):
    path = formats / "made_with_imagej" / "overlay_hyperstack.tif"
    with open_image(path, Reading(z="2")) as image:
        cells = read_cells(path, Backdrop.of(image.only_plane(), image))
    assert [cell.region.area for cell in cells] == [400, 300]


def test_imagejs_results_table_gives_the_centres(formats):
    folder = formats / "made_with_imagej"
    dots = read_dots(folder / "labels_Results.csv", read_plane(folder / "labels.tif"))
    np.testing.assert_allclose(dots, read_dots(folder / "labels.tif"), atol=1e-4)
