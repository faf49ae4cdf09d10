"""The further open images that have a truth of their own."""

from dataclasses import replace

from napari.layers import Image, Labels

from ..._session.subject import Subject
from ..._util.lazy import Array
from ...io.paths import is_named_after
from ..common.choosing import choice_of, subject_of
from ..common.host import Host
from ..common.layers import levels_of


def other_truths(host: Host, chosen: Labels | None) -> list[tuple[Subject, Array]]:
    """A truth is an image's annotation, or a Labels layer whose name begins with the image's."""
    session, found = host.session, {}
    for layer in host.inputs:
        if not isinstance(layer, Labels) or layer is chosen or layer.multiscale:
            continue
        image = session.owned.image_of(layer) or _namesake(layer, host.images)
        if image in host.images and session.choice and image not in session.choice.layers:
            choice = replace(choice_of(image), time_weight=session.choice.time_weight)
            subject = subject_of(choice)
            if not subject.lazy and subject.shape == layer.data.shape and layer.data.any():
                found[image] = subject, levels_of(layer)[0]
    return list(found.values())


def _namesake(layer: Labels, images: list[Image]) -> Image | None:
    found = (each for each in images if is_named_after(layer.name, each.name))
    return max(found, key=lambda image: len(image.name), default=None)
