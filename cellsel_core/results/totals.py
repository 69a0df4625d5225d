"""A run's count in one phrase, for the window, the terminal and the report."""

from cellsel_core.phrases import plural
from cellsel_core.results.experiment import Results
from cellsel_core.results.lineages.time_series import time_series_of


def total_in_words(results: Results, noun: str = "image") -> str:
    """A movie's frames show the same cells again, so their sum is no count of cells."""
    counts = {at: row["count"] for at, row in enumerate(results.rows) if isinstance(row["count"], int)}
    in_movies = {at for movie in time_series_of(results) for at in movie.entries.values()}
    if not counts or counts.keys() - in_movies:
        return f"{plural(sum(counts.values()), 'cell')} in {plural(len(counts), noun)}"
    least, most = min(counts.values()), max(counts.values())
    return f"{f'{least:,} to ' * (least < most)}{plural(most, 'cell')} in each of {len(counts):,} frames"
