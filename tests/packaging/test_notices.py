"""The notices, gathered from this environment as they are from the bundle's."""

import json
import sys
import sysconfig
from importlib import import_module
from importlib.metadata import files
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def notices_for(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "packaging")

    def written(bundled):
        import_module("notices").write_notices(tmp_path / "notices.txt", bundled)
        return (tmp_path / "notices.txt").read_text(encoding="utf-8")

    return written


def test_every_text_in_a_packages_licence_folder_is_there_and_no_code(notices_for):
    bundled = [
        file for name in ("highspy", "pandas", "numcodecs", "shapely", "packaging") for file in files(name)
    ]
    text = notices_for([Path(file.locate()) for file in bundled])
    licences = [file for file in bundled if ".dist-info/licenses/" in str(file)]
    assert licences
    assert [file for file in licences if file.read_text(encoding="utf-8").strip() not in text] == []
    assert "def canonicalize_license_expression" not in text
    assert "=\ntorch " not in text
    assert (ROOT / "cellsel_core/maps/weights/NOTICE.txt").read_text(encoding="utf-8") in text
    assert "https://github.com/ZEISS/pylibczirw" in text


def test_condas_python_and_its_libraries_are_credited(notices_for, monkeypatch, tmp_path):
    for folder in "conda-meta", "cache/ssl/info/licenses":
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "LICENSE_PYTHON.txt").write_text("Python's terms")
    (tmp_path / "LICENSE.txt").write_text("The installer's terms")
    (tmp_path / "cache/ssl/info/licenses/LICENSE").write_text("OpenSSL's terms")
    (tmp_path / "cache/ssl/info/licenses/LICENSE.DOCX").write_bytes(b"PK\3\4\0")
    for name in "ssl", "tk", "ffi":
        record = {"name": name, "version": "3", "license": "MIT", "files": [f"Library/bin/{name}.dll"]}
        record["extracted_package_dir"] = str(tmp_path / "cache" / name)
        (tmp_path / f"conda-meta/{name}.json").write_text(json.dumps(record))
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    text = notices_for([tmp_path / "Library/bin/ssl.dll", tmp_path / "Library/bin/ffi.dll"])
    assert all(part in text for part in ("Python's terms", "OpenSSL's terms", "=\nffi 3\n"))
    assert not any(part in text for part in ("The installer's terms", "=\ntk 3\n", "\0"))


def test_what_the_bundle_keeps_of_pytorch_leaves_room_for_a_deep_folder_on_windows(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "packaging")
    is_unused_file = import_module("unused").is_unused_file
    kept = [str(file) for file in files("torch") if file.suffix != ".pyc" and not is_unused_file(str(file))]
    assert any(name.endswith(".dist-info/METADATA") for name in kept)
    assert len(f"CellSel/_internal/{max(kept, key=len)}") <= 140
