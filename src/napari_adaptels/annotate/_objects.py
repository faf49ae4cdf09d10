"""What the object tool and the proposals know about one image."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._image.features import Features
from .._image.input import Input
from .._methods.running import load_features
from .._methods.tree.building import build_tree
from .._methods.tree.cuts import AdaptelTree
from .._settings import Settings
from .._util.checks import check_choice
from .._util.workers import Progress, Workers
from ._finding.patch import Picture
from ._finding.sections import clicked
from ._pieces import Pieces
from .regions import Region


class ObjectFinder:
    """What the object tool and the proposals know about one image. Make it with :meth:`of`."""

    def __init__(
        self,
        tree: AdaptelTree,
        features: Features,
        workers: Workers,
        frames: Features | None = None,
    ) -> None:
        # A time-lapse is outlined in `frames`, which are not smoothed into each other.
        self.tree, self.values = tree, (frames or features).as_image()
        self.time_axis = None if frames is None else 0
        self.leaves = Pieces.of_tree(tree, features, workers.during(0, 0))

    @classmethod
    def of(
        cls,
        image: ArrayLike,
        *,
        time_axis: int | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
        **keywords: Any,
    ) -> ObjectFinder:
        """From an image, with `channel_axis`, `rgb`, `spacing` and `mask` as for `adaptels`.

        For a time-lapse, give `time_axis=0`.
        """
        check_choice("time_axis", time_axis, (None, 0))
        team, settings = Workers.checked(workers, progress), Settings("tree")
        given = Input.of(image, **keywords)
        features = load_features(given, settings, team.during(0, 0.1))
        frames = None if time_axis is None else features
        if frames is not None and len(given.shape) == 3:
            frames = load_features(given, replace(settings, per_slice=True), team.during(0.1, 0.1))
        tree = build_tree(features, settings, team.during(0.1, 1))
        return cls(tree, features, team.during(1, 1), frames)

    def warm_up(self) -> None:
        """Compile and load now, in the background, what the first gesture would wait for."""
        blank = np.zeros((4, 4, self.values.shape[-1]), np.int16)
        clicked(Picture(blank, np.ones(2)), (1, 1), None)
        Pieces.grown(blank, Region((slice(0, 4),) * 2, np.ones((4, 4), bool)), np.ones(2), [(1, 1)])
