"""How a file was read, for users to check."""

from typing import Any

from cellsel_core.images.fields.grouping import FoundField, Grouping
from cellsel_core.images.layout import SeriesLayout
from cellsel_core.images.reading import AxesNeeded, ImageFile, SliceNeeded


def describe(image: ImageFile) -> dict[str, Any]:
    """Plain values for JSON: those of the chosen series, or else the first, and a list of every series.

    `question` says what the user must still choose before the file can be segmented.
    """
    every = [_describe_series(image, layout) for layout in image.layouts]
    question, planes = None, None
    try:
        planes = len(image.positions())
    except (AxesNeeded, SliceNeeded) as needed:
        question = str(needed)
    main = every[(image.reading.series or 1) - 1]
    return {
        "file": str(image.path),
        "format": image.format,
        **main,
        "planes": planes,
        "question": question,
        "series": every,
    }


def describe_grouping(grouping: Grouping) -> dict[str, Any]:
    """Plain values for JSON. They come from the files' names, so a field of one file has no channels here."""
    return {
        "fields": [*map(_describe_field, grouping.fields)],
        "skipped": {reason: [*map(str, paths)] for reason, paths in grouping.skipped.items()},
        "summary": grouping.summary(),
        "question": grouping.question,
    }


def _describe_field(field: FoundField) -> dict[str, Any]:
    files, (plate, well, site) = field.files, field.well_site or (None, None, None)
    return {
        "file": str(field.path),
        "name": field.name,
        "plate": plate,
        "well": well,
        "site": site,
        "channels": files and list(files.channels),
        "slices": files and files.slices,
        "frames": files and files.frames,
        "files": [path for path in files.paths if path] if files else [field.path.name],
        "problem": (files and files.problem(field.path)) or None,
    }


def _describe_series(image: ImageFile, layout: SeriesLayout) -> dict[str, Any]:
    pixel_size = layout.pixel_size
    return {
        "name": layout.name,
        "axes": layout.axes,
        "shape": list(layout.series.shape),
        "dtype": layout.series.dtype.name,
        "channels": None if layout.is_ambiguous else list(image.channel_names(layout)),
        "pixel_size_um": pixel_size and pixel_size.width_um,
        "pixel_height_um": pixel_size and pixel_size.height_um,
        "z_step_um": (layout.size("Z") > 1 and image.reading.z_step_um) or layout.step_um("Z"),
        "frame_interval_s": layout.calibration.frame_interval_s,
    }
