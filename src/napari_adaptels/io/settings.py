"""Settings as a plain dict, and as a small TOML file that people can edit."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from .._settings import Settings
from .paths import AnyPath, atomic

VERSION = 1
MAX_BYTES = 2**20
_AUTO = "auto"  # TOML has no None.


def settings_to_dict(settings: Settings) -> dict[str, Any]:
    """The version and every setting, in types that JSON and TOML hold."""
    values = {name: _AUTO if value is None else value for name, value in asdict(settings).items()}
    return json.loads(json.dumps({"version": VERSION, **values}, default=lambda v: v.item()))


def settings_from_dict(values: Mapping[str, Any]) -> Settings:
    """Settings that are left out, None or "auto" take their defaults."""
    given = dict(values)
    version = given.pop("version", VERSION)
    if version != VERSION:
        raise ValueError(
            f"These settings have version {version!r}, but this release of napari-adaptels "
            f"reads version {VERSION}."
        )
    names = [field.name for field in fields(Settings)]
    for name in given:
        if name not in names:
            raise ValueError(f"{name!r} is not a setting. The settings are {', '.join(names)}.")
    try:
        return Settings(**{name: v for name, v in given.items() if v not in (None, _AUTO)})
    except (TypeError, OverflowError) as error:
        raise ValueError(str(error)) from None


def write_settings(path: AnyPath, settings: Settings) -> None:
    """Save settings as TOML."""
    lines = [f"{name} = {json.dumps(v)}\n" for name, v in settings_to_dict(settings).items()]
    with atomic(path) as draft:
        draft.write_text("# Settings of napari-adaptels\n" + "".join(lines), encoding="utf-8")


def read_settings(path: AnyPath) -> Settings:
    """Load a settings file. A ValueError names the file and what is wrong in it."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("It is over 1 MB, which is too large for settings.")
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if not values:
            raise ValueError("It holds no settings.")
        return settings_from_dict(values)
    except UnicodeDecodeError:
        raise ValueError(f"{path}: Settings must be text saved as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(
            f'{path}: {error}. Write one setting per line, as threshold = 40.5 or method = "snic".'
        ) from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
