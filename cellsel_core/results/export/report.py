"""The HTML report: one self-contained file, which has no scripts and fetches nothing."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from datetime import datetime
from html import escape
from pathlib import Path

from cellsel_core.errors import CellSelError
from cellsel_core.files import Exporter
from cellsel_core.images import display
from cellsel_core.phrases import plural
from cellsel_core.progress import Progress, Reporter, part_of, silent
from cellsel_core.results.counts import Row, numbers_in
from cellsel_core.results.experiment import PlaneEntry, Results, header_of
from cellsel_core.results.export import overlays
from cellsel_core.results.export.contrast import Contrast
from cellsel_core.results.export.headings import format_value, heading, uninformative_columns
from cellsel_core.results.export.methods_text import FOR_A_PAPER, describe_methods
from cellsel_core.results.export.plots import default_plots
from cellsel_core.results.export.report_plate import plate_section
from cellsel_core.results.groups.summary import GroupSummary, agreement
from cellsel_core.results.plates.well_table import WellTable
from cellsel_core.results.quality import count_check_text
from cellsel_core.results.quality.count_check import CountCheck, count_check
from cellsel_core.results.quality.outliers import flagged_images
from cellsel_core.results.statistics.comparisons import comparison_rows
from cellsel_core.results.statistics.dose_response import curve_rows
from cellsel_core.results.totals import total_in_words

_MAX_PICTURES, _MAX_FLAGGED_PICTURES, _PICTURE_SIDE = 36, 24, 1600
_SITE_PICTURE_SIDE = 360
_MAX_ROWS = 2000
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2127; background: #fff; max-width: 1180px;
  margin: 2em auto; padding: 0 1.5em }
h1 { margin-bottom: .1em } h2 { margin-top: 1.8em; border-bottom: 1px solid #d8dde3 }
a { color: #0063a0 } nav a { margin-right: 1.2em } .note, figcaption span { color: #56606b }
.table { overflow: auto; margin: 1em 0 } .long { max-height: 40em }
table { border-collapse: collapse; font-size: 13.5px; font-variant-numeric: tabular-nums }
th, td { padding: .3em .7em; text-align: left; border-bottom: 1px solid #e6e9ed; vertical-align: top }
td:first-child, .long td { white-space: nowrap }
thead th { position: sticky; top: 0; background: #f1f4f7; vertical-align: bottom }
.number { text-align: right } .failed { background: #fdecea }
.grid { display: grid; grid-template-columns: repeat(auto-fill, minmax(340px, 1fr)); gap: 1.2em }
.wide { grid-template-columns: repeat(auto-fill, minmax(min(480px, 100%), 1fr)) }
figure { margin: 0; break-inside: avoid } figure img { width: 100%; display: block }
figcaption { overflow-wrap: anywhere } figcaption span { display: block; font-size: 13.5px }
figure input { position: absolute; opacity: 0 } label img { cursor: zoom-in }
figure:has(:checked) { grid-column: 1 / -1 } figure:has(:checked) img { cursor: zoom-out }
figure:has(:focus-visible) { outline: 2px solid #0063a0 }
.key { display: inline-block; width: .8em; height: .8em; border: 1px solid #333; margin: 0 .3em 0 .8em }
@media print { .long { max-height: none } nav { display: none } }
"""
_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def write_report(path: Path, results: Results, exporter: Exporter, report: Reporter = silent) -> None:
    with exporter.writing(path) as scratch, scratch.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(_page(results, report))


def _page(results: Results, report: Reporter) -> Iterator[str]:
    report(Progress("Writing the report", 0))
    reasons = flagged_images(results)
    pictured = _pictured(results, reasons)
    check, wells = count_check(results), WellTable.of(results)
    summary, title = GroupSummary.of(results), escape(results.methods.get("project") or _folder_name(results))
    sections = {
        **({"Plate": _plate(results, wells, reasons, part_of(report, 0, 0.3))} if wells.rows else {}),
        "Summary": _summary(results),
        **({"Statistics": _statistics(summary)} if len(summary.compared) > 1 else {}),
        "Check of the count": _check(check),
        "Worth a look": _flagged_images(results, reasons, pictured),
        "Counts": _counts(results),
        "Overlays": _overlays(results, reasons, pictured, report),
        "Methods": _methods(results),
    }
    counts = list(numbers_in(results.rows, "count"))
    failed = len(results.rows) - len(counts)
    yield f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}: CellSel report</title>'
    yield f'<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">'
    yield f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style><h1>{title}</h1>'
    yield f'<p class="note">CellSel report, {datetime.now().astimezone():%Y-%m-%d}</p>'
    yield f"<p>{total_in_words(results)}."
    yield (
        f" <b>{plural(failed, 'image')} failed</b>: see below. No figure counts a failure as 0.</p>"
        if failed
        else "</p>"
    )
    yield f"<p>{count_check_text.in_brief(check)}</p>" if check else ""
    yield "<nav>" + "".join(f'<a href="#part{i}">{title}</a>' for i, title in enumerate(sections)) + "</nav>"
    for index, (section, parts) in enumerate(sections.items()):
        yield f'\n<h2 id="part{index}">{section}</h2>\n'
        yield from parts
    yield "</html>\n"


def _plate(
    results: Results, wells: WellTable, reasons: dict[int, list[str]], report: Reporter
) -> Iterator[str]:
    contrast = Contrast.of(results)

    def figure_of(index: int, is_pictured: bool) -> str:
        side = _SITE_PICTURE_SIDE if is_pictured else 0
        return f"<figure>{''.join(_picture(results, index, reasons.get(index, []), contrast, side))}</figure>"

    yield from plate_section(wells, figure_of, report)
    idle = {"message", *uninformative_columns(wells.rows)}
    yield from _table(
        [{name: value for name, value in row.items() if name not in idle} for row in wells.rows]
    )


def _summary(results: Results) -> Iterator[str]:
    yield '<div class="grid">'
    for plot in default_plots(results):
        picture = _data_url("svg+xml", plot.rendered("svg", (4.2, 3.2), 150)[0])
        yield f'<figure><img alt="{escape(heading(plot.name))}" src="{picture}"></figure>'
    yield "</div>"
    rows = GroupSummary.of(results).conditions
    yield from _table([{"measure": None} | row | {"measure": heading(str(row["measure"]))} for row in rows])
    if row := agreement(results):
        yield "<h3>Against manual counts</h3>"
        yield from _table([row])


def _statistics(summary: GroupSummary) -> Iterator[str]:
    if summary.control is None:
        yield '<p class="note">No one condition is named like a control. Choose one to test the others.</p>'
    for title, rows in ("Against the control", comparison_rows(summary)), ("Doses", curve_rows(summary)):
        unused = {name for name in header_of(rows) if all(row[name] in (None, "") for row in rows)}
        unused |= {"t_statistic", "degrees_of_freedom"}
        rows = [{name: value for name, value in row.items() if name not in unused} for row in rows]
        if rows:
            yield f"<h3>{title}</h3>"
            yield from _table([row | {"measure": heading(str(row["measure"]))} for row in rows])


def _methods(results: Results) -> Iterator[str]:
    words = describe_methods(results)
    yield f"<p>{escape(words.pop(FOR_A_PAPER))}</p>"
    yield from _table([{"what": what, "how": how} for what, how in words.items()])


def _folder_name(results: Results) -> str:
    """The name of the folder that holds all the images."""
    entry = results.entries[0]
    return entry.path.parts[-1 - len(Path(entry.image).parts) :][0].strip("/\\") or "Results"


def _check(check: CountCheck | None) -> Iterator[str]:
    if check is None:
        yield "<p>The count has not been checked by eye on random patches.</p>"
        return
    whole = check.whole
    yield f"<p><b>{count_check_text.headline(whole)}.</b> {count_check_text.basis(whole)} "
    yield f"{count_check_text.waiting(check)}</p><p>{escape(count_check_text.verdict(check))}</p>"
    yield from _table(count_check_text.readable_rows(check))
    yield (
        '<p class="note">From patches that were drawn at random and checked by eye. The ranges are 95% '
        "confidence intervals. Precision is the share of the model's cells that are true, and recall the "
        "share of the true cells that it found, both before corrections by hand.</p>"
    )


def _flagged_images(
    results: Results, reasons: dict[int, list[str]], pictured: Sequence[int]
) -> Iterator[str]:
    if not reasons:
        yield "<p>No image stands out by its look, its magnification or its share of doubtful cells.</p>"
        return
    yield '<div class="table"><table>'
    for index, words in reasons.items():
        name = escape(_title(results.entries[index]))
        link = f'<a href="#image{index}">{name}</a>' if index in pictured else name
        yield f"<tr{_row_class(results.rows[index])}><td>{link}</td><td>{escape(' '.join(words))}</td></tr>"
    yield "</table></div>"


def _counts(results: Results) -> Iterator[str]:
    for rows in filter(None, (results.rows, results.region_rows)):
        idle = {"message", *uninformative_columns(rows)}
        yield "" if rows is results.rows else "<h3>In each region</h3>"
        yield from _table([{name: value for name, value in row.items() if name not in idle} for row in rows])


def _pictured(results: Results, reasons: dict[int, list[str]]) -> list[int]:
    """The indices of the images to show: flagged ones first, then others spread through the run."""
    flagged = [index for index in reasons if results.entries[index].record][:_MAX_FLAGGED_PICTURES]
    others = [index for index, entry in enumerate(results.entries) if entry.record and index not in flagged]
    room = min(len(others), _MAX_PICTURES - len(flagged))
    return flagged + [others[number * len(others) // room] for number in range(room)]


def _overlays(
    results: Results, reasons: dict[int, list[str]], pictured: Sequence[int], report: Reporter
) -> Iterator[str]:
    contrast = Contrast.of(results)
    keys = {"the model's": contrast.outline.hex, "the user's": display.USER_CELL}
    keys |= {"spots": overlays.SPOT_COLOUR} if results.kinds[1:] else {}
    keys |= {"regions": display.REGION, "excluded": display.EXCLUDED} if results.region_rows else {}
    total = sum(entry.record is not None for entry in results.entries)
    yield '<p class="note">' + (f"{len(pictured)} of the {total:,} images. " if len(pictured) < total else "")
    yield "Click one to enlarge it. All have the same contrast. Numbers are those of cells.csv."
    yield "".join(f'<i class="key" style="background:{colour}"></i>{name}' for name, colour in keys.items())
    yield '</p><div class="grid wide">'
    for done, index in enumerate(pictured):
        report(Progress("Writing the report", 0.3 + 0.7 * done / len(pictured)))
        yield f'<figure id="image{index}">'
        yield from _picture(results, index, reasons.get(index, []), contrast, _PICTURE_SIDE)
        yield "</figure>\n"
    yield "</div>"


def _picture(results: Results, index: int, notes: list[str], contrast: Contrast, side: int) -> Iterator[str]:
    """An overlay of at most `side` pixels, or none for 0, and its caption."""
    entry, count = results.entries[index], next(numbers_in([results.rows[index]], "count"), None)
    title = escape(_title(entry))
    if side and entry.record:
        try:
            with entry.opened() as plane:
                positives = overlays.positives_of(results, entry)
                picture = overlays.overlay(plane, entry.record, contrast, positives, side)
            source = _data_url("jpeg", picture)
            yield f'<label><input type="checkbox"><img alt="{title}" src="{source}"></label>'
        except CellSelError as error:
            notes = [*notes, entry.shareable(str(error))]
    yield f"<figcaption>{title}: {'failed' if count is None else plural(count, 'cell')}"
    yield f"<span>{escape(' '.join(notes))}</span></figcaption>"


def _table(rows: Sequence[Row]) -> Iterator[str]:
    header = header_of(rows)
    styles = {name: ' class="number"' * any(True for _ in numbers_in(rows, name)) for name in header}
    yield f'<div class="table{" long" * ("image" in header or "well" in header)}"><table><thead><tr>'
    yield "".join(f"<th{styles[name]}>{escape(heading(name))}</th>" for name in header) + "</tr></thead>\n"
    for row in rows[:_MAX_ROWS]:
        cells = "".join(f"<td{styles[name]}>{escape(format_value(row.get(name)))}</td>" for name in header)
        yield f"<tr{_row_class(row)}>{cells}</tr>\n"
    yield "</table></div>"
    if len(rows) > _MAX_ROWS:
        yield f'<p class="note">The first {_MAX_ROWS:,} of {len(rows):,} rows; the CSV files have all.</p>'


def _title(entry: PlaneEntry) -> str:
    place = entry.place()
    series = [entry.series_title] if entry.series_name or place.get("series", 1) != 1 else []
    axes = (f"{axis} {place[axis]}" for axis in ("t", "z") if place.get(axis, 1) != 1)
    return ", ".join([entry.image, *series, *axes])


def _row_class(row: Row) -> str:
    return ' class="failed"' * (row.get("status", "ok") != "ok")


def _data_url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(data).decode()}"
