"""What a user may choose before training."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Option = str | float | int | bool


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
    steps: int = 600
    seed: int = 0
