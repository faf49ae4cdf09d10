"""Running tasks on dask: on the user's cluster if there is one, and else on threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any

from .._util.memory import available_memory
from .._util.workers import Workers

_THREADS_PER_BLOCK = 4  # Its tiles keep so many busy, in the memory of one task.


def current_client() -> Any:
    """The `distributed.Client` that dask would compute on, or None."""
    from dask.base import get_scheduler

    return getattr(get_scheduler(), "__self__", None)


@dataclass(frozen=True)
class Runner:
    workers: Workers
    client: Any = None
    task_bytes: int = 1  # What one task may hold.

    def during(self, start: float, stop: float) -> Runner:
        return replace(self, workers=self.workers.during(start, stop))

    def shared_out(self, tasks: int) -> tuple[Runner, int]:
        """For tasks that can use threads themselves: a runner of fewer at once, and how many."""
        if self.client:
            return self, 1
        at_once = min(self._at_once(tasks), -(-self.workers.threads // _THREADS_PER_BLOCK))
        fewer = replace(self, workers=replace(self.workers, threads=at_once))
        return fewer, -(-self.workers.threads // at_once)

    def _at_once(self, tasks: int) -> int:
        return max(min(self.workers.threads, tasks, available_memory() // 2 // self.task_bytes), 1)

    def map[Item, Found](
        self, function: Callable[[Item], Found], items: Sequence[Item]
    ) -> list[Found]:
        """Results in order. Progress is reported on this thread, and cancels by raising."""
        self.workers.report(0)
        results = (self._on_cluster if self.client else self._on_threads)(function, items)
        self.workers.report(1)
        return results

    def _on_threads[Item, Found](
        self, function: Callable[[Item], Found], items: Sequence[Item]
    ) -> list[Found]:
        import dask.threaded

        done = count(1)

        def after_task(*_: object) -> None:
            self.workers.report(next(done) / len(items))

        graph = {
            ("block", index): (partial(copy_context().run, function, item),)
            for index, item in enumerate(items)
        }
        # A pool of its own, so that no task is still writing once a cancelled call has returned.
        with ThreadPoolExecutor(self._at_once(len(items)), "adaptels-block") as pool:
            callbacks = [(None, None, None, after_task, None)]
            return list(dask.threaded.get(graph, list(graph), pool=pool, callbacks=callbacks))

    def _on_cluster[Item, Found](
        self, function: Callable[[Item], Found], items: Sequence[Item]
    ) -> list[Found]:
        from distributed import as_completed

        # Wrapped, or dask would search the items' tuples and slices for tasks.
        tasks = [partial(function, item) for item in items]
        futures = self.client.map(_call, tasks, pure=False, retries=2)
        try:
            for done, _ in enumerate(as_completed(futures, with_results=True), 1):
                self.workers.report(done / len(items))
            return list(self.client.gather(futures))
        finally:
            self.client.cancel(futures)


def _call[Found](task: Callable[[], Found]) -> Found:
    return task()
