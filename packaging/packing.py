"""From PyInstaller's folder to the files that people download. Signing is described in docs/installing.md."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from product import COMMAND, DESKTOP_FILES, HERE, ICON, NAME, NOTICES, WINDOWED, download_name

XZ_PRESET = 1
"""The usual 6 takes several times as long."""


def pack(frozen: Path, out: Path, version: str) -> list[Path]:
    stem = out / download_name(version)
    if sys.platform == "darwin":
        return pack_for_macos(frozen, stem)
    for name in "LICENSE", NOTICES:
        shutil.copy(frozen / "_internal" / name, frozen)
    return (
        pack_for_windows(frozen, stem, version) if sys.platform == "win32" else pack_for_linux(frozen, stem)
    )


def pack_for_linux(frozen: Path, stem: Path) -> list[Path]:
    # Linux has no windowed kind of program, so one serves as both.
    (frozen / WINDOWED).unlink(missing_ok=True)
    (frozen / WINDOWED).symlink_to(COMMAND)
    shutil.copytree(DESKTOP_FILES, frozen, dirs_exist_ok=True)
    archive = Path(f"{stem}.tar.xz")
    with tarfile.open(archive, "w:xz", preset=XZ_PRESET) as tar:
        tar.add(frozen, NAME, filter=_without_owner)
    return [archive]


def _without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def inno_setup() -> str | None:
    """The compiler of the Windows installer, if it is installed."""
    usual = Path(os.environ.get("PROGRAMFILES(X86)", ""), "Inno Setup 6")
    return shutil.which("iscc") or shutil.which("iscc", path=usual)


def pack_for_windows(frozen: Path, stem: Path, version: str) -> list[Path]:
    for program in frozen.glob("*.exe"):
        _sign_for_windows(program)
    archive = Path(shutil.make_archive(str(stem), "zip", frozen.parent, frozen.name))
    installer = Path(f"{stem}-setup.exe")
    # One from an earlier build would pass for this one's.
    installer.unlink(missing_ok=True)
    if (compiler := inno_setup()) is None:
        return [archive]
    values = {"Version": version, "Frozen": frozen, "Windowed": WINDOWED, "Icon": frozen / "_internal" / ICON}
    defines = [f"/D{name}={value}" for name, value in values.items()]
    script = HERE / "windows" / "installer.iss"
    _run(compiler, "/Q", f"/O{installer.parent}", f"/F{installer.stem}", *defines, script)
    _sign_for_windows(installer)
    return [archive, installer]


def _sign_for_windows(program: Path) -> None:
    if signer := os.environ.get("CELLSEL_WINDOWS_SIGNER"):
        _run(signer, program)


def pack_for_macos(frozen: Path, stem: Path) -> list[Path]:
    """PyInstaller has signed the app already, so nothing in it may change."""
    volume, image = frozen.with_name("volume"), Path(f"{stem}.dmg")
    shutil.rmtree(volume, ignore_errors=True)
    _run("ditto", frozen, volume / frozen.name)
    (volume / "Applications").symlink_to("/Applications")
    for name in "LICENSE", NOTICES:
        shutil.copy(frozen / "Contents" / "Resources" / name, volume)
    _run("hdiutil", "create", "-ov", "-format", "ULMO", "-volname", NAME, "-srcfolder", volume, image)
    if identity := os.environ.get("CELLSEL_MACOS_IDENTITY"):
        _run("codesign", "--timestamp", "--sign", identity, image)
    if profile := os.environ.get("CELLSEL_MACOS_NOTARY_PROFILE"):
        _run("xcrun", "notarytool", "submit", image, "--keychain-profile", profile, "--wait")
        _run("xcrun", "stapler", "staple", image)
    return [image]


def _run(*words: str | Path) -> None:
    subprocess.run(words, check=True)
