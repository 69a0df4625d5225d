"""The images that deserve a look before their numbers are believed."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cellsel_core.results.experiment import Entry, Results

DOUBTFUL_CONFIDENCE = 0.6
_DOUBTFUL_SHARE = 0.25
_SATURATED_SHARE = 0.2
_FEWEST_CELLS = 5
_SIZE_RATIO = 1.5
_LEVEL_RATIO = 3.0


class _Look(NamedTuple):
    cells: int
    doubtful: int
    saturated: int
    size_ratio: float | None
    pixel_um: float | None
    levels: Sequence[float] | None


def reasons_to_look(results: Results) -> dict[int, list[str]]:
    """By the index of its entry, each plane that has a reason. Those with the most come first."""
    looks = {index: look for index, entry in enumerate(results.entries) if (look := _look(entry))}
    model = results.methods.get("models", {}).get(results.kinds[0]) or {}
    usual, source = np.array(model.get("training_levels") or [], float), "the training images"
    if not len(usual) and (levels := [look.levels for look in looks.values() if look.levels and look.cells]):
        usual, source = np.percentile(levels, [25, 75], axis=0, method="nearest"), "most of the images"
    pixels = sorted(look.pixel_um for look in looks.values() if look.pixel_um)
    pixel_um = model.get("pixel_size_um") or (pixels[len(pixels) // 2] if pixels else None)
    reasons = {}
    for index, entry in enumerate(results.entries):
        found = [entry.shareable(entry.problem)] if entry.problem else []
        if look := looks.get(index):
            found += _magnification(look, pixel_um)
            found += _unlike(look.levels, usual, source) if look.levels and len(usual) and look.cells else []
            found += _cells(look, entry.manual_count)
        if found:
            reasons[index] = found
    return dict(
        sorted(reasons.items(), key=lambda item: (not results.entries[item[0]].problem, -len(item[1])))
    )


def _look(entry: Entry) -> _Look | None:
    if entry.record is None:
        return None
    origin, measured = entry.record.origin(), entry.record.measured()
    cells, pixel = measured.cells, measured.facts.pixel_size_um
    return _Look(
        len(cells["cell"]),
        int((cells["confidence"] < DOUBTFUL_CONFIDENCE).sum()),
        int(cells["saturated"].sum()),
        origin.found_size_px / origin.expected_size_px
        if origin and origin.found_size_px and origin.expected_size_px
        else None,
        math.sqrt(math.prod(pixel)) if pixel else None,
        origin.levels if origin else None,
    )


def _magnification(look: _Look, usual_um: float | None) -> Iterator[str]:
    if look.pixel_um and usual_um and not 0.9 < look.pixel_um / usual_um < 1.1:
        yield f"Another magnification: its pixels are {look.pixel_um:.3g} µm, not {usual_um:.3g}."
    if (
        look.size_ratio
        and look.cells >= _FEWEST_CELLS
        and not 1 / _SIZE_RATIO < look.size_ratio < _SIZE_RATIO
    ):
        yield f"Perhaps another magnification: its cells are {look.size_ratio:.2g} times the expected width."


def _unlike(levels: Sequence[float], usual: np.typing.NDArray[np.float64], source: str) -> Iterator[str]:
    zero, spread, noise = levels
    zeros, spreads, noises = usual.T
    words = []
    if not spreads.min() / _LEVEL_RATIO <= spread <= spreads.max() * _LEVEL_RATIO:
        words.append(f"much {'less' if spread < spreads.min() else 'more'} contrast")
    if noise > max(noises.max() * _LEVEL_RATIO, 0.02):
        words.append("much more noise")
    if not zeros.min() - spreads.max() <= zero <= zeros.max() + spreads.max():
        words.append(f"a much {'darker' if zero < zeros.min() else 'brighter'} background")
    if words:
        yield f"Unlike {source}: {', '.join(words)}."


def _cells(look: _Look, manual_count: float | None) -> Iterator[str]:
    if not look.cells:
        yield "No cells were counted."
    if look.doubtful > max(2, _DOUBTFUL_SHARE * look.cells):
        yield f"{look.doubtful} of its {look.cells} cells are doubtful."
    if look.saturated > max(2, _SATURATED_SHARE * look.cells):
        yield f"{look.saturated} of its {look.cells} cells are saturated."
    if manual_count is not None and abs(look.cells - manual_count) > max(3, 0.2 * manual_count):
        yield f"It has {look.cells} cells against {manual_count:g} counted by hand."
