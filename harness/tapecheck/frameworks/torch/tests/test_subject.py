"""PyTorch as a subject of `check` and `fuzz`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tapecheck.frameworks.torch.errors import TorchErrors
from tapecheck.ops.tests.test_drawn_calls import ROWS, assert_drawn_calls_run

pytest.importorskip("torch")

STEP = """
import torch

model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.LayerNorm(8))


def loss():
    return torch.special.airy_ai(torch.ones(1)) * model(torch.ones(3, 4)).sin().flip(0).sum()
"""


def tapecheck(*words, cwd, **variables):
    command = [sys.executable, "-m", "tapecheck", *words]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )


@pytest.fixture
def stand_in(tmp_path):
    """The name of a subject whose process starts the stand-in first."""
    module = Path(__file__).with_name("stand_in.py")
    start = (
        f"import runpy, sys; runpy.run_path({str(module)!r})['install'](); del sys.argv[0];"
        " runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    python = tmp_path / "stand-in"
    python.write_text(f'#!/bin/sh\nOMP_NUM_THREADS=1 exec {sys.executable} -c "{start}" "$@"\n')
    python.chmod(0o755)
    return f"torch,device=cpu:1,python={python}"


def test_the_rules_and_the_known_defects_are_as_shipped(tmp_path):
    families = "watch,none,int,target,persist,nest,jac,custom,flow,kink"
    done = tapecheck("check", "-s", "torch", "--family", families, "-n", "1", cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    results = json.loads((tmp_path / "tapecheck-out/results.json").read_text())
    assert results["subjects"][0]["counts"]["pass"] > 100


def test_the_drawn_calls_of_its_own_rows_run(host_of):
    assert_drawn_calls_run([op for op in ROWS if op.home == "torch"], [host_of("torch")])


def test_fuzz_finds_a_defect_unaided_and_its_script_stands_alone(tmp_path):
    scope = ("--ops", "ldexp", "--only", "probes", "--examples", "60", "--seed", "1", "-n", "1")
    done = tapecheck("fuzz", "-s", "torch", "--no-known", *scope, "--out", ".", cwd=tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    worst = json.loads((tmp_path / "results.json").read_text())["findings"][0]
    assert worst["defect"] == "torch-ldexp-negative-integers"
    again = subprocess.run([sys.executable, tmp_path / worst["script"]], capture_output=True)
    assert b"AssertionError" in again.stderr


def test_a_step_is_gated_on_a_device_that_errs_as_it_may_and_no_more(tmp_path, stand_in):
    (tmp_path / "train.py").write_text(STEP)
    assert tapecheck("audit", "train:loss", "--out", "audit", cwd=tmp_path).returncode == 0
    words = ("check", "--for", "audit/audit.json", "-s", stand_in, "-n", "1")
    done = tapecheck(*words, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    done = tapecheck(*words, "--only", "probes", cwd=tmp_path, STAND_IN_FAULT="tanh_backward")
    assert (done.returncode, "tanh" in done.stdout) == (1, True)


def test_compiling_without_a_compiler_is_a_clear_error(tmp_path):
    words = ("check", "-s", "torch,mode=compile", "--ops", "sin", "-n", "1")
    done = tapecheck(*words, cwd=tmp_path, CXX="no-such-compiler")
    assert (done.returncode, "needs a C++ compiler" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("types", "message", "kind"),
    [
        (("RuntimeError",), "CUDA error: an illegal memory access was encountered", "device"),
        (("RuntimeError",), "\"lu_cpu\" not implemented for 'Half'", "refusal"),
        (("RuntimeError",), "mat1 and mat2 shapes cannot be multiplied", "rejection"),
        (("RuntimeError",), "false INTERNAL ASSERT FAILED", "fault"),
        (("InductorError", "RuntimeError"), "LoweringException: KeyError", "fault"),
    ],
)
def test_its_exceptions_are_read_by_their_words(types, message, kind):
    assert TorchErrors().kind(types, message) == kind
