"""The random fields and bodies that synthetic scenes are built of."""

from typing import NamedTuple

import numba
import numpy as np
from scipy.special import expit

_BODY = "z,y,x,deep,long,wide,shaft,cos,sin,square,bend,lean_y,lean_x,arm_y,arm_x,arm_width"


class Bodies(NamedTuple):
    nearest: np.ndarray  # The number of the body that each voxel is in, or is next to.
    inward: np.ndarray  # How far below that body's own surface it lies,
    seam: np.ndarray  # and how far from where the next body takes over.
    radius: float
    depth: float

    @property
    def signed(self):
        return np.minimum(self.inward, self.seam)


@numba.njit(fastmath=True, inline="always")
def _depth_in(body, z, y, x):
    dz = z - body.z
    dy, dx = y - body.y - body.lean_y * dz, x - body.x - body.lean_x * dz
    along, across = dy * body.cos + dx * body.sin, dx * body.cos - dy * body.sin
    u = max(abs(along) - body.shaft, 0) / body.long
    v = abs(across - body.bend * along**2) / body.wide
    flat, high = (1 - body.square) * (u * u + v * v) + body.square * max(u, v) ** 2, dz / body.deep
    depth = (1 - np.sqrt(flat + high**2)) * body.wide
    if body.arm_width > 0:
        share = (dy * body.arm_y + dx * body.arm_x) / (body.arm_y**2 + body.arm_x**2)
        share = min(max(share, 0), 1)
        off = ((dy - share * body.arm_y) ** 2 + (dx - share * body.arm_x) ** 2) / body.arm_width**2
        depth = max(depth, (1 - np.sqrt(off + high**2)) * body.arm_width)
    return depth


@numba.njit(fastmath=True)
def _pack(bodies, zs, ys, xs, overlap, most, floor):
    """Bodies in turn, each unless more than a share of it is taken."""
    nearest, count = np.zeros(ys.shape, np.int32), 0
    first, second = np.full(ys.shape, floor, np.float32), np.full(ys.shape, 3 * floor, np.float32)
    for body in bodies:
        own = taken = 0
        for is_trial in (True, False):
            step = max(int(body.wide / 2), 1) if is_trial else 1
            reach = max(body.shaft + body.long, np.hypot(body.arm_y, body.arm_x) + body.arm_width)
            reach += (0.3 if is_trial else 1.3) * max(body.wide, -floor / 2)
            for k, z in enumerate(zs):
                if abs(z - body.z) > (1 if is_trial else 1.6) * body.deep:
                    continue
                cy, cx = body.y + body.lean_y * (z - body.z), body.x + body.lean_x * (z - body.z)
                for j in range(max(int(cy - reach), 0), min(int(cy + reach), ys.shape[1]), step):
                    for i in range(
                        max(int(cx - reach), 0), min(int(cx + reach), ys.shape[2]), step
                    ):
                        depth = _depth_in(body, z, ys[k, j, i], xs[k, j, i])
                        if is_trial:
                            own += depth > 0
                            taken += depth > 0 and first[k, j, i] > 0
                        elif depth > first[k, j, i]:
                            second[k, j, i] = first[k, j, i] if nearest[k, j, i] else 3 * floor
                            first[k, j, i], nearest[k, j, i] = depth, count + 1
                        elif depth > second[k, j, i]:
                            second[k, j, i] = depth
            if own == 0 or taken > overlap * own:
                break
        else:
            count += 1
        if count >= most:
            break
    return nearest, first, (first - second) / 2


class Studio:
    """Random fields, bodies and their looks, for one scene."""

    def __init__(self, rng, slices, least_radius, is_wide):
        self.rng = rng
        self.radius = self.scale(least_radius, 28 if slices == 1 and not is_wide else 17)
        side = int(np.clip(12 * self.radius, 80, 220 if slices == 1 else 140))
        side = int(15 * self.radius) + 10 if is_wide else side
        self.shape, self.gap = (slices, side, side), self.radius * self.scale(0.16, 0.9)
        self.zs = (np.arange(slices) - slices / 2 + 0.5) * self.gap
        self.channels = 1 if self.chance(0.7) else 3
        self.uniform = rng.uniform

    def scale(self, low, high):
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def chance(self, share):
        return self.rng.random() < share

    def maybe(self, share, low, high):
        return self.rng.uniform(low, high) * self.chance(share)

    def noise(self, width, stretch=1.0, deep=1.0):
        """Smooth, of deviation 1."""
        widths, matrices = (deep * width / self.gap, width * stretch, width), []
        for length, sigma in zip(self.shape, widths, strict=True):
            sigma = max(sigma, 0.3)
            knots = np.arange(-2 * sigma, length + 2 * sigma, 1.3 * sigma) if length > 1 else [0]
            knots = np.arange(length) if sigma < 0.8 else knots
            bells = np.exp(-(((np.arange(length)[:, None] - knots) / sigma) ** 2).clip(max=40) / 2)
            matrices.append((bells / np.linalg.norm(bells, axis=1)[:, None]).astype(np.float32))
        field = self.rng.standard_normal([m.shape[1] for m in matrices], np.float32)
        return np.tensordot(matrices[0], matrices[1] @ field @ matrices[2].T, 1)

    def texture(self, low, high, kind=None):
        """Grain, blotches, spots, curves or fibres, of a width between two shares of a radius."""
        width, kind = self.radius * self.scale(low, high), kind or self.rng.integers(1, 6)
        field = self.noise(width, self.scale(2, 8) if kind == 5 else 1)
        if kind == 5:
            angle, (_, y, x) = self.uniform(0, np.pi), np.indices(self.shape, sparse=True)
            sway = self.noise(2 * self.radius) * self.radius * 0.4
            u, v = (
                abs(
                    (y * np.cos(a) + x * np.sin(a) + sway).astype(int) % (2 * y.size - 2)
                    - y.size
                    + 1
                )
                for a in (angle, angle + np.pi / 2)
            )
            return field[np.arange(len(field))[:, None, None], u, v]
        if kind == 4:
            return 2.5 * np.exp(-((field / self.uniform(0.15, 0.5)) ** 2).clip(max=40))
        if kind == 3:
            return 3 * expit(8 * (field - self.uniform(1, 2)))
        return (
            np.tanh(self.uniform(2, 6) * (field + self.uniform(-0.7, 0.7))) if kind == 2 else field
        )

    def colour(self, tint=0.35):
        """Mostly along the first channel, as lightness is."""
        return np.append(1, self.rng.normal(0, tint, self.channels - 1)).astype(np.float32)

    def bodies(self, kind, size=1.0, cover=None, grow=0.0):
        """Of the kind "balls", "tubes", "rods" or "cells"."""
        rng, radius, side = self.rng, self.radius * size, self.shape[1]
        is_cells, is_rods = kind == "cells", kind == "rods"
        cover = cover or (2.5 if is_cells else self.scale(0.1, 2.5))
        tall = self.uniform(0.7, 1.4) if kind == "balls" else self.scale(1.2, 20)
        span = self.zs[-1] + 0.8 * tall * radius * (0.3 if is_rods else 1)
        most = max(int(cover * side**2 / (np.pi * radius**2) * max(span / (tall * radius), 1)), 3)
        n = min(most * (12 if cover > 0.5 else 3), 2500)
        radii = radius * np.exp(rng.normal(0, self.uniform(0.1, 0.55 if is_cells else 0.35), n))
        if is_cells:
            radii = np.append(np.sort(radii[:most])[::-1], 0.6 * radii[most:])[:n]
        aspect = np.exp(abs(rng.normal(0, self.uniform(0.15, 0.9 if is_cells else 0.65), n)))
        places = rng.uniform(-radius / 2, side + radius / 2, (2, n))
        if self.chance(0.3) and cover < 0.7:  # In clumps.
            places = places[:, rng.integers(0, most // 4 + 1, n)] + rng.normal(
                0, 1.5 * radius, (2, n)
            )
        flow = self.uniform(0, np.pi) + rng.normal(0, 1.2 / side, 2) @ places
        angles = flow + rng.normal(0, self.scale(0.05, 1) if is_rods else self.scale(0.3, 5), n)
        long, wide, shaft = radii * aspect**0.5, radii / aspect**0.5, np.zeros(n)
        if is_rods:
            wide = max(0.5 * radius, 2.2) * np.exp(rng.normal(0, 0.06, n))
            long, shaft = (
                wide * self.uniform(1, 1.4),
                wide * self.uniform(1.5, 4.5) * rng.uniform(0.5, 1.5, n),
            )
        square = rng.uniform(0, 1, n) * self.maybe(0.3, 0, 0.7) if self.chance(0.96) else np.ones(n)
        bend = rng.normal(0, self.maybe(0.6, 0, 0.25), n) / (long + 2 * shaft)
        lean = rng.normal(0, self.uniform(0.05, 0.2 if kind in ("balls", "rods") else 0.5), (2, n))
        table = [rng.uniform(-span, span, n), *places, tall * radii * rng.uniform(0.8, 1.25, n)]
        table += [long, wide, shaft, np.cos(angles), np.sin(angles), square, bend, *lean]
        has_arm = rng.random(n) < self.maybe(0.8 if is_cells else 0.08 * (not is_rods), 0, 0.8)
        arms = has_arm * radii * rng.normal(0, 1.7 if is_cells else 0.9, (2, n))
        table += [*arms, has_arm * wide * rng.uniform(0.25, 0.8, n)]
        table = np.rec.fromarrays(table, names=_BODY)
        coarse = radius * (self.uniform(0.1, 0.4) if is_cells else self.maybe(0.85, 0, 0.16))
        fine = radius * self.maybe(0.6, 0, 0.09 if is_cells else 0.05)
        ys, xs = (
            (grid + coarse * self.noise(radius * (1.3 if is_rods else 0.8))).astype(np.float32)
            + np.float32(fine) * self.noise(radius * 0.27)
            for grid in np.indices(self.shape, sparse=True)[1:]
        )
        overlap = self.uniform(0.15, 0.4) if is_cells else self.scale(0.01, 0.25)
        nearest, inward, seam = _pack(table, self.zs, ys, xs, overlap, most, -radius)
        width = float(np.median(wide))
        return Bodies(nearest, inward + np.float32(grow * width), seam, width, 2 * tall * radius)

    def each(self, bodies, deviation):
        """A random number per body, for each of its voxels."""
        numbers = self.rng.standard_normal(bodies.nearest.max() + 1, np.float32)
        return deviation * numbers[bodies.nearest]

    def band(self, distance, at, width):
        return np.exp(-(((distance - at) / max(width, 0.6)) ** 2).clip(max=40))

    def cover(self, bodies):
        return expit(bodies.inward / max(0.25, self.scale(0.01, 0.1) * bodies.radius))[..., None]

    def patchy(self, most):
        """A factor that makes a line fade in places."""
        return (1 + self.uniform(0, most) * self.noise(self.radius * self.scale(0.25, 0.8))).clip(0)

    def tinted(self, field, tint=0.35):
        return field[..., None] * self.colour(tint)
