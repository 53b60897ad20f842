import sys
import time
import venv
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from ml_dtypes import bfloat16

from tapecheck.core.errors import UsageError
from tapecheck.core.showing import show
from tapecheck.frameworks import parse_subject
from tapecheck.script import Crashed, Misplaced, Raised, Returned, Script, TimedOut
from tapecheck.subject import supervisor
from tapecheck.subject.supervisor import Host, Limits, OutOfTime

COS = Script("def program(tf, x):\n    return tf.cos(tf.constant(x)) if x else 'spared'")
PID = Script("import os\ndef program(tf):\n    return os.getpid()")


def start(name, **limits):
    return Host(parse_subject(name), Limits(**limits))


def value(host, source, *inputs):
    [outcome] = host.run(Script(source), [inputs])
    return outcome.value


def test_a_script_that_must_be_alone_meets_no_other_and_leaves_the_warm_process_be():
    with start("reference") as host:
        scripts = [PID, *[replace(PID, alone=True)] * 2, PID]
        warm, first, second, still = (host.run(script)[0].value for script in scripts)
        assert warm == still
        assert len({warm, first, second}) == 3
        assert host.runs == 4
        spare = psutil.Process(second)
    assert not psutil.wait_procs([spare], timeout=10)[1]


def test_a_loop_that_raised_while_traced_leaves_the_next_script_alone(host_of):
    loop = """
def program(tf):
    return tf.function(lambda: tf.map_fn(lambda x: 1 // 0, tf.ones(2)), autograph=False)()
"""
    recomputed = """
def program(tf):
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.recompute_grad(lambda a: a * a)(x)
    return tape.gradient(y, x)
"""
    [raised] = host_of("tf").run(Script(loop), [()])
    assert raised.types[0] == "ZeroDivisionError"
    assert value(host_of("tf"), recomputed) == 6


@pytest.mark.parametrize("name", ["reference", "tf"])
def test_every_kind_of_value_travels(host_of, name):
    source = """
def program(tf, x):
    v = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = tf.gather(v, [1, 1])
    return {"b": (None, 1, float("nan"), 2j, "é", b"\\xff"), "a": [tf.constant(x), v]}, tape.gradient(y, v), tape
"""  # noqa: E501
    assert show(value(host_of(name), source, np.array([0.5], bfloat16))) == (
        "({'b': (None, 1, nan, 2j, 'é', b'\\xff'), 'a': [bfloat16([0.5]), float32([1.0, 2.0])]},"
        " IndexedSlices(float32([1.0, 1.0]), indices=[1, 1]), <GradientTape>)"
    )


def test_notes_keep_tensors_but_not_variables(host_of):
    source = "def program(tf):\n    note('b', note('v', tf.Variable(2.0)) * 3.0)"
    [outcome] = host_of("reference").run(Script(source))
    assert outcome.notes == [("b", np.float32(6))]


def test_an_exception_comes_with_its_bases(host_of):
    outcomes = host_of("reference").run(Script("def program(tf):\n    {}['k']"))
    types = ("KeyError", "LookupError", "Exception", "BaseException")
    assert outcomes == [Raised(types, "'k'", "fault", "'k'")]


def test_a_script_that_does_not_parse_is_our_fault_and_no_outcome():
    with start("reference") as host, pytest.raises(RuntimeError, match="SyntaxError"):
        host.run(Script("def program(tf:"))


def test_needs_are_probed(host_of):
    present = ["math.sin", "GradientTape(persistent)", "Tensor.__pow__", "dtype:bfloat16"]
    absent = ["GradientTape(colour)", "Tensor.colour", "function", "math.colour"]
    assert host_of("reference").lacks(present + absent) == absent
    assert host_of("reference").lacks(["Tensor.__lt__", "Module.__lt__"]) == ["Module.__lt__"]


@pytest.mark.parametrize(
    ("attribute", "kind", "words"),
    [
        ("aborts", Crashed, "signal 6"),
        ("exits", Crashed, "exited with status"),
        ("hangs", TimedOut, "1"),
        ("eats", Crashed, "memory limit of 200 MB"),
    ],
)
def test_a_mishap_costs_only_its_own_input(attribute, kind, words):
    seconds = 1 if attribute == "hangs" else 60
    with start(f"tapecheck.tests.unruly:{attribute}", seconds=seconds, megabytes=200) as host:
        before, during, after = host.run(COS, [[np.float32(x)] for x in (0, 1, 0)])
    assert before == after == Returned("spared", [])
    assert isinstance(during, kind)
    assert words in str(during)


def test_a_crash_quotes_the_last_words_and_no_earlier_ones():
    say = "import os\ndef program(tf):\n    os.write(2, {!r})\n    {}"
    with start("reference") as host:
        host.run(Script(say.format(b"earlier", "pass")))
        time.sleep(0.2)
        outcomes = host.run(Script(say.format(b"farewell", "os._exit(3)")))
    assert outcomes == [Crashed("the process exited with status 3: farewell")]


def test_a_subject_with_threads_is_started_again_whole(tmp_path, monkeypatch):
    (tmp_path / "threaded.py").write_text(
        "import threading, time\n"
        "from tapecheck.tests.unruly import aborts as tf\n"
        "threading.Thread(target=time.sleep, args=(600,), daemon=True).start()\n"
    )
    monkeypatch.chdir(tmp_path)
    with start("threaded:tf") as host:
        crash, after = host.run(COS, [[np.float32(1)], [np.float32(0)]])
        first = host.run(PID)
        host.restart()
        assert host.run(PID) != first
    assert isinstance(crash, Crashed)
    assert after.value == "spared"


def test_what_a_subject_prints_cannot_reach_the_channel():
    with start("tapecheck.tests.unruly:chatters") as host:
        [outcome] = host.run(COS, [[np.float32(1)]])
    assert outcome.value == np.cos(np.float32(1))


def test_a_worker_that_has_grown_is_replaced(monkeypatch):
    monkeypatch.setattr(supervisor, "_RECYCLE_MEGABYTES", 50)
    monkeypatch.setattr(supervisor, "_SECONDS_BETWEEN_LOOKS", 1e-3)
    with start("reference") as host:
        first = host.run(PID)
        time.sleep(0.01)
        assert host.run(PID) == first
        value(host, "def program(tf):\n    tf.hoard = b'x' * 2**27")
        time.sleep(0.01)
        assert host.run(PID) != first


def test_a_tape_that_an_exception_leaves_on_records_no_later_script():
    leaves_on = "def program(tf):\n    tf.GradientTape().__enter__()\n    raise KeyError"
    counts = "def program(tf):\n    return len(tf.door.thread.recorders)"
    with start("reference") as host:
        assert isinstance(*host.run(Script(leaves_on)), Raised)
        assert value(host, counts) == 0


def test_temporary_files_go_with_the_worker_that_made_them():
    """AutoGraph writes one for each function that it converts, and leaves it to `atexit`."""
    litter = "import tempfile\ndef program(tf):\n    return tempfile.mkstemp()[1]"
    with start("reference") as host:
        first = Path(value(host, litter))
        assert first.exists()
        host.restart()
        second = Path(value(host, litter))
        assert (first.exists(), second.exists()) == (False, True)
    assert not second.parent.parent.exists()


def test_the_deadline_is_no_timeout():
    with start("tapecheck.tests.unruly:hangs") as host:
        host.deadline = time.monotonic() + 0.2
        with pytest.raises(OutOfTime):
            host.run(COS, [[np.float32(1)]])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nowhere:tf", "No module named 'nowhere'"),
        ("reftape:nothing", "has no attribute 'nothing'"),
        ("tf,python=/nowhere/python", "no such interpreter"),
        ("reference,device=gpu", "no device `gpu`; it has cpu"),
        ("jax,device=cpu:7", "no device `cpu:7`"),
        ("tf,device=cpu:7", "no device `cpu:7`"),
    ],
)
def test_a_subject_that_cannot_start_says_why(name, cause):
    with pytest.raises(UsageError, match=cause):
        start(name)


def test_the_host_needs_only_numpy(tmp_path, monkeypatch):
    venv.create(tmp_path / "bare env", symlinks=sys.platform != "win32")
    (tmp_path / "tape.py").write_text("import numpy as tf")
    [packages] = (tmp_path / "bare env").glob("lib/*/site-packages")
    for folder in np.__path__[0], f"{np.__path__[0]}.libs":
        (packages / folder.rpartition("/")[2]).symlink_to(folder)
    monkeypatch.chdir(tmp_path)
    with start("tape:tf,python=bare env") as host:
        assert value(host, "def program(tf):\n    return tf.cos(0.0)") == 1
        [outcome] = host.run(Script("def program(tf):\n    import msgspec"))
    assert outcome.types[0] == "ModuleNotFoundError"
    with pytest.raises(UsageError, match="tensorflow is not installed"):
        start("tf,python=bare env")


def test_a_blocked_subject_times_out_where_every_process_is_called_running(monkeypatch):
    monkeypatch.setattr(psutil, "LINUX", False)
    monkeypatch.setattr(psutil.Process, "status", lambda _: psutil.STATUS_RUNNING)
    with start("tapecheck.tests.unruly:hangs", seconds=0.5) as host:
        host.deadline = time.monotonic() + 30
        assert host.run(COS, [[np.float32(1)]]) == [TimedOut(0.5)]


TF_ELSEWHERE = "with tf.device('CPU:0'):\n        y = tf.sin(0.0)\n    "
JAX_ELSEWHERE = "with jax.default_device(jax.devices()[0]):\n        y = jnp.sin(0.0)\n    "


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        ("tf", TF_ELSEWHERE + "return y", "a result was computed on cpu:0, not cpu:1"),
        ("tf", TF_ELSEWHERE + "return y + 1.0", "Sin was computed on cpu:0, not cpu:1"),
        ("tf", "return tf.numpy_function(np.sin, [0.0], 'float64')", "numpy_function was"),
        ("tf", "return 0.0", "a result was computed on the host"),
        ("jax", JAX_ELSEWHERE + "return y", "a result was computed on cpu:0, not cpu:1"),
        ("jax", JAX_ELSEWHERE + "return y + 1.0", "moved between cpu:1 and another device"),
        ("jax", "return jax.pure_callback(np.sin, *[jnp.zeros(1)] * 2)", "pure_callback was"),
        ("jax", "return np.sin(0.0)", "a result was computed on the host"),
    ],
)
def test_work_that_leaves_the_device_is_not_judged(host_of, name, body, words):
    host = host_of(f"{name},device=cpu:1")
    [outcome] = host.run(Script(f"def program({name}):\n    {body}"))
    assert isinstance(outcome, Misplaced)
    assert words in repr(outcome)
    sine = {"tf": "tf.sin", "jax": "jnp.sin"}[name]
    assert value(host, f"def program({name}):\n    return {sine}(0.0)") == 0


def test_an_error_that_c_code_left_pending_is_given_without_its_wrapper(host_of):
    source = """def program(tf):
    try:
        raise TypeError("the real one")
    except TypeError:
        raise SystemError("<function f> returned a result with an exception set") from None
"""
    [outcome] = host_of("reference").run(Script(source))
    assert (outcome.types[0], outcome.message) == ("TypeError", "the real one")
