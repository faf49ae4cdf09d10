"""An image as every method sees it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._grid.boxes import Box
from .._grid.lattice import Lattice, lattice_of
from .._kernels.pixels import BLANK, UNIT
from .layout import Layout

LINEAR = 100 * UNIT  # From the middle of the range. Values beyond it are outliers, and softened.
_RIM = 9  # A square of this side takes in an outlier's blurred edge.


@dataclass(frozen=True, eq=False)
class Features:
    layout: Layout
    values: np.ndarray  # int16 (cells, channels) on the lattice.
    valid: np.ndarray | None  # The lattice's shape; None if every pixel counts.
    rgb: bool
    noise: float  # Before smoothing, in units of T.
    sigma: float
    # In the lattice's shape, if there are any. Each gets labels of its own.
    fill: np.ndarray | None = None  # Constant areas outside the picture's range.
    specks: np.ndarray | None = None  # Hot and dead pixels. Their values are their neighbours'.
    fill_pixels: int = 0  # Before hot pixels of the same value were healed.
    has_outliers: bool = False  # Things far brighter or darker than the picture.
    is_rooted: bool = False  # Whether photon noise has been evened out.
    probe: Features | None = None  # Of a large image, or of a part: what is measured instead.
    whole: Lattice | None = None  # Of such a probe: that of its image.
    # What `halving.py` has made of these very values. `replace` does not copy it.
    halves: dict[tuple[int, ...], Any] = field(default_factory=dict, init=False, repr=False)

    @property
    def lattice(self) -> Lattice:
        return self.layout.lattice

    @cached_property
    def valid_pixels(self) -> int:
        return self.lattice.pixels if self.valid is None else int(np.count_nonzero(self.valid))

    @property
    def sound_pixels(self) -> int:
        """Neither masked nor fill."""
        return self.valid_pixels - self.fill_pixels

    def flat(self, value: int, dtype: type) -> np.ndarray:
        """A flat array with `value` on valid pixels, and 0 on walls and masked ones."""
        array: np.ndarray = np.zeros(self.lattice.cells, dtype)
        if self.valid is None:
            self.lattice.view(array)[...] = value
        else:
            np.multiply(self.valid, dtype(value), out=self.lattice.view(array))
        return array

    def boxes_as_frames(self, boxes: list[Box]) -> Features:
        """A copy of boxes of one shape, each as frames of its own, with the same scaling."""
        return Features.stacked([self] * len(boxes), boxes)

    @staticmethod
    def stacked(images: list[Features], boxes: list[Box] | None = None) -> Features:
        """Images that were scaled alike, or a box of each, as frames of one."""
        pairs = list(zip(images, boxes or [()] * len(images), strict=True))
        parts = [image.lattice.view(image.values)[box] for image, box in pairs]
        frames, *shape, channels = parts[0].shape
        lattice = lattice_of((frames * len(parts), *shape), images[0].lattice.spacing)
        values = np.zeros((lattice.cells, channels), np.int16)
        np.concatenate(parts, out=lattice.view(values))
        masks: dict[str, Any] = {
            name: np.concatenate([image.masks[name][box] for image, box in pairs])
            for name in images[0].masks
        }
        layout = Layout(lattice.shape, lattice)
        return replace(
            images[0], layout=layout, values=values, probe=None, whole=None, fill_pixels=0, **masks
        )

    @property
    def masks(self) -> dict[str, np.ndarray]:
        """The fields that have a flag per pixel, and so are cropped along."""
        named = {"valid": self.valid, "fill": self.fill, "specks": self.specks}
        return {name: mask for name, mask in named.items() if mask is not None}

    @property
    def sound(self) -> np.ndarray | None:
        """Valid, and no fill. None if every pixel is."""
        if self.fill is None:
            return self.valid
        return ~self.fill if self.valid is None else self.valid & ~self.fill

    def without_specks(self) -> Features:
        """For a result with a set count, which they would use up."""
        return self if self.specks is None else replace(self, specks=None)

    def sound_part(self) -> Features:
        """What is measured for the automatic T: any probe, with fill and outliers masked."""
        part = (self.probe or self).without_specks()
        if part.fill is None and not part.has_outliers:
            return part
        values, valid = part.values.copy(), part.sound
        pixels = part.lattice.view(values)
        if part.has_outliers:
            from scipy.ndimage import minimum_filter

            is_near = ((pixels > 50 * UNIT - LINEAR) & (pixels < 50 * UNIT + LINEAR)).all(axis=-1)
            is_near = minimum_filter(is_near, (1, 1, _RIM, _RIM))
            valid = is_near if valid is None else is_near & valid
        assert valid is not None
        pixels[~valid] = BLANK
        return replace(part, values=values, valid=valid, fill=None)

    def as_image(self) -> np.ndarray:
        """A view in the shape of the labels, with channels last."""
        return self.lattice.view(self.values).reshape(*self.layout.shape, -1)
