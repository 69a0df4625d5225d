"""The files that make up one field."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class FieldFiles:
    """The files of a field's channels, slices and frames. Paths start from the folder of its first file.

    Attributes
    ----------
    paths : tuple of str
        By frame, then slice, then channel. A missing file is an empty string.
    name : str
        The path of the field without the parts that differ between its files: "a" for `a_DAPI.tif`.
    channels : tuple of str
        What the files' names call each channel.
    slices, frames : int
    z_step_um, frame_interval_s : float, optional
        Known from the names, or from a MetaMorph `.nd` file.
    clash : str
        Names two files that claim one place in the field, which then cannot be read.
    """

    paths: tuple[str, ...]
    name: str
    channels: tuple[str, ...]
    slices: int = 1
    frames: int = 1
    z_step_um: float | None = None
    frame_interval_s: float | None = None
    clash: str = ""

    def __post_init__(self) -> None:
        if not any(self.paths) or len(self.paths) != len(self.channels) * self.slices * self.frames:
            raise ValueError("a field needs one path for each channel, slice and frame")

    def indices(self, number: int) -> tuple[int, int, int]:
        """The frame, slice and channel of `paths[number]`, from 0."""
        plane, channel = divmod(number, len(self.channels))
        return *divmod(plane, self.slices), channel

    def first_of(self, t: int) -> str:
        """The first file of a frame, or an empty string if it has none."""
        count = len(self.channels) * self.slices
        start = t * count if self.frames > 1 else 0
        return next(filter(None, self.paths[start : start + count]), "")

    def located(self, first: Path) -> list[Path]:
        """The files that are not missing, given where the first one is."""
        return [beside(first, path) for path in dict.fromkeys(self.paths) if path]

    def companions(self, first: Path) -> list[Path]:
        """As `ImageFile.companions`, without opening the field."""
        return sorted(set(self.located(first)) - {first})

    def named(self, first: Path) -> Path:
        """The path that the field would have as one file. Results and marks are named after it."""
        return beside(first, self.name + first.suffix)

    def problem(self, first: Path) -> str:
        """Why no plane of the field can be read, or an empty string."""
        if self.clash:
            return (
                f"{first} cannot be read as a field: {self.clash} are the same channel, slice and time point."
            )
        count = len(self.channels)
        absent = (channel for channel in range(count) if not any(self.paths[channel::count]))
        return next((f"{_lacks(first)} channel {self.channels[channel]}." for channel in absent), "")

    def missing(self, first: Path, number: int) -> str:
        """A sentence that says that `paths[number]` is missing."""
        t, z, channel = self.indices(number)
        where = f", slice {z + 1}" * (self.slices > 1) + f", time point {t + 1}" * (self.frames > 1)
        return f"{_lacks(first)} channel {self.channels[channel]}{where}."


def _lacks(first: Path) -> str:
    return f"{first} belongs to a field that has no file for"


def beside(first: Path, path: str) -> Path:
    """A path of `FieldFiles`, given where the field's first file is. Links are not followed."""
    return Path(os.path.normpath(first.parent / path))
