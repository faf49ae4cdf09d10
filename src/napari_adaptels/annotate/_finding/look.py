"""What objects are like: their size and shape, and their colour from the outside to the middle."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..._kernels.pixels import UNIT
from ..regions import Region
from .parts import length_of, radius_of
from .patch import SIDE, Patch, Picture

# Between the bands of an object, as depths below its outline over the greatest depth.
_BAND_EDGES = np.array([-1.5, -0.8, -0.45, -0.2, 0, 0.2, 0.45, 0.75])
BANDS = len(_BAND_EDGES)
_FAINTEST = 0.05 * UNIT  # A lower contrast is not stretched further.
_BELL = np.exp(-((np.linspace(-1, 1, SIDE, dtype=np.float32) / 0.7) ** 2))
_MIDDLE = np.outer(_BELL, _BELL).ravel() / _BELL.sum() ** 2


class Tones(NamedTuple):
    """Any number of channels as two, stretched to the contrast in the middle of a patch."""

    mean: np.ndarray
    axes: np.ndarray

    @classmethod
    def of(cls, patch: Patch) -> Tones:
        colours = patch.colours.reshape(-1, SIDE * SIDE)
        mean = colours @ _MIDDLE
        offsets, axes = colours - mean[:, None], np.eye(2, len(mean), dtype=np.float32)
        if len(mean) > 1:
            axes = np.linalg.eigh((offsets * _MIDDLE) @ offsets.T)[1].T[:-3:-1]
            axes *= np.sign(axes[[0, 1], abs(axes).argmax(axis=1)])[:, None]  # Bright stays bright.
        return cls(mean, axes / (abs(axes[0] @ offsets) @ _MIDDLE + _FAINTEST))

    def apply(self, colours: np.ndarray) -> np.ndarray:
        """Softened, so that a dim object beside a bright one still shows."""
        flat = self.axes @ (colours.reshape(len(colours), -1) - self.mean[:, None])
        return np.asarray((flat / np.sqrt(1 + abs(flat) / 2)).reshape(2, *colours.shape[1:]))


class Look(NamedTuple):
    length: float  # The longer side of its box.
    radius: float  # Of a disc of its area.
    slimness: float = 0.0  # The log of that radius over its greatest depth.
    variety: float = 0.0  # Among several: the deviation of the log of the radius.
    colours: np.ndarray | None = None  # (channels, BANDS). None if only the size is known.
    edge: np.ndarray | None = None  # (2, BANDS): its own tone and roughness.
    generosity: float = 0.0  # Log odds by which it was drawn wider than the network would.

    @classmethod
    def of(cls, picture: Picture, section: Region) -> Look:
        """Of a section in the smallest box."""
        patch = Patch.around(picture, section.box)
        shares = patch.shares(section)
        inside = shares >= min(0.5, shares.max())
        inside[[0, -1]] = inside[:, [0, -1]] = False
        depth = ndimage.distance_transform_edt
        depths = np.where(inside, depth(inside) - 0.5, 0.5 - depth(~inside))
        deepest = max(depths.max(), 0.5)
        bands = _BAND_EDGES.searchsorted(depths.ravel() / deepest)
        tone = Tones.of(patch).apply(patch.colours)[0]
        rough = 3 * abs(tone - ndimage.uniform_filter(tone, 5))
        counts = np.bincount(bands, minlength=BANDS + 1)[1:]
        filled = np.flatnonzero(counts) if counts.any() else np.zeros(1, int)
        means = [
            np.interp(range(BANDS), filled, sums[1:][filled] / counts[filled].clip(min=1))
            for values in (tone, rough, *patch.colours)
            for sums in [np.bincount(bands, values.ravel(), BANDS + 1)]
        ]
        radius = radius_of(section, picture.spacing)
        slimness = math.log(radius / (deepest * patch.side / SIDE))
        length = length_of(section, picture.spacing)
        return cls(length, radius, slimness, 0.0, np.array(means[2:]), np.array(means[:2]))

    @classmethod
    def sized(cls, radius: float) -> Look:
        return cls(2.2 * radius, radius)

    @classmethod
    def usual(cls, looks: Sequence[Look]) -> Look:
        """Medians, so that one odd example does no harm."""
        lengths, radii, slimness, _, colours, edges, generosity = zip(*looks, strict=True)
        logs = np.log(radii)
        # A few examples say little about how much objects vary.
        variety = math.sqrt((logs.var() * logs.size + 0.4**2) / logs.size)
        return cls(
            float(np.median(lengths)),
            float(np.median(radii)),
            float(np.median(slimness)),
            variety,
            np.median(colours, axis=0),
            np.median(edges, axis=0),
            float(np.median(generosity)) * logs.size / (logs.size + 1),
        )
