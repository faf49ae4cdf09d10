"""Real data sets with background, and the empty or dimmed fields that are derived from them."""

import io
from collections.abc import Iterator

import numpy as np
from common import DATA, biomedical
from PIL import Image
from scipy import ndimage
from truth_sets import Case

# The rules were designed on the first group alone.
DESIGN_SETS = {
    "fluo2d_hela_16bit": None,
    "fluo2d_dsb2018": None,
    "he_monuseg": None,
    "video_bacteria": None,
    "em_drosophila_vnc": None,
    "phase_fibroblasts": None,
    "fluo3d_blastocyst": (0.5002, 0.3604, 0.3604),
}
HELD_OUT_SETS = {
    "histology_dsb2018": None,
    "fluo2d_t_cells": None,
    "brightfield_worms": None,
    "sem_axons": None,
    "fluo3d_mouse_embryo": (1.75, 0.8, 0.8),
    "fluo3d_ovule_nuclei": (0.2837, 0.1268, 0.1268),
    "fluo3d_vessels": (5, 0.994, 0.994),
    "mri_ms_lesions": (1, 1, 1),
}
_FIELD_SIDES = {2: 256, 3: 64}
_MIN_CROP_SIDES = {2: 64, 3: 24}
_CROP_MARGIN_PIXELS = 3


def load_cases(name: str) -> list[Case]:
    """Load the images of a set. A movie or a stack of thick sections gives four 2D images."""
    if name in ("video_bacteria", "em_drosophila_vnc"):
        stem, truth_name, indices = {
            "video_bacteria": ("trpL", "truth", (15, 12, 17, 19)),
            "em_drosophila_vnc": ("stack1", "mitochondria.truth", (4, 9, 14, 19)),
        }[name]
        stack = biomedical(f"{name}/{stem}")
        truth = biomedical(f"{name}/{stem}.{truth_name}")
        return [Case(stack[index], truth[index]) for index in indices]
    spacing = (DESIGN_SETS | HELD_OUT_SETS)[name]
    paths = sorted((DATA / "truth" / name).glob("*.truth.tif"))
    stems = [f"{name}/{path.name.removesuffix('.truth.tif')}" for path in paths]
    return [Case(biomedical(stem), biomedical(f"{stem}.truth"), spacing) for stem in stems]


def find_empty_crops(truth: np.ndarray, max_count: int = 6) -> list[tuple[slice, ...]]:
    """Find the largest disjoint squares or cubes that keep a margin from every object."""
    is_free = ~ndimage.maximum_filter(truth > 0, 2 * _CROP_MARGIN_PIXELS + 1)
    return find_crops(is_free, _MIN_CROP_SIDES[truth.ndim], max_count)


def find_crops(mask: np.ndarray, min_side: int, max_count: int) -> list[tuple[slice, ...]]:
    """Find the largest disjoint squares or cubes within `mask`."""
    is_free = mask.copy()
    boxes = []
    while len(boxes) < max_count:
        distances = ndimage.distance_transform_cdt(np.pad(is_free, 1))
        radius = int(distances.max()) - 1
        if 2 * radius + 1 < min_side:
            break
        center = np.unravel_index(distances.argmax(), distances.shape)
        boxes.append(tuple(slice(index - 1 - radius, index + radius) for index in center))
        is_free[boxes[-1]] = False
    return boxes


def measure_background(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """Return the median and the standard deviation of the pixel noise, per channel."""
    image = case.image.astype(float)
    is_background = case.truth == 0
    differences = np.diff(image, axis=case.truth.ndim - 1)[is_background[..., 1:]]
    noise = np.abs(differences).mean(axis=0) * np.sqrt(np.pi) / 2
    return np.median(image[is_background], axis=0), noise


def cast_like(values: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Round and clip `values` to the dtype of `image`."""
    if image.dtype.kind == "f":
        return values.astype(image.dtype)
    return values.round().clip(0, np.iinfo(image.dtype).max).astype(image.dtype)


def generate_empty_fields(case: Case, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """Yield fields with the background level and the noise of `case`, and no object."""
    rng = np.random.default_rng(seed)
    ndim = case.truth.ndim
    shape = (_FIELD_SIDES[ndim],) * ndim
    level, noise = measure_background(case)
    contrast = np.median(case.image[case.truth > 0], axis=0) - level

    def generate_noise(sigma: float) -> np.ndarray:
        values = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
        return np.multiply.outer(values / values.std(), noise)

    for sigma in (0, 1.5, 4):
        yield f"noise {sigma}", cast_like(level + generate_noise(sigma), case.image)

    # Compression sees 8 bits that span the range of the annotated image.
    step = 1 if case.image.dtype == np.uint8 else np.ptp(case.image) / 255
    codes = (128 + generate_noise(1) / step).round().clip(0, 255).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(codes.reshape(-1, *codes.shape[ndim - 1 :])).save(buffer, "JPEG", quality=30)
    decoded = np.asarray(Image.open(buffer), float).reshape(codes.shape)
    yield "JPEG", cast_like(level + (decoded - 128) * step, case.image)

    radius = ndimage.distance_transform_edt(case.truth > 0)[case.truth > 0].mean() * 2.5
    debris = np.zeros(shape)
    for sigma in radius * np.array([0.2, 0.4, 0.7]):
        points = np.zeros(shape)
        points[*rng.integers(shape[0], size=(ndim, 5))] = 1
        blobs = ndimage.gaussian_filter(points, sigma, mode="constant")
        debris = np.maximum(debris, blobs / blobs.max())
    field = level + generate_noise(0) + np.multiply.outer(debris, 0.1 * contrast)
    yield "debris", cast_like(field, case.image)


def dim_image(case: Case, factor: float, seed: int) -> np.ndarray:
    """Scale the contrast by `factor`, and add noise so that the background's stays the same."""
    level, noise = measure_background(case)
    added = np.random.default_rng(seed).normal(size=case.image.shape) * noise
    return cast_like(
        level + factor * (case.image - level) + (1 - factor**2) ** 0.5 * added, case.image
    )
