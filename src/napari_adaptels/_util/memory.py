"""Refusing work that would not fit in memory."""

from contextlib import suppress
from pathlib import Path

_ALWAYS_FITS = 2**27


class TooLarge(MemoryError):
    """Work that was refused. An interface may put its own words in place of the cure."""

    def __init__(self, problem: str, cure: str) -> None:
        super().__init__(problem, cure)
        self.problem, self.cure = problem, cure

    def __str__(self) -> str:
        return f"{self.problem} {self.cure}"


def available_memory() -> int:
    import psutil

    available = int(psutil.virtual_memory().available)
    # A container may have far less than its machine.
    with suppress(OSError, ValueError):
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        available = min(available, limit - psutil.Process().memory_info().rss)
    return available


def fits(needed: float) -> bool:
    return needed <= _ALWAYS_FITS or needed <= available_memory()


def check_fits(needed: float, work: str, cure: str) -> None:
    if not fits(needed):
        raise TooLarge(
            f"{work} needs about {needed / 1e9:,.1f} GB of memory, and "
            f"{available_memory() / 1e9:,.1f} GB is free.",
            cure,
        )
