"""Speed against the peers, by turns, at equal count and equal threads.

Arguments choose sections; the default is all. Every time is that of a whole, warm call.
"""

import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import peers
from common import biomedical, bsds, mosaic, print_table, race, threshold_for

import napari_adaptels as na
from napari_adaptels._util.workers import Workers

THREADS = 2


def medulla():
    return biomedical("em_fibsem_medulla/medulla")


def ms(seconds):
    return f"{seconds * 1000:,.1f}" if seconds < 0.1 else f"{seconds * 1000:,.0f}"


def contenders(image, count, rival, threads):
    """The rival, and our methods at the count that the rival really gives."""
    count = np.unique(rival()).size
    return {
        "rival": rival,
        "Adaptels": partial(na.adaptels, image, threshold_for(image, count), workers=threads),
        "SNIC": partial(na.snic, image, count, workers=threads),
    }


def duel(name, cases, turns):
    """`cases` are (runners, truths); times and scores are averaged over them."""
    times = [race(runners, turns) for runners, _ in cases]
    for method in ("Adaptels", "SNIC"):
        ours, theirs = (np.mean([t[who] for t in times]) for who in (method, "rival"))
        errors = (
            np.mean([na.metrics.evaluate(runners[who](), truths).cuse for runners, truths in cases])
            for who in (method, "rival")
        )
        quality = " / ".join(f"{error:.4f}" for error in errors)
        yield method, name, ms(ours), ms(theirs), f"{ours / theirs:.2f}", quality


def against_peers():
    def photograph(image, count):
        return contenders(image, count, partial(peers.fast_slic, image, count, THREADS), THREADS)

    small = [(photograph(image, 400), truths) for image, truths in bsds("val", 5)]
    yield from duel("481×321 RGB, fast-slic", small, 9)
    large = mosaic(2048, 2048)
    yield from duel(
        "2048² RGB, fast-slic", [(photograph(large, 10_000), mosaic(2048, 2048, True))], 9
    )
    volume, truth = medulla(), biomedical("em_fibsem_medulla/medulla.truth")
    rival = partial(peers.simpleitk_slic, volume, 7000, THREADS)
    yield from duel("250³ EM, SimpleITK", [(contenders(volume, 7000, rival, THREADS), truth)], 3)


def against_skimage():
    for name, image in ("2048² RGB", mosaic(2048, 2048)), ("250³ EM", medulla()):
        runners = contenders(image, 8000, partial(peers.skimage_slic, image, 8000), 1)
        times = race(runners, 1)
        yield (
            name,
            *(ms(times[who]) for who in runners),
            f"{times['rival'] / times['Adaptels']:.1f}",
        )


def scaling():
    volume = medulla()
    for name, large, tenth in (
        ("2048² RGB", mosaic(2048, 2048), mosaic(648, 648)),
        ("250³ EM", volume, volume[:116, :116, :116].copy()),
    ):
        threshold = na.suggest_threshold(large)
        count = int(na.adaptels(large, threshold).max())
        for method, run in (
            ("Adaptels", partial(na.adaptels, threshold=threshold)),
            ("SNIC", na.snic),
        ):
            runners = {
                "two": partial(run, large, workers=2),
                "one": partial(run, large, workers=1),
                "tenth": partial(run, tenth, workers=2),
            }
            if method == "Adaptels":
                runners["count"] = partial(na.adaptels, large, n_segments=count, workers=2)
                runners["tree"] = partial(na.adaptel_tree, large, workers=2)
            times = race(runners, 5)
            ratios = [times["one"] / times["two"], times["two"] / times["tenth"]]
            ratios += [times[who] / times["two"] for who in ("count", "tree") if who in times]
            yield method, name, *(f"{ratio:.2f}" for ratio in ratios), *["–"] * (4 - len(ratios))


def tenfold():
    volume = medulla()
    for name, usual, large in (
        ("2048² and 6477² RGB", mosaic(2048, 2048), mosaic(6477, 6477)),
        ("250³ and 539³ EM, mirrored", volume, np.pad(volume, (0, 289), "symmetric")),
    ):
        ratios = []
        for run in (na.adaptels, na.snic, na.adaptel_tree):
            times = race({"usual": partial(run, usual), "large": partial(run, large)}, 1)
            ratios.append(f"{times['large'] / times['usual']:.1f}")
        yield name, *ratios


def features():
    bands = np.concatenate([mosaic(1024, 1024)[:: (-1) ** k] for k in range(5)], axis=-1)[..., :14]
    inputs = [bsds("val", 50)[0][0], mosaic(2048, 2048), medulla()]
    columns = []
    for image in inputs:
        threshold, labels = na.suggest_threshold(image), na.adaptels(image)
        region = na.suggest_threshold(image, energy="region")
        tree, mask = na.adaptel_tree(image), labels % 2 == 0
        plane = labels if labels.ndim == 2 else labels[len(labels) // 2]
        many = np.resize(bands, (*plane.shape, 14))
        runners = {
            "`adaptels`, T given": partial(na.adaptels, image, threshold),
            "`adaptels`, automatic T": partial(na.adaptels, image),
            "`adaptels`, `n_segments`": partial(na.adaptels, image, n_segments=int(labels.max())),
            "`adaptels`, region energy": partial(na.adaptels, image, region, energy="region"),
            "`adaptels`, half masked": partial(na.adaptels, image, threshold, mask=mask),
            "`adaptels`, float64": partial(na.adaptels, image.astype(float), threshold),
            "`adaptels`, 14 channels (one plane)": partial(na.adaptels, many, 200, channel_axis=-1),
            "`snic`": partial(na.snic, image),
            "`adaptel_tree`": partial(na.adaptel_tree, image),
            "`cut`": partial(tree.cut, threshold),
            "`segment_at`": partial(tree.segment_at, (100,) * labels.ndim, threshold),
            "`polygonize` (one plane)": partial(na.polygonize, plane),
            "`region_table`": partial(na.region_table, labels, image),
            "`region_graph`": partial(na.region_graph, labels),
            "`metrics.evaluate`": partial(na.metrics.evaluate, labels, tree.cut(4 * threshold)),
        }
        columns.append(race(runners, 3))
    for name in columns[0]:
        yield name, *(ms(column[name]) for column in columns)


def other_rivals():
    import rasterio.features
    import shapely
    from skimage.measure import regionprops_table

    image, small = mosaic(2048, 2048), bsds("val", 50)[0][0]
    labels, tree = na.adaptels(image, n_segments=20_000), na.adaptel_tree(image)
    threshold = threshold_for(small, 1000)

    def by_rasterio():
        shapes = rasterio.features.shapes(labels.astype(np.int32))
        return shapely.coverage_simplify([shapely.geometry.shape(s) for s, _ in shapes], 1)

    columns = ("label", "num_pixels", "area", "centroid", "bbox", "intensity_mean", "intensity_std")
    for name, ours, theirs, turns in (
        (
            "`polygonize`, 20,000 segments; rasterio and `coverage_simplify`",
            partial(na.polygonize, labels),
            by_rasterio,
            2,
        ),
        (
            "`polygonize`, 1,000 segments; one `adaptels` run",
            partial(na.polygonize, na.adaptels(small, threshold)),
            partial(na.adaptels, small, threshold),
            9,
        ),
        (
            "`region_table`, 20,000 segments; `regionprops_table`",
            partial(na.region_table, labels, image),
            partial(regionprops_table, labels, image, columns),
            2,
        ),
        (
            "`cut` of 2048²; a fast-slic run",
            partial(tree.cut, 80),
            partial(peers.fast_slic, image, 10_000, THREADS),
            9,
        ),
        ("`cut` of 2048²; a copy of its labels", partial(tree.cut, 80), labels.copy, 9),
    ):
        times = race({"ours": ours, "theirs": theirs}, turns)
        yield name, ms(times["ours"]), ms(times["theirs"]), f"{times['theirs'] / times['ours']:.1f}"


# In a process of its own, with the high-water mark reset once the kernels are loaded (Linux).
MEMORY = """
import ctypes, pathlib, re, race, napari_adaptels as na
def resident(field):
    return int(re.search(field + r":\\s+(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
volume = race.medulla()
na.{call}(volume[:70, :70, :70].copy())
ctypes.CDLL(None).malloc_trim(0)
pathlib.Path("/proc/self/clear_refs").write_text("5")
before = resident("VmRSS")
result = na.{call}(volume, workers=2)
ctypes.CDLL(None).malloc_trim(0)
print(*((resident(field) - before) * 1024 / volume.size for field in ("VmHWM", "VmRSS")))
"""


def memory():
    for call in ("adaptels", "snic", "adaptel_tree"):
        code = MEMORY.format(call=call)
        output = subprocess.check_output([sys.executable, "-c", code], cwd=sys.path[0], text=True)
        yield f"`{call}`", *(f"{float(figure):.1f}" for figure in output.split())


def outside_the_pool():
    """The share of a call that is not in a job of several tasks, which here take turns."""
    shared_out, run_tasks = [], Workers.map

    def timed(workers, function, items):
        start, within = time.process_time(), len(shared_out)
        results = run_tasks(replace(workers, threads=1), function, items)
        if len(items) > 1:
            shared_out[within:] = [time.process_time() - start]
        return results

    calls = {"`adaptels`": na.adaptels, "`snic`": na.snic, "`adaptel_tree`": na.adaptel_tree}
    for name, call in (calls | {"`ObjectFinder.of`": na.annotate.ObjectFinder.of}).items():
        shares = []
        for image in (mosaic(2048, 2048), medulla()):
            call(image)
            shared_out.clear()
            with patch.object(Workers, "map", timed):
                start = time.process_time()
                for _ in range(3):
                    call(image, workers=THREADS)
                shares.append(f"{1 - sum(shared_out) / (time.process_time() - start):.0%}")
        yield name, *shares


def widget():
    from widget import drags

    return drags()


def waiting():
    from widget import waits

    return waits()


SECTIONS = {
    "peers": (
        ("Method", "Input and rival", "Ours, ms", "Rival, ms", "Time ratio", "CUSE, ours / rival"),
        against_peers,
    ),
    "skimage": (
        ("One thread", "scikit-image's SLIC, ms", "Adaptels", "SNIC", "Adaptels' speed-up"),
        against_skimage,
    ),
    "scaling": (
        (
            "Method",
            "Input",
            "Two threads over one",
            "Time over that of a tenth",
            "`n_segments` over T",
            "Tree over T",
        ),
        scaling,
    ),
    "tenfold": (("Time at ten times the pixels", "Adaptels", "SNIC", "Tree"), tenfold),
    "rivals": (("Ours; the other", "Ours, ms", "Other, ms", "Speed-up"), other_rivals),
    "features": (("ms", "481×321 RGB", "2048² RGB", "250³ EM"), features),
    "memory": (("Bytes per voxel beyond the input, 250³", "Peak", "Kept"), memory),
    "serial": (("CPU time outside the thread pool", "2048² RGB", "250³ EM"), outside_the_pool),
    "widget": (
        ("Input", "Mode", "Updates per second", "Longest block, ms", "Until final, ms"),
        widget,
    ),
    "waiting": (("Seconds", "Empty kernel cache", "Warm cache"), waiting),
}

if __name__ == "__main__":
    for section in sys.argv[1:] or SECTIONS:
        header, rows = SECTIONS[section]
        print_table(header, rows())
