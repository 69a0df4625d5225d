"""The model as users call it: load, adjust, segment, save."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cellsel_core.arrays import Array
from cellsel_core.cells import Cells
from cellsel_core.errors import CellSelError
from cellsel_core.images.calibration import pixel_side_um
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import Volume
from cellsel_core.maps.networks.shipped import SPOT_NETWORK_UP_TO_PX, shipped
from cellsel_core.progress import Reporter, silent
from cellsel_core.segmentation.channels import nuclear_channel_among
from cellsel_core.segmentation.parameters import ModelParameters
from cellsel_core.segmentation.settings import AUTOMATIC, NO_CHANNEL, Settings, channel_tuple

if TYPE_CHECKING:
    from cellsel_core.segmentation.analysis import Analysis


_SLICES_FOR_SIZE = 8


class Guess(NamedTuple):
    """What an untrained model estimates from a few planes, and then uses for a whole run.

    `cell_size_px` is in pixels of `pixel_size_um`, where that is known; it is None if the user gave the size.
    """

    cell_size_px: float | None
    pixel_size_um: float | None = None
    nuclear_channel: int | None = None


@dataclass(frozen=True, eq=False)
class Model(ModelParameters):
    """Finds cells in images. Make one with `train`, `Model.load`, `Model.base` or `Model.spots`.

    A model is immutable, and imports PyTorch when it first runs. `ModelParameters` lists its attributes.

    Examples
    --------
    >>> cells = Model.base().adjusted(cell_size_px=20).segment(np.zeros((64, 64)))
    >>> len(cells)
    0
    """

    @classmethod
    def base(cls) -> Model:
        """The model that needs no marks."""
        return cls(Settings(), shipped("base"), shipped("learner"), sought="cells")

    @classmethod
    def spots(cls) -> Model:
        """As `base`, for what is counted inside cells: bright puncta, foci and droplets, or nuclei."""
        return replace(cls.base(), sought="spots")

    @classmethod
    def load(cls, path: str | Path) -> Model:
        """Read a `.cellsel` file of this or any earlier version. No code in it is run."""
        from cellsel_core.segmentation.model_file import read_model

        return read_model(Path(path), cls)

    def save(self, path: str | Path) -> None:
        """Write a `.cellsel` file. It may replace another model, but no other kind of file."""
        from cellsel_core.segmentation.model_file import write_model

        if self.sought == "spots" and self.settings.cell_size_px is None:
            raise CellSelError(f"{path} was not written: the spot model needs a size, from `sized_for`.")
        write_model(Path(path), self)

    def adjusted(
        self,
        *,
        channels: Sequence[str | int] | None = None,
        cell_size_px: float | None = None,
        sensitivity: float | None = None,
        nuclear_channel: str | int | None = None,
    ) -> Model:
        """A copy with other settings, without training again.

        Parameters
        ----------
        channels, sensitivity, nuclear_channel
            As in `Settings`; None keeps the model's own. A trained model keeps its nuclear channel.
        cell_size_px : float, optional
            In the pixels of the images to be segmented, whatever their calibration.
        """
        settings = replace(
            self.settings,
            channels=channel_tuple(channels) or self.settings.channels,
            cell_size_px=self.settings.cell_size_px if cell_size_px is None else cell_size_px,
            sensitivity=self.settings.sensitivity if sensitivity is None else sensitivity,
        )
        model = replace(self, settings=settings)
        if cell_size_px is not None:
            model = replace(model, pixel_size_um=None, size_is_guessed=False)
        if self.trained_on is None and (nuclear_channel or settings.channels != self.settings.channels):
            settings = replace(settings, nuclear_channel=nuclear_channel or AUTOMATIC)
            model = replace(model, settings=settings, nuclear_channel=None)
        if model._has_spot_network == self._has_spot_network:
            return model
        if model._has_spot_network:
            return replace(model, network=shipped("spots"), learner=shipped("spot_learner"))
        return replace(model, network=shipped("base"), learner=shipped("learner"))

    @property
    def _has_spot_network(self) -> bool:
        if self.sought is None or self.trained_on is not None or self.settings.cell_size_px is None:
            return False
        return self.settings.cell_size_px <= SPOT_NETWORK_UP_TO_PX[self.sought]

    @property
    def needs_guess(self) -> bool:
        """Whether the cell size, or which channel shows the nuclei, has yet to be taken from the images."""
        return self.settings.cell_size_px is None or self._lacks_channel_roles

    @property
    def _lacks_channel_roles(self) -> bool:
        wanted = self.settings.nuclear_channel
        is_known = self.trained_on is not None or self.nuclear_channel is not None or wanted == NO_CHANNEL
        return not is_known and (len(self.settings.channels) > 1 or wanted != AUTOMATIC)

    def sized_for(self, planes: Iterable[Plane], within_px: float | None = None) -> Model:
        """A copy with one cell size for a whole run: the model's own, or else one estimated from `planes`.

        Parameters
        ----------
        planes : iterable of Plane
            A few planes of the run.
        within_px : float, optional
            For `Model.spots`, the diameter in pixels of the cells that hold the spots.
        """
        return self.with_guess(self.guess(list(planes), within_px)) if self.needs_guess else self

    def guess(self, planes: Sequence[Plane], within_px: float | None = None) -> Guess:
        """What `sized_for` finds, as plain values that can be stored."""
        from cellsel_core.maps.cell_size import size_from_images, spot_size_from_images

        planes, nuclear = [each for plane in planes for each in self._flat(plane)], self.nuclear_channel
        if self._lacks_channel_roles:
            nuclear = nuclear_channel_among(planes, self.settings)
        if self.settings.cell_size_px is not None:
            return Guess(None, None, nuclear)
        seen = [replace(self.channels_of(plane), nuclear_channel=nuclear) for plane in planes]
        if self.sought == "spots":
            return Guess(spot_size_from_images(seen, within_px), None, nuclear)
        sides = sorted(filter(None, map(pixel_side_um, seen)))
        side_um = sides[len(sides) // 2] if sides else None
        return Guess(size_from_images(seen, side_um), side_um, nuclear)

    def _flat(self, plane: Plane) -> list[Plane]:
        """The plane itself, or a few slices of a volume that show its cells."""
        from cellsel_core.images.working_volume import WorkingVolume

        if not isinstance(plane, Volume):
            return [plane]
        seen = self.channels_of(plane)
        assert isinstance(seen, Volume)
        return [plane.slice(z) for z in WorkingVolume(seen, 0.5).fullest_slices(_SLICES_FOR_SIZE)]

    def with_guess(self, guess: Guess) -> Model:
        model = self
        if self.settings.cell_size_px is None and guess.cell_size_px is not None:
            model = self.adjusted(cell_size_px=guess.cell_size_px)
            model = replace(model, pixel_size_um=guess.pixel_size_um, size_is_guessed=True)
        if not self._lacks_channel_roles:
            return model
        if guess.nuclear_channel is None:
            return model.adjusted(nuclear_channel=NO_CHANNEL)
        return replace(model, nuclear_channel=guess.nuclear_channel)

    def segment(self, image: Plane | Array, report: Reporter = silent) -> Cells:
        """Find and outline the cells of an image.

        Parameters
        ----------
        image : Plane, Volume or ndarray
            An array is (row, column), or (row, column, 3) for a model that was trained on RGB. The cells of
            a `Volume` are 3-D.
        report : callable, optional
            Called with the `Progress`. It cancels by raising.

        Returns
        -------
        Cells
            Cells that do not overlap, each with a confidence from 0 to 1, and a `class_name` if the model
            has a classifier.
        """
        plane = self._as_plane(image)
        cells = self.analyse(plane, keep=False).cells(report=report)
        return self.classifier.classify(plane, cells) if self.classifier else cells

    def analyse(self, image: Plane | Array, *, keep: bool = True) -> Analysis:
        """Prepare an image, as for `segment`, so that cells can be selected from it many times.

        With `keep`, the scored candidates of the last few tiles stay in memory.
        """
        from cellsel_core.segmentation.analysis import Analysis

        image = self._as_plane(image)
        model = self.sized_for([image])
        if isinstance(image, Volume):
            from cellsel_core.segmentation.volume_analysis import VolumeAnalysis

            return VolumeAnalysis(model, model.working_volume(image), keep=keep)
        working = model.working_plane(image)
        if self.size_is_guessed and self.sought != "spots":
            from cellsel_core.maps.cell_size import own_size

            if size := own_size(working, model.cell_size_in(image)):
                model = model.adjusted(cell_size_px=size)
                working = model.working_plane(image)
        return Analysis(model, working, keep=keep)

    def _as_plane(self, image: Plane | Array) -> Plane:
        if isinstance(image, Plane):
            return image
        is_rgb = np.shape(image)[2:] == (3,) and self.trained_on is not None and self.trained_on.is_rgb
        return Plane.from_array(image, axes="YXS" if is_rgb else "YX")
