"""Worker processes and a Dask cluster give what one process gives, whatever dies."""

import json
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import psutil
import pytest

from batch.edits import Crash
from cellsel_core.batch.executors import WorkerDied, Workers, cluster_pool, local_pool
from cellsel_core.batch.jobs import Batch, Job
from cellsel_core.batch.running import STORE, run_batch
from cellsel_core.errors import CellSelError
from cellsel_core.maps.simulator.sample import sample_scene
from cellsel_core.segmentation.model import Model
from results.lab import save, save_labels, visible_files
from scenes import grid_of_discs
from systems import not_under_wine


@pytest.fixture(scope="module")
def fields(tmp_path_factory):
    """A batch of 24 images, and the files that one process makes of it."""
    folder = tmp_path_factory.mktemp("fields")
    scenes = [sample_scene(seed, side=200).image[0] for seed in range(3)]
    paths = [save(folder / f"in/{number:02}.tif", scenes[number % 3][number:]) for number in range(24)]
    batch = Batch([Job(path) for path in paths], {"cells": Model.base()})
    run_batch(batch, folder / "out", workers=Workers(1))
    return batch, visible_files(folder / "out")


@contextmanager
def started(*words):
    process = subprocess.Popen([sys.executable, *map(str, words)], stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_for(is_done):
    deadline = time.monotonic() + 120
    while not is_done():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def test_a_few_small_images_start_no_workers_unless_asked():
    few, many = [360_000] * 10, [360_000] * 100
    assert Workers().processes_for(few) == Workers(1).processes_for(many) == 0
    assert Workers(isolated=True).processes_for(few) == 1
    assert (Workers(3).processes_for(few), Workers(3).processes_for(few[:2])) == (3, 2)


@pytest.mark.parametrize(("system", "most"), [("linux", 128), ("win32", 61)])
def test_only_windows_limits_the_number_of_workers(monkeypatch, system, most):
    monkeypatch.setattr(sys, "platform", system)
    assert Workers(128).processes_for([360_000] * 1000) == most


def test_a_killed_run_takes_its_workers_along_and_resumes_to_the_same_results(fields, cellsel, tmp_path):
    batch, expected = fields
    words = "run", batch.jobs[0].path.parent, "-o", tmp_path
    with started("-c", "from cellsel_app.cli.main import main; main()", *words, "--jobs", 2) as process:
        wait_for(lambda: len(list((tmp_path / STORE).glob("[!.]*.npz"))) >= 3)
        workers = psutil.Process(process.pid).children()
    assert len(workers) >= 2
    wait_for(lambda: all(map(has_ended, workers)))
    assert cellsel(*words).status == 0
    assert visible_files(tmp_path) == expected
    assert json.loads((tmp_path / "run.json").read_text())["reused"] >= 3


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_plane_that_kills_its_worker_costs_one_row(tmp_path):
    image, labels, _ = grid_of_discs(rows=1, columns=3)
    save_labels(tmp_path / "labels.tif", labels)
    jobs = [
        Job(
            save(tmp_path / f"{name}.tif", image),
            outlines={"cells": tmp_path / "labels.tif"},
            corrections=edits,
        )
        for name, edits in (("a", {}), ("b", {"cells": Crash()}), ("c", {}))
    ]
    results = run_batch(Batch(jobs, {"cells": None}), tmp_path / "out", workers=Workers(isolated=True))
    assert [row["count"] for row in results.rows] == [3, None, 3]
    assert "ended the process" in results.rows[1]["message"]


def test_results_arrive_as_they_finish_and_cancelling_ends_a_busy_worker():
    polled_in, arrived = set(), []

    def cancel_once_the_quick_calls_are_done():
        polled_in.add(threading.current_thread())
        if len(arrived) == 9:
            raise InterruptedError

    calls = [partial(time.sleep, 600), *(partial(abs, -number) for number in range(1, 10))]
    with local_pool(2) as pool:
        with pytest.raises(InterruptedError):
            arrived.extend(pool.results(calls, cancel_once_the_quick_calls_are_done))
        workers = multiprocessing.active_children()
    assert sorted(arrived) == [(number, number) for number in range(1, 10)]
    assert polled_in == {threading.current_thread()}
    assert len(workers) >= 2
    assert sum(not worker.is_alive() for worker in workers) >= 2


def test_an_isolated_run_never_imports_pytorch_here(fields, tmp_path):
    script = f"""
import sys
import threading
from pathlib import Path
from cellsel_core.batch.jobs import Batch, Job
from cellsel_core.batch.running import Outputs, Workers, run_batch
from cellsel_core.segmentation.model import Model
batch = Batch([Job(Path({str(fields[0].jobs[0].path)!r}))], {{"cells": Model.base()}})
results = run_batch(batch, Path({str(tmp_path)!r}), Outputs(True, True), Workers(isolated=True))
print(results.rows[0]["count"] > 0, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "False"]


needs_dask = not_under_wine("has too fine a clock: Dask waits for ever for two readings that are the same")


@contextmanager
def cluster(folder, workers):
    """A scheduler's address, its process, and those of its workers, all on loopback."""
    distributed = pytest.importorskip("distributed")
    card = folder / "scheduler.json"
    common = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    common += "--scheduler-file", card
    with ExitStack() as stack:
        scheduler = stack.enter_context(started("-m", "distributed.cli.dask_scheduler", "--port", 0, *common))
        wait_for(lambda: card.exists() and card.read_text().rstrip().endswith("}"))
        single = "--no-nanny", "--nthreads", 1, "--local-directory", folder
        processes = [
            stack.enter_context(started("-m", "distributed.cli.dask_worker", *single, *common))
            for _ in range(workers)
        ]
        address = json.loads(card.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)
        yield address, scheduler, processes


@needs_dask
def test_a_cluster_that_loses_a_worker_gives_the_local_results(fields, tmp_path):
    (batch, expected), out, done_at_the_kill = fields, tmp_path / "out", []
    with cluster(tmp_path, 2) as (address, _, (doomed, _)):

        def kill_one_midway(progress):
            if not done_at_the_kill and (done := len(list(out.glob("rois/[!.]*")))):
                doomed.kill()
                done_at_the_kill.append(done)

        run_batch(batch, out, workers=Workers(scheduler=address), report=kill_one_midway)
    assert done_at_the_kill[0] < len(batch.jobs)
    assert visible_files(out) == expected


@needs_dask
def test_a_clusters_only_worker_does_the_work_and_a_lost_scheduler_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr("cellsel_core.batch.executors._CONNECT_SECONDS", 2)
    with cluster(tmp_path, 1) as (address, scheduler, (worker,)), cluster_pool(address) as pool:
        pid = pool.result(os.getpid, lambda: None)
        # On Windows, a virtual environment's Python starts the real one.
        assert worker.pid in (pid, psutil.Process(pid).ppid())
        with pytest.raises(CellSelError, match="scheduler was lost"):
            pool.result(partial(time.sleep, 60), scheduler.kill)


@needs_dask
def test_a_task_that_the_cluster_gives_up_is_a_workers_death(tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    with cluster(tmp_path, 1) as (address, *_), cluster_pool(address) as pool, pytest.raises(WorkerDied):
        pool.result(partial(os._exit, 1), lambda: None)
