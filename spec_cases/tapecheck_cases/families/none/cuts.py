# mypy: allow-untyped-defs, no-check-untyped-defs
"""NONE: what cuts a path, and what only flattens it."""

import numpy as np

from tapecheck_cases import NOT_XLA, array, case


@case("NONE-04", "documented", expect=None)
def stop_gradient_cuts_the_path(tf):
    """`stop_gradient` cuts the path that runs through it, and no other."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.stop_gradient(x) * 2.0
    return tape.gradient(y, x)


@stop_gradient_cuts_the_path.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """`lax.stop_gradient` gives zero where TensorFlow gives None."""
    return jax.grad(lambda x: jax.lax.stop_gradient(x) * 2.0)(3.0)


@case("NONE-04", "documented", expect=3.0)
def stop_gradient_spares_other_paths(tf):
    """A second path from the same source still counts."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.stop_gradient(x) * x
    return tape.gradient(y, x)


@stop_gradient_spares_other_paths.twin(expect=3.0)
def _(jax, jnp):
    """`lax.stop_gradient` does the same."""
    return jax.grad(lambda x: jax.lax.stop_gradient(x) * x)(3.0)


@case("NONE-05", "observed", expect=[None, None])
def stopped_tensor_is_untracked(tf):
    """`stop_gradient` is not recorded at all, so the tape does not know its output."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        stopped = tf.stop_gradient(x)
        y = stopped * stopped
    return tape.gradient(y, [x, stopped])


@case("NONE-05", "observed", expect=[None, 6.0])
def stopped_tensor_can_be_watched(tf):
    """That output can be watched, as a source of its own."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        stopped = tf.stop_gradient(x)
        tape.watch(stopped)
        y = stopped * stopped
    return tape.gradient(y, [x, stopped])


@case("NONE-06", "documented", expect=None)
def numpy_cuts_the_path(tf):
    """A value that leaves through NumPy or `float()` silently loses its path."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.constant(x.numpy()) * 2.0
    return tape.gradient(y, x)


@numpy_cuts_the_path.twin(raises="errors.TracerArrayConversionError", differs=True)
def _(jax, jnp):
    """NumPy refuses a traced value, so the mistake is loud."""
    return jax.grad(lambda x: np.square(x))(3.0)


@case("NONE-06", "documented", expect=3.0)
def float_cuts_the_path(tf):
    """`float(x)` is a constant."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = float(x) * x
    return tape.gradient(y, x)


@float_cuts_the_path.twin(raises="errors.ConcretizationTypeError", differs=True)
def _(jax, jnp):
    """`float()` refuses a traced value."""
    return jax.grad(lambda x: float(x) * x)(3.0)


@case("NONE-06", "documented", expect=3.0)
def item_cuts_the_path(tf):
    """So is a Python number taken out with `item()`."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x.numpy().item()
    return tape.gradient(y, x)


@item_cuts_the_path.twin(expect=3.0)
def _(jax, jnp):
    """Outside `jit`, `item()` cuts the path silently here too."""
    return jax.grad(lambda x: x * x.item())(3.0)


@case("NONE-06", "documented", expect=[2.0, 5.0])
def numpy_operand_keeps_the_path(tf):
    """A NumPy value on the left of an operator does not take the tensor into NumPy."""
    a, b = tf.constant(3.0), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        ys = [np.float32(2) * a, np.array([2, 3], np.float32) * b]
    return tape.gradient(ys, [a, b])


@numpy_operand_keeps_the_path.twin(expect=[2.0, 5.0])
def _(jax, jnp):
    """Nor does it take a tracer there."""
    return [
        jax.grad(lambda a: np.float32(2) * a)(3.0),
        jax.grad(lambda b: jnp.sum(np.array([2, 3], np.float32) * b))(3.0),
    ]


@case("NONE-07", "documented", expect=None)
def variable_rebound_to_a_tensor(tf):
    """`x = x + 1` replaces a variable by a tensor, which is not watched."""
    x = tf.Variable(2.0)
    x = x + 1.0
    with tf.GradientTape() as tape:
        y = x + 1.0
    return tape.gradient(y, x)


@case("NONE-08", "observed", expect=None)
def floor_is_none(tf):
    """Ops that are registered as having no derivative, such as `floor`, give None."""
    x = tf.constant([1.5])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.floor(x)
    return tape.gradient(y, x)


@floor_is_none.twin(expect=array([0]), differs=True)
def _(jax, jnp):
    """They give zeros."""
    return jax.grad(lambda x: jnp.floor(x).sum())(jnp.array([1.5]))


@case("NONE-08", "observed", expect=[None] * 4)
def rounding_is_none(tf):
    """`ceil`, `round`, `rint` and `//` give None."""
    x = tf.Variable([1.5])
    with tf.GradientTape(persistent=True) as tape:
        ys = [tf.math.ceil(x), tf.round(x), tf.math.rint(x), x // 2.0]
    return [tape.gradient(y, x) for y in ys]


@rounding_is_none.twin(expect=[0.0] * 4, differs=True)
def _(jax, jnp):
    """They give zeros."""
    return [jax.grad(f)(1.5) for f in (jnp.ceil, jnp.round, jnp.rint, lambda x: x // 2.0)]


@case("NONE-08", "observed", expect=[None] * 3)
def shape_readers_are_none(tf):
    """`zeros_like`, `ones_like` and `shape`, which read no values, give None."""
    x = tf.Variable([1.5])
    with tf.GradientTape(persistent=True) as tape:
        ys = [tf.zeros_like(x), tf.ones_like(x), tf.cast(tf.shape(x), tf.float32)]
    return [tape.gradient(y, x) for y in ys]


@shape_readers_are_none.twin(expect=[0.0, 0.0], differs=True)
def _(jax, jnp):
    """They give zeros."""
    return [jax.grad(f)(1.5) for f in (jnp.zeros_like, jnp.ones_like)]


@case("NONE-08", "observed", expect=[None, None])
def argmax_and_comparisons_are_none(tf):
    """`argmax` and comparisons give None."""
    x = tf.Variable([1.5, 2.5])
    with tf.GradientTape(persistent=True) as tape:
        ys = [tf.cast(tf.argmax(x), tf.float32), tf.cast(x > 2.0, tf.float32)]
    return [tape.gradient(y, x) for y in ys]


@argmax_and_comparisons_are_none.twin(expect=[array([0, 0], "float64")] * 2, differs=True)
def _(jax, jnp):
    """They give zeros."""
    x = jnp.array([1.5, 2.5])
    return [jax.grad(f)(x) for f in (lambda x: 1.0 * x.argmax(), lambda x: 1.0 * (x > 2).sum())]


@case("NONE-08", "observed", expect=[None, None])
def bitcast_and_range_are_none(tf):
    """`range` gives None, and so does a `bitcast` to an integer and back."""
    x = tf.Variable(1.5)
    with tf.GradientTape(persistent=True) as tape:
        ys = [tf.bitcast(tf.bitcast(x, tf.int32), tf.float32), tf.range(x, 4.0)]
    return [tape.gradient(y, x) for y in ys]


@case("NONE-08", "observed", expect=None, modes=NOT_XLA)
def numpy_function_is_none(tf):
    """`numpy_function` gives None."""
    x = tf.constant([1.5])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.numpy_function(np.square, [x], tf.float32)
    return tape.gradient(y, x)


@numpy_function_is_none.twin(raises=ValueError, differs=True)
def _(jax, jnp):
    """`pure_callback` refuses to be differentiated."""
    x = jnp.array(1.5)
    like = jax.ShapeDtypeStruct(x.shape, x.dtype)
    return jax.grad(lambda x: jax.pure_callback(np.square, like, x))(x)


@case("NONE-09", "observed", expect=[0.0, 0.0])
def zero_slope_is_zero(tf):
    """A path whose slope is zero, as in `x * 0` and `x - x`, gives a real zero and not None."""
    a, b = tf.constant(3.0), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = a * 0.0 + (b - b)
    return tape.gradient(y, [a, b])


@zero_slope_is_zero.twin(expect=(0.0, 0.0))
def _(jax, jnp):
    """Zeros as well."""
    return jax.grad(lambda a, b: a * 0.0 + (b - b), argnums=(0, 1))(3.0, 3.0)


@case("NONE-09", "observed", expect=[0.0, 0.0, 0.0])
def flat_pieces_are_zero(tf):
    """`sign`, an inactive `relu` and the unselected side of `where` give zeros."""
    x = tf.Variable(-3.0)
    with tf.GradientTape(persistent=True) as tape:
        ys = [tf.sign(x), tf.nn.relu(x), tf.where(x > 0.0, x, 1.0)]
    return [tape.gradient(y, x) for y in ys]


@flat_pieces_are_zero.twin(expect=[0.0, 0.0, 0.0])
def _(jax, jnp):
    """Zeros as well."""
    return [jax.grad(f)(-3.0) for f in (jnp.sign, jax.nn.relu, lambda x: jnp.where(x > 0, x, 1.0))]


@case("NONE-09", "observed", expect=array([0, 0]))
def empty_slice_is_zero(tf):
    """An empty slice gives zeros."""
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = x[0:0]
    return tape.gradient(y, x)


@empty_slice_is_zero.twin(expect=array([0, 0], "float64"))
def _(jax, jnp):
    """Zeros as well."""
    return jax.grad(lambda x: x[0:0].sum())(jnp.array([1.0, 2.0]))


@case("NONE-09", "observed", expect=[[array([1]), array([0])]] * 2)
def part_sliced_away_is_zero(tf):
    """What is stacked or concatenated, and then sliced away, gets zeros."""
    a, b = tf.Variable([1.0]), tf.Variable([2.0])
    with tf.GradientTape(persistent=True) as tape:
        ys = [tf.stack([a, b])[0], tf.concat([a, b], axis=0)[0]]
    return [tape.gradient(y, [a, b]) for y in ys]


@part_sliced_away_is_zero.twin(expect=(1.0, 0.0))
def _(jax, jnp):
    """Zeros as well."""
    return jax.grad(lambda a, b: jnp.stack([a, b])[0], argnums=(0, 1))(1.0, 2.0)


@case("NONE-10", "observed", expect=[None, 6.0])
def output_of_floor_is_tracked(tf):
    """An op with no derivative is still recorded, so its float output can be a source."""
    x = tf.constant(3.5)
    with tf.GradientTape() as tape:
        tape.watch(x)
        whole = tf.floor(x)
        y = whole * whole
    return tape.gradient(y, [x, whole])
