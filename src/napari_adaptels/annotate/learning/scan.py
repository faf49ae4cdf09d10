"""An image as a model reads it: in boxes, and alike whether it is in memory or not."""

import math
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._blockwise.volume import Converter
from ..._grid.boxes import Box, corner_of, shape_of, whole
from ..._grid.lattice import Lattice
from ..._image.features import Features
from ..._image.input import Input
from ..._image.preparing import Recipe, measure
from ..._image.probe import is_probed_whole, take_probe
from ..._image.reader import Reader
from ..._image.sampling import sample_runs
from ..._image.source import Source
from ..._image.units import convert
from ..._kernels.pixels import BLANK, UNIT
from ..._settings import Settings
from ..._util.workers import Workers
from .borders import find_data_region
from .cells import to_cells
from .exposure import measure_statistics
from .stages import Painter, Stages
from .views import LatticeView, get_support_box

_SAMPLE, _LARGEST_FRAME, _MOST_BLEACHED = 2**14, 2**22, 0.05
_LEAST_SPAN = 10 * UNIT  # Of a photograph's lightness. A blank one is not stretched further.

_MIN_ZOOM = 1.1  # Pixel sizes that differ by less count as equal.
# Below this, the texture that upsampling cannot restore costs a volume more than its scale gains.
_MIN_VOLUME_UPSAMPLING = 2.5
_MAX_ZOOM = 20  # Pixel sizes that differ by more are taken to be in different units.


class Intensities(NamedTuple):
    """An image's intensity statistics per channel, in absolute units.

    These are the units of the pixel values. For RGB they are CIELAB's, at the dtype's white.
    """

    scales: np.ndarray  # What 1 stands for in `Scan.cells`.
    pixel_noise: np.ndarray
    quantization_steps: np.ndarray


@dataclass(frozen=True, eq=False)
class Scan:
    converter: Converter
    pixel: float  # Along the finest axis, in µm if it has a unit; 0 if it is not known.
    fingerprint: int
    middle: np.ndarray  # Per channel. With the span, it evens out brightness and stain.
    span: float
    is_rgb: bool
    probe: Features | None  # Of a small image, all its features.
    source: Source | None  # The pixels of the probe.
    quantization_steps: np.ndarray  # Per channel, in the units of the pixel values.
    view: LatticeView | None = None  # If the lattice is a crop or a resampling of the image's.
    gains: np.ndarray | None = None  # Per channel. `cells` multiplies by them.

    @classmethod
    def of(
        cls,
        image: Input,
        settings: Settings,
        workers: Workers,
        reader: Reader | None = None,
        voxel_size: tuple[float, ...] = (),
    ) -> Scan:
        """Scan `image` without its zero border, and resampled to any (z, y, x) `voxel_size`."""
        reader = reader or Reader.of(image, settings).direct
        own_size = get_pixel_size(image)
        zoom = compute_zoom(
            own_size * reader.lattice.spacing[-1], voxel_size[-1] if voxel_size else 0
        )
        if reader.lattice.ndim == 3 and 1 < zoom < _MIN_VOLUME_UPSAMPLING:
            zoom = 1
        region = find_data_region(reader, workers.during(0, 0))
        if region is None and zoom == 1:
            return cls.from_reader(reader, settings, workers, own_size)
        box = whole(reader.lattice.shape) if region is None else region.box
        frame_count, *lengths = shape_of(box)
        if zoom != 1:
            zooms = own_size * np.divide(reader.lattice.spacing, voxel_size)
            zoomed = np.rint(zooms * lengths).clip(min=2).astype(int)
            lengths = np.where(np.greater(lengths, 1), zoomed, 1).tolist()
            own_size = min(voxel_size[-reader.lattice.ndim :])
        shape = (frame_count, *lengths)
        view = LatticeView(reader, box, shape, None if region is None or region.is_box else region)
        scan = cls.from_reader(view.create_reader(), settings, workers, own_size)
        return replace(scan, view=view)

    @classmethod
    def from_reader(
        cls, reader: Reader, settings: Settings, workers: Workers, pixel_size: float
    ) -> Scan:
        """Scan the pixels of `reader` as they are."""
        lattice = reader.lattice
        source = take_probe(
            lattice, lambda groups: workers.during(0, 0).map(reader.sources, groups)
        )
        recipe, probe = measure(source, lattice, settings, workers)
        middle, span = _tone(probe.values)
        return cls(
            Converter(reader, recipe, has_gaps=False, keeps_specks=False),
            pixel_size,
            zlib.crc32(probe.values.data),
            middle,
            span,
            probe.rgb,
            probe,
            source,
            _measure_quantization_steps(source),
        )

    def select_frame(self, frame: int, settings: Settings, workers: Workers) -> Scan:
        """Scan one frame as an image of its own."""
        _, *lengths = self.lattice.shape
        box = (slice(frame, frame + 1), *whole(lengths))
        reader = LatticeView(self.converter.reader, box, shape_of(box)).create_reader()
        return Scan.from_reader(reader, settings, workers, self.pixel)

    def with_recipe(self, recipe: Recipe, workers: Workers) -> Scan:
        """Return this scan with the features that `recipe` gives. The fingerprint stays."""
        assert self.source is not None and self.probe is not None
        probe = replace(recipe.features(self.source, workers), whole=self.probe.whole)
        return replace(self, converter=replace(self.converter, recipe=recipe), probe=probe)

    def sample_labels(self, labels: np.ndarray) -> np.ndarray:
        """Transfer an annotation of the image to the lattice."""
        if self.view is None:
            return labels.reshape(self.lattice.shape)
        return self.view.sample_labels(labels.reshape(self.image_shape))

    def restore_painter(self, painter: Painter, stages: Stages) -> Painter:
        """Turn a painter of the lattice into one of the image."""
        return painter if self.view is None else self.view.restore_painter(painter, stages)

    @property
    def voxel_size(self) -> tuple[float, ...]:
        """Along z, y and x, in the unit of `pixel`. Empty if it is not known."""
        return tuple(self.pixel * size for size in self.lattice.spacing) if self.pixel else ()

    @cached_property
    def statistics(self) -> np.ndarray:
        """A row of `ChannelStatistics` per channel."""
        assert self.source is not None
        return measure_statistics(self.source, self.quantization_steps)

    @property
    def image_shape(self) -> tuple[int, ...]:
        """(frames, z, y, x) of the image, with its border and at its own pixel size."""
        return (self.converter if self.view is None else self.view).reader.lattice.shape

    def measure_intensities(self, frame: int | None = None) -> Intensities:
        """Measure the whole image, or one frame, whose scale may have bleached."""
        recipe = self.converter.recipe
        widths = np.ptp(recipe.scaling.ranges, axis=1)
        steps = self.quantization_steps
        if self.is_rgb:
            dtype = self.converter.reader.image.dtype
            white = np.iinfo(dtype).max if dtype.kind in "ui" else widths
            steps = 100 * steps / white
            widths = 100 * widths / white
        scales = widths * self._tone_of(frame)[1] / (100 * UNIT)
        if self.gains is not None:
            scales = scales / self.gains
        return Intensities(scales, recipe.noise * widths / 100, steps)

    @property
    def lattice(self) -> Lattice:
        return self.converter.reader.lattice

    @property
    def may_have_gaps(self) -> bool:
        reader = self.converter.reader
        return reader.mask is not None or reader.image.dtype.kind == "f"

    @property
    def for_workers(self) -> Scan:
        """Small enough to be sent with every task."""
        return replace(self, probe=None, source=None)

    def hides(self, box: Box) -> bool:
        return self.converter.reader.hides(box)

    def features(self, box: Box) -> Features:
        if self.probe is not None and is_probed_whole(self.lattice):
            return (
                self.probe
                if shape_of(box) == self.lattice.shape
                else self.probe.boxes_as_frames([box])
            )
        return self.converter.features(box)

    def values(self, box: Box) -> np.ndarray:
        """Those of a box of the lattice."""
        if self.probe is not None and is_probed_whole(self.lattice):
            return self.lattice.view(self.probe.values)[box]
        features = self.converter.features(box)
        return features.lattice.view(features.values)

    def cells(self, frame: int, places: list[np.ndarray], steps: np.ndarray) -> np.ndarray:
        """(z, y, x, channels and grain) of the cells at these places, given in pixels."""
        box = get_support_box(places, steps, self.lattice.shape[1:])
        values = self.values((slice(frame, frame + 1), *box))[0]
        middle, span = self._tone_of(frame)
        colours = np.subtract(values, middle, dtype=np.float32)
        if values.min() == BLANK:
            colours[values[..., 0] == BLANK] = 0
        if self.gains is not None:
            colours *= self.gains
        within = [each - start for each, start in zip(places, corner_of(box), strict=True)]
        return to_cells(colours, within, steps.tolist()) / np.float32(span)

    def _tone_of(self, frame: int | None) -> tuple[np.ndarray, float]:
        """Features other than colours span 100 already, but a frame may have bleached."""
        middle, span, (frames, *shape) = self.middle, self.span, self.lattice.shape
        if frame is not None and frames > 1 and math.prod(shape) <= _LARGEST_FRAME:
            values = self.values((slice(frame, frame + 1), *whole(shape)))
            middle, span = _tone(values.reshape(-1, values.shape[-1]))
            span = max(span, self.span * _MOST_BLEACHED)
        return middle, max(span, _LEAST_SPAN) if self.is_rgb else 100 * UNIT * min(
            span / self.span, 1
        )


def _tone(values: np.ndarray) -> tuple[np.ndarray, float]:
    """Of (pixels, channels): the median of each, and the range of the first."""
    sample = values[:: len(values) // _SAMPLE | 1]
    sample = sample[sample.any(axis=1) & (sample[:, 0] != BLANK)]  # Walls are 0 in every channel.
    sample = sample if sample.size else np.zeros_like(values[:1])
    span = np.ptp(np.percentile(sample[:, 0], [0.5, 99.5]))
    return np.median(sample, axis=0).astype(np.float32), max(float(span), 1)


def get_pixel_size(image: Input) -> float:
    """Return the size along the finest axis, in µm if it has a unit, or 0 if it is not known."""
    return convert(min(image.placement.spacing or [0.0]), image.placement.unit, "µm")


def compute_zoom(pixel_size: float, target_size: float) -> float:
    """Return the magnification from one pixel size to another, or 1 if they are not comparable."""
    if not (pixel_size and target_size):
        return 1
    zoom = pixel_size / target_size
    return zoom if _MIN_ZOOM < max(zoom, 1 / zoom) < _MAX_ZOOM else 1


def _measure_quantization_steps(source: Source) -> np.ndarray:
    """Per channel, return the smallest difference between sampled values, or 0 if all are equal."""
    steps = np.zeros(source.data.shape[-1])
    if source.validity.any():
        for channel, runs in enumerate(sample_runs(source.data, source.valid, 2**10)):
            differences = np.diff(np.unique(runs))
            steps[channel] = differences.min() if differences.size else 0
    return steps
