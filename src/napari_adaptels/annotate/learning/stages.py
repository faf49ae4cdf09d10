"""How the stages of a prediction are run, and where they leave their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..._grid.boxes import Box
from ..._grid.tiles import Grid, Place
from ..._util.workers import Workers


class Shelf(Protocol):
    """A store, or memory."""

    def scratch_array(self, name: str, **options: Any) -> Any: ...
    def save(self, stage: str, name: object, arrays: Sequence[np.ndarray] = ()) -> None: ...
    def load(self, stage: str, name: object) -> list[np.ndarray]: ...


class Memory:
    def __init__(self) -> None:
        self._saved: dict[object, list[np.ndarray]] = {}

    def scratch_array(self, name: str, **options: Any) -> np.ndarray:
        return np.zeros(options["shape"], options["dtype"])

    def save(self, stage: str, name: object, arrays: Sequence[np.ndarray] = ()) -> None:
        self._saved[stage, name] = list(arrays)

    def load(self, stage: str, name: object) -> list[np.ndarray]:
        return self._saved[stage, name]


@dataclass(frozen=True)
class Stages:
    """In memory. Each runs a task for every place of a grid, between two fractions of the work."""

    workers: Workers
    shelf: Shelf = field(default_factory=Memory)

    @property
    def is_in_memory(self) -> bool:
        return isinstance(self.shelf, Memory)

    def run(self, name: str, task: Callable[[Place], None], grid: Grid, *share: float) -> None:
        self.workers.during(*share).map(task, list(grid))

    def run_sharing(
        self, name: str, task: Callable[[Workers, Place], None], grid: Grid, *share: float
    ) -> None:
        """For tasks that can use threads themselves, which they get if they are few."""
        workers, count = self.workers.during(*share), len(grid)
        if count >= 4 * workers.threads or (count > 1 and grid.shape[1] == 1):
            self.run(name, partial(task, Workers(1)), grid, *share)
            return
        for done, place in enumerate(grid):
            task(workers.during(done / count, (done + 1) / count), place)


@dataclass(frozen=True)
class Painter:
    """Gives the labels of any box of its grid, which covers the lattice."""

    grid: Grid
    paint: Callable[[Box, Workers], np.ndarray]
    highest: int
    start: float  # The fraction of the work that is done by now.

    def in_memory(self, stages: Stages) -> np.ndarray:
        labels = np.empty(self.grid.shape, np.uint32)

        def paint(workers: Workers, place: Place) -> None:
            box = self.grid.box(place)
            labels[box] = self.paint(box, workers)

        stages.run_sharing("labels", paint, self.grid, self.start, 1)
        return labels
