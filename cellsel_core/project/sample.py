"""The samples that the tutorials use: small simulated experiments, written as files like any other.

Files that are there already are left as they are. The simulators are imported late, as they load SciPy.
"""

from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.atomic import replacing
from cellsel_core.project.storage.naming import documents_folder

_PIXEL_SIZE_UM = 0.5
_DOSES_NM = 0, 1, 3, 10, 30, 100, 300, 1000
_EC50_NM = 30


class DemoSample(NamedTuple):
    """`write` gives the file or folder to open."""

    title: str
    write: Callable[[], Path]


def sample_folder() -> Path:
    """Three fields of nuclei in each of two conditions."""
    from cellsel_core.maps.simulator.sample import sample_scene

    folder = documents_folder() / "Sample"
    for group, (condition, cover) in enumerate({"control": 0.22, "treated": 0.11}.items()):
        for field in 1, 2, 3:
            if not (path := folder / condition / f"field-{field}.tif").exists():
                _write(path, sample_scene(10 * group + field, cover=cover).image[0])
    return folder


def _classes() -> Path:
    """Three dishes in which a fifth of the nuclei are dying, and three in which half are."""
    from cellsel_core.maps.simulator.sample import dying_scene

    folder = documents_folder() / "Sample classes"
    for group, (condition, share) in enumerate({"control": 0.2, "treated": 0.5}.items()):
        for dish in 1, 2, 3:
            if not (path := folder / condition / f"dish-{dish}" / "field.tif").exists():
                _write(path, dying_scene(10 * group + dish, share).image[0])
    return folder


def _plate() -> Path:
    """A drug lowers the share of EdU-positive nuclei from 50% to 5%. Each column has one dose."""
    from cellsel_core.maps.simulator.sample import marker_scene

    folder = documents_folder() / "Sample plate"
    for seed, (row, (column, dose), site) in enumerate(product("BCD", enumerate(_DOSES_NM, 2), (1, 2))):
        paths = [folder / f"screen_{row}{column:02}_s{site}_{name}.tif" for name in ("DAPI", "EdU")]
        if not all(path.exists() for path in paths):
            scene = marker_scene(seed, 0.05 + 0.45 / (1 + dose / _EC50_NM))
            for path, pixels in zip(paths, scene.image, strict=True):
                _write(path, pixels)
    if not (path := folder / "plate map.csv").exists():
        rows = [
            f"B{at}:D{at},{f'drug,{dose}' if dose else 'DMSO,'}\n" for at, dose in enumerate(_DOSES_NM, 2)
        ]
        with replacing(path) as scratch:
            scratch.write_text("well,compound,dose (nM)\n" + "".join(rows), encoding="utf-8")
    return folder


def _slide() -> Path:
    """A small section stained for Ki67, as an Aperio scanner saves it."""
    import tifffile

    from cellsel_core.maps.simulator.sample import tissue_scene
    from cellsel_core.measure.stains import USUAL_VECTORS

    if not (path := documents_folder() / "Sample slide" / "section.svs").exists():
        density = tissue_scene().image.transpose(1, 2, 0) @ [
            USUAL_VECTORS["haematoxylin"],
            USUAL_VECTORS["DAB"],
        ]
        pixels = (250 * 10**-density).clip(0, 255).astype(np.uint8)
        about = f"Aperio format, simulated by CellSel|MPP = {_PIXEL_SIZE_UM}"
        with replacing(path) as scratch:
            tifffile.imwrite(scratch, pixels, tile=(256, 256), description=about, metadata=None)
    return path


def _movie() -> Path:
    """A time-lapse of dividing nuclei, with a frame every half hour."""
    from cellsel_core.tracking.simulation import simulate_movie

    if not (path := documents_folder() / "Sample movie" / "nuclei.tif").exists():
        movie = simulate_movie(frames=72, shape=(384, 448), cells=18, diameter_px=22, cycle_frames=36)
        _write(path, movie.images, axes="TYX", finterval=1800)
    return path


def _stack() -> Path:
    """A z-stack of nuclei with a marker in half of them."""
    from cellsel_core.maps.simulator.stacks import sample_stack

    if not (path := documents_folder() / "Sample stack" / "nuclei.tif").exists():
        sample_stack(shape=(30, 192, 192)).save(path, ("DAPI", "Sox2"))
    return path


SAMPLES = {
    "count": DemoSample("Count", sample_folder),
    "classes": DemoSample("Classes", _classes),
    "plate": DemoSample("Plate", _plate),
    "slide": DemoSample("Slide", _slide),
    "movie": DemoSample("Movie", _movie),
    "stack": DemoSample("3-D stack", _stack),
}


def _write(path: Path, pixels: Array, **metadata: object) -> None:
    import tifffile

    with replacing(path) as scratch:
        tifffile.imwrite(
            scratch,
            pixels,
            imagej=True,
            resolution=(1 / _PIXEL_SIZE_UM, 1 / _PIXEL_SIZE_UM),
            metadata={"unit": "um", **metadata},
        )
