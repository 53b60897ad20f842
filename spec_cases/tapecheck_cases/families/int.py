# mypy: allow-untyped-defs, no-check-untyped-defs
"""INT: integers, and the other dtypes."""

import numpy as np

from tapecheck_cases import EAGER, NOT_XLA, array, case, slices


@case("INT-01", "documented", expect=None)
def integer_source_is_none(tf):
    """An integer, boolean or string source gets None, and nothing is raised."""
    x = tf.constant(3)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, x)


@integer_source_is_none.twin(raises=TypeError, differs=True)
def _(jax, jnp):
    """An integer input is an error."""
    return jax.grad(lambda x: x * 2.0)(3)


@case("INT-01", "documented", expect=[None, None])
def cast_to_float_does_not_help(tf):
    """An integer or a boolean gets None even if it is cast to a float first."""
    count, flag = tf.constant(3), tf.constant(True)
    with tf.GradientTape() as tape:
        tape.watch([count, flag])
        y = tf.cast(count, tf.float32) * tf.cast(flag, tf.float32)
    return tape.gradient(y, [count, flag])


@cast_to_float_does_not_help.twin(expect=[True, True], differs=True)
def _(jax, jnp):
    """With `allow_int=True` they get arrays of the empty dtype `float0`."""
    grad = jax.grad(lambda count, flag: 2.0 * count * flag, argnums=(0, 1), allow_int=True)
    return [g.dtype == jax.dtypes.float0 for g in grad(3, True)]


@case("INT-01", "documented", expect=[None, 6.0], modes=NOT_XLA)
def string_source_is_none(tf):
    """A string can be watched, and gets None."""
    text, x = tf.constant("tape"), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch([text, x])
        y = x * x
    return tape.gradient(y, [text, x])


@case("INT-02", "observed", expect=[1, 2, 3, 4, 5, 5, 5], fresh=True)
def watching_an_integer_logs_five_warnings(tf):
    """Watching an integer logs a warning on TensorFlow's logger, five times a process at most."""
    from logging.handlers import BufferingHandler

    x = tf.constant(3)
    log, counts = BufferingHandler(capacity=100), []
    tf.get_logger().addHandler(log)
    try:
        for _ in range(7):
            with tf.GradientTape() as tape:
                tape.watch(x)
            counts.append(sum(record.levelname == "WARNING" for record in log.buffer))
    finally:
        tf.get_logger().removeHandler(log)
    return counts


@case("INT-02", "observed", expect=0, fresh=True, modes=EAGER)
def watching_an_integer_is_no_python_warning(tf):
    """That warning does not go through Python's `warnings`."""
    import warnings

    x = tf.constant(3)
    with tf.GradientTape() as tape, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tape.watch(x)
    return len(caught)


@case("INT-02", "observed", expect=0, fresh=True)
def gradient_is_silent_about_integers(tf):
    """At the default log level, `gradient` says nothing of an integer source or target."""
    from logging.handlers import BufferingHandler

    x = tf.constant(3)
    with tf.GradientTape() as tape:
        y = x * x
    log = BufferingHandler(capacity=100)
    tf.get_logger().addHandler(log)
    try:
        tape.gradient(y, x)
    finally:
        tf.get_logger().removeHandler(log)
    return len(log.buffer)


@case("INT-03", "observed", expect=[None, None])
def integer_variable_is_none(tf):
    """An integer variable is trainable and watched like any other, yet its gradient is None."""
    v = tf.Variable(3)
    with tf.GradientTape(persistent=True) as tape:
        ys = [v * v, v.read_value()]
    return [tape.gradient(y, v) for y in ys]


@integer_variable_is_none.twin(raises=TypeError, differs=True)
def _(jax, jnp):
    """An integer parameter is an error."""
    return jax.grad(lambda params: params["v"] * 2.0)({"v": jnp.array(3)})


@case("INT-03", "observed", expect={"trainable": True, "watched": 1, "logged": 0}, fresh=True)
def integer_variable_is_watched_silently(tf):
    """It is listed as watched, and no warning is logged."""
    from logging.handlers import BufferingHandler

    v = tf.Variable(3)
    log = BufferingHandler(capacity=100)
    tf.get_logger().addHandler(log)
    try:
        with tf.GradientTape() as tape:
            _ = v * v
    finally:
        tf.get_logger().removeHandler(log)
    watched = tape.watched_variables()
    return {"trainable": v.trainable, "watched": len(watched), "logged": len(log.buffer)}


@case("INT-04", "accidental", expect=slices([1], [0], rows=2, dtype="int32"))
def gather_leaks_an_integer_gradient(tf):
    """`gather` from an integer variable does have a gradient, of integer slices."""
    v = tf.Variable([3, 4])
    with tf.GradientTape() as tape:
        y = tf.gather(v, [0])
    return tape.gradient(y, v)


@case("INT-05", "observed", expect=None)
def integer_target_is_none(tf):
    """An integer, boolean or string target contributes nothing, and raises nothing."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.cast(x, tf.int32)
    return tape.gradient(y, x)


@integer_target_is_none.twin(raises=TypeError, differs=True)
def _(jax, jnp):
    """An integer output is an error."""
    return jax.grad(lambda x: x.astype(jnp.int32))(3.0)


@case("INT-05", "observed", expect=6.0)
def float_target_beside_integers_counts(tf):
    """A float target still counts beside an integer and a boolean one."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        ys = [x * x, tf.cast(x, tf.int32), x > 0.0]
    return tape.gradient(ys, x)


@case("INT-05", "observed", expect=6.0, modes=NOT_XLA)
def float_target_beside_a_string_counts(tf):
    """It also counts beside a string."""
    x, text = tf.constant(3.0), tf.constant("tape")
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient([y, text], x)


@case("INT-06", "documented", expect=None)
def integer_detour_cuts_the_path(tf):
    """A detour through an integer dtype cuts the path."""
    x = tf.constant(3.5)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.cast(tf.cast(x, tf.int32), tf.float32)
    return tape.gradient(y, x)


@integer_detour_cuts_the_path.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """It gives zero."""
    return jax.grad(lambda x: x.astype(jnp.int32).astype(jnp.float64))(3.5)


@case("INT-06", "documented", expect=3.0)
def integer_detour_is_a_constant_factor(tf):
    """What comes back from the detour counts as a constant."""
    x = tf.constant(3.5)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.cast(tf.cast(x, tf.int32), tf.float32) * x
    return tape.gradient(y, x)


@integer_detour_is_a_constant_factor.twin(expect=3.0)
def _(jax, jnp):
    """The same."""
    return jax.grad(lambda x: x.astype(jnp.int32) * x)(3.5)


@case("INT-06", "observed", expect=None)
def float_after_the_detour_is_untracked(tf):
    """Unlike the output of `floor`, the float after the detour cannot be a source."""
    x = tf.constant(3.5)
    with tf.GradientTape() as tape:
        tape.watch(x)
        whole = tf.cast(tf.cast(x, tf.int32), tf.float32)
        y = whole * whole
    return tape.gradient(y, whole)


@case("INT-07", "observed", expect=[None, 1.0])
def condition_is_none(tf):
    """An input that serves as a condition, an index or a shape gets None, even if watched."""
    flag, x = tf.constant(True), tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch([flag, x])
        y = tf.where(flag, x, 0.0)
    return tape.gradient(y, [flag, x])


@condition_is_none.twin(raises=TypeError, differs=True)
def _(jax, jnp):
    """Differentiating by a condition is an error, without `allow_int=True`."""
    return jax.grad(lambda flag, x: jnp.where(flag, x, 0.0), argnums=(0, 1))(True, 2.0)


@case("INT-07", "observed", expect=[None, None])
def index_and_shape_are_none(tf):
    """The indices of `gather` and the shape of `reshape` get None."""
    x, index, shape = tf.constant([1.0, 2.0]), tf.constant([1, 0]), tf.constant([2, 1])
    with tf.GradientTape() as tape:
        tape.watch([x, index, shape])
        y = tf.reshape(tf.gather(x, index), shape)
    return tape.gradient(y, [index, shape])


@case("INT-07", "observed", expect=array([0, 0]))
def indices_of_top_k_give_zeros(tf):
    """The indices of `top_k` as a target give zeros, because its unused values are fed zeros."""
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        _, indices = tf.math.top_k(x, 1)
    return tape.gradient(indices, x)


@case("INT-08", "observed", expect=6.0)
def float_cast_is_differentiable(tf):
    """A cast between floats is differentiable, and the gradient has the source's dtype."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.cast(x, tf.float64) ** 2
    return tape.gradient(y, x)


@float_cast_is_differentiable.twin(expect=array(6, "float32"))
def _(jax, jnp):
    """The same, once `jax_enable_x64` allows float64 at all."""
    return jax.grad(lambda x: x.astype(jnp.float64) ** 2)(jnp.float32(3))


@case("INT-08", "observed", expect=array(2 + 2e-10, "float64"))
def float64_keeps_its_precision(tf):
    """A float64 source gets a float64 gradient, with digits that float32 would lose."""
    x = tf.constant(1.0000000001, dtype=tf.float64)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, x)


@float64_keeps_its_precision.twin(expect=2 + 2e-10)
def _(jax, jnp):
    """So it does, once `jax_enable_x64` is set."""
    return jax.grad(lambda x: x * x)(1.0000000001)


@case("INT-09", "observed", expect=[array(6, "float16"), array(6, "bfloat16")])
def half_precision_is_differentiable(tf):
    """float16 and bfloat16 are differentiable, and every cast rounds the cotangent."""
    a, b = tf.constant(3.0, dtype=tf.float16), tf.constant(3.0, dtype=tf.bfloat16)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        ys = [a * a, b * b]
    return tape.gradient(ys, [a, b])


@half_precision_is_differentiable.twin(expect=[array(6, "float16"), array(6, "bfloat16")])
def _(jax, jnp):
    """The same."""
    return [jax.grad(lambda x: x * x)(x) for x in (jnp.float16(3), jnp.bfloat16(3))]


@case("INT-09", "observed", expect=array(np.inf, "float16"))
def cotangent_overflows_at_a_cast(tf):
    """A cotangent too large for the source's dtype becomes infinite."""
    x = tf.constant(1.0, dtype=tf.float16)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.cast(x, tf.float32) * 1e5
    return tape.gradient(y, x)


@cotangent_overflows_at_a_cast.twin(expect=array(np.inf, "float16"))
def _(jax, jnp):
    """The same."""
    return jax.grad(lambda x: x.astype(jnp.float32) * 1e5)(jnp.float16(1))


# A compiler may drop a pair of casts and keep the excess precision.
@case("INT-09", "observed", expect=0.0, modes=NOT_XLA)
def cotangent_underflows_at_a_cast(tf):
    """A cotangent too small for float16 is lost on its way through."""
    x = tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.cast(tf.cast(x, tf.float16), tf.float32) * 1e-9
    return tape.gradient(y, x)


@cotangent_underflows_at_a_cast.twin(expect=array(0, "float32"), modes=EAGER)
def _(jax, jnp):
    """The same."""
    return jax.grad(lambda x: x.astype(jnp.float16).astype(jnp.float32) * 1e-9)(jnp.float32(1))


@case("INT-10", "observed", expect=array(6 - 8j, "complex64"))
def complex_gradient_is_conjugated(tf):
    """A complex target is accepted, and the gradient is the conjugate of the derivative."""
    z = tf.constant(3 + 4j, dtype=tf.complex64)
    with tf.GradientTape() as tape:
        tape.watch(z)
        y = z * z
    return tape.gradient(y, z)


@complex_gradient_is_conjugated.twin(expect=array(6 + 8j, "complex128"), differs=True)
def _(jax, jnp):
    """It is not conjugated, and a complex output needs `holomorphic=True`."""
    return jax.grad(lambda z: z * z, holomorphic=True)(3 + 4j)


@case("INT-10", "observed", expect=[array(0.6 + 0.8j, "complex64"), array(1j, "complex64")])
def real_function_of_a_complex_source(tf):
    """For a real target, such as `abs` or `imag`, the gradient points uphill."""
    a, b = tf.constant(3 + 4j, dtype=tf.complex64), tf.constant(3 + 4j, dtype=tf.complex64)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = tf.abs(a) + tf.math.imag(b)
    return tape.gradient(y, [a, b])


@real_function_of_a_complex_source.twin(
    expect=[array(0.6 - 0.8j, "complex128"), array(-1j, "complex128")], differs=True
)
def _(jax, jnp):
    """It is the conjugate of that: conjugate it before a step of descent."""
    return [jax.grad(f)(3 + 4j) for f in (jnp.abs, jnp.imag)]


@case("INT-11", "observed", raises="errors.InvalidArgumentError", modes=EAGER)
def float_and_integer_do_not_mix(tf):
    """Tensors are never promoted: a float32 times an int32 raises InvalidArgumentError."""
    return tf.constant(1.5) * tf.constant(2)


@float_and_integer_do_not_mix.twin(expect=array(3, "float32"), differs=True)
def _(jax, jnp):
    """Arrays are promoted."""
    return jnp.float32(1.5) * jnp.int32(2)


@case("INT-11", "observed", raises="errors.InvalidArgumentError", modes=EAGER)
def float_widths_do_not_mix(tf):
    """So does a float32 times a float64."""
    return tf.constant(1.5) * tf.constant(2.0, dtype=tf.float64)


@float_widths_do_not_mix.twin(expect=3.0, differs=True)
def _(jax, jnp):
    """The wider dtype wins."""
    return jnp.float32(1.5) * jnp.float64(2)


@case("INT-11", "observed", raises=TypeError)
def integer_refuses_a_python_float(tf):
    """An integer tensor times a Python float raises TypeError."""
    x = tf.constant(1)
    return x * 2.0


@case("INT-11", "observed", expect=[3.0, 3.0, 3.0])
def plain_operands_take_the_dtype(tf):
    """Python and NumPy operands take the tensor's dtype."""
    x = tf.constant(1.5)
    return [x * 2, x * np.float64(2), x * np.array(2.0)]


@plain_operands_take_the_dtype.twin(expect=[array(3, "float32"), 3.0, 3.0], differs=True)
def _(jax, jnp):
    """Only Python's numbers do: NumPy's widen the result."""
    x = jnp.float32(1.5)
    return [x * 2, x * np.float64(2), x * np.array(2.0)]


@case("INT-11", "observed", expect=array(1.5, "float64"), needs=["dtype:float64"])
def integer_division_is_float64(tf):
    """Dividing one int32 by another gives float64."""
    a, b = tf.constant(3), tf.constant(2)
    return a / b


@case("INT-11", "observed", expect=array(1, "float64"))
def numpy_array_keeps_its_dtype(tf):
    """A constant made from a float64 array is float64."""
    return tf.constant(np.array(1.0))
