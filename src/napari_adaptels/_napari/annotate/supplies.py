"""What the tools work with: the superpixels on screen, and the objects of the image."""

from qtpy.QtCore import QObject, Signal

from ..._session.jobs import Job
from ..._session.view import Result
from ...annotate import Annotator, ObjectFinder
from ...annotate.regions import Placed
from ..common.background import Background
from ..common.host import Host
from .desk import needs_regions


class Supplies(QObject):
    finder_changed = Signal()
    said = Signal(object)

    def __init__(self, host: Host, parent: QObject) -> None:
        super().__init__(parent)
        self._host, self._session = host, host.session
        self.finder: ObjectFinder | None = None
        self._key: object = None  # What the finder rests on.
        self._excuse = ""
        self.jobs = Background(self)
        self.jobs.result.connect(self._take)
        self.jobs.failed.connect(self._lose)
        self.jobs.cancelled.connect(lambda: self._lose("Cancelled."))

    @property
    def is_preparing(self) -> bool:
        """Whether the finder is on its way."""
        is_first = self._session.result is None and self._host.is_segmenting
        return self.finder is None and (self.jobs.busy or is_first)

    def why_not(self, needs_finder: bool) -> str:
        """Why a tool cannot act just now; "" if it can."""
        if self._host.segmenter is None:
            return "The Superpixels widget was closed. Click a tool to open it again."
        if self._session.subject is None:
            return "There are no superpixels. See the Superpixels widget."
        if needs_finder:
            return "" if self.finder else self._excuse or "The object tool is not ready."
        return "" if self._paintable else "The superpixels are not ready yet."

    def equip(self, annotator: Annotator) -> None:
        annotator.finder, annotator.segments = self.finder, None
        if (result := self._paintable) is not None:
            part = None if result.final else Placed(result.labels, result.box, result.subject.shape)
            annotator.segments = part or result.labels

    def follow(self, needs_finder: bool) -> None:
        """Build the tree when it is first needed, and again when what it rests on changes."""
        subject, result = self._session.subject, self._session.result
        settings = result.settings if result and result.subject is subject else None
        key = settings and (subject, *settings.for_tree)
        if self._key not in (None, key):
            self.drop()
        if self._key or not needs_finder or subject is None or settings is None:
            return
        if subject.lazy and needs_regions(subject):
            self._say("This image is too large to read whole. Annotate a region of it.")
            return

        def work(job: Job) -> None:
            workers = job.workers("Finding objects")
            features = subject.features(settings, workers.during(0, 0.1))
            tree, rest = subject.tree(settings, workers.during(0.1, 0.8)), workers.during(0.8, 0.8)
            finder = ObjectFinder(tree, features, rest, subject.frames_apart(settings, rest))
            finder.warm_up()
            job.emit(finder)

        self._key = key
        self._say("Preparing the object tool and proposals…")
        self.jobs.submit(work)

    def drop(self) -> None:
        self.jobs.cancel()
        self.finder, self._key, self._excuse = None, None, ""
        self.finder_changed.emit()

    @property
    def _paintable(self) -> Result | None:
        result = self._session.result
        return result if result and (result.final or result.subject.lazy) else None

    def _take(self, finder: ObjectFinder) -> None:
        self.finder = finder
        self._say("")
        self.finder_changed.emit()

    def _lose(self, why: str | Exception) -> None:
        self._key = None
        self._say(f"{why} Click the tool to try again.")

    def _say(self, text: str) -> None:
        self._excuse = text
        self.said.emit(text)
