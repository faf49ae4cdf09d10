"""What the command accepts."""

import argparse
import glob
import os
from pathlib import Path
from typing import Any, NoReturn, get_args

from .._settings import Energy, MethodName, Model

TISSUE, ALL_SCENES = Path("tissue"), "all"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


class _Numbers(argparse.Action):
    """Takes 2 1 1 as well as 2,1,1."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option: str | None = None,
    ) -> None:
        try:
            if len(values) > 1 and any("," in value.strip(",") for value in values):
                raise ValueError  # 0,5 0,1 may be two numbers or four.
            numbers = [float(word) for word in " ".join(values).replace(",", " ").split()]
        except ValueError:
            parser.error(
                f"{option} takes numbers such as 0.5 0.1, not {' '.join(values)!r}. "
                "Name the inputs before it"
            )
        setattr(namespace, self.dest, numbers)


class _Files(argparse.Action):
    """Expands *.tif, which the shells of Windows leave to the program."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option: str | None = None,
    ) -> None:
        paths: list[Path] = []
        for text in values:
            # Brackets are common in the names of images, and Windows gives them no meaning.
            found = [] if os.path.lexists(text) else glob.glob(text.replace("[", "[[]"))  # noqa: PTH207
            paths += map(Path, sorted(found) or [text])
        setattr(namespace, self.dest, paths)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"adaptels {version('napari-adaptels')}")
        parser.exit()


_NUMBERS: dict[str, Any] = {"nargs": "+", "action": _Numbers}
_FILES: dict[str, Any] = {"nargs": "+", "action": _Files}
_RESULT: dict[str, Any] = {"type": Path, "metavar": "FILE", "nargs": "?", "const": True}
_WORKERS: dict[str, Any] = {"type": int, "metavar": "N", "help": "threads (default: all cores)"}
_LEAST_SCORE: dict[str, Any] = {
    "type": float,
    "metavar": "SCORE",
    "help": "lower misses fewer objects, and finds more false ones",
}
# An option for each field of Settings.
SETTINGS: dict[str, dict[str, Any]] = {
    "method": {"choices": get_args(MethodName), "help": "default: adaptels"},
    "threshold": {"type": float, "metavar": "T", "help": "higher gives larger segments"},
    "n_segments": {"type": int, "metavar": "K", "help": "segments per image, in place of T"},
    "segment_size": {"type": float, "metavar": "PIXELS", "help": "SNIC: pixels per segment"},
    "compactness": {"type": float, "metavar": "M", "help": "SNIC: higher is squarer (default 10)"},
    "connectivity": {
        "type": int,
        "metavar": "N",
        "help": "adaptels grow over faces (1) to corners",
    },
    "energy": {"choices": get_args(Energy), "help": "what T bounds (default path)"},
    "leaf_threshold": {"type": float, "metavar": "T", "help": "the tree's finest level"},
    "sigma": {"type": float, "metavar": "PIXELS", "help": "smoothing; 0 is off"},
    "model": {"choices": get_args(Model), "help": "noise (default: chosen per image)"},
    "value_range": {
        **_NUMBERS,
        "metavar": "VALUE",
        "help": "low and high, once or per channel, so that T means the same in every file",
    },
    "channel_weights": {**_NUMBERS, "metavar": "W", "help": "one per channel; 0 leaves it out"},
    "per_slice": {
        "action": argparse.BooleanOptionalAction,
        "help": "segment each slice or frame alone",
    },
    "coarsen": {
        "type": int,
        "metavar": "N",
        "help": "halvings before growth (default: chosen per image); 0 is the papers' algorithm",
    },
}


def option_for(name: str) -> str:
    return "--" + name.replace("_", "-")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="adaptels", description="Superpixels for images and volumes.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    gui = command("gui", "Open napari with the Superpixels widget.")
    gui.add_argument("file", metavar="FILE", type=Path, nargs="?", help="an image to open")
    gui.add_argument("--scene", help="of a file with several images: a number from 0, or a name")
    _add_segment(command("segment", "Segment images, or folders of them, to label files."))
    _add_learn(command("learn", "Learn from a few annotated objects or strokes, and save a model."))
    _add_apply(command("apply", "Find the objects or classes of a model in images, or folders."))
    evaluate = command("evaluate", "Score labels against one or several true segmentations.")
    evaluate.add_argument(
        "labels", metavar="LABELS", type=Path, help="the superpixels, or a folder of them"
    )
    evaluate.add_argument("truths", metavar="TRUTH", **_FILES, help="true labels, or folders")
    evaluate.add_argument("--stack", action="store_true", help="folders are the slices of a volume")
    return parser


def _add_segment(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT... -o OUTPUT [options]"
    _add_batch(parser)
    add = parser.add_argument_group("settings", "Numbers left out are automatic.").add_argument
    add("--settings", type=Path, metavar="FILE", help="a saved settings file; options overrule it")
    for name, keywords in SETTINGS.items():
        add(option_for(name), **keywords)


def _add_learn(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s IMAGE... [--annotations FILE...] -o MODEL [options]"
    add = parser.add_argument
    add("inputs", metavar="IMAGE", **_FILES, help="images, or folders of them")
    add(
        "--annotations",
        metavar="FILE",
        **_FILES,
        help="saved annotations or label images, paired with the images by name, or else in order "
        "(default: cell.annotation.tif beside cell.tif)",
    )
    add("--label-set", metavar="NAME", help="learn from cell.NAME.annotation.tif beside cell.tif")
    add("-o", "--output", metavar="MODEL", type=Path, required=True, help="such as nuclei.model")
    add("--kind", choices=("instances", "classes"), help="default: as saved, or instances")
    add("--background", type=int, metavar="LABEL", help="the label that marks what is no object")
    add("--least-score", **_LEAST_SCORE)
    add("--overwrite", action="store_true", help="replace an existing model")
    add("--workers", **_WORKERS)
    _add_images(parser)


def _add_apply(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s MODEL INPUT... -o OUTPUT [options]"
    add = parser.add_argument
    add("model", metavar="MODEL", type=Path, help="from learn, or saved in Annotate")
    add("--least-score", **_LEAST_SCORE)
    add("--summary", type=Path, metavar="FILE", help="adds a row per image to this .csv")
    _add_batch(parser)


def _add_batch(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", metavar="INPUT", **_FILES, help="images, or folders of them")
    add("--workers", **_WORKERS)
    add("--scheduler", metavar="ADDRESS", help="run the blocks on this dask cluster; needs .zarr")

    add = parser.add_argument_group(
        "results",
        "With several inputs, each FILE follows the input's name: --table regions.csv gives "
        "OUTPUT/cell.regions.csv for cell.tif. A FILE without an ending is a folder. Without a "
        "FILE, the result lies beside the labels.",
    ).add_argument
    add(
        "-o",
        "--output",
        required=True,
        help="labels: .tif, .zarr, .nii.gz, .mrc, .nrrd, .h5 or .png; for several inputs, a folder",
    )
    add(
        "--format",
        choices=("tif", "ome.tif", "zarr", "nii.gz", "mrc", "nrrd", "h5", "png"),
        help="of the labels in a folder (default: tif, and nii.gz for NIfTI)",
    )
    add("--polygons", **_RESULT, help=".geojson for QuPath, .zip for ImageJ")
    add("--tolerance", type=float, default=0.0, metavar="PIXELS", help="simplifies the polygons")
    add("--table", **_RESULT, help="a row per segment, as .csv")
    add("--stains", action="store_true", help="also measure haematoxylin, eosin and DAB")
    add("--overlay", **_RESULT, help="boundaries on the image: .png, .jpg, .tif")
    add("--overwrite", action="store_true", help="replace existing outputs")
    _add_images(parser)


def _add_images(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the images", "These overrule what the files say.").add_argument
    add("--axes", metavar="ZYX", help="a letter of TZCYXS for each stored axis")
    add("--spacing", **_NUMBERS, metavar="SIZE", help="pixel size along (Z,) Y and X")
    add("--unit", help="of --spacing, such as um")
    add("--time-weight", type=float, default=1.0, metavar="PIXELS", help="the length of a frame")
    add("--stack", action="store_true", help="read each folder as the slices of one volume")
    add("--scene", help="of a file with several images: a number from 0, a name, or all")

    add = parser.add_argument_group("resolution and area").add_argument
    add("--resolution", type=float, metavar="UM", help="work at so many micrometres per pixel")
    add("--level", type=int, metavar="N", help="or at this level of the pyramid; 0 is the finest")
    add(
        "--within",
        type=lambda text: TISSUE if text.lower() == TISSUE.name else Path(text),
        metavar="WHERE",
        help="'tissue', or outlines from QuPath or ImageJ: a file, or a folder with one per image",
    )
    add("--within-class", metavar="NAME", help="only the outlines with this class or name")
    add("--mask", type=Path, metavar="FILE", help="segment only where this image is not 0")
