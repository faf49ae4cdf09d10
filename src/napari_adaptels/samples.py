"""Synthetic images with known truth."""

import numpy as np
from scipy import ndimage

NUCLEI_SPACING = (1.0, 0.5, 0.5)  # µm
EM_SPACING = (40.0, 10.0, 10.0)  # nm


def synthetic_nuclei(
    shape: tuple[int, int, int] = (48, 192, 192), seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A made-up confocal stack of nuclei, with voxels of `NUCLEI_SPACING`.

    Returns
    -------
    image : ndarray of uint16
        Ellipsoids of uneven brightness, some touching, with blur and photon noise.
    truth : ndarray of uint16
        The nucleus of each voxel, or 0.

    Examples
    --------
    >>> image, truth = synthetic_nuclei()
    >>> image.shape == truth.shape == (48, 192, 192)
    True
    """
    rng = np.random.default_rng(seed)
    spacing = np.array(NUCLEI_SPACING)
    truth = np.zeros(shape, np.uint16)
    centres = np.empty((0, 3))
    for centre in rng.random((truth.size // 16_000 + 1, 3)) * spacing * shape:
        if (np.linalg.norm(centres - centre, axis=1) < 12).any():
            continue
        centres = np.vstack([centres, centre])
        low = np.maximum((centre - 9) / spacing, 0).astype(int)
        high = np.minimum((centre + 9) / spacing + 1, shape).astype(int)
        box = tuple(map(slice, low, high, strict=True))
        offsets = np.moveaxis(np.mgrid[box], 0, -1) * spacing - centre
        axes = np.linalg.qr(rng.normal(size=(3, 3)))[0] / rng.uniform(5, 8.5, 3)
        inside = np.linalg.norm(offsets @ axes, axis=-1) < 1
        truth[box][inside & (truth[box] == 0)] = len(centres)

    brightness = np.append(0, rng.uniform(40, 140, len(centres))).astype(np.float32)
    chromatin = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), 1 / spacing)
    photons = brightness[truth] * np.exp(0.12 * chromatin / chromatin.std())
    photons = ndimage.gaussian_filter(photons, (0.7, 0.9, 0.9)) + 8
    return rng.poisson(photons).astype(np.uint16), truth


def synthetic_mitochondria(
    shape: tuple[int, int, int] = (24, 256, 256), seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """A made-up stack of electron micrographs, with voxels of `EM_SPACING`.

    Returns
    -------
    image : ndarray of uint8
        Cells with dark membranes, of which many hold a mitochondrion.
    truth : ndarray of uint16
        The mitochondrion of each voxel, or 0.

    Examples
    --------
    >>> image, truth = synthetic_mitochondria((8, 96, 96))
    >>> bool(image[truth > 0].mean() < image.mean())
    True
    """
    from scipy.spatial import KDTree

    rng, spacing = np.random.default_rng(seed), np.divide(EM_SPACING, EM_SPACING[-1])

    def noise(width: float) -> np.ndarray:
        field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), width / spacing)
        return np.asarray(field / field.std())

    z, y, x = np.indices(shape) * spacing[:, None, None, None]
    # Cells and mitochondria are long across the slices.
    places = np.stack([z / 3, y + 3 * noise(14), x + 3 * noise(14)], axis=-1)
    centres = rng.random((z.size // 35_000 + 2, 3)) * places.max(axis=(0, 1, 2))
    gaps, cells = KDTree(centres).query(places, k=2)
    cell, to_membrane = cells[..., 0], (gaps[..., 1] - gaps[..., 0]) / 2
    radii = rng.uniform(10, 15, len(centres)) * (np.arange(len(centres)) % 3 < 2)
    depth = np.minimum(radii[cell] - gaps[..., 0], to_membrane - 4)
    image = np.where(depth > 0, 105 + 22 * np.tanh(3 * noise(1.2)), 185 + 9 * noise(1.5))
    image -= 120 * np.exp(-((to_membrane / 1.5) ** 2)) + 50 * np.exp(-((depth - 1) ** 2)) * (
        radii[cell] > 0
    )
    image = ndimage.gaussian_filter(image, (0, 0.7, 0.7)) + rng.normal(0, 8, shape)
    truth = np.unique((cell + 1) * (depth > 0), return_inverse=True)[1].reshape(shape)
    return image.clip(0, 255).astype(np.uint8), truth.astype(np.uint16)
