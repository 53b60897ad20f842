"""Probes as stored data, and the table that they choose from."""

import ast

import msgspec
import pytest

from tapecheck.core.errors import UsageError
from tapecheck.frameworks import parse_subject
from tapecheck.ops.table import OPS, resolve
from tapecheck.probes.data import Probe
from tapecheck.probes.plan import sample
from tapecheck.probes.printer import applies, script_for
from tapecheck.probes.traits import input_class
from tapecheck.probes.values import freeze, plain


@pytest.mark.parametrize("name", [name for name, op in OPS.items() if op.exact and not op.home])
def test_a_sample_survives_json_and_prints(name):
    probes = sample(name, 3, 0)
    assert len(set(probes)) == 3
    assert msgspec.json.decode(msgspec.json.encode(probes), type=list[Probe]) == probes
    ast.parse(script_for(probes[0], "second", parse_subject("tf,mode=xla")).source)
    assert input_class(probes[0]) == "", "the plain operands are not plain"


def test_each_row_prints_for_a_subject_that_it_applies_to():
    subjects = list(map(parse_subject, ["tf", "jax", "keras,backend=jax", "torch"]))
    for op in OPS.values():
        subject = next(subject for subject in subjects if applies(op, subject))
        for call in op.calls[-1:]:
            operands = freeze(op, op.dtypes[0], plain(op, call, op.dtypes[0]))
            way = "forward" if "gradient" in op.ruled_out else "gradient"
            probe = Probe(op.name, call.key, op.dtypes[0], way, op.names, operands)
            ast.parse(script_for(probe, way, subject).source)


def test_a_script_lists_the_methods_and_keywords_that_only_its_derivative_uses():
    (probe,) = sample("sin", 1, 0)
    assert script_for(probe, None, parse_subject("tf")).needs == {
        "sin",
        "constant",
        f"dtype:{probe.dtype}",
    }
    assert script_for(probe, "forward_over_reverse", parse_subject("tf")).needs >= {
        "GradientTape.watch",
        "GradientTape.gradient(output_gradients)",
        "autodiff.ForwardAccumulator.jvp",
    }


def test_a_sample_depends_on_its_seed_alone():
    assert sample("matmul", 7, 1) == sample("matmul", 7, 1) != sample("matmul", 7, 2)


@pytest.mark.parametrize(
    "change",
    [
        {"op": "print(1)"},
        {"call": "[], k=print(1)"},
        {"dtype": "print(1)"},
        {"way": "print(1)"},
        {"sources": ["print(1)"]},
        {"sources": []},
        {"operands": []},
        {"operands": [["float64", [], [1.0, 2.0]]]},
        {"operands": [["float32", [], [1.0]]]},
    ],
)
def test_a_stored_probe_can_only_choose_from_the_table(change):
    stored = msgspec.to_builtins(sample("sin", 1, 0)[0]) | change
    with pytest.raises(msgspec.ValidationError):
        msgspec.json.decode(msgspec.json.encode(stored), type=Probe)


def test_ops_are_found_by_their_last_part():
    assert resolve("xlogy") is resolve("tf.math.xlogy") is OPS["math.xlogy"]
    assert resolve("math.sin") is OPS["sin"]
    assert resolve("math.sigmoid") is OPS["nn.sigmoid"]
    with pytest.raises(UsageError, match=r"did you mean `math\.cumprod`"):
        resolve("cumprd")
