"""One annotation as it teaches the window's model, and what the model then proposes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from ..._image.input import Input
from ..._session.annotation import Annotation
from ..._session.subject import Subject
from ..._session.teacher import Teacher
from ..._settings import FOR_TREE, Settings
from ..._util.workers import Workers
from ...annotate import Model, Proposal, Proposer
from ...annotate.class_preview import ClassPreview
from ...annotate.learning.channels import get_channel_names
from ...annotate.learning.classes import ClassModel
from ...annotate.learning.objects import ObjectModel
from ...annotate.learning.scan import Scan
from ...annotate.suggestions import Suggestions
from ...regions import region_table


class Learned(NamedTuple):
    """To be kept on the GUI's thread."""

    model: Any
    fingerprint: int
    lesson: Any
    annotation: Annotation
    painted: int = 0  # Objects.
    preview: ClassPreview | None = None

    def keep(self, teacher: Teacher) -> None:
        teacher.note(self.model, self.fingerprint, self.lesson, self.annotation)


@dataclass(frozen=True)
class Teaching:
    """Its methods may run on any thread."""

    teacher: Teacher
    subject: Subject
    annotation: Annotation

    @cached_property
    def _image(self) -> Input:
        return self.teacher.order_channels(self.subject.as_input())

    def of_objects(self, workers: Workers) -> Learned:
        blank, work = ObjectModel.untaught(self._image), self.annotation.work
        scan = self._scan(blank, workers)
        before = self.teacher.model(blank, but=scan.fingerprint)
        marks = work.background_mask() if work.background else None
        learned = self._learned(before, scan, before.lesson_on(scan, work.labels, marks, workers))
        return learned._replace(painted=len(region_table(work.labels)))

    def suggestions(self, model: ObjectModel, workers: Workers) -> Suggestions | ValueError:
        if problem := self.teacher.why_untaught(model):
            return problem
        work, found = self.annotation.work, model.candidates(self._scan(model, workers), workers)
        marks = work.background_mask() if work.background else None
        return Suggestions.of(found, work.labels, marks, model.least_score)

    def of_classes(
        self, proposer: Proposer, settings: Settings, background: int, workers: Workers
    ) -> Learned:
        settings, work = replace(settings.only(*FOR_TREE), method="tree"), self.annotation.work
        blank = replace(
            ClassModel.untaught(self._image, settings),
            background=background,
            names=work.classes,
        )
        scan = self._scan(blank, workers)
        before = self.teacher.model(blank, but=scan.fingerprint)

        def create_preview() -> ClassPreview:
            is_reordered = get_channel_names(self._image) != get_channel_names(
                self.subject.as_input()
            )
            is_same_tree = not is_reordered and before.settings_for(self._image) == settings
            own_scan = before.scan(self._image, workers) if before.voxel_size else scan
            mosaic = proposer.mosaic if is_same_tree else None
            return ClassPreview.build(before, own_scan, self.subject.shape, mosaic, workers)

        exposures = tuple(lesson.exposure for lesson in before.lessons)
        preview = self.subject.keep("class preview", (scan, proposer, exposures), create_preview)
        learned = self._learned(before, scan, preview.collect_lesson(work.labels, workers))
        return learned._replace(preview=preview)

    def proposal(self, learned: Learned) -> Proposal | ValueError:
        if problem := self.teacher.why_untaught(learned.model):
            return problem
        assert learned.preview is not None
        return learned.preview.propose(learned.model, self.annotation.work.labels.dtype)

    def _learned(self, before: Model, scan: Scan, lesson: Any) -> Learned:
        standing = lesson or self.teacher.lesson_on(before, scan.fingerprint, self.annotation)
        return Learned(before.with_lessons(standing), scan.fingerprint, lesson, self.annotation)

    def _scan(self, model: Model, workers: Workers) -> Scan:
        image = self._image
        key = model.settings_for(image), image.channel_names
        return self.subject.keep("scan", key, lambda: model.scan(image, workers))
