"""The PyTorch networks in `training/` compute what the package's Numba kernels compute."""

from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from napari_adaptels._util.workers import Workers
from napari_adaptels.annotate import _unet
from napari_adaptels.annotate._finding import network as interactive_network
from napari_adaptels.annotate._finding.patch import SIDE
from napari_adaptels.annotate._finding.prompt import FACTS, MAPS
from napari_adaptels.annotate.learning import network as few_shot_network
from napari_adaptels.annotate.learning import seeing

torch = pytest.importorskip("torch")

TOLERANCE = 0.01  # Of the outputs' standard deviation. The exported weights are float16.


@pytest.fixture
def create_network(monkeypatch):
    """Return a function that initializes a script's network, and gives the package its weights."""
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "training")
    monkeypatch.setattr(torch, "autocast", lambda *_: nullcontext())

    def create(script_name, package):
        torch.manual_seed(0)
        network = import_module(script_name).Network().eval().requires_grad_(False)
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.running_mean.normal_(0, 0.1)
                module.running_var.uniform_(0.1, 0.3)
        weights = {name: each.astype(np.float32) for name, each in network.matrices().items()}
        shipped = _unet.stored_weights(package)
        assert {name: each.shape for name, each in weights.items()} == {
            name: each.shape for name, each in shipped.items()
        }
        for module in (_unet, few_shot_network):
            monkeypatch.setattr(module, "stored_weights", lambda _: weights)
        return network

    return create


def test_interactive_network_matches_numba(create_network, rng):
    network = create_network("train_interactive_network", interactive_network.__package__)
    maps = rng.normal(size=(MAPS, SIDE, SIDE)).astype(np.float32)
    statistics = rng.normal(size=FACTS).astype(np.float32)
    expected, scores = network(torch.from_numpy(maps[None]), torch.from_numpy(statistics[None]))
    logits, *probabilities = interactive_network.run(maps, statistics)
    assert_allclose(logits, expected[0], atol=TOLERANCE * float(expected.std()))
    assert_allclose(probabilities, scores[0].sigmoid(), atol=1e-3)


def test_few_shot_network_matches_numba(create_network, rng):
    network = create_network("train_few_shot_network", few_shot_network.__package__)
    inside = np.zeros((1, 56, 56), np.float32)
    inside[0, 10:21, 30:42] = 1
    pixels = (rng.normal(0, 0.1, (*inside.shape, 3)) + 0.5 * inside[..., None]).astype(np.float32)
    distances = inside * rng.random(inside.shape, np.float32)
    patches = few_shot_network.Sheets(pixels, inside, distances, 0 * inside)
    conditioning = few_shot_network.Taught.by(patches, Workers(1))
    components = pixels @ conditioning.palette

    roles = seeing.roles_of(inside, 0 * inside)
    amounts = seeing.amounts_of(roles)
    inputs = seeing.maps_of(components), roles / amounts, seeing.halved(distances) / amounts[0]
    expected = network(*(torch.tensor(each, dtype=torch.float32) for each in inputs), [0])[0]
    logits = conditioning.odds(components, Workers(1))
    assert_allclose(logits[:, 0], expected[0], atol=TOLERANCE * float(expected.std()))
