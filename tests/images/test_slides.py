"""Slides: their pyramids, their makers' metadata, and their glass."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import tifffile
from skimage.draw import disk

from cellsel_core.batch.sources import OpenFiles, PlaneSource
from cellsel_core.errors import CellSelError
from cellsel_core.geometry import Box
from cellsel_core.images import working
from cellsel_core.images.formats import series
from cellsel_core.images.plane import Plane, Position
from cellsel_core.images.reading import Reading, open_image, read_plane
from cellsel_core.images.tissue import StoredLevel, Tissue
from cellsel_core.maps.cell_size import WORKING_DIAMETER
from cellsel_core.project.overview import shrunk
from cellsel_core.results.areas import Coverage
from cellsel_core.segmentation.model import Model
from cellsel_core.segmentation.settings import Settings
from slides import nuclei_in, write_svs

SIDE, TISSUE, LONE = 4099, (1400, 1450, 400), (3000, 3300)
NUCLEI = [*nuclei_in(*TISSUE), LONE]


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    return write_svs(tmp_path_factory.mktemp("slide") / "a.svs", SIDE, TISSUE, NUCLEI)


def counted_area(plane):
    coverage = Coverage.of([], plane)
    return coverage.on_specimen(coverage.counted).area


def test_an_svs_is_one_image_whose_glass_is_no_area(slide):
    with open_image(slide) as image:
        plane = image.only_plane()
    assert (image.format, plane.pixel_size, plane.is_rgb) == ("SVS", (0.499, 0.499), True)
    assert [level.factor for level in plane.pyramid] == [4, 16]
    assert counted_area(read_plane(slide)) == pytest.approx(400**2, rel=0.15)


def test_glass_is_skipped_but_a_lone_cell_on_it_is_found(slide):
    with open_image(slide) as image:
        analysis = replace(Model.base(), settings=Settings(cell_size_px=WORKING_DIAMETER)).analyse(
            image.only_plane()
        )
        assert (len(analysis.tiles), len(analysis.tiles_to_search)) == (16, 2)
        found = analysis.cells_in(analysis.tiles_to_search[1])
    assert [tuple(np.rint(region.centre)) for region, _ in found] == [LONE]


def test_far_views_come_from_the_pyramid_and_lie_where_the_full_size_does(slide, monkeypatch):
    files = OpenFiles()
    plane = files.plane(PlaneSource(slide, Reading(), Position())).with_channels([1])
    flat = type(plane)("", plane.shape, ("1",), plane.read)
    no_full_size = type(plane)("", plane.shape, ("1",), None, pyramid=plane.pyramid)
    monkeypatch.setattr(working, "LARGE_PLANE_PIXELS", 0)
    for read in (
        lambda each: shrunk(each, Box(1024, 1024, SIDE, 2048), 3),
        lambda each: working.WorkingPlane(each, 1 / 8).read(Box(128, 128, 512, 256)),
    ):
        expected, got = read(flat).astype(float), read(no_full_size)
        assert got.shape == expected.shape
        assert np.abs(got - expected)[:, 48:95, 54:102].mean() < 0.25 * expected[:, 48:95, 54:102].std()
    files.close()


@pytest.mark.parametrize("channels", [[0, 1], [1]])
def test_what_a_scanner_skipped_is_found_in_the_pyramid_for_a_far_view(channels):
    tile, read_pixels = np.random.default_rng(0).integers(100, 200, (2, 256, 256), np.uint8), []

    def read(factor, box):
        rows, columns = np.ogrid[box.slices]
        read_pixels.append(rows.size * columns.size)
        return tile[:, rows % 256, columns % 256] * (columns * factor < 48_000)

    level = StoredLevel(16, (4000, 5000), partial(read, 16))
    plane = Plane("slide", (64_000, 80_000), ("1", "2"), partial(read, 1), pyramid=(level,))
    mask = working.WorkingPlane(plane.with_channels(channels), 1 / 32).unused(Box(0, 1400, 200, 1600))
    assert mask[:, 100:].all()
    assert not mask[:, :99].any()
    assert sum(read_pixels) < 3e6


def test_the_methods_say_that_glass_is_no_area(slide, cellsel, tmp_path):
    assert cellsel("run", slide, "--cell-size", 14, "--report", "-o", tmp_path).status == 0
    assert "empty glass was left out" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_scattered_cells_make_the_whole_slide_the_area(tmp_path):
    cells = nuclei_in(0, 0, 2000, spacing=400)
    plane = read_plane(write_svs(tmp_path / "a.svs", 2000, (0, 0, 0), cells, nucleus=(215, 215, 225)))
    assert counted_area(plane) == 2000**2
    assert not any(plane.tissue.is_blank(Box.at(*cell)) for cell in cells)


@pytest.mark.parametrize("averaged", [True, False])
@pytest.mark.parametrize("has_glass", [True, False])
def test_no_dim_cell_is_lost_beside_bright_tissue(averaged, has_glass):
    rng = np.random.default_rng(0)
    pixels = rng.normal(500, 20, (2048, 2048))
    dim = nuclei_in(800, 800, 1200, spacing=301) if has_glass else nuclei_in(0, 0, 2048, spacing=24)
    for centres, level in (nuclei_in(0, 0, 600), 30000), (dim, 160):
        for centre in centres:
            pixels[disk(centre, 5)] += level
    full = pixels[None].astype(np.uint16)
    small = full.reshape(1, 512, 4, 512, 4).mean(axis=(2, 4)).astype("u2") if averaged else full[:, ::4, ::4]
    levels = [
        StoredLevel(f, a.shape[1:], lambda box, a=a: a[:, *box.slices]) for f, a in ((1, full), (4, small))
    ]
    tissue = Tissue(levels, (0.5, 0.5))
    assert not any(tissue.is_blank(Box.at(*centre)) for centre in dim)
    if averaged:
        assert tissue.is_blank(Box(0, 1000, 600, 2048)) == has_glass


def test_a_cut_off_slide_is_refused(slide, tmp_path):
    (path := tmp_path / "cut.svs").write_bytes(slide.read_bytes()[:-50_000])
    with pytest.raises(CellSelError, match=r"cut\.svs is cut off"):
        read_plane(path)


def test_akoyas_channel_names_and_pyramid(tmp_path):
    about = {"software": "PerkinElmer-QPI", "metadata": None, "resolution": (2e4, 2e4), "resolutionunit": 3}
    root = '<?xml version="1.0" encoding="utf-16"?><{0}>{{}}</{0}>'.format("PerkinElmer-QPI-ImageDescription")
    with tifffile.TiffWriter(path := tmp_path / "a.qptiff") as file:
        for side in 64, 32:
            for value, xml in enumerate(["<Name>DAPI</Name>", "<Name>Cy5</Name><Biomarker>CD8</Biomarker>"]):
                file.write(
                    np.full((side, side), value, "u1"), tile=(16, 16), description=root.format(xml), **about
                )
            file.write(np.zeros((10, 12, 3), "u1"), **about)
    with open_image(path) as image:
        plane = image.only_plane()
        assert (plane.channel_names, plane.pixel_size) == (("DAPI", "CD8"), (0.5, 0.5))
        assert plane.level_for(2).read(Box(31, 31, 32, 32)).ravel().tolist() == [0, 1]


def test_leicas_photo_of_the_whole_slide_is_no_image(tmp_path):
    xml = (
        '<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        '<collection sizeX="900000" sizeY="90000">'
        '<image name="a"><pixels sizeX="16" sizeY="16"><dimension r="0" ifd="0"/></pixels>'
        '<view sizeX="900000" sizeY="90000"/></image>'
        '<image name="b"><pixels sizeX="64" sizeY="32"><dimension r="0" c="0" ifd="1"/>'
        '<dimension r="0" c="1" ifd="2"/></pixels><view sizeX="16000" sizeY="8000"/><scanSettings>'
        '<channelSettings><channel name="405"/><channel name="L5"/></channelSettings></scanSettings></image>'
        "</collection></scn>"
    )
    with tifffile.TiffWriter(path := tmp_path / "a.scn") as file:
        for shape in (16, 16, 3), (32, 64), (32, 64):
            file.write(np.ones(shape, "u1"), tile=(16, 16), description=xml, metadata=None)
    plane = read_plane(path)
    assert (plane.shape, plane.channel_names, plane.pixel_size) == ((32, 64), ("405", "L5"), (0.25, 0.25))


def test_an_ome_pyramid_is_a_slide_only_if_it_is_large(tmp_path, monkeypatch):
    pixels = np.arange(2 * 64 * 64, dtype="u2").reshape(2, 64, 64)
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        file.write(pixels, subifds=1, tile=(16, 16), metadata={"axes": "CYX"})
        file.write(pixels[:, ::2, ::2], subfiletype=1, tile=(16, 16))
    with open_image(path) as image:
        plane = image.only_plane()
        assert plane.tissue is None
        np.testing.assert_array_equal(shrunk(plane, plane.box, 1), pixels[:, ::2, ::2])
    monkeypatch.setattr(series, "LARGE_PLANE_PIXELS", 64 * 64 - 1)
    assert read_plane(path).tissue is not None


def test_faint_dirt_is_bare_glass_but_a_pale_cell_is_not():
    pixels = np.full((1024, 1024), 243, np.uint8)
    for centres, level in (nuclei_in(0, 0, 400), 60), ([(800, 200)], 225), ([(800, 800)], 195):
        for centre in centres:
            pixels[disk(centre, 7)] = level
    tissue = Tissue([StoredLevel(1, pixels.shape, lambda box: pixels[None, *box.slices])], (0.5, 0.5))
    assert tissue.bare(np.array([200, 800]), np.array([200, 800])).tolist() == [[False, True], [True, False]]
