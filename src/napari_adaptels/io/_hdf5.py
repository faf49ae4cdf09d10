"""HDF5, with the axes and sizes that ilastik and Fiji note."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from .._grid.boxes import Box
from .._image.placement import Placement
from .._image.units import UNITS, convert
from .._util.extras import require
from .._util.lazy import copy_in_parts, unwrapped
from .arrays import fetch_from
from .image import INTEGERS, Image, infer_axes, label_chunks, narrowest_type, without_channels
from .notes import PLACEMENT_NOTE
from .opening import Opening

_SIZES = "element_size_um"  # Fiji's HDF5 plugin: z, y and x.
_KINDS = {"T": 8, "Z": 2, "Y": 2, "X": 2}  # vigra's flags for time and space.


def open_file(path: Path) -> Any:
    require("hdf5plugin", "hdf5")  # It registers LZ4, Blosc and Zstandard.
    return h5py.File(path, "r")


def read(path: Path, opening: Opening) -> Image:
    with open_file(path) as file:
        names = _images_in(file)
        name = names[opening.choose(names)]
        dataset = file[name]
        axes, placement = _described(dataset)
        planes = min(axes.find("Y"), axes.find("X")) if axes.strip("Q") else 0
        data = fetch_from(
            file,
            partial(open_file, path),
            partial(_part, name),
            dataset.shape,
            dataset.dtype,
            opening.lazy_above,
            planes,
            dataset.chunks,
        )
        note = json.loads(dataset.attrs.get(PLACEMENT_NOTE, "null"))
    image = Image(data, axes, placement=placement.with_note(note))
    return image.with_header(holds_labels=note is not None)


def _images_in(file: Any) -> list[str]:
    names: list[str] = []

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Dataset) and node.ndim > 1 and node.dtype.kind in "buif":
            names.append(name)

    file.visititems(visit)
    return names


def _part(name: str, file: Any, box: Box) -> Any:
    return file[name][box]


def _described(dataset: Any) -> tuple[str, Placement]:
    attributes, ndim = dataset.attrs, dataset.ndim
    tags = json.loads(attributes.get("axistags", "{}")).get("axes", [])
    keys = [tag["key"] for tag in tags] or attributes.get("DIMENSION_LABELS", [])
    letters = [str(key.decode() if isinstance(key, bytes) else key).upper() for key in keys]
    if len(letters) == ndim and {"Y", "X"} <= set(letters):
        axes = "".join(letter if letter in tuple("TZCYX") else "Q" for letter in letters)
    elif PLACEMENT_NOTE in attributes:  # Our labels have no channels.
        axes = json.loads(attributes[PLACEMENT_NOTE])["axes"]
    else:
        axes = infer_axes(dataset.shape)
        if _SIZES in attributes:
            axes = "ZYX" if ndim == 3 else axes.replace("QY", "ZY")
    if "C" in axes and attributes.get("display_mode") == "rgba":
        axes = axes.replace("C", "S") if dataset.shape[axes.index("C")] in (3, 4) else axes
    units = json.loads(attributes.get("axis_units", "{}")) if tags else {}
    stated = {t["key"].upper(): (t.get("resolution"), units.get(t["key"]), 0.0) for t in tags}
    sizes = np.ravel(attributes.get(_SIZES, []))[::-1]
    if not any(units.get(key) for key in "zyx"):
        stated |= {a: (float(str(size)), "µm", 0.0) for a, size in zip("XYZ", sizes, strict=False)}
    return axes, Placement.along_axes(without_channels(axes), stated)


def write(path: Path, labels: Image) -> None:
    """One dataset, named as ilastik names its own."""
    data, placement = unwrapped(labels.data), labels.placement
    dtype, chunks = narrowest_type(data, INTEGERS, "HDF5"), label_chunks(labels)
    with path.open("w+b") as stream, h5py.File(stream, "w") as file:
        dataset = file.create_dataset(
            "exported_data", data.shape, dtype, chunks=chunks, compression=1
        )
        copy_in_parts(data, dataset)
        dataset.attrs[PLACEMENT_NOTE] = json.dumps(placement.to_note())
        if "Q" not in labels.axes:
            _describe(dataset, placement)


def _describe(dataset: Any, placement: Placement) -> None:
    axes = list(zip(placement.axes, placement.sizes, placement.units, strict=True))
    tags = [
        {"key": a.lower(), "typeFlags": _KINDS[a], "resolution": size if unit else 0}
        | {"description": ""}
        for a, size, unit in axes
    ]
    dataset.attrs["axistags"] = json.dumps({"axes": tags})
    dataset.attrs["axis_units"] = json.dumps({a.lower(): unit or "" for a, _, unit in axes})
    for dimension, letter in zip(dataset.dims, placement.axes, strict=True):
        dimension.label = letter.lower()
    if placement.spacing and placement.unit in UNITS:
        sizes = [convert(size, placement.unit, "µm") for size in placement.spacing]
        dataset.attrs[_SIZES] = [1.0, *sizes][-3:]
