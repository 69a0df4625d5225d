"""Corrections of whole cells in a volume, on boxes whose voxels can be counted by hand."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from cellsel_core.cells import Cell, Cells
from cellsel_core.classification.classes import ClassDot
from cellsel_core.corrections.applying import outlines_of_dots
from cellsel_core.corrections.corrector import Corrector, dots_of, with_outlines
from cellsel_core.corrections.kept_cells import KeptCells
from cellsel_core.corrections.packed_cells import PackedCells
from cellsel_core.corrections.sections import mark_in_slice, marks_to_learn
from cellsel_core.corrections.user_marks import Mark, Role
from cellsel_core.errors import CellSelError
from cellsel_core.fiji.edits import Edits
from cellsel_core.geometry import Box, Region
from cellsel_core.images.plane import Position
from cellsel_core.images.volume import Volume
from cellsel_core.images.working_volume import WorkingVolume
from cellsel_core.maps.simulator.stacks import sample_stack
from cellsel_core.marks import inner_point
from cellsel_core.project.actions import dataset
from cellsel_core.project.actions.classes import given_classes
from cellsel_core.project.actions.importing import add_marks
from cellsel_core.project.actions.volume_edits import VolumeEditor
from cellsel_core.project.project import Project
from cellsel_core.project.storage import tables
from cellsel_core.project.storage.records import ImageEntry, MarkLayer, Place, SeriesInfo

SHAPE, LAYER = (12, 40, 60), MarkLayer(1, Place(1, Position(z=None)))


def solid(*corners):
    return Region(*Box(*corners).start, np.ones(Box(*corners).shape, bool))


STACKED = [solid(0, 10, 10, 4, 20, 20), solid(4, 10, 10, 8, 20, 20), solid(2, 10, 30, 8, 20, 50)]
UNTOUCHED = {1: 400, 2: 400, 3: 1200}


class Desk:
    def __init__(self, project):
        self.project, self.corrector = project, Corrector(SHAPE, PackedCells.of(STACKED), 1)

    marks = property(lambda self: self.project.marks(LAYER))
    shown = property(lambda self: self.corrector.apply(self.marks))
    voxels = property(lambda self: {cell.id: cell.region.area for cell in self.shown.cells()})

    def on(self, z):
        return VolumeEditor(self.project, LAYER, self.shown, 1, z)

    def seen(self, z, *ids):
        return self.shown.section(z).with_ids(ids)


@pytest.fixture
def desk(tmp_path):
    with Project.create(tmp_path / "a.cellproj") as project:
        entry = ImageEntry("a.tif", series=(SeriesInfo(SHAPE[1:], ("1",), slices=SHAPE[0]),))
        project.note({(tables.IMAGES.whole, 1): replace(entry, reading=replace(entry.reading, z="3d"))})
        yield Desk(project)


def test_packed_cells_and_their_sections_keep_every_voxel():
    labels = np.random.default_rng(0).integers(0, 4, (5, 6, 7))
    regions = [cell.region for cell in Cells.from_labels(labels, ndim=3)]
    packed = KeptCells.from_bytes(KeptCells(PackedCells.of(regions), {}).to_bytes()).cells
    assert packed.regions() == regions
    shown = Corrector(labels.shape, packed, 0).apply({})
    for axis, length in enumerate(labels.shape):
        for index in range(length):
            assert np.array_equal(shown.section(index, axis).cells().labels(), labels.take(index, axis))


def test_a_volume_is_drawn_and_corrected_after_its_only_mark_is_taken_back():
    corrector = Corrector(SHAPE, PackedCells.of([]), 0)
    corrector.apply({1: Mark(Role.OUTLINE, Region.from_box(Box(1, 2, 2, 3, 6, 6)))})
    for _ in range(2):
        canvas, places = np.zeros((8, 8), int), np.arange(8)
        corrector.apply({}).section(2).packed_others.paint(canvas, places, places, np.zeros(0, int))
        assert not canvas.any()


@pytest.mark.parametrize(
    ("edit", "voxels"),
    [
        (lambda desk: desk.on(5).remove(desk.seen(5, 2)), {1: 400, 3: 1200}),
        (lambda desk: desk.on(5).exclude(desk.seen(5, 3)), {1: 400, 2: 400}),
        (lambda desk: desk.on(5).reject_area(solid(8, 8, 22, 22)), {1: 400, 3: 1200}),
        (lambda desk: desk.on(5).add_dot((15, 15)), UNTOUCHED),
        (lambda desk: desk.on(3).merge(desk.shown.with_ids([1, 2])), {1: 800, 3: 1200}),
        (lambda desk: desk.on(3).split(np.array([[5, 37.5], [25, 37.5]])), UNTOUCHED | {3: 720, 5: 480}),
        (
            lambda desk: desk.on(3).split_in_view(np.array([[5.4, 25], [5.4, 55]]), 1, 15),
            UNTOUCHED | {3: 800, 5: 400},
        ),
        (lambda desk: desk.on(3).end(desk.seen(3, 3), above=True), UNTOUCHED | {3: 1000}),
        (lambda desk: desk.on(3).end(desk.seen(3, 3), above=False), UNTOUCHED | {3: 400}),
        (lambda desk: desk.on(5).replace_with([solid(10, 10, 22, 20)]), UNTOUCHED | {2: 420}),
        (lambda desk: desk.on(8).replace_with([solid(10, 10, 18, 20)]), UNTOUCHED | {2: 480}),
        (lambda desk: desk.on(5).paint(solid(18, 10, 23, 20), *desk.seen(5, 2)), UNTOUCHED | {2: 430}),
        (lambda desk: desk.on(5).erase(solid(18, 10, 23, 20)), UNTOUCHED | {2: 380}),
    ],
)
def test_each_edit_is_stored_and_undone_in_one_step(desk, edit, voxels):
    edit(desk)
    assert desk.voxels == voxels
    with Project(desk.project.path, only_read=True) as stored:
        assert Desk(stored).voxels == voxels
        assert [m.drawn for m in stored.marks(LAYER).values()] == [m.drawn for m in desk.marks.values()]
    desk.project.undo()
    assert (desk.voxels, desk.marks) == (UNTOUCHED, {})


def test_training_takes_what_was_drawn_and_a_complete_area_denies_no_marked_cell(desk):
    drawn = solid(10, 10, 22, 20)
    for z in 5, 7:
        desk.on(z).replace_with([drawn])
    desk.on(3).add_dot((15, 40))
    learned = {z: [mark.dot or mark.region for mark in own] for z, own in marks_to_learn(desk.marks).items()}
    assert learned == {3: [(15, 40)], 5: [drawn], 7: [drawn]}
    desk.on(5).add_complete(Box.of(SHAPE[1:]))
    assert [mark.region for mark in marks_to_learn(desk.marks)[5] if mark.is_cell] == [
        drawn,
        solid(10, 30, 20, 50),
    ]


def test_a_cell_that_is_marked_in_two_slices_is_one_cell(desk):
    flat = Mark(Role.DOT, dot=(15, 40)), Mark(Role.OUTLINE, solid(28, 10, 36, 18))
    add_marks(desk.project, 1, {LAYER.place: [mark_in_slice(mark, z) for z in (3, 6) for mark in flat]})
    missed = dict.fromkeys(desk.shown.unoutlined, solid(2, 28, 10, 8, 36, 18))
    filled = with_outlines(desk.marks, missed)
    desk.project.note({(tables.marks_section(LAYER), number): mark for number, mark in filled.items()})
    assert (desk.voxels, desk.shown.unoutlined) == (UNTOUCHED | {5: 384}, ())
    desk.on(4).remove(desk.seen(4, 5))
    assert desk.voxels == UNTOUCHED


def test_imported_dots_that_were_outlined_apart_become_one_cell_once_a_model_finds_it(desk):
    halves = [Mark(Role.DOT, solid(z, 10, 30, z + 2, 20, 50), (z, 15, 40)) for z in (2, 6)]
    add_marks(desk.project, 1, {LAYER.place: halves})
    assert desk.voxels == UNTOUCHED


def test_edits_from_fiji_change_whole_cells_and_a_lone_outline_is_followed_in_depth(desk):
    changed, added = Cell(2, solid(4, 10, 10, 7, 20, 20)), Cell(4, solid(5, 28, 10, 6, 36, 18))
    unseen = Corrector(SHAPE, PackedCells.of([]), 0).apply({})
    editor = VolumeEditor(desk.project, LAYER, unseen, 0, z=0)
    editor.take_from_fiji(desk.shown.cells(), Edits((added,), (changed,), removed=(3,)))
    assert desk.voxels == {1: 400, 2: 300, 4: 64}
    assert [desk.marks[number].drawn for number in desk.shown.unoutlined] == [added.region]


def test_marks_on_slices_go_along_into_3d_but_not_back(desk):
    dataset.choose_slices(desk.project, [1], "each")
    add_marks(desk.project, 1, {Place(1, Position(z=z)): [Mark(Role.DOT, dot=(15, 15))] for z in (1, 5)})
    dots = {Place(1, Position(z=5)): [ClassDot((15, 16), "live")]}
    add_marks(desk.project, 1, {}, dots)
    dataset.choose_slices(desk.project, [1], "3d")
    assert given_classes(desk.project, LAYER) == (ClassDot((5, 15, 16), "live"),)
    assert [mark.dot for mark in desk.marks.values()] == [(1, 15, 15), (5, 15, 15)]
    assert desk.project.marked_cells(1) == 2
    with pytest.raises(CellSelError, match="has marks in 3-D"):
        dataset.choose_slices(desk.project, [1], "max")


@pytest.mark.parametrize(("z_step_px", "slices"), [(1, 36), (8, 7)])
def test_a_dot_gets_its_whole_nucleus(z_step_px, slices):
    stack = sample_stack(1, (slices, 64, 64), z_step_px=z_step_px)
    grid = WorkingVolume(Volume.from_stack(stack.image[:, 0], stack.spacing_um), 20 / 18)
    ious = []
    for cell in Cells.from_labels(stack.labels, ndim=3).cells[:5]:
        found = outlines_of_dots(grid, {1: (dot := inner_point(cell.region))}, [1])[1]
        assert found.section(int(dot[0])).holds(*dot[1:])
        ious.append((shared := found.overlap(cell.region)) / (found.area + cell.region.area - shared))
    assert np.median(ious) > 0.75


def test_dots_on_the_dim_tips_of_a_nucleus_give_one_whole_cell_and_the_next_nucleus_stays_apart(desk):
    z, y, x = np.indices((44, *SHAPE[1:]))
    balls = [np.hypot(np.hypot(y - 20, x - 30), 1.5 * (z - middle)) < 9 for middle in (13, 30)]
    blurred = ndimage.gaussian_filter(1000.0 * sum(balls), (2.5, 1, 1))
    grid = WorkingVolume(Volume.from_stack(np.random.default_rng(0).poisson(blurred + 100), (1.5, 1, 1)), 1)
    desk.corrector = Corrector(z.shape, PackedCells.of([]), 1)

    def click(z):
        desk.on(z).add_dot((20, 30))
        outlines = outlines_of_dots(grid, dots_of(desk.marks), desk.shown.unoutlined)
        filled = with_outlines(desk.marks, outlines)
        desk.project.note({(tables.marks_section(LAYER), number): mark for number, mark in filled.items()})
        assert desk.shown.cell_at(z, 20, 30)

    click(5)
    assert desk.shown.cell_at(17, 20, 30)
    click(30)
    before = desk.voxels
    assert not desk.shown.cell_at(38, 20, 30)
    click(38)
    assert len(desk.voxels) == len(before) == 2
    desk.project.undo()
    assert desk.voxels == before
    click(38)
    desk.on(30).remove([desk.shown.cell_at(30, 20, 30)])
    assert list(desk.voxels) == [1]
