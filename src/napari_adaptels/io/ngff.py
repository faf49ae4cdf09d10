"""OME-Zarr: reads versions 0.4 to 0.6, and writes 0.4 and 0.5."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._image.placement import RELATIVE, Placement, default_axes, scaling
from .._image.units import full_name
from .._util.extras import require
from .._util.lazy import copy_in_parts, is_zarr_array, unwrapped
from ._ngff_coordinates import read_coordinates
from .arrays import check_claim
from .image import INTEGERS, Image, infer_axes, label_chunks, narrowest_type, without_channels
from .notes import PLACEMENT_NOTE
from .opening import Opening
from .paths import MARK, natural_order

if TYPE_CHECKING:
    import zarr

_LETTERS = {"time": "T", "channel": "C"}


def read(path: Path, opening: Opening) -> Image:
    """Always lazy."""
    node = _open(image_folder(path, opening))
    if is_zarr_array(node):
        stated = getattr(node.metadata, "dimension_names", None) or ()
        names = [str(name).upper() for name in stated]
        is_named = names and set(names) <= set("TZCYX")
        return Image(_lazy(node), "".join(names) if is_named else infer_axes(node.shape))
    notes = _notes(node)
    pyramid = notes["multiscales"][0]
    version = notes.get("version") or pyramid.get("version")
    axis_metadata, scale, shift = read_coordinates(pyramid, version)
    levels = [_lazy(node[dataset["path"]]) for dataset in pyramid["datasets"]]
    axes = _letters(axis_metadata)
    placed = [index for index, axis in enumerate(axes) if axis != "C"]
    units = [axis_metadata[index].get("unit") for index in placed]
    if "Z" in axes and levels[0].shape[axes.index("Z")] == 1:  # A converter added it to a plane.
        depth = placed.index(axes.index("Z"))
        units[depth] = units[depth] or units[-1]
    placement = Placement.as_stated(
        without_channels(axes), scaling(scale[placed].tolist(), shift[placed].tolist()), units
    )
    labelled = [channel.get("label") for channel in notes.get("omero", {}).get("channels", [])]
    note: Any = node.attrs.get(PLACEMENT_NOTE)
    return Image(
        levels[0],
        axes,
        channel_names=tuple(labelled) if all(labelled) else (),
        coarser=tuple(levels[1:]),
        placement=placement.with_note(note),
    ).with_header(holds_labels="image-label" in notes)


def _open(path: Path) -> Any:
    return require("zarr", "zarr").open(path, mode="r")


def image_folder(path: Path, opening: Opening) -> Path:
    """The store itself, or the chosen one of its series, fields of wells, or arrays."""
    inside = _images_below(_open(path))
    return path / inside[opening.choose(inside)]


def _images_below(node: Any) -> list[str]:
    notes = _notes(node)
    if is_zarr_array(node) or "multiscales" in notes:
        return [""]
    if "plate" in notes or "well" in notes:
        members = notes["plate"]["wells"] if "plate" in notes else notes["well"]["images"]
        names = [member["path"] for member in members if member["path"] in node]
    else:
        names = sorted(node.keys(), key=lambda name: natural_order(Path(name)))
    return [f"{name}/{inner}".strip("/") for name in names for inner in _images_below(node[name])]


def _notes(group: zarr.Group) -> dict[str, Any]:
    attributes: dict[str, Any] = dict(group.attrs)
    return attributes.get("ome", attributes)


def _letters(axes: list[dict[str, str]]) -> str:
    """Axes may have any name. Unless theirs are z, y and x, those of space count in that order."""
    names = [axis["name"].upper() for axis in axes]
    letters = [
        _LETTERS.get(axis.get("type", ""), name if name in tuple("TZCYX") else "Q")
        for axis, name in zip(axes, names, strict=True)
    ]
    space = [n for n, axis in enumerate(axes) if axis.get("type") == "space"]
    if not {"Y", "X"} <= {*letters} or any(letters[n] not in "ZYX" for n in space):
        space = space if len(space) > 1 else list(range(len(axes)))[-2:]
        free = [letter for letter in "ZYX"[-len(space) :] if letter not in letters]
        for n in [n for n in space if letters[n] not in "ZYX"]:
            letters[n] = free.pop(0)
    return "".join(letters)


def _lazy(array: Any) -> Any:
    import dask.array as da

    check_claim(array.shape, array.dtype, in_memory=False)
    data = da.from_zarr(array)
    return data if data.dtype.isnative else data.astype(data.dtype.newbyteorder("="))


def label_images(folder: Path) -> list[Path]:
    """Those that an image lists as its own."""
    if not (folder / "labels").is_dir():
        return []
    group = _open(folder / "labels")
    return [folder / "labels" / name for name in _notes(group).get("labels", []) if name in group]


def write(path: Path, labels: Image) -> None:
    """As version 0.4, which more programs read than 0.5. Lazy labels are copied piece by piece."""
    group = require("zarr", "zarr").open_group(path, mode="w", zarr_format=2)
    write_label_metadata(group, labels)
    group.attrs[MARK] = {}
    data = unwrapped(labels.data)
    array = group.create_array(
        "0",
        shape=data.shape,
        dtype=narrowest_type(data, INTEGERS, "OME-Zarr"),
        chunks=label_chunks(labels),
        fill_value=0,
        chunk_key_encoding={"name": "v2", "separator": "/"},
    )
    copy_in_parts(data, array)


def write_label_metadata(
    group: zarr.Group,
    like: Image | Placement | None = None,
    levels: Mapping[str, Sequence[float]] | None = None,
) -> None:
    """Declare a zarr group to be OME-Zarr labels: 0.4 in zarr's format 2, and 0.5 in format 3.

    Parameters
    ----------
    group : zarr.Group
        In format 3, its arrays must have `dimension_names`: the axes in lower case.
    like : Image or Placement, optional
        Gives axes and calibration. Its pixels are not read.
    levels : mapping, optional
        For each array, finest first, its step along each axis: it holds every n-th pixel, from
        the first. By default there is one array, "0".
    """
    if like is None:
        finest: Any = group[next(iter(levels or ["0"]))]
        like = Placement.of(default_axes(finest.ndim))
    placement = like.placement if isinstance(like, Image) else like
    if "Q" in placement.axes:
        raise ValueError("OME-Zarr holds at most time and three axes of space. Save as .tif.")
    axes = [
        {"name": letter.lower(), "type": "time" if letter == "T" else "space"}
        | ({} if unit in (None, RELATIVE) else {"unit": full_name(str(unit))})
        for letter, unit in zip(placement.axes, placement.units, strict=True)
    ]
    shift = placement.affine[:-1, -1].copy()
    if not placement.is_aligned:
        shift[placement.space] = 0
    datasets = []
    for name, factors in (levels or {"0": [1] * len(axes)}).items():
        steps = [{"type": "scale", "scale": np.multiply(placement.sizes, factors).tolist()}]
        if shift.any():
            steps.append({"type": "translation", "translation": shift.tolist()})
        datasets.append({"path": name, "coordinateTransformations": steps})
    pyramid = {"name": "labels", "axes": axes, "datasets": datasets}
    notes: dict[str, Any] = {"ome": {"version": "0.5", "multiscales": [pyramid], "image-label": {}}}
    if group.metadata.zarr_format == 2:
        version = {"version": "0.4"}
        notes = {"multiscales": [pyramid | version], "image-label": version}
    if placement.offset or placement.steps or placement.is_ras or not placement.is_aligned:
        notes[PLACEMENT_NOTE] = placement.to_note()
    group.attrs.update(notes)
