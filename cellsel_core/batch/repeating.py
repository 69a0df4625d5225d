"""Finding cells, and reading images, as an earlier run did, from its run.json."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from cellsel_core.batch.earlier_models import RecordedModel, description_of, has_same_weights
from cellsel_core.batch.groups import Note
from cellsel_core.batch.jobs import Batch
from cellsel_core.errors import CellSelError, Message, Remedy
from cellsel_core.images.reading import Reading
from cellsel_core.results.plates.plate_map import PlateMap, wells_of
from cellsel_core.results.settings_file import SettingsFile
from cellsel_core.segmentation.model import Model


def models_as_in(
    file: SettingsFile, kinds: Mapping[str, Model | None], note: Note
) -> dict[str, Model | None]:
    """The models with that run's channels, cell size and sensitivity, and its untrained spot models.

    `kinds` has the cells first. A trained model is not in the file, so it must be among them.
    """
    with _reporting_damage(file):
        earlier: dict[str, RecordedModel] = dict(file.run.get("models", {}))
        if not earlier:
            return dict(kinds)
        cells = next(iter(kinds))
        earlier = {cells: earlier.pop(cells if cells in earlier else next(iter(earlier)))} | earlier
        repeated = dict(kinds)
        for kind, old in earlier.items():
            if old is None or (kind in kinds and kinds[kind] is None):
                continue
            model = kinds.get(kind) or (Model.base() if old.get("sought") == "cells" else Model.spots())
            if has_same_weights(old, model):
                repeated[kind] = _adjusted_as(old, model)
            elif model.trained_on:
                note(f"{file.path} is of another model for {kind}, so its sensitivity and size are not used.")
            elif kind == cells:
                raise CellSelError(f"{file.path} is of a trained model", Remedy.GIVE_MODEL)
            else:
                note(
                    Message(f"{file.path} also counted {kind}, with a trained model", Remedy.GIVE_SPOT_MODEL)
                )
        return repeated


def reading_as_in(file: SettingsFile, given: Reading, note: Note) -> Reading:
    """`given`, with each open choice filled in if all the images of that run shared it."""
    with _reporting_damage(file):
        readings = file.run.get("readings") or [{}]
        taken = {
            name: value
            for name, own in asdict(given).items()
            if own is None and (value := readings[0].get(name)) is not None
            if all(each.get(name) == value for each in readings)
        }
        if taken:
            note(f"Images are read as in {file.path}: {', '.join(f'{n} {v}' for n, v in taken.items())}.")
        return replace(given, **taken)


def plate_map_record(batch: Batch) -> dict[str, Any]:
    """The entry of run.json that `with_plate_map_as_in` reads. Empty if the batch has no map."""
    if not batch.plate_map:
        return {}
    plates = sorted({job.well_site.plate for job in batch.jobs if job.well_site})
    return {"plate_map": batch.plate_map.to_json() | {"used_for": plates}}


def with_plate_map_as_in(file: SettingsFile, batch: Batch, note: Note) -> Batch:
    """The batch with that run's plate map, unless it has its own conditions, or is of other plates."""
    wells = wells_of(job.well_site for job in batch.jobs)
    has_conditions = batch.plate_map or any(job.condition for job in batch.jobs)
    if not (record := file.run.get("plate_map")) or not wells or has_conditions:
        return batch
    with _reporting_damage(file):
        plate_map = PlateMap.from_json(record)
        others = {well.plate for well in wells} - set(record["used_for"])
    if others:
        note(f"The plate map of {file.path} is not used: the plate {min(others)} may have another layout.")
        return batch
    note(f"As in {file.path}, {plate_map.summary(wells)}")
    return replace(batch, plate_map=plate_map)


def _adjusted_as(old: Mapping[str, Any], model: Model) -> Model:
    is_own_choice = list(old["channels"]) == list(description_of(model)["channels"])
    model = model.adjusted(
        channels=None if is_own_choice else old["channels"],
        cell_size_px=old["cell_size_px"],
        sensitivity=old["sensitivity"],
        nuclear_channel=old.get("nuclear_channel"),
    )
    if not model.trained_on and (index := old.get("nuclear_index")) is not None:
        model = replace(model, nuclear_channel=range(len(old["channels"]))[index])
    # The size is in pixels of this side, and follows the images' own if the earlier run's did.
    side_um = old["pixel_size_um"]
    return replace(
        model, pixel_size_um=side_um and float(side_um), size_is_guessed=bool(old.get("size_is_guessed"))
    )


@contextmanager
def _reporting_damage(file: SettingsFile) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise CellSelError(f"{file.path} is not as a run wrote it ({error}).") from error
