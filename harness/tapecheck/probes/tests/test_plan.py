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


def test_a_compiler_gets_the_gradient_for_each_source_alone_before_its_second_derivative():
    alone = [x for x in survey(OPS["math.xlogy"], DTYPES, frugal=True) if x.sources == ("y",)]
    assert [x.way for x in alone] == ["gradient", "second"]


def test_a_row_without_a_definition_gets_drawn_calls_before_more_points():
    assert survey(OPS["jax.lax.scatter_max"], DTYPES, frugal=True)[1].new_call == "small"


def test_half_precision_is_tried_at_its_whole_range_and_in_every_call():
    op = OPS["image.resize"]
    halves = [x for x in survey(op, op.dtypes) if x.dtype == "float16"]
    assert halves[0].points == "range"
    assert {x.call for x in halves} == set(op.calls)


def test_an_op_that_moves_entries_gets_its_calls_before_more_points():
    def second_batch(name):
        return survey(OPS[name], OPS[name].dtypes, frugal=True)[1]

    assert second_batch("gather").call in OPS["gather"].large
    assert second_batch("math.erf").points == "range"


def test_a_matrix_op_is_first_tried_at_its_special_matrices():
    first, second, *_ = survey(OPS["linalg.lu"], DTYPES, frugal=True)
    assert (first.points, second.points) == ("listed", "conditioned")
