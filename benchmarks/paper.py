"""Redraw Figure 4 of the Adaptels paper on BSDS `val`, and measure its other claims.

    python benchmarks/paper.py            everything, on one thread
    python benchmarks/paper.py SNIC time  measure only these again, and redraw
    python benchmarks/paper.py draw       only redraw

Measurements are kept in build/paper, and the figure is docs/images/paper.png.
"""

import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from common import bsds, mosaic, print_table, race, threshold_for
from fast_slic.avx2 import SlicAvx2
from matplotlib.figure import Figure
from rasterio.features import rasterize
from scipy.interpolate import make_interp_spline
from skimage import color, filters, segmentation

import napari_adaptels as na

AS_PUBLISHED = {"coarsen": 0, "workers": 1}
ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "build" / "paper"
COUNTS = (50, 100, 200, 400, 1000, 2000)
SIDES = (256, 512, 1024)

# Each method takes an image and the count to aim at, which it need not meet.
Method = Callable[[np.ndarray, float], np.ndarray]


def pixels(image: np.ndarray) -> int:
    return image.shape[0] * image.shape[1]


def adaptels(image, count):
    return na.adaptels(image, 1.15 * (pixels(image) / count) ** 0.71, **AS_PUBLISHED)


def region_adaptels(image, count):
    return na.adaptels(image, 1.5 * (pixels(image) / count) ** 1.5, energy="region", **AS_PUBLISHED)


def snic(image, count):
    return na.snic(image, round(count), **AS_PUBLISHED)


def tree(image, count):
    return na.adaptel_tree(image, **AS_PUBLISHED).cut(n_segments=round(count))


def felzenszwalb(image, count):
    size = pixels(image) / count
    return segmentation.felzenszwalb(image, scale=size / 3, min_size=round(size / 8))


def watershed(image, count):
    gradient = filters.sobel(color.rgb2gray(image))
    return segmentation.watershed(gradient, markers=round(count), compactness=0.001)


def seeds(image, count):
    method = cv2.ximgproc.createSuperpixelSEEDS(*image.shape[1::-1], 3, round(count), 4)
    method.iterate(cv2.cvtColor(image, cv2.COLOR_RGB2LAB), 4)
    return method.getLabels()


def lsc(image, count):
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB)
    method = cv2.ximgproc.createSuperpixelLSC(lab, round((pixels(image) / count) ** 0.5))
    method.iterate()
    method.enforceLabelConnectivity()
    return method.getLabels()


def fastslic(image, count):
    return SlicAvx2(num_components=round(count), num_threads=1).iterate(image)


def as_polygons(method: Method, tolerance: float) -> Method:
    def run(image, count):
        polygons = na.polygonize(method(image, count), tolerance)
        return rasterize(zip(polygons.values(), polygons, strict=True), image.shape[:2], dtype="u4")

    return run


SEGMENTERS: dict[str, Method] = {
    "Adaptels": adaptels,
    "Adaptels, region energy": region_adaptels,
    "Adaptel tree": tree,
    "SNIC": snic,
    "SLIC": lambda image, count: segmentation.slic(image, round(count)),
    "Felzenszwalb": felzenszwalb,
    "Compact watershed": watershed,
    "SEEDS": seeds,
    "LSC": lsc,
    "fast-slic": fastslic,
}
POLYGONS = {
    f"{name} polygons, tolerance {tolerance}": as_polygons(SEGMENTERS[name], tolerance)
    for name in ("Adaptels", "SNIC")
    for tolerance in (1, 2)
}


def measure(labels: np.ndarray, truths: list[np.ndarray]) -> dict[str, float]:
    labels = labels.astype(np.int64) - labels.min() + 1
    sizes = np.bincount(labels.ravel())
    present = np.flatnonzero(sizes)
    # The frame is one more segment, so that the image's border counts as outline.
    graph = na.region_graph(np.pad(labels, 1, constant_values=sizes.size))
    outlines, sizes = graph.sum(axis=1)[present], sizes[present]
    neighbours = (graph[:, :-1] > 0).sum(axis=1)[present]
    return {
        "count": present.size,
        **asdict(na.metrics.evaluate(labels, truths)),
        "compactness": np.average(4 * np.pi * sizes / outlines**2, weights=sizes),
        "neighbours": neighbours.mean(),
        "most_neighbours": neighbours.max(),
        "size_variation": sizes.std() / sizes.mean(),
    }


def at_equal_counts(method: Method, image: np.ndarray, truths: list[np.ndarray]) -> pd.DataFrame:
    """The measures at exactly COUNTS, interpolated in log count between runs near them."""
    rows, correction = [], 1.0
    for count in COUNTS[::-1]:
        for _ in range(4):
            rows.append(measure(method(image, count * correction), truths))
            miss = count / rows[-1]["count"]
            correction = float(np.clip(correction * miss, 1 / 100, 4))
            if 1 / 1.25 < miss < 1.25:
                break
    runs = pd.DataFrame(rows).groupby("count").mean()
    curve = make_interp_spline(np.log(runs.index), runs.to_numpy(), k=1)
    return pd.DataFrame(curve(np.log(COUNTS)), pd.Index(COUNTS, name="count"), runs.columns)


def quality(method: Method) -> pd.DataFrame:
    tables = [at_equal_counts(method, image, truths) for image, truths in bsds("val")]
    return pd.concat(tables).groupby("count").mean()


def time_by_size() -> pd.DataFrame:
    images = {side**2: mosaic(side, side) for side in SIDES}
    rows = {
        size: race({name: partial(run, image, size / 400) for name, run in SEGMENTERS.items()}, 2)
        for size, image in images.items()
    }
    return pd.DataFrame(rows).T


def time_by_count() -> pd.Series:
    images = [image for image, _ in bsds("val", step=20)]

    def runner(count: int) -> Callable[[], object]:
        pairs = [(image, threshold_for(image, count, **AS_PUBLISHED)) for image in images]
        return lambda: [na.adaptels(*pair, **AS_PUBLISHED) for pair in pairs]

    return pd.Series(race({count: runner(count) for count in COUNTS}, 5)) / len(images)


def load(name: str) -> pd.DataFrame:
    return pd.read_csv(RESULTS / f"{name}.csv", index_col=0)


def draw() -> None:
    figure = Figure(figsize=(10, 8.6), layout="constrained")
    (cuse, curve), (f_measure, speed) = figure.subplots(2, 2)
    times = load("time")
    for number, name in enumerate(SEGMENTERS):
        table = load(name)
        style = {"lw": 2.2, "marker": "o"} if number < 4 else {"lw": 1.2, "ls": "--", "marker": "."}
        cuse.loglog(table.cuse, label=name, **style)
        curve.plot(table.recall, table.precision, **style)
        f_measure.semilogx(table.f_measure, **style)
        speed.loglog(times.index / 1e6, times[name] * 1e3, **style)
    cuse.set(xlabel="Segments", ylabel="CUSE (lower is better)")
    cuse.set_yticks(ticks := [0.02, 0.03, 0.05, 0.1, 0.2], map(str, ticks))
    curve.set(xlabel="Boundary recall", ylabel="Boundary precision")
    f_measure.set(xlabel="Segments", ylabel="F")
    speed.set(xlabel="Megapixels", ylabel="Milliseconds on one thread")
    speed.set_xticks(times.index / 1e6, [f"{size / 1e6:.2f}" for size in times.index])
    for axes in (cuse, f_measure):
        axes.set_xticks(COUNTS, map(str, COUNTS))
    for axes in figure.axes:
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    (ROOT / "docs" / "images").mkdir(exist_ok=True)
    figure.savefig(ROOT / "docs" / "images" / "paper.png", dpi=100)


def report() -> None:
    tables = {name: load(name) for name in SEGMENTERS | POLYGONS}
    for column in ("cuse", "f_measure"):
        print_table(
            [column, *map(str, COUNTS)],
            ([name, *map("{:.4f}".format, table[column])] for name, table in tables.items()),
        )
    print_table(
        ["At 400", *tables["SNIC"].columns],
        ([name, *map("{:.4f}".format, table.loc[400])] for name, table in tables.items()),
    )
    for name in ("time", "time by count"):
        print(f"\n{name}, ms\n{(load(name) * 1e3).round(1).T.to_string()}")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    jobs = {name: partial(quality, method) for name, method in (SEGMENTERS | POLYGONS).items()}
    jobs |= {"time": time_by_size, "time by count": time_by_count}
    RESULTS.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or jobs:
        if name != "draw":
            jobs[name]().to_csv(RESULTS / f"{name}.csv")
    if missing := [name for name in jobs if not (RESULTS / f"{name}.csv").exists()]:
        raise SystemExit(f"Not measured yet: {', '.join(missing)}.")
    draw()
    report()
