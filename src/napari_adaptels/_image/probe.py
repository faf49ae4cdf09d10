"""What is measured of an image: all of a small one, and boxes from all over a large one.

Which boxes depends only on the pixels, so every interface measures the same.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from .._grid.boxes import Box, even_sides, whole
from .._grid.lattice import Lattice
from .._grid.tiles import Grid
from .ranges import measure_spread
from .reader import scan_grid
from .sampling import sample_runs, spread
from .source import Source, stacked

WHOLE_PIXELS = 2**24
_BOX_PIXELS = 2**15
# How many slabs, and boxes in all. Few slabs, since many files can only be read by whole planes.
_ROUNDS = ((8, 96), (24, 288))
_ENOUGH = 24
_NOISE_SPAN = 9  # Noise alone spans about six times its deviation.
_FEWEST_OUTSIDE = 2**6  # In a box. Fewer may be hot pixels.

# From groups of boxes, each within the same planes, to their pixels.
Read = Callable[[list[list[Box]]], list[list[Source]]]


def is_probed_whole(lattice: Lattice) -> bool:
    return lattice.pixels <= WHOLE_PIXELS


def take_probe(lattice: Lattice, read: Read, may_scan: bool = True) -> Source:
    """Masked and constant boxes are passed over. If the rest show nothing, all is searched."""
    if is_probed_whole(lattice):
        return read([[whole(lattice.shape)]])[0][0]
    sides = even_sides(lattice.shape[1:], lattice.spacing, _BOX_PIXELS)
    cells, found = Grid(lattice.shape, (1, *sides)), list[Source]()
    for slabs, boxes in _ROUNDS:
        tried = [part for group in read(_groups(cells, slabs, boxes)) for part in group]
        found += filter(has_content, tried)
        if len(found) >= _ENOUGH:
            break
    if len(found) < _ENOUGH and may_scan and any(part.valid is not None for part in tried):
        found = _evenly(_search(cells, read, has_content)) or found  # The mask leaves little.
    probe = stacked(found or [max(tried, key=lambda part: part.validity.sum())])
    is_wanted = _test_beyond_noise(probe) if found else has_content
    if is_wanted and may_scan and (more := [*islice(_search(cells, read, is_wanted), _ENOUGH)]):
        return stacked(found[:: len(found) // _ENOUGH + 1] + more)
    return probe


def _evenly(parts: Iterator[Source]) -> list[Source]:
    """About as many as a probe has, from all of them."""
    kept, step = list[Source](), 1
    for number, part in enumerate(parts):
        kept += [part] * (number % step == 0)
        if len(kept) > _ROUNDS[0][1]:
            kept, step = kept[::2], 2 * step
    return kept


def _test_beyond_noise(probe: Source) -> Callable[[Source], bool] | None:
    """If a probe holds only noise: whether a part holds something far outside that."""
    spreads = [measure_spread(runs) for runs in sample_runs(probe.data, probe.valid, 2**14)]
    if not all(0 < each.high - each.low < _NOISE_SPAN * each.noise for each in spreads):
        return None
    low, high = np.array([(2 * s.low - s.high, 2 * s.high - s.low) for s in spreads]).T

    def stands_out(part: Source) -> bool:
        values = _valid_values(part)
        return int(np.count_nonzero((values < low) | (values > high))) > _FEWEST_OUTSIDE

    return stands_out


def _valid_values(part: Source) -> np.ndarray:
    if part.valid is None:
        return part.data.reshape(-1, part.data.shape[-1])
    return part.data[part.valid]


def has_content(part: Source) -> bool:
    if part.valid is not None and not part.valid.any():
        return False
    values = _valid_values(part)
    return bool((values != values[:1]).any())


def _full(cells: Grid, place: tuple[int, ...]) -> Box:
    """A cell's box, moved back from the border so that all have one shape."""
    ends = (part.stop for part in cells.box(place))
    return tuple(
        slice(int(end - side), int(end)) for end, side in zip(ends, cells.sides, strict=True)
    )


def _groups(cells: Grid, slabs: int, boxes: int) -> list[list[Box]]:
    across, within = math.prod(cells.counts[:2]), math.prod(cells.counts[2:])
    chosen = spread(across, max(slabs, boxes // within))
    each = min(-(-boxes // chosen.size), within)
    # The slabs take turns at the places, so that no two look at the same ones.
    places = spread(within * chosen.size, each * chosen.size) // chosen.size
    return [
        [
            _full(cells, np.unravel_index(slab * within + place, cells.counts))
            for place in places[turn :: chosen.size].tolist()
        ]
        for turn, slab in enumerate(np.random.default_rng(0).permutation(chosen).tolist())
    ]


def _search(cells: Grid, read: Read, is_wanted: Callable[[Source], bool]) -> Iterator[Source]:
    sides = np.clip(scan_grid(cells.shape).sides, cells.sides, cells.shape)
    scan = Grid(cells.shape, tuple(sides.tolist()))
    for place in scan:
        source = read([[_full(scan, place)]])[0][0]
        if is_wanted(source):
            inner = Grid(source.layout.lattice.shape, cells.sides)
            parts = (source.crop(_full(inner, cell)) for cell in inner)
            yield from (stacked([part]) for part in parts if is_wanted(part))
