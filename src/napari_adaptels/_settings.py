"""The settings of a segmentation, as the functions, the widgets and files share them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, get_args

from ._util.checks import check_choice, check_count, check_number, check_numbers

MethodName = Literal["adaptels", "snic", "tree"]
Energy = Literal["path", "region"]
Model = Literal["laplace", "gaussian", "poisson"]

FOR_FEATURES = ("sigma", "model", "value_range", "channel_weights", "per_slice")
FOR_TREE = (*FOR_FEATURES, "leaf_threshold", "coarsen")


def _check_weights(name: str, value: object) -> tuple[float, ...]:
    weights = check_numbers(name, value)
    if weights.ndim != 1 or (weights < 0).any() or not weights.any():
        raise ValueError(f"{name} must be a number from 0 per channel, not all 0, not {value!r}.")
    return tuple(weights.tolist())


def _check_ranges(name: str, value: object) -> tuple[tuple[float, float], ...]:
    ranges = check_numbers(name, value)
    if ranges.ndim not in (1, 2) or ranges.shape[-1] != 2 or (ranges.T[0] >= ranges.T[1]).any():
        raise ValueError(
            f"{name} must be (low, high) with low < high, or one such pair per channel, "
            f"not {value!r}."
        )
    return tuple((low, high) for low, high in ranges.reshape(-1, 2).tolist())


_OPTIONAL_CHECKS: dict[str, Callable[[str, object], object]] = {
    "threshold": check_number,
    "n_segments": check_count,
    "segment_size": check_number,
    "connectivity": check_count,
    "leaf_threshold": check_number,
    "coarsen": partial(check_count, zero=True),
    "sigma": partial(check_number, zero=True),
    "value_range": _check_ranges,
    "channel_weights": _check_weights,
}


@dataclass(frozen=True)
class Settings:
    """What the user chooses, apart from facts of one image such as its axes and spacing.

    `method` is "adaptels", "snic" or "tree", and the other fields are the keywords of their
    functions. None means automatic. A method ignores the settings of the others.
    """

    method: MethodName = "adaptels"
    threshold: float | None = None
    n_segments: int | None = None
    segment_size: float | None = None  # SNIC's pixels per segment, unless n_segments is given.
    compactness: float = 10.0
    connectivity: int | None = None
    energy: Energy = "path"
    leaf_threshold: float | None = None
    sigma: float | None = None
    model: Model | None = None
    value_range: Any = None  # Stored as a tuple of (low, high) pairs.
    channel_weights: Any = None  # Stored as a tuple.
    per_slice: bool = False
    coarsen: int | None = None

    def __post_init__(self) -> None:
        if self.threshold is not None and self.n_segments is not None:
            raise ValueError("Give threshold or n_segments, not both.")
        check_choice("method", self.method, get_args(MethodName))
        check_choice("energy", self.energy, get_args(Energy))
        if self.model is not None:
            check_choice("model", self.model, get_args(Model))
        check_choice("per_slice", self.per_slice, (False, True))
        check_number("compactness", self.compactness, zero=True)
        for name, check in _OPTIONAL_CHECKS.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check(name, value))

    @property
    def for_tree(self) -> tuple[object, ...]:
        """A key under which a tree can be kept."""
        return self.for_features, self.leaf_threshold, self.coarsen

    @property
    def for_features(self) -> Settings:
        """Only what preparing an image depends on: a key under which features can be kept."""
        return self.only(*FOR_FEATURES)

    def only(self, *names: str) -> Settings:
        """With all other settings at their defaults."""
        return Settings(**{name: getattr(self, name) for name in names})
