"""Volumes larger than memory: peak memory, time per voxel and seams, zarr to zarr.

    python benchmarks/large.py memory 585 1260    # cubes of these sides, one process each
    python benchmarks/large.py adaptels 500       # time; or snic
    python benchmarks/large.py seams 500
    python benchmarks/large.py preview 1260

The volumes are the FIB-SEM data, mirrored. They are made in a temporary folder.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import zarr
from common import biomedical, print_table, race

import napari_adaptels as na
from napari_adaptels._image.input import Input
from napari_adaptels._image.preparing import prepare
from napari_adaptels._methods.adaptels import plan_adaptels
from napari_adaptels._methods.coarsening import Facts
from napari_adaptels._methods.growth import pixel_blocks
from napari_adaptels._session.jobs import Cancelled, Job
from napari_adaptels._session.preview import compute
from napari_adaptels._session.subject import Subject
from napari_adaptels._session.view import View
from napari_adaptels._settings import Settings
from napari_adaptels._util.workers import Workers

CHUNK = 128


def mirrored(path: Path, side: int, step: int = 1) -> zarr.Array:
    """Offset, so that no mirror plane lies on the face of a block."""
    volume = biomedical("em_fibsem_medulla/medulla")
    line = np.pad(np.arange(250), (0, side), "symmetric")[100 : 100 + side : step]
    side = line.size
    array = zarr.create_array(path, shape=(side,) * 3, chunks=(CHUNK,) * 3, dtype=volume.dtype)
    for z, y in product(range(0, side, CHUNK), repeat=2):
        rows = volume[line[z : z + CHUNK]][:, line[y : y + CHUNK]]
        array[z : z + CHUNK, y : y + CHUNK] = rows.take(line, axis=2)
    return array


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def one_run(image: str, out: str) -> None:
    """Prints seconds of CPU, the peak in bytes, the labels, and the store's size at its largest."""
    largest = 0

    def progress(fraction: float) -> None:
        nonlocal largest
        if fraction >= 1 and not largest:
            largest = size_of(Path(out))

    na.adaptels(zarr.open(image, mode="r"), out=out, workers=2, progress=progress)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    labels = zarr.open(out, mode="r").attrs["napari-adaptels"]["n_segments"]
    print(time.process_time(), peak * (1 if sys.platform == "darwin" else 1024), labels, largest)


def memory_row(folder: Path, side: int) -> list[object]:
    image, out = folder / f"{side}.zarr", folder / f"{side}-labels.zarr"
    mirrored(image, side)
    command = [sys.executable, __file__, "one", str(image), str(out)]
    seconds, peak, labels, largest = map(float, subprocess.check_output(command).split())
    per_voxel = (seconds * 1e9, largest, size_of(out))
    return [f"{side}³", f"{labels:,.0f}", f"{peak / 1e9:.2f}"] + [
        f"{figure / side**3:.3g}" for figure in per_voxel
    ]


def time_row(folder: Path, side: int, method) -> list[object]:
    stored = mirrored(folder / f"{side}.zarr", side)
    image = stored[...]
    seconds = race(
        {
            "memory": lambda: method(image),
            "blocks": lambda: method(stored, out=tempfile.mkdtemp(dir=folder)),
        },
        turns=1,
    )
    per_voxel = [f"{figure / side**3 * 1e9:.0f}" for figure in seconds.values()]
    return [method.__name__, *per_voxel, f"{seconds['blocks'] / seconds['memory']:.2f}"]


def seam_row(folder: Path, side: int) -> list[object]:
    stored = mirrored(folder / f"{side}.zarr", side)
    labels = na.adaptels(stored, out=folder / f"{side}-labels.zarr")[...]
    settings, workers = Settings(), Workers.checked(None)
    facts = Facts.of(prepare(Input.of(stored), settings, workers), settings, workers)
    blocks = pixel_blocks(plan_adaptels(facts, na.suggest_threshold(stored), settings))
    on_faces, elsewhere, on_cells = [], [], []
    for axis, block in enumerate(blocks.sides[1:]):
        planes = np.moveaxis(labels, axis, 0)
        density = (planes[1:] != planes[:-1]).mean(axis=(1, 2))
        is_face = np.arange(1, side) % block == 0
        on_faces.extend(density[is_face])
        elsewhere.extend(density[~is_face])
        on_cells.extend(density[~is_face & (np.arange(1, side) % 2 == 0)])
    differing = np.count_nonzero(labels != na.adaptels(stored[...]))
    ratios = (f"{np.mean(on_faces) / np.mean(others):.3f}" for others in (elsewhere, on_cells))
    return [f"{side}³", len(blocks), ", ".join(ratios), differing]


def preview_rows(folder: Path, side: int) -> list[list[object]]:
    """From a new image to its first preview, on a canvas of about 700 pixels."""
    small, large = mirrored(folder / "small.zarr", 250), mirrored(folder / "large.zarr", side)
    step = -(-side // 700)
    coarse = mirrored(folder / "coarse.zarr", side, step)

    def first(
        levels: list[zarr.Array], width: int, step: int, measures: bool = False
    ) -> Callable[[], None]:
        middle = levels[0].shape[0] // 2
        box = (slice(middle, middle + 1, 1), *[slice(0, width, step)] * 2)
        view = View(box, (1, 2))
        arrays = tuple((level,) for level in levels)
        subject = partial(Subject, arrays, None, na.io.Placement.of("ZYX"))

        def run() -> None:
            job = Job(lambda job, _: None if measures else job.superseded.set())
            with suppress(Cancelled):
                compute(subject(), Settings(), view, job)

        return run

    seconds = race(
        {
            "250³, a whole slice": first([small], 250, 1),
            f"{side}³, 250 × 250 of a slice": first([large], 250, 1),
            f"{side}³ with a pyramid, a whole slice": first([large, coarse], side, step),
            f"{side}³ without one": first([large], side, step),
            f"{side}³, 250 × 250, until the whole is measured": first([large], 250, 1, True),
        },
        turns=5,
    )
    base = next(iter(seconds.values()))
    return [[name, f"{time * 1e3:.0f}", f"{time / base:.1f}"] for name, time in seconds.items()]


def main(what: str, *arguments: str) -> None:
    if what == "one":
        return one_run(*arguments)
    sides = list(map(int, arguments))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if what == "memory":
            header = ["Volume", "Labels", "Peak GB", "CPU ns/voxel", "B/voxel at most", "At last"]
            print_table(header, (memory_row(folder, side) for side in sides))
        elif what in ("adaptels", "snic"):
            header = ["Method", "In memory, ns/voxel", "Zarr to zarr", "Ratio"]
            print_table(header, (time_row(folder, side, getattr(na, what)) for side in sides))
        elif what == "preview":
            print_table(["In view", "ms", "Ratio"], preview_rows(folder, sides[0]))
        else:
            header = [
                "Volume",
                "Blocks",
                "Boundaries on faces / elsewhere, / between cells",
                "Voxels that differ",
            ]
            print_table(header, (seam_row(folder, side) for side in sides))


if __name__ == "__main__":
    main(*sys.argv[1:])
