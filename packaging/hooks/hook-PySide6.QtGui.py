"""PyInstaller's hook, less some plugins, which must go before the libraries that they need are gathered."""

from PyInstaller.utils.hooks.qt import add_qt6_dependencies

# A bundled GTK would meet the desktop's modules, of another version. The rest are for embedded devices.
_UNUSED_PLUGINS = (
    "qgtk3",
    "qeglfs",
    "qevdev",
    "qlinuxfb",
    "qminimalegl",
    "qtuiotouch",
    "qvkkhrdisplay",
    "qvnc",
)

hiddenimports, _binaries, datas = add_qt6_dependencies(__file__)
binaries = [binary for binary in _binaries if not any(name in binary[0] for name in _UNUSED_PLUGINS)]
