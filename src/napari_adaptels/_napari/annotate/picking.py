"""Choosing the region of a large image that is annotated, and the store that it goes to."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from napari.layers import Layer
from qtpy.QtWidgets import QFileDialog

from ..._grid.boxes import Box
from ..._session.jobs import Job
from ..._session.ownership import Role
from ..._session.session import Choice, LargeImage
from ..._session.subject import Subject
from ...annotate import RegionWriter, VolumeAnnotation, describe_image, region_around
from ...annotate.identity import Likeness
from ...annotate.volume import remembered_store, store_likeness
from ...io.ngff import write_label_metadata
from ...io.paths import AnyPath, safe_name
from ..common.background import Background
from ..common.controls import Message, button, evenly, side_by_side
from ..common.host import Host
from ..common.layers import levels_of, view_of
from .desk import LARGEST
from .document import Document
from .region import move_into_store, open_region
from .section import Section

_STAYS = "No other region opens until this one has been written."


@dataclass(frozen=True, eq=False)
class _Pick:
    """A region that has been read, and waits for its store."""

    whole: LargeImage[Layer]
    box: Box
    pixels: list[np.ndarray]
    then: Callable[[], object] | None


class Picking(Section):
    """Scripts may call `pick` with a path, which skips the dialog."""

    def __init__(self, host: Host) -> None:
        super().__init__()
        self._host, self._session = host, host.session
        self._doubted: tuple[_Pick, Path] | None = None
        self.jobs, self.status = Background(self), Message()
        self.button = button(
            "Annotate this region",
            "Read the part around the middle of the view at full resolution. "
            "What you paint there is written to an OME-Zarr annotation of the whole image.",
            self.pick,
        )
        other = button(
            "Store…",
            "Choose another folder or store for the annotation.",
            lambda: self.pick(ask=True),
        )
        self.yes = button(
            "Yes, go on with it", "Paint into that store.", lambda: self._answer(True)
        )
        self.no = button(
            "No, start anew", "Make a new store beside it.", lambda: self._answer(False)
        )
        self.question, self._answers = Message(), evenly(self.yes, self.no)
        self._answers.hide()
        self.stack(side_by_side(self.button, other), self.status, self.question, self._answers)
        self.jobs.result.connect(lambda go_on: go_on())
        self.jobs.failed.connect(self.message.say)
        self.jobs.cancelled.connect(lambda: self.message.say(""))

    def take(self, document: Document | None) -> None:
        self.document = document
        self.show_status()

    def whole_image(self) -> tuple[Choice[Layer] | None, Subject | None]:
        """The image in hand, or the one that it is a region of."""
        session, region = self._session, self._session.region
        if region is not None and session.image is region.choice.image:
            return region.whole.choice, region.whole.subject
        return session.choice, session.subject

    def pick(
        self,
        path: AnyPath | None = None,
        *,
        ask: bool = False,
        box: Box | None = None,
        then: Callable[[], object] | None = None,
    ) -> None:
        """Open a box, by default around the middle of the view, and `then` call this."""
        session, (choice, subject) = self._session, self.whole_image()
        self._doubt(None)
        if choice is None or subject is None or not self._are_open(choice.layers):
            self.message.say("Choose the large image under Image.")
            return
        if subject.unit_axis is not None:
            self.message.say("To annotate by regions, move the image's channel axis to the front.")
            return
        source, known = choice.image, session.descriptions.get(choice.image)
        if box is None:
            if (view := view_of(self._host.viewer, source, subject.shape)) is None:
                self.message.say("Show a slice of the image first.")
                return
            centre = [(part.start + part.stop) // 2 for part in view.box]
            pixel = (*[0] * (source.ndim - len(centre)), *centre)
            cover = self._host.image_over(source, pixel, Role.CROP)
            if cover is not None and cover not in choice.layers:
                self.message.say(
                    f"“{cover.name}” covers “{source.name}”. Hide it, or choose it under Image."
                )
                return
            box = region_around(centre, subject.shape, subject.spacing)
        reads = [
            (levels_of(c)[0], (*[slice(None)] * (c.ndim - len(box)), *box)) for c in choice.layers
        ]
        name, file = source.name, source.source.path

        def work(job: Job) -> None:
            job.workers("Reading the region")
            whole = LargeImage(choice, subject, known or describe_image(reads[0][0], name, file))
            found = _Pick(whole, box, [np.array(array[index]) for array, index in reads], then)
            job.emit(lambda: self._find_store(found, path, ask))

        self.message.say("Reading the region…")
        self.jobs.submit(work)

    def show_status(self) -> None:
        session, region, subject = self._session, self._session.region, self._session.subject
        is_large = subject is not None and (subject.lazy or subject.pixels > LARGEST)
        writers = [each.writer for each in session.all_annotations if each.writer is not None]
        self.setVisible(is_large or bool(writers))
        if failed := [writer for writer in writers if writer.error is not None]:
            text = (
                f"Not written to {failed[0].volume.path.name}: {failed[0].error} It is tried again."
            )
        elif region is None or not region.writer.volume.path.exists():
            text = ""
        elif self.document is not None and self.document.layer is not region.layer:
            text = f"Only “{region.layer.name}” is written to the store, not this layer."
        else:
            verb = "Writing" if region.writer.is_pending else "Written"
            text = f"{verb} to {region.writer.volume.path.name}"
        self.status.say(text, is_alarm=bool(failed))

    def _are_open(self, layers: tuple[Layer, ...]) -> bool:
        return all(layer in self._host.viewer.layers for layer in layers)

    def _find_store(self, pick: _Pick, path: AnyPath | None, ask: bool) -> None:
        self.message.say("")
        if not self._session.flush_regions():
            self.message.say(_STAYS)
            return
        source, image = pick.whole.choice.image, pick.whole.description
        fingerprint, used = self._session.stores_used.get(source, (None, None))
        if path is not None:
            self._open(pick, Path(path))
        elif not ask and used and fingerprint == image["fingerprint"] and used.exists():
            self._open(pick, used)
        elif not ask and (remembered := remembered_store(image)[0]) is not None:
            self._open_unless_unsure(pick, remembered)
        elif (chosen := self.ask_for_folder(source)) is not None:
            if chosen.suffix.lower() == ".zarr":
                self._open(pick, chosen)
            else:
                self._open_unless_unsure(pick, _store_in(chosen, pick.whole, Likeness.LIKELY))

    def ask_for_folder(self, source: Layer) -> Path | None:
        start = str(Path(source.source.path).parent) if source.source.path else ""
        title = "Folder for the annotation, or an annotation made earlier"
        chosen = QFileDialog.getExistingDirectory(self, title, start)
        return Path(chosen) if chosen else None

    def _open_unless_unsure(self, pick: _Pick, path: Path) -> None:
        if store_likeness(path, pick.whole.description) is Likeness.LIKELY:
            self._doubt((pick, path))
        else:
            self._open(pick, path)

    def _doubt(self, doubted: tuple[_Pick, Path] | None) -> None:
        self._doubted = doubted
        self._answers.setVisible(doubted is not None)
        self.question.say(
            f"Is {doubted[1].name}, in {doubted[1].parent.name}, the annotation of "
            f"“{doubted[0].whole.choice.image.name}”? A sample of the pixels says that it may be."
            if doubted
            else ""
        )

    def _answer(self, is_its_own: bool) -> None:
        if self._doubted is not None:
            pick, path = self._doubted
            self._doubt(None)
            self._open(
                pick, path if is_its_own else _store_in(path.parent, pick.whole, Likeness.SURE)
            )

    def _open(self, pick: _Pick, path: Path) -> None:
        session, whole = self._session, pick.whole
        shape, image = whole.subject.shape, whole.description
        now = [
            levels_of(layer)[0].shape[: layer.ndim][-len(shape) :] for layer in whole.choice.layers
        ]
        if not self._are_open(whole.choice.layers) or any(tuple(ends) != shape for ends in now):
            return
        if not session.flush_regions():
            self.message.say(_STAYS)
            return
        held = store = session.store_at(path, shape, image)
        try:
            declare = partial(write_label_metadata, like=whole.subject.placement)
            store = store or VolumeAnnotation(path, shape, image, declare)
            moved = move_into_store(self._host, whole, store)
            writer = RegionWriter(store, pick.box)
        except Exception as error:  # A damaged chunk fails with its codec's own error.
            if store is not None and store is not held:
                store.close()
            self.message.say(f"Not opened: {error}")
            return
        with suppress(OSError):  # Then the user is asked for it next time.
            store.remember()
        session.stores_used[whole.choice.image] = image["fingerprint"], store.path
        open_region(self._host, whole, pick.pixels, writer)
        if moved is not None:
            self._host.viewer.layers.remove(moved)
        if pick.then is not None:
            pick.then()


def store_names(folder: Path, image: str) -> Iterator[Path]:
    return (folder / f"{safe_name(image)}.annotation{f'-{n}' * (n > 1)}.zarr" for n in count(1))


def _store_in(folder: Path, whole: LargeImage[Layer], enough: Likeness) -> Path:
    """The first of its names that is free, or that holds what is so surely this image's."""
    paths = store_names(folder, whole.choice.image.name)
    return next(
        p for p in paths if not p.exists() or store_likeness(p, whole.description) >= enough
    )
