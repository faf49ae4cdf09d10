"""An object from one frame of a time-lapse to the next, in which it may have moved."""

import numpy as np
from skimage.feature import match_template

from ..._grid.boxes import corner_of, widened
from ..regions import Region
from .examples import Usual
from .look import Look
from .parts import NOTHING, deepest, depths
from .patch import Picture
from .sections import clicked

_LEAST_ALIKE = 0.25  # A correlation.
_FURTHEST = 3  # Lengths of the object.
_JUMP = 1.6  # Among many like it, it is taken to stay, unless another place is so much more alike.


def carried(last: Picture, picture: Picture, section: Region, usual: Usual) -> Region:
    shape, length = last.values.shape[:2], max(section.mask.shape)
    own = widened(section.box, (length // 6 + 2,) * 2, shape)
    around = widened(own, (_FURTHEST * length,) * 2, shape)
    likeness = match_template(
        picture.values[around].astype(np.float32), last.values[own].astype(np.float32)
    )[..., 0]
    shifts = np.moveaxis(np.indices(likeness.shape), 0, -1) + corner_of(around) - corner_of(own)
    gaps = np.linalg.norm(shifts, axis=-1)
    worth = (
        likeness * np.where(gaps <= depths(section).max(), _JUMP, 1) / (1 + gaps / (10 * length))
    )
    if likeness.flat[worth.argmax()] < _LEAST_ALIKE:
        return NOTHING
    place = deepest(section) + shifts.reshape(-1, 2)[worth.argmax()]
    look = Look.usual([Look.of(last, section)])._replace(generosity=usual.generosity)
    return clicked(picture, tuple(place.tolist()), look)
