"""Importing, the kernel cache, and the kernels under bounds checking."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import napari_adaptels as na


def run_python(*arguments, **environment):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_importing_loads_nothing_heavy_and_the_functions_need_no_gui():
    code = """
import sys
import napari_adaptels as na
print({"numba", "scipy", "pandas"} & set(sys.modules))
[getattr(na, name) for name in na.__all__]
print({"napari", "qtpy", "magicgui"} & set(sys.modules))
"""
    assert run_python("-c", code).split() == ["set()", "set()"]


def test_public_signatures_can_be_inspected():
    """`inspect.signature` evaluates annotations, and fails on a name imported only for typing."""
    modules = (na, na.annotate, na.io, na.tuning)
    exports = [getattr(module, name) for module in modules for name in module.__all__]
    members = [
        member for each in exports if inspect.isclass(each) for member in vars(each).values()
    ]
    functions = list(filter(inspect.isfunction, exports + members))
    assert len([inspect.signature(function) for function in functions]) > 100


def test_kernels_run_where_no_folder_is_writable():
    code = """
from numba.core import caching
def refuse(self):
    raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
import napari_adaptels as na
print(na.region_table([[1, 2, 2]])["num_pixels"].tolist())
"""
    assert run_python("-c", code).strip() == "[1, 2]"


def test_random_inputs_stay_within_bounds(tmp_path):
    tests = Path(__file__).parent
    output = run_python(
        *(
            "-m",
            "pytest",
            "-q",
            "-p",
            "no:cacheprovider",
            "-k",
            "random_inputs or flat_shapes or (ragged_mask and 2-adaptels) or single_plane",
        ),
        *(str(tests / name) for name in ("test_inputs.py", "test_tiles.py", "test_coarsening.py")),
        NUMBA_BOUNDSCHECK="1",
        NUMBA_CACHE_DIR=str(tmp_path),
    )
    assert "10 passed" in output
