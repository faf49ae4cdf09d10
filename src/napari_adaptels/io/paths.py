"""File names, and writing so that no half-written file stands under its final name."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

from .._util.atomic import replacing
from .formats import DICOM, IMAGES, TIFF, ZARR
from .notes import notes_of_saved_work
from .opening import SeveralScenes

AnyPath = str | os.PathLike[str]

_ANNOTATION = re.compile(r"\.annotation(-\d+)?\.(tif|zarr)$", re.IGNORECASE)
MARK = "napari-adaptels"  # The attribute of a store of our labels that says how it was made.
_SLIDE_SOP_CLASS_UID = b"1.2.840.10008.5.1.4.1.1.77.1.6"  # VL Whole Slide Microscopy Image.
_LITTER = ("thumbs.db", "desktop.ini", "icon\r")


def is_litter(name: str) -> bool:
    """What file browsers leave in the folders that they show."""
    return name == ".DS_Store" or name.startswith("._") or name.lower() in _LITTER


def ending(path: AnyPath, endings: Collection[str]) -> str:
    """The longest of the endings that the name has, in any case, or ""."""
    name = Path(path).name.lower()
    return max(filter(name.endswith, endings), key=len, default="")


def check_ending(path: AnyPath, endings: Collection[str], content: str) -> str:
    if found := ending(path, endings):
        return found
    raise ValueError(f"{path}: The name of {content} must end in one of {', '.join(endings)}.")


def stem(path: AnyPath) -> str:
    """The name without an image's ending; other dots stay."""
    name = Path(os.path.abspath(path)).name  # noqa: PTH100 - resolve() would follow links.
    return name[: len(name) - len(ending(name, IMAGES))]


def scene_stem(path: AnyPath, title: str) -> str:
    """How the files that belong to an image, or to one of its scenes, begin."""
    return ".".join(filter(None, (stem(path), safe_name(title))))


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def named_as_images(folder: Path) -> list[Path]:
    """Without hidden files, such as macOS's "._" copies."""
    return [p for p in folder.iterdir() if ending(p, IMAGES) and not p.name.startswith(".")]


def images_in(folder: Path) -> list[Path]:
    """In natural order, 2 before 10."""
    if not (found := named_as_images(folder)) and not holds_dicom(folder):
        raise ValueError("The folder holds no images in a format that can be read.")
    return sorted(found, key=natural_order)


def holds_dicom(folder: Path) -> bool:
    """Scanners often give such files no ending."""
    files = [p for p in folder.iterdir() if not p.name.startswith(".") and p.is_file()]
    unknown = (path for path in files if not ending(path, IMAGES) and path.name != "DICOMDIR")
    return any(ending(path, DICOM) for path in files) or any(map(is_dicom, islice(unknown, 8)))


def is_dicom(path: Path) -> bool:
    if found := ending(path, IMAGES):
        return found in DICOM
    with suppress(OSError), path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"
    return False


def list_dicom_files(directory: Path) -> list[Path]:
    """Return the DICOM images in `directory` in natural order, without hidden files."""
    paths = (p for p in directory.iterdir() if not p.name.startswith(".") and p.name != "DICOMDIR")
    return sorted((path for path in paths if path.is_file() and is_dicom(path)), key=natural_order)


def is_dicom_slide(path: Path) -> bool:
    """Return whether the file meta information of a DICOM file names the whole-slide SOP class."""
    with suppress(OSError), path.open("rb") as file:
        return _SLIDE_SOP_CLASS_UID in file.read(256)[132:]
    return False


def is_named_after(name: str, image: str) -> bool:
    """cell1.truth and Cell1_masks belong to cell1, and cell10 does not."""
    name, image = name.casefold(), image.casefold()
    return name.startswith(image) and not name[len(image) :][:1].isalnum()


def is_annotation(path: Path) -> bool:
    """By its name, which is how Annotate saves one beside its image."""
    return bool(_ANNOTATION.search(path.name))


def natural_order(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", stem(path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


@contextmanager
def blaming(path: AnyPath) -> Iterator[None]:
    """Name the file in every failure. Parsers raise all kinds of errors on damaged files."""
    try:
        yield
    except FileNotFoundError, PermissionError, ImportError:
        raise
    except MemoryError as error:
        raise MemoryError(f"{path}: It does not fit in memory. {error}".strip()) from error
    except SeveralScenes as error:
        raise SeveralScenes(f"{path}: {error}", error.names) from None
    except Exception as error:
        known = type(error) is ValueError
        cause = error if known else f"It is damaged or of another format ({error})."
        raise ValueError(f"{path}: {cause}") from error


@contextmanager
def atomic(path: AnyPath, *inputs: Path | None) -> Iterator[Path]:
    """As `replacing`, for a path that the user gave."""
    check_replaceable(Path(path), *inputs)
    with replacing(Path(path)) as draft:
        yield draft


def check_replaceable(path: Path, *inputs: Path | None) -> None:
    """No input is replaced, and no folder but an empty one or a store of labels that we wrote."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"The folder {path.parent} does not exist.")
    if not path.exists():
        return
    for given in (each for each in inputs if each is not None and each.exists()):
        is_slice = ending(path, IMAGES) and given.samefile(path.parent)
        if is_slice or given.samefile(path):
            raise ValueError(
                f"{path.name} is the image itself, or another input. Choose another name."
            )
    if ending(path, TIFF) and notes_of_saved_work(path):
        raise ValueError(f"{path.name} is a saved annotation. Choose another name.")
    if path.is_dir() and not (ending(path, ZARR) and _holds_only_our_labels(path)):
        raise IsADirectoryError(
            f"{path} holds other data than labels that napari-adaptels exported. "
            "Choose another name."
        )


def _holds_only_our_labels(folder: Path) -> bool:
    """An annotation's store is the user's work, and so does not count."""
    names = [p.name for p in folder.iterdir() if not (p.name.startswith(".") or is_litter(p.name))]
    if not names and not is_zarr(folder):
        return True
    try:
        notes = json.loads((folder / ".zattrs").read_bytes())
        if MARK in notes:
            return all(name.isdigit() or name == "unfinished" for name in names)
        # Version 0.1.0 left no mark on what `write_labels` wrote, but always wrote just this.
        return (
            names == ["0"]
            and notes.keys() == {"multiscales", "image-label"}
            and notes["image-label"] == {"version": "0.4"}
            and notes["multiscales"][0].keys() == {"name", "axes", "datasets", "version"}
            and notes["multiscales"][0]["name"] == "labels"
        )
    except OSError, ValueError, LookupError, AttributeError, TypeError:
        return False


def safe_name(text: str) -> str:
    """A layer's name as that of a file."""
    return re.sub(r"[^\w .-]", "_", text)
