"""Earlier work: which of it is worth keeping, and how it joins what is painted now."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path

import numpy as np

from .._image.labels import Codebook, slabs
from .._util.classes import LabelClass
from .autosave import autosaves, is_open_here, may_be_open
from .identity import Description, Likeness, likeness
from .regions import Edit
from .work import Work, load_work

_PROBES = 64


@dataclass(frozen=True, eq=False)
class Earlier:
    """An automatic save, without its labels."""

    path: Path
    time: datetime
    name: str
    label_set: str
    kind: str
    image: Description
    shape: tuple[int, ...]
    count: int  # Of labels.
    has_background: bool
    probes: np.ndarray  # Flat indices of a few painted pixels.

    @classmethod
    def of(cls, path: Path, work: Work) -> Earlier:
        labels, probes, found = work.labels, [], set[int]()
        for slab in slabs(labels.shape, 2**22):
            if (painted := np.flatnonzero(labels[slab])).size:
                first = np.ravel_multi_index([part.start for part in slab], labels.shape)
                probes.append(first + painted[:: painted.size // _PROBES + 1])
                found.update(np.unique(labels[slab].ravel()[painted]).tolist())
        time = datetime.fromtimestamp(path.stat().st_mtime)
        indices = np.concatenate([np.empty(0, np.intp), *probes])
        return cls(
            path,
            time,
            work.name,
            work.label_set,
            work.kind,
            work.image,
            labels.shape,
            len(found),
            bool(work.background),
            indices,
        )


def tidy_autosaves(image: Description, saved: Path | None = None) -> list[Earlier]:
    """Delete the automatic saves that a later one, or the file `saved`, wholly contains.

    Returns the others, newest first, but for those that this process still writes. What a window
    may still write is never deleted, and neither is a file that cannot be read.
    """
    kept: list[Earlier] = []
    for path in [*reversed(autosaves(image)), *([saved] if saved else [])]:
        try:
            work = load_work(path)
            later = Earlier.of(path, work)
        except OSError, ValueError:
            continue
        kept = [old for old in kept if not _dropped_for(old, later, work)]
        if path != saved and not is_open_here(path):
            kept.append(later)
    for empty in [old for old in kept if not (old.count or old.has_background)]:
        kept.remove(empty)
        if not may_be_open(empty.path):
            empty.path.unlink(missing_ok=True)
    return kept[::-1]


def _dropped_for(old: Earlier, later: Earlier, work: Work) -> bool:
    if may_be_open(old.path) or old.time > later.time or not _same_place(old, later):
        return False
    if work.labels.take(old.probes).all():
        with suppress(OSError, ValueError):
            if contains(work, load_work(old.path)):
                old.path.unlink()
                return True
    return False


def _same_place(old: Earlier, later: Earlier) -> bool:
    if old.shape != later.shape or "fingerprint" not in later.image:
        return False
    if old.label_set and later.label_set and old.label_set != later.label_set:
        return False  # Cells may contain every nucleus, and still do not replace the nuclei.
    if "middle" in old.image and old.image.get("box") != later.image.get("box"):
        return False
    alike = likeness(old.image, later.image)
    is_named_alike = old.image.get("name") == later.image.get("name")
    return alike is Likeness.SURE or (alike is Likeness.LIKELY and is_named_alike)


def contains(later: Work, old: Work) -> bool:
    """Whether every object of the old is in the later, perhaps larger or under another number."""
    if not (old.checked <= later.checked and old.background <= later.background):
        return False
    pairs = _pairs(old.labels, later.labels)
    pairs = pairs[pairs[:, 0] != 0]
    if not pairs[:, 1].all() or any(np.unique(column).size < len(pairs) for column in pairs.T):
        return False
    if old.kind == "classes":
        return (
            later.kind == old.kind
            and all(a == b for a, b in pairs)
            and (old.classes.items() <= later.classes.items())
        )
    return all(old.classes.get(a) in (None, later.classes.get(b)) for a, b in pairs.tolist())


def _pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each pair of labels that share a pixel, as a row."""
    from .._kernels.contacts import overlaps

    books = Codebook.of(first), Codebook.of(second)
    found = []
    for slab in slabs(first.shape, 2**22):
        a, b, _ = overlaps(books[0].encode(first[slab]), books[1].encode(second[slab]))
        found.append(np.column_stack([books[0].values[a], books[1].values[b]]))
    return np.unique(np.concatenate(found), axis=0)


def joining(work: Work, labels: np.ndarray, taken: int) -> tuple[Edit, dict[int, LabelClass]]:
    """How to add work where a region is unpainted, and the names of what is added.

    Since the work was saved, its objects' numbers may have gone to others: here, or in other
    regions, which have used those up to `taken`. Such objects get new ones.
    """
    bare = np.nonzero((labels == 0) & (work.labels > 0))
    numbers, codes = np.unique(work.labels[bare], return_inverse=True)
    renamed = {number: number for number in numbers.tolist()}
    if work.kind == "instances":
        pairs = _pairs(work.labels, labels).tolist()
        here, still_here = {now for _, now in pairs}, {old for old, now in pairs if old == now}
        fresh = count(max(taken, *here, *renamed) + 1)
        for number in list(renamed):
            # A number from before its region was opened continues an object of another region.
            is_own = number in still_here or number <= work.image.get("highest", 0)
            if not is_own and (number <= taken or number in here):
                renamed[number] = next(fresh)
    if max(renamed.values(), default=0) > np.iinfo(labels.dtype).max:
        raise ValueError(f"Its labels do not fit this annotation, whose type is {labels.dtype}.")
    values = np.array([*renamed.values()], labels.dtype)[codes]
    return Edit(bare, values), {renamed.get(n, n): entry for n, entry in work.classes.items()}
