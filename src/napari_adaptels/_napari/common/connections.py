"""Callbacks that are dropped together."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any


class Connections:
    """To napari's events, Qt's signals and the session's."""

    def __init__(self) -> None:
        self._made: list[tuple[Any, Callable[..., object]]] = []

    def add(self, emitter: Any, callback: Callable[..., object], **options: object) -> None:
        emitter.connect(callback, **options)
        self._made.append((emitter, callback))

    def clear(self) -> None:
        while self._made:
            emitter, callback = self._made.pop()
            with suppress(RuntimeError, TypeError):  # Qt has deleted the sender.
                emitter.disconnect(callback)
