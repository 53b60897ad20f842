"""`check --for`, and `check --shard` with `report`."""

import json
import os
import subprocess
import sys

import pytest

from tapecheck.core.errors import UsageError
from tapecheck.core.usage import Usage, UsedOp, read_usage
from tapecheck.run.for_step import bearing_on, scope_for, subjects_for
from tapecheck.run.output import read_results
from tapecheck.run.parts import joined, part_of
from tapecheck.run.suite import shipped_checks

DOUBLES = "tapecheck.tests.unruly:doubles"
STEP = """
import jax.numpy as jnp
from functools import partial

def of(w, x):
    return jnp.mean(jnp.cos(x @ w)) + jnp.sum(jnp.linalg.eigvals(w).real)

loss = partial(of, jnp.array([[1.0, 0.5], [0.25, 2.0]]), jnp.ones((5, 2)))
"""


def tapecheck(*words, cwd):
    command = [sys.executable, "-m", "tapecheck", *words]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")


def test_a_step_is_recorded_and_its_ops_are_checked_on_any_subject(tmp_path):
    (tmp_path / "train.py").write_text(STEP)
    done = tapecheck(
        "check", "--for", "train:loss", "-s", DOUBLES, "--only", "probes", cwd=tmp_path
    )
    assert done.returncode == 1, done.stdout + done.stderr
    assert "FAIL probes/cos/" in done.stdout
    assert f"covered by no check on {DOUBLES}: eig" in done.stdout
    assert "no subject has mode=jit" in done.stdout
    results = read_results(tmp_path / "tapecheck-out")
    assert {"cos", "matmul"} <= {check.op for check in results.checks} <= results.usage.rows
    assert ("cos", (5, 2)) in scope_for(results.usage).shapes


def test_only_what_the_step_does_is_chosen():
    ops = UsedOp("Tanh", ("tanh",), ("float32",)), UsedOp("Exp", ("exp",), ("float32",), (), True)
    usage = Usage("tf", ("xla",), ("recompute_grad",), ops)
    chosen = bearing_on(usage, shipped_checks())
    probes = [check.content for check in chosen if check.kind == "probes"]
    assert {x.way for x in probes if x.op == "tanh"} == {"gradient"}
    assert {x.op for x in probes} == {"tanh", "exp"}
    networks = {check.id for check in chosen if check.id.startswith("networks/tf")}
    assert networks == {"networks/tf/xla", "networks/tf/recompute_grad"}
    assert "watch/watched_constant" in {check.id for check in chosen}
    assert subjects_for(usage) == ["tf,mode=xla"]


def test_a_step_in_half_precision_gets_the_plainest_probe_of_its_ops():
    usage = Usage("torch", (), (), (UsedOp("silu", ("nn.silu",), ("bfloat16",)),))
    assert "probes/nn.silu/plain" in {check.id for check in bearing_on(usage, shipped_checks())}


@pytest.mark.parametrize(
    ("data", "why"),
    [
        ({"tapecheck": "audit", "format": 1}, "audit the step again"),
        ({"format": 1}, "not an audit"),
    ],
)
def test_a_file_that_lists_no_ops_is_refused(tmp_path, data, why):
    (tmp_path / "audit.json").write_text(json.dumps(data))
    with pytest.raises(UsageError, match=why):
        read_usage(tmp_path)


def test_shards_joined_are_one_run_and_none_may_be_missing(tmp_path):
    words = ("check", "-s", DOUBLES, "--ops", "cos,sin,exp", "-n", "1", "--out")
    # A folder's name need not be UTF-8.
    names = [os.fsdecode(b"caf\xe9" if sys.platform == "linux" else b"a"), "second"]
    for k, name in enumerate(names, 1):
        assert "Traceback" not in tapecheck(*words, name, "--shard", f"{k}/2", cwd=tmp_path).stderr
    assert tapecheck(*words, "whole", cwd=tmp_path).returncode == 1
    assert tapecheck("report", *names, "--out", "joined", cwd=tmp_path).returncode == 1
    whole, together = (read_results(tmp_path / name) for name in ("whole", "joined"))
    assert together.checks == sorted(whole.checks, key=lambda check: check.case)
    assert (together.subjects, together.ops, together.work) == (
        whole.subjects,
        whole.ops,
        whole.work,
    )
    assert together.findings == whole.findings
    with pytest.raises(UsageError, match="shard 1/2 is missing"):
        joined([read_results(tmp_path / "second")] * 2)


@pytest.mark.parametrize("text", ["0/4", "5/4", "2", "1/0", "a/b"])
def test_a_shard_is_named_by_its_number_and_their_count(text):
    with pytest.raises(UsageError, match="as 2/4"):
        part_of(text, [])
