"""A sweep's measures against T, and the way between that T and each method's own scale."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from .._methods.table import METHODS
from .._settings import Settings
from .trials import Trial, rounded

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ALWAYS: dict[str, Callable[[Trial], float]] = {
    "Segments": attrgetter("count"),
    "Segment size (10–90%)": lambda trial: trial.size_quantiles[1],
    "Image variation kept": attrgetter("explained_variation"),
}
_WITH_TRUTH: dict[str, Callable[[Trial], float]] = {
    "Pixels that leak (CUSE)": attrgetter("scores.cuse"),
    "Lines on true edges (precision)": attrgetter("scores.precision"),
    "True edges found (recall)": attrgetter("scores.recall"),
    "Both in one (F)": attrgetter("scores.f_measure"),
}


def measures(trials: Sequence[Trial]) -> dict[str, Callable[[Trial], float]]:
    return _ALWAYS | _WITH_TRUTH if trials[0].scores else _ALWAYS


def draw_plots(figure: Figure, trials: Sequence[Trial], ink: str) -> list[Axes]:
    """Two cells abreast on a Matplotlib figure: the legend, then the plots."""
    shown = measures(trials)
    spare, *plots = figure.subplots(len(shown) // 2 + 1, 2).flat
    ticks = sorted({trial.column for trial in trials})
    ticks = ticks[:: len(ticks) // 5 + 1]
    for number, (axes, (title, measure)) in enumerate(zip(plots, shown.items(), strict=True)):
        for row in dict.fromkeys(trial.row for trial in trials):
            own = [trial for trial in trials if trial.row == row]
            columns = [trial.column for trial in own]
            label = row.replace(", ", ",\n")
            (line,) = axes.plot(columns, list(map(measure, own)), ".-", lw=1.2, label=label)
            if number == 1:
                low, _, high = np.transpose([trial.size_quantiles for trial in own])
                axes.fill_between(columns, low, high, color=line.get_color(), alpha=0.15, lw=0)
        is_logarithmic = number < 2 and all(trial.count for trial in trials)
        axes.set(xscale="log", yscale="log" if is_logarithmic else "linear", facecolor="none")
        axes.set_title(title, color=ink, size=8, pad=3)
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
        if is_logarithmic:
            bottom, top = axes.get_ylim()
            levels = [float(f"{level:.1g}") for level in np.geomspace(bottom, top, 7)[1::2]]
            axes.set_yticks(levels, [f"{level:g}" for level in levels])
        axes.tick_params(colors=ink, labelsize=7, length=2, pad=1)
        axes.spines[:].set_color(ink)
        axes.spines[["top", "right"]].set_visible(False)
    spare.set_axis_off()
    spare.legend(
        *plots[0].get_legend_handles_labels(),
        title="Against the T of Adaptels",
        title_fontsize=7,
        fontsize=7,
        labelcolor=ink,
        frameon=False,
        loc="center",
    ).get_title().set_color(ink)
    return plots


def _scale_name(settings: Settings) -> str:
    return METHODS[settings.method].scale


def _row_for(trials: Sequence[Trial], settings: Settings) -> list[Trial]:
    """The trials of the row that is most like the settings."""
    nearest = min(
        trials,
        key=lambda trial: (
            trial.settings.method != settings.method,
            abs(trial.settings.compactness - settings.compactness),
        ),
    )
    return [trial for trial in trials if trial.row == nearest.row]


def _logarithms(row: list[Trial]) -> np.ndarray:
    """The row's columns, and its own scales."""
    name = _scale_name(row[0].settings)
    return np.log([(trial.column, getattr(trial.settings, name)) for trial in row]).T


def settings_at(trials: Sequence[Trial], current: Settings, column: float) -> Settings:
    """The settings between two trials, with the current method if the sweep has it."""
    row = _row_for(trials, current)
    scale = np.exp(np.interp(np.log(column), *_logarithms(row)))
    changes: dict[str, Any] = {_scale_name(row[0].settings): rounded(scale)}
    return replace(row[0].settings, **changes)


def column_of(trials: Sequence[Trial], current: Settings) -> float | None:
    """Where the settings lie among the columns; None if the sweep does not cover them."""
    row, scale = _row_for(trials, current), getattr(current, _scale_name(current))
    if scale is None or row[0].settings.method != current.method:
        return None
    columns, scales = _logarithms(row)
    column = np.exp(np.interp(np.log(scale), scales, columns, left=np.nan, right=np.nan))
    return None if np.isnan(column) else float(column)
