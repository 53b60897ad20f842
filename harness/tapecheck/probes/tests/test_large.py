"""Long sums in half precision."""

import pytest

from tapecheck.ops.table import OPS
from tapecheck.probes.data import Probe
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


@pytest.mark.parametrize("op", ["reduce_max", "nn.softmax"])
def test_an_op_that_selects_or_curves_has_no_large_probe_in_half_precision(op):
    with pytest.raises(ValueError, match="float64 or float32"):
        large(op, "bfloat16")
