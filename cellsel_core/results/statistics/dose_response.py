"""Four-parameter logistic curves through the replicates of each series of doses."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cellsel_core.arrays import Array
from cellsel_core.results.counts import Row
from cellsel_core.results.groups.summary import Group, GroupSummary
from cellsel_core.results.statistics.comparisons import UNNAMED
from cellsel_core.results.statistics.controls import zero_dose_of
from cellsel_core.results.statistics.doses import LOGARITHMS, MIN_DOSES, Dose, doses_in, logarithms_in

_FLAT = "no clear response to the dose"
_HILL_SLOPES = 0.1, 10.0


class Curve(NamedTuple):
    """`at_zero` and `at_maximum` are the plateaus. `note` says why a value is missing."""

    ec50: float | None = None
    ci95_low: float | None = None
    ci95_high: float | None = None
    hill_slope: float | None = None
    at_zero: float | None = None
    at_maximum: float | None = None
    r_squared: float | None = None
    note: str = ""

    def at(self, doses: Array) -> Array:
        """The responses on a curve that has an EC50."""
        start, end, ec50, hill = np.array([self.at_zero, self.at_maximum, self.ec50, self.hill_slope], float)
        return _logistic(doses, start, end, np.log(ec50), abs(hill))


class DoseSeries(NamedTuple):
    """One compound's replicates. `place` is their region and time point; `entries` lead to their images."""

    name: str
    place: Group
    unit: str
    doses: Array
    values: Array
    entries: list[int]
    has_replicates: bool
    note: str

    def curve(self) -> Curve:
        curve = fit_curve(self.doses, self.values)
        if not self.has_replicates and curve.ci95_low is not None:
            curve = curve._replace(ci95_low=None, ci95_high=None, note=UNNAMED)
        return curve._replace(note="; ".join(filter(None, (curve.note, self.note))))


def fit_curve(doses: ArrayLike, responses: ArrayLike) -> Curve:
    """Fit a four-parameter logistic curve by least squares.

    Parameters
    ----------
    doses, responses : array_like of shape (n,)
        One of each for every replicate. A dose may be 0.

    Returns
    -------
    Curve
        Its EC50 is the dose halfway between the plateaus, with a 95% interval from the standard error of its
        logarithm. There is none if the curve fits no better than a constant (F-test at 0.05), or if the
        halfway point lies beyond the doses. The Hill slope is negative for a falling curve.

    Examples
    --------
    >>> round(fit_curve([0, 1, 3, 10, 30, 100], [0, 9.1, 23.1, 50, 75, 90.9]).ec50)
    10
    """
    from scipy import optimize, stats

    x, y = np.asarray(doses, float), np.asarray(responses, float)
    if len(np.unique(x)) < MIN_DOSES:
        return Curve(note=f"fewer than {MIN_DOSES} doses")
    if np.ptp(y) <= 1e-9 * np.abs(y).max():
        return Curve(note=_FLAT)
    mean, scale, (least, most) = y.mean(), y.std(), np.log([x[x > 0].min(), x.max()])
    y, freedom = (y - mean) / scale, len(y) - 4

    def is_flat(squares: float) -> bool:
        return bool(stats.f.sf((len(y) - squares) / 3 / (max(squares, 1e-20) / freedom), 3, freedom) > 0.05)

    # Fitting noise is slow, and no curve fits better than the best steps that only rise or only fall.
    _, level, counts = np.unique(x, return_inverse=True, return_counts=True)
    means = np.bincount(level, y) / counts
    steps = (optimize.isotonic_regression(means, weights=counts, increasing=up).x for up in (True, False))
    if is_flat(min(np.square(each[level] - y).sum() for each in steps)):
        return Curve(note=_FLAT)
    plateaus = means[0], means[-1]
    bounds = [-np.inf, -np.inf, least - 7, _HILL_SLOPES[0]], [np.inf, np.inf, most + 7, _HILL_SLOPES[1]]
    fits = (
        optimize.least_squares(lambda p: _logistic(x, *p) - y, [*plateaus, start, 1], bounds=bounds)
        for start in np.linspace(least, most, 5)[1:-1]
    )
    fit = min(fits, key=lambda each: each.cost)
    (start, end, log_ec50, hill), squares = fit.x, max(2 * fit.cost, 1e-20)
    if is_flat(squares):
        return Curve(note=_FLAT)
    if not least <= log_ec50 <= most:
        return Curve(note=f"the EC50 lies {'above' if log_ec50 > most else 'below'} the doses tested")
    _, singular, directions = np.linalg.svd(fit.jac, full_matrices=False)
    error = np.linalg.norm(directions[:, 2] / np.maximum(singular, 1e-12)) * np.sqrt(squares / freedom)
    reach = stats.t.ppf(0.975, freedom) * error
    curve = Curve(
        float(np.exp(log_ec50)),
        hill_slope=float(np.copysign(hill, end - start)),
        at_zero=float(mean + scale * start),
        at_maximum=float(mean + scale * end),
        r_squared=float(1 - squares / len(y)),
    )
    if 2 * reach > most - least or hill > 0.99 * _HILL_SLOPES[1]:
        return curve._replace(note="only a rough EC50: the doses miss the slope or a plateau")
    return curve._replace(ci95_low=float(np.exp(log_ec50 - reach)), ci95_high=float(np.exp(log_ec50 + reach)))


def dose_series(summary: GroupSummary, measure: str) -> Iterator[DoseSeries]:
    """Each compound that has enough doses for a curve, in each region and at each time point."""
    by_series: dict[tuple[str, str], dict[str, Dose]] = defaultdict(dict)
    for name, dose in doses_in(summary.compared).items():
        if dose.amount:
            by_series[dose.series, dose.base][name] = dose
    for (series, base), doses in by_series.items():
        (unit, size), _ = Counter((dose.unit, dose.unit_size) for dose in doses.values()).most_common(1)[0]
        amounts = {name: dose.amount / size for name, dose in doses.items()}
        # Groups that are merely numbered 1, 2, 3 are no doses.
        is_numbering = not base and set(amounts.values()) == set(range(1, len(amounts) + 1))
        if zero := zero_dose_of(series, summary.compared, summary.control):
            amounts[zero] = 0
        if is_numbering or len(set(amounts.values())) < MIN_DOSES:
            continue
        note = max(dose.note for dose in doses.values())
        groups = [group for group in summary.groups if group[0][1] in amounts]
        for place in dict.fromkeys(group[1:] for group in groups):
            here = [group for group in groups if group[1:] == place]
            points = [
                (amounts[str(group[0][1])], value, entries[0])
                for group in here
                for row, entries in zip(summary.groups[group], summary.entries[group], strict=True)
                if isinstance(value := row.get(measure), int | float)
            ]
            x, y, first = np.array(points, float).reshape(-1, 3).T
            has_replicates = summary.unnamed.isdisjoint(here)
            yield DoseSeries(series, place, unit, x, y, first.astype(int).tolist(), has_replicates, note)


def curve_rows(summary: GroupSummary) -> list[Row]:
    """The rows of dose_response.csv: one for each measure and series of doses, or one that says why not."""
    rows: list[Row] = [
        {"measure": measure, "compound": series.name}
        | dict(series.place)
        | {"ec50": None, "dose_unit": series.unit}
        | series.curve()._asdict()
        | {"n": len(series.values)}
        for measure in summary.measures
        for series in dose_series(summary, measure)
    ]
    doubted = {dose[1:3] for dose in doses_in(summary.compared).values() if dose.note and dose.amount}
    notes = [LOGARITHMS] * (len(logarithms_in(summary.compared)) >= MIN_DOSES - 1)
    if not rows and len(doubted) >= MIN_DOSES - 1:
        note = max(dose.note for dose in doses_in(summary.compared).values())
        notes.append(f"fewer than {MIN_DOSES} doses with all else alike; {note}")
    blank = dict.fromkeys(
        rows[0] if rows else ("measure", "compound", "ec50", "dose_unit", *Curve._fields, "n")
    )
    return rows + [blank | {"measure": summary.measures[0], "note": note} for note in notes]


def _logistic(doses: Array, start: float, end: float, log_ec50: float, hill: float) -> Array:
    # A dose of 0 is far enough to the left to lie on the plateau.
    rise = np.tanh(hill * (np.log(np.maximum(doses, 1e-300)) - log_ec50) / 2)
    return np.asarray(start + (end - start) * (1 + rise) / 2)
