"""How the results were made, in words for a methods section."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from cellsel_core.classification.classifier import LEAST_EXAMPLES
from cellsel_core.phrases import joined_with_and, plural
from cellsel_core.results.counts import numbers_in
from cellsel_core.results.experiment import Results
from cellsel_core.results.export.headings import format_value
from cellsel_core.results.groups.summary import GroupSummary
from cellsel_core.results.lineages.time_series import time_series_of
from cellsel_core.results.quality.count_check import count_check
from cellsel_core.results.quality.count_check_text import BIAS, for_methods, percentages
from cellsel_core.results.settings import EDGE_RULES, Size
from cellsel_core.results.stains import stains_in_use, vector_of
from cellsel_core.results.statistics.comparisons import comparison_rows
from cellsel_core.results.statistics.dose_response import dose_series

FOR_A_PAPER = "For a paper"
_METHOD_PAPERS = {
    "semisupervised": "Ramesh N, Liu T, Tasdizen T (2017). Cell detection using extremal regions in a "
    "semisupervised learning framework. Journal of Healthcare Engineering 2017, 4080874. "
    "doi:10.1155/2017/4080874",
    "topological": "Funke J, Hamprecht FA, Zhang C (2015). Learning to segment: training hierarchical "
    "segmentation under a topological loss. MICCAI.",
}
"""The default method chooses among nested candidates as both of these do."""


def describe_methods(results: Results) -> dict[str, str]:
    """The methods as a short text under each heading, for the report and the workbook."""
    settings, methods = results.settings, results.methods
    words = {FOR_A_PAPER: methods_paragraph(results), "Software": f"CellSel {methods.get('version', '')}"}
    words |= {f"Model for {kind}": _model(model) for kind, model in methods.get("models", {}).items()}
    choices = {
        f"{name} {value}": None
        for reading in methods.get("readings", ())
        for name, value in reading.items()
        if value is not None
    }
    words["Images"] = "read with " + ", ".join(choices) if choices else "read as saved"
    # Imported outlines may have been corrected elsewhere, so "none" could be false.
    if corrected := sum(bool(row.get("corrected")) for row in results.rows):
        words["Corrections by hand"] = f"in {corrected} of {len(results.rows)} images"
    elif all(methods.get("models", {}).values()):
        words["Corrections by hand"] = "none"
    words["Cells on the image's edge"] = EDGE_RULES[settings.edge]
    if settings.grow and settings.grow.value:
        width = _length(Size(abs(settings.grow.value), settings.grow.unit))
        words["Outlines"] = (
            f"grown by {width}, without overlap" if settings.grow.value > 0 else f"shrunk by {width}"
        )
    for what, limits in settings.size_limits.items():
        for end, size in zip(("Least", "Greatest"), limits, strict=True):
            if size:
                words[f"{end} {what}"] = _size(size, what)
    if results.region_rows:
        words["Regions"] = "a cell belongs to the regions that hold its centre"
    areas = (entry.record.extent()[1] for entry in results.entries if entry.record)
    if zoned := sum(any(area.excluded for area in each) for each in areas):
        words["Exclusion zones"] = (
            f"in {zoned} of {len(results.rows)} images; their area, and the cells whose centre lies in one, "
            "are left out"
        )
    if examples := results.model.get("class_examples"):
        words["Classes"] = (
            "by kernel ridge regression on size, shape, stain, pattern and neighbours, from these numbers of "
            f"examples: {', '.join(f'{name} {count}' for name, count in examples.items())}"
        )
    if left_out := [each.name for each in results.classes if not each.is_counted]:
        words["Classes left out of the count"] = ", ".join(left_out)
    for marker in settings.markers:
        level, source = results.thresholds[marker.name]
        where = (
            f"a ring of {_length(settings.ring_width)} around the cell"
            if marker.in_ring
            else f"the {marker.compartment or 'cell'}"
        )
        net = ", less the image's background," if settings.subtract_background else ""
        words[f"Positive for {marker.name}"] = (
            f"not decided, since {source}"
            if level is None
            else f"the mean in {where}{net} is above {level:.6g} in every image ({source})"
        )
    if check := count_check(results):
        words["Check of the count"] = for_methods(check)
    for number, citation in enumerate(citations(results), start=1):
        words[f"Citation {number}"] = citation
    return words


def methods_paragraph(results: Results) -> str:
    """The methods as sentences that can go into a paper."""
    parts = (
        _on_finding,
        _on_filters,
        _on_classes,
        _on_compartments,
        _on_stains,
        _on_markers,
        _on_time,
        _on_check,
        _on_statistics,
    )
    return " ".join(sentence for part in parts for sentence in part(results))


def _on_finding(results: Results) -> Iterator[str]:
    software, model = f"CellSel {results.methods.get('version', '')}".strip(), results.model
    images = sum(entry.record is not None for entry in results.entries)
    where = plural(images, "image")
    if any(entry.place().get("z") == "3d" for entry in results.entries):
        where += " in three dimensions"
    if not model:
        yield f"Cell outlines in {where} were imported into {software} and measured."
    else:
        channels = f" ({joined_with_and(map(_channel, model['channels']))})" if model["channels"] else ""
        how = f"a model trained on {model['marked_cells']} manually marked cells"
        how = how if model["trained"] else "its pretrained model"
        yield f"Cells were segmented in {where}{channels} with {software}, using {how}."
    if corrected := sum(bool(row.get("corrected")) for row in results.rows):
        yield f"Outlines were corrected by hand in {corrected:,} of these images."


def _on_time(results: Results) -> Iterator[str]:
    if results.movies:
        yield (
            "Cells were linked through time and divisions by integer programming. Speeds were corrected for "
            "the drift common to all cells, and cycle times taken from cells seen from birth to division."
        )
    if time_series_of(results):
        yield "Doubling times were obtained by linear regression of the logarithm of the count on time."


def _on_filters(results: Results) -> Iterator[str]:
    settings = results.settings
    if (grow := settings.grow) and grow.value:
        verb = "expanded" if grow.value > 0 else "eroded"
        yield f"Outlines were {verb} by {_length(Size(abs(grow.value), grow.unit))}."
    if sizes := [
        f"{word} than {_size(size, what)}"
        for what, limits in settings.size_limits.items()
        for word, size in zip(("smaller", "larger"), limits, strict=True)
        if size
    ]:
        yield f"Objects {' or '.join(sizes)} were excluded."
    yield f"Cells touching the image border were {EDGE_RULES[settings.edge].replace('dropped', 'excluded')}."
    if results.region_rows:
        yield "Cells were counted within drawn regions, to which they were assigned by their centres."
    if results.has_glass:
        yield "Tissue was detected automatically, and empty glass was left out of the counted area."


def _on_classes(results: Results) -> Iterator[str]:
    if examples := results.model.get("class_examples"):
        classes = joined_with_and(f"'{name}'" for name in examples)
        total = sum(examples.values())
        yield f"Cells were assigned to the classes {classes} by a classifier trained on {total:,} examples."
        if results.model.get("class_problem"):
            few = joined_with_and(f"'{name}'" for name, count in examples.items() if count < LEAST_EXAMPLES)
            yield f"Cells were given {few or classes} only by hand, with too few examples to learn from."
        if check := results.model.get("class_check"):
            right, scored = np.trace(check["counts"]), np.sum(check["counts"])
            held_out = "whole images" if check["by_image"] else "cells of the same images"
            yield (
                f"In cross-validation with {held_out} held out, {right:,} of {scored:,} examples "
                f"({right / scored:.0%}) were classified correctly."
            )
    if left_out := [f"'{each.name}'" for each in results.classes if not each.is_counted]:
        yield f"Cells classed as {joined_with_and(left_out)} were not counted."


def _on_compartments(results: Results) -> Iterator[str]:
    if not (parts := results.settings.compartments):
        return
    if parts.nuclei:
        yield "Nuclei were segmented separately, and assigned to the cell that held their centre."
    else:
        within = f", within the area stained for {_channel(parts.cell_channel)}" if parts.cell_channel else ""
        yield f"Nuclei were expanded into cells by up to {_length(parts.reach)} without overlap{within}."
    yield (
        "The cytoplasm was the cell less its nucleus, and the membrane its outermost "
        f"{_length(parts.membrane)}."
    )


def _on_stains(results: Results) -> Iterator[str]:
    if results.has_stains:
        white = results.settings.white or (255, 255, 255)
        vectors = {stain.name: np.array(vector_of(stain, white)) for stain in stains_in_use(results.settings)}
        stains = (
            f"{name} ({', '.join(f'{part:.3f}' for part in vector / np.linalg.norm(vector))})"
            for name, vector in vectors.items()
        )
        yield (
            "Stains were measured in optical density after colour deconvolution (Ruifrok and Johnston, "
            f"2001), with the vectors {joined_with_and(stains)} "
            f"and a white of {', '.join(f'{x:g}' for x in white)}."
        )


def _on_markers(results: Results) -> Iterator[str]:
    settings = results.settings
    stains = {stain.name.casefold() for stain in stains_in_use(settings)}
    for marker in settings.markers:
        level, source = results.thresholds[marker.name]
        if level is None:
            continue
        channel = _channel(marker.channel)
        where = f" in a surrounding ring of {_length(settings.ring_width)}" * marker.in_ring
        where += f" in the {marker.compartment}" if marker.compartment else ""
        net = ", after subtraction of the image's background," * settings.subtract_background
        is_stain = results.has_stains and marker.channel.casefold() in stains
        quantity = "optical density" if is_stain else "intensity"
        how = "set manually" if marker.threshold is not None else source
        yield (
            f"Cells were scored as positive for {channel} if their mean {quantity}{where}{net} exceeded "
            f"{format_value(float(level))}, one threshold for all images ({how})."
        )
        if marker.grades:
            second, third = (format_value(float(each)) for each in marker.grades)
            yield (
                f"They were graded 2+ above {second} and 3+ above {third}, and the H-score was the sum of "
                "the percentages of cells in each grade times that grade."
            )


def _on_check(results: Results) -> Iterator[str]:
    if (check := count_check(results)) and (shares := percentages(check.whole)):
        figures = (
            f"{'count bias' if name == BIAS else name.lower()} was {value} (95% CI {limits})"
            for name, (value, limits) in shares.items()
        )
        patches = check.whole.patches
        yield f"In {patches:,} randomly sampled patches checked by eye, {joined_with_and(figures)}."


def _on_statistics(results: Results) -> Iterator[str]:
    summary = GroupSummary.of(results)
    # A replicate that failed adds to no n, and one with no cells not to that of a percentage.
    sizes = [size for size in numbers_in(summary.conditions, "n") if size]
    if not (summary.compared and sizes):
        return
    least, most = min(sizes), max(sizes)
    n = f"n = {least}{f' to {most}' * (most > least)} per condition"
    if summary.unnamed:
        yield f"Values are means and standard deviations over images ({n})."
    else:
        unit = "well" if all(row["n_is"] == "wells" for row in summary.conditions) else "replicate"
        yield f"Images were pooled within each {unit}, which was the unit of analysis ({n})."
    if tested := [row for row in comparison_rows(summary) if row["test"]]:
        tests = " or ".join(dict.fromkeys(f"two-sided {row['test']}s" for row in tested))
        control = f"'{summary.control}'" if summary.control else "the zero dose"
        adjusted = ", and p-values were adjusted for the comparisons of each measure by Holm's method"
        is_family = len({row["measure"] for row in tested}) < len(tested)
        yield f"Conditions were compared with {control} by {tests}{adjusted * is_family}."
    if any(next(dose_series(summary, measure), None) for measure in summary.measures):
        yield "EC50 values come from four-parameter logistic curves, fitted by least squares."


def _channel(name: object) -> str:
    return f"channel {name}" if str(name).isdecimal() else str(name)


def _size(size: Size, what: str) -> str:
    if what == "volume":
        return f"{_length(size)}³".replace("px³", "voxels")
    return f"{_length(size)}{'²' * (size.unit == 'um')}"


def citations(results: Results) -> list[str]:
    """The papers behind the segmentation methods that were used."""
    used = {model["method"] for model in results.methods.get("models", {}).values() if model}
    return [paper for method, paper in _METHOD_PAPERS.items() if used & {method, "auto"}]


def _length(size: Size) -> str:
    return str(size).replace("um", "µm")


def _model(model: Mapping[str, Any] | None) -> str:
    if model is None:
        return "none: the outlines were imported"
    parts = [
        f"trained on {model['marked_cells']} marked cells (seed {model['seed']}, {model['steps']} steps)"
        if model["trained"]
        else "the untrained base",
        f"method {model['method']}",
        *(f"{name} {value}" for name, value in model["options"].items()),
        *(f"channel {channel}" for channel in model["channels"]),
        *([f"cells {model['cell_size_px']:.3g} px across"] if model["cell_size_px"] else []),
        f"sensitivity {model['sensitivity']:g}",
        f"fingerprint {model['fingerprint'][:12]}",
    ]
    return ", ".join(parts)
