"""The comparator, and the assertions that say the same in a reproducer."""

from types import SimpleNamespace

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tapecheck.cases.compare import assertion, compare
from tapecheck.script import Sparse


def f32(values):
    return np.array(values, np.float32)


def rows(values, indices, count=3):
    return Sparse(f32(values), np.array(indices), (count,))


SAME = [
    (None, None),
    (f32(6), f32(6.000001)),
    (f32(6), 6.0),
    (f32([np.nan, np.inf, 0]), f32([np.nan, np.inf, -0.0])),
    (f32(np.zeros((0, 3))), f32(np.zeros((0, 3)))),
    (np.array(6, bfloat16), np.array(6, bfloat16)),
    (np.array(6 - 8j, np.complex64), np.array(6 - 8j, np.complex64)),
    ({"a": [f32(1), None], "b": ()}, {"b": (), "a": [f32(1), None]}),
    ([True, 2, "it's"], [np.array(True), np.array(2), "it's"]),
    (rows([1, 1], [0, 0]), rows([1, 1], [0, 0])),
]
DIFFERENT = [
    (None, f32(0), "kind"),
    (f32(0), None, "kind"),
    (f32([1, 2]), [f32(1), f32(2)], "kind"),
    ([f32(1)], (f32(1),), "kind"),
    (True, 1, "kind"),
    (1, f32(1), "kind"),
    (f32([2, 0, 0]), rows([1, 1], [0, 0]), "kind"),
    (rows([1, 1], [0, 0]), f32([2, 0, 0]), "kind"),
    ([None], [None, None], "structure"),
    ({"a": None}, {"b": None}, "structure"),
    (rows([1, 1], [0, 0]), rows([2], [0]), "structure"),
    (f32(6), np.array(6.0), "dtype"),
    (f32([6]), f32(6), "shape"),
    (f32([6, 6]), 6.0, "shape"),
    (rows([1], [0]), rows([1], [0], count=4), "shape"),
    (f32(6), f32(6.0001), "value"),
    (f32([1e9, 0]), f32([1e9, 1e-30]), "value"),
    (f32(np.inf), f32(-np.inf), "value"),
    (f32(np.nan), f32(0), "value"),
    (np.array(2 + 2e-10), np.array(2.0), "value"),
    (np.array(6, bfloat16), np.array(6.25, bfloat16), "value"),
    (np.array(6 - 8j), np.array(6 + 8j), "value"),
    (np.array([1, 2]), np.array([1, 3]), "value"),
    (rows([1], [0]), rows([2], [0]), "value"),
    (False, True, "value"),
]


def holds(expected, observed):
    if isinstance(observed, Sparse):
        observed = SimpleNamespace(**vars(observed), dense_shape=observed.shape)
    scope = {"np": np, "nan": np.nan, "inf": np.inf, "bfloat16": bfloat16, "result": observed}
    try:
        exec(assertion(expected), scope)
    except (AssertionError, KeyError):
        return False
    return True


@pytest.mark.parametrize(("expected", "observed"), SAME)
def test_same(expected, observed):
    assert compare(expected, observed) is None
    assert holds(expected, observed)


@pytest.mark.parametrize(("expected", "observed", "aspect"), DIFFERENT)
def test_different(expected, observed, aspect):
    assert compare(expected, observed).aspect == aspect
    assert not holds(expected, observed)


def test_a_difference_names_its_place():
    difference = compare({"w": [f32(1), f32(2)]}, {"w": [f32(1), None]})
    assert str(difference) == "result['w'][1] is None, expected float32(2.0)"


def test_only_a_finite_value_that_was_lost_is_nonfinite():
    assert compare(f32([1, 2]), f32([1, np.nan])).kind == "nonfinite"
    assert compare(f32([1, np.nan]), f32([2, np.nan])).kind == "wrong"
