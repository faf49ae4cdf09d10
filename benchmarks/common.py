"""What the benchmarks share: the data sets, timing by turns, and tables."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median

import imageio.v3 as iio
import numpy as np
import scipy.io
import tifffile

import napari_adaptels as na

DATA = Path(os.environ.get("ADAPTELS_DATA", Path(__file__).parents[2] / "shared" / "data"))


def bsds(split: str, step: int = 1) -> list[tuple[np.ndarray, list[np.ndarray]]]:
    """Photographs, each with the segmentations of its annotators."""
    pairs = []
    for path in sorted((DATA / "bsds" / "images" / split).glob("*.jpg"))[::step]:
        truths = scipy.io.loadmat(DATA / "bsds" / "groundTruth" / split / f"{path.stem}.mat")
        pairs.append(
            (iio.imread(path), [t["Segmentation"][0, 0] for t in truths["groundTruth"][0]])
        )
    if not pairs:
        raise SystemExit(f"No images in {DATA / 'bsds'}. Set ADAPTELS_DATA to the data folder.")
    return pairs


def biomedical(name: str) -> np.ndarray:
    """An image or its truth, such as "fluo2d_hela_16bit/t52" or "fluo2d_hela_16bit/t52.truth"."""
    return tifffile.imread(DATA / "truth" / f"{name}.tif")


def mosaic(height: int, width: int, truth: bool = False) -> np.ndarray:
    """A large photograph, or its truth: the landscape `val` images side by side."""
    images = [
        truths[0] + np.uint32(1000 * number) if truth else image
        for number, (image, truths) in enumerate(bsds("val"))
        if image.shape[:2] == (321, 481)
    ]
    rows, columns = -(-height // 321), -(-width // 481)
    strips = [
        np.hstack([images[(row * columns + column) % len(images)] for column in range(columns)])
        for row in range(rows)
    ]
    return np.ascontiguousarray(np.vstack(strips)[:height, :width])


def threshold_for(image: np.ndarray, count: int, **keywords: object) -> float:
    """The T whose own count is nearest to `count`, with none of the merging of `n_segments`."""
    threshold, tried = na.suggest_threshold(image, **keywords), {}
    for attempt in range(10):
        ratio = int(na.adaptels(image, threshold, **keywords).max()) / count
        tried[threshold] = abs(ratio - 1)
        if tried[threshold] < 0.01:
            break
        threshold *= ratio ** (0.6 if attempt < 4 else 0.3)
    return min(tried, key=tried.__getitem__)


def race(runners: Mapping[str, Callable[[], object]], turns: int) -> dict[str, float]:
    """Median seconds per runner. They take turns with no pause, after one untimed call each."""
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(turns + 1):
        for name, run in runners.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: median(seconds[1:]) for name, seconds in times.items()}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, row by row as they are made."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
