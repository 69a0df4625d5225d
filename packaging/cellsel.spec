"""PyInstaller's recipe. build.py runs it, in an environment that holds the wheel and nothing for development."""

import os
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

sys.path.append(SPECPATH)
from icons import write_icon
from notices import write_notices
from product import COMMAND, FOLDER, HERE, ICON, IDENTIFIER, NAME, NOTICES, ROOT, WINDOWED
from unused import UNUSED_MODULES, is_unused_file

OURS = "cellsel_core", "cellsel_app", "cellsel_resources"
VERSION = version("cellsel")
work = Path(workpath)

# A copy, since PyInstaller looks for packages beside its script first, and would find the checkout's.
entry = work / "entry" / "main.py"
entry.parent.mkdir(parents=True, exist_ok=True)
entry.write_bytes((ROOT / "main.py").read_bytes())

found = Analysis(
    [str(HERE / "at_start.py"), str(entry)],
    datas=[
        *(file for package in OURS for file in collect_data_files(package)),
        # pyimagej and its helpers read their own versions as they load.
        *(folder for name in ("pyimagej", "scyjava", "imglyb") for folder in copy_metadata(name)),
    ],
    # Our workers' tasks, and imagecodecs' codecs, are imported by name.
    hiddenimports=[module for package in (*OURS, "imagecodecs") for module in collect_submodules(package)],
    excludes=UNUSED_MODULES,
    hookspath=[str(HERE / "hooks")],
    hooksconfig={"matplotlib": {"backends": ["Agg", "SVG"]}},
)
# That hook gives each process a new matplotlib cache: fonts are listed again, and killed workers leave litter.
scripts = [script for script in found.scripts if script[0] != "pyi_rth_mplconfig"]
files = [file for file in (*found.binaries, *found.datas) if not is_unused_file(file[0])]

write_icon(work / ICON)
write_notices(work / NOTICES, [Path(source) for _, source, _ in (*found.pure, *files) if source])
files += [(path.name, str(path), "DATA") for path in (work / ICON, work / NOTICES, ROOT / "LICENSE")]


def windows_version():
    from PyInstaller.utils.win32 import versioninfo as info

    numbers = (*(int(part) for part in VERSION.split(".")[:3]), 0)
    texts = {"ProductName": NAME, "FileDescription": NAME, "ProductVersion": VERSION, "FileVersion": VERSION}
    english = info.StringTable("040904B0", [info.StringStruct(*text) for text in texts.items()])
    return info.VSVersionInfo(
        info.FixedFileInfo(numbers, numbers),
        [info.StringFileInfo([english]), info.VarFileInfo([info.VarStruct("Translation", [0x0409, 0x04B0])])],
    )


modules = PYZ(found.pure)


def program(name, *, console):
    return EXE(
        modules,
        scripts,
        [("X utf8", None, "OPTION")],
        name=name,
        console=console,
        exclude_binaries=True,
        upx=False,
        icon=None if sys.platform == "linux" else str(work / ICON),
        version=windows_version() if sys.platform == "win32" else None,
        codesign_identity=os.environ.get("CELLSEL_MACOS_IDENTITY") or None,
        entitlements_file=str(HERE / "macos" / "entitlements.plist"),
    )


programs = [program(COMMAND, console=True)]
if sys.platform != "linux":
    programs.append(program(WINDOWED, console=False))
folder = COLLECT(*programs, files, name=NAME, upx=False)

if sys.platform == "darwin":
    BUNDLE(
        folder,
        name=FOLDER,
        icon=str(work / ICON),
        bundle_identifier=IDENTIFIER,
        version=VERSION,
        info_plist={
            "CFBundleExecutable": WINDOWED,
            "LSBackgroundOnly": False,
            "LSMinimumSystemVersion": "14.0",
            "NSHighResolutionCapable": True,
            "CFBundleDocumentTypes": [
                {
                    "CFBundleTypeName": "CellSel project",
                    "CFBundleTypeExtensions": ["cellproj"],
                    "CFBundleTypeRole": "Editor",
                    "LSHandlerRank": "Owner",
                },
                {
                    "CFBundleTypeName": "Images",
                    "LSItemContentTypes": ["public.image", "public.folder"],
                    "CFBundleTypeRole": "Viewer",
                    "LSHandlerRank": "Alternate",
                },
            ],
        },
    )
