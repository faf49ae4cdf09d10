"""The names and parameters that a released manual shows remain available."""

import ast
import inspect
import pkgutil
from pathlib import Path

import pytest

SIGNATURES = (Path(__file__).parent / "released" / "names.txt").read_text("utf-8").splitlines()


@pytest.mark.parametrize("signature", SIGNATURES, ids=lambda line: line.partition("(")[0])
def test_released_name_keeps_its_parameters(signature):
    name, parenthesis, parameter_list = signature.partition("(")
    released_object = pkgutil.resolve_name(f"napari_adaptels.{name}")
    if not parenthesis:
        return
    released = ast.parse(f"def function({parameter_list}: ...").body[0].args
    parameters = inspect.signature(released_object).parameters
    positional_names = [
        name
        for name, parameter in parameters.items()
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and name != "self"
    ]
    assert positional_names[: len(released.args)] == [each.arg for each in released.args]
    assert parameters.keys() >= {each.arg for each in released.kwonlyargs}
