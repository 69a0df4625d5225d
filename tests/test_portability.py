"""What Windows needs of names, files and processes."""

import stat
import sys
from queue import SimpleQueue

import numpy as np
import psutil
import pytest
import tifffile

from cellsel_core import atomic
from cellsel_core.batch.jobs import Batch, Job
from cellsel_core.batch.movies import _numbered_movies
from cellsel_core.batch.running import run_batch
from cellsel_core.errors import CellSelError
from cellsel_core.files.naming import output_names
from cellsel_core.images.fields.grouping import group_files
from cellsel_core.images.reading import open_image
from cellsel_core.portability import open_movable, unreserved
from cellsel_core.project.project import Project
from cellsel_core.project.workers.process import Worker
from cellsel_core.results.export.headings import safe_file_name

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows needs this")


@pytest.mark.parametrize(
    ("name", "expected"),
    [("con", "con_"), ("Aux.ome", "Aux_.ome"), ("LPT1 .a", "LPT1_ .a"), ("con 1", "con 1"), ("icon", "icon")],
)
def test_the_names_of_devices_are_avoided(name, expected):
    assert unreserved(name) == expected


def test_a_movie_or_an_object_type_is_never_named_after_a_device(tmp_path):
    ((movie, _),) = _numbered_movies({tmp_path / f"con_{t}.tif": t for t in range(3)})
    assert (movie.name, safe_file_name("Aux")) == ("con_.tif", "Aux_")


def test_nor_is_a_control_whose_channels_are_files_of_their_own(tmp_path):
    paths = [tmp_path / f"{name}_{stain}.tif" for name in ("con", "drug") for stain in ("DAPI", "GFP")]
    for path in paths:
        tifffile.imwrite(path, np.zeros((8, 8), np.uint8))
    named = [field.files.named(field.path) for field in group_files(paths).fields]
    assert output_names(named) == ["con_", "drug"]


@on_windows
def test_our_dot_files_are_hidden_and_can_be_used_again(tmp_path):
    tifffile.imwrite(image := tmp_path / "a.tif", np.eye(8, dtype=np.uint8))
    for _ in range(2):
        run_batch(Batch([Job(image, outlines={"cells": image})], {"cells": None}), tmp_path / "out")
    with Project.create(tmp_path / "a.cellproj"):
        hidden = {
            path.name
            for path in tmp_path.rglob("*")
            if path.stat().st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN
        }
    assert {".cellsel-run", ".cellsel-exports", ".a.cellproj.lock"} <= hidden
    assert all(name.startswith(".") for name in hidden)


@on_windows
def test_a_file_that_is_held_for_a_moment_is_replaced_and_one_that_stays_open_is_named(tmp_path, monkeypatch):
    (path := tmp_path / "counts.csv").write_bytes(b"old")
    with path.open("rb") as held:
        monkeypatch.setattr(atomic, "sleep", lambda _: None)
        with pytest.raises(CellSelError, match=r"counts\.csv.*close it"), atomic.replacing(path) as scratch:
            scratch.write_bytes(b"lost")
        monkeypatch.setattr(atomic, "sleep", lambda _: held.close())
        with atomic.replacing(path) as scratch:
            scratch.write_bytes(b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"new"]


def test_an_image_can_be_renamed_while_it_is_open(tmp_path):
    tifffile.imwrite(path := tmp_path / "和平.tif", pixels := np.eye(8, dtype=np.uint8))
    with open_image(path) as image:
        path.rename(tmp_path / "b.tif")
        plane = image.plane(*image.positions())
        np.testing.assert_array_equal(plane.read(plane.box)[0], pixels)
    with pytest.raises(FileNotFoundError):
        open_movable(path)


@on_windows
def test_a_path_past_the_limit_is_called_too_long(tmp_path):
    """Windows only says that it is not there."""
    path = tmp_path / ("a" * 250)
    with pytest.raises(CellSelError, match="shorter"), atomic.write_errors(path):
        raise FileNotFoundError(2, "No such file or directory", str(path))


def test_a_worker_gives_way_to_the_window():
    calls, failures = SimpleQueue(), []
    worker = Worker("operator", calls.put, niceness=3)
    worker.ask("truth", failed=failures.append)
    while worker.is_busy:
        calls.get(timeout=60)()
    priority = psutil.Process(worker.pid).nice()
    worker.kill()
    is_windows = sys.platform == "win32"
    lower = psutil.BELOW_NORMAL_PRIORITY_CLASS if is_windows else min(psutil.Process().nice() + 3, 19)
    assert (priority, failures) == (lower, [])
