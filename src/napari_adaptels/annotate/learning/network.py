"""The network that finds the rest. It was fitted to learn from examples by linear regression.

A first U-Net gives each two by two cells some traits. Regressions on those of the examples make
four guesses, from which a second U-Net tells what is inside an object, and how deep.
`training/train_few_shot_network.py` fits it on synthetic images alone, and writes `weights.npz`.
"""

from typing import NamedTuple

import numpy as np

from ..._util.workers import Workers
from .._unet import UNet, add_doubled, mixed, rectified, stored_weights
from .seeing import amounts_of, halved, maps_of, palette_of, roles_of, with_marks_around

_FIRST, _SECOND = UNet(__package__, 3, "first_"), UNet(__package__, 3, "second_")
_MULTIPLE = 8  # Of a plane's sides.
_AT_ONCE = 2**14  # Cells, so that the layers stay in the cache.


class Sheets(NamedTuple):
    """Squares of cells with teaching in them: (sheets, height, width), and channels for `cells`."""

    cells: np.ndarray
    inside: np.ndarray
    depths: np.ndarray
    background: np.ndarray

    @classmethod
    def joined(cls, parts: list[Sheets]) -> Sheets:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Taught(NamedTuple):
    palette: np.ndarray
    guesses: tuple[np.ndarray, np.ndarray]  # From traits to the second U-Net: a matrix and a bias.
    advice: np.ndarray

    @classmethod
    def by(cls, sheets: Sheets, workers: Workers) -> Taught:
        cells, inside, depths, background = (each.astype(np.float32) for each in sheets)
        roles = with_marks_around(roles_of(inside, background))
        palette, amounts = palette_of(cells, roles), amounts_of(roles)
        parts = workers.map(lambda part: _traits(cells[part] @ palette)[1], _batches(inside.shape))
        traits = np.pad(np.concatenate(parts), [*[(0, 0)] * 3, (0, 1)], constant_values=1)
        moments = np.stack(
            [_products(role, traits) for role in np.moveaxis(roles / amounts, -1, 0)]
        )
        means, shares = moments[:, -1], stored_weights(__package__)["shares"]
        deep = np.einsum("syx,syxt->t", halved(depths), traits) / amounts[0]
        wanted = np.repeat([means[0], deep], 2, axis=0)
        normal = np.tensordot(shares[:, :-1], moments, 1) + shares[:, -1, None, None] * np.eye(
            len(moments[0])
        )
        slopes = np.linalg.solve(normal, (wanted * shares[:, :1])[..., None])[..., 0]
        matrix, bias = _SECOND.layer("guesses")
        matrix = (4 * slopes.T @ matrix).astype(np.float32)
        return cls(palette, (matrix[:-1], matrix[-1] + bias), _SECOND.advice(means.ravel()))

    def odds(self, tones: np.ndarray, workers: Workers) -> np.ndarray:
        """For (planes, height, width, 3): the log odds of being inside, and those of the depth."""
        _, height, width, _ = tones.shape
        odds = np.empty((2, *tones.shape[:3]), np.float32)
        more = (0, 0), (0, -height % _MULTIPLE), (0, -width % _MULTIPLE), (0, 0)

        def run(part: slice) -> None:
            fine, traits = _traits(np.pad(tones[part], more, "reflect"))
            x = _SECOND.dense("traits", fine)
            x += mixed(traits, *self.guesses)
            x = _SECOND.dense("odds", _SECOND.run(rectified(x), self.advice)[0])
            planes, rows, columns, _ = x.shape
            x = x.reshape(planes, rows, columns, 2, 2, 2).transpose(3, 0, 1, 4, 2, 5)
            odds[:, part] = x.reshape(2, planes, 2 * rows, 2 * columns)[..., :height, :width]

        workers.map(run, _batches(tones.shape))
        return odds


def _products(weights: np.ndarray, traits: np.ndarray) -> np.ndarray:
    """Of each two traits, summed. Row by row, which is too little for BLAS to wake its threads."""
    rows = weights.any(axis=-1)
    return np.asarray(((weights[rows, :, None] * traits[rows]).mT @ traits[rows]).sum(axis=0))


def _batches(shape: tuple[int, ...]) -> list[slice]:
    step = max(_AT_ONCE // (shape[1] * shape[2]), 1)
    return [slice(start, start + step) for start in range(0, shape[0], step)]


def _traits(tones: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    planes, height, width, _ = tones.shape
    x = maps_of(tones).reshape(planes, height // 2, 2, width // 2, -1).swapaxes(2, 3)
    fine, coarse, _ = _FIRST.run(x.reshape(planes, height // 2, width // 2, -1))
    return fine, rectified(add_doubled(_FIRST.dense("fine", fine), _FIRST.dense("coarse", coarse)))
