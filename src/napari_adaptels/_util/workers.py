"""Threads and progress for the kernels, which release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache
from itertools import count
from numbers import Integral

from . import interrupts
from .shutdown import raise_if_aborted

Progress = Callable[[float], object]
_MOST_AHEAD = 3


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool per process id, since a forked child inherits no threads. They start on demand."""
    return ThreadPoolExecutor(max_workers=256, thread_name_prefix="adaptels-pool")


def release_threads() -> None:
    """Let the pool's threads end once they are idle. Later work starts new ones."""
    _pool.cache_clear()


@dataclass(frozen=True)
class Workers:
    """A number of threads, and the stretch of the caller's progress that their work fills."""

    threads: int
    progress: Progress | None = None
    start: float = 0.0
    stop: float = 1.0

    @classmethod
    def checked(cls, workers: int | None, progress: Progress | None = None) -> Workers:
        """From the public keywords."""
        if workers is not None and not isinstance(workers, Integral):
            raise TypeError(f"workers must be a whole number or None, not {workers!r}.")
        if workers is not None and workers < 1:
            raise ValueError(f"workers must be at least 1, or None for all cores, not {workers}.")
        if progress is not None and not callable(progress):
            raise TypeError("progress must be a function that takes the fraction done, or None.")
        return cls(int(workers or available_cores()), progress)

    def during(self, start: float, stop: float) -> Workers:
        """The same threads, for the part of the work between two fractions."""
        if self.progress is None:
            return self
        return Workers(self.threads, self.progress, self._overall(start), self._overall(stop))

    def report(self, fraction: float) -> None:
        interrupts.let_through()
        raise_if_aborted()
        if self.progress is not None:
            self.progress(self._overall(fraction))

    def _overall(self, fraction: float) -> float:
        return min(self.start + fraction * (self.stop - self.start), self.stop)

    def ahead[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Results in order. While the caller uses one, other threads make the next few."""
        early = min(self.threads - 1, _MOST_AHEAD) * (len(items) > 1)
        pool, coming = _pool(os.getpid()), deque[Future[Result]]()
        try:
            for number, item in enumerate(items):
                self.report(number / len(items))
                further = items[number + len(coming) : number + 1 + early] if early else ()
                coming.extend(pool.submit(copy_context().run, function, each) for each in further)
                yield coming.popleft().result() if early else function(item)
        finally:
            wait(coming)
        self.report(1.0)

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        """Results in order. The calling thread works too, and it alone reports progress.

        After an error on any thread, no further item is begun.
        """
        if len(items) == 1:
            self.report(0.0)
            only = function(items[0])
            self.report(1.0)
            return [only]
        results: dict[int, Result] = {}
        tickets = count()
        stopped = False

        def work(is_caller: bool) -> None:
            nonlocal stopped
            try:
                while not stopped and (index := next(tickets)) < len(items):
                    if is_caller:
                        self.report(index / len(items))
                    results[index] = function(items[index])
            except BaseException:
                stopped = True
                raise

        with interrupts.held_back():
            pool = _pool(os.getpid())
            helper_count = min(self.threads, len(items)) - 1
            helpers = [pool.submit(copy_context().run, work, False) for _ in range(helper_count)]
            try:
                work(True)
            finally:
                if helpers:
                    wait(helpers)
        for helper in helpers:
            helper.result()
        self.report(1.0)
        return [results[index] for index in range(len(items))]
