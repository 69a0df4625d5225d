"""The settings that shape an experiment's results: filters, measurements, markers, gates and plots."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from inspect import signature
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    FiniteFloat,
    PlainSerializer,
    StrictBool,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)
from pydantic.dataclasses import dataclass
from pydantic_core import ArgsKwargs

from cellsel_core.errors import CellSelError, Remedy
from cellsel_core.images.plane import Plane
from cellsel_core.images.volume import spacing_px, spacing_um
from cellsel_core.measure.stains import USUAL_VECTORS
from cellsel_core.typed_numbers import typed_number
from cellsel_core.validation import plain_errors, validated

SizeUnit = Literal["px", "um"]
EdgeRule = Literal["count", "keep", "drop", "half"]
EDGE_RULES: dict[EdgeRule, str] = {
    "count": "counted, but left out of size statistics",
    "keep": "counted, and kept in size statistics",
    "drop": "dropped",
    "half": "dropped at the top and left edges, and elsewhere counted but left out of size statistics",
}
"""What becomes of cells that touch the image's edge."""
Compartment = Literal["nucleus", "cytoplasm", "membrane", "cell"]
COMPARTMENTS: tuple[Compartment, ...] = get_args(Compartment)
GRADES = "weak", "moderate", "strong"
"""The names of grades 1+, 2+ and 3+."""
Colour = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
"""Red, green and blue."""
MAX_MARKERS = 8
MAX_WIDTH_PX = 500
_SIZE = re.compile(
    r"([-+]?[0-9.,]+(?:e[-+]?[0-9]+)?)\s*(px|pixels?|voxels?|[uμ]m|microns?)?\s*(?:\^?[23]|[²³])?"
)


class _UserInput:
    """Accepts keys as people type them, such as `Min-Area`, and raises `CellSelError` for bad values."""

    __pydantic_config__ = ConfigDict(extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True)

    @model_validator(mode="wrap")
    @classmethod
    def _validate(cls: Any, data: Any, handler: Callable[[Any], Any]) -> Any:
        if isinstance(data, ArgsKwargs):
            # Pydantic names only keyword arguments in its errors.
            data = ArgsKwargs((), signature(cls).bind(*data.args, **data.kwargs or {}).arguments)
        elif isinstance(data, Mapping):
            data = {re.sub(r"[- ]", "_", key.strip().lower()): value for key, value in data.items()}
            names = [field.name for field in dataclasses.fields(cls)]
            # Pydantic would refuse a misspelt key too, but not list the right ones.
            if unknown := sorted(data.keys() - names):
                raise CellSelError(f"'{unknown[0]}' is not a setting here. Choose from {', '.join(names)}.")
            data = {name: value for name, value in data.items() if value is not None}
        with plain_errors(
            names={
                "edge": "edge rule",
                "subtract_background": "setting subtract_background",
                "in_ring": "setting in_ring",
                "distances": "setting distances",
                "paired": "setting paired",
            }
        ):
            return handler(data)


@dataclass(frozen=True)
class Size(_UserInput):
    """A length in pixels or µm, or an area or volume in their squares or cubes."""

    value: FiniteFloat
    unit: SizeUnit = "px"

    @classmethod
    def typed(cls, text: object, what: str) -> Self:
        """Parse `12`, `12px`, `3.5 µm` or `40um2`. `what` names the setting in an error."""
        match = _SIZE.fullmatch(str(text).strip().casefold())
        if not match:
            raise CellSelError(f"The {what} must be a number and a unit, such as 12px or 5um, not '{text}'.")
        return cls(typed_number(match[1], what), "px" if (match[2] or "p")[0] in "pv" else "um")

    def __str__(self) -> str:
        return f"{self.value:.12g} {self.unit}"

    def pixel_in(self, plane: Plane) -> tuple[float, ...]:
        """The sides of one of the plane's pixels, or of a volume's voxels, in this size's unit."""
        if self.unit == "px":
            return spacing_px(plane)
        if (spacing := spacing_um(plane)) is None:
            raise CellSelError(
                f"{plane.name} has no pixel size, which a setting in µm needs", Remedy.GIVE_PIXEL_SIZE
            )
        return spacing


def _parse_size(value: object, info: ValidationInfo) -> Size:
    return value if isinstance(value, Size) else Size.typed(value, str(info.field_name))


_SizeOrText = Annotated[Size, BeforeValidator(_parse_size), PlainSerializer(str)]
_Threshold = Annotated[float, BeforeValidator(lambda value: typed_number(value, "threshold"))]
_ANY_CASE = BeforeValidator(lambda value: str(value).strip().lower())


@dataclass(frozen=True)
class Marker(_UserInput):
    """A channel whose mean intensity classes each cell as positive or negative.

    Parameters
    ----------
    channel : str
        The channel's name, or its number counted from 1.
    threshold : float, optional
        A cell is positive if its mean is above this raw intensity. By default it is estimated from the
        negative control, or else from the histogram of all cells.
    in_ring : bool
        Measure in a ring around the cell instead of inside it.
    compartment : {"nucleus", "cytoplasm", "membrane", "cell"}, optional
        Measure in this part of the cell. It needs `ResultSettings.compartments`.
    grades : two floats, optional
        The thresholds for 2+ and 3+, above `threshold`, which give each cell a grade and the H-score.
    """

    channel: str
    threshold: _Threshold | None = None
    in_ring: StrictBool = False
    compartment: Annotated[Compartment, _ANY_CASE] | None = None
    grades: tuple[_Threshold, _Threshold] | None = None

    def __post_init__(self) -> None:
        if self.in_ring and self.compartment:
            raise CellSelError(f"{self.channel} is measured either in a ring or in a compartment.")
        if self.grades and not (
            self.threshold is not None and self.threshold < self.grades[0] < self.grades[1]
        ):
            raise CellSelError(f"The three thresholds of {self.channel} must rise from 1+ to 3+.")

    @classmethod
    def typed(cls, text: str, *, in_ring: bool = False) -> Self:
        """Parse `Ki67`, `Ki67=350`, `GFP:nucleus=350` or `DAB=0.2/0.4/0.6`."""
        channel, equals, levels = text.partition("=")
        name, _, part = channel.rpartition(":")
        compartment = next((each for each in COMPARTMENTS if name and each == part.strip().lower()), None)
        first, *more = [typed_number(each, "threshold") for each in _split(levels)] if equals else [None]
        if len(more) not in (0, 2):
            raise CellSelError(f"{text} needs one threshold, or three as in {channel}=0.2/0.4/0.6.")
        return cls(name if compartment else channel, first, in_ring, compartment, tuple(more) or None)  # type: ignore[arg-type]

    @property
    def place(self) -> str | None:
        """Where it is measured, unless that is inside the outline that was found."""
        return "ring" if self.in_ring else self.compartment

    @property
    def name(self) -> str:
        """The marker's name in column headers."""
        return f"{self.channel}_{self.place}" if self.place else self.channel


@dataclass(frozen=True)
class Compartments(_UserInput):
    """How each cell is divided into nucleus, cytoplasm and membrane.

    Parameters
    ----------
    nuclei : str, optional
        The object type that holds the nuclei, if the cells that were found are whole cells. By default
        they are nuclei, and are grown until they meet.
    cell_channel : str, optional
        A channel that fills the cytoplasm. Nuclei then grow only where it is stained.
    width : Size, optional
        How far nuclei grow at most: by default 5 pixels, or 100 with a `cell_channel`.
    membrane : Size
        The width of the membrane, inside the cell's outline.
    """

    nuclei: str | None = None
    cell_channel: str | None = None
    width: _SizeOrText | None = None
    membrane: _SizeOrText = Size(2)

    def __post_init__(self) -> None:
        if self.nuclei and (self.cell_channel or self.width):
            raise CellSelError("Whole cells with their own nuclei need no cell channel and no width to grow.")
        if min(self.reach.value, self.membrane.value) <= 0:
            raise CellSelError("The widths of the cytoplasm and the membrane must be above 0.")

    @property
    def reach(self) -> Size:
        return self.width or Size(100 if self.cell_channel else 5)


def usual_stain_name(name: str) -> str:
    """The key in `USUAL_VECTORS` that a name means, in any case or spelling; else the name itself."""
    plain = name.strip().casefold().replace("hema", "haema")
    return next((usual for usual in USUAL_VECTORS if usual.casefold() == plain), name)


def typed_colour(text: str, what: str) -> Colour:
    """Parse red, green and blue, such as `240,238,242`. `what` names them in an error."""
    if len(parts := _split(text)) != 3:
        raise CellSelError(f"The {what} must be three numbers, for red, green and blue, not '{text}'.")
    red, green, blue = (typed_number(part, what) for part in parts)
    return red, green, blue


def _split(numbers: str) -> list[str]:
    """Commas part three numbers, but one comma alone is a decimal comma."""
    has_commas = numbers.count(",") == 2 and not re.search("[/;]", numbers)
    return numbers.split(",") if has_commas else re.split("[/;]", numbers)


@dataclass(frozen=True)
class Stain(_UserInput):
    """A stain of an RGB image, which is measured as a channel of optical density.

    Parameters
    ----------
    name : str
        Haematoxylin, eosin and DAB have usual vectors. Any other needs a `vector` or a `colour`.
    vector : three floats, optional
        Its optical density in red, green and blue.
    colour : three floats, optional
        In place of a vector: the red, green and blue of pixels that hold this stain alone.
    """

    name: Annotated[str, AfterValidator(usual_stain_name)]
    vector: Colour | None = None
    colour: Colour | None = None

    def __post_init__(self) -> None:
        if not self.name or bool(self.vector) + bool(self.colour) not in (self.name not in USUAL_VECTORS, 1):
            raise CellSelError(
                f"The stain '{self.name}' needs a name and either a colour or a vector, as in red=200,60,90. "
                f"Only {', '.join(USUAL_VECTORS)} are known by name."
            )

    @classmethod
    def typed(cls, text: str) -> Self:
        """Parse `DAB`, a colour such as `DAB=150,100,60`, or a vector such as `DAB=0.27,0.57,0.78`."""
        name, equals, numbers = text.partition("=")
        values = typed_colour(numbers, f"colour of {name}") if equals else None
        return cls(name, colour=values) if values and max(values) > 1 else cls(name, vector=values)


@dataclass(frozen=True)
class Gate(_UserInput):
    """A polygon on the scatter plot of two measurements. The cells in it are counted.

    Parameters
    ----------
    name : str
    x, y : str
        Columns of cells.csv.
    corners : tuple of (x, y)
        Three or more.
    """

    name: str
    x: str
    y: str
    corners: tuple[tuple[FiniteFloat, FiniteFloat], ...]

    def __post_init__(self) -> None:
        if not self.name or len(set(self.corners)) < 3:
            raise CellSelError(f"The gate '{self.name}' needs a name and at least three corners.")

    @classmethod
    def typed(cls, text: str) -> Self:
        """Parse a rectangle: `bright=area_px:50:400,mean_GFP:500:4000`."""
        if not (match := re.fullmatch(r"(.+?)=(.+?):([^:]+):([^:]+),([^,].*):([^:]+):([^:]+)", text)):
            raise CellSelError(f"A gate is such as bright=area_px:50:400,mean_GFP:500:4000, not '{text}'.")
        left, right, low, high = (typed_number(match[at], "gate's limit") for at in (3, 4, 6, 7))
        return cls(match[1], match[2], match[5], ((left, low), (right, low), (right, high), (left, high)))


def _parse_marker(value: object) -> object:
    if not isinstance(value, str | int | Mapping | Marker):
        raise ValueError(f'must be such as "Ki67=500" or {{"channel": "Ki67"}}, not {str(value)[:40]}')
    return Marker.typed(str(value)) if isinstance(value, str | int) else value


_MarkerOrText = Annotated[Marker, BeforeValidator(_parse_marker)]
_StainOrText = Annotated[Stain, BeforeValidator(lambda it: Stain.typed(it) if isinstance(it, str) else it)]
_GateOrText = Annotated[Gate, BeforeValidator(lambda it: Gate.typed(it) if isinstance(it, str) else it)]
_ONE_OR_MANY = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


@dataclass(frozen=True)
class ResultSettings(_UserInput):
    """How the cells that were found are filtered, measured and plotted. See docs/results.md.

    Parameters
    ----------
    edge : {"count", "keep", "drop", "half"}
        What becomes of cells that touch the image's edge: see `EDGE_RULES`.
    min_area, max_area : Size, optional
        Cells outside these limits are dropped.
    min_volume, max_volume : Size, optional
        The same for cells in 3-D, in µm³ or voxels.
    grow : Size, optional
        Widen each outline by this much, or shrink it if negative, before the limits apply.
    markers : tuple of Marker
        Up to eight.
    ring_width : Size
        The width of the ring around a cell, for markers that are measured there.
    subtract_background : bool
        Apply the markers' thresholds to the mean less the image's background.
    control : str, optional
        The condition that has no positive cells. It sets the thresholds that are not given.
    kind : str, optional
        The object type that counts as the cells; the others are counted within them. By default, the first.
    leave_out : tuple of str
        Classes whose cells are dropped.
    plots : tuple of str
        Extra plots: "x,y" for a scatter plot, or a column of cells.csv, which gets a histogram and whose mean
        is compared between conditions.
    compare_with : str, optional
        The condition that the others are tested against. By default, one named like a control.
    paired : bool
        Whether replicates of one name belong together, as the same experiment or animal in each condition.
    order : tuple of str
        The conditions to show first, in this order.
    figure : tuple of str
        The images in the figure panel. By default, a typical one of each condition.
    compartments : Compartments, optional
        Also measure each cell's nucleus, cytoplasm and membrane.
    stains : tuple of Stain
        Up to three, of RGB images. A usual one that a marker names is added, and so is haematoxylin
        as the counterstain of a single stain.
    white : three floats, optional
        The colour of bare glass, for stains; 255 by default.
    texture : tuple of str
        The channels whose texture is measured.
    distances : bool
        Measure the distances to the nearest cell, the nearest of each class, and the region's edge.
    neighbours : Size, optional
        Count the other cells within this distance.
    gates : tuple of Gate

    Examples
    --------
    >>> settings = ResultSettings(edge="drop", min_area=Size(20, "um"), markers=(Marker("Ki67", 500),))
    >>> settings.to_json()["min_area"]
    '20 um'
    """

    edge: Annotated[EdgeRule, _ANY_CASE] = "count"
    min_area: _SizeOrText | None = None
    max_area: _SizeOrText | None = None
    grow: _SizeOrText | None = None
    markers: Annotated[tuple[_MarkerOrText, ...], _ONE_OR_MANY] = ()
    ring_width: _SizeOrText = Size(3)
    subtract_background: StrictBool = False
    control: str | None = None
    kind: str | None = None
    plots: Annotated[tuple[str, ...], _ONE_OR_MANY] = ()
    compare_with: str | None = None
    paired: StrictBool = False
    order: Annotated[tuple[str, ...], _ONE_OR_MANY] = ()
    figure: Annotated[tuple[str, ...], _ONE_OR_MANY] = ()
    compartments: Compartments | None = None
    stains: Annotated[tuple[_StainOrText, ...], _ONE_OR_MANY] = ()
    white: Colour | None = None
    texture: Annotated[tuple[str, ...], _ONE_OR_MANY] = ()
    distances: StrictBool = False
    neighbours: _SizeOrText | None = None
    gates: Annotated[tuple[_GateOrText, ...], _ONE_OR_MANY] = ()
    leave_out: Annotated[tuple[str, ...], _ONE_OR_MANY] = ()
    min_volume: _SizeOrText | None = None
    max_volume: _SizeOrText | None = None

    def __post_init__(self) -> None:
        if self.ring_width.value <= 0:
            raise CellSelError("A ring's width must be above 0.")
        for what, (low, high) in self.size_limits.items():
            if any(size and size.value < 0 for size in (low, high)):
                raise CellSelError(f"A cell's {what} cannot be below 0.")
            if low and high and low.unit == high.unit and low.value > high.value:
                raise CellSelError(f"The least {what}, {low.value:g}, is above the greatest, {high.value:g}.")
        names = {marker.name.casefold() for marker in self.markers if marker.channel}
        if len(names) < len(self.markers) or len(names) > MAX_MARKERS:
            raise CellSelError(
                f"Each marker needs a channel of its own, and there can be at most {MAX_MARKERS}."
            )
        for marker in self.markers:
            if marker.compartment and not self.compartments:
                raise CellSelError(
                    f"The marker {marker.channel} is measured in the {marker.compartment}, which needs "
                    "compartments",
                    Remedy.ADD_COMPARTMENTS,
                )
        for what, named in ("stain", self.stains), ("gate", self.gates):
            if len({each.name.casefold() for each in named}) < len(named):
                raise CellSelError(f"Each {what} needs a name of its own.")
        if (self.neighbours and self.neighbours.value <= 0) or (self.white and min(self.white) <= 0):
            raise CellSelError("The neighbours' radius and the colour of bare glass must be above 0.")

    @property
    def size_limits(self) -> dict[str, tuple[Size | None, Size | None]]:
        """The least and the greatest "area" and "volume"."""
        return {"area": (self.min_area, self.max_area), "volume": (self.min_volume, self.max_volume)}

    def limits_for(self, ndim: int) -> tuple[Size | None, Size | None]:
        """The least and greatest size of cells in 2-D or 3-D. Limits of the other kind are refused."""
        own, other = ("volume", "area") if ndim == 3 else ("area", "volume")
        if any(self.size_limits[other]):
            raise CellSelError(f"Cells in {ndim}-D have no {other}: set limits on their {own} instead.")
        return self.size_limits[own]

    @property
    def channels(self) -> list[str]:
        """The channels and stains that these settings name."""
        of_cells = self.compartments and self.compartments.cell_channel
        return [
            *(marker.channel for marker in self.markers),
            *self.texture,
            *([of_cells] if of_cells else []),
        ]

    def for_measuring(self) -> Self:
        """Reset the settings that do not affect measurements, so that changing one measures nothing again."""
        self = dataclasses.replace(self, compare_with=None, paired=False, order=(), figure=())
        markers = tuple(dataclasses.replace(marker, threshold=None, grades=None) for marker in self.markers)
        return dataclasses.replace(
            self, markers=markers, subtract_background=False, control=None, plots=(), gates=()
        )

    def to_json(self) -> dict[str, Any]:
        """The settings as a file of settings holds them."""
        return dict(_SETTINGS.dump_python(self, mode="json"))

    @classmethod
    def from_json(cls, data: object) -> "ResultSettings":
        """Read parsed JSON. A missing or null key keeps its default, and a misspelt one is refused."""
        if not isinstance(data, Mapping):
            raise CellSelError(f"Settings must be names and values in braces, not {str(data)[:40]}.")
        return validated(cls, data)


_SETTINGS = TypeAdapter(ResultSettings)
