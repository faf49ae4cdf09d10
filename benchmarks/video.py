"""Adaptels through time against frame by frame, at an equal number of pieces per frame."""

from itertools import pairwise

import numpy as np
from common import biomedical, print_table
from scipy import ndimage
from skimage.measure import label
from skimage.segmentation import find_boundaries

import napari_adaptels as na

PIECE_PIXELS = 400
WAYS = {
    "Each frame alone": {"per_slice": True},
    **{f"Through time, weight {weight}": {"spacing": (weight, 1, 1)} for weight in (1, 2, 4)},
}


def pieces_per_frame(labels: np.ndarray) -> float:
    return np.mean([label(frame, return_num=True)[1] for frame in labels])


def segment(video: np.ndarray, **keywords: object) -> np.ndarray:
    threshold = na.suggest_threshold(video, **keywords)
    for _ in range(8):
        labels = na.adaptels(video, threshold, **keywords)
        ratio = pieces_per_frame(labels) * PIECE_PIXELS / labels[0].size
        if abs(ratio - 1) < 0.03:
            break
        threshold *= ratio**0.6
    return labels


def flicker(labels: np.ndarray) -> float:
    """The share of boundary pixels with no boundary within one pixel in the next frame."""
    lines = [find_boundaries(frame, mode="inner") for frame in labels]
    gone = [
        (now & ~ndimage.maximum_filter(then, 3)).sum() / now.sum() for now, then in pairwise(lines)
    ]
    return np.mean(gone)


def row(video: np.ndarray, truth: np.ndarray | None, keywords: dict) -> list[str]:
    labels = segment(video, workers=1, **keywords)
    pieces = [label(frame) for frame in labels]
    lives = [box[0].stop - box[0].start for box in ndimage.find_objects(labels)]
    variation = np.mean(list(map(na.metrics.explained_variation, pieces, video, strict=True)))
    iou = (
        None
        if truth is None
        else np.mean(list(map(na.metrics.achievable_iou, pieces, truth, strict=True)))
    )
    return [
        f"{pieces_per_frame(labels):.0f}",
        f"{np.mean(lives):.1f}",
        f"{flicker(labels):.3f}",
        f"{variation:.3f}",
        "–" if iou is None else f"{iou:.3f}",
    ]


if __name__ == "__main__":
    videos = {
        "video_bacteria": [biomedical(f"video_bacteria/trpL{end}") for end in ("", ".truth")],
        "video_cockatoo": [biomedical("video_cockatoo/cockatoo"), None],
    }
    print_table(
        ["Video", "Way", "Pieces", "Life", "Flicker", "Explained variation", "IoU"],
        ([name, way, *row(*pair, WAYS[way])] for name, pair in videos.items() for way in WAYS),
    )
