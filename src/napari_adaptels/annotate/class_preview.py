"""The leaves on which a class model labels one image, kept while the user paints."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, sparse

from .._grid.boxes import whole
from .._util.workers import Workers
from ._pieces import Pieces
from ._scribbles import Proposal, create_proposal
from .learning.classes import ClassModel, collect_strokes
from .learning.leaves import Mosaic, Mosaics
from .learning.scan import Scan
from .learning.strokes import Strokes


@dataclass(frozen=True, eq=False)
class ClassPreview:
    """Gives the lesson and the labels that `learn` and `predict` give, without rebuilding trees."""

    scan: Scan
    frames: list[Mosaics]  # Each has its `mosaic`.
    leaves: Pieces  # Those of all frames, on the pixels of the annotation.

    @classmethod
    def build(
        cls,
        model: ClassModel,
        scan: Scan,
        shape: tuple[int, ...],
        plain_mosaic: Mosaic | None,
        workers: Workers,
    ) -> ClassPreview:
        """Build the leaves for an annotation of `shape`.

        `plain_mosaic` holds those of the image at its own size and scale, if they exist already.
        """
        count = model.count_independent_frames(scan)
        frames = [model.prepare_frame(scan, index, workers) for index in range(count)]
        if plain_mosaic is not None and scan.view is None and frames[0].scan is scan:
            return cls(scan, [replace(frames[0], mosaic=plain_mosaic)], plain_mosaic.leaves)
        mosaics = [frame.around(whole(frame.grid.shape), workers)[0] for frame in frames]
        frames = [replace(frame, mosaic=each) for frame, each in zip(frames, mosaics, strict=True)]
        return cls(scan, frames, _join_leaves([each.leaves for each in mosaics], scan, shape))

    def collect_lesson(self, annotation: np.ndarray, workers: Workers) -> Strokes | None:
        """Return what `annotation` teaches, or None if it is empty."""
        labels = np.split(self.scan.sample_labels(annotation), len(self.frames))
        return collect_strokes(zip(self.frames, labels, strict=True), workers)

    def propose(self, model: ClassModel, dtype: np.dtype) -> Proposal:
        """Classify the leaves, for an annotation of `dtype`."""
        verdicts = [
            model.verdicts(frame.mosaic, frame.scan.fingerprint, frame.is_featureless)
            for frame in self.frames
            if frame.mosaic is not None
        ]
        labels, doubts = map(np.concatenate, zip(*verdicts, strict=True))
        return create_proposal(self.leaves, labels, doubts, dtype)


def _join_leaves(frames: list[Pieces], scan: Scan, shape: tuple[int, ...]) -> Pieces:
    """Number the leaves of `frames` in sequence, and move them to the pixels of the annotation.

    Only the fields that a `Proposal` reads are updated. Each frame keeps its unused row 0.
    """
    offsets = np.cumsum([0, *(frame.sizes.size for frame in frames)]).tolist()
    labels = np.stack(
        [
            np.where(frame.labels, frame.labels + offset, 0)
            for frame, offset in zip(frames, offsets, strict=False)
        ]
    ).reshape(scan.lattice.shape)
    if scan.view is not None:
        labels = scan.view.restore_labels(labels, whole(scan.image_shape))
    labels = labels.reshape(shape)
    # A leaf that downsampling has removed keeps a box of one pixel.
    bounds = np.zeros((offsets[-1], 2, len(shape)), int)
    bounds[:, 1] = 1
    for row, box in enumerate(ndimage.find_objects(labels), 1):
        if box is not None:
            bounds[row] = [span.start for span in box], [span.stop for span in box]
    return replace(
        frames[0],
        labels=labels,
        box=whole(shape),
        spacing=np.ones(len(shape)),
        sizes=np.bincount(labels.ravel(), minlength=offsets[-1]),
        centres=bounds.mean(axis=1) - 0.5,
        bounds=bounds,
        contacts=sparse.block_diag([frame.contacts for frame in frames], format="csr"),
    )
