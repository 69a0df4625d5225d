"""The manual in the window, and the samples that its tutorials use."""

import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QTextDocument
from PySide6.QtTest import QTest

from cellsel_app.manual import START_PAGE, Link, contents, read_page, search
from cellsel_app.window.main_window import MainWindow
from cellsel_app.window.menus import _HELP_PAGES
from cellsel_core.images.fields.grouping import find_fields
from cellsel_core.project import sample
from cellsel_core.results.plates.map_reading import read_plate_map


def shown(manual):
    source = manual.pages.source()
    return Link.to(f"{source.toLocalFile()}#{source.fragment()}")


def top_line(manual):
    return manual.pages.cursorForPosition(manual.pages.rect().topLeft()).block().text()


def click_link(manual, text):
    pages = manual.pages
    cursor = pages.document().find(text, 0, QTextDocument.FindFlag.FindCaseSensitively)
    cursor.setPosition(cursor.selectionStart() + 2)
    pages.setTextCursor(cursor)
    QTest.mouseClick(pages.viewport(), Qt.MouseButton.LeftButton, pos=pages.cursorRect().center())


def test_links_history_search_and_pictures(app, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    app.press("Read the manual")
    manual = app.window.menus.manual
    assert (shown(manual), manual.list.count()) == (START_PAGE, len(contents()))
    assert not manual.back.isEnabled()
    click_link(manual, "Fields from many files")
    assert manual.windowTitle() == "Fields from many files – CellSel manual"
    assert manual.list.currentItem().text() == "Fields from many files"
    manual.back.trigger()
    assert shown(manual) == START_PAGE
    manual.forward.trigger()
    assert shown(manual) == Link.to("fields.md")

    # Low enough that a heading near the page's end can reach the top, whatever the font.
    manual.resize(manual.width(), 400)
    QTest.keyClicks(manual.search, "h-SCORE grade")
    QTest.keyClick(manual.search, Qt.Key.Key_Return)
    assert top_line(manual) == "Grades and the H-score"
    assert "H-score" in {mark.cursor.selectedText() for mark in manual.pages.extraSelections()}
    manual.search.setText("(zebra")
    QTest.keyClick(manual.search, Qt.Key.Key_Return)
    assert (manual.list.item(0).text(), shown(manual).path.name) == ("Nothing was found.", "markers.md")

    manual.open(Link.to("tracking.md"))
    (picture, *_) = (link for link in read_page(shown(manual).path).links if link.path.suffix == ".png")
    drawn = manual.pages.document().resource(QTextDocument.ResourceType.ImageResource, QUrl(picture.url))
    assert 500 < drawn.width() < manual.pages.viewport().width()
    assert opened == []
    click_link(manual, "GEFF")
    assert ([url.scheme() for url in opened], shown(manual)) == (["https"], Link.to("tracking.md"))


def test_f1_opens_the_page_for_the_step(app):
    app.open_discs()
    app.keys("Ctrl+4", "F1")
    assert top_line(app.window.menus.manual) == "4. Review"
    results = app.space.results
    results.tabs.setCurrentIndex(results.pages.index(results.markers))
    app.keys("Ctrl+5", "F1")
    assert top_line(app.window.menus.manual) == "Markers"
    assert {*app.space.panels, *(page.title for page in results.pages)} == {*_HELP_PAGES, results.title}
    for link in map(Link.to, _HELP_PAGES.values()):
        assert not link.anchor or link in [section.link for section in read_page(link.path).sections]


def test_a_search_matches_the_starts_of_words():
    assert search(["calibrat"])
    assert search(["alibrat"]) == []


@pytest.mark.parametrize(("name", "fields"), [("classes", 6), ("plate", 48), ("slide", 1)])
def test_a_sample_is_read_without_questions_and_written_once(name, fields, tmp_path, monkeypatch):
    monkeypatch.setattr(sample, "documents_folder", lambda: tmp_path)
    path = sample.SAMPLES[name].write()
    assert len(find_fields([path]).decided(print)) == fields
    if name == "plate":
        assert read_plate_map(path / "plate map.csv")
    monkeypatch.delattr(sample, "replacing")
    assert sample.SAMPLES[name].write() == path


def test_an_unknown_sample_is_refused(cellsel):
    assert "the samples are count, classes, plate, slide, movie, stack." in cellsel("demo", "plates").err


def test_the_first_window_leaves_room_for_its_title_bar(app, workers):
    window = MainWindow(workers)
    assert window.height() + 30 <= window.screen().availableSize().height()
    window.close()
