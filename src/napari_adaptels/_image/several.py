"""Arguments that are given once, or once for each of several images."""

from typing import Any

import numpy as np


def as_list(images: Any) -> list[Any]:
    """Nested lists of numbers are one image."""
    if isinstance(images, list | tuple) and not images:
        raise ValueError("The list of images is empty.")
    return list(images) if _are_several(images) else [images]


def per_image(name: str, value: Any, count: int, *, may_be_shared: bool = True) -> list[Any]:
    if not _are_several(value):
        if count > 1 and not may_be_shared:
            raise ValueError(f"There are {count} images, so {name} must be a list of as many.")
        return [value] * count
    if len(value) != count:
        raise ValueError(f"There are {count} images, but {name} has {len(value)} entries.")
    return list(value)


def spacings(spacing: Any, count: int) -> list[Any]:
    if isinstance(spacing, list | tuple) and not any(map(np.isscalar, spacing)):
        spacing = [None if each is None else np.asarray(each) for each in spacing]
    return per_image("spacing", spacing, count)


def _are_several(value: object) -> bool:
    return isinstance(value, list | tuple) and not any(
        isinstance(each, list | tuple) or np.isscalar(each) for each in value
    )
