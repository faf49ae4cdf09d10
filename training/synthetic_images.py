"""Synthetic images of many kinds with their objects: all that our networks have seen.

python training/synthetic_images.py sheet.png   draws some
"""

import sys
from typing import NamedTuple

import numpy as np
from random_shapes import Studio
from scipy import ndimage
from scipy.special import expit
from skimage.measure import label
from skimage.segmentation import expand_labels

from napari_adaptels._kernels.pixels import UNIT


class Scene(NamedTuple):
    values: np.ndarray  # (slices, height, width, channels), scaled as features are.
    truth: np.ndarray
    gap: float  # Between slices, in pixels.
    depth: float  # Of a usual object, across the slices.


def fluorescence(s):
    bodies = s.bodies("balls" if s.chance(0.8) else "tubes", grow=s.maybe(0.2, 0, 0.2))
    radius, signed = bodies.radius, bodies.signed
    dome = (bodies.inward / radius).clip(0, 1) ** s.uniform(0.4, 1.3)
    light = (
        1
        + s.maybe(0.7, -0.3, 1.6) * dome
        + s.maybe(0.3, 0, 1) * s.band(signed, 0.1 * radius, 0.15 * radius)
    )
    if s.chance(0.12):  # A stained envelope.
        light = s.uniform(0.1, 0.5) + s.band(signed, 0.08 * radius, 0.12 * radius) * s.patchy(0.4)
    light *= 1 - s.maybe(0.75, 0.1, 0.7) * s.band(bodies.seam, 0, s.uniform(0.05, 0.25) * radius)
    grain = s.uniform(0, 0.25) * s.texture(0.05, 0.2, 1) + s.uniform(0, 0.2) * s.texture(
        0.2, 0.7, 1
    )
    grain += s.maybe(0.6, -0.3, 0.3) * s.texture(0.1, 0.3, 3)
    image = s.tinted(light * np.exp(grain + s.each(bodies, s.uniform(0.05, 0.7)))) * s.cover(bodies)
    haze = ndimage.gaussian_filter(image, (s.uniform(0.3, 1) * radius / s.gap, 0, 0, 0), truncate=2)
    for axis in (1, 2, 1, 2):
        haze = ndimage.uniform_filter1d(haze, 2 * int(0.4 * radius) + 1, axis)
    image += s.maybe(0.65, 0, 1.3) * haze
    ground = s.uniform(0, 0.3) * np.exp(s.maybe(0.6, 0, 0.7) * s.texture(0.3, 3, 1))
    return image + s.tinted(ground + s.maybe(0.2, 0, 0.4) * s.texture(0.05, 0.25, 3), 0.8), bodies


def stain(s):
    s.channels = 3 if s.chance(0.8) else 1
    bodies, busy = s.bodies("balls", grow=s.maybe(0.15, 0, 0.15)), s.scale(0.25, 1.3)
    radius, signed = bodies.radius, bodies.signed
    ground = sum(
        s.tinted(busy * s.uniform(0.03, most) * s.texture(*widths), 0.6)
        for most, widths in ((0.3, (0.4, 1.5, 2)), (0.16, (0.08, 0.3, 5)), (0.12, (0.05, 0.3)))
    )
    holes = s.maybe(0.4, 0.1, 0.6) * s.band(bodies.inward, -0.25 * radius, 0.3 * radius)
    ground = ground + s.tinted(holes * s.patchy(1.2) * (1 + s.each(bodies, 0.8)).clip(0))
    if s.chance(0.45):  # Cytoplasm, with gaps between the cells.
        reach = s.uniform(0.2, 0.7) + s.each(bodies, 0.2) + 0.25 * s.noise(0.8 * radius)
        cell = expit(10 * (bodies.inward / radius + reach.clip(max=0.8)))
        ground = ground + s.tinted(s.uniform(0.15, 0.9) * (1 - cell), 0.5)
    dark = s.uniform(0.45, 1) * (1 + s.each(bodies, s.uniform(0.05, 0.35))).clip(0.25)
    hollow = (s.maybe(0.6, 0, 0.7) + s.each(bodies, 0.2)).clip(0, 1)
    dark *= 1 - hollow * (
        1 - s.band(signed, 0.12 * radius, s.uniform(0.12, 0.3) * radius) * s.patchy(0.4)
    )
    dark *= 1 - s.maybe(0.6, 0.1, 0.7) * s.band(bodies.seam, 0, 0.1 * radius)
    dark += (0.3 + hollow) * s.uniform(0.03, 0.3) * s.texture(0.06, 0.2, 1)
    dark += hollow * s.maybe(0.6, 0, 0.25) * s.texture(0.1, 0.25, 3)
    cover = s.cover(bodies)
    body = s.tinted(-dark) + s.rng.normal(0, 0.12, s.channels) * (s.channels > 1)
    return ground * (1 - s.uniform(0.5, 1) * cover) + body * cover, bodies


def tissue(s, size=1.0, cells=None):
    """Cells that tile the image, with dark membranes and vesicles."""
    cells = cells or s.bodies("cells", size, grow=s.uniform(0.25, 0.9))
    width = s.radius * s.scale(0.04, 0.22)
    membrane = s.band(cells.signed, 0, width) * s.patchy(0.4)
    between = s.uniform(0, 0.9) * (cells.inward < 0)
    inside = s.each(cells, s.uniform(0.02, 0.25)) + s.uniform(0.02, 0.15) * s.texture(0.04, 0.2, 1)
    crowding = (s.uniform(0.3, 1) + s.each(cells, 0.5)).clip(0)
    inside -= crowding * s.maybe(0.8, 0.03, 0.22) * s.texture(0.04, 0.18, s.rng.choice([3, 3, 4]))
    return s.tinted(inside * (1 - membrane.clip(max=1)) - np.maximum(membrane, between)), cells


def with_organelles(s, image, bodies):
    radius, cover = bodies.radius, s.cover(bodies)
    body = s.each(bodies, 0.07) - s.uniform(0.15, 0.75) if s.chance(0.8) else 0 * bodies.inward
    body += s.uniform(0.03, 0.18) * s.texture(0.03, 0.12, s.rng.choice([1, 4, 5]))
    rim = s.band(bodies.signed, 0.05 * radius, s.scale(0.04, 0.15) * radius) * s.patchy(0.5)
    clearing = s.maybe(0.7, 0.3, 1) * expit(8 * (bodies.inward / radius + s.uniform(0.05, 0.5)))
    image = image * (1 - (clearing * s.patchy(0.7)).clip(max=1)[..., None])
    if s.chance(0.6):  # Some all but fill their cell.
        gap = s.uniform(0.2, 0.6) + s.each(bodies, 0.15) + 0.15 * s.noise(0.7 * radius)
        below = bodies.inward + radius * gap.clip(0.1, 0.8)
        is_tight, line = s.each(bodies, 1) > 0, s.band(below, 0, s.scale(0.05, 0.15) * radius)
        image = image * (1 - 0.8 * is_tight * (below > 0))[..., None]
        image = np.minimum(image, s.tinted(1 - 2 * line * is_tight))
    return image * (1 - cover) + s.tinted(body) * cover - s.tinted(s.uniform(0.1, 0.6) * rim)


def cells(s):
    image, bodies = tissue(s)
    if s.chance(0.55):
        image = with_organelles(s, image, s.bodies("tubes", s.uniform(0.25, 0.55), 0.06))
    return image, bodies


def organelles(s):
    bodies = s.bodies("tubes", cover=s.scale(0.08, 0.4))
    return with_organelles(s, tissue(s, s.scale(0.7, 2.5))[0], bodies), bodies


def phase(s):
    kind, cover = "rods" if s.chance(0.75) else "balls", s.scale(0.15, 3)
    bodies = s.bodies(kind, cover=cover, grow=s.maybe(0.6, 0, 0.4))
    radius = bodies.radius
    dark = s.cover(bodies)[..., 0] * (
        1 + s.each(bodies, 0.1) + s.uniform(0, 0.12) * s.texture(0.1, 0.6, 1)
    )
    dark *= 1 - s.scale(0.07, 0.9) * s.band(
        bodies.seam, 0, s.uniform(0.15, 0.6) * radius
    ) * s.patchy(0.3)
    halo = ndimage.gaussian_filter(dark, (0, *[s.uniform(1, 2.5) * radius] * 2), truncate=2.5)
    return s.tinted(
        s.maybe(0.8, 0, 0.9) * halo * (1 - s.uniform(0, 1) * dark) - dark + 0.04 * s.texture(0.3, 2)
    ), bodies


def anything(s):
    def surface():
        return sum(s.tinted(s.scale(0.02, 0.4) * s.texture(0.05, 1.5), 1) for _ in range(2))

    image, kinds = surface(), ["balls", "tubes", "rods", "cells"]
    for size in [s.scale(0.4, 3)] * s.chance(0.5) + [1]:
        bodies = s.bodies(s.rng.choice(kinds, p=[0.4, 0.2, 0.1, 0.3]), size, s.scale(0.1, 1.5))
        body = s.tinted(s.uniform(-1, 1) + s.each(bodies, s.scale(0.05, 0.7)), 1) + surface()
        rim = s.band(bodies.signed, 0, s.scale(0.05, 0.25) * bodies.radius) * s.patchy(0.5)
        cover = s.cover(bodies)
        image = image * (1 - cover) + body * cover + s.tinted(s.maybe(0.5, -1, 1) * rim, 1)
    return image, bodies


def nested(s):
    """Cells with a nucleus each. Either may be meant."""
    outer = s.bodies("balls" if s.chance(0.6) else "cells", cover=s.scale(0.2, 2))
    radius, margin = outer.radius, s.uniform(0.35, 0.7) * outer.radius
    inward = outer.signed - margin * (
        1 + s.each(outer, 0.1) + s.maybe(0.7, 0, 0.25) * s.noise(radius)
    )
    inner = outer._replace(
        inward=inward, radius=radius - margin, depth=outer.depth * (1 - margin / radius)
    )
    plasma = 1 + s.each(outer, 0.15) + s.uniform(0, 0.2) * s.texture(0.05, 0.4)
    plasma += s.maybe(0.7, -0.8, 0.8) * s.band(outer.signed, 0, 0.08 * radius)
    nucleus = s.rng.choice([-0.7, 1, 1]) * s.uniform(0.5, 1.5) + s.uniform(0, 0.2) * s.texture(
        0.05, 0.2
    )
    image = s.tinted(plasma, 1) * s.cover(outer) + s.tinted(nucleus, 1) * s.cover(inner)
    return image * s.rng.choice([-1, 1]), outer if s.chance(0.55) else inner


def anatomy(s):
    """Irregular regions of a few tissues, so that some borders do not show and need clicks."""
    regions = s.bodies("cells", grow=s.uniform(0.2, 0.8))
    tissues = np.rint(s.each(regions, 1)) + s.each(regions, 0.15)
    levels = np.where(regions.inward > 0, tissues, s.rng.normal(0, 1.5))
    sheets = (
        s.maybe(0.7, -2.5, 2.5) * s.band(regions.signed, 0, 0.15 * regions.radius) * s.patchy(1.5)
    )
    return s.tinted(levels + sheets + s.uniform(0.1, 0.5) * s.texture(0.1, 0.8, 1)), regions


def expression(s):
    """Fluorescent objects, of which some are thirty times as bright as others."""
    bodies = s.bodies("balls", cover=s.scale(0.1, 1))
    dome = (bodies.inward / bodies.radius).clip(0, 1) * s.uniform(0, 0.6)
    light = np.exp(
        s.each(bodies, s.uniform(0.7, 1.1)).clip(-1.8, 1.8) + dome + 0.1 * s.texture(0.1, 0.4, 1)
    )
    return s.tinted(light) * s.cover(bodies), bodies


def two_kinds(s):
    """Objects of one size and two looks, of which one is meant."""
    image, bodies = s.rng.choice([fluorescence, stain, phase])(s)
    is_other = s.each(bodies, 1) > s.uniform(-0.4, 0.8)
    cover, ground = s.cover(bodies) * is_other[..., None], np.median(image, axis=(0, 1, 2))
    own = image[bodies.inward > 0].mean(axis=0) - ground if (bodies.inward > 0).any() else 1
    change = s.rng.choice([-0.6, 1.5]) * (image - ground)
    if s.chance(0.6):
        change = s.maybe(0.5, 0, 1) * change + 0.6 * np.linalg.norm(own) * (
            s.colour(2) * (np.arange(s.channels) > 0)
            if s.channels > 1
            else s.tinted(s.texture(0.1, 0.25))
        )
    return image + cover * change, bodies._replace(nearest=bodies.nearest * ~is_other)


def over(lower, upper):
    """Bodies that cover others."""
    is_upper = upper.inward > 0
    return lower._replace(
        nearest=np.where(is_upper, upper.nearest + lower.nearest.max(), lower.nearest),
        inward=np.where(is_upper, upper.inward + lower.radius, lower.inward),
        seam=np.where(is_upper, upper.signed, np.minimum(lower.seam, -upper.inward)),
    )


def neuropil(s):
    """Cells of very different sizes: small ones, sheets between them, and large ones."""
    cells = s.bodies("cells", 1.1, grow=s.uniform(0.4, 1))
    if s.chance(0.7):
        cells = over(cells, s.bodies("rods", s.uniform(0.8, 1.5), s.scale(0.05, 0.4)))
    cells = over(cells, s.bodies("cells", s.uniform(1.8, 4), s.uniform(0.2, 0.6)))
    inner = s.bodies("tubes", s.uniform(0.6, 1.5), s.uniform(0.15, 0.5))
    room = np.full(inner.nearest.max() + 1, np.inf)
    np.minimum.at(room, inner.nearest[inner.inward > 0], cells.signed[inner.inward > 0])
    inward = np.minimum(inner.inward, cells.signed - 0.25 * s.radius)
    inner = inner._replace(inward=np.where(room[inner.nearest] > 0, inward, -s.radius))
    image = tissue(s, cells=cells)[0]
    with_inner = with_organelles(s, image, inner)
    image = np.where((cells.signed > 0.2 * s.radius)[..., None], with_inner, image)
    if s.chance(0.15):
        return image, inner
    pieces = label(cells.nearest * (cells.signed > 0.4))  # A covered cell may have come apart.
    return image, cells._replace(nearest=expand_labels(pieces, 2))


KINDS = {
    fluorescence: 0.25,
    stain: 0.17,
    cells: 0.15,
    organelles: 0.12,
    phase: 0.09,
    anything: 0.11,
    nested: 0.05,
    anatomy: 0.06,
}


def photographed(s, image, is_light):
    """With blur, uneven light and noise, and scaled as features are."""
    blur = s.scale(0.03, 0.2 if is_light else 0.1) * s.radius
    through = (s.uniform(0.1, 0.55) if is_light else s.scale(0.08, 0.25)) * s.radius
    # Seen from the side, a stack is blurred along one axis and has fewer rows.
    is_side_view = len(image) == 1 and s.chance(0.3 if is_light else 0.06)
    widths = (through / s.gap, max(blur, through * is_side_view), blur, 0)
    image = ndimage.gaussian_filter(image.astype(np.float32), widths, truncate=2.5)
    image -= image.min(axis=(0, 1, 2))
    image /= np.percentile(image[..., ::3, 0], 99) + 1e-6
    image = abs(image) ** s.scale(0.75, 1.5)
    if s.chance(0.15):  # Saturated.
        image = image.clip(max=s.uniform(0.5, 1))
    image += s.tinted(s.maybe(0.4, 0, 0.1) * s.noise(4 * s.radius, deep=s.scale(0.05, 1)))
    grain = np.stack([s.noise(s.scale(0.3, 1), deep=0) for _ in range(s.channels)], axis=-1)
    image += (
        s.scale(0.004, 0.2 if is_light else 0.09) * grain * np.sqrt(abs(image) + s.scale(0.02, 1))
    )
    if is_light and s.chance(0.4):  # As photon noise is evened out.
        image = np.sqrt(image.clip(0) + 0.02)
    smooth = s.maybe(0.6, 0.4, 1)
    image = ndimage.gaussian_filter(image, (0, smooth, smooth, 0), truncate=2.5)
    if is_side_view:
        image = ndimage.gaussian_filter1d(image, 0.3 + s.maybe(0.7, 0, 0.15) * s.radius, 1)
    return (image * (-1 if s.chance(0.15) else 1) * 50 * UNIT).clip(-3e4, 3e4).astype(np.int16)


def scene(rng, slices=1, kinds=KINDS, is_wide=False):
    kind = rng.choice(list(kinds), p=list(kinds.values()))
    s = Studio(rng, slices, 8 if kind in (cells, organelles, neuropil) else 3.5, is_wide)
    image, bodies = kind(s)
    # People draw outlines a little inside or outside the edge, each in their own way.
    usual = 0.06 if kind is fluorescence else 0
    bias = rng.normal(usual, 0.065) * bodies.radius + s.each(bodies, 0.02 * bodies.radius)
    inside = (bodies.inward + bias > 0) & (bodies.seam > s.maybe(0.15, 0, 0.12) * bodies.radius)
    values = photographed(s, image, kind in (fluorescence, phase))
    return Scene(values, (bodies.nearest * inside).astype(np.int16), s.gap, bodies.depth)


if __name__ == "__main__":
    from matplotlib.figure import Figure
    from skimage.segmentation import find_boundaries

    figure, rng = Figure((20, 12), layout="tight"), np.random.default_rng(0)
    for axes in figure.subplots(5, 9).flat:
        values, truth, *_ = scene(rng)
        axes.imshow(values[0, ..., 0], cmap="gray")
        half = truth[0, : truth.shape[1] // 2]
        axes.plot(*np.nonzero(find_boundaries(half, mode="inner"))[::-1], "r.", markersize=0.7)
        axes.axis("off")
    figure.savefig(sys.argv[1], dpi=90)
