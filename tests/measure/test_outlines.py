import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from hypothesis.strategies import lists
from scipy import ndimage

from cellsel_core.geometry import Box, Region
from cellsel_core.measure import outlines_of, polygon_region

ANYWHERE = Box(-100, -100, 100, 100)
masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)).filter(np.any)


def test_an_outline_follows_pixel_corners_from_the_top_left():
    ((ring,),) = outlines_of([Region.from_box(Box(3, 7, 4, 8))])
    assert ring.tolist() == [[3, 7], [3, 8], [4, 8], [4, 7]]


def test_a_hole_is_a_ring_that_turns_the_other_way():
    mask = np.ones((3, 3), bool)
    mask[1, 1] = False
    ((_, hole),) = outlines_of([Region(0, 0, mask)])
    assert hole.tolist() == [[1, 1], [2, 1], [2, 2], [1, 2]]


@given(lists(masks, min_size=1, max_size=4))
def test_filling_an_outline_gives_the_region_back(drawn):
    regions = [Region.from_mask(mask, -2, 5) for mask in drawn]
    assert [polygon_region(rings, ANYWHERE) for rings in outlines_of(regions)] == regions


@given(masks)
def test_there_is_a_ring_for_each_part_and_each_hole(mask):
    parts = ndimage.label(mask, np.ones((3, 3)))[1]
    holes = ndimage.label(~np.pad(mask, 1))[1] - 1
    assert len(outlines_of([Region(0, 0, mask)])[0]) == parts + holes


def test_a_figure_of_eight_fills_both_loops():
    region = polygon_region([[(0, 0), (10, 10), (0, 10), (10, 0)]], ANYWHERE)
    assert [region.holds(*at) for at in [(5, 1), (5, 8), (1, 5)]] == [True, True, False]


def test_a_polygon_is_cut_to_the_box():
    square = [(-5, -5), (-5, 4), (3, 4), (3, -5)]
    assert polygon_region([square], Box(0, 0, 10, 10)) == Region.from_box(Box(0, 0, 3, 4))


def test_outlines_that_enclose_nothing_give_none():
    outside = [(200, 0), (200, 9), (209, 9)]
    for rings in ([], [[]], [[(1, 1)]], [[(1, 1), (8, 8)]], [outside]):
        assert polygon_region(rings, ANYWHERE) is None
