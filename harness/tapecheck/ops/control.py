"""Loops, branches, recomputation and seeded samplers, each around a small smooth function."""

from typing import Any

from tapecheck.ops.arguments import Args
from tapecheck.ops.row import Call, Op, Operand, X, bare, bare_xy, call, grid, operands_of

_START = Operand("start")
_NORMAL = [Operand("mean"), Operand("stddev", low=0)]
_SEED = [1, 2]
_SEQUENCES = call((3,), ()) + call((2, 2), (2,))
_STEP = "lambda total, item: tf.sin(total) * item + item"
_JAX_STEP = "lambda total, item: (jnp.sin(total) * item + item,) * 2"
_BODY = "lambda i, z: (i + 1, tf.sin(z) * y)"
_ARRAY = "tf.TensorArray(x.dtype, 3, clear_after_read=False)"
_BRANCHES = "[lambda: x * y, lambda: {0}.sin(x), lambda: x * x + y]"
# It is always 1, but a branch or a loop that draws it is stateful, and becomes another kernel.
_DRAWN_ONE = "tf.random.uniform([], 1, 1, x.dtype)"
# Traced for inputs of any shape, these rules cannot read sizes in advance, and take other branches.
_ANY_SHAPE = "tf.function(lambda a: {}, [tf.TensorSpec(None, x.dtype)], autograph=False)"
_READING_SHAPES = {
    "reduce_mean": "tf.reduce_mean(a, 1) + tf.reduce_sum(a * a)",
    "reduce_prod": "tf.reduce_prod(a, -1)",
    "broadcast": "a * a[0] - a[:, :1] / a[1]",
    "concat": "tf.concat([a, a[:, 1:] * 2], -1)",
    "set_diag": "tf.linalg.set_diag(a, a[:, 0] * 2, k=1) + tf.linalg.set_diag(a, a[:, 2])",
    "diag_part": "tf.linalg.diag_part(a, k=1)",
    "einsum": "tf.einsum('...j,...j->...', a, a[:1])",
    "gather": "tf.gather(a, [2, 0, 2], axis=1)",
    "tile": "tf.tile(tf.reshape(a, [3, -1]), [1, 2])",
}


def _traceable(name: str, calls: list[Call], text: str, jax: str | None = None) -> Op:
    """Its first call is also made inside a `tf.function`, where it has other kernels."""
    names = ", ".join(operand.name for operand in operands_of(calls))

    def spelling(args: Args) -> str:
        traced = f"tf.function(lambda {names}: {text}, autograph=False)({names})"
        return traced if "traced" in args else text

    calls = calls + call(*calls[0].shapes, **calls[0].args, traced=True)
    return bare_xy(name, calls, spelling, jax)


def _recomputed_dropout(name: str, tf: str, jax: str | None = None, **rest: Any) -> Op:
    return bare_xy(f"recompute_grad.{name}", call((6,), rate=0.5), tf, jax, random=True, **rest)


def _stateless(law: str, operands: list[Operand], calls: list[Call], *fixed: str) -> Op:
    """Three draws from a law, whose first parameters may be `fixed`."""
    parameters = ", ".join([*fixed, *(operand.name for operand in operands)])
    spelling = f"tf.random.stateless_{law}([3], {_SEED}, {parameters}, {operands[0].name}.dtype)"
    return bare(f"random.stateless_{law}", operands, calls, spelling, random=True)


ROWS = [
    bare_xy(
        "map_fn",
        _SEQUENCES,
        "tf.map_fn(lambda item: tf.sin(item) * y, x)",
        "jax.lax.map(lambda item: jnp.sin(item) * y, x)",
    ),
    bare_xy(
        "vectorized_map",
        _SEQUENCES,
        "tf.vectorized_map(lambda item: tf.sin(item) * y, x)",
        "jax.vmap(lambda item: jnp.sin(item) * y)(x)",
    ),
    bare(
        "scan",
        [X, _START],
        _SEQUENCES + call((3,), (), reverse=True),
        f"tf.scan({_STEP}, x, start, **args)",
        f"jax.lax.scan({_JAX_STEP}, start, x, **args)[1]",
    ),
    bare("foldl", [X, _START], _SEQUENCES, f"tf.foldl({_STEP}, x, start)"),
    _traceable(
        "while_loop",
        grid((2,), (2,), count=[3, 1]),
        f"tf.while_loop(lambda i, z: i < count, {_BODY}, (0, x), maximum_iterations=4)[1]",
        "jax.lax.fori_loop(0, count, lambda i, z: jnp.sin(z) * y, x)",
    ),
    _traceable(
        "while_loop.stateful",
        call((2,), (2,)),
        f"tf.while_loop(lambda i, z: i < 2, lambda i, z: (i + 1, z * y * {_DRAWN_ONE}), (0, x), "
        "maximum_iterations=4)[1]",
    ),
    _traceable(
        "switch_case",
        grid((2,), (2,), index=[0, 1, 2, 5]),
        f"tf.switch_case(tf.identity(index), {_BRANCHES.format('tf')})",
        f"jax.lax.switch(index, {_BRANCHES.format('jnp')})",
    ),
    _traceable(
        "switch_case.stateful",
        call((2,), (2,)),
        f"tf.switch_case(tf.identity(1), [lambda: x, lambda: x * y * {_DRAWN_ONE}])",
    ),
    _traceable(
        "cond.stateful",
        call((2,), (2,)),
        f"tf.cond(tf.identity(True), lambda: x * y * {_DRAWN_ONE}, lambda: x)",
    ),
    _traceable(
        "TensorArray.write",
        call((2,), (2,)) + call((), ()),
        f"{_ARRAY}.write(0, x * y).write(2, x).write(1, y).stack()",
    ),
    _traceable("TensorArray.read", call((3, 2)), f"{_ARRAY}.unstack(x).read(1)"),
    _traceable(
        "TensorArray.gather",
        grid((3,), indices=[[2, 0, 2], [2, 0]]) + call((3, 2), indices=[1, 1]),
        f"{_ARRAY}.unstack(x).gather(indices)",
    ),
    _traceable("TensorArray.scatter", call((3, 2)), f"{_ARRAY}.scatter([2, 0, 1], x).concat()"),
    _traceable("TensorArray.split", call((6,)), f"{_ARRAY}.split(x, [2, 2, 2]).stack()"),
    *(
        bare_xy(f"function.{name}", call((2, 3)), f"{_ANY_SHAPE.format(text)}(x)")
        for name, text in _READING_SHAPES.items()
    ),
    bare_xy(
        "experimental.Optional",
        call((2,)),
        "tf.experimental.Optional.from_value(x * x).get_value()",
    ),
    bare_xy(
        "py_function",
        call((2,), (2,)),
        "tf.ensure_shape(tf.py_function(lambda a, b: tf.sin(a) * b, [x, y], x.dtype), [2])",
        ruled_out=("second", "forward_over_reverse", "forward_over_forward"),
    ),
    bare_xy(
        "recompute_grad",
        call((2,), (2,)) + call((2, 2), ()),
        "tf.recompute_grad(lambda a, b: tf.sin(a) * b)(x, y)",
        "jax.checkpoint(lambda a, b: jnp.sin(a) * b)(x, y)",
    ),
    _recomputed_dropout(
        "stateless_dropout",
        f"tf.recompute_grad(lambda a: tf.nn.experimental.stateless_dropout(a, rate, {_SEED}))(x)",
        "jax.checkpoint(lambda a: a * jax.random.bernoulli(jax.random.key(1), rate, a.shape))(x)",
    ),
    # The seed makes the mask the same on every eager run. A traced function draws on, so there
    # this row has no values to difference.
    _recomputed_dropout(
        "dropout",
        "tf.random.set_seed(1) or tf.recompute_grad(lambda a: tf.nn.dropout(a, rate))(x)",
        slowness=50,  # Setting the seed empties the cache of kernels.
    ),
    _stateless("normal", _NORMAL, call((), ()) + call((3,), (3,))),
    _stateless("uniform", [Operand("minval", high=0), Operand("maxval", low=0)], call((), ())),
    _stateless("truncated_normal", _NORMAL, call((), ())),
    # Only the rate: the gradient for the shape is that of another sampler with the same law.
    _stateless("gamma", [Operand("beta", low=0)], call(()) + call((3,)), "2.5"),
]
