"""Read a JSON file of result settings, or the run.json of an earlier run."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cellsel_core.errors import CellSelError
from cellsel_core.files.limits import check_file
from cellsel_core.images.formats.choice import plain_errors
from cellsel_core.results.settings import ResultSettings

_MAX_SETTINGS_BYTES = 2**20


@dataclass(frozen=True)
class SettingsFile:
    """`run` is the whole of a run.json, and empty for a file of result settings alone."""

    path: Path
    results: ResultSettings
    run: Mapping[str, Any] = field(default_factory=dict)


def read_settings(path: Path) -> SettingsFile:
    """Read and validate either kind of file. An error names the file and the setting."""
    with plain_errors(path):
        check_file(path, _MAX_SETTINGS_BYTES)
        try:
            data = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
            if isinstance(data, dict) and data.get("command") in ("run", "track", "measure"):
                return SettingsFile(path, ResultSettings.from_json(data.get("settings", {})), data)
            return SettingsFile(path, ResultSettings.from_json(data))
        except CellSelError as error:
            raise CellSelError(f"{path}: {error}") from error
        except ValueError as error:
            raise CellSelError(f"{path} is not JSON in UTF-8 ({error}).") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(data := dict(pairs)) < len(pairs):
        raise CellSelError(f"One of {', '.join(data)} is given twice.")
    return data
