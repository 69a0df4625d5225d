"""Before any training, the window finds the cells that a batch finds in the same folder."""

from dataclasses import replace

import numpy as np

from cellsel_app.window.document.images import change_channels_or_size
from cellsel_core import Model
from cellsel_core.batch.one_thread import one_thread
from cellsel_core.project.actions import models
from cellsel_core.project.storage.records import Place
from cellsel_core.results.areas import Area, with_exclusion_zones
from cellsel_core.segmentation.model_summary import training_problem
from results.lab import save, save_stain
from scenes import disc_labels, photograph

SHAPE = 120, 160
CENTRES = [(row, column) for row in (22, 60, 98) for column in (22, 60, 98, 136)]


def test_the_guess_holds_the_pixel_size_and_exclusion_zones_reach_the_search(app):
    save(app.folder / "a.tif", photograph(disc_labels(SHAPE, CENTRES, 9)), names=("DAPI",), pixel_um=0.5)
    app.open(app.folder)
    app.project.change_object_type("leave the size open", 1, cell_size_px=None)
    app.settle()
    zone = Area.of("fold", [np.array([(0, 0), (0, 160), (41, 160), (41, 0)])], excluded=True)
    app.project.set_areas({Place(1): [zone]}, "draw a zone")
    assert not app.document.live.is_final
    app.settle()
    plane = with_exclusion_zones(app.document.plane, [zone])
    assert app.document.live.finder.guess == Model.base().guess([plane])
    assert app.document.live.finder.guess.pixel_size_um == 0.5
    # The tests' workers have one thread, and sums split over more differ in the ninth digit.
    with one_thread():
        assert app.document.cells() == Model.base().sized_for([plane]).segment(plane)


def test_the_nuclear_channel_is_told_from_the_pixels_shown_and_can_be_changed(app):
    cells, nuclei = (photograph(disc_labels(SHAPE, CENTRES, radius), radius) for radius in (15, 6))
    save(app.folder / "a.tif", cells, nuclei, names=("GFP", "DAPI"))
    app.open(app.folder)
    app.keys("Ctrl+1")
    choice, recipe = app.space.dataset.nuclear, app.project.training_digest
    app.press("GFP", app.space.dataset)
    app.settle()
    assert not choice.isVisible()
    app.press("DAPI", app.space.dataset)
    app.settle()
    app.wait(lambda: choice.currentText() == "Automatic (DAPI)")
    assert app.document.live.finder.model().nuclear_channel == 1
    automatic = recipe(1)
    app.choose(choice, "GFP")
    app.settle()
    assert (app.document.live.finder.model().nuclear_channel, recipe(1) != automatic) == (0, True)
    app.press("GFP", app.space.dataset)
    assert app.project.object_types[1].nuclear_channel == "auto"


def test_a_stain_of_another_name_is_refused_until_channel_1_is_ticked(app):
    for name, stain in ("a", "DAPI"), ("b", "Hoechst"):
        save_stain(app.folder / f"{name}.tif", photograph(disc_labels(SHAPE, CENTRES, 9)).astype("u2"), stain)
    app.open(app.folder)
    app.click(*CENTRES[:5])
    app.settle()
    app.press("Train", app.space.annotate)
    app.wait(lambda: app.project.model_in_use(1))
    app.document.go_to_image(2)
    app.settle()
    assert "needs 1 channel (DAPI)" in str(app.document.live.problem)
    app.keys("Ctrl+1")
    app.press("Channel 1", app.space.dataset)
    app.settle()
    assert len(app.document.cells()) == len(CENTRES)
    assert "Train again" not in app.told
    # Unlike that choice, others do nothing to a trained model, and the window must say so.
    change_channels_or_size(app.document, "change cell size", cell_size_px=40)
    assert app.told == "The model keeps what it was trained with. Train again to use this choice."


def test_a_model_that_misses_its_own_marks_says_so_while_it_is_in_use(app):
    app.open_discs()
    model = Model.base().adjusted(cell_size_px=18)
    file = models.ModelFile.of(model)._replace(problem=training_problem(replace(model, marks_found=0.2)))
    models.add_trained(app.project, 1, file, app.project.training_digest(1))
    assert "finds only 20%" in app.space.banner.text.text()
    models.use_model(app.project, 1, models.UNTRAINED)
    assert app.space.banner.isHidden()
