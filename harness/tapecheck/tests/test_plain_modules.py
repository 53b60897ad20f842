import gzip
import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from ml_dtypes import bfloat16

from tapecheck.core import privacy
from tapecheck.core.arrays import Frozen, literal
from tapecheck.core.errors import UsageError
from tapecheck.core.files import read_text, write_atomically
from tapecheck.core.observation import same_observation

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
        ("at ~/models/x.py:3", "at .../x.py:3"),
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


def test_a_packed_file_is_read_like_any_other(tmp_path):
    file = tmp_path / "results.json.gz"
    write_atomically(file, "caf\xe9\r\n")
    assert gzip.decompress(file.read_bytes()) == b"caf\xc3\xa9\r\n"
    assert read_text(file, most_megabytes=1) == "caf\xe9\n"
    for data, words in [
        (file.read_bytes()[:-9], "not a whole gzip file"),
        (b"{}", "not a whole gzip file"),
        (gzip.compress(b" " * 2**21), "larger than the limit of 1 MB"),
    ]:
        file.write_bytes(data)
        with pytest.raises(UsageError, match=words):
            read_text(file, most_megabytes=1)


# At the 500th byte the kernel refuses the write, or ends the process with no chance to tidy up.
CUT_SHORT = """
import pathlib, resource, signal
from tapecheck.core.files import write_atomically

signal.signal(signal.SIGXFSZ, signal.{action})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
write_atomically(pathlib.Path("file"), "new" * 1000)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without names")
@pytest.mark.parametrize(
    ("action", "status", "words"),
    [("SIG_IGN", 1, "cannot write file: File too large"), ("SIG_DFL", -signal.SIGXFSZ, "")],
)
def test_a_write_that_is_cut_short_leaves_only_the_old_file(tmp_path, action, status, words):
    (tmp_path / "file").write_text("old")
    command = [sys.executable, "-c", CUT_SHORT.format(action=action)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status
    assert words in done.stderr
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_a_write_keeps_a_files_link_and_mode_and_replaces_no_special_file(tmp_path):
    (tmp_path / "file").touch(0o600)
    (tmp_path / "link").symlink_to("file")
    write_atomically(tmp_path / "link", "new")
    assert (tmp_path / "file").read_text() == "new"
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(UsageError, match="not a plain file"):
        write_atomically(tmp_path / "pipe", "new")
