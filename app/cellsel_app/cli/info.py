"""`cellsel info`: how an image file is read, or how the files in a folder are grouped."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from cellsel_app.cli import options
from cellsel_app.cli.remedies import WITH_FLAGS
from cellsel_core.errors import reworded
from cellsel_core.phrases import plural

_MOST_FIELDS_SHOWN = 8


def info(
    image: Annotated[Path, typer.Argument(metavar="IMAGE", help="An image file, or a folder of them.")],
    *,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for other programs.")] = False,
    pattern: options.Pattern = None,
    reading_options: options.ReadingOptions,
) -> None:
    """Show how an image is read: its axes, channels and pixel size; or how a folder's files are grouped."""
    from cellsel_core.batch.folders import find_originals
    from cellsel_core.images.describing import describe, describe_grouping
    from cellsel_core.images.fields.grouping import group_files
    from cellsel_core.images.fields.metamorph import ND_ENDING
    from cellsel_core.images.reading import open_image

    if image.is_dir() or image.suffix.lower() == ND_ENDING:
        grouping = group_files(find_originals([image]), pattern)
        # An OME-Zarr image is a folder too.
        if [each.path for each in grouping.fields] != [image]:
            _show_grouping(describe_grouping(grouping), as_json=as_json)
            return
    with open_image(image, reading_options.reading()) as opened:
        facts = describe(opened)
    facts["question"] = facts["question"] and reworded(facts["question"], WITH_FLAGS)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    planes = f", {plural(facts['planes'], 'plane')}" if facts["planes"] else ""
    print(f"{facts['file']}: {facts['format']}{planes}")
    for number, each in enumerate(facts["series"], start=1):
        if reading_options.series in (None, number):
            if len(facts["series"]) > 1:
                print(f"series {number}  {each['name']}".rstrip())
            _print_series(each)
    if facts["question"]:
        print(facts["question"])


def _show_grouping(facts: dict[str, Any], *, as_json: bool) -> None:
    facts["question"] = facts["question"] and reworded(facts["question"], WITH_FLAGS)
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    fields = facts["fields"]
    wells = len({(each["plate"], each["well"]) for each in fields if each["well"]})
    print(plural(len(fields), "field") + f" in {plural(wells, 'well')}" * bool(wells))
    for each in fields[:_MOST_FIELDS_SHOWN]:
        parts = [f"{name} {each[name]}" for name in ("well", "site") if each[name] is not None]
        parts += [f"channels {', '.join(each['channels'])}"] if len(each["channels"] or ()) > 1 else []
        parts += [f"{each[name]} {name}" for name in ("slices", "frames") if (each[name] or 0) > 1]
        print(f"  {each['name']}: {'; '.join(parts)}".removesuffix(": "))
        if len(files := each["files"]) > 1:
            print(f"    {', '.join(files[:4])}" + f" and {len(files) - 4:,} more" * (len(files) > 4))
    if len(fields) > _MOST_FIELDS_SHOWN:
        print(f"  and {len(fields) - _MOST_FIELDS_SHOWN:,} more; --json lists them all")
    for sentence in filter(
        None, (*facts["summary"], *(each["problem"] for each in fields), facts["question"])
    ):
        print(sentence)


def _print_series(facts: dict[str, Any]) -> None:
    width, height = facts["pixel_size_um"], facts["pixel_height_um"]
    channels = enumerate(facts["channels"] or (), start=1)
    rows = {
        "axes": facts["axes"],
        "shape": " x ".join(map(str, facts["shape"])),
        "type": facts["dtype"],
        "channels": ", ".join(name if name == str(n) else f"{n} {name}" for n, name in channels),
        "pixel size": f"{width:.6g} x {height:.6g} µm" if width else "unknown, so sizes are given in pixels",
        "z step": facts["z_step_um"] and f"{facts['z_step_um']:.6g} µm",
    }
    for label, value in rows.items():
        if value:
            print(f"  {label:<12}{value}")
