"""Actions per object for a simulated annotator: the object tool, our segment brush, and SLIC.

python benchmarks/annotation_actions.py [--half tune] [--cache FOLDER]
"""

import argparse
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from annotation_common import actions, annotate, use_brush, use_clicks, use_objects, volumes
from common import print_table
from skimage.segmentation import slic

SIZES = (125, 250, 500, 1000, 2000, 4000, 8000, 16000)  # Voxels per segment.
COMPACTNESS = (0.03, 0.1, 0.3, 1)


def slic_curves(volume, half, size, compactness, cache):
    name = f"{volume.name}-{volume.shift}-{half}-{size}-{compactness}.npy"
    if cache and (cache / name).exists():
        return np.load(cache / name)
    count = max(volume.image.size // size, 2)
    segments = slic(
        volume.image, count, compactness, sigma=1, spacing=volume.spacing, channel_axis=None
    )
    curves = annotate(volume, half, use_brush, segments)
    if cache:
        np.save(cache / name, curves)
    return curves


def best_slic(group, half, cache):
    """SLIC may choose its setting on the very objects that it is scored on."""
    tried = {
        setting: np.vstack([slic_curves(volume, half, *setting, cache) for volume in group])
        for setting in product(SIZES, COMPACTNESS)
    }
    best = min(tried, key=lambda s: (actions(tried[s], 0.7).mean(), -tried[s].mean()))
    print(f"SLIC on {group[0].name}: size and compactness {best}", flush=True)
    return tried[best]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=("tune", "report"), default="report")
    parser.add_argument("--cache", type=Path, help="keep SLIC's results here between runs")
    half, cache = vars(parser.parse_args()).values()
    groups, results = defaultdict(list), {}
    for volume in volumes():
        groups[volume.name].append(volume)
    rivals = {name: best_slic(group, half, cache) for name, group in groups.items()}
    for name, group in groups.items():
        results[name] = {
            "SLIC": rivals[name],
            "Object tool": np.vstack([annotate(v, half, use_objects) for v in group]),
            "Without drags": np.vstack([annotate(v, half, use_clicks) for v in group]),
        }
    tools = list(results[name])
    results["All"] = {t: np.vstack([result[t] for result in results.values()]) for t in tools}

    def row(name, result):
        means = [[actions(result[t], goal).mean() for goal in (0.7, 0.8)] for t in tools]
        cells = [f"{a:.1f}, {b:.1f}" for a, b in means]
        return name, len(result["SLIC"]), *cells, f"{means[1][0] / means[0][0]:.2f}×"

    print_table(
        ["Actions to IoU 0.7, 0.8", "Objects", *tools, "Ratio"],
        map(row, *zip(*results.items(), strict=True), strict=True),
    )
    steps = np.array([1, 2, 3, 5, 10, 20])
    print_table(
        ["Share of objects at IoU 0.7 after", *map(str, steps)],
        ([t, *(results["All"][t][:, steps - 1] >= 0.7).mean(axis=0).round(2)] for t in tools),
    )


if __name__ == "__main__":
    main()
