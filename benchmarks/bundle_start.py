"""How soon a bundle's window is on the screen. It needs X11 and xdotool.

xvfb-run -a python benchmarks/bundle_start.py build/frozen/CellSel/cellsel
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

RUNS = 5


def seconds_to_window(program: str) -> float:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        started = time.perf_counter()
        with subprocess.Popen([program], env=os.environ | {"HOME": home}) as app:
            search = [
                "xdotool",
                "search",
                "--all",
                "--onlyvisible",
                "--pid",
                str(app.pid),
                "--name",
                "CellSel",
            ]
            while subprocess.run(search, capture_output=True).returncode:
                if app.poll() is not None:
                    sys.exit(f"{program} ended without showing a window.")
                time.sleep(0.02)
            seconds = time.perf_counter() - started
            app.kill()
    return seconds


if __name__ == "__main__":
    times = []
    for _ in range(RUNS):
        times.append(seconds_to_window(sys.argv[1]))
        # Its worker notices that the window has gone only once it has started.
        time.sleep(2)
    print("| Bundle | Seconds |\n|---|---|")
    print(f"| Window up, first start | {times[0]:.2f} |")
    print(f"| Window up, median of {RUNS - 1} more | {statistics.median(times[1:]):.2f} |")
