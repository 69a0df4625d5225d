"""What `cellsel run` prints when it has finished."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from cellsel_app.cli.terminal import note

if TYPE_CHECKING:
    from cellsel_core.results.experiment import Results


_MOST_PROBLEMS_SHOWN = 5


def print_summary(results: Results, out: Path, *, suggest_reports: bool) -> None:
    """Print the totals and any problems. Exits with status 1 if there was a problem."""
    from cellsel_core.results.counts import numbers_in
    from cellsel_core.results.plates.well_table import WellTable
    from cellsel_core.results.quality.count_warnings import summarise_warnings
    from cellsel_core.results.totals import total_in_words

    counts = [row["count"] for row in results.rows if isinstance(row["count"], int)]
    if counts:
        print(f"{total_in_words(results)}: {out}")
    if (wells := WellTable.of(results)).rows:
        print(wells.summary())
    cell_model = results.methods["models"][results.kinds[0]]
    if counts and cell_model and not cell_model["trained"] and cell_model["roles"]:
        print(f"{cell_model['roles']} To change that, give --nuclei CHANNEL or --nuclei none.")
    problems = list(dict.fromkeys(entry.problem for entry in results.failures))
    if len(problems) > _MOST_PROBLEMS_SHOWN + 1:
        more = f"{len(problems) - _MOST_PROBLEMS_SHOWN:,} more problems are in {out / 'counts.csv'}."
        problems[_MOST_PROBLEMS_SHOWN:] = [more]
    for each in (each for each in results.classes if each.is_counted):
        print(f"  {each.name}: {sum(numbers_in(results.rows, f'class_{each.name}')):,}")
    for name, (level, source) in results.thresholds.items() if counts else ():
        if level is not None:
            print(f"Positive for {name} above {level:.6g} ({source}).")
    problems += results.threshold_problems + results.gate_problems if counts else ()
    for kind in results.kinds[1:] if counts else ():
        if not any(row.get(f"{kind}_total") for row in results.rows):
            note(f"No spot of {kind} was found in any image: give --spot-size, or a model trained on a few.")
    if counts and suggest_reports:
        print(
            "Add --workbook or --report for an Excel workbook or an HTML report; finished images are reused."
        )
    if warnings := summarise_warnings(results.rows):
        print(warnings)
    for problem in problems:
        note(problem)
    if problems:
        raise typer.Exit(1)
