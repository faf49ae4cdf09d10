"""The checkerboard schedule, by which tiles grow at the same time and never meet.

Tiles get 2^d colours, and the colours run in turn. A tile seeds only in its core and reaches at
most half a tile beyond it, so tiles of one colour touch no common pixel. Tiles are grouped into
blocks, which are coloured alike: a block's tiles all come after those of neighbouring blocks of
an earlier colour. So a block can grow alone, out of core, and the result is still the same.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from .._kernels.repair import FIRST_OWNER
from .._util.workers import Workers
from .boxes import Box, corner_of, overlap, relative
from .lattice import Lattice

Place = tuple[int, ...]  # Of a tile or a block, counted along the frames, z, y and x.

BLOCK_PIXELS = 22_000_000  # Four tiles each way, in a usual volume.
NEAR_TILES = 2  # Repair sees the pieces of owners up to this many tiles beyond a block.
_FEWEST_TILES_PER_BLOCK = NEAR_TILES + 1  # Along an axis.


def usual_side(lattice: Lattice, is_halved: bool) -> int:
    """A tile of this side stays in the cache, and a small photograph still has one per thread.

    Halved, that would be done before another thread had woken.
    """
    if lattice.ndim == 3:
        return 62
    return 120 if math.prod(lattice.shape[1:]) < 2**19 and not is_halved else 250


def colour(place: Place) -> int:
    _, z, y, x = place
    return z % 2 * 4 + y % 2 * 2 + x % 2


@dataclass(frozen=True)
class Grid:
    """Boxes of one shape that cover another; the last along each axis may be smaller."""

    shape: tuple[int, ...]
    sides: tuple[int, ...]

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(-(-n // side) for n, side in zip(self.shape, self.sides, strict=True))

    def __iter__(self) -> Iterator[Place]:
        return product(*map(range, self.counts))

    def __len__(self) -> int:
        return math.prod(self.counts)

    def box(self, place: Place) -> Box:
        return tuple(
            slice(p * side, min((p + 1) * side, n))
            for p, side, n in zip(place, self.sides, self.shape, strict=True)
        )

    def number(self, place: Any) -> Any:
        return np.ravel_multi_index(place, self.counts)

    def numbers_at(self, pixels: Sequence[np.ndarray]) -> np.ndarray:
        return self.number(tuple(p // side for p, side in zip(pixels, self.sides, strict=True)))

    def parts_of(self, box: Box) -> Iterator[tuple[int, Box]]:
        """The number of each that a box meets, and the part of the box that lies in it."""
        spans = (range(p.start // n, -(-p.stop // n)) for p, n in zip(box, self.sides, strict=True))
        for place in product(*spans):
            yield int(self.number(place)), relative(overlap(self.box(place), box), corner_of(box))

    def around(self, place: Place) -> Iterator[Place]:
        """A place and those that touch it in its frames."""
        near = zip(place[1:], self.counts[1:], strict=True)
        return product(place[:1], *(range(max(p - 1, 0), min(p + 2, n)) for p, n in near))


class Tile(NamedTuple):
    box: Box  # On the whole lattice.
    first_owner: int
    owner_step: int


@dataclass(frozen=True)
class Tiling:
    tiles: Grid
    halos: tuple[int, ...]  # How far a tile reaches beyond its core, along each of the four axes.
    per_block: tuple[int, ...]

    @classmethod
    def of(
        cls, lattice: Lattice, halos: Sequence[int], least_sides: Sequence[int], cell: int = 1
    ) -> Tiling:
        """Halos and sides are along z, y and x. Each cell stands for `cell` pixels."""
        spans = zip(lattice.shape[1:], least_sides, strict=True)
        tiles = Grid(lattice.shape, (1, *(-(-n // max(n // side, 1)) for n, side in spans)))
        return cls(tiles, (0, *halos), _tiles_per_block(tiles, cell))

    @cached_property
    def blocks(self) -> Grid:
        sides = zip(self.per_block, self.tiles.sides, strict=True)
        return Grid(self.tiles.shape, tuple(count * side for count, side in sides))

    def tiles_in(self, block: Place) -> list[Place]:
        box = Grid(self.tiles.counts, self.per_block).box(block)
        return list(product(*(range(part.start, part.stop) for part in box)))

    def run(
        self, grow: Callable[[Tile], None], workers: Workers, block: Place | None = None
    ) -> None:
        """Grow all tiles, or those of a block, each after the neighbours that come before it."""
        turns = _schedule(self, block)
        unfinished = [Lock() for _ in turns]
        for lock in unfinished:
            lock.acquire()
        queue = iter(range(len(turns)))

        def grow_next(_: object) -> None:
            # Taken here and not handed in, so that no cancelled tile is ever waited for.
            turn = next(queue)
            tile, earlier = turns[turn]
            try:
                for other in earlier:
                    with unfinished[other]:
                        pass
                grow(tile)
            finally:
                unfinished[turn].release()

        workers.map(grow_next, turns)

    @property
    def period(self) -> tuple[int, ...]:
        """When blocks grow alone, owners repeat after so many tiles: 32 bits do for any image."""
        frames, *per_block = self.per_block
        wanted = (frames, *(count + 2 * NEAR_TILES for count in per_block))
        return tuple(map(min, wanted, self.tiles.counts, strict=True))


@lru_cache(maxsize=8)
def _schedule(tiling: Tiling, block: Place | None) -> list[tuple[Tile, list[int]]]:
    """Tiles in an order that keeps many threads busy, each with the turns that it waits for."""

    def colours(place: Place) -> tuple[int, int]:
        home = tuple(p // count for p, count in zip(place, tiling.per_block, strict=True))
        return colour(home), colour(place)

    waits: dict[Place, list[Place]] = {}
    depths: dict[Place, int] = {}
    for place in sorted(tiling.tiles if block is None else tiling.tiles_in(block), key=colours):
        waits[place] = [other for other in tiling.tiles.around(place) if other in depths]
        depths[place] = 1 + max(map(depths.__getitem__, waits[place]), default=0)
    turns = {place: turn for turn, place in enumerate(sorted(waits, key=depths.__getitem__))}
    # Owners count up in turn across tiles, so no tile needs to know how many another makes.
    period = tiling.tiles.counts if block is None else tiling.period
    codes = np.ravel_multi_index(tuple(np.transpose(list(turns))), period, "wrap").tolist()
    return [
        (
            Tile(tiling.tiles.box(place), FIRST_OWNER + 2 * code, 2 * math.prod(period)),
            [turns[other] for other in waits[place]],
        )
        for place, code in zip(turns, codes, strict=True)
    ]


def _tiles_per_block(tiles: Grid, cell: int) -> tuple[int, ...]:
    """Blocks as near to cubes as the image allows, and of several frames where those are small."""
    room = BLOCK_PIXELS // (cell * math.prod(tiles.sides))
    counts = tiles.counts[1:]
    side = _FEWEST_TILES_PER_BLOCK
    while side < max(counts) and math.prod(min(side + 1, count) for count in counts) <= room:
        side += 1
    most = (max(room // math.prod(counts), 1), side, side, side)
    return tuple(map(min, most, tiles.counts, strict=True))
