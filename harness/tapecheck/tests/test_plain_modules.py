import socket

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from ml_dtypes import bfloat16

from tapecheck import privacy
from tapecheck.arrays import Frozen, literal
from tapecheck.errors import UsageError
from tapecheck.files import read_text, write_atomically
from tapecheck.observation import same_observation

DTYPES = st.sampled_from(["float16", "float32", "float64", "complex64", "int64", "bool"])


@settings(derandomize=True, database=None, deadline=None)
@given(arrays(DTYPES, array_shapes(min_dims=0, min_side=0)))
def test_arrays_come_back_exactly(array):
    scope = {"np": np, "nan": np.nan, "inf": np.inf, "bfloat16": bfloat16}
    np.testing.assert_array_equal(eval(literal(array), scope), array, strict=True)
    np.testing.assert_array_equal(Frozen.of(array).thaw(), array, strict=True)


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("float32([0.1, 2.0])", "float32([0.10000001, 2.0000002])", True),
        ("float32([0.1, 2.0])", "Float32([0.1,  2.0])", True),
        ("float32([1e-09, 2.0])", "float32([0.0, 2.0])", True),
        ("float32([0.1, 2.0])", "float32([0.101, 2.0])", False),
        ("float64(1.0)", "float64(1.00001)", False),
        ("float64(1e-20)", "float64(0.0)", False),
        ("float32(1.0)", "float64(1.0)", False),
        ("float32(0.0)", "None", False),
        ("float32(nan)", "float32(inf)", False),
        ("int32(100000)", "int32(100001)", False),
        ("raises TypeError", "raises ValueError", False),
    ],
)
def test_only_rounding_is_no_change(a, b, same):
    assert same_observation(a, b) == same_observation(b, a) == same


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ('File "/home/ann lee/my tape/tape.py", line 3', 'File ".../tape.py", line 3'),
        ("python=/opt/envs/old/bin/python", "python=.../python"),
        ("at ~/work/x.py:3", "at .../x.py:3"),
        ("on build-17.example: no", "on <host>: no"),
        ("probes/math.sin/1", None),
        ("y = (a + b)/c/d", None),
        ("/job:localhost/replica:0/task:0/device:CPU:0", None),
    ],
)
def test_paths_and_the_host_name_are_hidden(text, scrubbed, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "build-17.example")
    monkeypatch.setattr(privacy, "_host_name", privacy._host_name.__wrapped__)
    assert privacy.scrub(text) == (scrubbed or text)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "big").open("wb") as file:
        file.truncate(2**33)
    with pytest.raises(UsageError, match="larger than the limit of 5 MB"):
        read_text(tmp_path / "big", most_megabytes=5)


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    (tmp_path / ".file.draft").symlink_to("/dev/full")
    with pytest.raises(UsageError, match="No space left"):
        write_atomically(tmp_path / "file", "new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]
