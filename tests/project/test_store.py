"""Nothing is ever lost."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
import tifffile

from cellsel_core.corrections.user_marks import Mark, Role
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box, Region
from cellsel_core.images.plane import Position
from cellsel_core.images.reading import Reading
from cellsel_core.project.actions import dataset, object_types
from cellsel_core.project.project import Project
from cellsel_core.project.storage import backups, tables
from cellsel_core.project.storage.records import MarkLayer, Place
from cellsel_core.project.storage.rows import MarkRow
from cellsel_core.project.storage.store import Damaged, NotSaved
from cellsel_core.project.storage.tables import marks_section
from systems import not_under_wine

LAYER = MarkLayer(1, Place(1))
SECTION = marks_section(LAYER)
RING = Region(3, 4, np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool))


def dot(row):
    return Mark(Role.DOT, dot=(row, 5.5))


def test_every_kind_of_mark_comes_back_as_it_was(project):
    section = Region.from_box(Box(0, 0, 16000, 20000))
    marks = [dot(1.25), Mark(Role.OUTLINE, RING, covers=section, inherits=7), Mark(Role.COMPLETE, section)]
    size_before = project.path.stat().st_size
    project.edit("mark", {(SECTION, number): mark for number, mark in enumerate(marks, start=1)})
    with Project(project.path, only_read=True) as again:
        assert [*map(MarkRow.columns_of, again.marks(LAYER).values())] == [*map(MarkRow.columns_of, marks)]
        assert again.marks(LAYER)[2].region == RING
        assert (again.images, again.object_types) == (project.images, project.object_types)
        assert again.training_digest(1) == project.training_digest(1)
    assert project.path.stat().st_size == size_before


def test_undo_and_redo_are_in_the_file_too(project):
    def stored():
        with Project(project.path, only_read=True) as again:
            return list(again.marks(LAYER))

    project.edit("two", {(SECTION, 1): dot(1), (SECTION, 2): dot(2)})
    project.edit("one", {(SECTION, 1): None})
    steps = project.undo, project.undo, project.redo, project.redo, project.redo
    assert [step() or stored() for step in steps] == [[1, 2], [], [1, 2], [2], [2]]


EDITING = """
import sys, numpy as np
from pathlib import Path
from cellsel_core.geometry import Region
from cellsel_core.project.project import Project
from cellsel_core.corrections.user_marks import Mark, Role
from cellsel_core.project.storage.records import MarkLayer, Place
from cellsel_core.project.storage.tables import marks_section
section = marks_section(MarkLayer(1, Place(1)))
project, rng = Project(Path(sys.argv[1])), np.random.default_rng(0)
while True:
    first = len(project.rows(section))
    marks = [Mark(Role.OUTLINE, Region(0, 0, rng.random((200, 200)) > 0.5)) for _ in range(5)]
    project.edit("five", {(section, first + at): mark for at, mark in enumerate(marks)})
    print(first + 5, flush=True)
"""


def test_a_process_killed_at_any_moment_leaves_whole_edits_and_no_lock(project):
    project.close()
    chance = random.Random(0)
    for _ in range(8):
        command = [sys.executable, "-c", EDITING, project.path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as editor:
            said = editor.stdout.readline()
            time.sleep(chance.uniform(0, 0.03))
            editor.kill()
            confirmed = int((said + editor.stdout.read()).split()[-1])
        with Project(project.path) as again:
            assert not again.read_only
            assert len(again.marks(LAYER)) in (confirmed, confirmed + 5)


def test_a_newer_format_is_refused_and_left_alone(project):
    project.close()
    with closing(sqlite3.connect(project.path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = project.path.read_bytes()
    with pytest.raises(CellSelError, match=r"newer CellSel, in project format 99"):
        Project(project.path)
    assert project.path.read_bytes() == before


@pytest.mark.parametrize("content", [b"", b"x,y\n1,2\n" * 200])
def test_another_file_is_no_project(tmp_path, content):
    (path := tmp_path / "a.cellproj").write_bytes(content)
    with pytest.raises(Damaged, match="is not a CellSel project"):
        Project(path)
    assert path.read_bytes() == content


def test_backups_roll_and_damage_never_reaches_them(project):
    project.close()
    for number in range(1, 5):
        with Project(project.path) as again:
            again.edit("dot", {(SECTION, number): dot(number)})
    assert len(list(project.path.parent.glob("*.backup-*"))) == backups.KEPT
    project.path.write_bytes(project.path.read_bytes()[:5000])
    backups.back_up(project.path)
    backups.restore(project.path, backups.newest_sound_backup(project.path))
    with Project(project.path) as again:
        assert list(again.marks(LAYER)) == [1, 2, 3, 4]
    assert len(list(project.path.parent.glob("*.damaged-1"))) == 1


def test_a_copy_elsewhere_finds_the_images_and_replaces_only_an_idle_project(project, tmp_path):
    project.save_copy(copy := tmp_path / f"a #1 %20{'?' * (os.name != 'nt')}" / "copy.cellproj")
    with Project(copy) as other:
        assert other.path_of(2) == project.path_of(2)
        with pytest.raises(NotSaved, match="another window"):
            project.save_copy(copy)
    for path in project.path, project.path_of(1):
        with pytest.raises(CellSelError):
            project.save_copy(path)
    project.source(Place(1)).check_unchanged()


def test_moved_images_are_known_by_content_and_a_failed_search_changes_nothing(project, tmp_path):
    moved, decoys = tmp_path / "和平" / "Größe µm", tmp_path / "decoys"
    moved.mkdir(parents=True)
    decoys.mkdir()
    shutil.copy(project.path_of(3), decoys / "a.tif")
    project.path_of(1).rename(moved / "renamed.tif")
    project.path_of(2).rename(moved / "b.tif")
    missing = {image: project.images[image] for image in (1, 2)}
    with pytest.raises(CellSelError, match="holds none of the missing images"):
        dataset.locate_missing(missing, decoys)
    dataset.relink(project, dataset.locate_missing(missing, tmp_path / "和平"))
    assert [entry.path for entry in project.images.values()] == [
        "../和平/Größe µm/renamed.tif",
        "../和平/Größe µm/b.tif",
        "c.tif",
    ]


def test_removing_an_image_or_an_object_type_takes_its_marks_and_undo_brings_them_back(project):
    droplets = MarkLayer(object_types.name_object_type(project, "droplets"), Place(2))
    project.edit("dots", {(SECTION, 1): dot(1), (marks_section(droplets), 1): dot(2)})
    project.set_result_settings({"kind": "droplets"})
    object_types.name_object_type(project, "foci", droplets.object_type)
    assert project.result_settings == {"kind": "foci"}
    with pytest.raises(CellSelError, match="name of its own"):
        object_types.name_object_type(project, " Foci ")
    dataset.remove_images(project, [1])
    object_types.remove_object_type(project, droplets.object_type)
    assert (project.sections(tables.MARKS), project.result_settings) == ([], {})
    project.undo()
    project.undo()
    assert len(project.marks(LAYER)) == len(project.marks(droplets)) == 1
    assert list(project.images) == [1, 2, 3]


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.symlink_to(target, target_is_directory=target.is_dir())
    except OSError:
        pytest.skip("this account may not make links")
    return path


@not_under_wine("says that it has made a symbolic link, and makes none")
@pytest.mark.parametrize("name", ["images/alias.cellproj", "desk/top/alias.cellproj", "desk/top/folder"])
def test_through_a_link_it_is_the_same_project_with_the_same_lock_images_and_backups(project, tmp_path, name):
    tifffile.imwrite(outside := tmp_path / "outside.tif", np.zeros((8, 8), np.uint8))
    dataset.add_images(project, dataset.new_images([outside]))
    if name.endswith("folder"):
        alias = link(tmp_path / name, project.path.parent) / project.path.name
    else:
        alias = link(tmp_path / name, project.path)
    with Project(alias) as second, pytest.raises(NotSaved, match="another window"):
        second.edit("dot", {(SECTION, 1): dot(1)})
    project.close()
    tifffile.imwrite(new := tmp_path / "new.tif", np.ones((8, 8), np.uint8))
    with Project(alias) as second:
        for image in second.images:
            second.source(Place(image)).check_unchanged()
        seen_twice = link(tmp_path / "again", project.path.parent)
        assert dataset.add_images(second, dataset.new_images([seen_twice, new])) == [5]
    with Project(project.path) as again:
        assert again.images[5].path == "../new.tif"
    assert {path.name[:-1] for path in tmp_path.glob("**/*.backup-*")} == {"images.cellproj.backup-"}
    assert backups.newest_sound_backup(alias) == backups.newest_sound_backup(project.path)


def test_where_the_lock_does_not_reach_a_second_writer_is_refused_and_no_dot_is_lost(project, tmp_path):
    os.link(project.path, alias := tmp_path / "alias.cellproj")
    with Project(alias) as second:
        assert not second.marks(LAYER)
        for number in range(1, 6):
            project.edit("dot", {(SECTION, number): dot(number)})
            with pytest.raises(NotSaved, match="changed in another window"):
                second.edit("dot", {(SECTION, number): dot(50)})
    with Project(alias) as again:
        assert [mark.dot[0] for mark in again.marks(LAYER).values()] == [1, 2, 3, 4, 5]


KILLED_IN_A_BACKUP = """
import os, sqlite3, sys
from pathlib import Path
from cellsel_core.project.storage import backups
class Dying(sqlite3.Connection):
    def backup(self, target, pages):
        super().backup(target, pages=1, progress=lambda *_: os._exit(9))
connect = sqlite3.connect
sqlite3.connect = lambda *arguments, **options: connect(*arguments, factory=Dying, **options)
backups.back_up(Path(sys.argv[1]))
"""


def test_what_a_killed_backup_leaves_is_gone_when_the_project_is_next_opened(project):
    def files():
        return {path.name for path in project.path.parent.iterdir() if path.suffix != ".lock"}

    project.edit("dot", {(SECTION, 1): dot(1)})
    project.close()
    before = files()
    assert subprocess.run([sys.executable, "-c", KILLED_IN_A_BACKUP, project.path]).returncode == 9
    assert files() > before
    Project(project.path).close()
    assert files() == before


def test_odd_values_come_back_as_they_were_and_keep_the_training_digest(project):
    """Whole and fractional sizes, NumPy's numbers, and a file name that is not valid Unicode."""
    volume = Mark(Role.DOT, Region(1, 2, 3, np.ones((2, 2, 2))), (1, 2.5, np.float32(3)), np.int64(0))
    project.edit("mark", {(SECTION, np.int64(1)): volume})
    project.change_object_type("size", 1, cell_size_px=18, channels=("caf\udce9",))
    odd = {"path": "caf\udce9.tif", "condition": "007", "reading": Reading(z="2", pixel_size_um=1)}
    project.change_images(
        "odd", {1: odd, 2: {"manual_count": 12.5, "reading": Reading(pixel_size_um=np.float64(2))}}
    )
    with Project(project.path, only_read=True) as again:
        assert (again.images, again.object_types) == (project.images, project.object_types)
        assert again.training_digest(1) == project.training_digest(1)
        mark = again.marks(LAYER)[1]
        assert (mark.dot, mark.region, mark.under) == ((1, 2.5, 3), volume.region, 0)


def test_each_table_has_the_columns_that_its_row_declares(project):
    with closing(sqlite3.connect(project.path)) as file:
        for table in tables.ALL_TABLES:
            names = [column[1] for column in file.execute(f"PRAGMA table_info({table.name})")]
            assert names == [*table.section_columns, "id", *table.row.model_fields]


def test_a_wrong_value_in_the_file_is_damage(project):
    project.close()
    with closing(sqlite3.connect(project.path)) as file, file:
        file.execute("UPDATE object_types SET steps = 'many'")
    with pytest.raises(Damaged, match=r"images\.cellproj is damaged: its column 'steps'"):
        Project(project.path)


def test_a_change_tells_its_tables_and_planes(project):
    changes, projection = [], Place(2, Position(z=None))
    project.on_change = changes.append
    project.edit("dot", {(marks_section(MarkLayer(1, projection)), 1): dot(1)})
    dataset.remove_images(project, [2])
    project.undo()
    marked, removed, undone = changes
    assert (marked.touches_only(tables.MARKS), marked.touches(tables.IMAGES)) == (True, False)
    assert (removed.touches_only(tables.MARKS), removed.touches(tables.IMAGES)) == (False, True)
    assert (marked.places, undone) == ({projection}, removed)
