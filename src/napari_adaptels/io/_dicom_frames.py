"""The position and calibration of each 2D frame in a DICOM file, and of each tile of a mosaic."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydicom import Dataset

# These tags order the frames that share a position.
_REPEAT_KEYWORDS = (
    "TemporalPositionIdentifier",
    "EchoNumbers",
    "AcquisitionNumber",
    "InstanceNumber",
)
_PIXEL_SPACING_KEYWORDS = ("PixelSpacing", "ImagerPixelSpacing")
_SIEMENS_PROTOCOL_GROUPS = (0x0029, 0x0021)
_SIEMENS_COORDINATES = ("Sag", "Cor", "Tra")  # x, y and z.


@dataclass(frozen=True)
class DicomFrame:
    """The geometry of one 2D frame, in millimetres. An array is empty if its tag is absent.

    Attributes
    ----------
    name : str
        Identifies the frame in error messages.
    position : ndarray
        The centre of the first pixel, as x, y and z in LPS coordinates.
    orientation : ndarray
        The directions of a row and of a column, as six numbers.
    pixel_spacing : ndarray
        The distances between rows and between columns.
    thickness : float
        0 if it is unknown.
    repeat_key : tuple of float
        Orders the frames that have the same position.
    """

    name: str
    position: np.ndarray
    orientation: np.ndarray
    pixel_spacing: np.ndarray
    thickness: float
    repeat_key: tuple[float, ...]

    @property
    def has_geometry(self) -> bool:
        return self.position.size == 3 and self.orientation.size == 6

    @property
    def normal(self) -> np.ndarray:
        return np.cross(self.orientation[:3], self.orientation[3:])


def count_frames(dataset: Dataset) -> int:
    return int(get_number(dataset, "NumberOfFrames") or 1)


def get_numbers(dataset: Dataset, keyword: str) -> np.ndarray:
    """Return the values of a numeric tag; none if it is absent or empty."""
    value = dataset.get(keyword)
    try:
        return np.array([] if value is None or value == "" else value, float).ravel()
    except ValueError:
        raise ValueError(f"The DICOM tag {keyword} is {value!r}; expected numbers.") from None


def get_number(dataset: Dataset, keyword: str) -> float:
    """Return the first value of a numeric tag, or 0 if it has none."""
    return float(get_numbers(dataset, keyword)[:1].sum())


def get_functional_group(dataset: Dataset, frame_index: int, keyword: str) -> Dataset:
    """Return a frame's functional group, or `dataset` itself if it is not an enhanced file."""
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence") or []
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    owners: list[Any] = [*per_frame[frame_index : frame_index + 1], *shared]
    return next((owner.get(keyword)[0] for owner in owners if owner.get(keyword)), dataset)


def list_frames(dataset: Dataset, file_name: str) -> list[DicomFrame]:
    """Return the frames of a file in the stored order. A mosaic has one per tile."""
    frames = [_read_frame(dataset, index, file_name) for index in range(count_frames(dataset))]
    if is_mosaic(dataset):
        return _list_mosaic_tiles(dataset, frames[0])
    if len(frames) == 1 or "PerFrameFunctionalGroupsSequence" in dataset:
        return frames
    # The position of any other multi-frame file is that of its first frame.
    offsets = get_numbers(dataset, "GridFrameOffsetVector")
    if offsets.size != len(frames):
        offsets = np.arange(len(frames)) * get_number(dataset, "SpacingBetweenSlices")
    if not frames[0].has_geometry or not offsets.any() or get_number(dataset, "FrameTime"):
        return [replace(frame, position=np.empty(0)) for frame in frames]
    return [
        replace(frame, position=frame.position + frame.normal * offset)
        for frame, offset in zip(frames, offsets - offsets[0], strict=True)
    ]


def _read_frame(dataset: Dataset, index: int, file_name: str) -> DicomFrame:
    def get_group(keyword: str) -> Dataset:
        return get_functional_group(dataset, index, keyword)

    measures = get_group("PixelMeasuresSequence")
    spacings = (get_numbers(measures, keyword) for keyword in _PIXEL_SPACING_KEYWORDS)
    thickness = get_number(measures, "SliceThickness")
    return DicomFrame(
        name=file_name if count_frames(dataset) == 1 else f"frame {index + 1} of {file_name}",
        position=get_numbers(get_group("PlanePositionSequence"), "ImagePositionPatient"),
        orientation=_read_orientation(get_group("PlaneOrientationSequence")),
        pixel_spacing=next((s for s in spacings if s.size == 2 and s.min() > 0), np.empty(0)),
        thickness=abs(thickness or get_number(measures, "SpacingBetweenSlices")),
        repeat_key=(
            get_number(get_group("FrameContentSequence"), "TemporalPositionIndex"),
            *(get_number(dataset, keyword) for keyword in _REPEAT_KEYWORDS),
        ),
    )


def _read_orientation(dataset: Dataset) -> np.ndarray:
    """Return ImageOrientationPatient with both vectors normalised, since files round them."""
    values = get_numbers(dataset, "ImageOrientationPatient")
    if values.size != 6 or not np.cross(values[:3], values[3:]).any():
        return np.empty(0)
    return values / np.linalg.norm(values.reshape(2, 3), axis=1).repeat(3)


def is_mosaic(dataset: Dataset) -> bool:
    """Return whether the file is a Siemens mosaic: one frame whose tiles are a volume's slices."""
    return "MOSAIC" in (dataset.get("ImageType") or ())


def split_mosaic(pixels: np.ndarray, tile_count: int) -> np.ndarray:
    """Return the first `tile_count` tiles of a square grid, row by row."""
    grid_size = _get_grid_size(tile_count)
    rows = np.split(pixels, grid_size)
    return np.stack([tile for row in rows for tile in np.split(row, grid_size, 1)][:tile_count])


def _get_grid_size(tile_count: int) -> int:
    return math.ceil(math.sqrt(tile_count))


def _list_mosaic_tiles(dataset: Dataset, mosaic: DicomFrame) -> list[DicomFrame]:
    centers = _read_protocol_slice_centers(dataset)
    if not (len(centers) and mosaic.has_geometry and mosaic.pixel_spacing.size):
        raise ValueError(
            f"{mosaic.name} is a Siemens mosaic without its position, pixel spacing or private "
            "protocol (sSliceArray), which give the slice order. Convert it with dcm2niix."
        )
    shape = np.array([dataset.Rows, dataset.Columns])
    tile_shape, remainder = np.divmod(shape, _get_grid_size(len(centers)))
    steps = mosaic.orientation.reshape(2, 3)[::-1] * mosaic.pixel_spacing[:, np.newaxis]
    # ImagePositionPatient is the corner of the whole mosaic, centred on its first slice.
    position = mosaic.position + (shape - tile_shape) / 2 @ steps
    depths = (centers - position) @ mosaic.normal
    if abs(depths[-1]) < abs(depths[0]):  # The tiles run against the protocol's slice order.
        depths = depths[::-1]
    if remainder.any() or abs(depths[0]) > np.ptp(depths) / 4 + mosaic.thickness:
        raise ValueError(
            f"{mosaic.name} is a Siemens mosaic whose shape {shape.tolist()} or position does "
            f"not match the {len(centers)} slices of its protocol. Convert it with dcm2niix."
        )
    return [
        replace(
            mosaic,
            name=f"tile {index + 1} of {mosaic.name}",
            position=position + mosaic.normal * offset,
        )
        for index, offset in enumerate(depths - depths[0])
    ]


def _read_protocol_slice_centers(dataset: Dataset) -> np.ndarray:
    """Return x, y and z of each slice in the text of the Siemens protocol; none without one."""
    values = (
        tag.value for group in _SIEMENS_PROTOCOL_GROUPS for tag in dataset.group_dataset(group)
    )
    protocol = b"\n".join(value for value in values if isinstance(value, bytes)).decode("latin-1")
    settings = dict(re.findall(r"(?m)^sSliceArray\.(\S+)\s*=\s*(\S+)", protocol))
    centers = [
        # The protocol omits values that are 0.
        [settings.get(f"asSlice[{index}].sPosition.d{name}", 0) for name in _SIEMENS_COORDINATES]
        for index in range(min(int(settings.get("lSize", 0)), dataset.Rows * dataset.Columns))
    ]
    return np.array(centers, float)
