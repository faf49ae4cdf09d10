"""Interpreter exit with open widgets, running jobs and unsaved annotations."""

import gc
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from weakref import WeakSet

import numba
import numpy as np
import pytest
from qtpy.QtCore import QObject

from napari_adaptels._blockwise.runner import Runner
from napari_adaptels._napari.common.header import PANELS
from napari_adaptels._session import jobs
from napari_adaptels._util.workers import Workers
from napari_adaptels.annotate import load_work

MAX_EXIT_CPU_SECONDS = 10


def list_plugin_objects():
    return [
        instance
        for instance in gc.get_objects()
        if issubclass(type(instance), QObject)
        and type(instance).__module__.startswith("napari_adaptels")
    ]


def test_every_qobject_has_a_parent(viewer, dock):
    earlier_objects = list_plugin_objects()
    viewer.add_image(np.random.default_rng(0).random((32, 32)))
    for name in PANELS:
        dock(name)
    gc.collect()
    objects = set(list_plugin_objects()) - set(earlier_objects)
    assert {"Host", "Document", "Pointer", "Edits"} <= {type(each).__name__ for each in objects}
    assert [each for each in objects if QObject.parent(each) is None] == []


@pytest.mark.parametrize(("job", "ending"), [("compiling", "open"), ("blockwise", "close")])
def test_script_exits_cleanly_during_job_and_autosaves(job, ending, tmp_path, autosave_root):
    # glibc then overwrites freed memory, so that a use after free crashes more often.
    environment = os.environ | {"MALLOC_PERTURB_": "165"}
    if job == "compiling":
        environment["NUMBA_CACHE_DIR"] = str(tmp_path / "empty_cache")
    script = Path(__file__).with_name("exiting_script.py")
    process = subprocess.run(
        [sys.executable, "-X", "faulthandler", script, job, ending],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=environment,
        timeout=300,
    )
    assert process.returncode == 0, process.stderr
    assert "Traceback" not in process.stderr
    assert float(process.stdout) < MAX_EXIT_CPU_SECONDS
    (autosave,) = autosave_root.glob("*/*.tif")
    assert load_work(autosave).labels[3, 4] == 7


@pytest.fixture
def start_job(monkeypatch):
    """Starts a task on a new runner, and returns the list that receives its results."""
    monkeypatch.setattr(jobs, "_runners", WeakSet())

    def start(task, **options):
        results = []
        jobs.NewestFirst(lambda _, result: results.append(result), **options).submit(task)
        return results

    return start


def test_exit_aborts_nested_workers_without_progress_callback(start_job):
    started = threading.Event()
    finished_blocks = []

    def process_block(index):
        started.set()
        Workers(2).map(time.sleep, [0.01] * 1000)
        finished_blocks.append(index)

    results = start_job(lambda job: job.emit(Runner(Workers(2)).map(process_block, range(2))))
    assert started.wait(30)
    jobs.stop_runners()
    assert results == finished_blocks == []


def test_exit_aborts_compilation(start_job):
    started = threading.Event()
    increment = numba.njit(lambda value: value + 1)

    def compile_after_cancellation(job):
        started.set()
        job.superseded.wait(30)
        increment(1)

    start_job(compile_after_cancellation)
    assert started.wait(30)
    jobs.stop_runners()
    assert not increment.signatures
    assert increment(1) == 2


def test_exit_waits_for_export(start_job):
    def export(job):
        job.workers("Saving").map(time.sleep, [0.02] * 5)
        job.emit("saved")

    results = start_job(export, finish_at_exit=True)
    jobs.stop_runners()
    assert results == ["saved"]
