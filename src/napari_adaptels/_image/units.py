"""Units of length and time, as files spell them."""

import re

# Symbol: its name in OME-Zarr, and its length in metres.
UNITS = {
    "pm": ("picometer", 1e-12),
    "Å": ("angstrom", 1e-10),
    "nm": ("nanometer", 1e-9),
    "µm": ("micrometer", 1e-6),
    "mm": ("millimeter", 1e-3),
    "cm": ("centimeter", 1e-2),
    "inch": ("inch", 0.0254),
    "m": ("meter", 1.0),
}
_SPELLINGS = {
    **{symbol.casefold(): symbol for symbol in UNITS},
    **{name: symbol for symbol, (name, _) in UNITS.items()},
    **{name.replace("meter", "metre"): symbol for symbol, (name, _) in UNITS.items()},
    **{"um": "µm", "micron": "µm", "a": "Å", "in": "inch"},
    **dict.fromkeys(("", "pixel", "px", "unknown", "dimensionless")),
}
# The same for time, in seconds.
TIME_UNITS = {
    "ns": ("nanosecond", 1e-9),
    "µs": ("microsecond", 1e-6),
    "ms": ("millisecond", 1e-3),
    "s": ("second", 1.0),
    "min": ("minute", 60.0),
    "h": ("hour", 3600.0),
    "d": ("day", 86400.0),
}
_TIME_SPELLINGS = {
    **{symbol.casefold(): symbol for symbol in TIME_UNITS},
    **{name + s: symbol for symbol, (name, _) in TIME_UNITS.items() for s in ("", "s")},
    **{"us": "µs", "usec": "µs", "msec": "ms", "sec": "s", "secs": "s", "mins": "min", "hr": "h"},
    **dict.fromkeys(("", "unknown", "frame", "frames", "hz", "ppm", "rads")),
}


def symbol_of(unit: object) -> str | None:
    """Such as "µm" for "microns". None for pixels; an unknown unit stays as it is."""
    # ImageJ writes µ as \u00B5.
    text = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda m: chr(int(m[1], 16)), str(unit or "").strip())
    return _SPELLINGS.get(text.casefold().removesuffix("s"), text)


def time_symbol_of(unit: object) -> str | None:
    """Such as "min" for "minutes". None for frames; an unknown unit stays as it is."""
    text = str(unit or "").strip()
    return _TIME_SPELLINGS.get(text.casefold(), text)


def full_name(unit: str) -> str:
    """As OME-Zarr and napari spell it."""
    return (UNITS | TIME_UNITS).get(unit, (unit,))[0]


def convert(size: float, unit: str | None, to: str | None) -> float:
    """Unchanged, unless both units are known and of one kind."""
    for table in (UNITS, TIME_UNITS):
        if unit != to and unit in table and to in table:
            return float(f"{size * table[unit][1] / table[to][1]:.15g}")
    return size
