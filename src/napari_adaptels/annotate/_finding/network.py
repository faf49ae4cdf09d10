"""A small U-Net that says which cells of a patch belong to the object.

`training/train_interactive_network.py` fits it on synthetic images alone, and writes `weights.npz`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._unet import UNet, rectified
from .patch import SIDE, Patch
from .prompt import MAPS, Prompt, encode

_NET = UNet(__package__, 4)


class Verdict(NamedTuple):
    patch: Patch
    odds: np.ndarray  # Per cell: the log odds that it is inside, if the object is in this slice.
    quality: float  # The IoU that it expects.
    presence: float  # The chance that the object is in this slice.


def judge(patches: Sequence[Patch], prompt: Prompt) -> list[Verdict]:
    wider = prompt.look.generosity if prompt.look else 0
    answers = [(patch, *run(*encode(patch, prompt))) for patch in patches]
    return [Verdict(patch, odds + wider, *scores) for patch, odds, *scores in answers]


def run(maps: np.ndarray, facts: np.ndarray) -> tuple[np.ndarray, float, float]:
    half = SIDE // 2
    # Two by two cells become channels, which is a quarter of the work.
    x = maps.reshape(MAPS, half, 2, half, 2).transpose(1, 3, 0, 2, 4).reshape(1, half, half, -1)
    fine, *coarse = _NET.run(x, _NET.advice(facts))
    odds = _NET.dense("odds", fine).reshape(half, half, 2, 2).swapaxes(1, 2).reshape(SIDE, SIDE)
    summary = np.concatenate([level.mean(axis=(0, 1, 2)) for level in coarse])
    scores = _NET.dense("scores", rectified(_NET.dense("summary", summary)))
    quality, presence = expit(scores).tolist()
    return odds, quality, presence
