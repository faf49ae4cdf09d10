"""Each reader against its library alone, which reads the pixels and their calibration.

    python benchmarks/readers.py

The files are written as the tests write them.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import czifile
import h5py
import liffile
import nd2
import numpy as np
import SimpleITK as sitk
import tifffile
from common import DATA, biomedical, mosaic, print_table, race

import napari_adaptels as na

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import microscopes


def itk_file(path: str) -> object:
    return sitk.GetArrayFromImage(sitk.ReadImage(path))


def dicom(folder: str) -> object:
    return itk_file(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))


def hdf5(path: str) -> object:
    with h5py.File(path) as file:
        return file["data"][...], dict(file["data"].attrs)


def imaris(path: str) -> object:
    with h5py.File(path) as file:
        frame = file["DataSet/ResolutionLevel 0/TimePoint 0"]
        channels = [channel["Data"][:125, :500, :500] for channel in frame.values()]
        return np.stack(channels), dict(file["DataSetInfo/Image"].attrs)


def zeiss(path: str) -> object:
    with czifile.CziFile(path) as file:
        return file.scenes[0].asarray(), file.scenes[0].coord_scales


def leica(path: Path | str, scene: int = 0) -> object:
    with liffile.LifFile(path) as file:
        return file.images[scene].asarray(), file.images[scene].coords


def nikon(path: Path) -> object:
    with nd2.ND2File(path) as file:
        return file.asarray(), file.voxel_size(), file.metadata.channels


def cases() -> Iterator[tuple[str, Path | str, Callable[..., object]]]:
    volume = np.tile(biomedical("em_fibsem_medulla/medulla"), (1, 2, 2))
    channels = volume.reshape(2, 125, 500, 500)
    for name, is_packed in (("a.nrrd", True), ("b.nrrd", False), ("a.mha", False)):
        sitk.WriteImage(sitk.GetImageFromArray(volume), name, is_packed)
        yield f"{'NRRD' if 'nrrd' in name else 'MetaImage'}{', gzip' * is_packed}", name, itk_file
    microscopes.dicom("scan", volume[:100].astype(np.uint16))
    yield "DICOM, 100 slices", "scan", dicom
    yield "HDF5, gzip", microscopes.ilastik("a.h5", {"data": volume}, "zyx"), hdf5
    yield "Imaris, gzip", microscopes.imaris("a.ims", channels[None]), imaris
    yield "CZI", microscopes.czi("a.czi", [((0, 0), channels)]), zeiss
    yield "LIF", microscopes.lif("a.lif", volume.reshape(1, 125, 2, 500, 500)), leica
    yield "ND2, 0.6 MB", DATA / "formats" / "cluster.nd2", nikon
    tifffile.imwrite("a.ome.tif", channels, metadata={"axes": "CZYX"})
    yield "OME-TIFF", "a.ome.tif", tifffile.imread
    yield "SVS, deflate", microscopes.svs("a.svs", mosaic(4608, 4608), (4, 16)), tifffile.imread


def rows() -> Iterator[tuple[str, ...]]:
    for name, path, alone in cases():
        runners = {"library": partial(alone, path), "ours": partial(na.io.read_image, path)}
        theirs, ours = race(runners, 7).values()
        yield name, f"{1000 * theirs:.0f}", f"{1000 * ours:.0f}", f"{ours / theirs:.2f}"


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        print_table(("Format", "Library, ms", "`read_image`, ms", "Ratio"), rows())
