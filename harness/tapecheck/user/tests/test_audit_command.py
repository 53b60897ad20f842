"""`tapecheck audit`, whatever the step does to its process, and the files that it writes."""

import json
import runpy
import subprocess
import sys

import numpy as np
import pytest

import tapecheck

pytest.importorskip("jax")

STEPS = """\
import argparse, ctypes, functools, os, sys, time
import jax, numpy as np

assert not argparse.ArgumentParser().parse_args()._get_kwargs()
os.chdir(os.environ.get("HOME", "/"))
scaled = jax.custom_vjp(lambda x: x)
scaled.defvjp(lambda x: (x, None), lambda _, g: (2 * g,))
W = np.float32([1, 2])
sound = functools.partial(lambda w: (w * w).sum(), W)
faulty = functools.partial(lambda w: scaled(w * w).sum(), W)  # <script>alert(1)</script>
step = functools.partial(jax.grad(lambda w: (w * w).sum()), W)
def half(w): return (w * w).mean()
def exits(): sys.exit(0)
def complains(): sys.exit("why")
def vanishes(): os._exit(0)
def crashes(): ctypes.string_at(0)
def hangs(): time.sleep(999)
def raises(): return 1 / 0
"""


@pytest.fixture
def audit(tmp_path):
    (tmp_path / "steps.py").write_text(STEPS)

    def run(step, *options):
        command = [sys.executable, "-m", "tapecheck", "audit", step, "--out", "out", *options]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_a_module_that_parses_its_arguments_and_changes_folder(audit, tmp_path):
    out = tmp_path / "out"
    done = audit("steps:faulty")
    assert (done.returncode, "FAILED" in done.stdout) == (1, True), done.stderr
    data, page = json.loads((out / "audit.json").read_text()), (out / "audit.html").read_text()
    (finding,) = data["findings"]
    assert (data["format"], data["ok"]) == (1, False)
    assert (finding["script"], finding["file"]) == ("audit-1.py", "steps.py")
    assert ("<script>" in page, "&lt;script&gt;" in page, page.count("<svg")) == (False, True, 2)
    assert audit("steps:sound").returncode == 0
    assert sorted(path.name for path in out.iterdir()) == ["audit.html", "audit.json"]
    (out / "audit.html").write_text("mine")
    assert "was not written by tapecheck" in audit("steps:sound").stderr
    assert (out / "audit.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("steps:exits", "sys.exit(0) was called, while running steps:exits, at "),
        ("steps:complains", "sys.exit('why') was called"),
        ("steps:vanishes", "exited with status 0 while running"),
        ("steps:crashes", "(Segmentation fault) while running steps:crashes, at "),
        ("steps:raises", "ZeroDivisionError: division by zero, at "),
        ("steps:gone", "has no `gone`"),
        ("broken:loss", "KeyError: 'path', while importing broken, at "),
        ("absent:loss", "No module named 'absent'"),
    ],
)
def test_no_verdict_is_status_2_with_the_cause(audit, tmp_path, step, words):
    (tmp_path / "broken.py").write_text("\n{}['path']")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "audit.json").write_text('{"tapecheck":"audit","ok":true}')
    done = audit(step)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr
    place = "broken.py:2" if "broken" in step else "steps.py:"
    assert place in done.stderr or " at " not in words
    assert not [*(tmp_path / "out").iterdir()]


@pytest.mark.slow
def test_a_hang(audit, tmp_path):
    (tmp_path / "stuck.py").write_text("import time\ntime.sleep(999)")
    done = audit("stuck:loss", "--time", "1s", "--timeout", "1s")
    assert (done.returncode, "hung for 2 s while importing stuck" in done.stderr) == (2, True)
    done = audit("steps:hangs", "--time", "1s", "--timeout", "9s")
    assert (done.returncode, "while running steps:hangs" in done.stderr) == (2, True)
    assert done.stderr.endswith("steps.py:17\n")


def test_a_step_is_named_as_module_and_function(audit):
    assert "module:function" in audit("steps").stderr


SECRET = np.float32([[0.123456, -0.654321, 0.777123], [0.918273, 0.546372, -0.192837]])


def saved(report, folder, **options):
    report.save(folder, **options)
    return {path.name: path.read_text() for path in folder.iterdir()}


def status_of(path):
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(path))
    return ended.value.code


def has_secret(text):
    return any(f"{abs(x):.6f}"[2:7] in text for x in SECRET.flat)


def test_saved_files_hold_no_path_and_no_data_unless_asked(tmp_path, monkeypatch):
    tf = pytest.importorskip("tensorflow")
    monkeypatch.chdir(tmp_path)
    w = tf.Variable(SECRET, name="w")

    @tf.custom_gradient
    def exp(x):
        y = tf.exp(x)
        return y, lambda g: 1.01 * g * y

    def refuse(g):
        raise ValueError(f"{SECRET[0]} in /home/ann/data/batch.npy")

    raising = tf.custom_gradient(lambda x: (x * 1, refuse))
    for number, loss in enumerate([exp, raising, lambda x: tf.abs(x - SECRET[0, 0]) ** 0.5]):
        report = tapecheck.audit(lambda loss=loss: tf.reduce_sum(loss(w * 1)))
        text = "".join(saved(report, tmp_path / str(number)).values())
        assert not report.ok
        assert not has_secret(text)
        assert ("/home/ann" in text, __file__ in text) == (False, False)
        assert ".../test_audit_command.py" in text
    assert "raises ValueError" in (tmp_path / "1" / "audit.json").read_text()
    assert status_of(tmp_path / "0" / "audit-1.py") == 1
    mended = (tmp_path / "0" / "audit-1.py").read_text().replace("np.array(1.01,", "np.array(1.0,")
    (tmp_path / "mended.py").write_text(mended)
    assert status_of(tmp_path / "mended.py") == 0
    whole = saved(tapecheck.audit(lambda: exp(w * 1)), tmp_path / "whole", data=True)
    assert has_secret(whole["audit-1.py"])


def test_a_fault_that_needs_the_users_values_gets_no_script_unasked(tmp_path):
    tf = pytest.importorskip("tensorflow")
    op = tf.custom_gradient(lambda x: (x * 1, lambda g: tf.where(x == 0.123456, 0.0, g)))
    report = tapecheck.audit(op, tf.constant(SECRET))
    files = saved(report, tmp_path)
    assert sorted(files) == ["audit.html", "audit.json"]
    assert "--data" in files["audit.html"]
    assert has_secret(report.findings[0].script)


def test_an_escape_in_a_name_does_not_reach_the_terminal():
    report = tapecheck.audit(lambda p: p["a"].sum(), {"a": SECRET, "\x1b[2J": SECRET})
    assert "[2J" in str(report)
    assert "\x1b" not in str(report)


def test_a_step_against_another_loss(audit):
    done = audit("steps:step", "--against", "steps:half")
    assert (done.returncode, "2 times as large" in " ".join(done.stdout.split())) == (1, True), done
