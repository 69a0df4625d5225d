import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from cellsel_core.cells import Cells
from cellsel_core.errors import CellSelError
from cellsel_core.evaluation.compare import Comparison, evaluate, evaluate_each
from cellsel_core.evaluation.matching import hungarian, pairs_within
from cellsel_core.evaluation.scores import Scores
from cellsel_core.geometry import Box, Region


def cells(text, height=4):
    return Cells.from_labels(np.array([[0 if letter == "." else int(letter) for letter in text]] * height))


def test_every_measure_on_a_worked_image():
    figures = evaluate(cells(".111....3322"), cells("1111....2222"), tolerance=1).figures()
    expected = {
        "true": 2,
        "found": 3,
        "matched": 2,
        "precision": 2 / 3,
        "recall": 1,
        "f_score": 0.8,
        "count_error": 0.5,
        "count_bias": 0.5,
        "dice": (6 / 7 + 2 / 3) / 2,
        "area_overlap": (3 / 4 + 1 / 2) / 2,
        "voi_split": (2 + 3 * np.log2(4 / 3) + 4) / 12,
        "voi_merge": (np.log2(5) + 4 * np.log2(5 / 4)) / 12,
        "ted_splits": 1,
        "ted": 1,
        "f1_iou_0.50": 0.4,
        "f1_iou_0.70": 0.4,
        "f1_iou_0.75": 0,
        "f1_iou_mean": 0.2,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


def test_touching_cells_do_not_shift_along_to_pair_a_miss_with_an_extra():
    truth = cells("1111222233334444.....")
    scores = evaluate(cells("...11112222333344444."), cells("1111222233334444....."), edit_distance=False)
    assert (scores.matched, scores.true) == (3, len(truth))
    assert scores.figures()["area_overlap"] == pytest.approx(0.6)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 12))
def test_the_sparse_matching_is_the_hungarian_one(seed, rows, columns):
    first, second = (np.random.default_rng([seed, n]).uniform(0, 20, (n, 2)) for n in (rows, columns))
    dense = np.linalg.norm(first[:, None] - second, axis=2)
    best = dense[linear_sum_assignment(np.where(dense <= 6, dense, 1e6))]
    pairs = pairs_within(first, second, 6)
    matched = dense[pairs][hungarian(pairs, dense[pairs])]
    assert len(matched) == (best <= 6).sum()
    assert matched.sum() == pytest.approx(best[best <= 6].sum(), abs=0.2)


def test_dots_match_the_cell_that_holds_them_or_a_centre_within_the_tolerance():
    found, dots = cells("1111111..22."), [(1.5, 0.0), (1.5, 1.0), (1.5, 11.0)]
    assert evaluate(found, dots) == Scores(true=3, found=2, matched=1, miscount=1)
    assert evaluate(dots, found) == Scores(true=2, found=3, matched=1, miscount=1)
    assert [evaluate(found, dots, tolerance=reach).matched for reach in (1, 1.5, 2)] == [0, 1, 2]
    assert evaluate(dots, dots, tolerance=0).matched == 3


def test_cells_outside_the_complete_area_do_not_count():
    left = [Region.from_box(Box(0, 0, 4, 6))]
    figures = evaluate(cells("111..222..33"), cells("111........."), complete=left).figures()
    assert (figures["found"], figures["f_score"], figures["ted"], figures["voi"]) == (1, 1, 0, 0)


@pytest.mark.parametrize("nothing", [cells("...."), []])
def test_an_empty_side_has_no_ratio_of_its_own(nothing):
    missed, invented = evaluate(nothing, cells(".11.")).figures(), evaluate(cells(".11."), nothing).figures()
    assert (missed["precision"], missed["recall"], missed["f_score"]) == (None, 0, 0)
    assert (invented["precision"], invented["recall"], invented["count_error"]) == (0, None, None)
    assert evaluate(cells("...."), nothing).figures()["f_score"] is None


def test_pooled_count_errors_do_not_cancel():
    one, two = cells("111....."), cells("111..222")
    figures = Scores.pooled(evaluate_each([Comparison(one, two), Comparison(two, one)])).figures()
    assert (figures["count_error"], figures["count_bias"], figures["f_score"]) == (2 / 3, 0, 2 / 3)
    assert (figures["ted_false_positives"], figures["ted_false_negatives"], figures["dice"]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("found", "truth", "tolerance", "cause"),
    [
        (cells("11"), cells("111"), None, "2 x 4 pixels.*3 x 4"),
        ([(0, 0)], [(0, 0)], None, "needs a tolerance"),
        (cells("11"), cells("11"), float("nan"), "0 or more"),
        (Cells((10**4, 10**4)), Cells((10**4, 10**4)), None, "up to 50,000,000"),
    ],
)
def test_what_cannot_be_compared_is_refused_by_name(found, truth, tolerance, cause):
    with pytest.raises(CellSelError, match=f"a.tif: .*{cause}"):
        evaluate_each([Comparison(found, truth, name="a.tif")], tolerance=tolerance)
