"""The axes and coordinate transformations of an OME-Zarr multiscale image."""

from collections.abc import Iterator
from typing import Any

import numpy as np

type Metadata = dict[str, Any]


def read_coordinates(
    multiscale: Metadata, version: str | None
) -> tuple[list[Metadata], np.ndarray, np.ndarray]:
    """Return the axes, and the scale and translation of the finest level.

    Raises
    ------
    ValueError
        If the calibration needs a transformation other than a scale or a translation.
    """
    transformations = multiscale["datasets"][0].get("coordinateTransformations", [])
    if "coordinateSystems" in multiscale:
        axes, shared_transformations = _select_coordinate_system(multiscale, transformations)
    else:
        axes = multiscale.get("axes", [None])
        shared_transformations = multiscale.get("coordinateTransformations") or []
    if not all(isinstance(axis, dict) for axis in axes):
        raise ValueError(
            f"It has OME-Zarr version {version or 'unknown'} and no axis metadata; "
            "expected version 0.4, 0.5 or 0.6."
        )
    scale = np.ones(len(axes))
    translation = np.zeros(len(axes))
    for step in _flatten_sequences([*transformations, *shared_transformations]):
        if not _is_supported(step):
            raise ValueError(
                f"It has a coordinate transformation of type {step['type']!r}"
                f"{' stored in an array' if 'path' in step else ''}; expected 'identity', or "
                "'scale' or 'translation' with its values in the metadata."
            )
        scale = scale * step.get("scale", 1)
        translation = translation * step.get("scale", 1) + step.get("translation", 0)
    return axes, scale, translation


def _select_coordinate_system(
    multiscale: Metadata, transformations: list[Metadata]
) -> tuple[list[Metadata], list[Metadata]]:
    """Return the axes of a 0.6 image, and the transformations that follow those of a level.

    The specification recommends the intrinsic coordinate system, which is the output of each
    level's `transformations`, for viewing and processing. Other systems, such as an atlas, are
    ignored, with two exceptions: a sole scale or translation, which is how 0.5 metadata is
    converted, and a transformation that gives units to an intrinsic system that has none.
    """
    systems = {system["name"]: system["axes"] for system in multiscale["coordinateSystems"]}
    intrinsic_name = _get_system_name(transformations[0]["output"])
    if intrinsic_name not in systems:
        raise ValueError(
            f"Its finest level maps to the coordinate system {intrinsic_name!r}; "
            f"expected one of {list(systems)}."
        )
    outputs = [
        (systems[name], step)
        for step in multiscale.get("coordinateTransformations") or []
        if _get_system_name(step["input"]) == intrinsic_name
        and (name := _get_system_name(step["output"])) in systems
    ]
    has_units = _has_spatial_units(systems[intrinsic_name])
    for axes, step in outputs:
        is_sole_scaling = len(outputs) == 1 and all(map(_is_supported, _flatten_sequences([step])))
        if is_sole_scaling or (_has_spatial_units(axes) and not has_units):
            return axes, [step]
    return systems[intrinsic_name], []


def _get_system_name(reference: Metadata | str) -> str | None:
    """Return the name of a coordinate system, or None if it belongs to another group."""
    if isinstance(reference, str):  # Drafts of 0.6 give only the name.
        return reference
    return None if reference.get("path") else reference.get("name")


def _has_spatial_units(axes: list[Metadata]) -> bool:
    return any(axis.get("type") == "space" and axis.get("unit") for axis in axes)


def _flatten_sequences(transformations: list[Metadata]) -> Iterator[Metadata]:
    for step in transformations:
        if step["type"] == "sequence":
            yield from _flatten_sequences(step["transformations"])
        else:
            yield step


def _is_supported(step: Metadata) -> bool:
    kind = step["type"]
    return kind == "identity" or (kind in ("scale", "translation") and kind in step)
