"""The Python call and the command that give what the Superpixels widget shows."""

import os
import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from napari.layers import Layer

from ..._image.placement import Placement
from ..._methods.table import METHODS
from ..._session.session import Choice
from ..._session.subject import Subject
from ..._settings import Settings
from ...io.image import without_channels
from ...io.paths import stem
from ...io.sources import is_folder_of_images
from ..common.drawn import is_found_tissue
from ..common.opened import OPENED, are_channels_of_one
from ..common.resolution import original_of


def _chosen(settings: Settings) -> dict[str, Any]:
    """Those that the method reads, and that are not at their default."""
    default = asdict(Settings(settings.method))
    relevant = asdict(METHODS[settings.method].relevant(settings))
    return {name: value for name, value in relevant.items() if value != default[name]}


def python_call(settings: Settings, choice: Choice[Layer], subject: Subject, pixels: int) -> str:
    """For napari's console. `pixels` is how many are segmented."""

    def data(layer: Layer) -> str:
        return f"viewer.layers[{layer.name!r}].data" + "[0]" * layer.multiscale

    if choice.within is not None:
        raise ValueError("No call can name drawn shapes. Copy the command, or use io.read_area.")
    keywords, axis = _chosen(settings), subject.channel_axis
    method, rgb = METHODS[settings.method], subject.rgb
    arrays = [data(layer) for layer in (choice.image, *choice.channels)]
    if axis == -1 and not rgb:
        arrays = [f"{array}[..., :3]" for array in arrays]
    image = arrays[0]
    if len(arrays) > 1:
        image = (
            f"np.{'stack' if axis is None else 'concatenate'}([{', '.join(arrays)}], {axis or 0})"
        )
        axis = axis or 0
    if not method.function:
        keywords = {"settings": settings}
    elif size := keywords.pop("segment_size", None):
        keywords.setdefault("n_segments", max(round(pixels / size), 1))
    keywords |= {"channel_axis": axis} | ({} if axis is None else {"rgb": rgb})
    if len(set(subject.spacing)) > 1:
        keywords["spacing"] = subject.squeezed(subject.spacing)
    cut = [f"{n}={keywords[n]!r}" for n in ("threshold", "n_segments") if n in keywords]
    rest = [f"{n}={v!r}" for n, v in keywords.items() if n not in ("threshold", "n_segments")]
    if choice.mask is not None:
        squeeze = "" if subject.unit_axis is None else f".squeeze({subject.unit_axis})"
        rest.append(f"mask={data(choice.mask)}{squeeze}")
    if method.function and method.build:
        call = f"{method.function}({', '.join(['image', *rest])}).cut({', '.join(cut)})"
    else:
        call = f"{method.function or 'segment'}({', '.join(['image', *cut, *rest])})"
    imports = "import numpy as np\n" * (len(arrays) > 1) + "import napari_adaptels as na\n"
    imports += "from napari_adaptels import Settings\n" * (not method.function)
    return f"{imports}\nimage = {image}\nlabels = na.{call}\n"


def command(settings: Settings, choice: Choice[Layer], like: Placement) -> tuple[str, list[str]]:
    """The command, and what the user still has to supply."""
    layer, words, needs = choice.image, [], []
    source = layer.metadata.get(OPENED)
    original, resolution = original_of(layer)
    path = source.path if source else (original or layer).source.path
    if path is None:
        needs.append("Save the image, and put its path in place of INPUT.")
    elif is_folder_of_images(Path(path)):
        words.append("--stack")
    if source and source.scene is not None:
        words.append(_option("scene", source.scene))
    if resolution.microns or resolution.level:
        name = "resolution" if resolution.microns else "level"
        words.append(_option(name, resolution.microns or resolution.level))

    chosen = [other.metadata.get(OPENED) for other in (layer, *choice.channels)]
    if len(chosen) > 1 and not (
        source and all(are_channels_of_one(layer, other) for other in choice.channels)
    ):
        needs.append("Save the channels as one file first.")
    elif source and source.channel is not None:
        weights = np.zeros(like.header.channels)
        weights[[s.channel for s in chosen]] = settings.channel_weights or 1
        if len(weights) > 1:
            settings = replace(settings, channel_weights=weights)

    shown = like.axes + "S" * layer.rgb
    if not source:  # Another reader opened it, and may have ignored what the file says.
        if layer.ndim > 2:
            words += ["--axes", shown.rjust(layer.ndim + layer.rgb, "C")]
    elif without_channels(source.axes) != without_channels(like.axes):
        letters = list(shown)
        if len(letters) < len(source.axes):
            letters.insert(max(source.axes.find("C"), 0), "C")
        words += ["--axes", "".join(letters)]
    ones = (1.0,) * len(like.space)
    spacing = np.divide(like.spacing or ones, np.take(like.spans, like.space))  # Of the full image.
    if like.steps and like.unit is None and np.allclose(spacing, 1):
        is_known = len(spacing) == 2 or bool(source and source.spacing is None)
    elif source and like.spacing and source.spacing:
        is_known = len(source.spacing) == len(spacing) and np.allclose(
            spacing, source.spacing, 1e-12, 0
        )
    else:
        is_known = like.spacing is None and (source.spacing is None if source else len(ones) == 2)
    if not is_known:
        words += [_option("spacing", spacing), *(["--unit", like.unit] if like.unit else [])]
    if without_channels(like.axes) == "TYX" and choice.time_weight != 1:
        words.append(_option("time_weight", choice.time_weight))
    if choice.mask is not None:
        words += ["--mask", "MASK.tif"]
        needs.append("Save the mask as MASK.tif.")
    if choice.within is not None and is_found_tissue(choice.within):
        words += ["--within", "tissue"]
    elif choice.within is not None:
        words += ["--within", "AREA.geojson"]
        needs.append(f"Save “{choice.within.name}” as AREA.geojson.")

    given = {"method": settings.method, **_chosen(settings)}
    if "n_segments" in given:
        given.pop("segment_size", None)
    words += [_option(name, value) for name, value in given.items()]
    output = f"{stem(path)}.labels.tif" if path else "labels.tif"
    output = f"./{output}" if output.startswith("-") else output
    return _join(["adaptels", "segment", str(path or "INPUT"), "-o", output, *words]), needs


def _option(name: str, value: object) -> str:
    """With =, so that a negative number is not taken for an option."""
    flag = "--" + name.replace("_", "-")
    return (
        flag
        if value is True
        else f"{flag}={','.join(map(str, np.asarray(value).ravel().tolist()))}"
    )


def _join(words: list[str]) -> str:
    if os.name == "nt":  # No file name there holds a double quote.
        return " ".join(word if shlex.quote(word) == word else f'"{word}"' for word in words)
    return shlex.join(words)
