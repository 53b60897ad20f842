"""A form's two spellings take the same operands."""

import itertools

import pytest

from tapecheck.script import Script
from tapecheck.tapes.program.forms import FORMS, result_type

SHAPES = [(), (2,), (2, 2), (2, 1), (2, 2, 2)]
SHAPES_ON_JAX = """
{definition}

def program(jax):
    spelled = lambda x, y: {spelling}
    pairs = [[jax.ShapeDtypeStruct(shape, "float32") for shape in pair] for pair in {pairs}]
    return [jax.eval_shape(spelled, *pair).shape for pair in pairs]
"""


@pytest.mark.parametrize(
    "form",
    [form for form in FORMS.values() if form.arity == 2 and "f" in form.kinds and not form.takes],
    ids=lambda form: form.tf,
)
def test_jax_broadcasts_wherever_the_reference_does(form, host_of):
    types = {pair: result_type(form, "float32", pair) for pair in itertools.product(SHAPES, SHAPES)}
    shapes = {pair: found[1] for pair, found in types.items() if found}
    source = SHAPES_ON_JAX.format(
        definition=form.jax_definition, spelling=form.jax.format("x", "y"), pairs=list(shapes)
    )
    [outcome] = host_of("jax").run(Script(source, frozenset()))
    assert shapes
    assert outcome.value == list(shapes.values())
