"""The gestures of annotating, as edits of a label array."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.checks import check_choice, check_count
from .._util.lazy import Array
from .._util.workers import Progress, Workers
from ._cleaning import Cleaning, cleaned
from ._finding.draft import Change
from ._finding.prompt import Click
from ._mending import between_slices, highest_label, label_region, split_off
from ._object_tool import Aim, ObjectTool
from ._objects import ObjectFinder
from ._survey import frames_of
from .regions import Edit, Plane, Point, Region, check_point, line, segment_region


class Annotator:
    """Paints segments and objects into a label array. Each gesture makes one edit.

    Parameters
    ----------
    annotation : array of int
        Changed in place. It has the image's spatial shape.
    segments : array of int, optional
        Superpixels by any method, for :meth:`brush`.
    finder : ObjectFinder, optional
        For :meth:`click` and the other gestures that outline an object. It also guides
        :meth:`split` and :meth:`interpolate`, which otherwise go by shape alone.
    write : callable, optional
        Takes `(indices, values)` and makes the change, as napari's ``Labels.data_setitem``.
    kind : {"instances", "classes"}
        With "instances", each object gets a label of its own, and those in the annotation teach
        the tool. With "classes", every object gets `label`.
    time_axis : int, optional
        Of a time-lapse; by default the finder's. All gestures but :meth:`brush` then keep to
        their frame, and :meth:`carry` goes to the next.

    Attributes
    ----------
    label : int
        What is painted. Opening or starting an object sets it.
    protect : bool
        Whether other labels are safe from painting and erasing. :meth:`delete`, :meth:`merge` and
        :meth:`split` then raise a ValueError rather than change one. :meth:`clean` ignores it.
    plane : dict
        Change pixels only where each of these axes has this index. Empty: in all dimensions.
        :meth:`interpolate` ignores it.
    slice_axis : int or None
        An object is outlined in the slice across this axis, and followed along it. None: the
        axis with the largest spacing.
    sizes : list of int
        Of the objects finished so far. A click prefers objects like them, where the annotation
        itself has no examples.
    taken : int
        New labels lie above this, as well as above all in the annotation.
    cut_faces : set of (axis, 0 or -1)
        Of a region: where the image goes on beyond it. :meth:`clean` takes those for no border.
    """

    def __init__(
        self,
        annotation: Any,
        segments: Array | None = None,
        finder: ObjectFinder | None = None,
        write: Callable[[Any, Any], object] | None = None,
        *,
        kind: str = "instances",
        time_axis: int | None = None,
    ) -> None:
        if np.dtype(annotation.dtype).kind not in "iu":
            raise TypeError(f"annotation must hold integers, not {annotation.dtype}.")
        self.annotation, self.segments, self.finder = annotation, segments, finder
        ndim = len(annotation.shape)
        time_axis = finder.time_axis if finder and time_axis is None else time_axis
        check_choice("kind", kind, ("instances", "classes"))
        check_choice("time_axis", time_axis, (None, *range(-ndim, ndim)))
        self.kind, self.time_axis = kind, time_axis and time_axis % ndim
        self.label, self.protect, self.taken = 1, False, 0
        self.slice_axis: int | None = None
        self.cut_faces: set[tuple[int, int]] = set()
        self.plane: Plane = {}
        self.sizes: list[int] = []
        self._write = write or annotation.__setitem__
        self._tool = ObjectTool()

    def apply(self, edit: Edit) -> None:
        if edit.indices[0].size:
            self._write(*edit)

    def brush(
        self, path: Iterable[ArrayLike], *, erase: bool = False, erased_label: int = 0
    ) -> int:
        """Paint `label` into the segments that a path of pixels touches, or erase a label there.

        Parameters
        ----------
        erase : bool
            Erase the first label on `path`, and no other. With `protect`, erase `label` instead.
        erased_label : int
            To continue an erasing stroke: what the call for its previous part returned.

        Returns
        -------
        int
            The label that was painted or erased; 0 if an erasing stroke has met none yet.
        """
        segments = self._fitting("segments", self.segments)
        corners = [self._checked(point) for point in path]
        points = corners[:1] + [p for ends in pairwise(corners) for p in line(*ends)]
        label = self.label
        if erase and not self.protect:
            label = check_count("erased_label", erased_label, zero=True)
            label = label or next(filter(None, (int(self.annotation[p]) for p in points)), 0)
        value = 0 if erase else label
        edits = []
        for point in {int(segments[point]): point for point in points}.values():
            box, mask = segment_region(segments, point, self.plane)
            old = np.asarray(self.annotation[box])
            mask = mask & (old != value)
            if erase or self.protect:
                mask &= old == (label if erase else 0)
            edits.append(Region(box, mask).indices())
        if edits:
            self.apply(Edit(tuple(map(np.concatenate, zip(*edits, strict=True))), value))
        return label

    def click(self, point: ArrayLike) -> None:
        """Paint the object at a pixel, add it to the open one beside it, or open its label."""
        self._use(self._tool.clicked, point)

    def add(self, point: ArrayLike) -> None:
        """Add what is at a pixel to `label`, however far away. A label there is merged into it."""
        index = self._checked(point)
        if self.label == 0:
            raise ValueError("Label 0 is the background. Choose the label to add to.")
        if (here := int(self.annotation[index])) == 0:
            self._use(self._tool.added, point)
        elif here != self.label and self.kind == "instances" and not self.protect:
            self.apply(Edit(self._region_of(here, index).indices(), self.label))

    def drag(self, point: ArrayLike, edge: ArrayLike) -> None:
        """Paint the object around a pixel that reaches to another. It may replace the open one."""
        self._use(self._tool.dragged, point, self._edge(edge))

    def exclude(self, point: ArrayLike) -> None:
        """Take the part at a pixel away from its object, which is then the open one."""
        self._use(self._tool.excluded, point)

    def carry(self, frames: int = 1) -> Point:
        """Paint the open object in the next frame; with -1, the one before. Returns its middle."""
        if (axis := self.time_axis) is None:
            raise ValueError("Only a time-lapse has a next frame: give it a time_axis.")
        if (draft := self._tool.open_object(self.annotation, self.label)) is None:
            raise ValueError("No object is open. Click one first.")
        point = draft.clicks[0].point
        check_choice("frames", frames, (-1, 1))
        frame = point[axis] + frames
        if not 0 <= frame < self.annotation.shape[axis]:
            raise ValueError("There is no further frame.")
        change = self._tool.carried(self._aim(point), draft, axis, frame)
        self._make(change)
        return change.draft.clicks[0].point

    def _use(self, gesture: Callable[..., Change | None], point: ArrayLike, *more: Point) -> None:
        index = self._in_plane(point)
        if self._finder.leaves.at(index):
            self._make(gesture(self._aim(index), index, *more))

    def _make(self, change: Change | None) -> None:
        if change is None:
            return
        label = self._checked_label(change.draft.label or self._label_for_new_object())
        if change.is_new:
            self.finish()
        self.apply(self._tool.make(change, self.annotation, label))
        if self.kind == "instances":
            self.label = label

    def _label_for_new_object(self) -> int:
        """`label`, unless another object has it."""
        if self.kind == "classes":
            return self.label
        highest = highest_label(self.annotation)
        is_open = self._tool.open_object(self.annotation, self.label) is not None
        if self.label > highest or not (
            is_open or self.label == 0 or label_region(self.annotation, self.label, {})
        ):
            return self.label
        return self._checked_label(max(highest, self.taken) + 1)

    def _aim(self, point: Point, is_preview: bool = False) -> Aim:
        return Aim(
            self.annotation,
            self._finder,
            self.label,
            self.kind == "instances",
            self.protect,
            self._plane_at(point),
            self.slice_axis,
            self.sizes,
            is_preview,
        )

    def _plane_at(self, point: Point) -> Plane:
        axis = self.time_axis
        return self.plane if axis is None else {axis: point[axis], **self.plane}

    def _in_plane(self, point: ArrayLike) -> Point:
        return tuple(self.plane.get(axis, at) for axis, at in enumerate(self._checked(point)))

    def _edge(self, edge: ArrayLike) -> Point:
        """It may lie beyond the image."""
        place = np.asarray(edge)
        if place.shape != (len(self.annotation.shape),) or not np.isfinite(place).all():
            raise ValueError(f"edge must be the index of a pixel, not {edge!r}.")
        return tuple(np.rint(place).astype(int).tolist())

    def merge(self, point: ArrayLike, other: ArrayLike) -> None:
        """Give all of the label at `other` the label at `point`."""
        kept, lost = self._label_at("point", point), self._label_at("other", other)
        if kept != lost:
            self._check_unprotected(lost)
            self._relabel([self._region_of(lost, other)], kept)

    def delete(self, point: ArrayLike) -> None:
        """Erase all of the label at a pixel, if it has one."""
        if label := int(self.annotation[check_point(point, self.annotation.shape)]):
            self._check_unprotected(label)
            self._relabel([self._region_of(label, point)], 0)

    def split(self, point: ArrayLike, other: ArrayLike, *, above: int = 0) -> int:
        """Cut a label between two of its pixels, where it is narrow or the image shows an edge.

        The part at `other` gets a label above all that are in use, which is returned.
        """
        label, ends = self._label_at("point", point), (point, other)
        first, second = (check_point(end, self.annotation.shape) for end in ends)
        if self._label_at("other", other) != label or first == second:
            raise ValueError("point and other must be two different pixels of one label.")
        if self._plane_at(first) != self._plane_at(second):
            raise ValueError("point and other must lie in one frame.")
        self._check_unprotected(label)
        new = self._unused_label(above)
        region = self._region_of(label, first)
        self._relabel([split_off(region, first, second, self.finder and self._finder)], new)
        return new

    def interpolate(self, label: int, axis: int = 0) -> None:
        """Fill a label in between the slices that hold it, guided by the `finder` if there is one.

        Those slices stay as they are, and so do other labels.
        """
        shape = self.annotation.shape
        check_choice("axis", axis, range(-len(shape), len(shape)))
        label = check_count("label", label)
        axis, time = axis % len(shape), self.time_axis
        planes: list[Plane] = (
            [{}] if time is None or time == axis else [{time: t} for t in range(shape[time])]
        )
        drawn = [found for each in planes if (found := label_region(self.annotation, label, each))]
        if not drawn:
            raise ValueError(f"label {label} is nowhere in the annotation.")
        finder = self.finder and self._finder
        gaps = [gap for each in drawn for gap in between_slices(each, axis, shape, finder)]
        for box, mask in gaps:
            mask &= np.asarray(self.annotation[box]) == 0
            if self.finder is not None:
                mask &= self.finder.leaves.labels[box] > 0
        self._relabel(gaps, label)

    def clean(
        self,
        label: int | None = None,
        *,
        largest: bool = False,
        fill: bool = False,
        smooth: bool = False,
        snap: bool = False,
        min_size: int = 0,
        border: bool = False,
        progress: Progress | None = None,
    ) -> None:
        """Tidy one label, or all. None takes a pixel that another keeps.

        Parameters
        ----------
        largest, fill, smooth : bool
            Keep only the largest connected component, in which diagonal neighbours are connected;
            fill holes; round the outline, at the same size.
        snap : bool
            Move the outline to the edge that the image shows beside it. This needs the `finder`.
        min_size : int
            Drop objects of fewer pixels. Of classes, each piece counts as an object.
        border : bool
            Drop those that touch a face of the image.
        """
        label = None if label is None else check_count("label", label)
        min_size, is_by_piece = check_count("min_size", min_size, zero=True), self.kind == "classes"
        how = Cleaning(largest, fill, smooth, snap, min_size, border, is_by_piece, self.cut_faces)
        finder = self._finder if snap else self.finder and self._finder
        frames = list(frames_of(self.annotation.shape, self.time_axis, self.plane))
        workers, count = Workers.checked(None, progress), len(frames)
        edits = [
            cleaned(
                self.annotation,
                frame,
                label,
                how,
                finder,
                workers.during(n / count, (n + 1) / count),
            )
            for n, frame in enumerate(frames)
        ]
        self.finish()
        self.apply(Edit.joined(edits, len(self.annotation.shape)))

    def _check_unprotected(self, label: int) -> None:
        if self.protect and label != self.label:
            raise ValueError(
                f"Label {label} is protected: only the selected label {self.label} can be changed. "
                f"Select label {label}, or turn protection off."
            )

    def _label_at(self, name: str, point: ArrayLike) -> int:
        index = check_point(point, self.annotation.shape)
        if (label := int(self.annotation[index])) == 0:
            raise ValueError(f"{name} must lie in an object, but {index} has no label.")
        if any(index[axis] != at for axis, at in self.plane.items()):
            raise ValueError(f"{name} must lie in the plane {dict(self.plane)}, but is {index}.")
        return label

    def _region_of(self, label: int, point: ArrayLike) -> Region:
        """In the frame of a pixel."""
        index = check_point(point, self.annotation.shape)
        return label_region(self.annotation, label, self._plane_at(index)) or Region.empty(index)

    def _relabel(self, regions: list[Region], label: int) -> None:
        self.finish()
        if regions:
            indices = zip(*(region.indices() for region in regions), strict=True)
            self.apply(Edit(tuple(map(np.concatenate, indices)), label))

    def _unused_label(self, above: int) -> int:
        return self._checked_label(max(highest_label(self.annotation), above, self.taken) + 1)

    def resize(self, larger: bool) -> None:
        """Take the next scale up or down for the open object, if the tool has painted it."""
        if draft := self._tool.open_object(self.annotation, self.label):
            self._make(self._tool.resized(self._aim(draft.clicks[0].point), draft, larger))

    def finish(self) -> None:
        """Close the open object, so that the next click starts another."""
        if size := self._tool.close(self.annotation):
            self.sizes.append(size)

    @property
    def clicks(self) -> tuple[Click, ...]:
        """Those on the open object, each as (point, inside). Empty if none is open."""
        draft = self._tool.open_object(self.annotation, self.label)
        return draft.clicks if draft else ()

    def next_object(self, above: int = 0) -> int:
        """Close the open object and go on to a label above all that are in use."""
        self.finish()
        self.label = self._unused_label(above)
        return self.label

    def outline_of_segment(self, point: ArrayLike, plane: Plane) -> Region:
        """What :meth:`brush` would take, in a plane."""
        return segment_region(self._fitting("segments", self.segments), self._checked(point), plane)

    def outline_of_object(
        self, point: ArrayLike, plane: Plane, edge: ArrayLike | None = None, *, erase: bool = False
    ) -> Region:
        """In a plane: the object after :meth:`click` or :meth:`drag`, or what `erase` takes."""
        point, tool = self._in_plane(point), self._tool
        if not self._finder.leaves.at(point):
            return Region.empty(point)
        stack = self._aim(point).stack_at(point)
        is_slice = len(stack) == 1 or plane.get(stack.order[-3]) == point[stack.order[-3]]
        aim = self._aim(point, is_preview=is_slice)
        if erase or edge is None:
            change = (tool.excluded if erase else tool.clicked)(aim, point)
        else:
            change = tool.dragged(aim, point, self._edge(edge))
        return tool.outline(aim, change, point, plane, erase) if change else Region.empty(point)

    @property
    def _finder(self) -> ObjectFinder:
        self._fitting("finder", self.finder and self.finder.leaves.labels)
        assert self.finder is not None
        return self.finder

    def _fitting(self, name: str, array: Any) -> Any:
        if array is None:
            raise ValueError(f"This gesture needs {name}: give it to the Annotator.")
        if tuple(array.shape) != tuple(self.annotation.shape):
            raise ValueError(
                f"{name} must have the annotation's shape {self.annotation.shape}, "
                f"not {array.shape}."
            )
        return array

    def _checked(self, point: ArrayLike) -> Point:
        self._checked_label(self.label)
        return check_point(point, self.annotation.shape)

    def _checked_label(self, label: int) -> int:
        highest = np.iinfo(self.annotation.dtype).max
        if label < 0:
            raise ValueError(f"label {label} is negative. Only labels above 0 can be painted.")
        if label > highest:
            raise ValueError(
                f"label {label} does not fit this annotation, whose type "
                f"{self.annotation.dtype} holds 0 to {highest}. Convert it to a wider type."
            )
        return label
