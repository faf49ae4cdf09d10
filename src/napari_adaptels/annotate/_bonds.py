"""How firmly neighbouring pieces belong to one object."""

import numpy as np
from scipy import sparse

from ._pieces import lengths, rows_of, with_weights


def likeness(
    colours: np.ndarray, sizes: np.ndarray, one: np.ndarray, other: np.ndarray
) -> np.ndarray:
    """Per piece, in deviations: how far its colour lies towards that of `one` from that of `other`.

    Both are weights per piece. Where the two hardly differ, it stays near 0.
    """
    first, second = (weights @ colours / (weights.sum() + 1e-9) for weights in (one, other))
    along = (colours - (first + second) / 2) @ (first - second)
    deviation = np.sqrt(np.cov(along, aweights=sizes, bias=True)) + 1e-9
    clarity = min(float((first - second) @ (first - second)) / deviation, 1)
    return np.asarray(clarity * (along / deviation).clip(-2.5, 2.5))


def bonds_between(
    contacts: sparse.csr_array, colours: np.ndarray, contrast: float, weakness: np.ndarray
) -> sparse.csr_array:
    """Shared areas, weakened by so much per usual contrast, and by each piece's own weakness."""
    rows, columns = rows_of(contacts), contacts.indices
    contrasts = lengths(colours, rows, columns)
    contrasts = (contrasts / (contrasts.sum() / max(rows.size, 1) + 1e-6)).clip(max=6)
    exponent = contrast * contrasts + (weakness[rows] + weakness[columns]) / 2
    return with_weights(contacts, contacts.data * np.exp(-exponent, dtype=float))
