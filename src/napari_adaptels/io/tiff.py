"""TIFF: plain, ImageJ, OME and the slides of scanners."""

import math
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

from .._grid.boxes import Box, shape_of
from .._image.placement import Placement
from .._util.extras import require
from .._util.lazy import Array
from ._palettes import apply_palette, is_ramp
from ._tiff_metadata import read_calibration, read_channel_names
from ._tiff_slides import get_fill_value, read_with_openslide
from .arrays import by_planes, check_claim, fetch, load, mapped_part
from .image import Image
from .notes import our_notes
from .ome import OmeXml
from .opening import Opening, list_index_scenes
from .tiff_labels import write

__all__ = ["read", "write"]

# For each value of the Orientation tag: swap rows and columns, then step through each.
_UPRIGHT = {2: (0, 1, -1), 3: (0, -1, -1), 4: (0, -1, 1)}
_UPRIGHT |= {5: (1, 1, 1), 6: (1, 1, -1), 7: (1, -1, -1), 8: (1, -1, 1)}
# The codecs that return RGB for YCbCr: the variants of JPEG, WebP and JPEG XL.
_RGB_DECODERS = (6, 7, 33007, 34892, 50001, 50002, 52546)
# By kind of series and tifffile's letter: the axes that are neither space, time nor channels.
_SCENE_AXES = {
    "lsm": {"P": "position", "M": "tile"},
    "ome": {"A": "angle", "P": "phase", "R": "tile", "H": "lifetime", "E": "wavelength"},
}
_CHANNEL_LIKE_AXES = "EH"  # In a series without channels, one of these is the channel axis.
# What scanners save beside a slide.
_ASIDES = re.compile("(thumbnail|label|macro|map|overview|probability)( image)?", re.IGNORECASE)
# tifffile would join Micro-Manager's positions into one array.
_open = partial(tifffile.TiffFile, is_mmstack=False)


def read(path: Path, opening: Opening) -> Image:
    with _open(path) as file:
        if not file.pages:
            raise ValueError("It is cut short or damaged: it holds no image.")
        xml = OmeXml.of(path, file)
        if xml is None or not (images := xml.images):
            if (slide := read_with_openslide(path, file, opening)) is not None:
                return slide
            return _read_series(path, file, _list_series(file, opening), None, None, opening)
        images = [each for each in images if not _ASIDES.fullmatch(each.get("Name", ""))] or images
        chosen = images[0]
        if len(images) > 1:
            chosen = images[opening.choose([each.get("Name", "") for each in images])]
            opening = replace(opening, scene=None)
        if lacking := [other for other in xml.other_files(chosen) if not other.is_file()]:
            raise ValueError(f"Some of its planes are in {lacking[0].name}, which is not there.")
        candidates = [(chosen.get("Name", ""), [0])]
        if (text := xml.only(chosen)) is None:
            return _read_series(path, file, candidates, chosen, None, opening, len(images) == 1)
    with _open(path, omexml=text) as file:
        return _read_series(path, file, candidates, chosen, text, opening, len(images) == 1)


def _list_series(file: tifffile.TiffFile, opening: Opening) -> list[tuple[str, list[int]]]:
    """Return each image's name and series: one, or all if a stack was written plane by plane."""
    series = file.series
    is_stack = all(s.kind == "shaped" and s.shape == series[0].shape and not s.name for s in series)
    if is_stack and opening.scene is None:
        return [("", list(range(len(series))))]
    numbers = [
        number
        for number, each in enumerate(series)
        if not (_ASIDES.fullmatch(each.name) or each.keyframe.is_reduced or each.keyframe.is_mask)
    ] or list(range(len(series)))
    return [(series[number].name, [number]) for number in numbers]


def _map_axes(series: tifffile.TiffPageSeries) -> str:
    """Return the axes of `series` in letters of TZCYXS, with Q for any other."""
    axes = series.axes
    candidates = [axis for axis in axes if axis in _CHANNEL_LIKE_AXES]
    if series.kind == "ome" and "C" not in axes and len(candidates) == 1:
        axes = axes.replace(candidates[0], "C")
    return "".join(axis if axis in "TZCYXS" else "Q" for axis in axes)


def _find_scene_axes(series: tifffile.TiffPageSeries) -> dict[str, int]:
    """Return the index of each axis whose elements are scenes, by its name."""
    names = _SCENE_AXES.get(series.kind, {})
    letters = enumerate(zip(series.axes, _map_axes(series), strict=True))
    return {names[old]: axis for axis, (old, new) in letters if new == "Q" and old in names}


def _read_series(
    path: Path,
    file: tifffile.TiffFile,
    candidates: list[tuple[str, list[int]]],
    ome: Element | None,
    xml: str | None,
    opening: Opening,
    can_choose: bool = True,
) -> Image:
    """Read the scene that `opening` selects among `candidates`, as `_list_series` gives them.

    If `can_choose`, each position, tile, angle or phase within a series is a scene too.
    """
    scenes = []
    for name, numbers in candidates:
        series = file.series[numbers[0]]
        scene_axes = _find_scene_axes(series) if can_choose else {}
        sizes = {word: series.shape[axis] for word, axis in scene_axes.items()}
        for suffix, indices in list_index_scenes(sizes):
            selection = {scene_axes[word]: index for word, index in indices.items()}
            scenes.append((suffix or name, numbers, selection))
    _, numbers, selection = scenes[opening.choose([name for name, _, _ in scenes])]
    series = file.series[numbers[0]]
    check_claim(series.shape, series.dtype, in_memory=False)
    _check_whole(file, series)
    image = _read_pixels(path, file, numbers, xml, 0 if selection else opening.lazy_above)
    if selection:
        image = _select_indices(image, selection, opening.lazy_above)
    page: Any = series.keyframe
    notes = our_notes(file)
    names = read_channel_names(series, ome)
    channel_count = dict(zip(image.axes, image.data.shape, strict=True)).get("C")
    placement = Placement.along_axes(image.label_axes, read_calibration(file, series, ome))
    image = replace(
        image,
        placement=placement.with_note((notes or {}).get("placement")),
        channel_names=tuple(names) if all(names) and len(names) == channel_count else (),
    ).with_header(holds_labels=notes is not None)
    # The palette of an LSM is always a lookup table for intensities.
    ignores_palette = opening.as_labels or series.kind == "lsm"
    return _upright(_coloured(_signed(image, file), page, file.is_imagej, ignores_palette), page)


def _read_pixels(
    path: Path, file: tifffile.TiffFile, numbers: list[int], xml: str | None, lazy_above: float
) -> Image:
    """Return one series with its pyramid, or the stack of several, without calibration."""
    series = file.series[numbers[0]]
    limit = lazy_above / len(numbers)
    arrays: list[Any] = [_pixels(path, xml, file.series[n], n, 0, limit) for n in numbers]
    if len(arrays) > 1:
        return Image(np.stack(arrays), "Q" + _map_axes(series))
    levels = enumerate(series.levels[1:], 1)
    coarser = tuple(_pixels(path, xml, level, numbers[0], n, 0) for n, level in levels)
    return Image(arrays[0], _map_axes(series), coarser=coarser)


def _select_indices(image: Image, selection: dict[int, int], lazy_above: float) -> Image:
    """Index a lazy `image` by `selection` (axis to index); load it up to `lazy_above` bytes."""
    index = tuple(selection.get(axis, slice(None)) for axis in range(len(image.axes)))
    axes = "".join(letter for axis, letter in enumerate(image.axes) if axis not in selection)
    image = image.mapped(lambda data: data[index], axes=axes)
    return image if image.data.nbytes > lazy_above else replace(image, data=load(image.data))


def _check_whole(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> None:
    """tifffile reads past such damage, and gives fewer or blank planes."""
    handle = file.filehandle
    handle.seek(file.pages.next_page_offset or 0)
    whole = handle.read(file.tiff.offsetsize) == bytes(file.tiff.offsetsize)
    if file.is_imagej and series.kind == "generic":
        whole &= (file.imagej_metadata or {}).get("images", 1) <= len(file.pages)
    if series.dataoffset is not None:
        whole &= series.dataoffset + series.nbytes <= handle.size
    else:
        if whole and (lacking := sum(page is None for page in series)):
            raise ValueError(
                f"{lacking} of its {len(series)} planes are missing. It is cut short, or the "
                "acquisition was stopped."
            )
        last = file.pages[-1]
        ends = map(sum, zip(last.dataoffsets, last.databytecounts, strict=False))
        whole &= max(ends, default=0) <= handle.size
    if not whole:
        raise ValueError("It is cut short or damaged: some of its pixels are missing.")


def _pixels(
    path: Path,
    xml: str | None,
    series: tifffile.TiffPageSeries,
    number: int,
    level: int,
    lazy_above: float,
) -> Array:
    shape, dtype, page = series.shape, series.dtype, series.keyframe
    fill_value = get_fill_value(series)
    if series.nbytes <= lazy_above:
        return fetch(lambda _: series.asarray(fillvalue=fill_value), shape, dtype, math.inf)
    planes = max(len(shape) - len(page.shape), 0)
    if series.dataoffset is not None:
        stored = dtype.newbyteorder(page.parent.byteorder)
        return fetch(
            partial(mapped_part, path, stored, series.dataoffset, shape), shape, dtype, 0, planes
        )
    part = partial(
        _decoded, path, shape, omexml=xml, series=number, level=level, fillvalue=fill_value
    )
    if series.is_multifile and not level:  # Or each read would open all the files.
        pages = [(each.parent.filehandle.path, each.index) for each in series if each is not None]
        part = partial(_part_of_files, pages, shape, planes, dtype)
    sides = {"Y": page.tilelength or page.rowsperstrip, "X": page.tilewidth or page.imagewidth}
    chunks = [min(sides.get(axis, 1) or n, n) for axis, n in zip(series.axes, shape, strict=True)]
    return fetch(part, shape, dtype, 0, planes, tuple(chunks))


def _decoded(path: Path | str, shape: tuple[int, ...], box: Box, **which: Any) -> Any:
    if shape_of(box) != shape:
        require("zarr", "zarr")
        which["selection"] = box
    return tifffile.imread(path, is_mmstack=False, **which)


def _part_of_files(
    pages: list[tuple[str, int]], shape: tuple[int, ...], planes: int, dtype: np.dtype, box: Box
) -> np.ndarray:
    def read_page(place: tuple[int, ...], inner: Box) -> Any:
        path, index = pages[np.ravel_multi_index(place, shape[:planes])]
        return _decoded(path, shape[planes:], inner, key=index)

    return by_planes(box, planes, dtype, read_page)


def _signed(image: Image, file: tifffile.TiffFile) -> Image:
    """ImageJ has no signed 16 bits. It adds 32,768, and notes a function that takes it off."""
    notes = file.imagej_metadata or {}
    function = tuple(notes.get(name) for name in ("cf", "c0", "c1"))
    if function != (0, -32768, 1) or image.data.dtype != np.uint16:
        return image
    return image.mapped(lambda data: (data ^ np.uint16(2**15)).view(np.int16))


def _coloured(image: Image, page: tifffile.TiffPage, from_imagej: bool, as_labels: bool) -> Image:
    """Leave S only where it means RGB(A)."""
    kind, data, axes = page.photometric, image.data, image.axes
    if kind == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        measured = from_imagej and (image.unit is not None or data.ndim > 2)
        if as_labels or measured or is_ramp(palette):
            return image
        image = image.mapped(partial(apply_palette, palette=palette))
        return replace(image, axes=axes.ljust(image.data.ndim, "S"))
    if "S" not in axes:
        return image
    at, others = axes.index("S"), axes.replace("S", "")
    if kind == tifffile.PHOTOMETRIC.SEPARATED and data.shape[at] == 4 and data.dtype == np.uint8:
        return image.mapped(lambda inks: _printed(np.moveaxis(inks, at, -1)), axes=others + "S")
    if kind == tifffile.PHOTOMETRIC.YCBCR and page.compression not in _RGB_DECODERS:
        raise ValueError("Its colours are stored as YCbCr. Save it as RGB.")
    if kind in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR) and data.shape[at] <= 4:
        return image
    if data.shape[at] == 2 and any(page.extrasamples):  # Grey and alpha.
        return image.mapped(lambda both: np.moveaxis(both, at, -1)[..., 0], axes=others)
    return replace(image, axes=axes.replace("S", "Q" if "C" in axes else "C"))


def _printed(inks: Any) -> Any:
    light = 255 - inks.astype(np.uint16)
    return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def _upright(image: Image, page: tifffile.TiffPage) -> Image:
    turn = _UPRIGHT.get(page.tags.valueof("Orientation"))
    if turn is None:
        return image
    (swap, down, across), axes, placement = turn, image.axes, image.placement
    if swap:
        order = [*range(len(placement.axes) - 2), len(placement.axes) - 1, len(placement.axes) - 2]
        image = image.mapped(
            lambda data: np.swapaxes(data, axes.index("Y"), axes.index("X")),
            placement=placement.rearranged(placement.axes, order),
        )
    steps = tuple(slice(None, None, {"Y": down, "X": across}.get(axis)) for axis in axes)
    return image.mapped(lambda data: data[steps])
