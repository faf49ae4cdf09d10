"""The one way in: from any image to the features that every method segments."""

from dataclasses import dataclass, replace

import numpy as np

from .._grid.lattice import Lattice
from .._settings import Settings
from .._util import interrupts
from .._util.workers import Workers
from .features import Features
from .input import Input
from .noise import has_specks, heal_specks, measure_noise, patch_places
from .probe import is_probed_whole, take_probe
from .scaling import Scaling, find_fill, measure_scaling, to_features
from .smoothing import margins_for, sigma_for, smooth
from .source import Source, arrange

_ONLY_NOISE = 12  # Where the range holds nothing else, the specks are what there is to see.


@dataclass(frozen=True)
class Recipe:
    """All that is measured once per image. By it, any box gets the features it has in the whole."""

    scaling: Scaling
    heals: bool = False
    noise: float = 0.0
    sigma: float = 0.0

    def margins(self, lattice: Lattice) -> list[int]:
        """How far beyond a box its features look."""
        frame, z, y, x = margins_for(self.sigma, lattice)
        return [frame, z, y + self.heals, x + self.heals]

    def features(self, source: Source, workers: Workers) -> Features:
        features = _scaled(source, self.scaling, workers.during(0, 0.2))
        if self.heals:
            features = _healed(features, workers.during(0.2, 0.3))
        return self.smoothed(features, workers.during(0.3, 1))

    def smoothed(self, features: Features, workers: Workers) -> Features:
        values, fill = features.values, features.fill
        if self.sigma:
            values = smooth(values, features.lattice, features.sound, self.sigma, workers)
            if fill is not None:
                view = features.lattice.view
                view(values)[fill] = view(features.values)[fill]
        return replace(features, values=values, noise=self.noise, sigma=self.sigma)


def prepare(image: Input, settings: Settings, workers: Workers) -> Features:
    source = arrange(image, settings)
    lattice = source.layout.lattice
    if is_probed_whole(lattice):
        return measure(source, lattice, settings, workers)[1]
    probe = take_probe(lattice, lambda groups: [[*map(source.crop, boxes)] for boxes in groups])
    recipe, probed = measure(probe, lattice, settings, workers.during(0, 0.1))
    return replace(recipe.features(source, workers.during(0.1, 1)), probe=probed)


@interrupts.held_back()  # Once, which is quicker than for each kernel.
def measure(
    probe: Source,
    whole: Lattice,
    settings: Settings,
    workers: Workers,
    scaling: Scaling | None = None,
) -> tuple[Recipe, Features]:
    """The recipe for an image, and the features of its probe."""
    scaling = scaling or measure_scaling(probe, settings)
    features = _scaled(probe, scaling, workers.during(0, 0.2))
    lattice, places = features.lattice, patch_places(features.lattice, features.sound)
    noise, heals = measure_noise(features.values, lattice, places, scaling.has_fill), False
    if has_specks(features.values, lattice, places):
        healed = _healed(features, workers.during(0.2, 0.3))
        calmer = measure_noise(healed.values, lattice, places, scaling.has_fill)
        if calmer < _ONLY_NOISE:
            features, noise, heals = healed, calmer, True
    sigma = sigma_for(noise, scaling.rgb, whole) if settings.sigma is None else settings.sigma
    recipe = Recipe(scaling, heals, noise, sigma)
    if lattice != whole:
        features = replace(features, whole=whole)
    return recipe, recipe.smoothed(features, workers.during(0.3, 1))


def _scaled(source: Source, scaling: Scaling, workers: Workers) -> Features:
    fill = find_fill(source, scaling)
    return Features(
        source.layout,
        to_features(source, scaling, workers),
        source.valid,
        scaling.rgb,
        noise=0.0,
        sigma=0.0,
        fill=fill,
        fill_pixels=0 if fill is None else int(np.count_nonzero(fill)),
        has_outliers=scaling.has_outliers,
        is_rooted=scaling.darks is not None,
    )


def _healed(features: Features, workers: Workers) -> Features:
    values, specks = heal_specks(features.values, features.lattice, workers)
    fill = None if features.fill is None else features.fill & ~specks
    return replace(features, values=values, fill=fill, specks=specks)
