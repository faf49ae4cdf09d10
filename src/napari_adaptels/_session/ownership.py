"""Which layers are ours, and which image each belongs to.

It is kept here and not on the layers, since a copy of a layer would inherit it.
"""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    """Each is also how the layer's name ends."""

    SUPERPIXELS = "superpixels"
    OVERLAY = "overlay"
    POLYGONS = "polygons"
    LEAKS = "leaks"
    PROPOSAL = "proposal"
    OVERVIEW = "volume annotation"
    ANNOTATION = "annotation"
    CROP = "crop"


@dataclass
class _Claim[Layer]:
    role: Role
    image: Callable[[], Layer | None]  # Weak, so that a deleted image leaves the memory.
    is_edited: bool = False


class Ownership[Layer]:
    def __init__(self) -> None:
        self._claims: dict[Layer, _Claim[Layer]] = {}

    def claim(self, layer: Layer, role: Role, image: Layer | None) -> None:
        self._claims[layer] = _Claim(role, (lambda: None) if image is None else weakref.ref(image))

    def release(self, layer: Layer) -> None:
        """From now on it is the user's."""
        self._claims.pop(layer, None)

    def note_edit(self, layer: Layer) -> None:
        if layer in self._claims:
            self._claims[layer].is_edited = True

    def is_edited(self, layer: Layer) -> bool:
        return layer in self._claims and self._claims[layer].is_edited

    def role_of(self, layer: Layer) -> Role | None:
        return self._claims[layer].role if layer in self._claims else None

    def image_of(self, layer: Layer) -> Layer | None:
        return self._claims[layer].image() if layer in self._claims else None

    def is_derived(self, layer: Layer) -> bool:
        """Whether it shows something that we computed, and so is no input."""
        return self.role_of(layer) not in (None, Role.ANNOTATION, Role.CROP)

    def find(self, image: Layer, role: Role) -> Layer | None:
        claims = self._claims.items()
        return next(
            (k for k, claim in claims if claim.role is role and claim.image() is image), None
        )
