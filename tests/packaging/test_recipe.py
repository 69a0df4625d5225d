"""The parts of the bundle's recipe that can be tried without building it."""

import ast
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cellsel_core import __version__

ROOT = Path(__file__).resolve().parents[2]
PACKAGING = ROOT / "packaging"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Linux's part of the bundle")


@pytest.fixture
def pins():
    lines = (PACKAGING / "constraints.txt").read_text().splitlines()
    return [Requirement(line) for line in lines if line and not line.startswith("#")]


def test_each_dependency_has_a_lower_bound_and_a_pin_that_meets_it(pins):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["bundle"]):
        assert any(bound.operator == ">=" for bound in wanted.specifier), wanted
        own = [pin for pin in pins if canonicalize_name(pin.name) == canonicalize_name(wanted.name)]
        assert own, f"add {wanted.name} to packaging/constraints.txt"
        assert all(exact.version in wanted.specifier for pin in own for exact in pin.specifier), wanted


@pytest.mark.parametrize(("platform", "system"), [("win32", "Windows"), ("darwin", "Darwin")])
def test_what_the_pinned_libraries_need_on_other_systems_is_pinned_too(pins, platform, system):
    """Only libraries that are installed at their pinned version can be asked."""
    there = {"sys_platform": platform, "platform_system": system, "python_version": "3.11", "extra": ""}
    versions = {canonicalize_name(pin.name): pin.specifier for pin in pins}
    needed = {
        canonicalize_name(need.name)
        for package in distributions()
        if package.version in versions.get(canonicalize_name(package.name), ())
        for need in map(Requirement, package.requires or ())
        if need.marker is None or need.marker.evaluate(there)
    }
    assert needed - versions.keys() == set()


def test_our_code_imports_nothing_that_the_bundle_leaves_out():
    unused = tuple(f"{name}." for name in runpy.run_path(str(PACKAGING / "unused.py"))["UNUSED_MODULES"])
    for path in (*ROOT.glob("cellsel_core/**/*.py"), *ROOT.glob("app/**/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                assert not any(f"{package}{each.name}.".startswith(unused) for each in node.names), path


def test_the_bundle_collects_every_module_that_is_named_by_a_string():
    """PyInstaller walks only packages that have an `__init__.py`, and cannot follow a worker's name."""
    sources = [*ROOT.glob("cellsel_core/**/*.py"), *ROOT.glob("app/**/*.py")]
    assert all((path.parent / "__init__.py").exists() for path in sources)
    pattern = re.compile(r'"(cellsel_(?:core|app)(?:\.\w+)+)"')
    named = {name for path in sources for name in pattern.findall(path.read_text(encoding="utf-8"))}
    assert named
    assert [name for name in named if find_spec(name) is None] == []


def test_the_citation_names_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


@on_linux
@pytest.mark.parametrize("original", ["/opt/lib", None])
def test_programs_that_the_bundle_starts_get_the_systems_libraries(original):
    inherited = {"LD_LIBRARY_PATH": "/bundle", "QT_PLUGIN_PATH": "/bundle/plugins"}
    code = (
        "import json, os, runpy, sys\n"
        f"os.environ.update({inherited | ({'LD_LIBRARY_PATH_ORIG': original} if original else {})})\n"
        f"sys.stderr = None; runpy.run_path({str(PACKAGING / 'at_start.py')!r}); sys.stderr.write('unseen')\n"
        "print(json.dumps(dict(os.environ)))"
    )
    after = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert after.get("LD_LIBRARY_PATH") == original
    assert "QT_PLUGIN_PATH" not in after
    assert after["PYINSTALLER_RESET_ENVIRONMENT"] == "1"


@on_linux
def test_the_menu_entry_points_at_the_folder_whatever_its_name(tmp_path):
    bundle = shutil.copytree(
        ROOT / "resources/cellsel_resources/desktop", tmp_path / 'Zellen zählen & "100%"'
    )
    (bundle / "_internal").mkdir()
    (bundle / "_internal" / "icon.png").write_bytes(b"icon")
    environment = os.environ | {"XDG_DATA_HOME": str(tmp_path / "data")}
    subprocess.run([bundle / "add-to-menu.sh"], env=environment, check=True, capture_output=True)
    entry = (tmp_path / "data/applications/cellsel.desktop").read_text(encoding="utf-8")
    (command,) = (line.removeprefix("Exec=") for line in entry.splitlines() if line.startswith("Exec="))
    words = shlex.split(command.replace("\\\\", "\\").replace("%%", "%"))
    assert words == [str(bundle / "cellsel"), "open", "%F"]
    assert (tmp_path / "data/icons/cellsel.png").read_bytes() == b"icon"
