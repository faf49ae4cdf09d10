"""The rules of docs/architecture.md that the import contracts cannot state."""

import ast
import re
import textwrap
from pathlib import Path

import numpy as np

import napari_adaptels as na
from napari_adaptels._methods.table import METHODS, Method

ROOT = Path(na.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in ROOT.rglob("*.py")
}


def nodes(kind):
    return [
        (m, node) for m, tree in TREES.items() for node in ast.walk(tree) if isinstance(node, kind)
    ]


def test_private_names_of_others_stand_in_one_module():
    found = {
        module
        for module, node in nodes(ast.Attribute)
        if re.fullmatch("_[a-z_]*[a-z]", node.attr)
        and node.attr not in ("_replace", "_make", "_asdict", "_fields")  # Public, of named tuples.
        and not (isinstance(node.value, ast.Name) and node.value.id == "self")
    }
    assert found == {"napari_adaptels._napari.common.internals"}


def test_all_that_the_manual_calls_is_in_the_api_page():
    docs = Path(__file__).parents[1] / "docs"
    api = (docs / "api.md").read_text("utf-8")
    text = "".join(page.read_text("utf-8") for page in docs.glob("*.md"))
    for name in {*na.__all__, *re.findall(r"\bna\.(\w+)", text)}:
        assert re.search(rf":: (napari_adaptels\.)?{name}\b", api), name
    for module, name in re.findall(r"\b(io|annotate|tuning)\.(\w+)\(", text):
        assert name in getattr(na, module).__all__
    for module, name in re.findall(r"from (napari_adaptels\.[.\w]+) import (\w+)", text):
        assert f"{module}.{name}" in api


def test_the_manual_s_new_method_works_as_printed(monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
    names = {"__package__": "napari_adaptels._methods", "__name__": "bands", "Method": Method}
    exec(textwrap.dedent(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1]), names)
    monkeypatch.setitem(METHODS, "tree", eval(re.search('`"bands": (.*?)`', page)[1], names))
    flat = np.zeros((48, 48))
    labels = na.segment(flat, na.Settings("tree", threshold=8))
    assert labels[:, 0].tolist() == np.repeat(range(1, 7), 8).tolist()
    ignored = na.segment(flat, na.Settings("tree", n_segments=9))
    assert (ignored == na.segment(flat, na.Settings("tree"))).all()
