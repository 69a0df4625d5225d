"""QuPath's GeoJSON and Cellpose's files. The samples are typed after those programs' source."""

import csv
import gzip
import json
from dataclasses import replace

import numpy as np
import pytest
import shapely
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage

from cellsel_core.cells import Cells
from cellsel_core.errors import CellSelError
from cellsel_core.files import Backdrop, Importing, read_cells, read_dots, write_geojson
from cellsel_core.files.comparing import pair_files
from cellsel_core.files.converting import convert_file
from cellsel_core.files.marks_folder import read_marks
from cellsel_core.files.regions import write_regions
from cellsel_core.images.plane import Plane
from cellsel_core.images.reading import open_image, read_plane
from cellsel_core.results.areas import Area, RunLengthMask, read_areas

PLANE = Plane.from_array(np.zeros((60, 80), np.uint8), name="a.tif")


def box(x, y, side, **more):
    ring = [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]
    return {"type": "Polygon", "coordinates": [ring], **more}


def feature(geometry, object_type, nucleus=None, **properties):
    made = {"type": "Feature", "geometry": geometry, "properties": {"objectType": object_type, **properties}}
    return made | ({"nucleusGeometry": nucleus} if nucleus else {})


def saved(path, *features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


CELLS = (
    feature(box(10, 20, 8), "cell", box(12, 22, 3), classification={"names": ["Tumor", "Positive"]}),
    feature(
        box(30, 5, 6), "cell", box(31, 6, 2), classification={"name": "Stroma"}, measurements={"A": "NaN"}
    ),
    feature(box(60, 40, 5), "detection"),
)
TISSUE = feature(box(0, 0, 50), "annotation", name="cortex")


@pytest.fixture
def image(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.random.default_rng(0).integers(9, 200, PLANE.shape, np.uint8))
    return tmp_path / "a.tif"


def test_any_cell_is_a_valid_polygon_and_comes_back_with_its_pixels_id_and_class(tmp_path):
    labels = np.random.default_rng(1).choice([0, 3, 7], PLANE.shape, p=[0.2, 0.6, 0.2])
    labels[5:25, 5:25], labels[9:21, 9:21], labels[13:16, 13:16] = 9, 12, 9
    cells = Cells.from_labels(labels)
    cells = replace(cells, cells=(replace(cells.cells[0], class_name="Größe: +"), *cells.cells[1:]))
    write_geojson(path := tmp_path / "a.geojson", cells)
    assert read_cells(path, PLANE) == cells
    rows, columns = np.indices(PLANE.shape) + 0.5
    for cell, written in zip(cells, json.loads(path.read_text())["features"], strict=True):
        polygon = shapely.geometry.shape(written["geometry"])
        assert polygon.is_valid
        assert_array_equal(shapely.contains_xy(polygon, columns, rows), labels == cell.id)


def test_detections_are_the_cells_in_each_of_qupaths_layouts(tmp_path):
    flat = saved(tmp_path / "flat.geojson", TISSUE, *CELLS, feature(box(0, 0, 9), "tile"))
    nested = saved(tmp_path / "nested.geojson", feature(box(0, 0, 50), "annotation", childObjects=CELLS))
    (packed := tmp_path / "flat.geojson.gz").write_bytes(gzip.compress(json.dumps([TISSUE, *CELLS]).encode()))
    for path in flat, nested, packed:
        assert [(cell.region.box, cell.class_name) for cell in read_cells(path, PLANE)] == [
            ((20, 10, 28, 18), "Tumor: Positive"),
            ((5, 30, 11, 36), "Stroma"),
            ((40, 60, 45, 65), None),
        ]
    for kinds, areas in (["nucleus"], [9, 4, 25]), (["stroma"], [36]), (["Stroma", "nucleus"], [4]):
        assert [cell.region.area for cell in read_cells(flat, PLANE, Importing(tuple(kinds)))] == areas


def test_annotations_alone_are_cells_but_an_empty_region_is_none(tmp_path):
    assert len(read_cells(saved(tmp_path / "a.geojson", TISSUE), PLANE)) == 0
    assert (
        len(read_cells(saved(tmp_path / "a.geojson", TISSUE, feature(box(3, 3, 9), "annotation")), PLANE))
        == 1
    )


def test_points_keep_their_pixel_class_and_time_point(tmp_path):
    tifffile.imwrite(
        movie := tmp_path / "m.tif", np.zeros((3, 60, 80), np.uint8), imagej=True, metadata={"axes": "TYX"}
    )
    (table := tmp_path / "dots.csv").write_text("x,y,kind,t\n10,20,live,1\n30.25,5,dead,3\n")
    convert_file(table, path := tmp_path / "m.geojson", movie, importing=Importing(("all",)))
    assert [each["geometry"] for each in json.loads(path.read_text())["features"]] == [
        {"type": "MultiPoint", "coordinates": [[10.5, 20.5]]},
        {"type": "MultiPoint", "coordinates": [[30.75, 5.5]], "plane": {"c": -1, "z": 0, "t": 2}},
    ]
    with open_image(movie) as opened:
        for kind, dots in ("live", [[(20, 10)], [], []]), ("dead", [[], [], [(5, 30.25)]]):
            assert [
                read_dots(path, Backdrop.of(plane, opened), Importing((kind,))) for plane in opened.planes()
            ] == dots


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"type": "FeatureCollection", "features": [{"ty', "damaged"),
        ('{"exposure": 3}', "is not GeoJSON"),
        (json.dumps(box(500, 5, 4)), "outside a.tif"),
        (json.dumps(box(float("nan"), 5, 4)), "impossible coordinates"),
    ],
)
def test_bad_geojson_is_refused(tmp_path, text, cause):
    (path := tmp_path / "b.geojson").write_text(text)
    with pytest.raises(CellSelError, match=f"b.geojson.*{cause}"):
        read_cells(path, PLANE)


@pytest.mark.parametrize("name", ["regions.zip", "regions.geojson"])
def test_regions_go_out_and_come_back_with_the_same_pixels(tmp_path, name):
    scribble = np.random.default_rng(2).uniform(-5, 70, (25, 2))
    ring = [[(5, 5), (5, 40), (40, 40), (40, 5)], [(10, 10), (10, 20), (20, 20), (20, 10)]]
    areas = [Area.of("CA1/é", [scribble]), Area.of("ring", ring), Area.of("fold", ring[1:], excluded=True)]
    write_regions(tmp_path / name, [area.outline for area in areas])
    convert_file(tmp_path / name, tmp_path / "again.zip", as_regions=True)
    for path in tmp_path / name, tmp_path / "again.zip":
        for area, back in zip(areas, read_areas(path, Backdrop.of(PLANE)), strict=True):
            assert (back.name.removeprefix("exclude "), back.excluded) == (area.name, area.excluded)
            assert_array_equal(*(RunLengthMask.of([each], PLANE).bounds for each in (area, back)))


def test_a_run_reads_and_writes_qupaths_cells_classes_and_regions(cellsel, image, tmp_path):
    source, out = saved(tmp_path / "a.geojson", TISSUE, *CELLS), tmp_path / "out"
    (tmp_path / "a.json").write_text('{"exposure": 3}')
    words = "run", image, "--cells", tmp_path, "-o", out, "--jobs", "1"
    assert cellsel(*words, "--regions", source, "--geojson").status == 0
    written = out / "geojson/a.geojson"
    assert read_cells(written, PLANE).cells == read_cells(source, PLANE).cells[:2]
    for path in written, out / "region-rois/a.zip":
        (area,) = read_areas(path, Backdrop.of(PLANE))
        assert (area.name, RunLengthMask.of([area], PLANE).area) == ("cortex", 2500)
    assert cellsel(*words).status == 0
    assert (len(read_cells(written, PLANE)), (out / "region-rois/a.zip").exists()) == (3, False)


def edge_pixels(mask):
    """Clockwise round a convex cell, as Cellpose lists them."""
    rows, columns = np.nonzero(mask & ~ndimage.binary_erosion(mask))
    order = np.argsort(np.arctan2(rows - rows.mean(), columns - columns.mean()))
    return ",".join(map(str, np.column_stack((columns, rows))[order].ravel()))


def test_cellposes_files_pair_with_their_image_and_count_once(cellsel, image, tmp_path):
    rows, columns = np.indices(PLANE.shape)
    labels = (np.hypot(rows - 20, columns - 15) < 7) + 3 * (np.hypot(rows - 57, columns - 70) < 11)
    (tmp_path / "a_seg.npy").write_bytes(b"never opened")
    with pytest.raises(CellSelError, match=r"a_seg.npy is not opened.*Save masks"):
        read_marks(tmp_path, image, read_plane(image))
    outlines = tmp_path / "a_cp_outlines.txt"
    outlines.write_text(f"{edge_pixels(labels == 1)}\n\n{edge_pixels(labels == 3)}\n")
    assert_array_equal(read_cells(outlines, PLANE).labels(), labels)
    assert read_marks(tmp_path, image, read_plane(image)).cell_count == 2
    labels[2:6, 40:44] = 2
    Image.fromarray(labels.astype(np.uint16)).save(masks := tmp_path / "a_cp_masks.png")
    assert read_marks(tmp_path, image, read_plane(image)).cell_count == 3
    out = tmp_path / ".out"
    assert cellsel("run", tmp_path, "--cells", tmp_path, "-o", out, "--jobs", "1").status == 0
    with (out / "counts.csv").open() as file:
        assert [row["count"] for row in csv.DictReader(file)] == ["3"]
    image.unlink()
    assert [pair.truth for pair in pair_files(out, tmp_path)] == [masks]
    for text, cause in ("1,2,3\n", "line 1"), ("70,5,80,5,80,9\n", "outside the image"):
        outlines.write_text(text)
        with pytest.raises(CellSelError, match=cause):
            read_cells(outlines, PLANE)
