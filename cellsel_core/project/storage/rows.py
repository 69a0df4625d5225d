"""How each value in a project is stored: one class for each table, whose fields are its columns.

These names are the file's format. A field of a value can be renamed freely, but a change here needs a step
in `migrations`. Rows are checked when they are read, and all but marks when they are written too.
"""

from __future__ import annotations

import json
import re
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from cellsel_core.batch.jobs import Tracking
from cellsel_core.classification.classes import CellClass
from cellsel_core.classification.features import feature_count
from cellsel_core.corrections.user_marks import Mark, Role
from cellsel_core.evaluation.sampling import Sample
from cellsel_core.geometry import Region
from cellsel_core.images.display import OUTLINE_WIDTHS_PX, OutlineStyle
from cellsel_core.images.fields.members import FieldFiles
from cellsel_core.images.fields.wells import WellSite
from cellsel_core.images.reading import Reading
from cellsel_core.masks import decode_regions, encode_regions
from cellsel_core.project.storage.records import (
    ImageEntry,
    LastView,
    ModelEntry,
    ObjectType,
    SeriesInfo,
    StoredExample,
    StoredGuess,
)
from cellsel_core.results.areas import Area
from cellsel_core.results.plates.plate_map import PlateMap, Well
from cellsel_core.tracking.pins import CellPlace, LinkPin, PinKind

T = TypeVar("T")
Value = TypeVar("Value")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def to_sql(value: Any) -> Any:
    """A column's value as SQLite takes it. `Json` and `Text` undo this."""
    if isinstance(value, dict | list | tuple):
        return json.dumps(value)
    if isinstance(value, str) and _SURROGATE.search(value):
        # From a file name that is not valid Unicode, which SQLite refuses as text.
        return value.encode(errors="surrogatepass")
    return value


Json = Annotated[T, BeforeValidator(lambda value: json.loads(value) if isinstance(value, str) else value)]
Text = Annotated[
    str,
    BeforeValidator(lambda value: value.decode(errors="surrogatepass") if type(value) is bytes else value),
]


class _Declared(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class StoredRow(_Declared, Generic[Value]):
    """The columns of a table, without its key."""

    @classmethod
    def of(cls, value: Value, /) -> Self:
        """By default, each column is the attribute of the same name."""
        return cls.model_validate(value, from_attributes=True)

    def value(self) -> Value:
        raise NotImplementedError

    @classmethod
    def columns_of(cls, value: Value, /) -> tuple[Any, ...]:
        """In the order of the fields, as SQLite takes them."""
        return tuple(map(to_sql, cls.of(value).model_dump().values()))


class _Layout(_Declared):
    shape: tuple[int, int]
    channels: tuple[str, ...]
    is_rgb: bool
    slices: int
    frames: int
    pixel_size_um: float | None
    z_step_um: float | None = None


class ImageRow(StoredRow[ImageEntry]):
    path: Text
    fingerprint: str
    axes: str | None
    z_choice: str | None
    pixel_size_um: int | float | None
    only_series: int | None
    only_frame: int | None
    channel_names: Json[tuple[str, ...] | None]
    layouts: Json[tuple[_Layout, ...]]
    problem: Text
    axes_choices: Json[tuple[str, ...]]
    condition: Text | None
    replicate: Text | None
    manual_count: int | float | None
    well_site: Json[WellSite | None]
    field_files: Json[FieldFiles | None]
    z_step_um: float | None

    @classmethod
    def of(cls, entry: ImageEntry, /) -> Self:
        return cls(
            path=entry.path,
            fingerprint=entry.fingerprint,
            axes=entry.reading.axes,
            z_choice=entry.reading.z,
            pixel_size_um=entry.reading.pixel_size_um,
            only_series=entry.reading.series,
            only_frame=entry.reading.t,
            channel_names=entry.reading.channel_names,
            layouts=tuple(_Layout.model_validate(facts, from_attributes=True) for facts in entry.series),
            problem=entry.problem,
            axes_choices=entry.axes_choices,
            condition=entry.condition,
            replicate=entry.replicate,
            manual_count=entry.manual_count,
            well_site=entry.well_site,
            field_files=entry.reading.files,
            z_step_um=entry.reading.z_step_um,
        )

    def value(self) -> ImageEntry:
        reading = Reading(
            axes=self.axes,
            z=self.z_choice,
            pixel_size_um=self.pixel_size_um,
            series=self.only_series,
            t=self.only_frame,
            channel_names=self.channel_names,
            files=self.field_files,
            z_step_um=self.z_step_um,
        )
        return ImageEntry(
            path=self.path,
            fingerprint=self.fingerprint,
            reading=reading,
            series=tuple(SeriesInfo(**vars(layout)) for layout in self.layouts),
            problem=self.problem,
            axes_choices=self.axes_choices,
            condition=self.condition,
            replicate=self.replicate,
            manual_count=self.manual_count,
            well_site=self.well_site,
        )


class ObjectTypeRow(StoredRow[ObjectType]):
    name: Text
    channels: Json[tuple[str, ...]]
    nuclear_channel: Text
    cell_size_px: int | float | None
    sensitivity: float
    method: str
    options: Json[dict[str, bool | int | float | str]]
    steps: int
    uses_unlabelled: bool
    retrains_itself: bool

    @classmethod
    def of(cls, chosen: ObjectType, /) -> Self:
        return cls(
            name=chosen.name,
            channels=chosen.channels,
            nuclear_channel=chosen.nuclear_channel,
            cell_size_px=chosen.cell_size_px,
            sensitivity=chosen.sensitivity,
            method=chosen.method,
            options=dict(chosen.options),
            steps=chosen.steps,
            uses_unlabelled=chosen.use_unlabelled,
            retrains_itself=chosen.retrains_itself,
        )

    def value(self) -> ObjectType:
        return ObjectType(
            name=self.name,
            channels=self.channels,
            nuclear_channel=self.nuclear_channel,
            cell_size_px=self.cell_size_px,
            sensitivity=self.sensitivity,
            method=self.method,
            options=self.options,
            steps=self.steps,
            use_unlabelled=self.uses_unlabelled,
            retrains_itself=self.retrains_itself,
        )


class MarkRow(StoredRow[Mark]):
    """`checksum` is stored so that the file can sum up its marks without decoding them."""

    role: Literal["dot", "outline", "not a cell", "excluded", "complete"]
    dot_z: float | None
    dot_row: float | None
    dot_column: float | None
    model: int | None
    inherited_id: int | None
    checksum: int
    mask: bytes | None
    covered_mask: bytes | None
    drawn_mask: bytes | None

    @classmethod
    def columns_of(cls, mark: Mark, /) -> tuple[Any, ...]:
        # Without pydantic, which would double the time to import or undo 100,000 marks.
        dot = (None, None, None, *map(float, mark.dot or ()))[-3:]
        ids = [None if each is None else int(each) for each in (mark.under, mark.inherits)]
        return str(mark.role), *dot, *ids, mark.checksum, *mark.encoded_masks

    def value(self) -> Mark:
        dot: Any = (self.dot_z, self.dot_row, self.dot_column)[self.dot_z is None :]
        return Mark(
            Role(self.role),
            region=decode_regions(self.mask)[0] if self.mask else None,
            dot=None if self.dot_row is None else dot,
            under=self.model,
            covers=decode_regions(self.covered_mask)[0] if self.covered_mask else None,
            inherits=self.inherited_id,
            drawn=decode_regions(self.drawn_mask)[0] if self.drawn_mask else None,
        )


class AreaRow(StoredRow[Area]):
    name: Text
    is_excluded: bool
    rings: Json[tuple[tuple[tuple[float, float], ...], ...]]

    @classmethod
    def of(cls, area: Area, /) -> Self:
        return cls(name=area.name, is_excluded=area.excluded, rings=area.rings)

    def value(self) -> Area:
        return Area(self.name, self.rings, self.is_excluded)


class ModelRow(StoredRow[ModelEntry]):
    object_type: int
    name: Text
    created: str
    marked_cells: int
    cell_size_px: float | None
    nuclear_channel: Text
    training_digest: str
    left_out: Json[tuple[tuple[int, str], ...]]
    problem: Text

    def value(self) -> ModelEntry:
        return ModelEntry(**vars(self))


class ClassRow(StoredRow[CellClass]):
    name: str
    colour: str
    shortcut: str
    is_counted: bool

    @classmethod
    def of(cls, own: CellClass, /) -> Self:
        return cls(name=own.name, colour=own.colour, shortcut=own.key, is_counted=own.is_counted)

    def value(self) -> CellClass:
        return CellClass(self.name, self.colour, self.shortcut, self.is_counted)


class _ExampleRow(StoredRow[StoredExample]):
    class_id: int
    channels: Json[tuple[str, ...]]
    pixel_size_um: float | None
    features: bytes

    def value(self) -> StoredExample:
        if len(self.features) not in (0, 2 * 4 * feature_count(len(self.channels))):
            raise ValueError("an example of a class does not fit its channels")
        return StoredExample(**vars(self))


class ClassExampleRow(_ExampleRow):
    dot: Json[tuple[float, ...]]


class ImportedExampleRow(_ExampleRow):
    source_image: int


class LinkPinRow(StoredRow[LinkPin]):
    role: PinKind
    cell: Json[CellPlace]
    targets: Json[tuple[CellPlace, ...]]

    @classmethod
    def of(cls, pin: LinkPin, /) -> Self:
        return cls(role=pin.kind, cell=pin.cell, targets=pin.targets)

    def value(self) -> LinkPin:
        return LinkPin(self.role, self.cell, self.targets)


class TrackingRow(StoredRow[Tracking]):
    frame_interval_s: float | None

    def value(self) -> Tracking:
        return Tracking(self.frame_interval_s)


class GuessRow(StoredRow[StoredGuess]):
    cell_size_px: float | None
    pixel_size_um: float | None
    nuclear_channel: int | None
    basis: Json[dict[Literal["choices", "planes"], list[Any]]]

    def value(self) -> StoredGuess:
        return StoredGuess(**vars(self))


class CountCheckRow(StoredRow[Sample]):
    """A frame is (signature, patches, size), and a patch (rank, number, plane, box, size, rate)."""

    seed: int
    cell_size_px: float
    frames: Json[dict[str, tuple[str, int, float]]]
    patches: Json[tuple[tuple[float, int, str, tuple[int, ...], float, float], ...]]
    horizon: float | None
    numbers_used: int

    @classmethod
    def of(cls, sample: Sample, /) -> Self:
        return cls(**sample.to_json())

    def value(self) -> Sample:
        return Sample.from_json(vars(self))


class LastViewRow(StoredRow[LastView]):
    object_type: int | None
    image: int | None
    is_blind: bool

    def value(self) -> LastView:
        return LastView(**vars(self))


class _ChannelDisplay(_Declared):
    colour: str
    low: float
    high: float
    is_shown: bool
    is_set: bool = False


class ChannelDisplayRow(StoredRow[dict[str, dict[str, Any]]]):
    channels: Json[dict[str, _ChannelDisplay]]

    @classmethod
    def of(cls, channels: dict[str, dict[str, Any]], /) -> Self:
        return cls.model_validate({"channels": channels})

    def value(self) -> dict[str, dict[str, Any]]:
        return {key: display.model_dump(exclude_unset=True) for key, display in self.channels.items()}


class OutlineDisplayRow(StoredRow[OutlineStyle]):
    colour: Literal["sky blue", "blue", "green", "yellow", "magenta", "black"]
    width_px: Annotated[int, Field(ge=1, le=max(OUTLINE_WIDTHS_PX))]

    def value(self) -> OutlineStyle:
        return OutlineStyle(self.colour, self.width_px)


class ResultSettingsRow(StoredRow[dict[str, Any]]):
    """The settings have the form of a settings file, which `ResultSettings` declares and checks."""

    settings: Json[dict[str, Any]]

    @classmethod
    def of(cls, settings: dict[str, Any], /) -> Self:
        return cls(settings=settings)

    def value(self) -> dict[str, Any]:
        return self.settings


class PlateMapRow(StoredRow[PlateMap]):
    """Each of `wells` is a plate's name, a well's, and a value for each of the `headers`."""

    name: Text
    headers: Json[tuple[str, ...]]
    roles: Json[tuple[str, ...]]
    wells: Json[tuple[tuple[str, str, tuple[str, ...]], ...]]

    @classmethod
    def of(cls, plate_map: PlateMap, /) -> Self:
        wells = tuple((well.plate, well.name, values) for well, values in plate_map.wells.items())
        return cls(name=plate_map.name, headers=plate_map.columns, roles=plate_map.roles, wells=wells)

    def value(self) -> PlateMap:
        wells = {Well(plate, name): values for plate, name, values in self.wells}
        return PlateMap(self.name, self.headers, self.roles, wells)


class MasksRow(StoredRow[tuple[Region, ...]]):
    masks: bytes

    @classmethod
    def of(cls, regions: tuple[Region, ...], /) -> Self:
        return cls(masks=encode_regions(regions))

    def value(self) -> tuple[Region, ...]:
        return tuple(decode_regions(self.masks))


class BytesRow(StoredRow[bytes]):
    data: bytes

    @classmethod
    def of(cls, data: bytes, /) -> Self:
        return cls(data=data)

    def value(self) -> bytes:
        return self.data


class ModelInUseRow(StoredRow[int]):
    model: int

    @classmethod
    def of(cls, model: int, /) -> Self:
        return cls(model=model)

    def value(self) -> int:
        return self.model


class FlagRow(StoredRow[Literal[True]]):
    """A row that says yes by being there."""

    @classmethod
    def of(cls, _: Literal[True], /) -> Self:
        return cls()

    def value(self) -> Literal[True]:
        return True
