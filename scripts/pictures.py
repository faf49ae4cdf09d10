"""Remakes the manual's pictures from the bundled samples. `scripts/pictures` runs it."""

import os
import re
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import napari
import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from qtpy.QtWidgets import QApplication
from skimage.color import label2rgb
from skimage.segmentation import mark_boundaries

from napari_adaptels.samples import synthetic_nuclei

DOCS = Path(__file__).resolve().parents[1] / "docs"
IMAGES = DOCS / "images"


def save_row(name: str, panels: dict[str, np.ndarray], height: float = 3.2) -> None:
    widths = [picture.shape[1] / picture.shape[0] for picture in panels.values()]
    figure = Figure((height * sum(widths), height + 0.35), layout="constrained")
    row = figure.subplots(1, len(panels), width_ratios=widths)
    for axes, (title, picture) in zip(row, panels.items(), strict=True):
        axes.imshow(picture)
        axes.set_title(title, size=11)
        axes.set_axis_off()
    figure.savefig(IMAGES / f"{name}.webp", dpi=100)


def filled(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.asarray(
        label2rgb(labels, (image / np.percentile(image, 99.9)).clip(0, 1), alpha=0.35)
    )


def outlined(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.asarray(mark_boundaries(image, labels, mode="subpixel")).clip(0, 1)


def draw_recipes() -> None:
    """From what their own code leaves."""
    made: dict[str, Any] = {}
    for block in re.findall(
        r"^```python\n(.*?)^```", (DOCS / "recipes.md").read_text("utf-8"), re.M | re.S
    ):
        exec(block, made)
    images, found, em, solids = (made[name] for name in ("images", "found", "em", "mitochondria"))
    counted = {f"{name}: {found[name].max()}": filled(images[name], found[name]) for name in images}
    save_row("count", {"Five examples": filled(images["2.tif"], made["five"])} | counted, 2.6)
    save_row(
        "mitochondria",
        {
            "Five clicks": filled(em[12], made["clicked"][12]),
            "All": filled(em[12], solids[12]),
            "From the side": filled(em[..., 128].T, solids[..., 128].T).repeat(4, axis=1),
        },
    )
    save_row(
        "mend",
        {name.title(): filled(made["coins"], made[name]) for name in ("given", "mended")},
        2.6,
    )
    trials = {f"{t.caption}: {t.count} segments": t.labels for t in made["sweep"].trials}
    save_row(
        "scales", {title: outlined(made["tissue"], labels) for title, labels in trials.items()}, 2.6
    )
    pair = {"SLIC": made["before"], "Adaptels": made["after"]}
    save_row(
        "slic", {title: outlined(made["photo"], labels) for title, labels in pair.items()}, 4.5
    )


def frame(viewer: napari.Viewer, widget: Any) -> Image.Image:
    """The canvas and the panel, once all has settled."""
    settled = time.monotonic()
    while time.monotonic() < settled + 0.2:
        QApplication.processEvents()
        settled = time.monotonic() if widget.busy or widget.header.notice.text() else settled
    whole = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)[..., :3])
    return whole.crop((0.265 * whole.width, 20, whole.width, whole.height - 25))


def save_animation(name: str, frames: list[Image.Image], durations: int | list[int]) -> None:
    options = {"append_images": frames[1:], "duration": durations, "loop": 0, "quality": 55}
    frames[0].save(IMAGES / f"{name}.webp", save_all=True, **options)


def draw_window() -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1200, 680)
    viewer.open_sample("napari-adaptels", "histology")
    widget = viewer.window.add_plugin_dock_widget("napari-adaptels", "Superpixels")[1]
    frame(viewer, widget)
    viewer.reset_view()
    frames = []
    for threshold in np.geomspace(45, 400, 8):
        widget.threshold.value = round(threshold)
        frames.append(frame(viewer, widget))
    save_animation("drag", frames + frames[-2:0:-1], 300)

    image, truth = (each[10] for each in synthetic_nuclei((20, 320, 320)))
    viewer.layers.clear()
    viewer.add_image(image, name="nuclei")
    widget = viewer.window.add_plugin_dock_widget("napari-adaptels", "Annotate")[1]
    frames, document = [frame(viewer, widget)], widget.document
    for label in np.bincount(truth.ravel())[1:].argsort()[-15::3] + 1:
        point = np.argwhere(truth == label).mean(axis=0).astype(int)
        document.act(lambda point=point: document.annotator.click(point))
        frames.append(frame(viewer, widget))
    for button in (widget.finding.switch, widget.finding.accept_all):
        button.click()
        frames.append(frame(viewer, widget))
    save_animation("five", frames, [900, *[450] * 4, 900, 1800, 2200])
    viewer.close()


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["ADAPTELS_AUTOSAVE"] = folder
        draw_recipes()
        draw_window()
