"""The checks by name, and running them so that one's failure does not hide the rest."""

import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cellsel_app.self_test import experiments, files, finding, manual, window
from cellsel_app.self_test.sample_data import SampleData
from cellsel_core.errors import CellSelError
from cellsel_core.segmentation.methods.catalogue import METHODS

SelfCheck = Callable[[SampleData], str]
"""Says what it saw, or raises."""

CHECKS: dict[str, SelfCheck] = {
    "readers": files.read_each_format,
    "rois": files.round_trip_rois,
    "zarr": files.round_trip_zarr,
    "bridge": files.load_bridge,
    "lp": finding.solve_lp,
    "qp": finding.solve_qp,
    **{method: partial(finding.train_and_find, method) for method in METHODS},
    "batch": finding.run_in_parallel,
    "plate": experiments.count_plate,
    "slide": experiments.count_slide,
    "classes": experiments.classify_cells,
    "tracks": experiments.track_movie,
    "volume": experiments.count_volume,
    "manual": manual.read_manual,
    "window": window.open_and_find,
}


class CheckOutcome(NamedTuple):
    name: str
    has_passed: bool
    detail: str


def chosen_checks(names: Sequence[str]) -> dict[str, SelfCheck]:
    for name in names:
        if name not in CHECKS:
            raise CellSelError(f"There is no check '{name}'; the checks are {', '.join(CHECKS)}.")
    return {name: CHECKS[name] for name in names or CHECKS}


def outcomes(checks: Mapping[str, SelfCheck], folder: Path) -> Iterator[CheckOutcome]:
    try:
        sample = SampleData.create_in(folder)
    except OSError as error:
        raise CellSelError(f"{folder} could not be written: {error.strerror}.") from error
    for name, check in checks.items():
        try:
            outcome = CheckOutcome(name, True, check(sample))
        except CellSelError as error:
            outcome = CheckOutcome(name, False, str(error))
        except Exception:
            outcome = CheckOutcome(name, False, traceback.format_exc())
        yield outcome
