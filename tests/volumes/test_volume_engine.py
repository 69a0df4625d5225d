"""Finding cells in 3-D, on simulated stacks."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from cellsel_core import Box, Cells, CellSelError, Example, Marks, Model, Settings, Volume, read_volume, train
from cellsel_core.batch.jobs import Job
from cellsel_core.batch.planning import plan
from cellsel_core.evaluation.compare import evaluate
from cellsel_core.geometry import Region
from cellsel_core.images.reading import Reading, read_plane
from cellsel_core.maps.cell_size import size_from_marks
from cellsel_core.maps.simulator.stacks import sample_stack
from cellsel_core.progress import silent
from cellsel_core.segmentation import volume_analysis
from cellsel_core.segmentation.alternatives import alternatives_for

MODEL = Model.base().adjusted(cell_size_px=20)


def volume_of(stack):
    return Volume.from_stack(stack.image[:, 0], stack.spacing_um)


def f1(found, labels):
    truth = Cells.from_labels(labels, ndim=3)
    return 2 * evaluate(found, truth).outlines.matches_by_iou[0] / (len(found) + len(truth))


@pytest.mark.parametrize(
    "look",
    [
        {"shape": (48, 64, 64), "z_step_px": 1, "photons": 5},
        {"shape": (24, 64, 64), "fade": 6},
        {"shape": (8, 96, 96), "z_step_px": 10, "blur_px": 5},
        {"shape": (24, 96, 96), "z_step_px": 2, "stain": "membrane", "diameter_px": 24},
    ],
    ids=["noisy", "fading", "far apart", "membranes"],
)
def test_the_untrained_model_finds_whole_cells(look):
    stack = sample_stack(5, **look)
    found = Model.base().segment(volume_of(stack))
    assert f1(found, stack.labels) > 0.85
    assert np.count_nonzero(found.labels()) == sum(cell.region.area for cell in found)


def test_a_bright_surface_does_not_hide_the_membranes_below_it():
    stack = sample_stack(5, (32, 96, 96), z_step_px=2, stain="membrane", diameter_px=24)
    stack.image[:5] = sample_stack(5, (5, 96, 96), crowding=0.5, photons=150).image
    found = MODEL.segment(volume_of(stack))
    assert np.mean(found.labels()[10:] > 0) > 0.85


def test_one_bright_speck_does_not_dim_the_whole_stack():
    stack = sample_stack(5, (32, 96, 96), z_step_px=2, stain="membrane", diameter_px=24)
    stack.image[:4, 0, 20:36, 20:36] = 15_000
    assert f1(MODEL.segment(volume_of(stack)), stack.labels) > 0.8


def test_light_that_reaches_far_along_z_is_no_second_cell():
    z, y, x = np.indices((24, 96, 96))
    light, centres = np.zeros(z.shape), [(3, 24, 24), (4, 24, 70), (3, 70, 30), (14, 70, 30)]
    for at, row, column in centres:
        light += (np.hypot(y - row, x - column) < 10) / np.hypot(1, 1.2 * (z - at))
    voxels = np.random.default_rng(0).poisson(20 + 2000 * ndimage.gaussian_filter(light, (0, 1, 1)))
    found = MODEL.segment(Volume.from_stack(voxels, (4, 0.5, 0.5)))
    assert sorted(np.rint([cell.region.centre for cell in found]).tolist()) == sorted(map(list, centres))


def test_a_batch_weighs_a_stack_by_all_its_slices(tmp_path):
    sample_stack(1, (6, 20, 30)).save(path := tmp_path / "a.tif")
    for z, pixels in ("3d", 3600), ("max", 600):
        assert [each.pixels for each in plan([Job(path, Reading(z=z))], silent)] == [pixels]


@pytest.mark.parametrize("photons", [0, 0.2, 3, 200])
def test_an_empty_stack_has_no_cells(photons):
    voxels = np.random.default_rng(0).poisson(photons, (12, 64, 64)).astype(np.uint16)
    assert not Model.base().segment(Volume.from_stack(voxels, (1, 0.5, 0.5)))


def test_tiles_leave_no_seams(monkeypatch):
    volume = volume_of(sample_stack(6, (10, 64, 320), z_step_px=7))
    whole = MODEL.segment(volume)
    monkeypatch.setattr(volume_analysis, "TILE_VOXELS", 10 * 96**2)
    analysis = MODEL.analyse(volume)
    assert len(analysis.tiles) > 2
    tiled = analysis.cells()
    assert len(tiled) == len(whole)
    assert evaluate(tiled, whole).outlines.matches_by_iou[-1] == len(whole)


def test_a_cell_has_alternatives_and_can_be_taken():
    analysis = MODEL.analyse(volume_of(sample_stack(7, (14, 64, 64), crowding=0.5)))
    cells = [cell.region for cell in analysis.cells()]
    merged = [
        (cell, other[0]) for cell in cells for other in alternatives_for(analysis, cell) if len(other) == 1
    ]
    assert any(other.overlap(cell) > 0.9 * cell.area < 0.7 * other.area for cell, other in merged)
    largest = max(cells, key=lambda cell: cell.area)
    assert {cell.region for cell in analysis.cells(taken=[largest])} == set(cells) - {largest}


def test_training_takes_marks_on_slices_or_in_3d(cellsel, tmp_path):
    stack = sample_stack(8, (12, 64, 64))
    truth, volume = Cells.from_labels(stack.labels, ndim=3), volume_of(stack)
    dots = np.round([cell.region.centre for cell in truth]).astype(int)[:4]
    model = train([Example(volume, Marks(dots))], Settings(steps=3, cell_size_px=20))
    assert f1(model.segment(volume), stack.labels) > 0.8
    stack.save(tmp_path / "in/a.tif")
    (tmp_path / "a.csv").write_text("x,y,z\n" + "".join(f"{x},{y},{z + 1}\n" for z, y, x in dots))
    words = (
        "train",
        tmp_path / "in",
        "--marks",
        tmp_path,
        "--z",
        "3d",
        "--channel",
        1,
        "-o",
        tmp_path / "m.cellsel",
    )
    assert cellsel(*words, "--steps", 3, "--cell-size", 20).status == 0
    from_files = Model.load(tmp_path / "m.cellsel").segment(read_volume(tmp_path / "in/a.tif"))
    assert f1(from_files, model.segment(volume).labels()) == 1
    assert "cannot be complete" in cellsel(*words, "--complete").err
    assert "only in 2-D" in cellsel(*words, "--method", "topological").err
    for marks, problem in (Marks([(3, 4)]), "need a slice"), (Marks([(12, 3, 4)]), "outside"):
        with pytest.raises(CellSelError, match=problem):
            train([Example(volume, marks)])


def test_the_spacing_is_never_guessed(tmp_path):
    path, voxels = tmp_path / "a.tif", np.arange(5 * 8 * 9, dtype=np.uint16).reshape(5, 8, 9)
    scale = {"imagej": True, "resolution": (2, 2), "metadata": {"axes": "ZYX", "unit": "um"}}
    tifffile.imwrite(path, voxels, **scale)
    with pytest.raises(CellSelError, match="no z step"):
        read_volume(path)
    volume = read_volume(path, Reading(z_step_um=3))
    assert volume.spacing_um == (3, 0.5, 0.5)
    assert np.array_equal(volume.voxels(Box(1, 2, 3, 4, 5, 6))[0], voxels[1:4, 2:5, 3:6])
    tifffile.imwrite(path, voxels[:1], **scale)
    assert not isinstance(read_plane(path, Reading(z="3d")), Volume)


def test_outlined_tips_of_cells_are_not_taken_for_cells_that_the_model_misses():
    stack = sample_stack(8, (12, 128, 128))
    sections = [part for cell in Cells.from_labels(stack.labels, ndim=3) if (part := cell.region.section(6))]
    middles = [part for part in sections if part.area > 150]
    tips = [
        Region.from_box(Box(row, column, row + 3, column + 3))
        for row in (2, 122)
        for column in range(2, 122, 8)
    ]
    tips = [tip for tip in tips if not stack.labels[6][tip.box.grown(2).slices].any()][: len(middles)]
    example = Example(volume_of(stack).slice(6), Marks(outlines=middles + tips))
    assert len(tips) == len(middles) > 1
    assert train([example], Settings(steps=3, cell_size_px=20)).marks_found == 1


def test_the_size_of_cells_in_a_narrow_stack_is_not_that_of_their_tips():
    volume = Volume.from_stack(np.zeros((3, 200, 50), np.uint16), (1, 1, 1))
    tips = [Region.from_mask(np.ones((8, 8), bool)).moved(10 + 15 * at, 40) for at in range(10)]
    cut = [Region.from_mask(np.ones((19, 36), bool)).moved(20 * at, 0) for at in range(10)]
    example = Example(volume.slice(1), Marks(outlines=(*tips, *cut)))
    assert size_from_marks([example]) == pytest.approx(2 * np.sqrt(19 * 36 / np.pi))
