"""Real ImageJ, on a display of its own, with a home folder of its own."""

import hashlib
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cellsel_core.fiji import jars
from cellsel_core.fiji.bridge import Bridge
from cellsel_core.fiji.installation import DEBIAN_JAR, Installation
from systems import move_users_folders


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
            shutil.copyfile(DEBIAN_JAR, folder / "jars/ij-1.53t.jar")
        else:
            (folder / "jars/ij-1.53t.jar").touch()
        (folder / launcher).write_text(f"#!/bin/sh\n{script}\n")
        (folder / launcher).chmod(0o755)
        return folder

    return make


@pytest.fixture
def maven(tmp_path, monkeypatch):
    """A local server in place of the jars' repositories, with its `files` by path, and what was `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200 if self.path in server.files else 404)
            self.end_headers()
            self.wfile.write(server.files.get(self.path, b""))

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        address, empty_zip = f"http://127.0.0.1:{server.server_port}", b"PK\x05\x06" + bytes(18)
        served = [
            jar._replace(repository=address, sha256=hashlib.sha256(empty_zip).hexdigest())
            for jar in jars.JARS
        ]
        server.asked, server.files = [], {jar.url.removeprefix(address): empty_zip for jar in served}
        monkeypatch.setattr(jars, "JARS", served)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        move_users_folders(monkeypatch, tmp_path / "data", "data")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
