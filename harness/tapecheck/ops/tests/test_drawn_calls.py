"""Drawn calls are valid, know their results' shapes, and can be stored as text."""

import random

import numpy as np
import pytest

from tapecheck.ops.table import OPS, resolve, sampled
from tapecheck.probes.batch import Batch
from tapecheck.probes.calls import example, small_calls
from tapecheck.probes.plan import survey
from tapecheck.probes.printer import applies, inputs_for, script_for
from tapecheck.probes.referee.value import judge_value
from tapecheck.probes.trial import try_probe

ROWS = [op for op in OPS.values() if op.rule and not op.elementwise]


def test_a_drawn_call_runs_and_gives_what_its_rule_and_definition_say(host_of):
    hosts = [host_of("tf"), host_of("keras,backend=tensorflow"), host_of("jax,mode=jit")]
    assert_drawn_calls_run([op for op in ROWS if op.home != "torch"], hosts)


def assert_drawn_calls_run(rows, hosts):
    assert rows
    for op in rows:
        host, rng = next(x for x in hosts if applies(op, x.subject)), random.Random(op.name)
        call = example(small_calls(op), rng)
        (probe,) = Batch(op, call, op.dtypes[0], "gradient", op.names, "drawn", 0).probes(rng)
        (outcome,) = host.run(script_for(probe, None, host.subject), [inputs_for(probe, None)])
        [outputs] = outcome.value
        assert tuple(y.shape for y in outputs) == call.results, (op.name, call)
        assert op.exact is None or judge_value(probe, outputs) is None, (op.name, call)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("nn.conv2d", (8, 32, 32, 16)),
        ("nn.avg_pool2d", (8, 32, 32, 16)),
        *((name, (64, 512)) for name in ("matmul", "gather", "reshape", "strided_slice")),
    ],
)
def test_a_rule_takes_the_shapes_of_a_model(name, shape):
    op = OPS[name]
    call = example(op.calls_on(shape), random.Random(0))
    assert call.shapes[0] == shape
    assert call.results == (op.exact(*map(np.ones, call.shapes), **call.args).shape,)
    assert op.call_named(call.key) == call


def test_the_surveys_drawn_windows_find_the_average_that_miscounts_its_padding(host_of):
    rng = random.Random(0)
    batches = [x for x in survey(OPS["nn.avg_pool2d"], ["float64"]) if x.new_call]
    verdicts = [try_probe(*batch.probes(rng), host_of("tf")) for batch in batches]
    assert {x.failure.cause for x in verdicts if x.failure} == {
        "nn.avg_pool2d/wrong/gradient/drawn-call"
    }


def test_a_longer_run_takes_more_of_the_minor_rows_and_all_of_the_others():
    short, long = (set(sampled(lambda _: True, seconds, 1)) for seconds in (0, 400))
    assert short == {name for name, op in OPS.items() if not op.is_minor}
    assert len(long - short) == 10
    assert long != set(sampled(lambda _: True, 400, 2))
    assert resolve("cholesky") is OPS["linalg.cholesky"]


def test_a_row_has_no_calls_on_a_shape_that_it_does_not_take():
    assert OPS["nn.conv2d"].calls_on((64, 512)).is_empty
    assert OPS["linalg.det"].calls_on((2, 2)).is_empty


@pytest.mark.parametrize(
    "key",
    [
        "[2], axis=print(1)",
        "[2], axis=tf.int64",
        "[2], axis='print(1)'",
        "[2], axis=os.system([1], 'int32')",
        "[2], **{'axis': 0}",
        "[2]) + print(1",
        "[2], [2]",
        "[-2], axis=0",
        "",
    ],
)
def test_the_key_of_a_call_holds_nothing_but_data(key):
    with pytest.raises(ValueError, match=r"is not a call|has no call"):
        OPS["reduce_sum"].call_named(key)
