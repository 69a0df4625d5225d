"""Which wells are replicates, and a row and a heat map for each plate and time point."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from cellsel_core.batch.jobs import Batch, Job
from cellsel_core.batch.plate_groups import default_groups
from cellsel_core.batch.running import Workers, run_batch
from cellsel_core.images.fields.wells import WellSite
from cellsel_core.images.plane import Position
from cellsel_core.results.export.methods_text import methods_paragraph
from cellsel_core.results.plates.heat_map import heat_maps
from cellsel_core.results.plates.map_reading import read_plate_map
from cellsel_core.results.plates.well_table import WellTable
from results.lab import box_labels, save_labels, save_text


@pytest.mark.parametrize(
    ("paths", "replicates"),
    [
        ("A01_1 A01_2 A02_1", ["A01", "A01", "A02"]),
        ("A01/site1/A01_1 A01/site2/A01_2 A02/site1/A02_1", ["A01", "A01", "A02"]),
        ("drug/day1/A01_1 drug/day1/A02_1 none/day1/A03_1", ["day1", "day1", "A03"]),
    ],
)
def test_a_site_is_never_the_replicate(paths, replicates):
    images = list(map(Path, paths.split()))
    sites = [WellSite("", image.name[:3], int(image.name[-1])) for image in images]
    assert [replicate for _, replicate in default_groups(images, sites, None)] == replicates


def test_a_well_with_no_cells_is_marked_and_the_methods_give_the_n_that_was_used(tmp_path):
    tifffile.imwrite(image := tmp_path / "a.tif", np.full((20, 60), 9, np.uint16))
    jobs = [Job(tmp_path / "lost.tif", well_site=WellSite("", "A04", 1))]
    for count in range(3):
        boxes = [(5, 5 + 10 * number, 6, 6) for number in range(count)]
        save_labels(cells := tmp_path / f"cells/{count}.tif", box_labels((20, 60), *boxes))
        (own := tmp_path / f"{count}.tif").write_bytes(image.read_bytes())
        jobs.append(Job(own, outlines={"cells": cells}, well_site=WellSite("", f"A0{count + 1}", 1)))
    plate_map = read_plate_map(save_text(tmp_path / "map.csv", "well,drug", "A1:A4,x"))
    results = run_batch(
        Batch(jobs, {"cells": None}, plate_map=plate_map), tmp_path / "out", workers=Workers(1)
    )
    (heat_map,) = heat_maps(WellTable.of(results), "mean_area_px")
    assert [well.sign for well in heat_map.wells.values()] == ["0", "", "", "×"]
    assert (heat_map.wells[0, 0].description, "0 no cells" in heat_map.legend) == ("A01 (x): no cells", True)
    assert "(n = 2 to 3 per condition)" in methods_paragraph(results)


def test_plates_and_time_points_are_never_pooled(tmp_path):
    jobs = []
    for plate, counts in ("p1", (1, 2)), ("p2", (3, 4)):
        tifffile.imwrite(
            movie := tmp_path / f"{plate}.tif",
            np.full((2, 20, 60), 9, np.uint16),
            imagej=True,
            metadata={"axes": "TYX"},
        )
        for t, count in enumerate(counts):
            boxes = [(5, 5 + 10 * number, 6, 6) for number in range(count)]
            save_labels(cells := tmp_path / f"cells/{plate}{t}.tif", box_labels((20, 60), *boxes))
            jobs.append(
                Job(
                    movie,
                    position=Position(t=t),
                    outlines={"cells": cells},
                    well_site=WellSite(plate, "A01", 1),
                )
            )
    jobs.append(Job(tmp_path / "lost.tif", well_site=WellSite("p2", "A01", 2)))
    plate_map = read_plate_map(save_text(tmp_path / "map.csv", "well,status", "A1:A2,sick"))
    results = run_batch(
        Batch(jobs, {"cells": None}, plate_map=plate_map), tmp_path / "out", workers=Workers(1)
    )
    assert {entry.replicate for entry in results.entries} == {"p1 A01", "p2 A01"}
    table = WellTable.of(results)
    assert (table.rows[0]["status"], table.rows[0]["status_in_map"]) == ("ok", "sick")
    maps = heat_maps(table, "count_per_site")
    assert {each.limits for each in maps} == {(1, 4)}
    assert {each.title: [well.description for well in each.wells.values()] for each in maps} == {
        "p1, t 1": ["A01 (sick): 1", "A02 (sick): no images"],
        "p1, t 2": ["A01 (sick): 2", "A02 (sick): no images"],
        "p2, t 1": ["A01 (sick): 3, incomplete", "A02 (sick): no images"],
        "p2, t 2": ["A01 (sick): 4, incomplete", "A02 (sick): no images"],
    }
