"""Ordinary flaws of real images, and cells unlike the typical one. None may change the count in silence."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage

from cellsel_core import Cells, Example, Marks, Model, Plane, Settings, train
from cellsel_core.images.plane import PixelSize
from cellsel_core.maps.cell_size import size_from_marks
from cellsel_core.maps.simulator.sample import sample_scene
from scenes import disc_labels, f1_of, grid_of_discs, photograph

SCENE = sample_scene(4, side=320, diameter=19, cover=0.15)
FIELD, TRUTH = SCENE.image[0] + 3000.0, SCENE.labels
ROWS, COLUMNS = np.indices(FIELD.shape)
SIGNAL = np.maximum(FIELD - np.median(FIELD), 0)
NOISE = np.random.default_rng(0).normal(0, 15, FIELD.shape)
FLAWS = {
    "a saturated speck": np.where(np.hypot(ROWS - 150, COLUMNS - 170) < 8, 65535, FIELD),
    "a strip of zeros": np.pad(FIELD + 30_000, ((0, 20), (0, 150))),
    "a scale bar": np.where((abs(ROWS - 300) < 4) & (abs(COLUMNS - 260) < 40), 65535, FIELD),
    "a glow": FIELD + 4000 * np.exp(-(np.hypot(ROWS - 100, COLUMNS - 200) ** 2) / (2 * 80**2)),
    "vignetting": FIELD * (1 - 0.5 * (np.hypot(ROWS - 160, COLUMNS - 160) / 226) ** 2),
    "mitotic nuclei": FIELD + 17 * SIGNAL * ndimage.gaussian_filter(1.0 * (TRUTH % 10 == 1), 1),
    "defocus": ndimage.gaussian_filter(FIELD, 2.6) + NOISE,
}


@pytest.fixture(scope="module", params=["base", "trained"])
def of_nuclei(request):
    """Untrained, or trained on 30 dots in another clean field of these nuclei."""
    if request.param == "base":
        return Model.base()
    scene = sample_scene(5, side=320, diameter=19, cover=0.15)
    dots = tuple(cell.region.centre for cell in Cells.from_labels(scene.labels))[:30]
    return train([Example(Plane.from_array(scene.image[0]), Marks(dots))])


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_costs_next_to_no_cells(of_nuclei, flaw):
    cells = of_nuclei.segment(FLAWS[flaw].round().astype(np.uint16))
    assert len(cells) == pytest.approx(len(of_nuclei.segment(FIELD)), rel=0.06)
    assert f1_of(cells.labels()[:320, :320], TRUTH) > 0.88


def test_dim_cells_are_found_beside_very_bright_ones(model):
    _, labels, _ = grid_of_discs()
    image = photograph(labels, brightness=250) + photograph(labels % 9 == 1, brightness=12_000, noise=0)
    assert len(model.segment(image)) == 50


def with_giants(seed):
    """Discs of 18 px, and two of 90 px in their place."""
    _, labels, centres = grid_of_discs(seed, rows=7)
    giants = disc_labels(labels.shape, [(80 + 20 * seed, 90), (170, 270 - 20 * seed)], 45)
    crowded = np.unique(labels[ndimage.binary_dilation(giants, iterations=3)])
    labels = np.where(giants > 0, giants + len(centres), labels * ~np.isin(labels, crowded))
    return photograph(labels, seed), labels


@pytest.mark.parametrize("marked_by", ["outlines", "dots"])
def test_marked_cells_of_five_times_the_usual_width_are_found(marked_by):
    image, labels = with_giants(0)
    regions = [cell.region for cell in Cells.from_labels(labels)][-22:]
    dots = tuple(region.centre for region in regions)
    marks = Marks(dots) if marked_by == "dots" else Marks(outlines=tuple(regions))
    image, labels, plane = *with_giants(1), Plane.from_array(image)
    assert f1_of(train([Example(plane, marks)], Settings(steps=100)).segment(image).labels(), labels) == 1


def dense_band(seed):
    """Nuclei of 15 px, packed in a curved band 130 px wide, as in the hippocampus."""
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((45, 50)).reshape(2, -1)
    centres = np.column_stack([rows * 13.5, (columns + rows % 2 / 2) * 15.5]) + rng.normal(0, 1.7, (2250, 2))
    is_in_band = abs(centres[:, 0] - 300 - 90 * np.sin(centres[:, 1] / 170)) < 65
    centres = centres[is_in_band | (rng.random(2250) < 0.03)]
    labels = disc_labels((600, 780), centres, 7.5)
    light = (labels > 0) * rng.uniform(0.7, 1.2, len(centres) + 1)[labels]
    light *= np.exp(0.6 * ndimage.gaussian_filter(rng.normal(size=light.shape), 1))
    light = ndimage.gaussian_filter(light, 1.5) + 1.5 * ndimage.gaussian_filter(light, 12)
    return 100 + 400 * light + rng.normal(0, 25, light.shape), rng.permutation(centres[centres[:, 1] > 0])


@pytest.mark.parametrize("seed", range(3))
def test_dots_in_a_dense_band_give_the_size_of_its_nuclei(seed):
    image, centres = dense_band(seed)
    example = Example(Plane.from_array(image), Marks(tuple(map(tuple, centres[:30]))))
    assert size_from_marks([example]) == pytest.approx(15, rel=0.25)


def test_a_size_at_which_the_marks_are_not_found_is_given_up(monkeypatch):
    image, centres = dense_band(0)

    def misled(examples, failed_sizes):
        return size_from_marks(examples, failed_sizes) if failed_sizes else 132.0

    monkeypatch.setattr("cellsel_core.segmentation.training.size_from_marks", misled)
    example = Example(Plane.from_array(image), Marks(tuple(map(tuple, centres[:30]))))
    steps = []
    model = train([example], Settings(steps=30), report=steps.append)
    assert steps[-1].stage == "Trying another cell size"
    assert model.settings.cell_size_px == pytest.approx(15, rel=0.25)
    assert not model.misses_its_marks


def test_a_model_that_cannot_find_its_marks_says_so(cellsel, tmp_path):
    import tifffile

    image, centres = dense_band(0)
    tifffile.imwrite(tmp_path / "a.tif", image.astype(np.uint16))
    (tmp_path / "marks").mkdir()
    np.savetxt(tmp_path / "marks/a.csv", centres[:30, ::-1], delimiter=",", header="x,y", comments="")
    options = "--marks", tmp_path / "marks", "--cell-size", 132, "--steps", 30, "-o", tmp_path / "m.cellsel"
    outcome = cellsel("train", tmp_path / "a.tif", *options)
    assert "of the cells that were marked" in outcome.err
    assert Model.load(tmp_path / "m.cellsel").misses_its_marks


@pytest.mark.parametrize("is_calibrated", [True, False])
def test_untrained_cells_are_counted_alike_at_three_magnifications(is_calibrated):
    field = sample_scene(4, side=384, diameter=26).image[0].astype(float)
    planes = [
        Plane.from_array(
            ndimage.zoom(field, zoom, order=1),
            pixel_size=PixelSize(*[0.6 / zoom] * 2) if is_calibrated else None,
        )
        for zoom in (1, 0.5, 2, 1)
    ]
    model = Model.base().sized_for(planes)
    usual, *others = (len(model.segment(plane)) for plane in planes)
    assert usual == pytest.approx(sample_scene(4, side=384, diameter=26).labels.max(), rel=0.08)
    assert others == pytest.approx([usual] * 3, rel=0.06)


def test_a_model_of_bright_cells_passes_over_dark_holes(trained):
    _, labels, _ = grid_of_discs(rows=6, columns=7)
    is_hole = (labels > 0) & (labels % 2 == 0)
    image = 500 + photograph(labels * ~is_hole) + photograph(is_hole, brightness=-400, noise=0)
    assert len(trained.segment(image)) == 21


def test_each_step_of_sensitivity_only_adds_cells(trained):
    scene = sample_scene(5, diameter=14, cover=0.4)
    analysis = trained.analyse(scene.image[0])
    centres = [
        np.array([cell.region.centre for cell in analysis.cells(sensitivity)])
        for sensitivity in (-1, -0.5, 0, 0.5, 1)
    ]
    for fewer, more in pairwise(centres):
        assert np.linalg.norm(fewer[:, None] - more, axis=2).min(axis=1).max() < 1
    assert 0.6 * len(centres[2]) < len(centres[0]) < len(centres[-1]) < 1.2 * len(centres[2])


@pytest.mark.parametrize("radius", [5, 9, 20])
def test_cells_that_padding_cuts_reach_it_and_do_not_enter_it(radius):
    image, labels, centres = grid_of_discs(rows=4, columns=5, radius=radius)
    cut = int(np.median(np.reshape(centres, (4, 5, 2))[:, 0, 1]))
    image[:, :cut] = 0
    found = Model.base().adjusted(cell_size_px=2 * radius).segment(image).labels()
    assert not found[:, :cut].any()
    assert np.count_nonzero(found[:, cut]) == pytest.approx(np.count_nonzero(labels[:, cut]), rel=0.2)


def test_a_dye_shown_in_blue_is_outlined_as_it_is_in_grey():
    labels = disc_labels((200, 200), (np.indices((5, 5)).reshape(2, -1).T + 0.5) * 40, 9)
    blue = np.zeros((200, 200, 3), np.uint8)
    blue[..., 2] = 220 * ndimage.gaussian_filter(1.0 * (labels > 0), 2.5)
    cells = Model.base().adjusted(cell_size_px=18).segment(Plane.from_array(blue, axes="YXS"))
    assert f1_of(cells.labels(), labels) == 1
