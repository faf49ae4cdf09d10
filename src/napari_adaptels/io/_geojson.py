"""GeoJSON as QuPath reads and writes it."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from .outlines import Outline


def write(path: Path, outlines: Iterable[Outline], is_annotation: bool) -> None:
    # QuPath handles a million detections, but only thousands of annotations.
    kind, before = "annotation" if is_annotation else "detection", b"\n"
    with path.open("wb", buffering=2**20) as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for outline in outlines:
            file.write(
                before + orjson.dumps(_feature(outline, kind), None, orjson.OPT_SERIALIZE_NUMPY)
            )
            before = b",\n"
        file.write(b"\n]}\n")


def _feature(outline: Outline, kind: str) -> dict[str, Any]:
    parts, number = outline.parts, str(outline.label)
    geometry: dict[str, Any] = {"type": "Polygon", "coordinates": parts[0]}
    if len(parts) > 1:
        geometry = {"type": "MultiPolygon", "coordinates": parts}
    if outline.z is not None or outline.t is not None:
        geometry["plane"] = {"c": -1, "z": outline.z or 0, "t": outline.t or 0}
    # QuPath drops properties that it does not know, but keeps metadata.
    properties: dict[str, Any] = {
        "objectType": kind,
        "label": outline.label,
        "metadata": {"label": number},
    }
    colour = {"color": list(bytes.fromhex(outline.colour[1:7]))} if outline.colour else {}
    if name := outline.class_name:  # It refuses an object that has a name but no colour.
        properties["classification"] = {"name": name, **colour} if colour else name
    else:
        properties |= {"name": number, **colour}
    if outline.measurements:
        properties["measurements"] = outline.measurements
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def read(path: Path) -> list[Outline]:
    """Points and lines come back without parts."""
    try:
        content = json.loads(path.read_bytes())
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"It is not valid JSON: {error}.") from None
    return [_outline(feature) for feature in _features(content)]


def _features(content: Any) -> Iterator[dict[str, Any]]:
    if isinstance(content, list):
        for item in content:
            yield from _features(item)
    elif not isinstance(content, dict) or "type" not in content:
        raise ValueError('It is not GeoJSON: an object has no "type".')
    elif content["type"] == "FeatureCollection":
        yield from _features(content["features"])
    elif content["type"] == "Feature":
        yield content
        yield from _features((content.get("properties") or {}).get("childObjects", []))
    else:
        yield {"geometry": content}


def _outline(feature: dict[str, Any]) -> Outline:
    geometry, properties = feature["geometry"] or {}, feature.get("properties") or {}
    plane = geometry.get("plane") or {}
    kind = properties.get("classification") or {}
    if isinstance(kind, str):
        kind = {"name": kind}
    label, noted = properties.get("label"), properties.get("metadata")
    if label is None and isinstance(noted, dict) and str(noted.get("label")).isdecimal():
        label = int(noted["label"])
    return Outline(
        _parts(geometry),
        int(plane.get("z", 0)),
        int(plane.get("t", 0)),
        label if type(label) is int else None,
        str(properties.get("name") or ""),
        str(kind.get("name") or ": ".join(kind.get("names", []))),
        _colour(kind) or _colour(properties),
    )


def _parts(geometry: dict[str, Any]) -> list[list[np.ndarray]]:
    kind = geometry.get("type")
    if kind == "GeometryCollection":
        return [part for member in geometry["geometries"] for part in _parts(member)]
    if kind in (None, "Point", "MultiPoint", "LineString", "MultiLineString"):
        return []
    if kind not in ("Polygon", "MultiPolygon"):
        raise ValueError(f"{kind!r} is not a type of geometry in GeoJSON.")
    parts = [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]
    return [[np.array(ring, float)[:, [0, 1]] for ring in part if ring] for part in parts if part]


def _colour(owner: dict[str, Any]) -> str | None:
    value = owner.get("color", owner.get("colorRGB"))
    if isinstance(value, int):  # Packed, before QuPath 0.4.
        value = [value >> 16, value >> 8, value]
    if not isinstance(value, list) or len(value) < 3:
        return None
    return "#" + bytes(int(part) & 255 for part in value[:3]).hex()
