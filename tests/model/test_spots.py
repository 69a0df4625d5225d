"""Puncta and foci, drawn here and not by the simulator that the spot network learned from."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from cellsel_core import Example, Marks, Model, Plane, Settings, train
from cellsel_core.geometry import median_diameter
from cellsel_core.maps.cell_size import size_from_marks
from cellsel_core.maps.marked_crops import marked_crop
from cellsel_core.maps.networks.shipped import shipped
from cellsel_core.segmentation.channels import Channels
from model.test_right_by_default import EMPTY_FIELDS
from results.lab import column_of, save, save_labels
from scenes import disc_labels, photograph

SHAPE = 192, 192
MIDDLES = np.indices((3, 3)).reshape(2, -1).T * 64 + 32
NUCLEI = disc_labels(SHAPE, MIDDLES, 22)
CORNERS = np.array([(-9, -8), (-8, 9), (9, -9), (8, 8)])
CENTRES = (MIDDLES[:, None] + CORNERS).reshape(-1, 2) + np.random.default_rng(0).uniform(-2, 2, (36, 2))


def puncta(sigma, height, glow=0, centres=CENTRES, seed=0):
    """Four to a nucleus. `height` and the nuclei's `glow` are in units of the noise."""
    rows, columns = np.indices(SHAPE)
    light = sum(np.exp(-((rows - r) ** 2 + (columns - c) ** 2) / (2 * sigma**2)) for r, c in centres)
    return photograph(NUCLEI, seed, brightness=10 * glow, noise=10) + 10 * height * light


def assert_found(cells, centres=CENTRES):
    assert len(cells) == len(centres)
    assert KDTree([cell.region.centre for cell in cells]).query(centres)[0].max() < 1.5


@pytest.mark.parametrize(
    ("sigma", "height", "glow"),
    [(1, 200, 0), (1, 12, 0), (2, 200, 0), (2, 10, 0), (3.5, 20, 0), (1.5, 30, 30)],
)
def test_spots_are_found_and_outlined_at_half_their_height(sigma, height, glow):
    plane = Plane.from_array(puncta(sigma, height, glow))
    cells = Model.spots().sized_for([plane], within_px=44).segment(plane)
    assert_found(cells)
    assert median_diameter([cell.region.area for cell in cells]) == pytest.approx(2.355 * sigma, abs=0.7)


@pytest.mark.parametrize(("sigma", "height"), [(1, 9), (2, 5)])
def test_one_faint_spot_in_an_empty_field_is_found(sigma, height):
    assert_found(Model.spots().segment(puncta(sigma, height, centres=CENTRES[:1])), CENTRES[:1])


@pytest.mark.parametrize("name", EMPTY_FIELDS)
def test_an_empty_field_has_no_spots(name):
    assert len(Model.spots().segment(EMPTY_FIELDS[name][:200, :200])) == 0


@pytest.mark.parametrize(
    ("height", "within_px", "count"), [(30, 44, 36), (30, 100, 36), (0, 44, 0), (0, 100, 9), (30, 250, 9)]
)
def test_nuclei_are_the_spots_only_of_much_larger_cells(height, within_px, count):
    plane = Plane.from_array(puncta(1.5, height, glow=30))
    assert len(Model.spots().sized_for([plane], within_px).segment(plane)) == count


def test_a_run_that_was_sized_on_empty_planes_finds_the_spots_of_the_others():
    model = Model.spots().sized_for([Plane.from_array(puncta(1, 0))], within_px=100)
    assert_found(model.segment(puncta(1.5, 30)))


def test_a_given_size_chooses_the_network_and_a_saved_model_keeps_it(tmp_path):
    image, small = puncta(1.5, 30, glow=30), Model.spots().adjusted(cell_size_px=4)
    small.save(tmp_path / "small.cellsel")
    assert_found(Model.load(tmp_path / "small.cellsel").segment(image))
    assert_found(pickle.loads(pickle.dumps(small)).adjusted(cell_size_px=44).segment(image), MIDDLES)


def test_a_trained_or_stored_model_keeps_its_network_at_any_size(tmp_path):
    Model.base().save(tmp_path / "base.cellsel")
    trained = replace(Model.base(), trained_on=Channels(("1",), (1,), 1, False))
    for model in (trained, Model.load(tmp_path / "base.cellsel")):
        kept = model.adjusted(cell_size_px=3).network
        np.testing.assert_array_equal(kept["head.weight"], shipped("base")["head.weight"])


@pytest.mark.parametrize(("diameter", "height"), [(5, 200), (5, 10), (7, 10), (10, 10)])
def test_small_cells_are_found_untrained(diameter, height):
    assert_found(Model.base().segment(puncta(diameter / 2.355, height)))


@pytest.mark.parametrize(("sigma", "count"), [(2, 6), (0.9, 36)])
def test_a_few_specks_or_fine_dust_are_no_cells(sigma, count):
    assert len(Model.base().segment(puncta(sigma, 50, centres=CENTRES[:count]))) == 0


@pytest.mark.parametrize("glow", [0, 30])
@pytest.mark.parametrize("sigma", [1, 1.5, 2.5])
def test_dots_on_spots_give_the_spots_size(sigma, glow):
    example = Example(
        Plane.from_array(puncta(sigma, 30, glow)), Marks(tuple(map(tuple, CENTRES[:24].round())))
    )
    assert size_from_marks([example]) == pytest.approx(2.355 * sigma, abs=0.7)


def test_dots_on_nuclei_that_hold_foci_give_the_nuclei_s_size():
    example = Example(Plane.from_array(puncta(1.5, 30, glow=30)), Marks(tuple(map(tuple, MIDDLES))))
    assert size_from_marks([example]) == pytest.approx(44, rel=0.15)


@pytest.mark.parametrize(("specks", "dots"), [(15, 3), (25, 3), (25, 9)])
@pytest.mark.parametrize("seed", range(3))
def test_dots_on_speckled_nuclei_give_the_nuclei_s_size(specks, dots, seed):
    rng = np.random.default_rng(seed)
    places = 19 * np.sqrt(rng.random((9, specks))) * np.exp(2j * np.pi * rng.random((9, specks)))
    centres = (MIDDLES[:, None] + np.dstack([places.real, places.imag])).reshape(-1, 2)
    image = puncta(1.5, 20, glow=30, centres=centres)
    example = Example(Plane.from_array(image), Marks(tuple(map(tuple, MIDDLES[:dots]))))
    assert size_from_marks([example]) == pytest.approx(44, rel=0.2)


def dotted_diameters(image, dots, cell_size_px):
    working = Model.base().adjusted(cell_size_px=cell_size_px).working_plane(Plane.from_array(image))
    labels = marked_crop(working, Marks(tuple(map(tuple, dots))), working.box).truth.labels
    return 2 * np.sqrt(np.bincount(labels.ravel())[1:] / np.pi) / working.scale


@pytest.mark.parametrize("cell_size_px", [9, 9.9, 10.1])
def test_dots_on_small_cells_outline_them_and_not_their_bright_cores(cell_size_px):
    middles = np.indices((6, 6)).reshape(2, -1).T * 28 + 26
    cores = puncta(1.3, 20, centres=middles[::2]) - puncta(1.3, 0)
    image = photograph(disc_labels(SHAPE, middles, 4.8), brightness=150, noise=10) + cores
    assert dotted_diameters(image, middles, cell_size_px) == pytest.approx(9.6, abs=1.5)


def test_dots_on_foci_outline_them_though_the_size_was_given_too_large():
    diameters = dotted_diameters(puncta(1.5, 30, glow=30), CENTRES, 9.5)
    assert np.median(diameters) == pytest.approx(2.355 * 1.5, abs=0.7)


@pytest.mark.parametrize("imported", [False, True])
def test_a_run_counts_foci_and_not_the_glow_around_them(cellsel, tmp_path, imported):
    channels = photograph(NUCLEI), puncta(1.2, 30, glow=30, centres=CENTRES[:26])
    path = save(tmp_path / "a.tif", *channels, names=("DAPI", "H2AX"))
    save_labels(tmp_path / "cells/a.tif", NUCLEI)
    cells = ("--cells", tmp_path / "cells") if imported else ("--channel", "DAPI")
    assert cellsel("run", path, *cells, "--spots", "H2AX", "-o", tmp_path / "out").status == 0
    assert sorted(column_of(tmp_path / "out/cells.csv", "H2AX_count")) == [0, 0, 2, 4, 4, 4, 4, 4, 4]


def test_a_run_counts_large_nuclei_in_imported_fibres(cellsel, tmp_path):
    nuclei = photograph(disc_labels(SHAPE, MIDDLES, 11))
    save_labels(tmp_path / "cells/a.tif", ndimage.zoom([[1, 2]], (192, 96), order=0))
    path = save(tmp_path / "a.tif", nuclei)
    assert (
        cellsel("run", path, "--cells", tmp_path / "cells", "--spots", 1, "-o", tmp_path / "out").status == 0
    )
    assert column_of(tmp_path / "out/counts.csv", "spots_1_total") == [9]


def test_dots_on_foci_train_a_model_of_foci_and_not_of_their_nuclei():
    example = Example(
        Plane.from_array(puncta(1.5, 25, glow=40)), Marks(tuple(map(tuple, CENTRES[:22].round())))
    )
    assert_found(train([example], Settings(steps=150)).segment(puncta(1.5, 25, glow=40, seed=1)))
