"""One line per message, on standard error."""

import sys
from contextvars import ContextVar
from pathlib import Path

# The input that this thread is processing, for warnings to name.
current_source = ContextVar[Path | None]("current_source", default=None)


def say(text: str) -> None:
    """Above the progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(text), file=sys.stderr)


def printable(text: str) -> str:
    """A file's name cannot break the line or steer the terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def describe(problem: BaseException | str, source: Path | None = None, scene: str = "") -> str:
    text = str(problem) or type(problem).__name__
    if isinstance(problem, OSError) and problem.strerror:
        is_draft = problem.filename is None or ".adaptels-" in str(problem.filename)
        text = problem.strerror if is_draft else f"{problem.filename}: {problem.strerror}"
    if source is None:
        return text
    return f"{source}{f' ({scene})' * bool(scene)}: {text.removeprefix(f'{source}: ')}"


def show_warning(message: Warning | str, *_: object, **__: object) -> None:
    say(f"warning: {describe(message, current_source.get())}")
