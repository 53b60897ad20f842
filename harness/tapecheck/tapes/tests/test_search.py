"""The tape search catches, explains and shrinks faults, and leaves sound subjects alone."""

import numpy as np
import pytest

from tapecheck.core.arrays import Frozen
from tapecheck.core.budget import Scope, SearchBudget
from tapecheck.core.defects import defect_of
from tapecheck.core.exceptions import Errors
from tapecheck.frameworks import parse_subject
from tapecheck.judge.bound.result import BoundMismatch, BoundResult
from tapecheck.subject.reproducer import reproduces
from tapecheck.subject.supervisor import Host, Limits
from tapecheck.tapes.causes import blame
from tapecheck.tapes.generator.strategies import sample
from tapecheck.tapes.program import syntax as s
from tapecheck.tapes.program.features import ops_of
from tapecheck.tapes.program.reference_run import run_on_reference
from tapecheck.tapes.program.syntax import TapeCheck
from tapecheck.tapes.program.validation import InvalidProgram
from tapecheck.tapes.runs import Attempt, printed
from tapecheck.tapes.search import explore
from tapecheck.tapes.shrinking import lines_of, shrink
from tapecheck.tapes.trial import try_tape


class UntilFound(SearchBudget):
    @property
    def spent(self):
        return any(failure.kind != "convention" for _, failure in self.found) or super().spent


@pytest.mark.parametrize(
    ("subject", "ops", "cause"),
    [
        ("faulty_tapes:tuple_of_sources_gives_a_list", (), "tape/gradient/structure"),
        ("faulty_tapes:tanh_is_off_by_a_thousandth", ("tanh", "add"), "tape/tanh/gradient/value"),
        (
            "faulty_tapes:complex_square_is_not_conjugated",
            ("square",),
            "tape/square/gradient/value",
        ),
        ("faulty_tapes:used_tape_answers_none", (), "tape/gradient-when-spent/value"),
        (
            "faulty_tapes:custom_gradient_has_no_second_derivative",
            ("custom_gradient",),
            "tape/custom_gradient/gradient-of-gradient/value",
        ),
        ("unruly:aborts", ("cos", "add"), "/crash"),
    ],
)
def test_a_fault_is_caught_and_shrunk(subject, ops, cause):
    budget = UntilFound(seconds=600, grace=600, programs=400)
    with Host(parse_subject(f"tapecheck.tests.{subject}")) as host:
        explore(host, 0, Scope(ops=frozenset(ops)), budget)
        witness, failure = budget.found[-1]
        assert failure.cause.endswith(cause)
        assert lines_of(failure.reproducer.source) <= 12
        assert try_tape(witness, host).failure.cause == failure.cause
        assert reproduces(failure, host)
    recorded = {cell.cause for cell in budget.tally.checks} - {None}
    assert recorded == {failure.cause for _, failure in budget.found}


def test_the_reference_raises_no_alarm(host_of):
    budget = SearchBudget(seconds=600, grace=60, programs=60)
    explore(host_of("reference"), 0, Scope(), budget)
    assert budget.found == []
    assert budget.tally.programs == 60


def test_an_empty_scope_draws_nothing(host_of):
    budget = SearchBudget(seconds=600, grace=60)
    explore(host_of("reference"), 0, Scope(ops=frozenset({"linalg.svd"})), budget)
    assert budget.tally.programs == 0


@pytest.mark.parametrize("subject", ["tf", "tf,mode=function", "jax"])
@pytest.mark.parametrize(("count", "dtypes"), [(5, []), (8, ["complex64"])])
def test_sampled_programs_pass_or_show_a_known_defect(host_of, subject, count, dtypes):
    verdicts = [try_tape(check, host_of(subject)) for check in sample(count, 0, dtypes)]
    causes = [verdict.failure.cause for verdict in verdicts if verdict.failure]
    assert [cause for cause in causes if not defect_of(subject.split(",")[0], cause)] == []
    assert sum(verdict.status == "pass" for verdict in verdicts) > count / 2


def times(out, a, b):
    return s.Apply(out, s.Expression("{0} * {1}", (a, b)))


def check_of(leaves, *statements):
    kinds = tuple(s.Leaf(name, "variable" if name[0] == "v" else "constant") for name in leaves)
    inputs = tuple(Frozen.of(np.float64(value)) for value in leaves.values())
    return TapeCheck(s.Program(kinds, statements), inputs)


NESTED_FORWARD = check_of(
    {"x0": 1, "x1": 1, "x2": 1},
    *(s.NewAccumulator("t0", "x0", "x1"), s.Enter("t0")),
    *(s.NewAccumulator("t1", "x0", "x2"), s.Enter("t1")),
    s.Apply("a0", s.Expression("tf.sin({0})", ("x0",))),
    *(times("a1", "a0", "a0"), times("a2", "a1", "a0")),
    *(s.Exit("t1"), s.Jvp("g0", "t1", "a2", "zero"), s.Exit("t0"), s.Jvp("g1", "t0", "g0")),
)
JACOBIAN_UNDER_COND = check_of(
    {"x0": 1},
    *(s.NewTape("t0"), s.Enter("t0"), s.Watch("t0", "x0")),
    *(s.NewTape("t1"), s.Enter("t1"), s.Watch("t1", "x0")),
    s.Branch(
        "a0", "x0", times("a0", "x0", "x0").expression, s.Expression("{0} ** 3", ("x0",)), True
    ),
    *(s.Exit("t1"), s.Gradient("g0", "t1", "a0", "x0")),
    *(s.Exit("t0"), s.Jacobian("g1", "t0", "g0", "x0")),
)
ONE_TRACE_TWICE = check_of(
    {"v0": 2, "v1": 3},
    s.Role("v2", ("v0", "v1")),
    *(s.NewTape("t0"), s.Enter("t0"), times("a0", "v0", "v1"), s.Exit("t0")),
    s.Gradient("g1", "t0", "a0", "v2"),
)


@pytest.mark.parametrize(
    ("check", "right", "subject", "cause"),
    [
        (NESTED_FORWARD, -0.313583, "tf", "tape/jvp-of-jvp/value"),
        (JACOBIAN_UNDER_COND, 2, "tf,mode=function", "tape/cond/raises-ValueError/encountered"),
        (ONE_TRACE_TWICE, 3, "tf,mode=function", "tape/reused-trace/argument-also-captured/value"),
    ],
)
def test_defects_of_the_machinery_have_their_own_causes(host_of, check, right, subject, cause):
    assert run_on_reference(check).answers["g1"][0] == pytest.approx(right, abs=1e-6)
    assert try_tape(check, host_of("reference")).status == "pass"
    host = host_of(subject)
    if not host.about.version.startswith("2.22."):
        pytest.skip("these are defects of TensorFlow 2.22")
    assert try_tape(check, host).failure.cause.startswith(cause)


RAISES = BoundMismatch(kind="raises", what="exception", expected="a result", observed="raises")
SPOILT_BY_A_SQUARE = """
import reftape
from tapecheck.tests.faulty_tapes.planting import Wrapper

squares = []

def square(x):
    squares.append(x)
    return reftape.square(x)

tf = Wrapper(reftape, square=square, sin=lambda x: reftape.sin(x) * (2.0 if squares else 1.0))
"""


def test_shrinking_keeps_what_spoils_the_process(tmp_path, monkeypatch):
    (tmp_path / "spoilt.py").write_text(SPOILT_BY_A_SQUARE)
    monkeypatch.chdir(tmp_path)
    ops = enumerate(("cos", "square", "tanh", "sin"))
    steps = [s.Apply(f"a{k}", s.Expression(f"tf.{op}({{0}})", ("x0",))) for k, op in ops]
    with Host(parse_subject("spoilt:tf")) as host:
        failed = printed(check_of({"x0": 1}, *steps, s.Show("a3")), host)
        witness, _ = shrink(failed, failed.attempt(), SearchBudget(seconds=60, grace=0))
    assert ops_of(witness.run.check) == {"square", "sin"}


def test_a_program_that_hangs_is_not_waited_for_on_each_of_its_inputs():
    """Or the run's time could end before the first hang was reported."""
    cosine = s.Apply("a0", s.Expression("tf.cos({0})", ("x0",)))
    with Host(parse_subject("tapecheck.tests.unruly:hangs"), Limits(0.2)) as host:
        program = printed(check_of({"x0": 1}, cosine, s.Show("a0")), host)
        attempts = program.attempts([program.run.inputs] * 8)
    assert [attempt.symptom for attempt in attempts] == ["timeout"]


WRONG_CLASS = """
import reftape
from tapecheck.tests.faulty_tapes.planting import Wrapper

class Tape(reftape.GradientTape):
    def gradient(self, *arguments):
        if self.recording is None:
            raise KeyError("The tape is used up.")
        return super().gradient(*arguments)

tf = Wrapper(reftape, GradientTape=Tape)
"""


def test_an_illegal_call_must_raise_its_own_class(tmp_path, monkeypatch, host_of):
    (tmp_path / "keyed.py").write_text(WRONG_CLASS)
    monkeypatch.chdir(tmp_path)
    check = check_of({"x0": 1}, s.NewTape("t0"), s.Refused("g0", "gradient-when-spent", "t0", "x0"))
    with Host(parse_subject("keyed:tf")) as host:
        failure = try_tape(check, host).failure
        assert (failure.kind, failure.rule) == ("raises", "PERSIST-01")
        assert "raises KeyError" in failure.summary
        assert reproduces(failure, host)
    assert not reproduces(failure, host_of("reference"))


def test_a_stored_program_is_judged_alike_whatever_ran_before(host_of):
    """This product of two tensors, if traced first, would cure `NESTED_FORWARD`."""
    host = host_of("tf")
    statements = list(NESTED_FORWARD.program.statements)
    statements[5] = times("a1", "a0", "x0")
    cure = check_of({"x0": 1, "x1": 1, "x2": 1}, *statements)
    alone = try_tape(NESTED_FORWARD, host).status
    assert printed(cure, host).attempt().symptom is None
    assert try_tape(NESTED_FORWARD, host).status == alone


def test_an_exception_that_is_no_news_costs_no_experiments(host_of, monkeypatch):
    failed = printed(JACOBIAN_UNDER_COND, host_of("tf,mode=function"))
    attempt = Attempt(
        Errors().read(("ValueError",), "Some words."), BoundResult(status="fail", mismatch=RAISES)
    )
    monkeypatch.setattr(failed.host, "run", None)
    blamed = blame(failed, attempt, lambda cause: cause != "tape/cond/raises-ValueError/some-words")
    assert blamed.within == ("cond",)


def test_an_exception_of_nested_accumulators_hides_no_other(host_of):
    attempt = Attempt(
        Errors().read(("IndexError",), "Some words."), BoundResult(status="fail", mismatch=RAISES)
    )
    programs = (printed(check, host_of("tf")) for check in (NESTED_FORWARD, JACOBIAN_UNDER_COND))
    places = [blame(failed, attempt, lambda _: False).within for failed in programs]
    assert places == [("nested-jvp",), ()]


def test_a_trace_is_not_blamed_for_folding_zeros_like_into_a_constant(host_of):
    check = check_of(
        {"v0": 2},
        *(s.NewTape("t0"), s.Enter("t0")),
        s.Apply("a0", s.Expression("tf.zeros_like({0})", ("v0",))),
        s.Apply("a1", s.Expression("tf.exp({0})", ("a0",))),
        *(s.Exit("t0"), s.Gradient("g0", "t0", "a1", "a0")),
    )
    assert try_tape(check, host_of("tf")).status == "pass"
    assert try_tape(check, host_of("tf,mode=function")).status == "pass"


def test_no_tape_is_asked_about_a_backward_pass_that_it_saw_only_differentiated():
    """The third derivative of a root would depend on whether the second reads the first."""
    check = check_of(
        {"v0": 2},
        *(s.NewTape("t0"), s.Enter("t0"), s.NewTape("t1", persistent=True), s.Enter("t1")),
        s.Apply("a0", s.Expression("tf.sqrt({0})", ("v0",))),
        *(s.Exit("t1"), s.Gradient("g0", "t1", "a0", "v0"), s.Enter("t1"), s.Exit("t0")),
        s.Gradient("g1", "t0", "g0", "v0", unconnected="zero"),
        *(s.Exit("t1"), s.Gradient("g2", "t1", "g1", "v0")),
    )
    with pytest.raises(InvalidProgram, match="g2 depends on the backward formulas"):
        run_on_reference(check)


def test_a_wrong_value_has_a_script_though_its_program_has_a_leaf_that_it_never_reads():
    check = check_of(
        {"v0": 2, "v1": 3},
        *(s.NewTape("t0"), s.Enter("t0"), s.Apply("a0", s.Expression("tf.cos({0})", ("v0",)))),
        *(s.Exit("t0"), s.Gradient("g0", "t0", "a0", "v0")),
    )
    with Host(parse_subject("reference")) as host:
        host.run_main("import reftape; reftape.cos = reftape.sin")
        failure = try_tape(check, host).failure
        assert failure.summary == "The value of cos is wrong."
        assert reproduces(failure, host, fresh=False)


def test_an_exception_that_breaks_only_an_accidental_rule_is_confirmed():
    statements = s.NewTape("t0"), s.Enter("t0"), s.Gradient("g0", "t0", "x0", "x0"), s.Exit("t0")
    name = "tapecheck.tests.faulty_tapes:gradient_inside_the_block_raises"
    with Host(parse_subject(name)) as host:
        failure = try_tape(check_of({"x0": 1}, *statements), host).failure
        assert (failure.kind, failure.observed) == ("convention", "raises RuntimeError")
        assert reproduces(failure, host)


def test_a_program_that_is_declined_is_unsupported(host_of):
    """XLA says that it does not implement a variable that is both passed and captured."""
    check = check_of(
        {"v0": 2, "v1": 3},
        s.Role("v2", ("v1", "v0")),
        *(s.NewTape("t0"), s.Enter("t0"), times("a0", "v2", "v0"), s.Exit("t0")),
        s.Gradient("g0", "t0", "a0", "v0"),
    )
    verdict = try_tape(check, host_of("tf,mode=xla"))
    assert verdict.status == "unsupported"
    assert "UnimplementedError" in verdict.reason


@pytest.mark.parametrize(
    ("divisor", "source", "numbers"), [("v1", "v1", [-0.43, -1.36]), (3.0, "v0", [14.2, 14.21])]
)
def test_a_quotient_that_jax_rounds_otherwise_under_grad_is_no_fault(
    divisor, source, numbers, host_of
):
    """Near a zero of the cosine, the quotient's last place decides the gradient's fifth digit."""
    program = s.Program(
        (s.Leaf("v0", "variable"), s.Leaf("v1", "variable")),
        (
            *(s.NewTape("t0"), s.Enter("t0")),
            s.Apply("a0", s.Expression("{0} / {1}", ("v0", divisor))),
            s.Apply("a1", s.Expression("tf.sin({0})", ("a0",))),
            *(s.Exit("t0"), s.Gradient("g0", "t0", "a1", source)),
        ),
    )
    inputs = tuple(Frozen.of(np.float32(x)) for x in (numbers, -0.2924))
    assert try_tape(TapeCheck(program, inputs), host_of("jax")).status == "pass"
