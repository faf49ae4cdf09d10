"""The covariogram of run-length encoded components: their overlap with shifted copies."""

import numpy as np

from .jit import kernel


@kernel
def count_uncovered_pixels(
    starts: np.ndarray,
    stops: np.ndarray,
    indptr: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Set `counts[i, j]` to the pixels of component `i` outside its copy shifted by `offsets[j]`.

    Component `i` has the runs `indptr[i]:indptr[i + 1]`, in increasing order. `starts`, `stops`
    (exclusive) and `offsets` are flat indices in an array so padded that no shift wraps around.
    """
    for component in range(indptr.size - 1):
        first = indptr[component]
        end = indptr[component + 1]
        size = 0
        for run in range(first, end):
            size += stops[run] - starts[run]
        for index in range(offsets.size):
            offset = offsets[index]
            overlap = 0
            run = first
            shifted_run = first
            while run < end and shifted_run < end:
                stop = stops[run]
                shifted_stop = stops[shifted_run] + offset
                start = max(starts[run], starts[shifted_run] + offset)
                overlap += max(min(stop, shifted_stop) - start, 0)
                run += stop <= shifted_stop
                shifted_run += shifted_stop <= stop
            counts[component, index] = size - overlap
