"""What one annotated image teaches about classes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from .exposure import Exposure
from .files import checked_array, require
from .leaves import Mosaic, columns_for


class Painted(NamedTuple):
    """A row per painted leaf."""

    rows: np.ndarray
    labels: np.ndarray
    places: np.ndarray
    strokes: np.ndarray  # Leaves of one label that touch have the same number.
    leaves: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Painted]) -> Painted:
        before = np.cumsum([0, *(each.strokes.max(initial=0) + 1 for each in parts)]).tolist()
        apart = (
            each._replace(strokes=each.strokes + n) for each, n in zip(parts, before, strict=False)
        )
        return cls(*map(np.concatenate, zip(*apart, strict=True)))

    def only(self, chosen: Any) -> Painted:
        return Painted(*(each[chosen] for each in self))


class Strokes(NamedTuple):
    painted: Painted
    tone: np.ndarray
    fingerprint: int
    exposure: Exposure | None = None  # Version 1 of the file has none.
    voxel_size: tuple[float, ...] = ()  # As in `Scan`.
    other_frames: tuple[Strokes, ...] = ()  # Of a time-lapse.

    @classmethod
    def on(cls, mosaic: Mosaic, annotation: np.ndarray, fingerprint: int) -> Strokes:
        leaves, labels = mosaic.seeds(annotation)
        pairs = mosaic.leaves.contacts[leaves][:, leaves].tocoo()
        pairs.data = labels[pairs.row] == labels[pairs.col]
        pairs.eliminate_zeros()
        strokes = connected_components(pairs, directed=False)[1].astype(np.uint32)
        painted = Painted(mosaic.rows[leaves], labels, mosaic.places[leaves], strokes, leaves)
        return cls(painted, mosaic.tone, fingerprint)

    def lies_on(self, mosaic: Mosaic, fingerprint: int | None) -> bool:
        """Whether the stored leaf indices refer to the leaves of `mosaic`.

        The same image has other leaves if its tree is built with other settings.
        """
        leaves = self.painted.leaves
        return bool(
            fingerprint == self.fingerprint
            and leaves.max(initial=0) < len(mosaic.rows)
            and np.allclose(mosaic.rows[leaves], self.painted.rows, atol=1e-2)
        )


def contents_of(lessons: Sequence[Strokes]) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    notes = [
        {
            "leaves": len(lesson.painted.leaves),
            "tone": lesson.tone.tolist(),
            "fingerprint": lesson.fingerprint,
            "exposure": lesson.exposure and lesson.exposure.to_json(),
            "voxel_size": lesson.voxel_size,
        }
        for lesson in lessons
    ]
    columns = zip(*(lesson.painted for lesson in lessons), strict=True)
    return notes, Painted(*map(np.concatenate, columns))._asdict()


def strokes_of(
    notes: list[dict[str, Any]], arrays: Any, channels: int, is_rgb: bool
) -> tuple[Strokes, ...]:
    ends, lessons = np.cumsum([note["leaves"] for note in notes]).tolist(), []
    forms: Any = (
        (np.float32, columns_for(channels)),
        (np.uint32,),
        (np.float32, 3),
        (np.uint32,),
        (np.uint32,),
    )
    painted = Painted._make(
        checked_array(arrays, name, dtype, ends[-1], *more)
        for name, (dtype, *more) in zip(Painted._fields, forms, strict=True)
    )
    for start, end, note in zip([0, *ends], ends, notes, strict=False):
        tone = checked_array({"tone": np.float32(note["tone"])}, "tone", np.float32, channels + 1)
        require(tone[-1] > 0, "tone is wrong")
        exposure = note.get("exposure") and Exposure.from_json(note["exposure"], channels, is_rgb)
        voxel_size = tuple(map(float, note.get("voxel_size", ())))
        is_valid = len(voxel_size) in (0, 3) and all(0 < size < np.inf for size in voxel_size)
        require(is_valid, "a voxel size is wrong")
        rows = painted.only(slice(start, end))
        lessons.append(Strokes(rows, tone, note["fingerprint"], exposure, voxel_size))
    return tuple(lessons)
