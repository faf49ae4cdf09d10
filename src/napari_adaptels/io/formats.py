"""The table of file formats. Each row's module has `read`, and `write` if the row saves labels."""

from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from .._util.extras import require


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    endings: tuple[str, ...]
    needs: tuple[str, str] | None = None  # A library, and the extra that brings it.
    writes: tuple[str, ...] = ()  # The endings of labels.
    has_scenes: bool = False  # Whether a file can hold several images.

    def load(self) -> ModuleType:
        """Imported on demand, so that each format costs only its own libraries."""
        if self.needs is not None:
            require(*self.needs)
        return import_module(f".{self.module}", __package__)


TIFF = (".tif", ".tiff", ".ome.tif", ".ome.tiff", ".btf", ".ome.btf")
SLIDES = (".svs", ".ndpi", ".scn", ".bif", ".qptiff")
TIFF_INPUTS = (*TIFF, *SLIDES, ".tf2", ".tf8", ".ome.tf2", ".ome.tf8", ".lsm")
PICTURE = (".png", ".jpg", ".jpeg")
NIFTI = (".nii.gz", ".nii")
MRC = (".mrc", ".map", ".rec", ".mrcs")
TILT_SERIES = (".st", ".ali")  # IMOD's raw and aligned MRC stacks.
ZARR = (".zarr", ".ome.zarr")
HDF5 = (".h5", ".hdf5", ".hdf")
DICOM = (".dcm", ".dicom", ".ima")
VIDEO = (".mp4",)

FORMATS = (
    Format("TIFF", "tiff", TIFF_INPUTS, None, TIFF, has_scenes=True),
    Format("OME-Zarr", "ngff", ZARR, ("zarr", "zarr"), ZARR, has_scenes=True),
    Format("NIfTI", "_nifti", NIFTI, ("nibabel", "formats"), NIFTI),
    Format("MRC", "_mrc", MRC, ("mrcfile", "formats"), MRC),
    Format("NRRD", "_nrrd", (".nrrd", ".nhdr"), ("SimpleITK", "itk"), (".nrrd",), has_scenes=True),
    Format("MetaImage", "_itk", (".mha", ".mhd"), ("SimpleITK", "itk")),
    Format("DICOM", "_dicom", DICOM, ("SimpleITK", "itk"), has_scenes=True),
    Format("HDF5", "_hdf5", HDF5, ("h5py", "hdf5"), HDF5, has_scenes=True),
    Format("Imaris", "_imaris", (".ims",), ("h5py", "hdf5"), has_scenes=True),
    Format("CZI", "_czi", (".czi",), ("czifile", "czi"), has_scenes=True),
    Format("LIF", "_lif", (".lif",), ("liffile", "lif"), has_scenes=True),
    Format("ND2", "_nd2", (".nd2",), ("nd2", "nd2"), has_scenes=True),
    Format("MRC tilt series", "_mrc", TILT_SERIES, ("mrcfile", "formats")),
    Format("PNG", "_pictures", PICTURE, None, (".png",)),
    Format("MP4", "_video", VIDEO, ("av", "video")),
)
# It shares the extensions of DICOM, and is recognised by its content.
DICOM_SLIDE = Format("DICOM slide", "_dicom_slide", DICOM, has_scenes=True)
BY_ENDING = {ending: row for row in FORMATS for ending in row.endings}
IMAGES = tuple(BY_ENDING)
LABELS = tuple(ending for row in FORMATS for ending in row.writes)
