import numpy as np
import tifffile

from cellsel_app.window.dataset.grouping_dialog import GroupingDialog
from cellsel_core.corrections.user_marks import Mark, Role
from cellsel_core.project.actions.plates import plate_map_of
from cellsel_core.project.storage.tables import marks_section
from scenes import grid_of_discs

PIXELS, LABELS, CENTRES = grid_of_discs(0, 3, 4)


def test_doubtful_files_are_asked_about_and_regrouped_by_pointing_without_losing_marks(app):
    app.folder.mkdir()
    for name in "B2_1", "B3_1":
        tifffile.imwrite(app.folder / f"{name}_c1.tif", PIXELS)
        tifffile.imwrite(app.folder / f"{name}_c2.tif", np.flipud(PIXELS))
    app.drop(app.folder)
    assert "B2_1_c1.tif and B2_1_c2.tif may be channels of one field" in app.dialog().text()
    app.press("Channels of one field")
    app.wait(lambda: len(app.project.images) == 2)
    app.project.change_object_type("choose", 1, channels=("1",), cell_size_px=18)
    app.settle()
    assert [app.document.names.of(image) for image in app.project.images] == ["B2_1", "B3_1"]
    assert (len(app.document.shown), app.document.plane.channel_names) == (12, ("1", "2"))

    app.project.edit("mark", {(marks_section(app.document.layer), 1): Mark(Role.DOT, dot=CENTRES[0])})
    app.press("Dataset")
    app.press("Group files…")
    dialog = app.window.findChild(GroupingDialog)
    assert dialog.choices[7].currentText() == "Channel"
    for part, role in (2, "Well"), (4, "Site"):
        app.choose(dialog.choices[part], role)
    assert dialog.pattern.text() == "{well}_{site}_c{channel}"
    app.wait(dialog.start.isEnabled)
    shown = [dialog.table.topLevelItem(1).text(at) for at in range(5)]
    assert shown == ["B3_1", "B03", "1", "1, 2", "B3_1_c1.tif, B3_1_c2.tif"]
    app.press("Use this grouping", dialog)
    app.wait(lambda: app.document.entry.well_site)
    assert (app.document.entry.well_site[1:], len(app.marks)) == (("B02", 1), 1)
    app.project.undo()
    assert app.document.entry.well_site is None


def test_a_plate_map_a_late_channel_and_cellposes_masks_can_all_be_dropped(app, tmp_path):
    app.folder.mkdir()
    for name in "B02_s1_w1", "B02_s1_w2", "B03_s1_w1":
        tifffile.imwrite(app.folder / f"P_{name}.tif", PIXELS)
    (tmp_path / "map.csv").write_text("well,drug\nB2,DMSO\nB3,taxol\n")
    app.drop(app.folder, tmp_path / "map.csv")
    app.wait(lambda: app.space and plate_map_of(app.project))
    assert app.space.results.plate.isVisible()
    assert [bool(each.series) for each in app.project.images.values()] == [True, False]

    tifffile.imwrite(app.folder / "P_B03_s1_w2.tif", PIXELS)
    app.drop(app.folder)
    app.wait(lambda: all(each.series for each in app.project.images.values()))
    tifffile.imwrite(mask := app.folder / "P_B03_s1_w2_cp_masks.tif", LABELS)
    app.drop(mask)
    app.wait(lambda: app.told == "Imported 12 marks on 1 image.")
    [place] = app.project.mark_totals(1)
    assert (app.project.images[place.image].well_site.well, len(app.project.images)) == ("B03", 2)
