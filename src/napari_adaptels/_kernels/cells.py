"""Between pixels and the cells of a coarser or finer grid, and the hills of a map of cells."""

import numpy as np

from .jit import inline, kernel
from .sets import find, singletons, unite


@kernel
def resample(values: np.ndarray, starts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Along the middle of three axes: out[:, n] = Σ weights[n, t] × values[:, starts[n] + t]."""
    outer, _, inner = values.shape
    out = np.zeros((outer, starts.size, inner), np.float32)
    for o in range(outer):
        for n in range(starts.size):
            for tap in range(weights.shape[1]):
                weight, at = weights[n, tap], np.uint64(starts[n] + tap)
                for i in range(inner):
                    out[o, n, i] += weight * values[o, at, i]
    return out


@kernel
def hills(heights: np.ndarray, is_land: np.ndarray) -> np.ndarray:
    """Number from 1 the cells whose steepest ways up end at one peak. Others are 0."""
    depth, height, width = heights.shape
    flat, land, parents = heights.ravel(), is_land.ravel(), singletons(heights.size)
    cell = -1
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                cell += 1
                if not land[cell]:
                    continue
                best = cell
                for at, length, stride in (
                    (z, depth, height * width),
                    (y, height, width),
                    (x, width, 1),
                ):
                    if at > 0 and land[cell - stride] and flat[cell - stride] >= flat[best]:
                        best = cell - stride
                    if at + 1 < length and land[cell + stride] and flat[cell + stride] > flat[best]:
                        best = cell + stride
                unite(parents, cell, best)
    numbers, count = np.zeros(heights.size, np.uint32), 0
    for cell in range(heights.size):
        if land[cell]:
            root = find(parents, cell)
            count += root == cell
            numbers[cell] = count if root == cell else numbers[root]
    return numbers.reshape(heights.shape)


@inline
def _corner(cells: np.ndarray, z: int, y: int, x: int, corner: int) -> int:
    return cells[
        np.uint64(z + (corner >> 2)), np.uint64(y + (corner >> 1 & 1)), np.uint64(x + (corner & 1))
    ]


@inline
def _share(dz: float, dy: float, dx: float, corner: int) -> float:
    return (
        (dz if corner & 4 else 1 - dz)
        * (dy if corner & 2 else 1 - dy)
        * (dx if corner & 1 else 1 - dx)
    )


@inline
def _commonest(labels: np.ndarray, z: int, y: int, x: int, dz: float, dy: float, dx: float) -> int:
    best, most = 0, 0.0
    for corner in range(8):
        label = _corner(labels, z, y, x, corner)
        if label != 0 and label != best:
            total = 0.0
            for other in range(corner, 8):
                total += _share(dz, dy, dx, other) * (_corner(labels, z, y, x, other) == label)
            if total > most:
                best, most = label, total
    return best


@kernel
def paint_cells(
    labels: np.ndarray,
    margins: np.ndarray,
    zs: np.ndarray,
    ys: np.ndarray,
    xs: np.ndarray,
    out: np.ndarray,
) -> None:
    """Give each pixel the label of the cells around it, where their mean margin is positive.

    `zs`, `ys` and `xs` are the pixels' places among the cells, short of the last. `out` is all 0.
    """
    row, firsts = np.empty(margins.shape[2], np.float32), xs.astype(np.uint64)
    for k in range(zs.size):
        z = int(zs[k])
        dz = zs[k] - z
        for j in range(ys.size):
            y = int(ys[j])
            dy = ys[j] - y
            row[:] = 0
            for corner in range(0, 8, 2):
                share, line = (
                    np.float32(_share(dz, dy, 0.0, corner)),
                    margins[z + (corner >> 2), y + (corner >> 1 & 1)],
                )
                for x in range(row.size):
                    row[x] += share * line[x]
            last, label, is_mixed = -1, 0, False
            for i in range(xs.size):
                x = int(firsts[i])
                dx = xs[i] - x
                if (1 - dx) * row[x] + dx * row[x + 1] <= 0:
                    continue
                if x != last:
                    last, label, is_mixed = x, 0, False
                    for corner in range(8):
                        other = _corner(labels, z, y, x, corner)
                        is_mixed |= other != 0 and label != 0 and other != label
                        label = max(label, other)
                out[k, j, i] = _commonest(labels, z, y, x, dz, dy, dx) if is_mixed else label
