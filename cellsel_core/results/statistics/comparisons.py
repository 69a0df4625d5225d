"""Each condition's difference from the control. The unit is the replicate, never the cell."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cellsel_core.results.counts import Row
from cellsel_core.results.groups.summary import GroupSummary
from cellsel_core.results.statistics.controls import zero_dose_of
from cellsel_core.results.statistics.doses import doses_in

MIN_REPLICATES = 3
WELCH, PAIRED = "Welch's t-test", "paired t-test"
UNNAMED = "no replicates are named, and images of one sample are not independent"


class MeanDifference(NamedTuple):
    """A mean less the control's, with its 95% interval and two-sided test; `note` says why there is none."""

    n: int
    control_n: int
    difference: float | None = None
    ci95_low: float | None = None
    ci95_high: float | None = None
    p_adjusted: float | None = None
    p_value: float | None = None
    test: str = ""
    t_statistic: float | None = None
    degrees_of_freedom: float | None = None
    note: str = ""


def difference_of(
    treated: Mapping[str, float], control: Mapping[str, float], *, paired: bool = False
) -> MeanDifference:
    """Test the difference between two conditions.

    Parameters
    ----------
    treated, control : mapping of str to float
        One value for each replicate, by its name.
    paired : bool
        Whether replicates of one name belong together. Those with no partner are then left out, unless none
        has one.

    Returns
    -------
    MeanDifference
        By a paired t-test, or else Welch's. It has no p-value with fewer than three replicates on a side.

    Examples
    --------
    >>> difference_of({"a": 5, "b": 7, "c": 9}, {"a": 1, "b": 2, "c": 3}, paired=True).difference
    5.0
    """
    shared = [name for name in treated if paired and name in control]
    first, second = (np.array([each[name] for name in shared or each], float) for each in (treated, control))
    if not (len(first) and len(second)):
        return MeanDifference(len(first), len(second), note="nothing was measured")
    found = MeanDifference(len(first), len(second), float(first.mean() - second.mean()))
    if min(len(first), len(second)) < MIN_REPLICATES:
        return found._replace(note=f"fewer than {MIN_REPLICATES} {'pairs' if shared else 'replicates'}")
    spread = np.ptp(first - second) if shared else np.ptp(first) + np.ptp(second)
    if spread <= 1e-9 * max(np.abs(first).max(), np.abs(second).max()):
        return found._replace(note="the replicates do not vary")
    from scipy import stats

    # SciPy warns of lost precision if one side is constant, unless that constant is 0.
    centre = min(first, second, key=np.ptp)[0]
    first, second = first - centre, second - centre
    test = stats.ttest_rel(first, second) if shared else stats.ttest_ind(first, second, equal_var=False)
    low, high = map(float, test.confidence_interval(0.95))
    unpaired = len(treated) + len(control) - 2 * len(shared) if shared else 0
    return found._replace(
        ci95_low=low,
        ci95_high=high,
        p_value=float(test.pvalue),
        test=PAIRED if shared else WELCH,
        t_statistic=float(test.statistic),
        degrees_of_freedom=float(test.df),
        note=f"{unpaired} with no partner left out" if unpaired else "",
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values for several comparisons, by Holm's (1979) step-down method."""
    order, adjusted = np.argsort(p_values), np.zeros(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(1.0, float(value)) for value in adjusted]


def comparison_rows(summary: GroupSummary, measures: Sequence[str] = ()) -> list[Row]:
    """The rows of comparisons.csv: each group against the control's of the same region and time point.

    The adjustment covers all comparisons of one measure. With no common control, each dose is compared with
    its own series' zero.
    """
    names, controls = summary.compared, {}
    doses = doses_in(names)
    for name in names:
        dose = doses.get(name)
        controls[name] = summary.control or (dose and zero_dose_of(dose.series, names, None))
    pairs = [
        (group, other)
        for group in summary.groups
        if (other := (("condition", controls.get(str(group[0][1]))), *group[1:])) in summary.groups
        if other != group
    ]
    rows: list[Row] = []
    first = dict.fromkeys(("difference", "ci95_low", "ci95_high", "p_adjusted"))
    for measure in measures or summary.measures:
        family: list[dict[str, Any]] = []
        for group, other in pairs:
            values = summary.values(group, measure), summary.values(other, measure)
            found = difference_of(*values, paired=summary.is_paired)
            if summary.unnamed & {group, other}:
                found = MeanDifference(*found[:3], note=UNNAMED)
            family.append(
                {"measure": measure} | dict(group) | first | {"control": other[0][1]} | found._asdict()
            )
        tested = [row for row in family if row["p_value"] is not None]
        for row, adjusted in zip(tested, holm([row["p_value"] for row in tested]), strict=True):
            row["p_adjusted"] = adjusted
        rows += family
    return rows
