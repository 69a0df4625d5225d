import ast
import re
from importlib import import_module
from pathlib import Path

import pytest
import typer

from cellsel_app.cli.main import app
from cellsel_app.manual import contents, read_page
from cellsel_resources import MANUAL

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(MANUAL.rglob("*.md"))]


def python_in(text):
    return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_names_that_examples_import_exist(page):
    for node in ast.parse(python_in(page.read_text(encoding="utf-8"))).body:
        if isinstance(node, ast.ImportFrom):
            module = import_module(node.module)
            assert [each.name for each in node.names if not hasattr(module, each.name)] == []


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    exec(python_in(text.partition("\n## Your own files")[0]), {})
    assert {"nuclei.cellsel", "cells.csv", "labels.tif", "RoiSet.zip"} <= {
        path.name for path in tmp_path.iterdir()
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_anchors_and_pictures_lead_somewhere(page):
    for link in read_page(page).links:
        assert link.path.exists(), link
        if link.anchor:
            assert link in [section.link for section in read_page(link.path).sections]


def test_the_start_page_names_every_page_and_every_picture_is_shown():
    linked = {link.path for page in PAGES for link in read_page(page).links}
    assert set(contents()) == set(MANUAL.rglob("*.md"))
    assert set(MANUAL.glob("pictures/*")) <= linked


def test_the_self_test_misses_a_picture(cellsel, monkeypatch):
    assert f"{len(contents())} pages" in cellsel("self-test", "manual").out
    exists = Path.exists
    monkeypatch.setattr(Path, "exists", lambda path, **how: path.suffix != ".png" and exists(path, **how))
    assert "The manual lacks" in cellsel("self-test", "manual").out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_shown_use_real_options(page):
    commands = typer.main.get_command(app).commands
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    for name, rest in re.findall(r"^cellsel (\w+) ([^#\n]*)", text, re.MULTILINE):
        if name in commands and name != "fiji":
            real = {option for parameter in commands[name].params for option in parameter.opts}
            assert set(re.findall(r"(?<= )--?[a-z][\w-]*", f" {rest}")) <= real | {"--help"}
