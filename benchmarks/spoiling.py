"""Everyday blemishes. Each takes a case, and gives its image and which pixels it left alone."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image
from scipy import ndimage
from truth_sets import Case

Spoiled = tuple[np.ndarray, np.ndarray] | None  # None where it does not apply.
Spoiler = Callable[[Case], Spoiled]
_OFFSET = 33000


def _random() -> np.random.Generator:
    return np.random.default_rng(0)


def _is_colour(case: Case) -> bool:
    return case.image.ndim > case.truth.ndim


def _dim(case: Case, offset: int = 100) -> np.ndarray:
    """As a 16-bit camera gives it, far below saturation."""
    if _is_colour(case):
        return case.image.astype(np.uint16) * 16
    return np.rint(case.image - case.image.min()).astype(np.uint16) + np.uint16(offset)


def _full(case: Case) -> float:
    return 255 if case.image.dtype == np.uint8 else 65535


def _place(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """y and x of each pixel, from 0 to 1."""
    *_, y, x = np.indices(case.truth.shape)
    return y / case.truth.shape[-2], x / case.truth.shape[-1]


def _set(image: np.ndarray, where: np.ndarray, value: object) -> Spoiled:
    image = image.copy()
    image[where] = value
    return image, ~where


def _blend(case: Case, image: np.ndarray, share: np.ndarray, other: object) -> Spoiled:
    weight = share[..., None] if _is_colour(case) else share
    return np.rint(image * (1 - weight) + other * weight).astype(image.dtype), share < 1e-3


def _scattered(case: Case, share: float) -> np.ndarray:
    return _random().random(case.truth.shape) < share


def _disc(case: Case, share: float) -> np.ndarray:
    y, x = _place(case)
    return np.pi * ((y - 0.3) ** 2 + (x - 0.25) ** 2) < share


def _strip(share: float) -> Spoiler:
    return lambda case: _set(_dim(case, _OFFSET), _place(case)[1] >= 1 - share, 0)


def _hot(share: float) -> Spoiler:
    return lambda case: _set(_dim(case), _scattered(case, share), 65535)


def _speck(share: float) -> Spoiler:
    return lambda case: _set(_dim(case), _disc(case, share), 65535)


def _uneven_hot(case: Case) -> Spoiled:
    image, where = _dim(case), _scattered(case, 0.01)
    values = _random().uniform(min(1.5 * image.max(), 6e4), 65535, image[where].shape)
    return _set(image, where, values)


def _debris(case: Case) -> Spoiled:
    image = _dim(case)
    bright = min(15.0 * np.ptp(image), 55000) * _random().uniform(0.9, 1.1, image.shape)
    share = ndimage.gaussian_filter(_disc(case, 0.01) * 1.0, 1, axes=(-2, -1))
    return _blend(case, image, share, bright)


def _scale_bar(case: Case) -> Spoiled:
    y, x = _place(case)
    letters = (abs(y - 0.86) < 0.025) & (abs(x - 0.8) < 0.08) & (x * 50 % 2 < 0.6)
    return _set(case.image, letters | (abs(y - 0.93) < 0.012) & (abs(x - 0.8) < 0.14), _full(case))


def _corner(case: Case) -> Spoiled:
    y, x = _place(case)
    outside = np.clip((0.3 - y - 0.6 * x) * case.truth.shape[-2], 0, 1)
    return _blend(case, case.image, outside, 0)


def _dead_slice(case: Case) -> Spoiled:
    if case.truth.ndim == 2:
        return None
    return _set(_dim(case, _OFFSET), np.indices(case.truth.shape)[0] == len(case.truth) // 3, 0)


def _vignetting(case: Case) -> Spoiled:
    y, x = _place(case)
    dark = 0 if _is_colour(case) else case.image.min()
    image, _ = _blend(case, case.image, 0.8 * ((y - 0.5) ** 2 + (x - 0.5) ** 2), dark)
    return image, np.ones(case.truth.shape, bool)


def _jpeg(case: Case) -> Spoiled:
    def packed(plane: np.ndarray) -> np.ndarray:
        Image.fromarray(plane).save(file := io.BytesIO(), "JPEG", quality=60)
        return np.asarray(Image.open(file))

    if case.image.dtype != np.uint8:
        return None
    image = packed(case.image) if case.truth.ndim == 2 else np.stack([*map(packed, case.image)])
    return image, np.ones(case.truth.shape, bool)


def _of_colour(change: Callable[[np.ndarray], np.ndarray]) -> Spoiler:
    def spoil(case: Case) -> Spoiled:
        everywhere = np.ones(case.truth.shape, bool)
        return (change(case.image / 255), everywhere) if _is_colour(case) else None

    return spoil


SPOILERS: dict[str, Spoiler] = {
    "Zeros beside an offset, 3%": _strip(0.03),
    "The same, 50%": _strip(0.5),
    "Black corner from rotation": _corner,
    "Dead slice": _dead_slice,
    "Saturated speck, 0.3%": _speck(0.003),
    "The same, 3%": _speck(0.03),
    "Blurred bright debris, 1%": _debris,
    "Hot pixels, 0.3%": _hot(0.003),
    "Hot pixels, 3%": _hot(0.03),
    "Hot pixels of any value, 1%": _uneven_hot,
    "White pixels in the own type, 1%": lambda c: _set(c.image, _scattered(c, 0.01), _full(c)),
    "Dead pixels, 1%": lambda case: _set(case.image, _scattered(case, 0.01), 0),
    "Burnt-in scale bar": _scale_bar,
    "Vignetting, 40% in the corners": _vignetting,
    "JPEG at quality 60": _jpeg,
    "Colour, sharpened": _of_colour(lambda c: 2 * c - ndimage.gaussian_filter(c, (1, 1, 0))),
    "Colour over its median": _of_colour(lambda c: c / np.median(c, axis=(0, 1))),
    "Colour, standardised": _of_colour(lambda c: (c - c.mean((0, 1))) / c.std((0, 1))),
    "Colour in 10 bits": _of_colour(lambda c: np.rint(c * 1023).astype(np.uint16)),
}
