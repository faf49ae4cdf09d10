"""Proposals from strokes, beside a random forest on every pixel.

python benchmarks/annotation_scribbles.py [--half tune] [--no-rival]
"""

import argparse
import time

import numpy as np
from annotation_common import deepest, iou, volumes
from common import print_table
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

from napari_adaptels.annotate import ObjectFinder, Proposer

_STROKE = 40  # Pixels, at most.


def strokes(volume, labels):
    """Label 2: a line through each of five objects. Label 1: ten lines in the background."""
    painted, rng = np.zeros(volume.truth.shape, np.uint16), np.random.default_rng(0)
    background = np.argwhere(volume.truth == 0)
    starts = [deepest(volume.truth == label, volume.spacing) for label in labels[:5]]
    for z, y, x in [*starts, *background[rng.choice(len(background), 10)]]:
        line = np.s_[z, y, max(x - _STROKE // 2, 0) : x + _STROKE // 2]
        painted[line][volume.truth[line] == volume.truth[z, y, x]] = 1 + (volume.truth[z, y, x] > 0)
    return painted


def ours(volume):
    proposer = Proposer(
        ObjectFinder.of(volume.image, spacing=volume.spacing, channel_axis=None, workers=1)
    )
    return lambda painted: np.asarray(proposer.classes(painted).labels)


def pixel_forest(volume):
    """As in scikit-image's example of trainable segmentation, but learning from every stroke."""
    features = multiscale_basic_features(volume.image, sigma_min=1, sigma_max=16, workers=1)

    def propose(painted):
        forest = RandomForestClassifier(50, max_depth=10, random_state=0)
        forest.fit(features[painted > 0], painted[painted > 0])
        return forest.predict(features.reshape(painted.size, -1)).reshape(painted.shape)

    return propose


def score(method, volume, painted):
    """The IoU of all objects, and the seconds until the first proposal and for a later one."""
    start = time.perf_counter()
    propose = method(volume)
    propose(painted)
    first = time.perf_counter()
    proposed = propose(painted)
    return iou(proposed == 2, volume.truth > 0), first - start, time.perf_counter() - first


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=("tune", "report"), default="report")
    parser.add_argument("--no-rival", action="store_true")
    parser.add_argument("--only", default="", help="part of a volume's name")
    half, no_rival, only = vars(parser.parse_args()).values()
    # Neurons fill their volume, so they have no class to tell from a background.
    data = [v for v in volumes() if v.name != "EM neurons" and only in v.name]
    score(ours, data[-1], strokes(data[-1], data[-1].objects(half)))  # Compiles and imports.

    def row(name):
        cases = [(v, strokes(v, v.objects(half))) for v in data if v.name == name]
        methods = (ours,) if no_rival else (ours, pixel_forest)
        means = [np.mean([score(method, *case) for case in cases], axis=0) for method in methods]
        return name, *(
            ", ".join(f"{value:.3f}" for value in column) for column in np.transpose(means)
        )

    header = ["Ours, pixel forest", "IoU", "First proposal (s)", "Each later one (s)"]
    print_table(header, map(row, dict.fromkeys(volume.name for volume in data)))


if __name__ == "__main__":
    main()
