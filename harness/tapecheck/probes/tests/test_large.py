"""Long sums in half precision."""

import random

import numpy as np
import pytest

from tapecheck.ops.row import call
from tapecheck.ops.table import OPS
from tapecheck.probes.data import Probe
from tapecheck.probes.plan import survey
from tapecheck.probes.tests.test_search import settled
from tapecheck.probes.trial import try_probe
from tapecheck.subject.reproducer import reproduces


def large(op, dtype):
    return Probe(op, OPS[op].large[0].key, dtype, "gradient", OPS[op].names, (), 1)


@pytest.mark.parametrize(
    ("subject", "op"), [("tf", "nn.bias_add"), ("tf", "gather"), ("jax", "gather")]
)
def test_a_sum_that_stalls_in_bfloat16_is_wrong(subject, op, host_of):
    host = host_of(subject)
    failure = try_probe(large(op, "bfloat16"), host).failure
    assert failure.kind == "wrong"
    assert len(failure.summary) < 500
    assert reproduces(failure, host, fresh=False)
    assert try_probe(large(op, "float32"), host).status == "pass"


@pytest.mark.parametrize("subject", ["tf", "jax"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_as_long_a_sum_passes_if_it_is_kept_wider(subject, dtype, host_of):
    assert try_probe(large("add", dtype), host_of(subject)).status == "pass"


@pytest.mark.parametrize("op", ["reduce_max", "math.reduce_prod"])
def test_an_op_that_selects_or_multiplies_has_no_large_probe_in_half_precision(op):
    with pytest.raises(ValueError, match="float64 or float32"):
        large(op, "bfloat16")


def test_the_survey_draws_a_mean_of_more_entries_than_float16_can_count(host_of):
    batches = [x for x in survey(OPS["reduce_mean"], ["float16"]) if x.new_call == "long"]
    probes = [probe for batch in batches for probe in batch.probes(random.Random(1))]
    failures = [failure for x in probes if (failure := try_probe(x, host_of("tf")).failure)]
    assert {failure.cause.partition("/half/")[2] for failure in failures} == {"large"}


def long(op, dtype, *shapes, exponent, **args):
    [made] = call(*shapes, **args)
    return Probe(op, made.key, dtype, "gradient", OPS[op].names, (), 1, exponent)


@pytest.mark.parametrize(("entries", "status"), [(65280, "pass"), (65536, "fail")])
def test_a_mean_in_float16_fails_from_the_size_that_overflows(entries, status, host_of):
    check = long("reduce_mean", "float16", (entries,), exponent=10)
    assert try_probe(check, host_of("tf")).status == status


def test_a_drawn_call_gives_way_to_a_stored_one_that_fails_alike(host_of):
    check = long("gather", "bfloat16", (40, 2), exponent=0, indices=np.zeros(3000, "int32"))
    assert settled(check, host_of("tf")) == "gather/wrong/gradient/half/indices.large"


@pytest.mark.parametrize(("repeats", "status"), [(30, "pass"), (3000, "fail")])
def test_a_layer_under_a_mixed_policy_is_held_to_float32(repeats, status, host_of):
    host, ids = host_of("keras,backend=jax"), np.zeros((1, repeats), "int32")
    sizes = {"input_dim": 2, "output_dim": 1}
    check = long("keras.layers.Embedding", "bfloat16", (70,), exponent=0, **sizes, ids=ids)
    verdict = try_probe(check, host)
    assert verdict.status == status
    assert status == "pass" or reproduces(verdict.failure, host, fresh=False)
