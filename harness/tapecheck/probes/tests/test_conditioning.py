"""Ill-conditioned matrices are drawn, and their defects are told from those of an overflow."""

import itertools
import random

import numpy as np
import pytest

from tapecheck.ops.table import resolve
from tapecheck.probes.conditioning import conditioned, is_ill_conditioned
from tapecheck.probes.referee.tests.making import probe
from tapecheck.probes.traits import input_class


@pytest.mark.parametrize(("name", "shape"), [("logdet", (5, 5)), ("pinv", (3, 2)), ("qr", (2, 3))])
def test_condition_numbers_fill_every_decade(name, shape):
    op = resolve(name)
    call = next(call for call in op.calls if call.shapes[0] == shape)
    drawn = [a for (a,) in itertools.islice(conditioned(op, call, "float64", random.Random(0)), 30)]
    assert all(map(is_ill_conditioned, drawn))
    assert {int(np.log10(np.linalg.cond(a))) for a in drawn} >= {3, 4, 5, 6, 7}
    assert name != "logdet" or all(np.linalg.eigvalsh(a).min() > 0 for a in drawn)


@pytest.mark.parametrize(
    ("diagonal", "kind"),
    [
        ([1e4, 1e-3], "ill-conditioned"),
        ([1e20, 1e13], "huge"),
        ([1, 1e-20], "tiny"),
        ([45, 12], "huge"),
    ],
)
def test_only_sizes_that_training_meets_count_as_ill_conditioned(diagonal, kind):
    assert input_class(probe("logdet", np.diag(diagonal))) == kind
