"""Each runs in a Python of its own, whose imports it is about."""

import subprocess
import sys

# The package is held as it finishes, out of `sys.modules`, until the import of its module has ended.
RACE = """
import sys, threading
from cellsel_core.importing import import_ahead

package_began, module_began, package_is_out, module_ended = (threading.Event() for _ in range(4))

def hold(frame, event, function):
    if event == "c_return" and function.__name__ == "pop" and "package" not in sys.modules:
        if package_began.is_set():
            package_is_out.set()
            module_ended.wait(0.3)

def import_package():
    sys.setprofile(hold)
    import_ahead("package")

import_ahead()
threading.Thread(target=import_package).start()
package_began.wait()
try:
    import_ahead("package.module")
    print(sys.modules["package.module"].package.is_whole)
finally:
    module_ended.set()
"""
PACKAGE = "import __main__\n__main__.package_began.set()\n__main__.module_began.wait(0.3)\nis_whole = True"
MODULE = """
import sys, __main__
package = sys.modules["package"]
__main__.module_began.set()
__main__.package_is_out.wait(0.3)
"""


def printed_by(script, folder):
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    return done.stdout.strip() or done.stderr


def test_one_thread_may_import_a_module_while_another_imports_its_package(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package/__init__.py").write_text(PACKAGE)
    (tmp_path / "package/module.py").write_text(MODULE)
    assert printed_by(RACE, tmp_path) == "True"


def test_a_searchers_lanes_find_every_package_imported(tmp_path):
    """One that is named here must be imported at the top of `searcher`, or under `importing.IMPORT_LOCK`."""
    script = """
import sys
import numpy as np
from cellsel_core.importing import import_ahead

import_ahead("cellsel_core.project.workers.searcher")
before = set(sys.modules)
from cellsel_core import Model, Plane

discs = np.hypot(*np.indices((120, 120)) % 40 - 20) < np.reshape([6, 14], (2, 1, 1))
plane = Plane.from_array(discs + np.random.default_rng(0).normal(0, 0.02, discs.shape), axes="CYX")
Model.base().adjusted(channels=[1, 2]).segment(plane)
print([name for name in sys.modules.keys() - before if hasattr(sys.modules[name], "__path__")])
"""
    assert printed_by(script, tmp_path) == "[]"


def test_higra_keeps_its_plots_and_loads_them_only_when_asked(tmp_path):
    script = """
import sys, cellsel_core.segmentation.candidates.lazy_higra, higra
print("matplotlib" in sys.modules, higra.plot_graph.__name__, higra.plot.plot_partition_tree.__name__)
"""
    assert printed_by(script, tmp_path) == "False plot_graph plot_partition_tree"


def test_a_message_imports_its_classes_under_the_lock(tmp_path):
    (tmp_path / "sent.py").write_text(
        "from cellsel_core.importing import IMPORT_LOCK\nclass Reply: is_locked = IMPORT_LOCK._is_owned()"
    )
    script = "from cellsel_core.importing import unpickled; print(unpickled(b'csent\\nReply\\n.').is_locked)"
    assert printed_by(script, tmp_path) == "True"
