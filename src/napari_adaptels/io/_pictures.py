"""PNG and JPEG."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from PIL import ImageOps, JpegImagePlugin, PngImagePlugin

from ._palettes import apply_palette, is_ramp
from .arrays import DEFLATE_RATIO, check_claim, check_packing
from .image import Image, narrowest
from .opening import Opening

# By whether it is a PNG, which may have a bit per pixel. JPEG takes a bit per block of 8 × 8.
_MOST_PIXELS_PER_BYTE = {True: 8 * DEFLATE_RATIO, False: 8 * 64}
_LIFTING = threading.Lock()


@contextmanager
def _of_any_size() -> Iterator[None]:
    """Pillow refuses mosaics of 180 megapixels; our own limit is the memory."""
    with _LIFTING:
        limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = limit


def read(path: Path, opening: Opening) -> Image:
    with path.open("rb") as file:
        is_png = file.peek(4).startswith(b"\x89PNG")
        with _of_any_size():
            kind = PngImagePlugin.PngImageFile if is_png else JpegImagePlugin.JpegImageFile
            picture: Any = kind(file)
        check_claim((picture.height, picture.width), np.uint32, in_memory=True)
        check_packing(path, picture.height * picture.width, _MOST_PIXELS_PER_BYTE[is_png])
        if getattr(picture, "n_frames", 1) > 1:
            raise ValueError("It is an animated PNG. Save its frames as a TIFF stack.")
        if is_png and picture.tile[0][3] in ("RGB;16B", "RGBA;16B", "LA;16B"):
            from imagecodecs import png_decode

            data = png_decode(path.read_bytes())  # Pillow would keep only the upper 8 bits.
        else:
            ImageOps.exif_transpose(picture, in_place=True)
            data = _pixels(picture, opening.as_labels)
    if data.shape[2:] == (2,):  # Grey and alpha.
        data = data[..., 0]
    return Image(data, "YXS"[: data.ndim])


def _pixels(picture: Any, as_labels: bool) -> np.ndarray:
    if picture.mode == "CMYK":
        return np.array(picture.convert("RGB"))
    data = np.array(picture)
    if picture.mode != "P" or as_labels:
        return data
    palette = np.array(picture.getpalette("RGB"), np.uint8).reshape(-1, 3)
    return data if is_ramp(palette) else apply_palette(data, palette)


def write(path: Path, labels: Image) -> None:
    if labels.data.ndim != 2:
        raise ValueError(f"PNG holds one plane, not shape {labels.data.shape}. Save it as .tif.")
    PIL.Image.fromarray(narrowest(labels.data, (np.uint8, np.uint16), "PNG")).save(path)
