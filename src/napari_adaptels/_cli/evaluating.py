"""`adaptels evaluate`: of one label image, or of a folder of them, paired with truths by name."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path

import numpy as np

from .. import io, metrics
from ..io.paths import is_named_after, stem
from ..io.sources import is_folder_of_images, sources_in
from ..io.table import as_text
from .messages import describe, printable, say

_TRUTHFUL = re.compile("truth|gt|mask|label|annot|seg", re.IGNORECASE)


def evaluate_files(labels: Path, truths: Sequence[Path], stack: bool) -> int:
    if stack or not all(map(is_folder_of_images, (labels, *truths))):
        for name, score in _scores(labels, truths).items():
            print(f"{name:<10}{score:.6f}")
        return 0
    files = sources_in(labels)
    files = [file for file in files if stem(file).endswith(".labels")] or files  # No overlays.
    paired, rows = [_paired(files, sources_in(folder)) for folder in truths], {}
    for file in files:
        try:
            own = [
                truth
                for folder, found in zip(truths, paired, strict=True)
                for truth in _truths(found[file], folder)
            ]
            rows[as_text(printable(file.name))] = _scores(file, own)
        except (OSError, ValueError, ImportError) as error:
            say(f"error: {describe(error, file)}")
    if rows:
        _print(rows)
    return int(len(rows) < len(files))


def _scores(path: Path, truth_paths: Sequence[Path]) -> dict[str, float]:
    labels = io.read_labels(path).data.squeeze()
    truths = [io.read_labels(each).data.squeeze() for each in truth_paths]
    for each, truth in zip(truth_paths, truths, strict=True):
        if truth.shape != labels.shape:
            raise ValueError(f"{each} has shape {truth.shape}, but the labels {labels.shape}.")
    return asdict(metrics.evaluate(labels, truths))


def _paired(files: list[Path], truths: list[Path]) -> dict[Path, dict[Path, str]]:
    """Per file, the truths that are named after it, each with the rest of its name."""
    own = [stem(file).removesuffix(".labels") for file in files]
    theirs = [stem(truth) for truth in truths]
    if not any(is_named_after(other, name) for other in theirs for name in own):
        own, theirs = _without_shared_ends(own), _without_shared_ends(theirs)
    found: dict[Path, dict[Path, str]] = {file: {} for file in files}
    for truth, other in zip(truths, theirs, strict=True):
        longest = max((len(name) for name in own if is_named_after(other, name)), default=-1)
        for file, name in zip(files, own, strict=True):
            if len(name) == longest and is_named_after(other, name) and not truth.samefile(file):
                found[file][truth] = other[longest:]
    return found


def _without_shared_ends(names: list[str]) -> list[str]:
    """As in pred_01 and 01_gt. Digits stay."""

    def shared(texts: list[str]) -> int:
        columns = map(set, zip(*texts, strict=False))
        return len([*takewhile(lambda own: len(own) == 1 and not min(own).isdigit(), columns)])

    start, end = shared(names), shared([name[::-1] for name in names])
    return [name[start : len(name) - end] or name for name in names]


def _truths(named: dict[Path, str], folder: Path) -> list[Path]:
    """Beside cell_mask.tif, cell.tif is the image."""
    marked = [path for path, rest in named.items() if _TRUTHFUL.search(rest)]
    alike = [path for path, rest in named.items() if not rest] or list(named)
    if not alike:
        raise ValueError(f"No file in {folder} is named after it. For slices, add --stack.")
    if not marked and len(alike) > 1:
        raise ValueError(f"Both {alike[0].name} and {alike[1].name} could be its truth.")
    return marked or alike


def _print(rows: dict[str, dict[str, float]]) -> None:
    columns = list(next(iter(rows.values())))
    means = {name: float(np.mean([row[name] for row in rows.values()])) for name in columns}
    width = max(map(len, (*rows, "image")))
    print(f"{'image':<{width}}", *(f"{name:>10}" for name in columns))
    for title, row in (*rows.items(), ("mean", means)):
        print(f"{title:<{width}}", *(f"{row[name]:>10.6f}" for name in columns))
