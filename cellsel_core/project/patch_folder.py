"""A check of the count that is kept in a folder: pictures of the patches, and the marks made on them.

The pictures have numbers for names, so that whoever marks them does not know their condition.
"""

from __future__ import annotations

import hashlib
import json
import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from roifile import ROI_TYPE, ImagejRoi

from cellsel_core.atomic import replacing
from cellsel_core.batch.jobs import Batch
from cellsel_core.errors import CellSelError
from cellsel_core.evaluation.sampling import Check, Patch, Sample
from cellsel_core.files import Exporter
from cellsel_core.files.annotations import DEFAULT_IMPORTING, Importing
from cellsel_core.files.imagej.tiff_writing import write_with_rois
from cellsel_core.files.marks_folder import marked_planes, match_marks
from cellsel_core.files.naming import full_path
from cellsel_core.geometry import Box, Region
from cellsel_core.images.plane import Plane
from cellsel_core.images.reading import open_image
from cellsel_core.images.stamps import content_fingerprint
from cellsel_core.marks import Marks
from cellsel_core.results.experiment import Results
from cellsel_core.results.quality.count_check import Checker

FIRST_PATCHES = 30
_PLAN = "patches.json"
_MARGIN_IN_CELLS = 2
_YELLOW = b"\xff\xff\xff\x00"


@dataclass(frozen=True)
class PatchFolder:
    """`sample` is None until patches have been drawn. `model` is a hash of the weights being checked."""

    folder: Path
    model: str
    image_names: dict[Path, str]
    sample: Sample | None

    @property
    def pictures(self) -> Path:
        return self.folder / "patches"

    @property
    def marks(self) -> Path:
        return self.folder / "marks"

    @property
    def check(self) -> Check | None:
        return Check(self.sample, self.image_names) if self.sample else None

    @classmethod
    def read(cls, folder: Path, batch: Batch, importing: Importing = DEFAULT_IMPORTING) -> PatchFolder:
        if stack := next((job.path for job in batch.jobs if job.reading.z == "3d"), None):
            raise CellSelError(f"The count of {stack} cannot be checked in 3-D, since a patch is flat.")
        paths = list(dict.fromkeys(job.path for job in batch.jobs))
        if any(full_path(path).is_relative_to(full_path(folder)) for path in paths):
            raise CellSelError(
                f"{folder} holds images of this run: keep the check in a folder apart from them."
            )
        empty = cls(folder, _weights_of(batch), _image_names(paths), None)
        if not (plan := folder / _PLAN).exists():
            if folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
                raise CellSelError(
                    f"{folder} holds no random patches, and places chosen by hand give no interval: "
                    "name a new folder, and CellSel draws patches into it."
                )
            return empty
        try:
            stored = json.loads(plan.read_bytes())
            sample, model = Sample.from_json(stored), stored["model"]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise CellSelError(f"{plan} is damaged: restore it, or name a new folder.") from error
        if model != empty.model:
            raise CellSelError(
                f"The patches in {folder} were drawn for another model, and this one may have learned from "
                "them: name a new folder to check it."
            )
        return replace(empty, sample=replace(sample, truths=empty._read_truths(sample, importing)))

    def add_pictures(self, results: Results, count: int | None = None) -> list[Path]:
        """Write pictures of the next `count` unmarked patches. Gives all that wait for marks.

        By default, only a new folder gets pictures, and the patches that were drawn before marked ones.
        """
        checker = Checker(results, self.image_names)
        sample = checker.completed(self.sample) if self.sample else checker.drawn(secrets.randbits(32))
        if sample is not self.sample:
            self.marks.mkdir(parents=True, exist_ok=True)
            with replacing(self.folder / _PLAN) as scratch:
                scratch.write_text(json.dumps(sample.to_json() | {"model": self.model}), encoding="ascii")
        unmarked = list(sample.unchecked(checker.planes()))
        last = max((patch.rank for patch in sample.patches if patch.number in sample.truths), default=0)
        if count is None:
            count = sum(patch.rank < last for patch in unmarked) if last else FIRST_PATCHES
        for patch in islice(unmarked, count):
            if not (path := self._picture(patch)).exists():
                with checker.entry_of(patch).opened() as plane:
                    _write_picture(path, plane, patch, _frame(patch, sample), Exporter(self.folder))
        return [path for path in map(self._picture, unmarked) if path.exists()]

    def _picture(self, patch: Patch) -> Path:
        return self.pictures / f"patch-{patch.number:03}.tif"

    def _read_truths(self, sample: Sample, importing: Importing) -> dict[int, Marks]:
        patches = {path: patch for patch in sample.patches if (path := self._picture(patch)).exists()}
        truths = {}
        for path, files in match_marks(self.marks, list(patches), importing.note).items():
            with open_image(path) as image:
                for _, marks in marked_planes(files, image, importing, complete=True):
                    top, left, _, _ = _frame(patches[path], sample)
                    truths[patches[path].number] = Marks(
                        tuple((row + top, column + left) for row, column in marks.dots),
                        tuple(Region(each.top + top, each.left + left, each.mask) for each in marks.outlines),
                    )
        return truths


def _frame(patch: Patch, sample: Sample) -> Box:
    """The patch with its margin. It may reach past the plane's bottom and right edges."""
    top, left, bottom, right = patch.box.grown(round(_MARGIN_IN_CELLS * sample.cell_size_px))
    return Box(max(0, top), max(0, left), bottom, right)


def _write_picture(path: Path, plane: Plane, patch: Patch, frame: Box, exporter: Exporter) -> None:
    """Without its calibration, so that marks on it can only be in pixels."""
    pixels = plane.read(frame.clipped(plane.box))
    crop = Plane.from_array(pixels, axes="CYX", name=plane.name, channel_names=plane.channel_names)
    top, left, bottom, right = patch.box.moved(-frame.top, -frame.left)
    box = ImagejRoi(
        name="patch",
        roitype=ROI_TYPE.RECT,
        top=top,
        left=left,
        bottom=bottom,
        right=right,
        stroke_color=_YELLOW,
    )
    write_with_rois(path, replace(crop, is_rgb=plane.is_rgb), [box], exporter=exporter)


def _weights_of(batch: Batch) -> str:
    """The same at any sensitivity, and empty for imported cells."""
    if (model := batch.kinds.get(batch.settings.kind or next(iter(batch.kinds)))) is None:
        return ""
    arrays = (part[name].tobytes() for part in (model.network, model.learner) for name in sorted(part))
    return hashlib.sha256(b"".join(arrays)).hexdigest()


def _image_names(paths: Sequence[Path]) -> dict[Path, str]:
    """By content, so that an image may move, and one that has changed is a new one. Copies are numbered."""
    names, copies = {}, Counter[str]()
    for path in paths:
        try:
            content = content_fingerprint(path)
        except OSError:
            # The run tells why it cannot be read.
            continue
        copies[content] += 1
        names[full_path(path)] = f"{content} {copies[content]}"
    return names
