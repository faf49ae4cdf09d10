"""The calibration and channel names of a TIFF series, in each dialect that states them."""

import re
from html import unescape
from typing import Any
from xml.etree.ElementTree import Element

import tifffile

from .._image.units import TIME_UNITS, UNITS, convert, symbol_of, time_symbol_of
from ._calibration import AxisCalibration, compute_uniform_step

_PRINT_DPI = (72, 96, 150, 300, 600, 1200)  # These describe a print, not the specimen.
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "µm"}
_NDPI_DEPTH_TAG = 65424  # The position of a focal plane, in nm.


def read_calibration(
    file: tifffile.TiffFile, series: tifffile.TiffPageSeries, ome: Element | None
) -> AxisCalibration:
    """Return the calibration of `series`. `ome` is its Image element in an OME-TIFF."""
    if ome is not None and (pixels := ome.find("{*}Pixels")) is not None:
        return _read_ome_calibration(pixels)
    page = series.keyframe
    densities = dict(zip("XY", page.resolution, strict=True))
    sizes = {axis: 1 / density if density else None for axis, density in densities.items()}
    if (metadata := file.imagej_metadata) is not None:
        return _read_imagej_calibration(metadata, sizes)
    calibration: AxisCalibration = {}
    unit = _RESOLUTION_UNITS.get(page.resolutionunit)
    if microns := _read_vendor_spacing(file, series):
        calibration = {axis: (size, "µm", 0) for axis, size in microns.items()}
    elif unit and not _is_print_resolution(page.resolution[0], unit):
        calibration = {
            a: (size and convert(size, unit, "µm"), "µm", 0) for a, size in sizes.items()
        }
    if series.kind == "ndpi" and "Z" in series.axes:
        depths = [each.aspage().tags.valueof(_NDPI_DEPTH_TAG, 0) for each in series[:2] if each]
        calibration["Z"] = abs(depths[1] - depths[0]) / 1000, "µm", 0
    if series.kind == "lsm" and "T" in series.axes:
        calibration["T"] = compute_uniform_step(series.coords.get("T", [])), "s", 0
    return calibration


def _read_ome_calibration(pixels: Element) -> AxisCalibration:
    """Return the steps that `pixels` states, or else those between its Plane elements."""
    calibration: AxisCalibration = {}
    for axis, name in zip(
        "TZYX", ["TimeIncrement", *map("PhysicalSize{}".format, "ZYX")], strict=True
    ):
        default_unit = "s" if axis == "T" else "µm"
        calibration[axis] = float(pixels.get(name) or 0), pixels.get(f"{name}Unit", default_unit), 0
    if not calibration["Z"][0]:
        calibration["Z"] = _compute_plane_step(pixels, "Z"), "µm", 0
    if not calibration["T"][0]:
        calibration["T"] = _compute_plane_step(pixels, "T"), "s", 0
    return calibration


def _compute_plane_step(pixels: Element, axis: str) -> float:
    """Return the step of PositionZ in µm, or of DeltaT in seconds; 0 if unknown or uneven."""
    name = {"Z": "PositionZ", "T": "DeltaT"}[axis]
    coordinates = {}
    for plane in pixels.iterfind(f"{{*}}Plane[@{name}]"):
        if any(int(plane.get(f"The{other}", 0)) for other in "ZCT" if other != axis):
            continue
        if axis == "T":
            unit = time_symbol_of(plane.get("DeltaTUnit", "s"))
        else:  # The schema's default unit is "reference frame", which is no length.
            unit = symbol_of(plane.get("PositionZUnit"))
        if unit in UNITS | TIME_UNITS:
            value = convert(float(plane.attrib[name]), unit, "s" if axis == "T" else "µm")
            coordinates[int(plane.get(f"The{axis}", 0))] = value
    indices = range(int(pixels.attrib[f"Size{axis}"]))
    if len(coordinates) != len(indices):
        return 0
    return compute_uniform_step([value for _, value in sorted(coordinates.items())])


def _read_imagej_calibration(
    metadata: dict[str, Any], sizes: dict[str, float | None]
) -> AxisCalibration:
    """Combine ImageJ's `metadata` with the pixel `sizes` of the resolution tags."""
    calibration: AxisCalibration = {"T": (metadata.get("finterval"), metadata.get("tunit", "s"), 0)}
    z_size = abs(metadata.get("spacing", 1))  # ImageJ omits a spacing of 1.
    for axis, size in (sizes | {"Z": z_size}).items():
        unit = metadata.get(f"{axis.lower()}unit", metadata.get("unit"))
        origin_index = metadata.get(f"{axis.lower()}origin", 0)  # The pixel at coordinate 0.
        calibration[axis] = size, unit, 0 - origin_index * (size or 0)
    return calibration


def _read_vendor_spacing(
    file: tifffile.TiffFile, series: tifffile.TiffPageSeries
) -> dict[str, float]:
    """Return the pixel size in µm per axis from a vendor's metadata, or {}."""
    text = file.pages.first.description
    # tifffile misses a decimal comma, and the pixel size of a Philips slide without a pyramid.
    if match := re.search(r"\|\s*MPP\s*=\s*(\d+,\d+)", text):
        return dict.fromkeys("YX", float(match[1].replace(",", ".")))
    if file.is_philips and (match := re.search(r'"DICOM_PIXEL_SPACING"[^>]*>([^<]+)', text)):
        sizes = [convert(float(n), "mm", "µm") for n in re.findall(r"\d[\d.e-]*", match[1])]
        return dict(zip("YX", sizes, strict=True))
    return {
        axis: float(f"{abs(size):.12g}")
        for axis, size in series.coord_scales.items()
        if axis in "ZYX" and series.coord_units.get(axis) == "micrometer"
    }


def _is_print_resolution(density: float, unit: str) -> bool:
    """Return whether `density` pixels per `unit` is a printer's resolution.

    Microscopes use centimetres too, so in that unit only the usual printer values count.
    """
    dpi = density * convert(1, "inch", unit)
    if unit == "inch":
        return dpi <= _PRINT_DPI[-1]
    return density <= 1 or any(abs(dpi / usual - 1) < 0.005 for usual in _PRINT_DPI)


def read_channel_names(series: tifffile.TiffPageSeries, ome: Element | None) -> list[str]:
    """Return a name per channel, with "" for an unnamed one, or [] if the dialect has none."""
    if ome is not None:
        return [channel.get("Name", "") for channel in ome.iterfind("{*}Pixels/{*}Channel")]
    if series.kind == "qpi":
        return [_get_qptiff_name(page.aspage().description) for page in series if page is not None]
    if series.kind in ("lsm", "indica"):
        return [str(name) for name in series.coords.get("C", [])]
    return []


def _get_qptiff_name(description: str) -> str:
    """Return the stained target, or else the filter, whose name repeats across cycles."""
    for tag in ("Biomarker", "Name"):
        if match := re.search(rf"<{tag}>\s*([^<\s][^<]*?)\s*</{tag}>", description):
            return unescape(match[1])
    return ""
