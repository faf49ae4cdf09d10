"""What the network is shown: the cells in colours that set the objects off, and the teaching."""

from functools import cache

import numpy as np
from scipy import ndimage

from .cells import resampled_by

MAPS = 4
ROLES = ("inside", "around", "background", "anywhere")
_FEW = 20
_MARKS = 0.4  # Of the examples' surroundings: what marks may weigh. See `rest.py rejections`.
_NEARBY = 7  # Blocks of four by four cells, over which contrast is evened out.
_FAINTEST = 0.02  # Of the image's range. A lower contrast is not stretched further.


def halved(planes: np.ndarray) -> np.ndarray:
    """Means over two by two cells of (planes, height, width, ...)."""
    rows = planes[:, ::2] + planes[:, 1::2]
    return np.asarray((rows[:, :, ::2] + rows[:, :, 1::2]) / 4)


def roles_of(inside: np.ndarray, background: np.ndarray) -> np.ndarray:
    """From shares of cells: how much each two by two of them has of each of `ROLES`."""
    inside = halved(inside)
    around = ndimage.maximum_filter(inside, (1, 3, 3)) * (1 - inside)
    return np.stack([inside, around, halved(background), np.ones_like(inside)], axis=-1)


def with_marks_around(roles: np.ndarray) -> np.ndarray:
    """Marks as more of the examples' surroundings, which is what the network sets objects off from.

    In their own role, marks on whole objects of another kind make it find more of that kind.
    """
    inside, around, marked, anywhere = np.moveaxis(roles, -1, 0)
    weight = min(_MARKS * around.sum() / (marked.sum() + 1e-6), 1)
    return np.stack([inside, np.maximum(around, weight * marked), 0 * marked, anywhere], axis=-1)


def amounts_of(roles: np.ndarray) -> np.ndarray:
    """What each role's sums are divided by. A little of one counts less, and background only
    counts as much as the examples once there is as much of it."""
    amounts = roles.sum(axis=(0, 1, 2)) + _FEW
    amounts[2] += amounts[0] - _FEW
    return np.asarray(amounts)


def palette_of(cells: np.ndarray, roles: np.ndarray) -> np.ndarray:
    """A matrix from channels and grain to two tones and grain. In the first, objects are bright."""
    channels = cells.shape[-1] - 1
    colours = halved(cells[..., :-1]).reshape(-1, channels).astype(float)
    weights = roles.reshape(-1, len(ROLES))[:, :2].T ** 2
    inside, around = np.einsum("rn,nc->rc", weights, colours) / (
        weights.sum(axis=1, keepdims=True) + 1e-9
    )
    colours -= colours.mean(axis=0)
    spread = np.einsum("na,nb->ab", colours, colours) / len(colours)
    first = np.linalg.solve(
        spread + (0.3 * spread.trace() + 1e-9) * np.eye(channels), inside - around
    )
    first = first / length if (length := np.linalg.norm(first)) else np.eye(channels)[0]
    palette = np.zeros((channels + 1, 3), np.float32)
    palette[:-1, 0], palette[-1, 2] = first, 1
    if channels > 1:
        across = np.eye(channels) - np.outer(first, first)
        second = np.linalg.eigh(across @ spread @ across)[1][:, -1]
        palette[:-1, 1] = second * np.sign(second[abs(second).argmax()])
    return palette


def maps_of(tones: np.ndarray) -> np.ndarray:
    """(planes, height, width, MAPS). Height and width are multiples of four."""
    tone, tint, grain = np.moveaxis(tones, -1, 0)
    offset = tone - _nearby(tone)
    gain = 1 / (_nearby(abs(offset)) + np.float32(_FAINTEST))
    maps = np.stack([offset * gain, 4 * tone, (tint - _nearby(tint)) * gain, 2 * grain * gain], -1)
    return np.asarray(maps / np.sqrt(1 + abs(maps) / 2))


def _nearby(planes: np.ndarray) -> np.ndarray:
    means = ndimage.uniform_filter(halved(halved(planes)), (1, _NEARBY, _NEARBY))
    for axis in (2, 1):
        means = resampled_by(means, axis, *_smoothly_quadrupled(means.shape[axis]))
    return np.asarray(means)


@cache
def _smoothly_quadrupled(length: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts and weights that repeat each value four times, and average over five."""
    matrix = ndimage.uniform_filter1d(np.eye(length, dtype=np.float32).repeat(4, axis=0), 5, axis=0)
    starts = ((np.arange(4 * length) - 2) // 4).clip(0, length - 2)
    return starts, np.take_along_axis(matrix, starts[:, None] + [0, 1], axis=1)
