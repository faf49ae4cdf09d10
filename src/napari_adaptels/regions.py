"""Measurements of each segment, and of which segments touch."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._image.labels import Codebook, check_labels
from ._image.measures import measure_labels
from ._util.checks import check_spacing
from ._util.lazy import Array
from ._util.memory import check_fits
from ._util.workers import Workers

if TYPE_CHECKING:
    from pandas import DataFrame
    from scipy.sparse import coo_array, csr_array

_MOST_ROWS = 2**24  # Above this, and above the number of pixels, CSR's row index is a waste.


def region_table(
    labels: ArrayLike | Array,
    image: ArrayLike | Array | None = None,
    *,
    spacing: Sequence[float] | None = None,
    channel_axis: int | Literal["auto"] | None = "auto",
    channel_names: Sequence[str] | None = None,
    stains: bool = False,
) -> DataFrame:
    """Measure the size, position and intensity of every segment.

    Parameters
    ----------
    labels : array of int or bool
        Any label image, with any number of axes. 0 is background. A dask or zarr array, here or
        as `image`, is read piece by piece.
    image : array, optional
        Intensities, in the shape of `labels`, with or without an axis of channels.
    spacing : sequence of float, optional
        Pixel size per axis of `labels`. Sizes and positions are in its unit.
    channel_axis : int, None or "auto"
        The image's axis of channels. "auto" is the last, if it has more axes than `labels`.
    channel_names : sequence of str, optional
        One name per channel, to replace its index in the column names: ``intensity_mean-DAPI``.
    stains : bool
        Of an RGB image, also give ``haematoxylin_mean``, ``eosin_mean``, ``dab_mean`` and their
        ``_std``, as optical densities.

    Returns
    -------
    pandas.DataFrame
        One row per label present, in increasing order, with scikit-image's column names:
        ``label``, ``num_pixels``, ``area`` (volume in 3D), ``centroid-0``, ..., ``bbox-0``, ...
        (all starts, then all stops). With an image, also ``intensity_mean`` and
        ``intensity_std`` of its finite values, with ``-0``, ``-1``, ... for channels.

    Examples
    --------
    >>> table = region_table([[1, 1, 4]], [[10, 20, 7]], spacing=(2, 0.5))
    >>> table[["label", "area", "centroid-1", "intensity_mean"]]
       label  area  centroid-1  intensity_mean
    0      1   2.0        0.25            15.0
    1      4   1.0        1.00             7.0
    """
    import pandas as pd

    measures = measure_labels(labels, image, spacing, channel_axis, stains, Workers.checked(None))
    count, width = measures.rows.size, len(measures.columns(measures.rows[:0]))
    check_fits(3 * 8 * count * width, f"A table of {count:,} labels", "io.write_table streams it.")
    channel_count = 1 if measures.channels is None else measures.channels
    names = () if channel_names is None else tuple(channel_names)
    if isinstance(channel_names, str) or len(names) not in (0, channel_count):
        raise ValueError(
            f"channel_names is {channel_names!r}; expected a sequence of {channel_count} names, "
            "one per channel."
        )
    return pd.DataFrame(name_channel_columns(measures.columns(measures.rows), names))


def name_channel_columns[Column](
    columns: Mapping[str, Column], channel_names: Sequence[str]
) -> dict[str, Column]:
    """Return `columns` with each `intensity_<statistic>-<index>` key ending in the channel's name.

    A repeated name keeps the index too, as in `intensity_mean-GFP-1`. Keys are unchanged unless
    `channel_names` has one entry per channel.
    """
    channel_count = sum(key.startswith("intensity_mean-") for key in columns)
    if len(channel_names) != channel_count:
        return dict(columns)
    suffixes = [str(name).strip() or str(index) for index, name in enumerate(channel_names)]
    while len(set(suffixes)) < channel_count:
        suffixes = [
            f"{suffix}-{index}" if suffixes.count(suffix) > 1 else suffix
            for index, suffix in enumerate(suffixes)
        ]

    def rename_column(key: str) -> str:
        match = re.fullmatch(r"(intensity_\w+)-(\d+)", key)
        return f"{match[1]}-{suffixes[int(match[2])]}" if match else key

    return {rename_column(key): column for key, column in columns.items()}


def region_graph(
    labels: ArrayLike, *, spacing: Sequence[float] | None = None
) -> csr_array | coo_array:
    """Find which segments touch, and the size of the boundary between them.

    Parameters
    ----------
    labels : array of int or bool
        A label image without negative values, with any number of axes. 0 is background.
    spacing : sequence of float, optional
        Pixel size per axis. Boundaries are then lengths (2D) or areas (3D) in its unit.

    Returns
    -------
    scipy.sparse.csr_array
        Symmetric, with ``labels.max() + 1`` rows. ``graph[a, b]`` is the total size of the pixel
        faces between labels `a` and `b`. Row 0 and the diagonal are empty. It is a `coo_array`,
        which stores nothing per row, if the highest label exceeds both 2**24 and the number of
        pixels.

    Examples
    --------
    >>> region_graph([[1, 2], [1, 2]]).toarray()
    array([[0., 0., 0.],
           [0., 0., 2.],
           [0., 2., 0.]])
    """
    from scipy.sparse import coo_array

    from ._kernels.contacts import contacts

    labels = check_labels(labels)
    sizes = check_spacing(spacing, labels.ndim)
    codebook = Codebook.of(labels)
    lowest, highest = int(codebook.values[0]), int(codebook.values[-1])
    if lowest < 0 or highest >= 2**63 - 1:
        raise ValueError(
            f"labels must be from 0 to 2**63 - 2 to index a matrix, not {lowest} to {highest}. "
            "Renumber them, for example with np.unique(labels, return_inverse=True)."
        )

    face_sizes = [math.prod(sizes[:axis] + sizes[axis + 1 :]) * 1.0 for axis in range(len(sizes))]
    first, second, shared = contacts(codebook.encode(labels), face_sizes)
    pairs = codebook.values[np.stack([first, second])]
    is_edge = pairs.all(axis=0)
    pairs, shared = pairs[:, is_edge], shared[is_edge]
    # Each pair is listed at most twice, once per order, so both halves get the very same sum.
    rows, columns = np.hstack([pairs, pairs[::-1]])
    graph = coo_array((np.tile(shared, 2), (rows, columns)), shape=(highest + 1, highest + 1))
    if highest <= max(_MOST_ROWS, labels.size):
        return graph.tocsr()
    graph.sum_duplicates()
    return graph
