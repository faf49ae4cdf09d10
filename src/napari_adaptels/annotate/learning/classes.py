"""A model that tells classes apart, leaf by leaf."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from ..._grid.boxes import Box, corner_of, relative, shape_of
from ..._grid.tiles import Grid
from ..._image.input import Input
from ..._image.probe import WHOLE_PIXELS
from ..._image.sampling import spread
from ..._settings import FOR_TREE, Settings
from ..._util.classes import LabelClass
from ..._util.workers import Workers
from ...io.settings import settings_from_dict, settings_to_dict
from ..work import classes_of, notes_of_classes
from .channels import get_channel_names
from .exposure import Exposure, Match, select_channels
from .files import checked_array, require
from .forest import Forest
from .leaves import Mosaic, Mosaics, columns_for, evened
from .model import ImageKind, Model
from .places import Homes
from .scan import Scan
from .stages import Painter, Stages
from .strokes import Painted, Strokes, contents_of, strokes_of

_TREE = Settings("tree")
_MOST_EXAMPLES = 1500  # Per class.
_SMOOTHING_ROUNDS = 3
_LEVEL_SAMPLE_COUNT = 24
_PLAUSIBLE_QUANTILE = 0.1  # Fewer of the leaves of a class may be slips of the brush.
_PLAUSIBLE_MARGIN = 1.0  # In units of T.


class Verdicts(NamedTuple):
    """Per leaf."""

    labels: np.ndarray
    doubts: np.ndarray  # 0 where painted.


@dataclass(frozen=True, eq=False)
class ClassModel(Model):
    kind = "classes"
    lessons: tuple[Strokes, ...]
    settings: Settings = _TREE
    background: int | None = None
    names: dict[int, LabelClass] = field(default_factory=dict)

    @classmethod
    def untaught(cls, image: Input, settings: Settings = _TREE) -> Self:
        kind = ImageKind.of(image, _separate_frames(settings, image))
        return cls(kind, (), settings, channel_names=get_channel_names(image))

    @property
    def classes(self) -> dict[int, LabelClass]:
        return dict(self.names)

    def settings_for(self, image: Input) -> Settings:
        # A 3D model, as version 1 trained on a time-lapse, needs leaves that span frames.
        return self.settings if self.images.ndim == 3 else _separate_frames(self.settings, image)

    @property
    def voxel_size(self) -> tuple[float, ...]:
        return next((lesson.voxel_size for lesson in self.lessons if lesson.voxel_size), ())

    def over(self, settings: Settings) -> Settings:
        """Others, but with those that its leaves rest on."""
        return replace(settings, **{name: getattr(self.settings, name) for name in FOR_TREE})

    def count_independent_frames(self, scan: Scan) -> int:
        """Return how many frames of `scan` are classified as images of their own, or else 1."""
        frame_count, *lengths = scan.lattice.shape
        is_joint = self.settings.per_slice or math.prod(lengths) > WHOLE_PIXELS
        return 1 if is_joint else frame_count

    def prepare_frame(self, scan: Scan, frame: int, workers: Workers) -> Mosaics:
        """Choose the intensity scale of a frame, as `count_independent_frames` counts them."""
        settings = self.settings
        is_resampled = scan.view is not None and scan.view.is_resampled
        if self.count_independent_frames(scan) > 1:
            scan = scan.select_frame(frame, settings, workers)
        lessons = sorted(self._frames, key=lambda lesson: lesson.fingerprint != scan.fingerprint)
        options = [
            (lesson.exposure.compare(scan.statistics, is_resampled), lesson.exposure, lesson.tone)
            for lesson in lessons
            if lesson.exposure is not None
        ]
        # A lesson without an exposure may be of a fainter image than the others.
        if not options or len(options) < len(lessons):
            return Mosaics.from_scan(scan, settings)
        matches, exposure, tone = min(options, key=lambda option: sum(option[0]))
        is_rooted = scan.converter.recipe.scaling.darks is not None
        if set(matches) == {Match.OTHER_SCALE} and is_rooted == (exposure.darks is not None):
            return Mosaics.from_scan(scan, settings)
        recipe = exposure.apply(scan.converter.recipe, scan.statistics, matches)
        scan = scan.with_recipe(recipe, workers)
        if Match.OTHER_SCALE in matches:
            return Mosaics.from_scan(scan, settings)
        is_featureless = set(matches) == {Match.FEATURELESS}
        # Resampling smooths an image, so that the trained threshold would give larger leaves.
        if is_featureless or not is_resampled:
            settings = replace(settings, leaf_threshold=exposure.leaf_threshold)
        mosaics = Mosaics.from_scan(scan, settings, tone)
        return replace(mosaics, exposure=exposure, is_featureless=is_featureless)

    def lesson_on(
        self, scan: Scan, labels: np.ndarray, background: None, workers: Workers
    ) -> Strokes | None:
        frames = np.split(scan.sample_labels(labels), self.count_independent_frames(scan))
        return collect_strokes(
            (
                (self.prepare_frame(scan, index, workers), frame)
                for index, frame in enumerate(frames)
                if frame.any()
            ),
            workers,
        )

    @cached_property
    def _frames(self) -> list[Strokes]:
        return [frame for lesson in self.lessons for frame in (lesson, *lesson.other_frames)]

    @cached_property
    def labels(self) -> np.ndarray:
        return np.unique(
            np.concatenate(
                [np.empty(0, np.uint32), *(each.painted.labels for each in self._frames)]
            )
        )

    @cached_property
    def _tone(self) -> np.ndarray:
        return np.asarray(
            np.mean([each.tone for each in self._frames if each.painted.labels.size], axis=0)
        )

    def check_taught(self) -> None:
        if self.labels.size < 2:
            raise ValueError("Paint at least two classes, such as an object and its background.")

    @cached_property
    def _painted(self) -> Painted:
        return Painted.joined(
            [
                each._replace(rows=evened(each.rows, tone, self._tone))
                for each, tone, *_ in self._frames
            ]
        )

    @cached_property
    def fit(self) -> tuple[Forest, Homes]:
        self.check_taught()
        painted = self._painted
        codes, rng = self.labels.searchsorted(painted.labels), np.random.default_rng(0)
        chosen = [
            rng.permutation(np.flatnonzero(codes == code))[:_MOST_EXAMPLES]
            for code in range(self.labels.size)
        ]
        painted = painted._replace(labels=codes).only(np.concatenate(chosen))
        return Forest.fitted(painted.rows, painted.labels), Homes.of(
            painted, self.labels != self.background
        )

    def verdicts(
        self, mosaic: Mosaic, fingerprint: int | None, is_featureless: bool = False
    ) -> Verdicts:
        """What was painted in this very image stands."""
        (forest, homes), labels = self.fit, self.labels
        rows = evened(mosaic.rows, mosaic.tone, self._tone)
        votes = forest.votes(rows)
        if is_featureless and len(rows) > 1:
            votes = (votes + 1e-3) * self._find_plausible_classes(rows[1:])
            votes /= votes.sum(axis=1, keepdims=True)
        chances = votes
        if homes.spreads.any():
            votes = votes * homes.weights(mosaic.places)
            chances = votes = votes / votes.sum(axis=1, keepdims=True)
        seeds = codes = np.empty(0, int)
        for lesson in self._frames:
            if lesson.lies_on(mosaic, fingerprint):
                seeds = lesson.painted.leaves
                codes = labels.searchsorted(lesson.painted.labels)
        for _ in range(_SMOOTHING_ROUNDS):
            chances[seeds] = np.eye(labels.size, dtype=np.float32)[codes]
            chances = 0.3 * votes + 0.7 * (mosaic.mix @ chances)
        best = chances.argmax(axis=1)
        # Doubt that the neighbours share is a place worth a stroke, not a stray segment.
        doubts = 1 - np.take_along_axis(chances, best[:, None], axis=1)[:, 0]
        doubts *= mosaic.mix @ doubts
        best[seeds] = codes
        found = np.where(labels == self.background, 0, labels)[best]
        found[0] = doubts[0] = doubts[seeds] = 0
        return Verdicts(found, doubts)

    def _find_plausible_classes(self, rows: np.ndarray) -> np.ndarray:
        """Return which classes were painted in colors that come closest to those of `rows`.

        The leaves of a featureless image are larger and flatter than any that the forest has seen.
        """
        channels = slice(self.images.channels)
        low, high = rows[:, channels].min(axis=0), rows[:, channels].max(axis=0)
        painted = self._painted
        gaps = []
        for label in self.labels:
            colors = painted.rows[painted.labels == label, channels]
            distances = np.linalg.norm(colors - colors.clip(low, high), axis=1)
            gaps.append(np.quantile(distances, _PLAUSIBLE_QUANTILE))
        return np.asarray(np.array(gaps) <= 2 * min(gaps) + _PLAUSIBLE_MARGIN)

    def painter(self, scan: Scan, stages: Stages) -> Painter:
        _ = self.fit  # Once, and not in each task.
        if self.count_independent_frames(scan) == 1:
            painter = self._create_painter(scan, 0, stages.workers.during(0, 0))
        else:
            shape = scan.lattice.shape
            paint = partial(self._paint_frame, scan.for_workers)
            painter = Painter(Grid(shape, (1, *shape[1:])), paint, int(self.labels.max()), 0)
        return scan.restore_painter(painter, stages)

    def _create_painter(self, scan: Scan, frame: int, workers: Workers) -> Painter:
        mosaics = self.prepare_frame(scan, frame, workers).split_if_large(workers)
        return Painter(mosaics.grid, partial(self._paint, mosaics), int(self.labels.max()), 0)

    def _paint_frame(self, scan: Scan, box: Box, workers: Workers) -> np.ndarray:
        painter = self._create_painter(scan, box[0].start, workers.during(0, 0))
        return painter.in_memory(Stages(workers))

    def _paint(self, mosaics: Mosaics, box: Box, workers: Workers) -> np.ndarray:
        if mosaics.scan.hides(box):
            return np.zeros(shape_of(box), np.uint32)
        mosaic, outer = mosaics.around(box, workers)
        table = self.verdicts(
            mosaic,
            mosaics.scan.fingerprint if len(mosaics.grid) == 1 else None,
            mosaics.is_featureless,
        ).labels
        return np.asarray(
            table.take(
                mosaic.leaves.labels.reshape(shape_of(outer))[relative(box, corner_of(outer))]
            )
        )

    def contents(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        (lessons, arrays), (forest, homes) = contents_of(self._frames), self.fit
        notes = {
            "settings": settings_to_dict(self.settings),
            "background": self.background,
            "classes": notes_of_classes(self.names),
            "lessons": lessons,
        }
        return notes, arrays | forest._asdict() | homes._asdict()

    @classmethod
    def of_contents(cls, images: ImageKind, notes: dict[str, Any], arrays: Any) -> Self:
        model = cls(
            images,
            strokes_of(notes["lessons"], arrays, images.channels, images.is_rgb),
            settings_from_dict(notes["settings"]),
            notes["background"] and int(notes["background"]),
            classes_of(notes),
        )
        model.check_taught()
        count = model.labels.size
        homes = Homes(
            checked_array(arrays, "middles", np.float64, count, 3),
            checked_array(arrays, "spreads", np.float64, count, 3, 3),
        )
        require((homes.weights(np.eye(3)) > 0).all(), "a place is wrong")
        vars(model)["fit"] = Forest.of_arrays(arrays, columns_for(images.channels), count), homes
        return model


def collect_strokes(
    frames: Iterable[tuple[Mosaics, np.ndarray]], workers: Workers
) -> Strokes | None:
    """Return one image's lesson, from its frames and their annotations. None if it is empty."""
    lessons = [
        lesson for mosaics, labels in frames if (lesson := _collect_frame(mosaics, labels, workers))
    ]
    return lessons[0]._replace(other_frames=tuple(lessons[1:])) if lessons else None


def _collect_frame(mosaics: Mosaics, labels: np.ndarray, workers: Workers) -> Strokes | None:
    scan = mosaics.scan
    if mosaics.mosaic is None:
        mosaics = mosaics.split_if_large(workers)
    blocks = []
    for box in map(mosaics.grid.box, mosaics.grid):
        if labels[box].any():
            mosaic, outer = mosaics.around(box, workers)
            own = labels[box]
            if outer != box:
                own = np.zeros_like(labels[outer])
                own[relative(box, corner_of(outer))] = labels[box]
            own = own.reshape(mosaic.leaves.labels.shape)
            blocks.append(Strokes.on(mosaic, own, scan.fingerprint))
    if not any(block.painted.labels.size for block in blocks):
        return None
    painted = Painted.joined([block.painted for block in blocks])
    exposure = mosaics.exposure or Exposure.from_recipe(
        scan.statistics,
        _measure_class_levels(scan, painted),
        scan.converter.recipe,
        mosaic.leaf_threshold,
    )
    return blocks[0]._replace(painted=painted, exposure=exposure, voxel_size=scan.voxel_size)


def _measure_class_levels(scan: Scan, painted: Painted) -> np.ndarray:
    """Return (channels, classes): the median pixel value at the centers of the painted leaves."""
    shape = np.array(scan.lattice.shape)
    axes = np.flatnonzero(shape > 1)[-3:]
    levels = []
    for label in np.unique(painted.labels):
        positions = painted.places[painted.labels == label, 3 - axes.size :]
        positions = positions[spread(len(positions), _LEVEL_SAMPLE_COUNT)]
        points = np.zeros((len(positions), 4), int)
        points[:, axes] = positions * shape[axes]
        boxes = (tuple(slice(index, index + 1) for index in point) for point in points.tolist())
        pixels = np.array([scan.converter.reader.source(box).data.ravel() for box in boxes])
        levels.append(np.nan_to_num(np.median(select_channels(pixels, scan.is_rgb), axis=0)))
    return np.transpose(levels)


def _separate_frames(settings: Settings, image: Input) -> Settings:
    """Return `settings` with which no leaf spans the frames of a 2D time-lapse."""
    return replace(settings, per_slice=True) if image.placement.axes == "TYX" else settings
