"""Fixtures for all the tests."""

import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from cellsel_app.cli.main import main
from systems import move_users_folders

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
if os.name == "nt":
    # Without a screen, Qt finds no fonts there, and lays the window out for wide boxes in place of letters.
    os.environ.setdefault("QT_QPA_FONTDIR", f"{os.environ['WINDIR']}/Fonts")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _cache_of_their_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        move_users_folders(patch, tmp_path_factory.mktemp("cache"), "cache")
        yield


@pytest.fixture(scope="session")
def formats():
    """The data folder's files from other programs, which may not be redistributed."""
    data = os.environ.get("CELLSEL_DATA")
    if not data or not (folder := Path(data, "formats").expanduser().absolute()).is_dir():
        pytest.skip("needs CELLSEL_DATA to name a data folder that has formats/")
    return folder


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cellsel(capsys):
    """Run the command line in this process."""

    def run(*words):
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run
