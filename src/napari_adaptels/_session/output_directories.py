"""The stored mapping from read-only image directories to the directories of their annotations."""

import json
from pathlib import Path

from .._util.atomic import replacing
from ..annotate.autosave import get_autosave_root, make_autosave_folder
from ..io.paths import is_annotation, named_as_images
from .label_set_names import make_unique_name

_FILE_NAME = "directories.json"
_VERSION = 1


def get_output_directory(image_directory: Path) -> Path:
    """Return the directory that receives the annotations of the images in `image_directory`."""
    return Path(_read_mapping().get(str(image_directory.resolve()), image_directory))


def set_output_directory(image_directory: Path, directory: Path) -> None:
    """Store the annotations of the images in `image_directory` under `directory` from now on.

    A subdirectory is created if `directory` already serves other images, whose file names could
    be the same.
    """
    mapping = _read_mapping()
    key = str(image_directory.resolve())
    mapping.pop(key, None)
    directory = directory.resolve()
    if str(directory) != key:
        has_images = not all(map(is_annotation, named_as_images(directory)))
        if has_images or str(directory) in mapping.values():
            used_names = [path.name for path in directory.iterdir()]
            directory /= make_unique_name(f"{Path(key).name} annotations", used_names)
            directory.mkdir()
        mapping[key] = str(directory)
    make_autosave_folder(get_autosave_root())
    with replacing(get_autosave_root() / _FILE_NAME) as temporary_path:
        temporary_path.write_text(json.dumps({"version": _VERSION, "directories": mapping}))


def _read_mapping() -> dict[str, str]:
    path = get_autosave_root() / _FILE_NAME
    if not path.exists():
        return {}
    try:
        return dict(json.loads(path.read_bytes())["directories"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged ({error}). Repair or delete it.") from error
