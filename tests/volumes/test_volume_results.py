"""Measuring cells in 3-D, and the files that they are written to and read from."""

import csv
import json
import math

import numpy as np
import pytest
import tifffile
from roifile import roiread
from skimage.measure import marching_cubes, mesh_surface_area, regionprops

from cellsel_core import Cells, CellSelError, Volume
from cellsel_core.files import write_labels
from cellsel_core.files.volume_cells import read_volume_cells
from cellsel_core.maps.simulator.stacks import sample_stack
from cellsel_core.measure import measure_cells


def rows_of(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def stack():
    return sample_stack(2, (14, 72, 80))


@pytest.mark.parametrize("spacing", [(0.5, 0.5, 0.5), (1.5, 0.5, 0.4), (2.5, 0.25, 0.25)])
@pytest.mark.parametrize("radii", [(10, 10, 10), (12, 6, 9), (7, 12, 12)])
# scikit-image 0.26's marching cubes, which only this test uses, get this warning from NumPy 2.5.
@pytest.mark.filterwarnings("ignore:Setting the shape on a NumPy array:DeprecationWarning:skimage")
def test_an_ellipsoid_has_its_known_size_and_shape(spacing, radii):
    z, y, x = np.meshgrid(*(np.arange(0, 28, step) for step in spacing), indexing="ij")
    distance = sum(((at - 13.3) / radius) ** 2 for at, radius in zip((z, y, x), radii, strict=True))
    table = measure_cells(Cells.from_labels(1 * (distance < 1), ndim=3), Volume.from_stack(z, spacing))
    volume = 4 / 3 * math.pi * math.prod(radii)
    surface = mesh_surface_area(*marching_cubes(distance, 1, spacing=spacing)[:2])
    assert table["volume_um3"] == pytest.approx(volume, rel=0.02)
    assert table["surface_um2"] == pytest.approx(surface, rel=0.04)
    assert table["sphericity"] == pytest.approx((36 * math.pi * volume**2) ** (1 / 3) / surface, abs=0.04)
    axes = [table[f"{name}_um"][0] for name in ("minor", "middle", "major")]
    assert axes == pytest.approx(2 * np.sort(radii), rel=0.04)
    assert table["z_um"] == pytest.approx(13.3, abs=0.15)


def test_measurements_agree_with_scikit_image(stack):
    volume = Volume.from_stack(stack.image, stack.spacing_um, axes="ZCYX")
    table = measure_cells(Cells.from_labels(stack.labels, ndim=3), volume)
    theirs = regionprops(stack.labels, stack.image[:, 1], spacing=stack.spacing_um)
    for ours, name in {"volume_um3": "area", "mean_2": "intensity_mean", "max_2": "intensity_max"}.items():
        assert table[ours] == pytest.approx([each[name] for each in theirs])
    centres = np.column_stack([table["z_um"], table["y_um"] - 0.25, table["x_um"] - 0.25])
    assert centres == pytest.approx(np.array([each.centroid for each in theirs]))
    assert table["sd_2"] == pytest.approx([each.image_intensity[each.image].std(ddof=1) for each in theirs])
    largest = table["voxels"].argmax()
    assert table["major_um"][largest] == pytest.approx(theirs[largest].axis_major_length, rel=0.02)


def test_a_run_gives_tables_a_label_stack_and_rois_that_come_back(stack, cellsel, tmp_path):
    image, out, truth = tmp_path / "in/control/a.tif", tmp_path / "out", tmp_path / "truth.tif"
    stack.save(image)
    sample_stack(3, (14, 72, 80), crowding=0.1).save(tmp_path / "in/treated/b.tif")
    (tmp_path / "regions").mkdir()
    tifffile.imwrite(tmp_path / "regions/a.tif", np.tile(np.uint8(255) * (np.arange(80) < 40), (72, 1)))
    tifffile.imwrite(tmp_path / "regions/b.tif", np.tile(np.uint8(255) * (np.arange(80) < 70), (72, 1)))
    words = "--z", "3d", "--channel", 1, "--marker", "2=400", "--jobs", 1, "--report", "--overlays"
    assert cellsel("run", tmp_path / "in", *words, "-o", out).status == 0
    row, other = rows_of(out / "counts.csv")
    cells = [each for each in rows_of(out / "cells.csv") if each["condition"] == "control"]
    found = read_volume_cells(out / "labels/a.tif")
    assert (row["z"], row["condition"], other["condition"]) == ("3d", "control", "treated")
    assert int(row["count"]) == len(cells) == len(found) > int(other["count"]) > 0
    assert float(row["cells_per_mm3"]) == pytest.approx(len(found) / (21 * 36 * 40e-9), rel=1e-4)
    assert "µm³" in (out / "report.html").read_text(encoding="utf-8")
    for each, cell in zip(cells, found, strict=True):
        true_id = np.bincount(stack.labels[cell.region.box.slices][cell.region.mask]).argmax()
        assert float(each["positive_2"]) == (true_id > 0 and true_id % 2 == 0)
    with tifffile.TiffFile(out / "labels/a.tif") as file:
        assert (file.series[0].axes, file.imagej_metadata["spacing"]) == ("ZYX", 1.5)
    rois = roiread(out / "rois/a.zip")
    assert {(roi.name, roi.z_position) for roi in rois} == {
        (f"cell-{cell.id:04}", z + 1) for z in range(14) for cell in found.section(z)
    }
    for source in "labels/a.tif", "rois/a.zip":
        table = tmp_path / f"{source[:4]}.csv"
        assert cellsel("measure", image, out / source, "--z", "3d", "-o", table).status == 0
        for name in "cell", "volume_um3", "sphericity", "mean_2":
            assert [each[name] for each in rows_of(table)] == [each[name] for each in cells]
    tifffile.imwrite(truth, stack.labels)
    scores = json.loads(cellsel("evaluate", out / "labels/a.tif", truth, "--z", "3d", "--json").out)
    assert scores["f1_iou_0.50"] > 0.9
    assert (
        cellsel("run", tmp_path / "in", *words[:8], "--regions", tmp_path / "regions", "-o", out).status == 0
    )
    row = rows_of(out / "counts.csv")[0]
    assert int(row["count"]) == sum(cell.region.centre[2] < 39.5 for cell in found)
    assert float(row["counted_volume_mm3"]) == pytest.approx(21 * 36 * 20e-9, rel=1e-4)


@pytest.mark.parametrize(
    ("words", "message"),
    [(("--min-area", 20), "no area: set limits on their volume"), (("--geojson",), "only in 2-D")],
)
def test_what_is_flat_is_refused_before_any_work(words, message, stack, cellsel, tmp_path):
    stack.save(tmp_path / "a.tif")
    outcome = cellsel("run", tmp_path / "a.tif", "--z", "3d", "--channel", 1, *words, "-o", tmp_path / "out")
    assert outcome.status
    assert message in outcome.err
    assert not (tmp_path / "out/counts.csv").exists()


def test_labels_must_be_of_whole_cells(stack, tmp_path):
    cells, path = Cells.from_labels(stack.labels, ndim=3), tmp_path / "labels.tif"
    write_labels(path, cells)
    assert read_volume_cells(path) == cells
    with pytest.raises(CellSelError, match="80 x 72 x 14 voxels, where 80 x 72 x 5"):
        read_volume_cells(path, Volume.from_stack(stack.image[:5, 0], stack.spacing_um))
    tifffile.imwrite(path, [np.unique(each, return_inverse=True)[1].astype("u2") for each in stack.labels])
    with pytest.raises(CellSelError, match="numbers each slice by itself"):
        read_volume_cells(path)
    mask = np.zeros((9, 8, 8), np.uint8)
    mask[:3, :4] = mask[5:, :4] = 255
    tifffile.imwrite(path, mask)
    assert [cell.region.area for cell in read_volume_cells(path)] == [96, 128]
