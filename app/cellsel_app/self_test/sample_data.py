"""What the checks share: simulated fields of nuclei, as files, and the ways to judge an answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import tifffile

from cellsel_core.batch.jobs import Batch
from cellsel_core.batch.running import Outputs, Workers, run_batch
from cellsel_core.cells import Cells
from cellsel_core.errors import CellSelError
from cellsel_core.files import write_table
from cellsel_core.images.reading import read_plane
from cellsel_core.maps.simulator.sample import sample_scene
from cellsel_core.measure import measure_cells
from cellsel_core.results.experiment import Results
from cellsel_core.segmentation.model import Model

CELL_SIZE_PX = 20
_FIELDS, _SIDE = 3, 192
_COUNT_TOLERANCE = 0.2
"""Cells that touch, or that the edge cuts, can fairly be counted in more than one way."""


@dataclass(frozen=True)
class SampleData:
    """The simulated images in `folder`, and each one's true cells."""

    folder: Path
    images: tuple[Path, ...]
    truths: tuple[Cells, ...]

    @classmethod
    def create_in(cls, folder: Path) -> "SampleData":
        """Write `images` and `marks` into a folder, as `cellsel train` expects them."""
        (folder / "images").mkdir(parents=True)
        scenes = [sample_scene(seed, _SIDE, CELL_SIZE_PX) for seed in range(_FIELDS)]
        images = tuple(folder / "images" / f"field-{number}.tif" for number in range(1, _FIELDS + 1))
        for path, scene in zip(images, scenes, strict=True):
            tifffile.imwrite(path, scene.image[0])
        truths = tuple(Cells.from_labels(scene.labels) for scene in scenes)
        table = measure_cells(truths[0], read_plane(images[0]))
        write_table(folder / "marks" / "field-1.csv", {"x": table["x_px"] - 0.5, "y": table["y_px"] - 0.5})
        return cls(folder, images, truths)

    def check_count(self, field: int, count: float) -> str:
        """Raise unless a field's count is near the true one, and describe it."""
        return require_near(count, len(self.truths[field]))


def require_near(count: float, true_count: int) -> str:
    words = f"{count:g} cells found where there are {true_count}"
    require(abs(count - true_count) <= _COUNT_TOLERANCE * true_count, f"{words}.")
    return words


def untrained_model() -> Model:
    return Model.base().adjusted(cell_size_px=CELL_SIZE_PX)


def run_checked(
    batch: Batch, out: Path, outputs: Outputs, files: Iterable[str], processes: int = 1
) -> Results:
    """Raise unless every image of the batch worked, and something was written for each pattern in `files`."""
    results = run_batch(batch, out, outputs, Workers(processes))
    require(not results.failures, " ".join(entry.problem for entry in results.failures))
    for pattern in files:
        require(any(out.glob(pattern)), f"The batch wrote no {pattern}.")
    return results


def require(holds: object, message: str) -> None:
    if not holds:
        raise CellSelError(message)
