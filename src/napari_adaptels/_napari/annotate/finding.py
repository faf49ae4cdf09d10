"""Find the rest: from a few objects to all, in this image and the next."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QLabel, QSlider

from ..._session.jobs import Job
from ..._session.teacher import Teacher
from ..._util.workers import Workers
from ...annotate import Model
from ...annotate.learning.objects import LEAST_SCORE
from ...annotate.learning.search import LOWEST_SCORE
from ...annotate.regions import Edit, Plane, Point, Region
from ...annotate.suggestions import Suggestions
from ..common.background import Background, Later
from ..common.controls import Message, button, evenly, side_by_side
from ..common.internals import last_step
from .document import Document
from .proposal_layer import proposal_layer, show_proposal
from .proposals import Proposals
from .section import Section
from .teaching import Learned, Teaching


class Finding(Section):
    """For classes it switches the proposals from strokes, which learn in the same way."""

    changed = Signal()

    def __init__(self, proposals: Proposals, when_switched_on: Callable[[], object]) -> None:
        super().__init__()
        self._proposals, self._when_switched_on = proposals, when_switched_on
        self.suggestions: Suggestions | None = None
        self._model: Any = None
        self._accepted: object = None
        self.is_looking, self._painted = False, 0
        self.was_accepted = False  # All, in this annotation.
        self._teacher: Teacher | None = None
        self._unlearned: Teaching | None = None  # Of changes that no job has finished with.
        self.jobs, self._soon, self._drawing = (
            Background(self),
            Later(self, self._request),
            Later(self, self._draw),
        )
        self.switch = button(
            "Find the rest", "Propose all others like those that you have painted.", self._pressed
        )
        self.switch.setCheckable(True)
        self.accept_all = button(
            "Accept all", "Paint all that is proposed, as one undo step.", self.accept
        )
        self.slider, self.status = QSlider(Qt.Orientation.Horizontal), Message()
        self.slider.setRange(5, round(100 * (1 - LOWEST_SCORE)))
        self.slider.setToolTip("To the right, fewer objects are missed and more false ones found.")
        self.least_score = LEAST_SCORE
        self._slider_row = side_by_side(QLabel("fewer"), self.slider, QLabel("more"), wide=1)
        self.stack(evenly(self.switch, self.accept_all), self._slider_row, self.status)
        self.slider.valueChanged.connect(self._drawing.ask)
        self.jobs.result.connect(self._receive)
        self.jobs.failed.connect(self._withdraw)
        proposals.live.changed.connect(self._follow_proposals)
        proposals.changed.connect(self._show_state)
        proposals.learned.connect(self._take_model)
        self._show_state()

    @property
    def least_score(self) -> float:
        return (100 - self.slider.value()) / 100

    @least_score.setter
    def least_score(self, score: float) -> None:
        self.slider.setValue(round(100 * (1 - score)))

    @property
    def is_waiting(self) -> bool:
        return self._soon.isActive() or self._drawing.isActive()

    @property
    def model(self) -> Model:
        """The one whose proposal is shown. A ValueError says why there is none."""
        self._catch_up()
        if self._model is None:
            raise ValueError("There is no model yet. Paint a few examples and press Find the rest.")
        self._model.check_taught()
        return (
            self._model
            if self._is_of_classes
            else replace(self._model, least_score=self.least_score)
        )

    @property
    def _is_of_classes(self) -> bool:
        return self.document is not None and self.document.kind == "classes"

    def take(self, document: Document | None) -> None:
        self._catch_up()
        self.jobs.cancel()
        self._withdraw("")
        super().take(document)
        self.was_accepted = False
        if document is not None:
            teacher = document.host.session.get_teacher(document.annotation)
            if teacher is not self._teacher:  # The last model belongs to another label set.
                self._teacher = teacher
                self._model = None
            document.changed.connect(self.renew)
            document.background_changed.connect(self.renew)
            document.classes_changed.connect(self._follow_kind)
            document.connections.add(document.host.session.subject_changed, self.renew)
            self._follow_kind()

    def turn_on(self) -> None:
        self.switch.setChecked(True)
        self._pressed()

    def _pressed(self) -> None:
        self._switched()
        if self.switch.isChecked() and not self._is_of_classes:
            self._when_switched_on()

    def start_over(self) -> None:
        self._accepted = None
        self.renew()

    def renew(self, *_: object) -> None:
        self._unlearned = self._teaching()
        self._soon.start()

    # For the pointer.

    def outline_at(self, point: Point, plane: Plane) -> Region | None:
        """Of the proposed object at an unpainted pixel."""
        if self.suggestions is None or self.document is None or self.document.labels[point]:
            return None
        layer = proposal_layer(self.document)
        return self.suggestions.at(point, plane) if layer is not None and layer.visible else None

    def dismiss(self, point: Point) -> None:
        if self.suggestions is not None:
            self.suggestions = self.suggestions.without(point)
            self._drawing.start()

    def accept(self, at: Point | None = None) -> None:
        if self._is_of_classes or not self.switch.isChecked():
            self._proposals.accept(at=at)
        elif (document := self.document) is not None:
            reason = document.why_unseen(at or document.middle_of_view())
            self.message.say(reason or document.act(lambda: self.paint(at)))

    def paint(self, at: Point | None) -> None:
        """One proposed object, which is then the selected label, or all."""
        if (document := self.document) is None or (suggestions := self.suggestions) is None:
            return
        annotator, labels = document.annotator, document.labels
        if at is None:
            annotator.apply(suggestions.accept(labels, annotator.next_object()))
            annotator.next_object()
            self.suggestions, self.was_accepted = suggestions.beside(labels), True
            self._accepted = self._state()
            self._drawing.start()
        elif (region := self.outline_at(at, {})) is not None:
            bare = Region(region.box, region.mask & (labels[region.box] == 0))
            annotator.apply(Edit(bare.indices(), annotator.next_object()))
            self.dismiss(at)

    # Learning and showing.

    def _switched(self, *_: object) -> None:
        is_on, live = self.switch.isChecked(), self._proposals.live
        self._model = None
        if self._is_of_classes:
            self._withdraw("")
            live.value = is_on
            self._proposals.request()
        elif is_on:
            live.value = False
        self.start_over()
        self._show_state()

    def _follow_kind(self) -> None:
        if self._is_of_classes and self._proposals.live.value:
            self.switch.setChecked(True)
        self._switched()

    def _follow_proposals(self) -> None:
        is_live = self._proposals.live.value
        if self._is_of_classes or is_live:
            self.switch.setChecked(is_live and self._is_of_classes)
            self._request()

    def _teaching(self) -> Teaching | None:
        document = self.document
        if document is None or self._is_of_classes or not self.switch.isChecked():
            return None
        session = document.host.session
        if (
            session.subject is None
            or not document.is_current
            or session.subject.shape != document.labels.shape
        ):
            return None
        return Teaching(
            session.get_teacher(document.annotation), session.subject, document.annotation
        )

    def _request(self) -> None:
        self._soon.stop()
        if (teaching := self._teaching()) is None:
            self.jobs.cancel()
            self._withdraw("")
            return

        # What Accept all teaches must not bring up more, or the user would never be done.
        is_done = self.suggestions is not None and self._accepted == self._state()

        def work(job: Job) -> None:
            workers = job.workers("Finding the rest")
            job.emit(learned := teaching.of_objects(workers.during(0, 0)))
            if not is_done:
                job.emit(teaching.suggestions(learned.model, workers))

        self.jobs.submit(work)
        self.is_looking = self.suggestions is None
        self._show_state()

    def _state(self) -> object:
        document = self.document
        return document and (
            id(last_step(document.layer)),
            document.annotation.work.background,
            document.host.session.subject,
        )

    def _catch_up(self) -> None:
        """So that the last correction counts, however quickly the user goes on."""
        if self.document is not None and self.document.is_current:
            self.document.host.catch_up_with_edits()
        teaching, self._unlearned = self._unlearned, None
        if teaching is not None:
            with suppress(MemoryError):  # The job has said so.
                learned = teaching.of_objects(Workers.checked(None))
                learned.keep(teaching.teacher)
                self._model = learned.model

    def _take_model(self, model: Model) -> None:
        self._model = model

    def _receive(self, found: Learned | Suggestions) -> None:
        if (document := self.document) is None or not document.is_current:
            return
        if isinstance(found, Learned):
            found.keep(document.host.session.get_teacher(found.annotation))
            self._model, self._painted = found.model, found.painted
            self._show_state()
            self._unlearned = self._unlearned if self._soon.isActive() else None
        elif not self._soon.isActive():
            self.suggestions, self.is_looking = found, False
            self.message.say("")
            self._draw()

    def _draw(self) -> None:
        if self.suggestions is not None and self.document is not None:
            self.suggestions = replace(self.suggestions, least_score=self.least_score)
            show_proposal(self.document, self.suggestions.labels, as_outlines=True)
        self._show_state()

    def _withdraw(self, why: str | Exception) -> None:
        shown, self.suggestions, self.is_looking = self.suggestions, None, False
        if shown is not None and self.document is not None:
            self.document.host.discard(proposal_layer(self.document))
        self.message.say(why)
        self._show_state()

    def _show_state(self) -> None:
        count, text = (
            self.suggestions.count if self.suggestions else 0,
            "Looking…" * self.is_looking,
        )
        if self._is_of_classes:
            count, text = self._proposals.proposal is not None, self._proposals.message.text()
        elif self.suggestions is not None and self._model is not None:
            images = len(self._model.lessons)
            text = f"{count:,} proposed, {self._painted:,} painted. "
            text += f"Taught by {images} image{'s' * (images > 1)}."
        self.accept_all.setEnabled(bool(count))
        self._slider_row.setVisible(self.switch.isChecked() and not self._is_of_classes)
        self.status.say(text)
        self.changed.emit()
