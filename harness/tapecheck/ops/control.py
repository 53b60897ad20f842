"""Loops, branches, recomputation and seeded samplers, each around a small smooth function."""

from tapecheck.ops.row import Operand, X, Y, bare, call, grid

_START = Operand("start")
_SEED = [1, 2]
_SEQUENCES = call((3,), ()) + call((2, 2), (2,))
_STEP = "lambda total, item: tf.sin(total) * item + item"
_JAX_STEP = "lambda total, item: (jnp.sin(total) * item + item,) * 2"
_ARRAY = "tf.TensorArray(x.dtype, 3, clear_after_read=False)"
_BRANCHES = "[lambda: x * y, lambda: {0}.sin(x), lambda: x * x + y]"

ROWS = [
    bare(
        "map_fn",
        [X, Y],
        _SEQUENCES,
        "tf.map_fn(lambda item: tf.sin(item) * y, x)",
        "jax.lax.map(lambda item: jnp.sin(item) * y, x)",
    ),
    bare(
        "vectorized_map",
        [X, Y],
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
    bare(
        "while_loop",
        [X, Y],
        grid((2,), (2,), count=[3, 1]),
        "tf.while_loop(lambda i, z: i < count, lambda i, z: (i + 1, tf.sin(z) * y), (0, x), "
        "maximum_iterations=4)[1]",
        "jax.lax.fori_loop(0, count, lambda i, z: jnp.sin(z) * y, x)",
    ),
    bare(
        "switch_case",
        [X, Y],
        grid((2,), (2,), index=[0, 1, 2, 5]),
        f"tf.switch_case(tf.constant(index), {_BRANCHES.format('tf')})",
        f"jax.lax.switch(index, {_BRANCHES.format('jnp')})",
    ),
    bare(
        "TensorArray.write",
        [X, Y],
        call((2,), (2,)) + call((), ()),
        f"{_ARRAY}.write(0, x * y).write(2, x).write(1, y).stack()",
    ),
    bare(
        "TensorArray.gather",
        [X],
        grid((3,), indices=[[2, 0], [2, 0, 2]]) + call((3, 2), indices=[1, 1]),
        f"{_ARRAY}.unstack(x).gather(indices)",
    ),
    bare(
        "recompute_grad",
        [X, Y],
        call((2,), (2,)) + call((2, 2), ()),
        "tf.recompute_grad(lambda a, b: tf.sin(a) * b)(x, y)",
        "jax.checkpoint(lambda a, b: jnp.sin(a) * b)(x, y)",
    ),
    bare(
        "recompute_grad.stateless_dropout",
        [X],
        call((6,), rate=0.5),
        f"tf.recompute_grad(lambda a: tf.nn.experimental.stateless_dropout(a, rate, {_SEED}))(x)",
        "jax.checkpoint(lambda a: a * jax.random.bernoulli(jax.random.key(1), rate, a.shape))(x)",
    ),
    # The seed makes the mask the same on every eager run. A traced function draws on, so there
    # this row has no values to difference.
    bare(
        "recompute_grad.dropout",
        [X],
        call((6,), rate=0.5),
        "tf.random.set_seed(1) or tf.recompute_grad(lambda a: tf.nn.dropout(a, rate))(x)",
    ),
    bare(
        "random.stateless_normal",
        [Operand("mean"), Operand("stddev", low=0)],
        call((), ()) + call((3,), (3,)),
        f"tf.random.stateless_normal([3], {_SEED}, mean, stddev, mean.dtype)",
    ),
    # Only the rate: the gradient for the shape is that of another sampler with the same law.
    bare(
        "random.stateless_gamma",
        [Operand("beta", low=0)],
        call(()) + call((3,)),
        f"tf.random.stateless_gamma([3], {_SEED}, 2.5, beta, beta.dtype)",
    ),
]
