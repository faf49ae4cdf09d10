"""Fit the object tool's network on synthetic scenes, and write its weights into the package.

python training/train_interactive_network.py [--steps N] [--output FILE] [--checkpoint FILE]
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from simulated_prompts import lessons
from torch import nn
from torch.nn import functional
from unet import UNet, fit

from napari_adaptels.annotate._finding import network
from napari_adaptels.annotate._finding.patch import SIDE
from napari_adaptels.annotate._finding.prompt import FACTS, MAPS, encode

WIDTHS, ADVICE, BATCH = (32, 48, 64, 64), 48, 32
WEIGHTS = Path(network.__file__).with_name("weights.npz")


class Network(UNet):
    """`network.run`, for a batch."""

    def __init__(self):
        super().__init__(
            4 * MAPS,
            WIDTHS,
            ADVICE,
            facts=nn.Linear(FACTS, 2 * ADVICE),
            advice=nn.Linear(2 * ADVICE, ADVICE),
            odds=nn.Conv2d(WIDTHS[0], 4, 1),
            summary=nn.Linear(sum(WIDTHS[1:]), ADVICE),
            scores=nn.Linear(ADVICE, 2),
        )

    def forward(self, maps, facts):
        layers = self.layers
        fine, *coarse = super().forward(functional.pixel_unshuffle(maps, 2), self.advice(facts))
        summary = torch.cat([level.mean((2, 3)) for level in coarse], 1)
        odds = functional.pixel_shuffle(layers["odds"](fine), 2)[:, 0]
        return odds.float(), layers["scores"](layers["summary"](summary).relu()).float()


def within(patch):
    shape = np.array(patch.picture.values.shape[:2])[:, None]
    places = patch.centre[:, None] + (np.arange(SIDE) - (SIDE - 1) / 2) * patch.side / SIDE
    return np.outer(*((places > -1) & (places < shape)))


def batch_of(questions):
    """Maps, facts, the truth per cell, the cells within the image, and the truth's whole area."""
    rows = []
    for patch, prompt, truth in questions:
        area = truth.mask.sum() * (SIDE / patch.side) ** 2
        rows.append((*encode(patch, prompt), patch.shares(truth), within(patch), area))
    return [torch.from_numpy(np.array(column, np.float32)) for column in zip(*rows, strict=True)]


def losses(odds, scores, truth, within, area):
    def total(cells):
        return (cells * within).sum((1, 2))

    def iou(found, true_area):
        shared = total(found * truth)
        return shared / (total(found) + true_area - shared + 1)

    entropy = functional.binary_cross_entropy_with_logits
    present, reached = (area > 0).float(), iou(odds > 0, area).clip(max=1)
    per_cell = total(entropy(odds, truth, reduction="none")) / (total(truth) + 300)
    outline = 0.7 * per_cell + 1 - iou(odds.sigmoid(), total(truth))
    quality = entropy(scores[:, 0], reached, reduction="none")
    loss = (present * (outline + quality)).mean() + 0.7 * entropy(scores[:, 1], present)
    return loss, float(reached.sum() / present.sum())


def next_question(source, lesson=None, odds=None):
    while True:
        with suppress(StopIteration):
            if lesson is not None:
                return lesson, lesson.send(odds)
        lesson, odds = next(source), None


def rounds(model):
    """The simulated user goes on from what the network has just answered."""
    source = lessons()
    running = [next_question(source) for _ in range(BATCH)]
    while True:
        maps, facts, *truth = batch_of([question for _, question in running])
        with torch.autocast("cpu", torch.bfloat16):
            odds, scores = model(maps, facts)
        yield losses(odds, scores, *truth)
        pairs = zip(running, odds.detach().numpy(), strict=True)
        running = [next_question(source, lesson, answer) for (lesson, _), answer in pairs]


if __name__ == "__main__":
    fit(Network, rounds, WEIGHTS, 32_000, __doc__)
