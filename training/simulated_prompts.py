"""A simulated user in synthetic scenes. A lesson is a generator that is sent the network's odds."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from synthetic_images import scene

from napari_adaptels._grid.boxes import corner_of, enclosing, widened
from napari_adaptels.annotate._finding.look import Look
from napari_adaptels.annotate._finding.patch import FRAMING, Patch, Picture
from napari_adaptels.annotate._finding.prompt import Click, Prompt, Trail
from napari_adaptels.annotate.regions import Region

rng = np.random.default_rng(0)
_FEWEST_PIXELS = 20


class Question(NamedTuple):
    patch: Patch
    prompt: Prompt
    truth: Region  # Empty if the object is not in this slice.


class Stage:
    """A scene, and those of its sections that a user might click."""

    def __init__(self, slices):
        self.targets = []
        while len(self.targets) < 2:
            self.scene = scene(rng, slices)
            count = self.scene.truth.max() + 1
            areas = np.array([np.bincount(t.ravel(), minlength=count) for t in self.scene.truth])
            areas[:, 0] = 0
            least = (
                max(_FEWEST_PIXELS, 0.12 * np.percentile(areas[areas > 0], 80)) if count > 1 else 1
            )
            self.targets = np.argwhere((areas >= least) & (areas >= 0.45 * areas.max(axis=0)))
        chances = areas[*self.targets.T] ** 0.6
        self.chances = chances / chances.sum()
        self.pictures = [Picture(values, np.ones(2)) for values in self.scene.values]
        self.boxes = [ndimage.find_objects(truth, count) for truth in self.scene.truth]

    def pick(self):
        return self.targets[rng.choice(len(self.targets), p=self.chances)].tolist()

    def section(self, z, label):
        box = self.boxes[z][label - 1]
        return Region(box, self.scene.truth[z][box] == label) if box else Region.empty((0, 0))

    @cached_property
    def examples(self):
        picked = {label: z for z, label in (self.pick() for _ in range(7))}
        return {n: Look.of(self.pictures[z], self.section(z, n)) for n, z in picked.items()}

    def look(self, label, stages):
        """Of some other objects; now and then of quite different ones, or only their size."""
        luck = rng.random()
        others = [look for other, look in self.examples.items() if other != label]
        if luck < 0.03:
            stranger = stages[rng.integers(len(stages))]
            if stranger.scene.values.shape[-1] == self.scene.values.shape[-1]:
                others = list(stranger.examples.values())
        if luck > 0.72 or not others:
            return None
        look = Look.usual([others[i] for i in rng.permutation(len(others))[: rng.integers(1, 8)]])
        return Look.sized(look.radius) if luck > 0.66 else look


def depths(region):
    return ndimage.distance_transform_edt(np.pad(region.mask, 1))[1:-1, 1:-1]


def deep_point(region, depth):
    """Some people hit the very middle."""
    weights = (depth.ravel() / depth.max()) ** rng.choice([2, 6, 200], p=[0.2, 0.3, 0.5])
    index = weights.cumsum().searchsorted(rng.random() * weights.sum())
    return tuple(np.add(divmod(index, depth.shape[1]), corner_of(region.box)).tolist())


def framing(picture, box, slack):
    patch = Patch.around(picture, box)
    centre = patch.centre + rng.normal(0, 0.25 * slack * patch.side, 2)
    centre = centre.clip(0, np.subtract(picture.values.shape[:2], 1))
    return Patch.at(picture, centre, patch.side * np.exp(rng.normal(0, slack)))


def answer(patch, odds):
    return Region(patch.box, patch.to_pixels(odds) > 0).trimmed()


def iou(first, second):
    shared = np.count_nonzero(first.within(second.box).mask & second.mask)
    return shared / max(first.mask.sum() + second.mask.sum() - shared, 1)


def first_click(picture, truth, look):
    point = deep_point(truth, depths(truth))
    prompt, patch = Prompt((Click(point, True),), look), framing(picture, truth.box, 0.14)
    luck, length = rng.random(), max(truth.mask.shape)
    if luck < 0.5:
        side = FRAMING * length * 2 ** rng.uniform(-1.6, 1.7)
        if look is not None and rng.random() < 0.7:
            side = FRAMING * look.length * 2 ** rng.uniform(-1.1, 1.1)
        patch = Patch.at(picture, point, side)
        found = answer(patch, (yield Question(patch, prompt._replace(is_framed=False), truth)))
        if rng.random() < (0.8 if iou(found, truth) < 0.3 else 0.5):
            return None
        patch = framing(picture, found.box, 0.04)
    elif luck < 0.62:
        outline = np.argwhere(depths(truth) == 1) + corner_of(truth.box)
        edge = outline[rng.integers(len(outline))] + rng.normal(0, 0.025 * length, 2)
        prompt = prompt._replace(edge=tuple(edge))
        if rng.random() < 0.6:
            side = 2.3 * FRAMING * np.linalg.norm(edge - point) * 2 ** rng.uniform(-0.3, 0.8)
            patch, prompt = Patch.at(picture, point, side), prompt._replace(is_framed=False)
    return answer(patch, (yield Question(patch, prompt, truth))), prompt._replace(edge=None)


def damaged(stage, z, truth):
    """As another program might have left it: fused, cut short, too large or too small."""
    length, labels = max(truth.mask.shape), stage.scene.truth[z]
    box = widened(truth.box, [length] * 2, labels.shape)
    mask, grid = truth.within(box).mask, np.indices(labels[box].shape, sparse=True)
    inner = np.argwhere(mask)
    at = inner[rng.integers(len(inner))] + rng.normal(0, 0.15 * length, 2)
    disc = np.hypot(grid[0] - at[0], grid[1] - at[1]) < rng.uniform(0.2, 0.7) * length
    beside = np.unique(labels[box][ndimage.binary_dilation(mask, iterations=2) & ~mask])
    luck = rng.random()
    if luck < 0.35 and beside[1:].size:
        mask = mask | np.isin(labels[box], rng.choice(beside[1:], rng.choice([1, 1, 2, 4])))
    elif luck < 0.6:
        mask = mask & ~disc
    elif luck < 0.8:
        mask = mask | disc
    else:
        mask = np.roll(mask, np.rint(rng.normal(0, 0.15 * length, 2)).astype(int), (0, 1))
    return Region(box, mask).trimmed()


def roughened(truth, picture):
    """Drawn in a hurry."""
    length = max(truth.mask.shape)
    box, mask = truth.within(widened(truth.box, [length // 3] * 2, picture.values.shape[:2]))
    field = ndimage.gaussian_filter(rng.normal(size=mask.shape), length / 7)
    inward = depths(Region(box, mask)) - ndimage.distance_transform_edt(~mask)
    moves = rng.normal(0, 0.13) + rng.uniform(0, 0.25) * field / field.std()
    rough = Region(box, inward + moves * inward.max() > 0).trimmed()
    return rough if rough.mask.any() else truth


def corrections(picture, truth, found, prompt, patience):
    while found.mask.any() and rng.random() < patience * min(1.4 - iou(found, truth) ** 2, 1):
        box = enclosing([found.box, truth.box])
        has, wanted = found.within(box).mask, truth.within(box).mask
        errors = [Region(box, has & ~wanted), Region(box, wanted & ~has)]
        deep = [depths(error) for error in errors]
        worth = np.array([each.sum() for each in deep]) ** 3
        if iou(found, truth) > 0.93:
            return
        inside = bool(rng.random() * worth.sum() < worth[1])
        clicks = (*prompt.clicks, Click(deep_point(errors[inside], deep[inside]), inside))
        prompt = Prompt(clicks, prompt.look, found)
        patch = framing(picture, enclosing([found.box, Region.empty(clicks[-1].point).box]), 0.08)
        if rng.random() < 0.06:  # Of a long object, only the part at the click is looked at.
            patch = Patch.at(picture, clicks[-1].point, patch.side * rng.uniform(0.45, 0.8))
        found, patience = answer(patch, (yield Question(patch, prompt, truth))), 0.86


def clicking(stage, stages):
    z, label = stage.pick()
    picture, truth, look = stage.pictures[z], stage.section(z, label), stage.look(label, stages)
    if (luck := rng.random()) < 0.05:
        rough = roughened(truth, picture)
        yield Question(framing(picture, rough.box, 0.05), Prompt((), look, rough), truth)
    elif luck < 0.14:
        yield from corrections(picture, truth, damaged(stage, z, truth), Prompt((), look), 3)
    elif first := (yield from first_click(picture, truth, look)):
        yield from corrections(picture, truth, *first, 0.85)


def following(stage, stages):
    z, label = stage.pick()
    slices, start = len(stage.pictures), z
    last = stage.section(z, label)
    if rng.random() < 0.3:
        shifted = ndimage.shift(last.mask, rng.normal(0, 0.05 * len(last.mask), 2), order=0)
        last = Region(last.box, shifted).trimmed() if shifted.any() else last
    look, way = Look.of(stage.pictures[z], last), 1 if rng.random() * (slices - 1) > z else -1
    depth = stage.scene.depth * np.exp(rng.normal(0, 0.2)) * (rng.random() < 0.5)
    if stage.scene.depth > 8 * look.radius:  # A long tube may have been followed for a while.
        start -= way * rng.integers(12)
    while 0 <= (z := z + way) < slices:
        gap, picture, truth = stage.scene.gap, stage.pictures[z], stage.section(z, label)
        trail = Trail(stage.pictures[z - way], gap, abs(z - start) * gap, depth)
        if rng.random() < 0.25:  # So that errors do not add up from slice to slice.
            last = roughened(last, picture)
        patch = framing(picture, last.box, 0.05)
        patch = Patch.at(picture, patch.centre, max(patch.side * 1.1, 1.2 * look.length))
        is_there = truth.mask.sum() > max(0.04 * np.pi * look.radius**2, 4)
        truth = truth if is_there else Region.empty((0, 0))
        found = answer(patch, (yield Question(patch, Prompt((), look, last, trail=trail), truth)))
        if rng.random() < (0.04 if is_there else 0.15) and found.mask.any():
            prompt = Prompt((), stage.look(label, stages))
            yield from corrections(picture, truth, found, prompt, 3)
        if not is_there:
            return
        last = found if iou(found, truth) > 0.3 else truth


def lessons():
    """Endless. The scenes are renewed all the time, so none is learned by heart."""
    flat, deep = [Stage(1) for _ in range(150)], [Stage(8) for _ in range(50)]
    while True:
        is_following = rng.random() < 0.2
        stages = deep if is_following or rng.random() < 0.2 else flat
        if rng.random() < (1 / 30 if stages is deep else 1 / 16):
            stages[rng.integers(len(stages))] = Stage(len(stages[0].pictures))
        yield (following if is_following else clicking)(stages[rng.integers(len(stages))], stages)
