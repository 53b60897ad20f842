"""The decorator, the text that it makes of a function, and the needs read off that text."""

import functools
import math
import sys

import numpy as np
import pytest

from tapecheck_cases import CaseError, array, case, cases_in, slices
from tapecheck_cases.needs import needs_of


@case(expect=6.0)
def plain_square(tf):
    # A comment travels too.
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, x)


another_name = plain_square


def empty(tf):
    """Nothing."""


def run(example):
    scope = {"np": np}
    exec(example.source(), scope)
    return scope["program"](None)


def test_defaults_come_from_the_module_and_the_name():
    assert plain_square.id == "test_case/plain_square"
    assert (plain_square.rule, plain_square.standing) == ("TEST_CASE", "observed")
    assert plain_square.sentence == "Plain square."
    assert cases_in(sys.modules[__name__]) == [plain_square]


def test_a_float_is_of_the_default_dtype_of_its_library():
    made = case(expect=[6.0, array([1, 2])])(empty)
    made.twin(expect=[6.0, array([1, 2], "float32")])(def_twin())
    assert [x.dtype.name for x in made.tf.expected] == ["float32", "float32"]
    assert [x.dtype.name for x in made.jax.example.expected] == ["float64", "float32"]
    with pytest.raises(CaseError, match="already has one"):
        made.twin(expect=None)(def_twin())


def def_twin():
    def _(jax, jnp):
        return jnp.ones(2)

    return _


def test_a_compiled_script_passes_its_tensors_in():
    assert plain_square.tf.source("xla") == (
        "def program(tf):\n"
        "    # A comment travels too.\n"
        "    x = tf.constant(3.0)\n\n"
        "    @tf.function(jit_compile=True, autograph=False)\n"
        "    def traced(x):\n"
        "        with tf.GradientTape() as tape:\n"
        "            tape.watch(x)\n"
        "            y = x * x\n"
        "        return tape.gradient(y, x)\n\n"
        "    return traced(x)\n"
    )


def test_what_cannot_be_traced_has_no_compiled_script():
    def reads(tf):
        return tf.constant(3.0).numpy()

    def makes(tf):
        return tf.Variable(3.0) * 2.0

    for function in (reads, makes):
        assert case(expect=None)(function).tf.source("function") is None
    assert case(expect=None, modes="eager")(empty).tf.source("function") is None


def test_awkward_layouts_keep_their_meaning():
    # fmt: off
    def text(tf):
        return """a
  b"""

    def one_line(tf): return 3

    def annotated(tf: object) -> int:
        """A docstring
        of two lines."""
        @staticmethod
        def inner():
            return 4
        assert inner()
        return inner()
    # fmt: on

    for function, value in [(text, "a\n  b"), (one_line, 3), (annotated, 4), (empty, None)]:
        assert run(case(expect=value)(function).tf) == value


def uses_a_global(tf):
    return [math.pi for _ in range(2)]


def takes_too_much(tf, x):
    return x


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (empty, {}, "exactly one of"),
        (empty, {"expect": None, "raises": ValueError}, "exactly one of"),
        (empty, {"expect": {1, 2}}, "cannot expect"),
        (empty, {"expect": ValueError}, "cannot expect"),
        (empty, {"raises": 3}, "exception class"),
        (empty, {"raises": "x'); import os"}, "exception class"),
        (empty, {"expect": None, "standing": "D"}, "is no standing"),
        (empty, {"expect": None, "family": "a/b"}, "the family 'a/b'"),
        (empty, {"expect": None, "rule": 6.0}, "the rule id 6.0"),
        (empty, {"expect": None, "modes": ["jit"]}, "`modes` must be some of"),
        (empty, {"expect": None, "needs": 3}, "list of strings"),
        (uses_a_global, {"expect": None}, "uses `math` from outside"),
        (takes_too_much, {"expect": None}, r"must be \(tf\)"),
        (lambda tf: None, {"expect": None}, "made by `def`"),
        (functools.wraps(empty)(def_twin()), {"expect": None}, "another decorator"),
    ],
)
def test_a_bad_case_is_refused_with_its_place(function, arguments, message):
    with pytest.raises(CaseError, match=rf"test_case\.py:\d+: case `.*{message}"):
        case(**arguments)(function)


def test_other_mistakes_are_refused():
    with pytest.raises(CaseError, match="needs arguments"):
        case(empty)
    with pytest.raises(CaseError, match="is no array"):
        array([[1], [2, 3]])
    with pytest.raises(CaseError, match="one row of values for each index"):
        slices([1], [0, 1], rows=2)
    scope = {"__name__": "typed_in"}
    exec("def unsaved(tf): pass", scope)
    with pytest.raises(CaseError, match="define it in a file"):
        case(expect=None)(scope["unsaved"]).tf.source()


@pytest.mark.parametrize(
    ("body", "needs"),
    [
        ("tf.math.sin(x)", {"math.sin"}),
        ("tf.reduce_sum(x, axis=1)", {"reduce_sum", "reduce_sum(axis)"}),
        ("tf.constant([-1, 2])", {"constant", "dtype:int32"}),
        ("tf.constant(np.ones(2))", {"constant", "dtype:float64"}),
        ("tf.constant(1, tf.float16)", {"constant", "float16", "dtype:float16"}),
        ("t.jacobian(y, x, k=1)", {"GradientTape.jacobian", "GradientTape.jacobian(k)"}),
        ("x.numpy().item()", {"Tensor.numpy"}),
        ("2.0 * x**3 + -1 * 4", {"Tensor.__rmul__", "Tensor.__pow__", "Tensor.__add__"}),
        ("v = tf.Variable(a); v.assign(-v)", {"Variable", "Variable.assign", "Variable.__neg__"}),
        ("a if x > 0 else b[0]", {"Tensor.__gt__", "Tensor.__bool__", "Tensor.__getitem__"}),
    ],
)
def test_needs_are_read_off_the_text(body, needs):
    assert needs_of(body, "tf") == needs


def test_the_expected_value_has_needs_too():
    assert case(expect=[slices([1], [0], rows=2)])(empty).tf.needs == {"IndexedSlices"}
    assert case(raises="tf.errors.InternalError")(empty).tf.needs == {"errors.InternalError"}
