"""Libraries that only some features need."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        # Once this package is installed, pip finds its extras by name, with no index.
        raise ImportError(
            f'This needs {module}. To get it, run: pip install "napari-adaptels[{extra}]"'
        ) from error
