# mypy: allow-untyped-defs, no-check-untyped-defs
"""NONE: when a gradient is None, when it is zero, and when it is an error."""

import numpy as np

from tapecheck_cases import EAGER, NOT_XLA, array, case


@case("NONE-01", "documented", expect=[None, 6.0])
def unconnected_source(tf):
    """A source from which no recorded path leads to a target gets None."""
    x, z = tf.constant(1.0), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch([x, z])
        y = z * z
    return tape.gradient(y, [x, z])


@unconnected_source.twin(expect=(0.0, 6.0), differs=True)
def _(jax, jnp):
    """An unused input gets zeros: nothing says that it is unconnected."""
    return jax.grad(lambda x, z: z * z, argnums=(0, 1))(1.0, 3.0)


@case("NONE-02", "documented", expect=[array([[0, 0]]), 6.0])
def zero_replaces_none(tf):
    """`UnconnectedGradients.ZERO` turns each None into zeros of the source's shape."""
    x, z = tf.constant([[1.0, 2.0]]), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch([x, z])
        y = z * z
    return tape.gradient(y, [x, z], unconnected_gradients=tf.UnconnectedGradients.ZERO)


@zero_replaces_none.twin(expect=(array([[0, 0]]), 6.0))
def _(jax, jnp):
    """Zeros are the only choice."""
    return jax.grad(lambda x, z: z * z, argnums=(0, 1))(jnp.array([[1.0, 2.0]]), 3.0)


@case("NONE-02", "observed", expect=[array(0, "float64"), array(0, "int32"), array(False, "bool")])
def zeros_have_the_dtype_of_the_source(tf):
    """The zeros have the source's dtype, even if it is unwatched, an integer or a boolean."""
    x, count, flag = tf.constant(1.0, dtype=tf.float64), tf.constant(3), tf.constant(True)
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
    return tape.gradient(y, [x, count, flag], unconnected_gradients="zero")


@zeros_have_the_dtype_of_the_source.twin(expect=True, differs=True)
def _(jax, jnp):
    """The zeros of an integer have the empty dtype `float0`."""
    return jax.grad(lambda count: 1.0, allow_int=True)(3).dtype == jax.dtypes.float0


@case("NONE-02", "observed", expect=True)
def zero_of_a_string_is_empty(tf):
    """The zero of a string source is the empty string."""
    text, v = tf.constant("tape"), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
    return tape.gradient(y, text, unconnected_gradients="zero").numpy() == b""


@case("NONE-02", "observed", expect=None)
def zeros_of_an_untracked_source_are_untracked(tf):
    """An outer tape does not track those zeros, if it does not track their source."""
    x, z = tf.constant(1.0), tf.Variable(3.0)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = z * z
        zeros = inner.gradient(y, x, unconnected_gradients="zero")
        doubled = zeros * 2.0
    return outer.gradient(doubled, zeros)


@case("NONE-02", "observed", expect=[2.0, None], modes=EAGER)
def zeros_of_a_tracked_source_are_tracked(tf):
    """If it does, it tracks the zeros as it would `zeros_like`, with no gradient to the source."""
    x, z = tf.Variable(1.0), tf.Variable(3.0)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = z * z
        zeros = inner.gradient(y, x, unconnected_gradients="zero")
        doubled = zeros * 2.0
    return outer.gradient(doubled, [zeros, x])


@case("NONE-02", "accidental", raises=AttributeError, needs=["keras.Variable"])
def zero_fails_for_a_keras_3_weight(tf):
    """Asking for the zeros of an unconnected Keras 3 weight raises AttributeError."""
    v = tf.Variable(3.0)
    layer = tf.keras.layers.Dense(1)
    layer.build((None, 2))
    with tf.GradientTape() as tape:
        y = v * v
    return tape.gradient(y, layer.trainable_variables, unconnected_gradients="zero")


@case("NONE-03", "documented", expect=[None, None, 0.0, 0.0])
def option_takes_enum_or_name(tf):
    """`unconnected_gradients` takes the enum, `"none"` or `"zero"`, and nothing else."""
    x, v = tf.constant(1.0), tf.Variable(3.0)
    with tf.GradientTape(persistent=True) as tape:
        y = v * v
    options = [tf.UnconnectedGradients.NONE, "none", tf.UnconnectedGradients.ZERO, "zero"]
    return [tape.gradient(y, x, unconnected_gradients=option) for option in options]


@case("NONE-03", "documented", expect=[True, True, True])
def other_options_are_refused(tf):
    """`"ZERO"`, None and 0 each raise ValueError."""
    v = tf.Variable(3.0)

    def refused(option):
        with tf.GradientTape() as tape:
            y = v * v
        try:
            tape.gradient(y, v, unconnected_gradients=option)
        except ValueError:
            return True
        return False

    return [refused("ZERO"), refused(None), refused(0)]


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


@case("NONE-11", "documented", expect=True)
def missing_gradient_raises_late(tf):
    """An op with no registered gradient runs forward; it is `gradient` that raises LookupError."""
    x = tf.constant([1.5])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y, _ = tf.unique(x)
    try:
        tape.gradient(y, x)
    except LookupError:
        return True
    return False


@missing_gradient_raises_late.twin(raises=NotImplementedError, differs=True)
def _(jax, jnp):
    """An op with no rule raises as it runs, even if its result is never used."""

    def f(x):
        jnp.nextafter(x, 2.0)
        return x

    return jax.grad(f)(1.5)


@case("NONE-11", "documented", raises=LookupError)
def lu_has_no_gradient(tf):
    """`linalg.lu` is such an op."""
    x = tf.Variable([[2.0, 1.0], [1.0, 3.0]])
    with tf.GradientTape() as tape:
        y, _ = tf.linalg.lu(x)
    return tape.gradient(y, x)


@case("NONE-11", "documented", raises=LookupError)
def truncatemod_has_no_gradient(tf):
    """So is `truncatemod`."""
    x = tf.Variable(5.5)
    with tf.GradientTape() as tape:
        y = tf.truncatemod(x, 2.0)
    return tape.gradient(y, x)


@case("NONE-11", "observed", raises=LookupError)
def bitcast_has_no_gradient(tf):
    """So is `bitcast`, when its own output is the target."""
    x = tf.Variable(1.5)
    with tf.GradientTape() as tape:
        y = tf.bitcast(x, tf.int32)
    return tape.gradient(y, x)


@case("NONE-12", "observed", raises=LookupError)
def missing_gradient_raises_without_a_source(tf):
    """That error comes whenever a cotangent reaches the op, even if no source lies behind it."""
    x, z = tf.Variable([3.0]), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        y = tf.unique(x)[0] + z
    return tape.gradient(y, z)


@missing_gradient_raises_without_a_source.twin(expect=1.0, differs=True)
def _(jax, jnp):
    """Only the ops that a differentiated argument feeds need a rule."""
    return jax.grad(lambda x, z: jnp.nextafter(x, 4.0) + z, argnums=1)(3.0, 2.0)


@case("NONE-12", "observed", expect=[5.0, 1.0, 1.0], modes=NOT_XLA)
def missing_gradient_out_of_reach_is_harmless(tf):
    """Off the path, or behind `stop_gradient` or `floor`, the op raises nothing."""
    x, z = tf.Variable([3.0]), tf.Variable(2.0)
    with tf.GradientTape(persistent=True) as tape:
        distinct, _ = tf.unique(x)
        ys = [z * 5.0, tf.stop_gradient(distinct) + z, tf.floor(distinct) + z]
    return [tape.gradient(y, z) for y in ys]


@case("NONE-13", "observed", expect=array([1, 1]))
def source_that_is_the_target_gets_ones(tf):
    """A source that is also a target gets ones, whether or not it was watched or used."""
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        pass
    return tape.gradient(x, x)


@source_that_is_the_target_gets_ones.twin(expect=1.0)
def _(jax, jnp):
    """The identity has slope one."""
    return jax.grad(lambda x: x)(3.0)


@case("NONE-13", "observed", expect=array([1, 1]))
def variable_that_is_the_target_gets_ones(tf):
    """So does a variable."""
    v = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        pass
    return tape.gradient(v, v)


@case("NONE-13", "observed", expect=array([1, 1], "int32"))
def integer_that_is_the_target_gets_ones(tf):
    """An integer gets integer ones."""
    x = tf.constant([1, 2])
    with tf.GradientTape() as tape:
        pass
    return tape.gradient(x, x)


@case("NONE-13", "observed", expect=array([2, 2]))
def source_that_is_the_target_twice(tf):
    """It gets ones for each time that it is a target."""
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        pass
    return tape.gradient([x, x], x)


@case("NONE-13", "observed", expect=None, modes=EAGER)
def string_that_is_the_target_is_none(tf):
    """A string has no ones, and gets None."""
    text = tf.constant("tape")
    with tf.GradientTape() as tape:
        pass
    return tape.gradient(text, text)


@case("NONE-14", "accidental", expect=None)
def untracked_source_loses_its_own_seed(tf):
    """An untracked source loses even its own seed if it feeds a recorded op behind a target."""
    v, c = tf.Variable(2.0), tf.constant(3.0)
    with tf.GradientTape() as tape:
        y = v * c
    return tape.gradient([y, c], c)


@case("NONE-15", "documented", raises=TypeError)
def none_as_target_raises(tf):
    """Targets and sources must be tensors or variables: None as the target raises TypeError."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
    return tape.gradient(None, x)


@case("NONE-15", "observed", expect=[True, True, True])
def none_anywhere_else_raises(tf):
    """So does None as the sources, or inside either structure."""
    x = tf.constant(3.0)

    def refused(targets, sources):
        with tf.GradientTape() as tape:
            tape.watch(x)
        try:
            tape.gradient(targets, sources)
        except TypeError:
            return True
        return False

    return [refused(x, None), refused(x, [x, None]), refused([x, None], x)]


@none_anywhere_else_raises.twin(expect=[6.0, None], differs=True)
def _(jax, jnp):
    """None is an empty subtree of the inputs, and comes back in place."""
    return jax.grad(lambda xs: xs[0] * xs[0])([3.0, None])


@case("NONE-15", "observed", expect=[True] * 4)
def plain_numbers_raise(tf):
    """A Python float or a NumPy value, as target or source, raises AttributeError."""
    x = tf.constant(3.0)

    def refused(target, source):
        with tf.GradientTape() as tape:
            tape.watch(x)
        try:
            tape.gradient(target, source)
        except AttributeError:
            return True
        return False

    return [refused(1.0, x), refused(np.float32(1), x), refused(x, 1.0), refused(x, np.ones(2))]


@plain_numbers_raise.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """A constant float is a valid output, with gradient zero."""
    return jax.grad(lambda x: 1.0)(3.0)


@case("NONE-15", "observed", expect=[{}, None])
def empty_structures_are_legal(tf):
    """No sources give an empty answer, and no targets give None."""
    v = tf.Variable(3.0)
    with tf.GradientTape(persistent=True) as tape:
        y = v * v
    return [tape.gradient(y, {}), tape.gradient([], v)]
