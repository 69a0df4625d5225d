"""Sizes, compartments, rings, spots and classes of cells in 3-D, on balls with known answers."""

import math
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from roifile import roiread
from scipy import ndimage
from skimage.segmentation import expand_labels

from cellsel_core import Cells, CellSelError, Model, Plane, Volume
from cellsel_core.classification.classes import ClassDot
from cellsel_core.classification.classifier import train_classifier
from cellsel_core.files import write_labels
from cellsel_core.maps.simulator.stacks import SimulatedStack, sample_stack
from cellsel_core.results import widths
from cellsel_core.results.measuring import FoundCells, measure_plane
from cellsel_core.results.settings import ResultSettings, Size
from results.lab import rows_of, save_text

SPACING, SHAPE = (1.0, 0.5, 0.5), (44, 50, 56)
LOWER, UPPER = (11.2, 12.3, 13.1), (32.2, 12.3, 13.1)
"""In µm. One lies above the other, so that a projection would make them one."""


def balls(radius, *centres, spacing=SPACING, shape=SHAPE):
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    return sum(n * (np.linalg.norm(places - at, axis=-1) <= radius) for n, at in enumerate(centres, start=1))


def ball_um3(radius):
    return 4 / 3 * math.pi * radius**3


NUCLEI, WHOLE = balls(5, LOWER, UPPER), balls(9, LOWER, UPPER)
GFP = np.select([NUCLEI == 1, WHOLE == 1, NUCLEI == 2, WHOLE == 2], [610, 210, 210, 410], 10).astype("u2")
# Without any noise, the background would be taken for padding.
NOISE = np.random.default_rng(0).uniform(-0.1, 0.1, SHAPE) * (WHOLE == 0)
VOLUME = Volume.from_stack(
    [GFP + NOISE, 10 + 300 * (WHOLE > 0) + NOISE], SPACING, axes="CZYX", channel_names=["GFP", "mask"]
)


def measure(kinds, volume=VOLUME, **settings):
    found = {kind: FoundCells(Cells.from_labels(labels, ndim=3)) for kind, labels in kinds.items()}
    return measure_plane(volume, found, [], ResultSettings.from_json(settings))[0]


def test_a_round_specimen_is_not_the_field_of_an_eyepiece():
    assert measure({"cells": WHOLE}).info.area_px == math.prod(SHAPE[1:])
    assert VOLUME.slice(11).no_data(VOLUME.box) is None


def test_cells_are_filtered_by_volume():
    cells = {"cells": balls(3, LOWER) + 2 * balls(5, UPPER)}
    assert measure(cells, min_volume="200 µm³").cells["cell"].tolist() == [2]
    assert measure(cells, max_volume="200um3").cells["cell"].tolist() == [1]
    voxels = np.count_nonzero(cells["cells"] == 1)
    assert measure(cells, min_volume=f"{voxels} voxels", max_volume=voxels).cells["cell"].tolist() == [1]
    assert not len(
        measure(cells, min_volume=1e6, compartments={}, markers="GFP", distances=True).cells["cell"]
    )
    flat, found = Plane.from_array(GFP[11]), {"cells": FoundCells(Cells.from_labels(NUCLEI[11]))}
    with pytest.raises(CellSelError, match="2-D have no volume"):
        measure_plane(flat, found, [], ResultSettings(min_volume=Size(5)))


@pytest.mark.parametrize("width", [Size(3, "um"), Size(6)])
def test_cells_grow_in_true_proportions_as_in_scikit_image(width, monkeypatch):
    monkeypatch.setattr(widths, "_GROUP_SIDE_IN_3D", 8)
    labels = balls(2.1, LOWER, UPPER, (13.4, 15.2, 19.3), (19.1, 12.9, 12.2), (1, 2, 26))
    grown = widths.grow_or_shrink([cell.region for cell in Cells.from_labels(labels, ndim=3)], width, VOLUME)
    assert grown == [c.region for c in Cells.from_labels(expand_labels(labels, 3, SPACING), ndim=3)]
    monkeypatch.setattr(widths, "_MOST_VOXELS", 1000)
    with pytest.raises(CellSelError, match="give a smaller width"):
        widths.grow_or_shrink(grown, width, VOLUME)


@pytest.mark.parametrize(
    ("kinds", "parts", "error"),
    [
        ({"cells": WHOLE, "nuclei": NUCLEI}, {"nuclei": "nuclei"}, 0.01),
        ({"nuclei": NUCLEI}, {"cell_channel": "mask"}, 0.04),
        ({"nuclei": NUCLEI}, {"width": "4um"}, 0.09),
    ],
)
def test_compartments_of_balls(kinds, parts, error):
    table = measure(kinds, compartments=parts | {"membrane": "2um"}, markers="GFP:cytoplasm").cells
    assert table["volume_nucleus_um3"] == pytest.approx([ball_um3(5)] * 2, rel=0.02)
    assert table["volume_cell_um3"] == pytest.approx([ball_um3(9)] * 2, rel=error)
    assert table["volume_membrane_um3"] == pytest.approx([ball_um3(9) - ball_um3(7)] * 2, rel=0.08 + error)
    assert table["volume_nc_ratio"] == pytest.approx([125 / (729 - 125)] * 2, rel=0.03 + error)
    assert table["nc_ratio_GFP"] == pytest.approx([610 / 210, 210 / 410], rel=0.02)
    assert table["net_mean_GFP_cytoplasm"] == pytest.approx([200, 400], rel=0.02)


def test_a_membrane_is_as_thin_as_asked_beside_thick_slices():
    labels = np.pad(np.ones((4, 10, 10), int), 2)
    volume = Volume.from_stack(labels, (4, 1, 1))
    table = measure({"cells": labels, "nuclei": 0 * labels}, volume, compartments={"nuclei": "nuclei"}).cells
    assert table["voxels_membrane"].tolist() == [4 * 10 * 10 - 2 * 6 * 6]


def test_rings_distances_texture_and_stains():
    ring = {"channel": "GFP", "in_ring": True}
    table = measure(
        {"nuclei": NUCLEI}, markers=[ring], ring_width="3um", distances=True, neighbours="22um", texture="GFP"
    ).cells
    assert table["mean_GFP_ring"].tolist() == [210, 410]
    assert table["distance_to_nearest_cell_um"] == pytest.approx([21, 21])
    assert table["neighbours"].tolist() == [1, 1]
    assert table["texture_contrast_GFP"].tolist() == [0, 0]
    rgb = np.where(NUCLEI[..., None] == 1, (187, 132, 104), 255).astype(np.uint8)
    table = measure({"nuclei": NUCLEI}, Volume.from_stack(rgb, SPACING, axes="ZYXS"), markers="DAB").cells
    assert table["mean_DAB"] == pytest.approx([0.5, 0], abs=0.01)


def test_spots_belong_to_the_cell_and_compartment_that_hold_them_in_depth():
    foci = balls(1.1, *((z, 12.5, 13) for z in (11, 14, 18, 22, 39)))
    measured = measure({"cells": WHOLE, "nuclei": NUCLEI, "foci": foci}, compartments={"nuclei": "nuclei"})
    assert measured.cells["foci_count"].tolist() == [3, 1]
    assert measured.cells["foci_in_nucleus"].tolist() == [2, 0]
    assert measured.cells["foci_in_cytoplasm"].tolist() == [1, 1]
    assert measured.cells["foci_volume_um3"] == pytest.approx(np.array([3, 1]) * np.sum(foci == 1) / 4)
    depths = [1, 6.2 / 9, 2.2 / 9, np.nan, 2.2 / 9]
    # A slice is a ninth of the cell's radius.
    assert measured.tables["foci"]["depth"] == pytest.approx(depths, abs=1 / 9, nan_ok=True)


def spotted_stack(z_step_px, seed=0, blur_px=3.0):
    """Two cells with 7 and 4 foci on a glow. Two pairs of foci lie one above the other."""
    rng, spacing, shape = (
        np.random.default_rng(seed),
        (z_step_px / 2, 0.5, 0.5),
        (int(56 / z_step_px), 56, 112),
    )
    cells = balls(13, (14, 14, 14), (14, 14, 42), spacing=spacing, shape=shape)
    foci = [(9, 10, 10), (19, 10, 10), (14, 20, 12), (12, 12, 20), (17, 19, 19), (9, 17, 15), (20, 14, 16)]
    foci += [(10, 14, 42), (18, 14, 42), (14, 8, 38), (13, 20, 46)]
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    sigmas = np.array([blur_px, 1.4, 1.4]) / 2
    light = sum(rng.uniform(60, 140) * np.exp(-np.square((places - at) / sigmas).sum(-1) / 2) for at in foci)
    glow = ndimage.gaussian_filter(1.0 * (cells > 0), 1)
    image = 100 + 10 * rng.poisson(np.stack([2 + 50 * glow, 2 + 8 * glow + light], axis=1))
    return SimulatedStack(image.astype(np.uint16), cells, spacing)


def test_a_run_finds_each_spot_once(cellsel, tmp_path):
    stack, out = spotted_stack(3), tmp_path / "out"
    stack.save(tmp_path / "a.tif")
    write_labels(tmp_path / "cells/a.tif", Cells.from_labels(stack.labels, ndim=3))
    words = "--cells", tmp_path / "cells", "--spots", 2, "--cytoplasm", "1um", "--min-volume", "100um3"
    files = "--overlays", "--report"
    assert cellsel("run", tmp_path / "a.tif", "--z", "3d", *words, *files, "-o", out).status == 0
    cells, (row,) = rows_of(out / "cells.csv"), rows_of(out / "counts.csv")
    (count,) = (name for name in cells[0] if name.endswith("_count"))
    assert [each[count] for each in cells] == [7, 4]
    assert row[count.replace("_count", "_total")] == 11
    assert "smaller than 100 µm³" in (out / "report.html").read_text(encoding="utf-8")


def test_classes_tell_flat_cells_from_round_ones_with_the_same_section(tmp_path):
    centres = [(z, y, x) for z in (6, 19) for y in (7, 19) for x in (7, 20, 33)]
    labels = balls(5, *centres, shape=(26, 54, 82))
    is_flat = np.array([0, 1, 1, 0, 1, 0, 1, 0, 0, 1, 0, 1], bool)
    labels[np.append(False, is_flat)[labels] & (abs(np.arange(26) % 13 - 6) > 1)[:, None, None]] = 0
    volume = Volume.from_stack(np.random.default_rng(0).poisson(20 + 200 * (labels > 0)), SPACING)
    names = np.where(is_flat, "flat", "round").tolist()
    dots = [ClassDot(tuple(np.divide(at, SPACING)), name) for at, name in zip(centres, names, strict=True)]
    cells = Cells.from_labels(labels, ndim=3)
    classifier = train_classifier([(volume, cells, dots[:6])])
    replace(Model.base(), classifier=classifier).save(tmp_path / "a.cellsel")
    classifier = Model.load(tmp_path / "a.cellsel").classifier
    assert [cell.class_name for cell in classifier.classify(volume, cells)] == names
    with pytest.raises(CellSelError, match="cells are 3-D, but a point with a class has 2"):
        classifier.classify(volume, cells, [ClassDot((14, 14), "flat")])


def test_classes_from_dots_on_slices_reach_tables_and_rois(cellsel, tmp_path):
    stack, out, model = sample_stack(2, (14, 72, 80)), tmp_path / "out", tmp_path / "a.cellsel"
    stack.save(tmp_path / "a.tif")
    largest = sorted(Cells.from_labels(stack.labels, ndim=3), key=lambda cell: -cell.region.area)[:10]
    centres = ((np.round(cell.region.centre), "odd" if cell.id % 2 else "even") for cell in largest)
    save_text(
        tmp_path / "marks/a.csv", "x,y,z,class", *(f"{x},{y},{z + 1:.0f},{n}" for (z, y, x), n in centres)
    )
    image = tmp_path / "a.tif", "--z", "3d"
    training = "--marks", tmp_path / "marks", "--channel", 1, "--steps", 5, "--classes"
    assert cellsel("train", *image, *training, "-o", model).status == 0
    assert cellsel("run", *image, "--model", model, "-o", out).status == 0
    labels, classes = tifffile.imread(out / "labels/a.tif"), {}
    for row in rows_of(out / "cells.csv"):
        true_id = np.bincount(stack.labels[labels == row["cell"]])[1:].argmax() + 1
        assert row["class"] == ("odd" if true_id % 2 else "even")
        classes[f"cell-{row['cell']:04.0f}"] = 1 + true_id % 2
    assert len(classes) > 12
    assert {(roi.name, roi.group) for roi in roiread(out / "rois/a.zip")} == set(classes.items())
