"""The rivals, each as a function of an image and a count."""

import numpy as np
import SimpleITK
from fast_slic.avx2 import SlicAvx2
from skimage.segmentation import slic


def fast_slic(image: np.ndarray, count: int, threads: int) -> np.ndarray:
    return SlicAvx2(num_components=count, num_threads=threads).iterate(image)


def simpleitk_slic(volume: np.ndarray, count: int, threads: int) -> np.ndarray:
    method = SimpleITK.SLICImageFilter()
    method.SetSuperGridSize([round((volume.size / count) ** (1 / 3))] * 3)
    method.SetNumberOfThreads(threads)
    return SimpleITK.GetArrayFromImage(method.Execute(SimpleITK.GetImageFromArray(volume)))


def skimage_slic(image: np.ndarray, count: int) -> np.ndarray:
    if image.shape[-1] == 3:
        return slic(image, count)
    return slic(image, count, compactness=0.1, channel_axis=None)
