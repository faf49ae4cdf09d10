"""Changes to whole objects that need no click: cleaning, and filling in slices and frames."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import CheckBox, SpinBox

from ..._session.jobs import Job
from ..._util.workers import Progress
from ...annotate import Annotator, Edit
from ..common.background import Background
from ..common.controls import Form, button, evenly
from .document import Document
from .section import Section

_STEPS = {
    "largest": ("Largest piece", "Keep only the largest piece of an object."),
    "fill": ("Fill holes", "Fill what an object encloses, unless another label has it."),
    "smooth": ("Smooth", "Round the outline. The size stays."),
    "snap": ("Snap to edges", "Move the outline to the edge that the image shows beside it."),
    "border": ("Drop on border", "Delete objects that touch a face of the image."),
}


class Tidying(Section):
    def __init__(self, why_no_finder: Callable[[], str]) -> None:
        super().__init__()
        self._why_no_finder, self._is_outdated, self.jobs = why_no_finder, False, Background(self)
        self.steps = {
            name: CheckBox(text=text, tooltip=tip) for name, (text, tip) in _STEPS.items()
        }
        self.steps["largest"].value = self.steps["fill"].value = True
        self.min_size = SpinBox(min=0, max=2**31 - 1, tooltip="Delete objects of fewer pixels.")
        self._carry = button(
            "Next frame (Shift+N)", "Paint the open object in the next frame too.", self.carry
        )
        self._interpolate = button(
            "Interpolate",
            "Fill the selected label in between the slices that hold it.",
            self.interpolate,
        )
        boxes = list(self.steps.values())
        self.stack(
            evenly(self._interpolate, self._carry),
            *(evenly(*boxes[first : first + 2]) for first in range(0, len(boxes), 2)),
            Form([("Least pixels", self.min_size)]),
            evenly(
                button("Clean this", "Clean the selected label, as one undo step.", self.clean),
                button(
                    "Clean all", "Clean every label, as one undo step.", lambda: self.clean(True)
                ),
            ),
        )
        self.jobs.result.connect(self._apply)
        self.jobs.failed.connect(self.message.tell)
        self.jobs.cancelled.connect(lambda: self.message.say("Cancelled. Nothing was changed."))

    def take(self, document: Document | None) -> None:
        self.jobs.cancel()
        super().take(document)
        self._carry.setVisible(document is not None and document.time_axis is not None)
        self._interpolate.setVisible(document is not None and document.labels.ndim > 2)
        if document is not None:
            document.changed.connect(self._outdate)

    def clean(self, everything: bool = False) -> None:
        if (document := self.document) is None:
            return
        steps: dict[str, Any] = {name: box.value for name, box in self.steps.items()}
        steps["min_size"] = self.min_size.value
        if steps["snap"] and (reason := self._why_no_finder()):
            self.message.tell(reason)
            return
        label = None if everything else document.annotator.label
        frame = {a: at for a, at in document.plane_in_view().items() if a == document.time_axis}

        def clean(annotator: Annotator, progress: Progress | None) -> None:
            annotator.plane = {} if everything else frame
            annotator.clean(label, progress=progress, **steps)

        self._work_out("Cleaning", clean)

    def interpolate(self) -> None:
        if (document := self.document) is None:
            return
        label, axis = document.annotator.label, max(document.plane_in_view(), default=0)
        if reason := self._why_no_finder():
            self.message.tell(reason)
        else:
            self._work_out("Interpolating", lambda annotator, _: annotator.interpolate(label, axis))

    def carry(self) -> str:
        """Returns why it could not."""
        if (document := self.document) is None:
            return ""
        reason = self._why_no_finder() or document.why_unseen(document.middle_of_view())
        reason = reason or document.act(lambda: document.step_to(document.annotator.carry()))
        self.message.say(reason)
        return reason

    def _work_out(self, title: str, change: Callable[[Annotator, Progress | None], None]) -> None:
        """In the background, by an annotator of its own that only notes its edit."""
        assert self.document is not None
        self.document.host.catch_up_with_edits()
        edits: list[Edit] = []
        annotator = self.document.annotator_for(lambda *edit: edits.append(Edit(*edit)))
        annotator.finder, self._is_outdated = self.document.annotator.finder, False

        def work(job: Job) -> None:
            change(annotator, job.workers(title).progress)
            job.emit(edits)

        self.message.say(f"{title}…")
        self.jobs.cancel()
        self.jobs.submit(work)

    def _apply(self, edits: list[Edit]) -> None:
        if (document := self.document) is None:
            return
        document.host.catch_up_with_edits()
        reason = document.why_unseen(document.middle_of_view())
        if reason or self._is_outdated:
            self.message.tell(reason or "The labels changed meanwhile, so nothing was done.")
            return
        document.act(document.annotator.finish)
        for edit in edits:
            document.annotator.apply(edit)
        document.host.catch_up_with_edits()
        self.message.tell(f"Changed {sum(edit.indices[0].size for edit in edits):,} pixels.")

    def _outdate(self) -> None:
        self._is_outdated = True
        self.message.say("")
