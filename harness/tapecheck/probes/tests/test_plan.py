"""What an op's survey spends its probes on."""

from tapecheck.ops.table import OPS
from tapecheck.probes.plan import survey

DTYPES = ["float64", "float32"]


def test_each_formula_of_an_elementwise_op_is_tried_at_extreme_points():
    extremes = [x for x in survey(OPS["nn.gelu"], DTYPES) if x.points == "range"]
    assert [x.call.args["approximate"] for x in extremes] == [False, True]


def test_a_compiler_is_asked_for_second_derivatives_at_extreme_points_before_those_of_other_calls():
    seconds = [x for x in survey(OPS["norm"], DTYPES, frugal=True) if x.way == "second"]
    assert [x.points for x in seconds[:3]] == ["listed", "range", "special"]


def test_a_linear_op_gets_fewer_points_than_one_that_selects():
    linear, selecting = (
        max(x.size for x in survey(OPS[name], DTYPES)) for name in ("transpose", "reduce_max")
    )
    assert 4 * linear < selecting
