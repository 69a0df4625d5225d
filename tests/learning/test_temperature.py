import numpy as np

from cellsel_core.segmentation.learning.temperature import fit_temperature
from cellsel_core.segmentation.selection.dynamic import select_best
from small_forests import forest_of, sample_of

COUNT = 60


def temperature_with(true_cells):
    """Regions that score 4, each with a part of 60% that scores 2. The first regions are cells."""
    regions, places = np.divmod(np.arange(10 * COUNT), 10)
    pixels = np.where(places < 6, regions, regions + COUNT)
    forest = forest_of([*range(COUNT, 2 * COUNT), *[-1] * COUNT], pixels)
    sample = sample_of(forest, (regions + 1) * (regions < true_cells))
    return fit_temperature([sample], [np.repeat([2.0, 4.0], COUNT)], select_best, 1.0, 3.0)


def test_beaten_parts_of_right_cells_cast_no_doubt_on_them():
    assert 0.6 < temperature_with(COUNT) < 1.1


def test_wrong_cells_lower_the_confidence():
    assert temperature_with(COUNT // 2) > 2
