"""Which PyTorch the first command takes, and what it refuses. Nothing is installed, and no index is asked."""

import os
import subprocess
import sys
import tomllib
from importlib import import_module
from importlib.metadata import files
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).resolve().parents[2]
CPU_INDEX = "https://download.pytorch.org/whl/cpu"


@pytest.fixture
def environments(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return import_module("environments")


@pytest.fixture
def machine(environments, monkeypatch, tmp_path):
    """Describe a machine, and get the list to which its pip commands go."""

    def described(system="linux", settings="", cards=None):
        commands = []

        def run(words, **options):
            if words[0] == "nvidia-smi":
                return subprocess.CompletedProcess(words, 0, cards)
            commands.append(" ".join(map(str, words[3:])))
            if "wheel" in words:
                (tmp_path / "wheel").mkdir()
                (tmp_path / "wheel/cellsel-1-py3-none-any.whl").touch()
            return subprocess.CompletedProcess(words, 0)

        monkeypatch.setattr(import_module("dev"), "VENV", tmp_path)
        monkeypatch.setattr(sys, "platform", system)
        monkeypatch.setattr(environments.venv, "create", lambda *given, **options: None)
        monkeypatch.setattr(environments, "require_room", lambda folder: None)
        monkeypatch.setattr(environments.shutil, "which", lambda name: cards and name)
        monkeypatch.setattr(subprocess, "check_output", lambda words, text: settings)
        monkeypatch.setattr(subprocess, "check_call", run)
        monkeypatch.setattr(subprocess, "run", run)
        return commands

    return described


@pytest.mark.parametrize(
    ("about", "takes_cpu_build"),
    [
        ({}, True),
        ({"cards": b"No devices found.\n"}, True),
        ({"settings": "global.timeout='60'\nglobal.index-url='https://pypi.org/simple/'\n"}, True),
        ({"settings": ":env:.extra-index-url=''\ninstall.no-index='false'\n"}, True),
        ({"cards": b"GPU 0: NVIDIA T4 (UUID: GPU-1)\n"}, False),
        ({"system": "win32"}, False),
        ({"system": "darwin"}, False),
        ({"settings": "global.index-url='https://mirror.example/simple'\n"}, False),
        ({"settings": "global.timeout='60'\n:env:.find-links='/wheels'\n"}, False),
        ({"settings": "install.extra-index-url='file:///a file:///b'\n"}, False),
        ({"settings": ":env:.no-index='1'\n"}, False),
    ],
)
def test_only_linux_with_no_card_and_no_mirror_asks_pytorchs_index(machine, about, takes_cpu_build):
    commands = machine(**about)
    for _ in range(2):
        assert import_module("dev").main(["setup"]) == 0
    cpu_build = [f"install --quiet --no-deps --index-url {CPU_INDEX} torch>=2.6,<2.14"]
    assert commands == [*cpu_build * takes_cpu_build, "install --quiet -e .[dev]"]


def test_the_bundle_takes_the_pinned_cpu_build_even_beside_a_card(machine, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "packaging")
    build, commands = import_module("build"), machine(cards=b"GPU 0: NVIDIA T4\n")
    build.install(tmp_path, tmp_path / "out.whl")
    pins = f"--constraint {ROOT / 'packaging/constraints.txt'}"
    assert commands[1].endswith(f"--index-url {CPU_INDEX} --no-compile {pins} torch")
    assert commands[2].startswith(f"--quiet install --no-compile {pins} ")


def test_the_large_build_is_not_taken_when_pytorchs_index_fails(machine, monkeypatch):
    def refuse(words, **options):
        commands.append(words)
        raise subprocess.CalledProcessError(1, words)

    commands = machine()
    monkeypatch.setattr(subprocess, "check_call", refuse)
    with pytest.raises(SystemExit, match="The installation failed"):
        import_module("dev").main(["setup"])
    assert [CPU_INDEX in words for words in commands] == [True]


def test_a_mirror_is_known_from_what_pip_really_prints(environments):
    bare = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    mirrored = bare | {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": "file:///mirror"}
    pytest.importorskip("pip", reason="an environment that uv made has no pip")
    settings = subprocess.check_output(
        [sys.executable, "-m", "pip", "config", "list"], env=mirrored, text=True
    )
    assert environments.has_own_sources(settings)


def test_a_folder_that_is_too_deep_is_refused_before_any_download(environments, monkeypatch, tmp_path):
    deepest = max(len(f"Lib/site-packages/{file}") for file in files("torch"))
    assert deepest <= environments.DEEPEST_FILE
    monkeypatch.setattr(environments, "DEEPEST_FILE", 20)
    environments.require_room(tmp_path / "venv")
    assert list((tmp_path / "venv").iterdir()) == []
    # No system takes a name that is this long.
    monkeypatch.setattr(environments, "DEEPEST_FILE", 300)
    monkeypatch.setattr(sys, "platform", "win32")
    with pytest.raises(SystemExit, match="venv lies too deep"):
        environments.prepare(tmp_path / "venv")


@pytest.mark.parametrize("minor", range(9, 17))
def test_the_first_command_takes_the_pythons_that_the_package_does(machine, monkeypatch, minor):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    machine()
    monkeypatch.setattr(sys, "version_info", (3, minor, 1))
    if f"3.{minor}.1" in SpecifierSet(project["requires-python"]):
        assert import_module("dev").main(["setup"]) == 0
    else:
        with pytest.raises(SystemExit, match=r"needs Python 3\.11 to 3\.14"):
            import_module("dev").main(["setup"])
