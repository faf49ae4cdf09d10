"""The table of methods. It says all that differs between them, and no other module does."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from .._image.features import Features
from .._settings import FOR_FEATURES, MethodName, Settings
from .._util.workers import Workers
from .coarsening import Facts
from .growth import Growth
from .search import adaptels_by_count, grow_adaptels, plan_smoothly
from .snic import plan_snic, snic_on_grid
from .tree.building import build_tree
from .tree.cuts import AdaptelTree


class Segmentation(Protocol):
    """Segments that are not painted yet."""

    @property
    def count(self) -> int: ...

    def paint(self, workers: Workers) -> np.ndarray: ...


@dataclass(frozen=True)
class Method:
    title: str
    run: Callable[[Features, Settings, Workers], Segmentation]
    # The setting that makes it coarser. If it is automatic, it is filled in before `run`.
    scale: Literal["threshold", "segment_size"]
    settings: tuple[str, ...]  # The fields of Settings that it reads, beside those for features.
    # How it streams: from the facts of an image to a plan. None if it cannot.
    plan: Callable[[Facts, Settings, Workers], Growth] | None = None
    in_memory: tuple[str, ...] = ()  # Settings with which it cannot stream after all.
    # For a method that builds all scales at once, so that a slider need only cut.
    build: Callable[[Features, Settings, Workers], AdaptelTree] | None = None
    meets_count: bool = False  # Whether it promises `n_segments`, so that a miss gets a warning.
    extra_bytes: int = 0  # Per pixel, beyond what growing adaptels takes.
    function: str = ""  # Its own public function, if it has one beside `segment`.

    def relevant(self, settings: Settings) -> Settings:
        """With the settings of other methods at their defaults."""
        return settings.only("method", *FOR_FEATURES, *self.settings)


def _run_adaptels(features: Features, settings: Settings, workers: Workers) -> Segmentation:
    if settings.n_segments is not None:
        return adaptels_by_count(features, settings.n_segments, settings, workers)
    assert settings.threshold is not None
    return grow_adaptels(features, settings.threshold, settings, workers)


def _plan_adaptels(facts: Facts, settings: Settings, workers: Workers) -> Growth:
    assert settings.threshold is not None
    return plan_smoothly(facts, settings.threshold, settings, workers)


def _run_tree(features: Features, settings: Settings, workers: Workers) -> Segmentation:
    tree = build_tree(features, settings, workers)
    return tree.level(settings.threshold, n_segments=settings.n_segments)


METHODS: dict[MethodName, Method] = {
    "adaptels": Method(
        "Adaptels",
        _run_adaptels,
        scale="threshold",
        settings=("threshold", "n_segments", "connectivity", "energy", "coarsen"),
        plan=_plan_adaptels,
        in_memory=("n_segments",),
        meets_count=True,
        function="adaptels",
    ),
    "snic": Method(
        "SNIC",
        snic_on_grid,
        scale="segment_size",
        settings=("n_segments", "segment_size", "compactness", "coarsen"),
        plan=plan_snic,
        function="snic",
    ),
    "tree": Method(
        "Adaptel tree",
        _run_tree,
        scale="threshold",
        settings=("threshold", "n_segments", "leaf_threshold", "coarsen"),
        build=build_tree,
        meets_count=True,
        extra_bytes=8,
        function="adaptel_tree",
    ),
}


def scale_caption(settings: Settings) -> str:
    if settings.n_segments:
        return f"{settings.n_segments:,} segments"
    if METHODS[settings.method].scale == "segment_size":
        return f"size {settings.segment_size:g}" if settings.segment_size else "the usual size"
    return f"T {settings.threshold:g}" if settings.threshold else "the automatic T"


def caption_of(settings: Settings) -> str:
    return f"{METHODS[settings.method].title} at {scale_caption(settings)}"
