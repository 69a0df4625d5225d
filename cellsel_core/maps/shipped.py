"""The weights that come with the package. `scripts/build_weights.py` makes them."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from cellsel_core.arrays import Array

FOLDER = Path(__file__).with_name("weights")

Part = Literal["base", "outliner", "sizer", "learner"]


@cache
def shipped(part: Part) -> Mapping[str, Array]:
    with np.load(FOLDER / f"{part}.npz") as arrays:
        return {name: arrays[name].astype(np.float32) for name in arrays.files}
