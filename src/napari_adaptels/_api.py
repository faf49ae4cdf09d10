"""The public segmentation functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ._image.input import ChannelAxis, Input
from ._image.preparing import prepare
from ._methods.running import check_fits_in_memory, load_features, memory_needed, segment_in_memory
from ._methods.search import automatic_threshold
from ._methods.snic import snic_from_seeds
from ._methods.tree.building import build_tree
from ._methods.tree.cuts import AdaptelTree
from ._settings import Energy, Model, Settings
from ._util.memory import TooLarge, fits
from ._util.workers import Progress, Workers

if TYPE_CHECKING:
    from ._blockwise.store import Out


def adaptels(
    image: ArrayLike,
    threshold: float | None = None,
    *,
    n_segments: int | None = None,
    connectivity: int | None = None,
    energy: Energy = "path",
    coarsen: int | None = None,
    channel_axis: ChannelAxis = "auto",
    rgb: bool | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    sigma: float | None = None,
    model: Model | None = None,
    value_range: ArrayLike | None = None,
    channel_weights: ArrayLike | None = None,
    per_slice: bool = False,
    out: Out | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """Scale-adaptive superpixels: small where the image is busy, large where it is calm.

    Parameters
    ----------
    image : array_like
        Two or more spatial axes and perhaps one of channels, of any real dtype. Axes before the
        last three spatial ones are taken one by one. A dask or zarr array is loaded, if it fits
        in memory, unless `out` is given.
    threshold : float, optional
        T, the most that an adaptel may cost. Higher gives larger segments. By default,
        :func:`suggest_threshold`.
    n_segments : int, optional
        The number of segments in the whole image, in place of `threshold`. If the image or the
        mask does not allow it, the nearest number comes with a warning.
    connectivity : int, optional
        The neighbours that growth reaches, from 1 (faces) to the number of spatial axes (corners
        too). By default 2 in 2D and 1 in 3D.
    energy : {"path", "region"}
        What T bounds: the summed colour distance along the path from the seed, or over all the
        adaptel's pixels, as the paper prints it.
    coarsen : int, optional
        How often the image is halved before growth. Boundaries are then refined to every pixel,
        which is several times as fast, and smoother. 0 grows every pixel, as the paper does. By
        default up to 2, by the size of the segments and by what halving would lose.
    channel_axis : "auto", int, str or None
        A str is one of an xarray's `dims`. "auto" takes an axis with a name such as "c" or
        "channel", or else an unnamed last axis of 3 or 4 entries, if there are two more.
    rgb : bool, optional
        Whether the channels are sRGB(A), and so compared in CIELAB. By default, yes for a last
        channel axis of 3 or 4 entries.
    spacing : sequence of float, optional
        The pixel size along each spatial axis, in any one unit.
    mask : array_like, optional
        Segment only where this is true. It has the image's spatial shape.
    sigma : float, optional
        Gaussian smoothing first, in pixels of the finest axis. 0 is off; by default it follows
        the measured noise.
    model : {"laplace", "gaussian", "poisson"}, optional
        What a colour difference d costs: d, as in the paper; d² / 2; or d after photon noise has
        been evened out between dim and bright areas. sRGB is evened out already. By default
        "laplace", or "poisson" for fluorescence of a very wide range, without `value_range`.
    value_range : (low, high), or one such pair per channel, optional
        The intensities that count as 0 and 100, or for sRGB as black and white. By default they
        are measured; give them to make one T mean the same in every file.
    channel_weights : sequence of float, optional
        How much each channel counts; only the ratios matter, and 0 leaves a channel out.
        Weighted channels are not taken for sRGB.
    per_slice : bool
        Segment each plane alone. Scaling, smoothing and T are the same for all.
    out : path or zarr store, optional
        Work block by block in little memory, and write the same labels here, as OME-Zarr with a
        pyramid. Blocks run on the current `distributed.Client`, if there is one. A call that
        was stopped resumes when it is repeated. `n_segments` still needs the image in memory.
    workers : int, optional
        The number of threads; by default, the cores available. It never changes the labels.
    progress : callable, optional
        Called on the calling thread with the fraction done, from 0 to 1. It cancels by raising.

    Returns
    -------
    labels : ndarray of uint32
        Of the image's spatial shape, numbered 1..K. Each label is one face-connected piece.
        0 marks pixels that are masked or not finite. With `out`, a zarr array: the finest level,
        of uint64 if K needs that.

    Raises
    ------
    MemoryError
        Before it starts, if the work would not fit in memory.
    FileExistsError
        If `out` holds anything but an unfinished run of this very call.

    References
    ----------
    R. Achanta, P. Márquez-Neila, P. Fua and S. Süsstrunk, "Scale-Adaptive Superpixels", 2018.

    Examples
    --------
    >>> from skimage import data
    >>> int(adaptels(data.astronaut(), n_segments=500).max())
    500
    """
    settings = Settings(
        threshold=threshold,
        n_segments=n_segments,
        connectivity=connectivity,
        energy=energy,
        coarsen=coarsen,
        sigma=sigma,
        model=model,
        value_range=value_range,
        channel_weights=channel_weights,
        per_slice=per_slice,
    )
    given = Input.of(image, channel_axis, rgb, spacing, mask)
    return _segment(given, settings, out, Workers.checked(workers, progress))


def suggest_threshold(
    image: ArrayLike,
    *,
    connectivity: int | None = None,
    energy: Energy = "path",
    coarsen: int | None = None,
    channel_axis: ChannelAxis = "auto",
    rgb: bool | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    sigma: float | None = None,
    model: Model | None = None,
    value_range: ArrayLike | None = None,
    channel_weights: ArrayLike | None = None,
    per_slice: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> float:
    """The T that :func:`adaptels` uses when given none, with the same keywords but `out`.

    It aims at 400 pixels per segment in 2D and 2,000 in 3D, and is at least 10. Small images,
    and busy 2D ones, are cut finer.

    Examples
    --------
    >>> suggest_threshold(np.zeros((64, 64)))
    10.0
    """
    settings = Settings(
        connectivity=connectivity,
        energy=energy,
        coarsen=coarsen,
        sigma=sigma,
        model=model,
        value_range=value_range,
        channel_weights=channel_weights,
        per_slice=per_slice,
    )
    given = Input.of(image, channel_axis, rgb, spacing, mask)
    team = Workers.checked(workers, progress)
    if not fits(2 * memory_needed(given, settings)):
        from ._blockwise.job import threshold_of

        return threshold_of(given, settings, team)
    return automatic_threshold(load_features(given, settings, team), settings, team.during(1, 1))


def snic(
    image: ArrayLike,
    n_segments: int | None = None,
    *,
    compactness: float = 10,
    seeds: ArrayLike | None = None,
    coarsen: int | None = None,
    channel_axis: ChannelAxis = "auto",
    rgb: bool | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    sigma: float | None = None,
    model: Model | None = None,
    value_range: ArrayLike | None = None,
    channel_weights: ArrayLike | None = None,
    per_slice: bool = False,
    out: Out | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """Superpixels of even size, by Simple Non-Iterative Clustering.

    The image, the other keywords and the result are as for :func:`adaptels`.

    Parameters
    ----------
    n_segments : int, optional
        The number of segments in the whole image; the nearest regular grid is used. By default,
        one per 400 pixels in 2D and per 2,000 in 3D.
    compactness : float
        The colour difference that weighs as much as one grid step. Higher gives squarer segments.
    seeds : (n, ndim) array_like, optional
        Pixel indices to grow from, in place of `n_segments`. Labels follow their order; repeated
        and masked seeds are skipped, and a mask island without a seed is one more segment.
        They grow at full size, whatever `coarsen` is.

    References
    ----------
    R. Achanta and S. Süsstrunk, "Superpixels and Polygons using Simple Non-Iterative
    Clustering", CVPR 2017.

    Examples
    --------
    >>> from skimage import data
    >>> int(snic(data.astronaut(), 400).max())
    400
    """
    if seeds is not None and n_segments is not None:
        raise ValueError("Give n_segments or seeds, not both.")
    settings = Settings(
        "snic",
        n_segments=n_segments,
        compactness=compactness,
        coarsen=coarsen,
        sigma=sigma,
        model=model,
        value_range=value_range,
        channel_weights=channel_weights,
        per_slice=per_slice,
    )
    given = Input.of(image, channel_axis, rgb, spacing, mask)
    team = Workers.checked(workers, progress)
    if seeds is None:
        return _segment(given, settings, out, team)
    try:
        check_fits_in_memory(given, settings)
    except TooLarge as error:
        raise TooLarge(error.problem, f"For less, leave out seeds. {error.cure}") from None

    def compute(team: Workers) -> np.ndarray:
        features = prepare(given, settings, team.during(0, 0.1))
        segments = snic_from_seeds(features, seeds, compactness, team.during(0.1, 0.97))
        return segments.paint(team.during(0.97, 1))

    if out is None:
        return compute(team)
    from ._blockwise.job import store_labels

    return store_labels(compute, given, out, settings, team)[0]


def adaptel_tree(
    image: ArrayLike,
    leaf_threshold: float | None = None,
    *,
    coarsen: int | None = None,
    channel_axis: ChannelAxis = "auto",
    rgb: bool | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    sigma: float | None = None,
    model: Model | None = None,
    value_range: ArrayLike | None = None,
    channel_weights: ArrayLike | None = None,
    per_slice: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> AdaptelTree:
    """Every scale at once: fine adaptels, merged into a tree whose cuts are nested.

    This is an extension of ours, not part of the Adaptels paper. The image and the keywords are
    as for :func:`adaptels`. There is no `out`, because the tree is built in memory.

    Parameters
    ----------
    leaf_threshold : float, optional
        The T of the finest level. By default, a fraction of :func:`suggest_threshold`.

    Examples
    --------
    >>> from skimage import data
    >>> tree = adaptel_tree(data.astronaut())
    >>> [int(tree.cut(n_segments=count).max()) for count in (10, 1000)]
    [10, 1000]
    """
    settings = Settings(
        "tree",
        leaf_threshold=leaf_threshold,
        coarsen=coarsen,
        sigma=sigma,
        model=model,
        value_range=value_range,
        channel_weights=channel_weights,
        per_slice=per_slice,
    )
    team = Workers.checked(workers, progress)
    given = Input.of(image, channel_axis, rgb, spacing, mask)
    features = load_features(given, settings, team.during(0, 0.05))
    return build_tree(features, settings, team.during(0.05, 1))


def segment(
    image: ArrayLike,
    settings: Settings,
    *,
    channel_axis: ChannelAxis = "auto",
    rgb: bool | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    out: Out | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Any:
    """Labels by any method, from settings that were saved, fitted or made.

    The image, the keywords and the result are as for :func:`adaptels`.

    Parameters
    ----------
    settings : Settings
        As :func:`io.read_settings` and :func:`tuning.fit` give them.

    Examples
    --------
    >>> from skimage import data
    >>> int(segment(data.astronaut(), Settings("tree", n_segments=50)).max())
    50
    """
    if not isinstance(settings, Settings):
        raise TypeError(
            f"settings must be Settings, not {settings!r}. io.read_settings reads them from a file."
        )
    given = Input.of(image, channel_axis, rgb, spacing, mask)
    return _segment(given, settings, out, Workers.checked(workers, progress))


def _segment(image: Input, settings: Settings, out: Out | None, workers: Workers) -> Any:
    if out is None:
        return segment_in_memory(image, settings, workers)
    from ._blockwise.job import segment_to_store

    return segment_to_store(image, out, settings, workers)[0]
