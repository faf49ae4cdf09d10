"""The size of segment that the defaults aim at."""

_FEWEST_SEGMENTS = 25
_ENOUGH_SEGMENTS = 150


def default_segment_pixels(ndim: int) -> int:
    return 2000 if ndim == 3 else 400


def automatic_count(pixels: int, ndim: int) -> float:
    """A small image is usually a crop around small things, so it is cut up to 8 times finer."""
    count = pixels / default_segment_pixels(ndim)
    return max(count, min(8 * count, _ENOUGH_SEGMENTS), _FEWEST_SEGMENTS)
