"""Real ImageJ, on a display of its own, with a home folder of its own."""

import os
import shutil
import subprocess

import pytest

from cellsel_core.fiji.bridge import Bridge
from cellsel_core.fiji.installation import DEBIAN_JAR, Installation


@pytest.fixture(scope="package")
def display(tmp_path_factory):
    if not (DEBIAN_JAR.exists() and shutil.which("java") and shutil.which("Xvfb")):
        pytest.skip("needs Java, ImageJ's ij.jar (Debian's libij-java) and Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1024x768x24"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        home = tmp_path_factory.mktemp("java-home")
        patch.setenv("JAVA_TOOL_OPTIONS", f"-Duser.home={home} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        yield os.environ["DISPLAY"]
        server.terminate()


@pytest.fixture(scope="package")
def imagej(display, tmp_path_factory):
    """A plain ImageJ's folder."""
    folder = tmp_path_factory.mktemp("ImageJ")
    (folder / "ij.jar").symlink_to(DEBIAN_JAR)
    (folder / "plugins").mkdir()
    return Installation.at(folder)


@pytest.fixture
def bridge_to():
    """Makes bridges, and ends their Fijis afterwards."""
    made = []

    def make(installation, **timeouts):
        made.append(Bridge(installation, **timeouts))
        return made[-1]

    yield make
    for bridge in made:
        bridge.close(quit_fiji=True)


@pytest.fixture
def fiji_folder(tmp_path):
    """A folder laid out as Fiji's, whose launcher is a script."""

    def make(script, jars=(), launcher="ImageJ-linux64"):
        folder = tmp_path / "Größe 和平" / "Fiji.app"
        (folder / "jars").mkdir(parents=True)
        for jar in jars:
            (folder / "jars" / jar).touch()
        if DEBIAN_JAR.exists():
            (folder / "jars/ij-1.53t.jar").symlink_to(DEBIAN_JAR)
        else:
            (folder / "jars/ij-1.53t.jar").touch()
        (folder / launcher).write_text(f"#!/bin/sh\n{script}\n")
        (folder / launcher).chmod(0o755)
        return folder

    return make
