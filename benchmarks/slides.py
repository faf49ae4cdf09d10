"""A whole slide to labels, polygons and table: time, and peak memory.

    python benchmarks/slides.py 40000 0.1 0.3 1    # its side, and shares of tissue

The slides are MoNuSeg's H&E images, mirrored, in a disc on glass. They are made in a temporary
folder, as SVS with JPEG tiles.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from common import DATA, print_table
from imagecodecs import jpeg8_encode

TILE, PERIOD, GLASS = 256, 4096, (243, 241, 244)


@cache
def texture(factor: int) -> np.ndarray:
    """It repeats without a seam."""
    paths = sorted((DATA / "truth" / "he_monuseg").glob("*[!h].tif"))
    side = PERIOD // 4
    pads = [(0, side), (0, side), (0, 0)]
    parts = [np.pad(tifffile.imread(path), pads, "symmetric")[:side, :side] for path in paths]
    picture = np.vstack([np.hstack((parts * 2)[4 * row : 4 * row + 4]) for row in range(4)])
    blocks = picture.reshape(PERIOD // factor, factor, PERIOD // factor, factor, 3)
    return np.tile(blocks.mean(axis=(1, 3)).astype(np.uint8), (factor, factor, 1))


def tiles(side: int, share: float, factor: int) -> Iterator[bytes]:
    side //= factor
    radius = side * np.sqrt(share / np.pi) if share < 1 else side

    def encoded(y: int, x: int, inside: np.ndarray | bool) -> bytes:
        tissue = texture(factor)[y : y + TILE, x : x + TILE]
        picture = np.where(np.expand_dims(inside, -1), tissue, np.uint8(GLASS))
        return jpeg8_encode(picture, level=80, subsampling=(2, 2))

    plain = cache(encoded)
    for y, x in TILE * np.array([*np.ndindex(*[-(-side // TILE)] * 2)]):
        rows, columns = (np.r_[at : at + TILE] - side / 2 for at in (y, x))
        distance = np.hypot(rows.mean(), columns.mean())
        if abs(distance - radius) > TILE:
            yield plain(y % PERIOD, x % PERIOD, bool(distance < radius))
        else:
            yield encoded(y % PERIOD, x % PERIOD, np.hypot(rows[:, None], columns) < radius)


def write_slide(path: Path, side: int, share: float) -> None:
    text = f"Aperio Image Library\n{side}x{side} JPEG|AppMag = 40|MPP = 0.25"
    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for factor in (1, 4, 16):
            file.write(
                tiles(side, share, factor),
                shape=(side // factor, side // factor, 3),
                dtype=np.uint8,
                tile=(TILE, TILE),
                compression="jpeg",
                photometric="rgb",
                description=text,
                metadata=None,
            )
            if factor == 1:
                file.write(np.zeros((64, 64, 3), np.uint8), description=text, metadata=None)


def measured(folder: Path, side: int, share: float) -> list[str]:
    write_slide(slide := folder / "slide.svs", side, share)
    command = [sys.executable, "-m", "napari_adaptels._cli", "segment", slide, "-o", f"{folder}/"]
    began = time.time()
    process = subprocess.Popen(
        [*command, "--within", "tissue", "--polygons", "--table", "--stains"]
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    names = ("labels.tif", "polygons.geojson", "table.csv")
    ends = [began, *((folder / f"slide.{name}").stat().st_mtime for name in names)]
    with (folder / "slide.table.csv").open("rb") as file:
        count = sum(1 for _ in file) - 1
    total = ends[-1] - began
    return [
        *(f"{share:.0%}", f"{count:,}", *(f"{seconds:.0f}" for seconds in np.diff(ends))),
        *(
            f"{total:.0f}",
            f"{total / share / side**2 * 1e9:.0f}",
            f"{usage.ru_maxrss / 1e6 * 1.024:.2f}",
        ),
    ]


def rows(side: int, shares: list[float]) -> Iterator[list[str]]:
    for share in shares:
        with TemporaryDirectory() as folder:
            yield measured(Path(folder), side, share)


if __name__ == "__main__":
    header = ("Tissue", "Segments", "Labels, s", "Polygons, s", "Table, s", "All, s")
    side, *shares = sys.argv[1:]
    print_table(
        (*header, "ns per pixel of tissue", "Peak GB"), rows(int(side), [*map(float, shares)])
    )
