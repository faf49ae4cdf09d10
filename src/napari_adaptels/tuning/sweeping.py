"""The sweep as a plain function, and its table and picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._image.input import ChannelAxis, Input
from .._image.several import as_list, per_image, spacings
from .._methods.running import load_features
from .._methods.search import automatic_threshold
from .._methods.table import METHODS
from .._settings import MethodName, Settings
from .._util.checks import check_number
from .._util.workers import Progress, Workers
from ..io.paths import AnyPath, atomic, check_ending
from .pictures import Backdrop, contact_sheet
from .trials import Trial, check_truth, rounded, run_trials, sweep_rows

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Sweep:
    """The result of :func:`sweep`.

    Attributes
    ----------
    trials : list of Trial
        Row by row, from fine to coarse.
    """

    trials: list[Trial]
    _backdrop: Backdrop

    def table(self, per_image: bool = False) -> pd.DataFrame:
        """One row per trial, or per trial and `image`. Settings that a method ignores are NaN."""
        import pandas as pd

        if per_image:
            return pd.DataFrame(
                {"image": number, **_settings_row(trial.settings), **asdict(scores)}
                for trial in self.trials
                for number, scores in enumerate(trial.image_scores)
            )
        return pd.DataFrame(map(_table_row, self.trials))

    def picture(self) -> Figure:
        """The contact sheet, as a Matplotlib figure. Of a stack it shows the middle plane."""
        return contact_sheet(self.trials, self._backdrop)

    def save(self, path: AnyPath) -> None:
        """Write the table as .csv, or the picture as .png, .pdf or .svg."""
        suffix = check_ending(path, (".csv", ".png", ".pdf", ".svg"), "a sweep")
        with atomic(path) as draft:
            if suffix == ".csv":
                self.table().to_csv(draft, index=False)
            else:
                self.picture().savefig(draft)


def _settings_row(settings: Settings) -> dict[str, Any]:
    read, names = METHODS[settings.method].settings, ("threshold", "segment_size", "compactness")
    values = {name: getattr(settings, name) if name in read else np.nan for name in names}
    return {"method": settings.method, **values}


def _table_row(trial: Trial) -> dict[str, Any]:
    return {
        **_settings_row(trial.settings),
        "count": trial.count,
        **dict(zip(("size_p10", "size_median", "size_p90"), trial.size_quantiles, strict=True)),
        "explained_variation": trial.explained_variation,
        **(asdict(trial.scores) if trial.scores else {}),
    }


def thresholds_around(threshold: float, count: int = 4, step: float = 2) -> list[float]:
    """The threshold itself, and others by a constant factor; one more above it than below."""
    powers = np.arange(count) - (count - 1) // 2
    return [rounded(threshold * step ** float(power)) if power else threshold for power in powers]


def sweep(
    image: ArrayLike,
    thresholds: Sequence[float] | None = None,
    *,
    methods: Sequence[MethodName] = ("adaptels", "tree", "snic"),
    compactness: float | Sequence[float] = 10,
    truth: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    rgb: bool | None = None,
    spacing: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Sweep:
    """Segment an image at several scales with each method, at equal counts.

    Parameters
    ----------
    image : array_like, or a list of them
        As for :func:`~napari_adaptels.adaptels`, and so are the keywords not listed here.
        The first sets the scales and is pictured, and all are scored.
    thresholds : sequence of float, optional
        The T of Adaptels in each column; the other methods match their counts. By default, a
        half, one, two and four times the automatic T.
    methods : sequence of {"adaptels", "tree", "snic"}
    compactness : float or sequence of float
        SNIC gets a row for each.
    truth : array of int, or a list with one for each image, optional
        A complete true segmentation, for the scores of :func:`~napari_adaptels.metrics.evaluate`.

    Examples
    --------
    >>> from skimage import data
    >>> sweep(data.coins(), [20, 40], methods=["adaptels", "snic"]).table().method.tolist()
    ['adaptels', 'adaptels', 'snic', 'snic']
    """
    base, team = fixed_settings(settings), Workers.checked(workers, progress)
    rows = sweep_rows(base, methods, np.atleast_1d(compactness).tolist())
    given, *more = inputs = inputs_of(image, channel_axis, rgb, spacing, mask)
    if more and truth is None:
        raise ValueError("Further images are only scored, so each needs a truth.")
    features, *others = loaded = [load_features(each, base, team.during(0, 0)) for each in inputs]
    if thresholds is None:
        thresholds = thresholds_around(automatic_threshold(features, base, team.during(0, 0)))
    columns = sorted({check_number("thresholds", value) for value in np.ravel(thresholds).tolist()})
    if not columns or not rows:
        raise ValueError("thresholds and compactness must each hold at least one number.")
    truths = [] if truth is None else per_image("truth", truth, len(inputs), may_be_shared=False)
    truths = [check_truth("truth", *pair) for pair in zip(truths, loaded, strict=False)]
    scored = list(zip(others, truths[1:], strict=True))
    trials = list(run_trials(features, rows, columns, next(iter(truths), None), team, scored))
    middle = tuple(length // 2 for length in features.layout.shape[:-2])
    return Sweep(trials, Backdrop.of(features, middle, given.spacing[-2:]))


def inputs_of(
    images: Any, channel_axis: ChannelAxis, rgb: bool | None, spacing: Any, mask: Any
) -> list[Input]:
    count = len(listed := as_list(images))
    rows = zip(listed, spacings(spacing, count), per_image("mask", mask, count), strict=True)
    return [Input.of(image, channel_axis, rgb, sizes, valid) for image, sizes, valid in rows]


def fixed_settings(keywords: dict[str, Any]) -> Settings:
    """The settings that stay as they are while the scale varies."""
    if varied := keywords.keys() & {"method", "threshold", "n_segments", "segment_size"}:
        raise TypeError(f"{varied.pop()} is what tuning varies, so it cannot be given.")
    return Settings(**keywords)
