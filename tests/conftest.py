import gc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from npe2 import PluginManifest
from scipy import ndimage
from skimage import data

import napari_adaptels as na
from napari_adaptels._cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PLUGIN = "napari-adaptels"
SEGMENTERS = {
    "adaptels": na.adaptels,
    "region": lambda image, **keywords: na.adaptels(image, energy="region", **keywords),
    "snic": na.snic,
    "tree": lambda image, n_segments=None, **keywords: na.adaptel_tree(image, **keywords).cut(
        n_segments=n_segments
    ),
}


@pytest.fixture(params=SEGMENTERS)
def segment(request):
    """Each method, as a function of the image, `n_segments` and the common keywords."""
    return SEGMENTERS[request.param]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def photograph():
    return data.astronaut()[:256, 100:400]


@pytest.fixture
def blobs(rng):
    """Makes smooth random images that span 0..100, with a little noise."""

    def make(*shape):
        image = ndimage.gaussian_filter(rng.normal(size=shape), 3)
        image += rng.normal(0, image.std() / 20, shape)
        return (image - image.min()) / np.ptp(image) * 100

    return make


@pytest.fixture
def shared_data():
    """Public data sets, which lie beside the checkout and are not part of it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the data sets are not beside the checkout")
    return folder


@pytest.fixture
def viewer(make_napari_viewer):
    """A real napari window."""
    viewer = make_napari_viewer(show=True)
    viewer.window.resize(1100, 800)
    gc.freeze()  # napari collects garbage whenever a layer goes, which is slow on a full heap.
    yield viewer
    gc.unfreeze()


@pytest.fixture
def settle(qtbot):
    """Waits until a widget has no work left."""
    return lambda widget: qtbot.waitUntil(lambda: not widget.busy, timeout=120_000)


@pytest.fixture
def plugin(npe2pm):
    """napari's fixtures start without plugins."""
    npe2pm.register(PluginManifest.from_distribution(PLUGIN))


@pytest.fixture
def dock(viewer, plugin, settle):
    """Docks a widget by its name, and waits until it has no work left."""

    def open_widget(name):
        widget = viewer.window.add_plugin_dock_widget(PLUGIN, name)[1]
        settle(widget)
        return widget

    yield open_widget
    for widget in list(viewer.window.dock_widgets.values()):
        viewer.window.remove_dock_widget(widget)


@pytest.fixture
def open_superpixels(dock):
    return lambda: dock("Superpixels")


@pytest.fixture
def open_annotate(viewer, dock, settle):
    def open_widget(image=None, name="image", tool="Segment brush", **keywords):
        if image is not None:
            viewer.add_image(image, name=name, **keywords)
        widget = dock("Annotate")
        if tool is not None:
            widget.choose_tool(tool)
            settle(widget)
        return widget

    return open_widget


@pytest.fixture(autouse=True)
def autosave_root(tmp_path_factory, monkeypatch):
    root = tmp_path_factory.mktemp("data") / "autosave"
    monkeypatch.setenv("ADAPTELS_AUTOSAVE", str(root))
    return root


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder; gives its status and messages."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        try:
            status = main([*line.split(), *more])
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run
