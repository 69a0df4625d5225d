import sys

import pytest
from typer.testing import CliRunner

from cellsel_app.cli.fiji import commands
from cellsel_app.cli.remedies import WITH_FLAGS
from cellsel_core.errors import reworded
from cellsel_core.fiji import installation
from cellsel_core.fiji.errors import FijiNotFound
from cellsel_core.fiji.installation import Installation, choose_fiji, find_fiji
from systems import move_users_folders


@pytest.fixture(autouse=True)
def empty_home(tmp_path, monkeypatch):
    move_users_folders(monkeypatch, tmp_path, "home")
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CELLSEL_FIJI", raising=False)
    monkeypatch.setattr(installation, "user_config_path", lambda *_, **__: tmp_path / "config")
    monkeypatch.setattr(installation, "DEBIAN_JAR", tmp_path / "no.jar")
    monkeypatch.setattr(installation.platform, "machine", lambda: "AMD64")


def lay_out(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    ("system", "name", "launcher"),
    [
        ("linux", "Fiji", "fiji-linux-x64"),
        ("linux", "Fiji.app", "ImageJ-linux64"),
        ("win32", "Fiji", "fiji-windows-x64.exe"),
        ("win32", "Fiji.app", "ImageJ-win64.exe"),
        ("darwin", "Fiji", "Fiji.app/Contents/MacOS/fiji-macos-x64"),
        ("darwin", "Fiji.app", "Contents/MacOS/ImageJ-macosx"),
    ],
)
def test_old_and_new_layouts_whatever_part_is_picked(tmp_path, monkeypatch, system, name, launcher):
    folder = lay_out(tmp_path / "apps" / name, "jars/ij-1.54p.jar", "jars/ij1-patcher-1.2.jar", launcher)
    expected = Installation(folder, folder / "jars/ij-1.54p.jar", folder / launcher)
    picks = folder, folder.parent, folder / launcher.split("/")[0]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", system)
        found = [Installation.at(pick) for pick in picks]
    assert found == [expected] * 3


def test_the_choice_is_asked_for_once_and_outranks_the_usual_places(tmp_path, monkeypatch):
    monkeypatch.setattr(installation, "SYSTEM_FOLDERS", ())
    with pytest.raises(FijiNotFound, match="choose its folder") as missing:
        find_fiji()
    assert "cellsel fiji choose" in reworded(missing.value, WITH_FLAGS)
    usual = lay_out(tmp_path / "Desktop/Fiji.app", "jars/ij-1.53c.jar")
    assert find_fiji().folder == usual
    chosen = lay_out(tmp_path / "和平/Größe", "ij.jar")
    choose_fiji(chosen)
    with pytest.raises(FijiNotFound, match="config is not Fiji"):
        choose_fiji(tmp_path / "config")
    assert find_fiji().folder == chosen
    (chosen / "ij.jar").unlink()
    assert find_fiji().folder == usual


def test_stock_fiji_is_not_given_to_pyimagej_which_would_download(tmp_path):
    folder = lay_out(tmp_path / "Fiji", "jars/ij-1.54p.jar", "jars/imagej-2.16.0.jar")
    assert not Installation.at(folder).suits_pyimagej


def test_fijis_newest_java_is_used(tmp_path):
    folder = lay_out(tmp_path / "Fiji", "jars/ij-1.54p.jar")
    for home, version in ("linux-amd64/jdk1.8/jre", "1.8.0_322"), ("linux64/zulu21", "21.0.7"):
        java = lay_out(folder / "java" / home, "bin/java", "bin/java.exe")
        (java / "release").write_text(f'JAVA_VERSION="{version}"')
    assert Installation.at(folder).java().parent == folder / "java/linux64/zulu21/bin"


def test_the_commands_choose_a_fiji_and_install_the_macro(tmp_path):
    folder = lay_out(tmp_path / "my Fiji", "jars/ij-1.54p.jar")
    assert str(folder) in CliRunner().invoke(commands, ["choose", str(folder)]).output
    assert CliRunner().invoke(commands, ["install"]).exit_code == 0
    assert "exec(program" in (folder / "plugins/Find_Cells_with_CellSel.ijm").read_text()
