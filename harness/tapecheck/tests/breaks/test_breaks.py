"""`check` is red on a broken op. `benchmarks/breaks.py` tries every op."""

import json
import random
import subprocess
import sys

import pytest

from tapecheck.tests.breaks import planting
from tapecheck.tests.breaks.judging import BreakableHost, breakable_ops, changes_nothing, red_check

SAMPLE = [
    (op, how) for how in planting.BREAKS for op in random.Random(how).sample(breakable_ops(), 3)
]


@pytest.fixture(scope="module")
def host():
    with BreakableHost() as host:
        yield host


@pytest.mark.parametrize(("op", "how"), SAMPLE)
def test_a_break_is_caught_unless_it_changes_nothing(op, how, host):
    assert red_check(host, op, how) or changes_nothing(host, op, how)


def test_scaling_changes_nothing_only_in_a_gradient_of_zero(host):
    assert red_check(host, "math.ceil", "scaled-gradient") is None
    assert changes_nothing(host, "math.ceil", "scaled-gradient")
    assert not changes_nothing(host, "math.ceil", "scaled-value")
    assert not changes_nothing(host, "sin", "scaled-gradient")


@pytest.mark.parametrize(
    ("command", "how"),
    [
        ("check --ops erf,erfc", "nan-value"),
        ("fuzz --only probes --ops erf --examples 8 --seed 0", "scaled-value"),
    ],
)
@pytest.mark.slow
def test_the_command_fails_and_names_the_value(command, how, tmp_path):
    (tmp_path / "broken.py").write_text(
        f"import tensorflow as tf\nfrom {planting.__name__} import plant\n"
        f"plant(tf, 'math.erf', {how!r})\n"
    )
    arguments = [*command.split(), "-s", "broken:tf", "-n", "1", "--out", "out"]
    done = subprocess.run(
        [sys.executable, "-m", "tapecheck", *arguments], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 1, done
    findings = json.loads((tmp_path / "out" / "results.json").read_text())["findings"]
    failing = [finding for finding in findings if finding["status"] == "fail"]
    assert "math.erf/value" in {finding["cause"] for finding in failing}
    assert {finding["op"] for finding in failing} == {"math.erf"}
