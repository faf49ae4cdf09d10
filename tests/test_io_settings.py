import json
from dataclasses import fields

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_adaptels._settings import Settings
from napari_adaptels.io import read_settings, write_settings
from napari_adaptels.io.settings import settings_from_dict, settings_to_dict

EXAMPLES = [
    Settings(),
    Settings("snic", n_segments=500, compactness=np.float32(0.5), per_slice=np.True_, sigma=0),
    Settings(threshold=1e-7 / 3, value_range=[(0, 1e22), (-5, 5)], channel_weights=[1, 0]),
]


@pytest.mark.parametrize("settings", EXAMPLES)
def test_settings_come_back_from_dict_and_file(settings, tmp_path):
    assert settings_from_dict(json.loads(json.dumps(settings_to_dict(settings)))) == settings
    write_settings(tmp_path / "my settings.toml", settings)
    assert read_settings(tmp_path / "my settings.toml") == settings


def test_version_1_as_notepad_saves_it(tmp_path):
    path = tmp_path / "s.toml"
    path.write_bytes(b'\xef\xbb\xbfversion = 1\r\n\r\nmethod="tree" # nested\r\nn_segments = 40')
    assert read_settings(path) == Settings("tree", n_segments=40)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"version = 2", "version 2"),
        (b"treshold = 3", "'treshold' is not a setting"),
        (b"threshold = 3,5", "line 1"),
        (b"threshold = -1", "threshold must"),
        (b'threshold = "3"', "threshold must"),
        (b"", "no settings"),
        ("threshold = 3".encode("utf-16"), "UTF-8"),
        pytest.param(b"#" * 2**21, "too large", id="large"),
        pytest.param(b"a = " + b"[" * 5000, "one setting per line", id="deep"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(text, message, tmp_path):
    (tmp_path / "s.toml").write_bytes(text)
    with pytest.raises(ValueError, match=f"s.toml: .*{message}"):
        read_settings(tmp_path / "s.toml")


VALUES = st.recursive(
    st.booleans() | st.integers() | st.just(10**400) | st.floats() | st.text() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=5,
)


@given(st.dictionaries(st.sampled_from([f.name for f in fields(Settings)]), VALUES, max_size=2))
def test_any_values_give_settings_or_a_value_error(values):
    try:
        settings = settings_from_dict(values)
    except ValueError:
        return
    assert settings_from_dict(settings_to_dict(settings)) == settings
