"""Ctrl+C is a KeyboardInterrupt, at whichever moment it comes."""

import signal
import subprocess
import sys

import pytest

# A timer's signal stands in for the key, in a process of its own, as a fault would end it.
INTERRUPTER = """
import os, signal, time
import numpy as np, napari_adaptels as na
from skimage import data

image = data.astronaut()[:200, :300]
labels = na.adaptels(image)
calls = [
    lambda: na.adaptels(image, n_segments=99),
    lambda: na.snic(image),
    lambda: na.adaptel_tree(image).cut(),
    lambda: na.polygonize(labels),
    lambda: na.region_graph(labels),
    lambda: na.region_table(labels, image),
    lambda: na.metrics.evaluate(labels, labels[::-1]),
    lambda: na.annotate.ObjectFinder.of(image),
]
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
for call in calls:
    call()
    start = time.perf_counter()
    call()
    for wait in np.linspace(0.02, 1, 60) * (time.perf_counter() - start):
        try:
            signal.setitimer(signal.ITIMER_REAL, wait)
            deadline = time.monotonic() + 5
            while time.monotonic() < deadline:
                call()
            print("swallowed")
        except KeyboardInterrupt:
            assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
print(np.array_equal(na.adaptels(image), labels))
"""


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
def test_every_function_can_be_interrupted_at_any_moment():
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPTER], capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stdout.split()[-1:]) == (0, ["True"]), done.stderr
    assert done.stdout.count("swallowed") == 0, done.stderr
