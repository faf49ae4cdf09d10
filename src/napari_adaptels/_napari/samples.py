"""The entries of napari's sample menu. All work offline."""

from typing import Any

from skimage import data

from ..samples import EM_SPACING, NUCLEI_SPACING, synthetic_mitochondria, synthetic_nuclei

Layers = list[tuple[Any, dict[str, Any], str]]


def histology() -> Layers:
    return [(data.immunohistochemistry(), {"name": "histology"}, "image")]


def astronaut() -> Layers:
    return [(data.astronaut(), {"name": "astronaut"}, "image")]


def coins() -> Layers:
    return [(data.coins(), {"name": "coins"}, "image")]


def nuclei() -> Layers:
    image, truth = synthetic_nuclei()
    place = {"scale": NUCLEI_SPACING, "units": "um"}
    return [
        (truth, {"name": "synthetic nuclei truth", "visible": False, **place}, "labels"),
        (image, {"name": "synthetic nuclei", **place}, "image"),
    ]


def mitochondria() -> Layers:
    keywords = {"name": "synthetic mitochondria", "scale": EM_SPACING, "units": "nm"}
    return [(synthetic_mitochondria()[0], keywords, "image")]
