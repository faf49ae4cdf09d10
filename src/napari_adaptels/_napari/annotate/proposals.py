"""Proposing a label for every segment that is not painted yet, from strokes."""

from magicgui.widgets import CheckBox, SpinBox
from napari.layers import Labels
from qtpy.QtCore import Signal

from ..._session.jobs import Job
from ...annotate import Proposal, Proposer
from ...annotate.regions import Point
from ..common.background import Background, Later
from ..common.controls import Form, Message, button, evenly
from .document import Document
from .proposal_layer import proposal_layer, show_proposal
from .section import Section
from .teaching import Learned, Teaching


class Proposals(Section):
    changed = Signal()
    learned = Signal(object)  # The model of classes.

    def __init__(self) -> None:
        super().__init__()
        self.proposal: Proposal | None = None
        self._proposer: Proposer | None = None
        self._jumps, self._is_shown = 0, False
        self.jobs, self._soon = Background(self), Later(self, self.request)
        self.live = CheckBox(
            text="Propose after each stroke",
            tooltip="Label all other segments from the painted ones, in a layer of its own.",
        )
        self.background = SpinBox(
            min=0, max=2**31 - 1, tooltip="A label for what is no object: it is never proposed."
        )
        self.background.native.setSpecialValueText("None")
        self._actions = evenly(
            button("Accept all", "Fill all that is unpainted, as one undo step.", self.accept),
            button("This label", "Accept the proposal of the selected label.", self.accept_label),
            button("Unsure (U)", "Go to the least certain place.", self.go_to_least_certain),
        )
        hint = Message()
        hint.say("G accepts the object under the cursor.")
        self.stack(self.live, Form([("Background", self.background)]), self._actions, hint)
        self.jobs.result.connect(self._show)
        self.jobs.failed.connect(self._withdraw)
        self.live.changed.connect(self.request)
        self.background.changed.connect(self.request)

    @property
    def is_waiting(self) -> bool:
        return self._soon.isActive()

    @property
    def layer(self) -> Labels | None:
        return proposal_layer(self.document)

    def take(self, document: Document | None) -> None:
        self.jobs.cancel()
        self._withdraw("")
        super().take(document)
        if document is not None:
            document.changed.connect(self.request)
            document.classes_changed.connect(self.request)
        self.request()

    def use(self, proposer: Proposer | None) -> None:
        self.jobs.cancel()
        self._proposer, self.proposal = proposer, None
        self._soon.start()  # This may be called while napari removes a layer.

    def request(self, *_: object) -> None:
        self._soon.stop()
        document, proposer = self.document, self._proposer
        if document is None or proposer is None or not self.live.value:
            self.jobs.cancel()
            self._withdraw("")
            return
        session, background = document.host.session, self.background.value
        subject, result = session.subject, session.result
        if subject is None or result is None:
            return
        teaching = Teaching(session.get_teacher(document.annotation), subject, document.annotation)

        def work(job: Job) -> None:
            workers = job.workers("Proposing labels").during(0, 0)
            if document.kind == "classes":
                job.emit(
                    learned := teaching.of_classes(proposer, result.settings, background, workers)
                )
                job.emit(teaching.proposal(learned))
            else:
                job.emit(proposer.instances(document.labels, background))

        self.jobs.submit(work)

    def accept(self, label: int | None = None, at: Point | None = None) -> None:
        if (document := self.document) is None or self.proposal is None:
            return
        if reason := document.why_unseen(at or document.middle_of_view()):
            self.message.say(reason)
        else:
            document.annotator.apply(self.proposal.accept(document.labels, label=label, at=at))

    def accept_label(self) -> None:
        if self.document is not None:
            self.accept(label=self.document.layer.selected_label)

    def go_to_least_certain(self) -> None:
        point = self.proposal.least_certain(self._jumps) if self.proposal else None
        if self.document is None or point is None:
            return
        self._jumps += 1
        self.document.look_at(point)
        self.message.say("The least certain place is in the middle of the view.")

    def _show(self, found: Proposal | Learned) -> None:
        if (document := self.document) is None or not document.is_current:
            return
        if isinstance(found, Learned):
            found.keep(document.host.session.get_teacher(found.annotation))
            self.learned.emit(found.model)
            return
        self.proposal, self._jumps, self._is_shown = found, 0, True
        self._actions.setEnabled(True)
        self.message.say("")
        show_proposal(document, found.labels)
        self.changed.emit()

    def _withdraw(self, why: str | Exception) -> None:
        self.proposal, was_shown, self._is_shown = None, self._is_shown, False
        self._actions.setEnabled(False)
        self.message.say(why)
        if self.document is not None and was_shown:
            self.document.host.discard(self.layer)
        self.changed.emit()
