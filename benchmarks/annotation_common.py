"""The volumes, their objects, and a simulated annotator who knows the truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from common import DATA, biomedical
from scipy import ndimage

from napari_adaptels.annotate import Annotator, ObjectFinder

MOST_ACTIONS = 20
_CROPS = {
    "EM mitochondria": ("em_drosophila_vnc/stack1", np.s_[:10, 256:768, 256:768], (10, 1, 1)),
    "EM neurons": ("em_fibsem_medulla/medulla", np.s_[:100, :100, :100], (1, 1, 1)),
    "Embryo nuclei": ("fluo3d_mouse_embryo/16_cell", np.s_[:], (2.18, 1, 1)),
    "Blastocyst nuclei": ("fluo3d_blastocyst/dapi", np.s_[40:120, 60:220, 60:220], (1.39, 1, 1)),
}


@dataclass
class Volume:
    name: str
    image: np.ndarray
    truth: np.ndarray
    spacing: tuple[float, ...]
    shift: int = 0

    def objects(self, half: str) -> list[int]:
        """Of up to 20 objects above 500 voxels, every other one: "tune" or "report"."""
        large = np.flatnonzero(np.bincount(self.truth.ravel())[1:] > 500) + 1
        return large[:20][(self.shift + (half == "report")) % 2 :: 2].tolist()

    @cached_property
    def finder(self) -> ObjectFinder:
        return ObjectFinder.of(self.image, spacing=self.spacing, channel_axis=None, workers=1)


def volumes() -> list[Volume]:
    import nibabel

    found = []
    for name, (path, crop, spacing) in _CROPS.items():
        truth = f"{path}.mitochondria.truth" if "mito" in name else f"{path}.truth"
        found.append(Volume(name, biomedical(path)[crop], biomedical(truth)[crop], spacing))
    paths = sorted((DATA / "truth" / "mri_hippocampus").glob("*[0-9].nii.gz"))[:8]
    for number, path in enumerate(paths):
        image, truth = (
            np.ascontiguousarray(nibabel.load(p).dataobj)
            for p in (path, str(path).replace(".nii", ".truth.nii"))
        )
        found.append(Volume("MRI hippocampus", image, truth.astype(int), (1, 1, 1), number))
    return found


def iou(a: np.ndarray, b: np.ndarray) -> float:
    return np.count_nonzero(a & b) / max(np.count_nonzero(a | b), 1)


def bounds(mask: np.ndarray) -> tuple[slice, ...]:
    spans = (
        np.flatnonzero(mask.any(axis=tuple(a for a in range(mask.ndim) if a != axis)))
        for axis in range(mask.ndim)
    )
    return tuple(slice(span[0], span[-1] + 1) for span in spans)


def deepest(mask: np.ndarray, spacing: tuple[float, ...]) -> tuple[int, ...]:
    """The deepest point of the largest part of a mask."""
    box = bounds(mask)
    parts = ndimage.label(mask[box])[0]
    largest = parts == np.bincount(parts.ravel())[1:].argmax() + 1
    inner = bounds(largest)
    depth = ndimage.distance_transform_edt(np.pad(largest[inner], 1), spacing)
    # Thick slices make many points equally deep; a person takes the middle of them.
    best = np.argwhere(depth == depth.max())
    point = best[np.linalg.norm(best - best.mean(axis=0), axis=1).argmin()] - 1
    return tuple(int(i + a.start + b.start) for i, a, b in zip(point, box, inner, strict=True))


def next_mistake(painted: np.ndarray, truth: np.ndarray, spacing) -> tuple[tuple[int, ...], bool]:
    """The deepest point of the largest error, and whether paint is missing there."""
    errors = [truth & ~painted, painted & ~truth]
    sizes = [
        np.bincount(ndimage.label(e[bounds(e)])[0].ravel())[1:].max() if e.any() else 0
        for e in errors
    ]
    missing = bool(sizes[0] >= sizes[1])
    return deepest(errors[not missing], spacing), missing


def usual_edge(truth: np.ndarray, point: tuple[int, ...]) -> tuple[int, ...]:
    """The point of the object's outline, in the slice shown, at the median distance."""
    parts = ndimage.label(truth[point[0]])[0]
    section = parts == parts[point[1:]]
    outline = np.argwhere(section & ~ndimage.binary_erosion(section))
    order = np.linalg.norm(outline - point[1:], axis=1).argsort()
    return (point[0], *outline[order[order.size // 2]].tolist())


def use_objects(annotator: Annotator, truth, point, missing: bool, first: bool) -> None:
    """Click if the outline under the cursor fits the object in this slice, else drag."""
    if not first:
        (annotator.click if missing else annotator.exclude)(point)
        return
    outline = annotator.outline_of_object(point, {0: point[0]})
    section = (slice(point[0], point[0] + 1), *(slice(0, n) for n in truth.shape[1:]))
    if iou(outline.within(section).mask, truth[section]) >= 0.85:
        annotator.click(point)
    else:
        annotator.drag(point, usual_edge(truth, point))


def use_clicks(annotator: Annotator, truth, point, missing: bool, first: bool) -> None:
    (annotator.click if missing else annotator.exclude)(point)


def use_brush(annotator: Annotator, truth, point, missing: bool, first: bool) -> None:
    annotator.brush([point], erase=not missing)


def annotate(volume: Volume, half: str, use, segments=None, enough=0.8, most=MOST_ACTIONS):
    """Per object, the best IoU after each action. Each object starts on an empty annotation."""
    painted = np.zeros(volume.truth.shape, np.uint16)
    annotator = Annotator(painted, segments, volume.finder if segments is None else None)
    curves = []
    for label in volume.objects(half):
        truth, curve, seen = volume.truth == label, [0.0], set()
        while len(curve) <= most and curve[-1] < enough:
            point, missing = next_mistake(painted > 0, truth, volume.spacing)
            state = (point, np.count_nonzero(painted))
            if segments is not None and state in seen:
                break  # The brush has no memory, so it would go round in this circle for good.
            seen.add(state)
            use(annotator, truth, point, missing, len(curve) == 1)
            curve.append(max(curve[-1], iou(painted > 0, truth)))
        curves.append(curve[1:] + curve[-1:] * (most + 1 - len(curve)))
        annotator.finish()
        painted[...] = 0
    return np.array(curves).reshape(-1, most)


def actions(curves: np.ndarray, goal: float) -> np.ndarray:
    """Per object. A miss counts as the most that are allowed."""
    return np.minimum((curves < goal).sum(axis=1) + 1, MOST_ACTIONS)
