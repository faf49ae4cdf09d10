"""The command line against a plain loop, its start-up, and the time of each export.

python benchmarks/batch.py [folder] [memory] [start] [exports]
"""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import imageio.v3 as iio
import numpy as np
import tifffile
from common import DATA, mosaic, print_table, race

import napari_adaptels as na
from napari_adaptels._cli import main

COMMAND = [sys.executable, "-m", "napari_adaptels._cli"]
PHOTOGRAPHS = sorted((DATA / "bsds" / "images").glob("*/*.jpg"))


def by_hand(path: Path, folder: Path, workers: int) -> None:
    labels = na.adaptels(iio.imread(path), workers=workers)
    tifffile.imwrite(folder / f"{path.stem}.tif", labels.astype(np.uint16))


def peak_megabytes(paths: list[Path], output: Path) -> int:
    process = subprocess.Popen([*COMMAND, "segment", *paths, "-o", output, "--workers", "2"])
    return os.wait4(process.pid, 0)[2].ru_maxrss // 1024


def folder(scratch: Path) -> None:
    """Start-up aside: every runner has segmented before the clock starts."""

    def command(paths: list[Path]) -> None:
        shutil.rmtree(scratch / "out", ignore_errors=True)
        assert not main(["segment", *map(str, paths), "-o", f"{scratch}/out", "--workers", "2"])

    with ProcessPoolExecutor(2) as pool:
        runners = {
            "loop over two processes": lambda paths: list(
                pool.map(partial(by_hand, folder=scratch, workers=1), paths)
            ),
            "loop with workers=2": lambda paths: [by_hand(path, scratch, 2) for path in paths],
            "adaptels segment": command,
        }
        rows = []
        for name, run in runners.items():
            run(PHOTOGRAPHS[:20])
            start = time.perf_counter()
            run(PHOTOGRAPHS)
            rows.append((name, f"{time.perf_counter() - start:.2f}"))
    print_table((f"{len(PHOTOGRAPHS)} photographs", "seconds"), rows)


def memory(scratch: Path) -> None:
    peaks = [(n, peak_megabytes(PHOTOGRAPHS[:n], scratch / str(n))) for n in (30, 300)]
    print_table(("photographs", "peak MB"), peaks)


def start(scratch: Path) -> None:
    commands = {
        "import numba, tifffile, scipy.ndimage": [
            *(sys.executable, "-c", "import numba, tifffile, scipy.ndimage")
        ],
        "adaptels segment, one photograph": [
            *(*COMMAND, "segment", PHOTOGRAPHS[0], "-o", scratch / "a.tif", "--overwrite")
        ],
        "adaptels --help": [*COMMAND, "--help"],
        "adaptels --version": [*COMMAND, "--version"],
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    times = race({name: partial(run, words) for name, words in commands.items()}, 3)
    print_table(("command", "seconds"), ((name, f"{t:.2f}") for name, t in times.items()))


def exports(scratch: Path) -> None:
    image = na.io.Image(mosaic(2048, 2048), "YXS")
    labels = na.adaptels(image.data, n_segments=10_000)
    runners = {
        "tifffile.imwrite, for comparison": lambda: tifffile.imwrite(scratch / "t.tif", labels),
        "labels as TIFF": lambda: na.io.write_labels(scratch / "a.tif", labels, image),
        "labels as OME-Zarr": lambda: na.io.write_labels(scratch / "a.zarr", labels, image),
        "GeoJSON": lambda: na.io.write_polygons(scratch / "a.geojson", labels, image),
        "RoiSet.zip": lambda: na.io.write_polygons(scratch / "a.zip", labels, image),
        "table": lambda: na.io.write_table(scratch / "a.csv", labels, image),
        "overlay": lambda: na.io.write_overlay(scratch / "a.png", labels, image),
        "importing that GeoJSON": lambda: na.io.read_annotation(scratch / "a.geojson", image),
    }
    rows = ((name, f"{seconds:.3f}") for name, seconds in race(runners, 2).items())
    print_table(("2048², 10,000 segments", "seconds"), rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (folder, memory, start, exports)}
    for name in sys.argv[1:] or parts:
        with TemporaryDirectory() as directory:
            parts[name](Path(directory))
