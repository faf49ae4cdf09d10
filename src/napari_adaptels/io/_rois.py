"""ImageJ's regions of interest: RoiSet.zip and single .roi files."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import ZipFile

import numpy as np
from roifile import ROI_SUBTYPE, ROI_TYPE, ImagejRoi

from .outlines import Outline

if TYPE_CHECKING:
    from roifile import ImagejRoi

_MOVE, _LINE, _CLOSE = 0, 1, 4  # The steps of a java.awt path.
_AREAS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED, ROI_TYPE.RECT, ROI_TYPE.OVAL)


def write(path: Path, outlines: Iterable[Outline], is_hyperstack: bool) -> None:
    with ZipFile(path, "w") as archive:  # Entries are too small to gain from compression.
        for outline in outlines:
            roi = _roi(outline, is_hyperstack)
            archive.writestr(f"{roi.name}.roi", roi.tobytes())


def _roi(outline: Outline, is_hyperstack: bool) -> ImagejRoi:
    rings = [ring[:-1] for ring in outline.rings]
    points = np.concatenate(rings)
    low, high = np.floor(points.min(axis=0)).astype(int), np.ceil(points.max(axis=0)).astype(int)
    roi = ImagejRoi(left=low[0], top=low[1], right=high[0], bottom=high[1])
    if len(rings) == 1 and points.dtype.kind == "i" and max(*high, *-low, len(points)) < 2**15:
        roi.integer_coordinates, roi.n_coordinates = (points - low).astype(np.int32), len(points)
    else:  # A composite has holes and pieces, and coordinates beyond 16 bits.
        roi.roitype = ROI_TYPE.RECT
        roi.multi_coordinates = np.concatenate([_path(ring) for ring in rings], dtype=np.float32)
        roi.shape_roi_size = len(roi.multi_coordinates)
    z, t = (0 if index is None else index + 1 for index in (outline.z, outline.t))
    if is_hyperstack:
        roi.z_position, roi.t_position = z, t
    else:
        roi.position = z or t
    # The name is also a file's name in the archive. The exact class is a property.
    words = [re.sub(r"[^\w ]|[^\x00-\uffff]", "_", outline.class_name[:60]), str(outline.label)]
    words += [f"{axis}{index}" for axis, index in (("t", t), ("z", z)) if index]
    roi.name = "-".join(filter(None, words))
    roi.props = f"label: {outline.label}\n"
    if outline.class_name:
        roi.props += f"class: {json.dumps(outline.class_name)}\n"
    if outline.colour:
        roi.stroke_color = bytes.fromhex(f"ff{outline.colour[1:7]}")
    return roi


def _path(ring: np.ndarray) -> np.ndarray:
    steps = np.full(len(ring), _LINE)
    steps[0] = _MOVE
    return np.append(np.column_stack([steps, ring]), _CLOSE)


def read(path: Path, sizes: dict[str, int], max_bytes: int) -> list[Outline]:
    """Points, lines and text come back without parts. `sizes` are those of the image's axes."""
    if path.suffix.lower() == ".roi":
        return [_outline(ImagejRoi.frombytes(path.read_bytes()), path.stem, sizes)]
    with ZipFile(path) as archive:
        entries = [
            entry
            for entry in archive.infolist()
            if entry.filename.lower().endswith(".roi") and not entry.filename.startswith("__MACOSX")
        ]
        if archive.filelist and not entries:
            raise ValueError("It holds no .roi files.")
        if sum(entry.file_size for entry in entries) > max_bytes:
            raise ValueError(f"It unpacks to over {max_bytes / 1e9:g} GB, the limit for polygons.")
        return [
            _outline(ImagejRoi.frombytes(archive.read(e)), Path(e.filename).stem, sizes)
            for e in entries
        ]


def _outline(roi: ImagejRoi, entry: str, sizes: dict[str, int]) -> Outline:
    z, t = roi.z_position, roi.t_position
    # Older sets have the slice only in names such as 0003-0120-0245.
    in_name = re.fullmatch(r"(\d{4,5})-\d{4,5}-\d{4,5}(-\d+)?", entry)
    position = roi.position or (int(in_name[1]) if in_name else 0)
    if position > 0 and not (z or t):  # It counts channels fastest, then slices, then frames.
        plane = (position - 1) // sizes.get("C", 1)
        t, z = divmod(plane, sizes.get("Z", 1)) if "T" in sizes else (0, plane)
        z, t = z + 1, t + 1
    if "Z" not in sizes and "T" in sizes and t <= 1:  # ImageJ calls the frames of a stack slices.
        z, t = 0, max(z, t)
    notes = roi.properties
    own = re.search(r'^class: (".*")$', roi.props, re.MULTILINE)
    return Outline(
        [[np.asarray(ring, float)] for ring in _rings(roi) if len(ring)],
        z - 1 if z > 0 else None,
        t - 1 if t > 0 else None,
        notes["label"] if type(notes.get("label")) is int else None,
        entry,  # Unique, as the ROI's own name need not be.
        json.loads(own[1]) if own else f"Group {roi.group}" if roi.group else "",
        # ImageJ gives all ROIs one colour, so only that of a class tells anything.
        roi.hexcolor(roi.stroke_color) if own else None,
    )


def _rings(roi: ImagejRoi) -> list[np.ndarray]:
    if roi.roitype not in _AREAS or roi.subtype in (ROI_SUBTYPE.TEXT, ROI_SUBTYPE.IMAGE):
        return []
    if roi.composite or roi.roitype not in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        try:
            return list(roi.coordinates(multi=True))
        except NotImplementedError:
            raise ValueError(
                f"The ROI {roi.name!r} has curves. In ImageJ, make it a mask and select that."
            ) from None
    corner = np.array([roi.xd, roi.yd] if roi.subpixelrect else [roi.left, roi.top])
    size = np.array(
        [roi.widthd, roi.heightd] if roi.subpixelrect else [roi.right, roi.bottom] - corner
    )
    # A rectangle whose corners are quarters of an ellipse, from none of it to all of it.
    radii = (size if roi.roitype == ROI_TYPE.OVAL else size.clip(max=roi.rounded_rect_arc_size)) / 2
    angles = (np.arange(4)[:, np.newaxis] + np.linspace(0, 1, 256)) * np.pi / 2
    sides = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])[:, np.newaxis]
    arcs = np.stack([np.cos(angles), np.sin(angles)], axis=-1) * radii + sides * (size / 2 - radii)
    return [corner + size / 2 + arcs.reshape(-1, 2)]
