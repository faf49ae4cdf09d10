"""The time and the memory that learning and predicting take, beside a random forest on pixels.

python benchmarks/rest_speed.py {time,memory} [only the times whose name holds this]
python benchmarks/rest_speed.py large FOLDER
"""

import resource
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
from common import biomedical, print_table
from rest_common import teaching
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from truth_sets import Case

from napari_adaptels import annotate

LARGE = (1024, 1536, 1280)


def cases():
    def case(name, side, part=..., truth="truth", spacing=None):
        image, labels = biomedical(name)[part], biomedical(f"{name}.{truth}")[part]
        box, more = (slice(side),) * labels.ndim, [(0, max(side - n, 0)) for n in labels.shape]
        image = np.pad(image, more + [(0, 0)] * (image.ndim - labels.ndim), "symmetric")
        return Case(image[box].copy(), np.pad(labels, more)[box].copy(), spacing)

    return {
        "HeLa, 1024²": case("fluo2d_hela_16bit/t79", 1024),
        "H&E, 1024²": case("he_monuseg/TCGA-ZF-A9R5", 1024),
        "Mitochondria, 1024²": case("em_drosophila_vnc/stack1", 1024, 15, "mitochondria.truth"),
        "Blastocyst, 250³": case("fluo3d_blastocyst/dapi", 250, spacing=(1.39, 1, 1)),
        "Neurons, 250³": case("em_fibsem_medulla/medulla", 250),
    }


def ours(case, examples, strokes):
    model = annotate.learn(case.image, examples, background=strokes, spacing=case.spacing)
    return model.predict(case.image, spacing=case.spacing)


def pixel_forest(case, examples, strokes):
    """As in scikit-image's example of trainable segmentation, on all cores. It gives no objects."""
    axis = -1 if case.image.ndim > examples.ndim else None
    features = multiscale_basic_features(case.image, sigma_min=1, sigma_max=16, channel_axis=axis)
    known = (examples > 0) | strokes
    forest = RandomForestClassifier(50, n_jobs=-1, max_depth=10, max_samples=0.05)
    forest.fit(features[known], strokes[known])
    return forest.predict(features.reshape(examples.size, -1))


def times(only=""):
    def seconds(method, *given):
        start = time.perf_counter()
        method(*given)
        return time.perf_counter() - start

    def row(name, case):
        given = case, *teaching(case.truth, 0)
        own = min(seconds(ours, *given) for _ in range(5))
        theirs = min(seconds(pixel_forest, *given) for _ in range(1 + (case.truth.ndim == 2)))
        return name, f"{own:.2f}", f"{theirs:.1f}", f"{theirs / own:.1f}×"

    header = ["Seconds to learn and predict", "Ours", "Random forest", "Ratio"]
    print_table(header, (row(*each) for each in cases().items() if only in each[0]))


def memory():
    def row(name, case):
        given = case, *teaching(case.truth, 0)
        ours(*given)
        tracemalloc.start()
        ours(*given)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return name, f"{peak / case.truth.size:.1f}"

    print_table(["", "Peak bytes per pixel"], (row(*each) for each in cases().items()))


def large(folder):
    """The blastocyst, mirrored again and again."""
    import zarr

    name, spacing, folder = "fluo3d_blastocyst/dapi", (1.39, 1, 1), Path(folder)
    image, truth = (biomedical(each)[:, :256, :256] for each in (name, f"{name}.truth"))
    model = annotate.learn(image, teaching(truth, 0)[0], spacing=spacing)
    if not (folder / "image.zarr").exists():
        z, y, x = (
            np.pad(np.arange(n), (0, m - n), "symmetric")
            for n, m in zip(image.shape, LARGE, strict=True)
        )
        whole = zarr.create_array(folder / "image.zarr", shape=LARGE, chunks=(128,) * 3, dtype="u2")
        for start in range(0, len(z), 128):
            whole[start : start + 128] = image[z[start : start + 128]].take(y, 1).take(x, 2)
        sys.exit("The image is written. Run again.")
    start, lazy = time.perf_counter(), zarr.open_array(folder / "image.zarr", mode="r")
    model.predict(lazy, spacing=spacing, out=folder / "labels.zarr")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    found = zarr.open_group(folder / "labels.zarr").attrs["napari-adaptels"]["n_segments"]
    seconds = time.perf_counter() - start
    print(f"{lazy.size:,} voxels, {found:,} objects: {seconds:.0f} s, {peak:.2f} GB")


if __name__ == "__main__":
    {"time": times, "memory": memory, "large": large}[sys.argv[1]](*sys.argv[2:])
