"""A project in the first format, which every later version must open whole. Never make it anew."""

import csv
import shutil
from pathlib import Path

from cellsel_core.project.project import Project
from cellsel_core.project.records import Place, Role, Sheet


def test_a_project_of_the_first_format_opens_whole_and_gives_the_same_count(cellsel, tmp_path):
    for name in "v1.cellproj", "v1-image.tif":
        shutil.copy(Path(__file__).with_name(name), tmp_path)
    with Project(tmp_path / "v1.cellproj") as project:
        marks, image = project.marks(Sheet(1, Place(1))).values(), project.images[1]
        assert [mark.role for mark in marks] == [Role.DOT, *Role]
        assert sum(mark.checksum for mark in marks) == project.tallies(1)[Place(1)].checksum
        assert (image.condition, image.replicate, image.manual_count) == ("control", "mouse 1", 12)
        assert (project.kinds[1].name, project.kinds[1].sensitivity) == ("nuclei", 0.1)
        assert (project.model_in_use(1), project.is_out_of_date(1), project.is_reviewed(1, 1)) == (
            1,
            False,
            True,
        )
        assert [area["name"] for area in project.areas(Place(1))] == ["left"]
    assert cellsel("run", tmp_path / "v1.cellproj", "-o", tmp_path / "out", "--jobs", 1).status == 0
    # Of the twelve cells, six lie in the region.
    with (tmp_path / "out/counts.csv").open(encoding="utf-8-sig") as table:
        assert [row["count"] for row in csv.DictReader(table)] == ["6"]
