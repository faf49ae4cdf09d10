"""Whether a palette makes a picture, or only colours a measurement."""

from typing import Any

import numpy as np

_RAMP_STEP = 12  # Of 255. Fiji's Fire and Spectrum move by up to 8 from entry to entry.


def is_ramp(palette: np.ndarray) -> bool:
    """A look-up table changes little between entries; the colours of a picture jump."""
    steps = np.abs(np.diff(palette[:, :3].astype(int), axis=0)).max(axis=1)
    used = np.trim_zeros(steps, "b")  # Short palettes are padded.
    return used.size > 0 and np.quantile(used, 0.75) <= _RAMP_STEP


def apply_palette(indices: Any, palette: np.ndarray) -> Any:
    """Colours on a new last axis, or plain grey values if all the colours are grey."""
    if (palette[:, :3] == palette[:, :1]).all():
        palette = palette[:, 0]
    if isinstance(indices, np.ndarray):
        return palette.take(indices, axis=0, mode="clip")
    return indices.map_blocks(
        lambda block: palette.take(block, axis=0, mode="clip"),
        dtype=palette.dtype,
        chunks=indices.chunks + tuple((n,) for n in palette.shape[1:]),
        new_axis=list(range(indices.ndim, indices.ndim + palette.ndim - 1)),
    )
