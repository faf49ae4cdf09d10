"""The names and colours of labels, as a layer holds them. Copies and writers get them too."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import to_hex
from napari.layers import Labels
from napari.utils import DirectLabelColormap
from napari.utils.colormaps import label_colormap

from ..._util.classes import LabelClass
from .placing import State

_KIND, _CLASSES = "adaptels kind", "adaptels classes"
CHECKED = "adaptels checked"  # The key of `Work.checked` in a layer's metadata.
BACKGROUND = "adaptels background"  # Likewise.
# Okabe and Ito's, which colour-blind people tell apart.
_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#0072b2", "#d55e00", "#f0e442")
_UNNAMED = "#a0a0a0"  # Of labels that are not in the list of classes.


def colour_of(label: int, chosen: str | None = None) -> str:
    return chosen or _COLOURS[(label - 1) % len(_COLOURS)]


def class_keywords(kind: str, classes: Mapping[int, LabelClass]) -> dict[str, Any]:
    """For a new layer. Single objects keep napari's colours, and may have names."""
    keywords: dict[str, Any] = {"metadata": {_KIND: kind, _CLASSES: dict(classes)}}
    named = {
        label: name for label, (name, colour) in classes.items() if kind == "classes" or not colour
    }
    if any(named.values()):
        keywords["features"] = {"index": list(named), "name": list(named.values())}
    if kind == "classes":
        colours: dict[Any, Any] = {n: colour_of(n, colour) for n, (_, colour) in classes.items()}
        keywords["colormap"] = DirectLabelColormap(
            color_dict={None: _UNNAMED, **colours, 0: "transparent"}
        )
    return keywords


def give_classes(layer: Labels, kind: str, classes: Mapping[int, LabelClass]) -> None:
    keywords = class_keywords(kind, classes)
    if kind != "classes" and layer.metadata.get(_KIND) == "classes":
        keywords = {"colormap": label_colormap(49), "features": {}} | keywords
    layer.metadata.update(keywords.pop("metadata"))
    if not set(layer.features) <= {"index", "name"}:  # The user's own table stays.
        keywords.pop("features", None)
    for name, value in keywords.items():
        setattr(layer, name, value)


def classes_in(metadata: Mapping[str, Any]) -> tuple[str, dict[int, LabelClass]]:
    return metadata.get(_KIND, "instances"), dict(metadata.get(_CLASSES, {}))


def named_labels(state: State) -> dict[int, LabelClass]:
    """For exports: the classes, or else the names among a layer's features."""
    (kind, classes), features = classes_in(state["metadata"]), state["features"]
    if kind == "classes":
        return classes
    if "name" not in features:
        return {}
    labels = features["index"] if "index" in features else range(len(features))
    return {
        int(label): LabelClass(
            name, to_hex(np.ravel(state["colormap"].map(int(label)))[:3].tolist())
        )
        for label, name in zip(labels, features["name"], strict=True)
        if label and isinstance(name, str) and name
    }
