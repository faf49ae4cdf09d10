"""One line that says what to do next."""

from .document import Document
from .finding import Finding

_ENOUGH = 5


def next_step(
    document: Document | None, finding: Finding, has_image: bool, has_next_image: bool
) -> str:
    if document is None:
        if has_image:
            return "There is no layer to paint yet."
        return "Open an image. The others in its folder can follow."
    if document.kind == "classes":
        if not finding.switch.isChecked():
            return "Paint a few strokes of each class, then press Find the rest."
        return "Paint where the proposal is wrong, then press Accept all."
    count = document.count(up_to=_ENOUGH)
    if finding.suggestions is not None and finding.suggestions.count and not finding.was_accepted:
        return "Right-click wrong outlines and click missed objects. Then press Accept all."
    if finding.is_looking:
        return "Looking for the rest…"
    if count < _ENOUGH and not finding.was_accepted:
        return f"Click about five objects in the image{f': {count} so far' * bool(count)}."
    if not finding.switch.isChecked():
        return "Press Find the rest to get all the others."
    return (
        "Go on with Next ▶ below, or Export… a table."
        if has_next_image
        else "Check the objects, or Export… a table."
    )
