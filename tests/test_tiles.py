"""Threads, tiles and progress."""

import threading
import time

import numpy as np
import pytest
from naive import assert_valid, same_partition
from numpy.testing import assert_array_equal

import napari_adaptels as na
from napari_adaptels._grid import tiles
from napari_adaptels._grid.boxes import widened
from napari_adaptels._grid.lattice import Lattice
from napari_adaptels._util.workers import Workers


@pytest.mark.parametrize("shape", [(800, 1100), (40, 250, 250)])
def test_workers_never_change_the_labels(segment, blobs, shape):
    image = blobs(*shape)
    labels = segment(image, workers=1)
    assert_valid(labels)
    assert_array_equal(segment(image, workers=5), labels)


def test_tiles_that_grow_together_never_meet_and_all_cover_the_image(monkeypatch):
    monkeypatch.setattr(tiles, "BLOCK_PIXELS", 1)
    shape, halos = (2, 9, 50, 71), (2, 5, 6)
    tiling = tiles.Tiling.of(Lattice(shape), halos, (4, 10, 12))
    covered, busy = np.zeros((2, *shape), int)

    def grow(tile):
        window = widened(tile.box, (0, *halos), shape)
        covered[tile.box] += 1
        busy[window] += 1
        time.sleep(0.001)
        assert (busy[window] == 1).all()
        busy[window] -= 1

    tiling.run(grow, Workers(8))
    assert len(tiling.blocks) == 8
    assert (covered == 1).all()


def test_flat_shapes_across_many_tiles_are_one_adaptel_each():
    y, x = np.mgrid[:1500, :1600]
    shapes = 1 * (np.hypot(y - 700, x - 600) < 500) + 2 * (x + y > 2400)
    assert same_partition(na.adaptels(shapes), shapes)


@pytest.mark.parametrize("noise", [0.02, 0.5, 10])
@pytest.mark.parametrize("method", ["adaptels", "snic", "tree"])
def test_no_grid_shows(rng, method, noise):
    y, x = np.mgrid[:1500, :1500]
    image = np.hypot(y + 900, x + 700) / 40 + rng.normal(0, noise, y.shape)
    common = {"value_range": (0, 100), "sigma": 0}
    labels = {
        "adaptels": lambda: na.adaptels(image, 30, **common),
        "tree": lambda: na.adaptel_tree(image, 10, **common).cut(30),
        # A grid step that no tile is a multiple of: SNIC's own grid must not pass for a seam.
        "snic": lambda: na.snic(image, 97**2, compactness=noise, **common),
    }[method]()
    for axis in (0, 1):
        density = (np.diff(labels, axis=axis) != 0).mean(axis=1 - axis)
        assert density[249::250].mean() < 1.25 * density.mean() + 0.002
        if method != "snic":  # Its own grid stands out, where its boundaries are straight.
            assert density.max() < 3 * density.mean() + 0.05


def test_progress_rises_to_one_on_the_calling_thread(segment, blobs):
    calls = []
    segment(blobs(600, 600), progress=lambda f: calls.append((f, threading.get_ident())))
    fractions, threads = zip(*calls, strict=True)
    assert set(threads) == {threading.get_ident()}
    assert (np.diff([0, *fractions]) > -1e-9).all()
    assert fractions[-1] == pytest.approx(1)


def test_progress_cancels_by_raising(segment, blobs):
    def cancel(fraction):
        if fraction > 0.3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        segment(blobs(600, 600), progress=cancel)
