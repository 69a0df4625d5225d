"""Where the Results panel asks, since a guess could pool groups or lose results."""

from PySide6.QtCore import QLocale

from cellsel_app.window.results.columns_dialog import ColumnsDialog
from results.lab import column_of, save_text
from window.test_results_panel import here, measured, panel  # noqa: F401 (fixtures)


def test_columns_are_asked_about_and_numbers_are_not_guessed(app, here, panel, tmp_path):  # noqa: F811
    measured(app, panel.groups)
    lines = "image,genotype,dish,date", "m1,AA,d1,3 May", "m2,Aa,d2,3 May", "m3,aa,d3,4 May"
    app.will_choose(save_text(tmp_path / "plan.csv", *lines))
    app.press("Import table…")
    app.wait(lambda: app.window.findChild(ColumnsDialog))
    dialog = app.window.findChild(ColumnsDialog)
    app.choose(dialog.choices["dish"], "Replicate")
    assert (dialog.choices["genotype"].currentText(), dialog.start.isEnabled()) == ("Condition", False)
    app.choose(dialog.choices["date"], "Leave")
    app.press("Import", dialog)
    app.settle()
    assert app.told == "Filled in 3 of 3 images. plan.csv: no group is taken from date."
    app.document.groups.type_in("condition", [0], "aA")
    groups = app.document.groups.table()
    assert (groups["condition"], groups["replicate"]) == (["aA", "Aa", "aa"], ["d1", "d2", "d3"])

    measured(app, panel.markers)
    app.choose(panel.markers.choice, "Add Ki67")
    usual = QLocale()
    try:
        for language, text in ("en_GB", "1,500"), ("de_DE", "1,500"), ("de_DE", "1.500"):
            QLocale.setDefault(QLocale(language))
            app.type_in(panel.markers.threshold, text)
            assert f"{text} could mark decimals or thousands" in app.told
            assert panel.live_results.settings.markers[0].threshold is None
    finally:
        QLocale.setDefault(usual)


def test_a_second_export_asks_before_it_replaces_another_models_results(app, here, panel):  # noqa: F811
    def export_with(channel):
        app.project.change_object_type("choose a channel", 1, channels=(channel,))
        app.settle()
        app.keys("Ctrl+E")
        panel.dialog.extras["report"].setChecked(False)
        app.press("Export", panel.dialog)

    first, second = (app.folder / f"images results{number}/counts.csv" for number in ("", " (2)"))
    measured(app)
    export_with("DAPI")
    app.press("Close", app.dialog())
    export_with("Ki67")
    assert "holds the results of the untrained model, on channel DAPI" in app.dialog().text()
    app.press("Keep both", app.dialog())
    app.press("Close", app.dialog())
    nuclei = column_of(first, "count")
    assert sum(nuclei) > sum(column_of(second, "count"))
    export_with("DAPI")
    app.press("Replace them", app.dialog())
    app.press("Close", app.dialog())
    assert column_of(second, "count") == nuclei
