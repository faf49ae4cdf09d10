"""A U-Net on arrays of (planes, height, width, channels)."""

from functools import cache
from importlib.resources import files

import numpy as np

from .._kernels.jit import frozen
from .._kernels.lanes import LANES
from .._kernels.layers import convolved
from .._util import interrupts


@cache
def stored_weights(package: str) -> dict[str, np.ndarray]:
    with (files(package) / "weights.npz").open("rb") as stream, np.load(stream) as stored:
        return {name: stored[name].astype(np.float32) for name in stored.files}


class UNet:
    """Its layers are those in a package's `weights.npz` whose names have a prefix."""

    def __init__(self, package: str, levels: int, prefix: str = "") -> None:
        self._package, self._levels, self._prefix = package, levels, prefix

    @interrupts.held_back()  # Once, which is quicker than for each layer.
    def run(self, x: np.ndarray, advice: np.ndarray | None = None) -> list[np.ndarray]:
        """What each level holds in the end, the finest first."""
        skips = []
        for level in range(self._levels):
            x = self._convolved(f"down{level}", x, 2 if level else 1, advice)
            x = self._convolved(f"again{level}", x, 1)
            skips.append(x)
        for level in reversed(range(self._levels - 1)):
            x = add_doubled(skips[level], self.dense(f"lift{level}", x))
            skips[level] = x = self._convolved(f"up{level}", x, 1, advice)
        return skips

    def advice(self, facts: np.ndarray) -> np.ndarray:
        """What holds for a whole plane, as the layers take it."""
        return rectified(self.dense("advice", rectified(self.dense("facts", facts))))

    def dense(self, layer: str, x: np.ndarray) -> np.ndarray:
        matrix, bias = self.layer(layer)
        return mixed(x, matrix, bias) if x.ndim == 4 else np.asarray(x @ matrix + bias)

    def layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Its matrix and its bias."""
        rows = stored_weights(self._package)[self._prefix + name]
        return rows[:-1], rows[-1]

    def _convolved(
        self, layer: str, x: np.ndarray, step: int, advice: np.ndarray | None = None
    ) -> np.ndarray:
        matrix, bias = self.layer(layer)
        if advice is not None:
            bias = bias + self.dense(f"{layer}_advice", advice)
        return convolved(frozen(x), frozen(matrix), frozen(bias), 3, step, 0.0)


def mixed(x: np.ndarray, matrix: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """`x @ matrix + bias`, on this thread alone."""
    outputs = bias.size
    if outputs < LANES:
        matrix, bias = np.tile(matrix, LANES)[:, :LANES], np.resize(bias, LANES)
    return convolved(frozen(x), frozen(matrix), frozen(bias), 1, 1, -np.inf)[..., :outputs]


def rectified(x: np.ndarray) -> np.ndarray:
    return np.maximum(x, 0, out=x)


def add_doubled(fine: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """In place: each coarse cell is added to two by two fine ones."""
    planes, height, width, channels = coarse.shape
    fine.reshape(planes, height, 2, -1)[...] += coarse.repeat(2, axis=2).reshape(
        planes, height, 1, 2 * width * channels
    )
    return fine
