"""What our libraries would bring into the bundle, and CellSel never reaches. The self-test holds us to it."""

from pathlib import PurePath

UNUSED_MODULES = [
    # CVXPY's other solvers: we always name HiGHS or Clarabel.
    *("osqp", "scs"),
    # nd2's lazy arrays and its export to OME.
    *("dask", "fsspec", "ome_types", "resource_backed_dask_array", "xsdata"),
    # scikit-image's readers and graphs.
    *("imageio", "networkx"),
    # Tools for building and testing.
    *("cmake", "pip", "pkg_resources", "setuptools"),
    # Other ways to show things, and a line editor that is under the GPL.
    *("matplotlib.pyplot", "PIL.ImageQt", "PySide6.QtNetwork", "tkinter", "readline"),
]

_UNUSED_FILES = (
    # PyTorch's own tests.
    *("torch/test/", "torch/lib/libtorchbind_test", "torch/lib/libjitbackend_test"),
    *("torch/lib/libaoti_custom_ops", "torch/lib/libbackend_with_compiler", "torch/include/"),
    # The window is in English.
    "PySide6/Qt/translations/",
    "PySide6/translations/",
)


def is_unused_file(destination: str) -> bool:
    path = PurePath(destination).as_posix()
    # PyTorch looks for this one program as it loads.
    is_torchs_tool = path.startswith("torch/bin/") and "torch_shm_manager" not in path
    # The notices hold these texts, and PyTorch's lie so deep that Windows could not unpack them.
    is_licence_copy = ".dist-info/licenses/" in path
    return is_torchs_tool or is_licence_copy or path.startswith(_UNUSED_FILES)
