"""What a model holds. The analysis and the model file need only this; `Model` adds the calls for users."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from cellsel_core.arrays import Array
from cellsel_core.errors import CellSelError
from cellsel_core.images.calibration import pixel_side_um
from cellsel_core.images.plane import Plane
from cellsel_core.images.quality import Appearance
from cellsel_core.images.volume import Volume, VolumeSlice
from cellsel_core.maps.networks.shipped import Sought
from cellsel_core.segmentation.channels import Channels, chosen
from cellsel_core.segmentation.settings import CELL_SIZES_PX, Settings

if TYPE_CHECKING:
    from cellsel_core.classification.classifier import Classifier
    from cellsel_core.images.working import WorkingPlane
    from cellsel_core.images.working_volume import WorkingVolume
    from cellsel_core.maps.networks.layers import Network
    from cellsel_core.maps.sources import Mapper
    from cellsel_core.segmentation.methods.method import Method


_ENOUGH_MARKS_FOUND = 0.6


@dataclass(frozen=True, eq=False)
class ModelParameters:
    """Every setting and weight that decides which cells are found.

    Attributes
    ----------
    settings : Settings
        Its cell size is in pixels of `pixel_size_um`. Its channels, if any, override `trained_on`.
    network, learner : dict of arrays
        The weights of the network that predicts the maps, and of the learner that scores the candidates.
    temperature, sharpness : float
        Scores over `temperature` are log odds, which `confidences` turns into probabilities with `sharpness`.
    trained_on : Channels or None
        The channels of the training images; None for an untrained model.
    pixel_size_um : float or None
        That of the training images, where it is known.
    marked_cells : int
    training_appearances : tuple of Appearance
        One for each training plane, to warn of images that look different.
    sought : {"cells", "spots"} or None
        What an untrained model looks for. The cell size then chooses the base or the spot network.
    nuclear_channel : int or None
        An index into this model's channels.
    marks_found : float or None
        The recall on the marked cells, from 0 to 1.
    size_is_guessed : bool
        Whether the cell size was estimated from images. If so, a plane that clearly differs gets its own.
    classifier : Classifier or None
        It sorts the cells that were found into classes, and so is no part of the model's fingerprint.
    """

    settings: Settings
    network: Mapping[str, Array] = field(repr=False)
    learner: Mapping[str, Array] = field(repr=False)
    temperature: float = 1.0
    trained_on: Channels | None = None
    pixel_size_um: float | None = None
    marked_cells: int = 0
    training_appearances: tuple[Appearance, ...] = ()
    sought: Sought | None = None
    sharpness: float = 3.0
    nuclear_channel: int | None = None
    marks_found: float | None = None
    size_is_guessed: bool = False
    classifier: Classifier | None = field(default=None, compare=False)

    @property
    def misses_its_marks(self) -> bool:
        """Whether training failed: the model does not even find most of the cells that it was shown."""
        return self.marks_found is not None and self.marks_found < _ENOUGH_MARKS_FOUND

    def channels_of(self, plane: Plane) -> Plane:
        """The plane with only the channels that this model looks at."""
        if self.trained_on is None:
            return replace(chosen(plane, self.settings.channels), nuclear_channel=self.nuclear_channel)
        picked = self.trained_on.pick(plane, self.settings.channels)
        return replace(picked, is_rgb=self.trained_on.is_rgb, nuclear_channel=self.nuclear_channel)

    def cell_size_in(self, plane: Plane) -> float:
        """The typical cell's diameter in this plane's pixels, for a model that has a size."""
        assert self.settings.cell_size_px is not None
        size, side_um = self.settings.cell_size_px, pixel_side_um(plane)
        if side_um is None or self.pixel_size_um is None:
            return size
        rescaled = size * self.pixel_size_um / side_um
        if not CELL_SIZES_PX[0] <= rescaled <= CELL_SIZES_PX[1]:
            raise CellSelError(
                f"{plane.name} has pixels of {side_um:g} µm, so the model's cells would be "
                f"{rescaled:.3g} pixels across: correct the pixel size, or give the cell size."
            )
        return rescaled

    def working_plane(self, plane: Plane) -> WorkingPlane:
        """This model's channels of the plane, at the scale that it works at."""
        from cellsel_core.images.working import WorkingPlane
        from cellsel_core.maps.cell_size import scale_for

        if isinstance(plane, VolumeSlice):
            return self.working_volume(plane.whole).around(plane.position.z or 0)
        size = self.cell_size_in(plane)
        return WorkingPlane(self.channels_of(plane), scale_for(size), size)

    def working_volume(self, volume: Plane) -> WorkingVolume:
        """As `working_plane`, for a `Volume`."""
        from cellsel_core.images.working_volume import WorkingVolume
        from cellsel_core.maps.cell_size import scale_for

        check_works_in_3d(self.settings, volume.name)
        seen = self.channels_of(volume)
        assert isinstance(seen, Volume)
        size = self.cell_size_in(volume)
        return WorkingVolume(seen, scale_for(size), size)

    @cached_property
    def method(self) -> Method:
        from cellsel_core.segmentation.methods.catalogue import method_named

        return method_named(self.settings.method, self.settings.options)

    def mapper_for(self, plane: Plane) -> Mapper:
        """The function that predicts the maps of a plane from `channels_of`. It is built once."""
        from cellsel_core.maps.networks.layers import adapted
        from cellsel_core.maps.sources import mapper

        layout = len(plane.channel_names), plane.is_rgb
        if layout not in self._mappers:
            network = adapted(self.network, plane) if self.trained_on is None else self.network
            self._mappers[layout] = mapper(self.method.maps, network, self.nuclear_channel)
        return self._mappers[layout]

    def network_for(self, plane: Plane) -> Network:
        """The network that takes the channels of a plane from `channels_of`."""
        from cellsel_core.maps.networks.layers import UNet, adapted

        return UNet.of(adapted(self.network, plane) if self.trained_on is None else self.network)

    @cached_property
    def _mappers(self) -> dict[tuple[int, bool], Mapper]:
        return {}

    def __getstate__(self) -> dict[str, object]:
        """Models travel to worker processes without the networks that were built from them."""
        return {name: value for name, value in vars(self).items() if name != "_mappers"}


def check_works_in_3d(settings: Settings, stack: str) -> None:
    """Refuse the papers' methods, whose features are those of flat contours."""
    if settings.method != "auto":
        raise CellSelError(
            f"The method {settings.method} works only in 2-D, so it cannot find the cells of {stack} "
            "in 3-D: use the method auto."
        )
