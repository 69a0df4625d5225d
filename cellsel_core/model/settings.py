"""What a user may choose before training."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from cellsel_core.errors import CellSelError

Option = str | float | int | bool
CELL_SIZES_PX = 2, 2000


@dataclass(frozen=True)
class Settings:
    """`channels` are names or numbers from 1; a grey or RGB picture needs none.

    `cell_size_px` is the typical cell's diameter, found from the marks if None. `options` belong to the
    `method`. `steps` is the length of the network's training. `sensitivity` runs from -1 (only the surest
    cells) to 1 (doubtful ones too).
    """

    method: str = "auto"
    options: Mapping[str, Option] = field(default_factory=dict)
    channels: tuple[str | int, ...] = ()
    cell_size_px: float | None = None
    sensitivity: float = 0.0
    steps: int = 500
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value, (low, high) in (
            ("cell size in pixels", self.cell_size_px, CELL_SIZES_PX),
            ("sensitivity", self.sensitivity, (-1, 1)),
            ("number of steps", self.steps, (1, 100_000)),
            ("seed", self.seed, (0, 2**32 - 1)),
        ):
            if value is not None and not low <= value <= high:
                raise CellSelError(f"The {name} must be from {low} to {high}, not {value:g}.")
