"""Three-way merge of one region's metadata into that of a whole volume annotation."""

from dataclasses import dataclass, field, replace

from .._util.classes import LabelClass
from .background import Runs
from .work import Mark, Work


@dataclass
class _MergeBase:
    """The metadata that a region had when it was last read or written."""

    kind: str = "instances"
    classes: dict[int, LabelClass] = field(default_factory=dict)
    checked: frozenset[Mark] = frozenset()
    background: Runs = frozenset()


@dataclass(frozen=True, eq=False)
class _TrackedWork(Work):
    """A region that was read from a store. Copies by `dataclasses.replace` share its base."""

    base: _MergeBase = field(default_factory=_MergeBase, repr=False)


def track_changes(work: Work) -> Work:
    """Return `work` with its present metadata as the base of later merges."""
    tracked = _TrackedWork(**vars(work))
    mark_written(tracked)
    return tracked


def mark_written(work: Work) -> None:
    """Make the present metadata of `work` the base of later merges, if its changes are tracked."""
    if isinstance(work, _TrackedWork):
        work.base.kind = work.kind
        work.base.classes = dict(work.classes)
        work.base.checked = work.checked
        work.base.background = work.background


def merge_metadata(stored: Work, work: Work) -> Work:
    """Return `stored` with the metadata changes of `work`. Untracked work only adds entries."""
    base = work.base if isinstance(work, _TrackedWork) else _MergeBase()
    removed_labels = base.classes.keys() - work.classes.keys()
    classes = {label: each for label, each in stored.classes.items() if label not in removed_labels}
    classes |= {
        label: each for label, each in work.classes.items() if each != base.classes.get(label)
    }
    return replace(
        stored,
        kind=stored.kind if work.kind == base.kind else work.kind,
        classes=classes,
        checked=_merge_sets(stored.checked, base.checked, work.checked),
        background=_merge_sets(stored.background, base.background, work.background),
    )


def _merge_sets[Item](
    stored: frozenset[Item], base: frozenset[Item], changed: frozenset[Item]
) -> frozenset[Item]:
    return (stored - (base - changed)) | (changed - base)
