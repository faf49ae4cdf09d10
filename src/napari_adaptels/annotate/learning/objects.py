"""A model that finds separate objects."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple, Self

import numpy as np

from ..._image.input import Input
from ..._settings import Settings
from ..._util.checks import check_number
from ..._util.workers import Workers
from .adapting import Adaptation, adapt_to_image, measure_reference
from .cells import CellGrid
from .channels import get_channel_names
from .evidence import Reference
from .files import checked_array, parse_array, require
from .lessons import SIDE, Lesson, examples_in
from .model import ImageKind, Model
from .network import Sheets, Taught
from .scan import Intensities, Scan, compute_zoom
from .search import LOWEST_SCORE, Search
from .stages import Painter, Stages

LEAST_SCORE = 0.4
_MOST_SHEETS = 48
_ENOUGH = 3  # Examples that give the size of an image's objects by themselves.
_MIN_RADIUS_PIXELS = 1.25  # Smaller objects cannot be found.
_MAX_PIXEL_RATIO = 200  # Pixel sizes that differ by more are taken to be in different units.
_NO_EXAMPLES = "There are no objects to learn from. Paint a few whole ones first."


class Found(NamedTuple):
    labels: np.ndarray  # In the lattice's shape.
    scores: np.ndarray  # Per label.


@dataclass(frozen=True, eq=False)
class ObjectModel(Model):
    kind = "instances"
    lessons: tuple[Lesson, ...]
    least_score: float = LEAST_SCORE

    def __post_init__(self) -> None:
        if not LOWEST_SCORE <= check_number("least_score", self.least_score) < 1:
            raise ValueError(
                f"least_score must be from {LOWEST_SCORE} to under 1, not {self.least_score}."
            )

    @classmethod
    def untaught(cls, image: Input) -> Self:
        kind = ImageKind.of(image, cls.settings_for(image))
        return cls(kind, (), channel_names=get_channel_names(image))

    @staticmethod
    def settings_for(image: Input) -> Settings:
        return Settings(sigma=0, model="laplace", per_slice=image.placement.axes == "TYX")

    def lesson_on(
        self, scan: Scan, labels: np.ndarray, background: np.ndarray | None, workers: Workers
    ) -> Lesson | None:
        """Where examples are few, what it has learned so far helps to tell their size."""
        labels = scan.sample_labels(labels)
        background = None if background is None else scan.sample_labels(background)
        if background is not None and not background.any():
            background = None
        examples = examples_in(labels, scan.lattice.spacing)
        sizes = [example.size for example in examples]
        if not examples and (background is None or not self.is_taught):
            return None
        if len(sizes) < _ENOUGH and self.is_taught:
            sizes += [self._adapt(scan, workers).size] * (_ENOUGH - len(sizes))
        return Lesson.of(
            scan, labels, background, examples, float(np.median(sizes)), self._is_solid
        )

    @property
    def is_taught(self) -> bool:
        return any(lesson.examples for lesson in self.lessons)

    def check_taught(self) -> None:
        if not self.is_taught:
            raise ValueError(_NO_EXAMPLES)

    def painter(self, scan: Scan, stages: Stages) -> Painter:
        return self._search(scan, stages, self.least_score)[0]

    def candidates(self, scan: Scan, workers: Workers) -> Found:
        """Also those that are too unsure."""
        stages = Stages(workers)
        painter, scores = self._search(scan, stages, LOWEST_SCORE)
        return Found(painter.in_memory(stages), scores)

    def _search(self, scan: Scan, stages: Stages, least_score: float) -> tuple[Painter, np.ndarray]:
        self.check_taught()
        lattice, still = scan.lattice, stages.workers.during(0, 0)
        adaptation = self._adapt(scan, still)
        if not adaptation.has_evidence:
            self._check_resolution(scan)
        scan = adaptation.scan
        size = adaptation.size
        cells = CellGrid.of(lattice, size, self._is_solid)
        volume = self._mean("volume") * size**lattice.ndim / np.prod(cells.steps * lattice.spacing)
        # In a volume it is thick slices, which do not line up, that make objects uneven.
        uneven = self._mean("volume") / math.pi if lattice.ndim == 2 else 1 / cells.steps[0]
        scan = scan if stages.is_in_memory else scan.for_workers
        search = Search(
            scan, cells, self._taught(still), float(volume), math.log2(uneven), stages.shelf
        )
        return search.painter(stages, least_score, adaptation.create_test(float(volume)))

    def _check_resolution(self, scan: Scan) -> None:
        """Raise ValueError if the pixels of `scan` are too large for a count of 0 to be true."""
        trained = self._mean("pixel")
        if not trained < scan.pixel < _MAX_PIXEL_RATIO * trained:
            return
        radius = self._mean("size") * trained
        if radius < _MIN_RADIUS_PIXELS * scan.pixel:
            raise ValueError(
                f"The image's pixel size is {scan.pixel:.3g}, but the model's objects have a "
                f"radius of {radius:.3g} and need a pixel size of at most "
                f"{radius / _MIN_RADIUS_PIXELS:.3g}. Use a finer resolution, or correct the "
                "spacing."
            )

    def _adapt(self, scan: Scan, workers: Workers) -> Adaptation:
        taught = self._taught(workers)
        for lesson in reversed(self.lessons):
            if lesson.fingerprint == scan.fingerprint and lesson.examples:
                return Adaptation(scan, lesson.size, lesson.size, taught.palette)
        size = self._mean("size")
        zoom = compute_zoom(self._mean("pixel"), scan.pixel)
        sizes = [size] if zoom == 1 else [size * zoom, size]
        return adapt_to_image(scan, sizes, taught, self._reference, workers)

    @cached_property
    def _reference(self) -> Reference | None:
        lessons = [lesson for lesson in self.lessons if lesson.examples]
        if any(lesson.intensities is None for lesson in lessons):
            return None
        workers = Workers(1)
        references = [measure_reference(each, self._taught(workers), workers) for each in lessons]
        faintest = min(references, key=lambda reference: reference.contrast)
        return faintest._replace(score=min(reference.score for reference in references))

    def _mean(self, field: str) -> float:
        """Geometric, over the examples of all images."""
        taught = [lesson for lesson in self.lessons if lesson.examples]
        total = sum(lesson.examples for lesson in taught)
        return math.prod(getattr(each, field) ** (each.examples / total) for each in taught)

    @property
    def _is_solid(self) -> bool:
        return any(lesson.is_solid for lesson in self.lessons)

    def _taught(self, workers: Workers) -> Taught:
        if not self._kept:
            # The images take turns, the latest first.
            each = [
                [
                    Sheets(*(part[None] for part in sheet))
                    for sheet in zip(*lesson.sheets, strict=True)
                ]
                for lesson in self.lessons[::-1]
            ]
            in_turn = filter(None, chain.from_iterable(zip_longest(*each)))
            self._kept.append(Taught.by(Sheets.joined([*islice(in_turn, _MOST_SHEETS)]), workers))
        return self._kept[0]

    @cached_property
    def _kept(self) -> list[Taught]:
        return []

    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        lessons = [
            lesson._asdict()
            | {
                "sheets": len(lesson.sheets.cells),
                "intensities": lesson.intensities and np.array(lesson.intensities).tolist(),
            }
            for lesson in self.lessons
        ]
        sheets = Sheets.joined([lesson.sheets for lesson in self.lessons])
        return {"least_score": self.least_score, "lessons": lessons}, sheets._asdict()

    @classmethod
    def of_contents(cls, images: ImageKind, notes: dict[str, Any], arrays: Any) -> Self:
        ends = np.cumsum([lesson["sheets"] for lesson in notes["lessons"]]).tolist()
        shape, lessons = (ends[-1], SIDE, SIDE), []
        cells = checked_array(arrays, "cells", np.float16, *shape, images.channels + 1)
        marks = [checked_array(arrays, name, np.float16, *shape) for name in Sheets._fields[1:]]
        for start, end, note in zip([0, *ends], ends, notes["lessons"], strict=False):
            lesson = Lesson(
                **note | {"sheets": Sheets(*(each[start:end] for each in (cells, *marks)))}
            )
            if lesson.intensities is not None:
                intensities = _read_intensities(note["intensities"], images.channels)
                lesson = lesson._replace(intensities=intensities)
            are_sound = all(
                0 < number < 1e9 for number in (lesson.size, lesson.volume, end - start)
            )
            require(
                are_sound and 0 <= lesson.pixel < math.inf and lesson.examples >= 0,
                "a size is wrong",
            )
            lessons.append(lesson)
        model = cls(images, tuple(lessons), notes["least_score"])
        model.check_taught()
        return model


def _read_intensities(values: list[list[float]], channel_count: int) -> Intensities:
    table = parse_array(values, "intensities", len(Intensities._fields), channel_count)
    require((table >= 0).all() and table[0].all(), "an intensity is wrong")
    return Intensities(*table)
