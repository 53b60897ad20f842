# mypy: allow-untyped-defs, no-check-untyped-defs
"""MODE: `tf.function` and XLA.

A tape is either inside the traced function or around a call to it. These cases do their own
compiling, so they are the same on a subject of any mode.
"""

import numpy as np

from tapecheck_cases import array, case, slices


@case("MODE-01", "observed", expect=[[3.0, None, None, None, None]] * 2)
def none_survives_inside(tf):
    """Tracing does not by itself turn None into zeros, with or without XLA."""

    def gradients(*sources):
        x, stopped, floored, count, _unused = sources
        with tf.GradientTape() as tape:
            tape.watch(sources)
            y = x * tf.stop_gradient(stopped) + tf.floor(floored) + tf.cast(count, tf.float32)
        return tape.gradient(y, list(sources))

    sources = [tf.constant(value) for value in (2.0, 3.0, 1.5, 4, 5.0)]
    return [tf.function(gradients, jit_compile=xla)(*sources) for xla in (False, True)]


@none_survives_inside.twin(expect=(3.0, 0.0), differs=True)
def _(jax, jnp):
    """They are zeros, with or without `jit`."""
    return jax.jit(jax.grad(lambda a, b: a * jax.lax.stop_gradient(b), argnums=(0, 1)))(2.0, 3.0)


@case("MODE-01", "observed", expect=[[3.0, None, None, None, None]] * 2)
def none_survives_around(tf):
    """Nor does it for a tape around a function of one output."""

    def f(x, stopped, floored, count, unused):
        return x * tf.stop_gradient(stopped) + tf.floor(floored) + tf.cast(count, tf.float32)

    sources = [tf.constant(value) for value in (2.0, 3.0, 1.5, 4, 5.0)]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        ys = [tf.function(f, jit_compile=xla)(*sources) for xla in (False, True)]
    return [tape.gradient(y, sources) for y in ys]


@case("MODE-01", "observed", expect=[slices([1, 1, 1], [0, 0, 2], rows=3)] * 2)
def slices_survive_inside(tf):
    """`IndexedSlices` come out of a traced function as they are."""

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.gather(x, [0, 0, 2])
        return tape.gradient(y, x)

    x = tf.constant([1.0, 2.0, 3.0])
    return [tf.function(gradient, jit_compile=xla)(x) for xla in (False, True)]


@case("MODE-01", "observed", expect=[slices([1, 1, 1], [0, 0, 2], rows=3)] * 2)
def slices_survive_around(tf):
    """They also come back through one."""
    x = tf.constant([1.0, 2.0, 3.0])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        ys = [
            tf.function(lambda x: tf.gather(x, [0, 0, 2]), jit_compile=xla)(x)
            for xla in (False, True)
        ]
    return [tape.gradient(y, x) for y in ys]


@case("MODE-02", "observed", expect=[[None, 6.0, 0.0]] * 2)
def graph_branch_gives_zeros(tf):
    """In a graph, the branch that was not taken gives zeros and not None."""

    def gradients(p, a, b):
        with tf.GradientTape() as tape:
            tape.watch([p, a, b])
            y = a * a if p > 0.0 else b * b
        return tape.gradient(y, [p, a, b])

    p, a, b = tf.constant(1.0), tf.constant(3.0), tf.constant(4.0)
    return [tf.function(gradients, jit_compile=xla)(p, a, b) for xla in (False, True)]


@graph_branch_gives_zeros.twin(raises="errors.TracerBoolConversionError", differs=True)
def _(jax, jnp):
    """`jit` does not convert an `if`: write `lax.cond`."""
    return jax.jit(jax.grad(lambda a, p: a * a if p > 0 else a))(3.0, 1.0)


@case("MODE-02", "observed", expect=[[None, 6.0, 0.0]] * 2)
def graph_cond_gives_zeros_around(tf):
    """A tape around the call finds the same for `tf.cond`."""

    def f(p, a, b):
        return tf.cond(p > 0.0, lambda: a * a, lambda: b * b)

    sources = [tf.constant(1.0), tf.constant(3.0), tf.constant(4.0)]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(sources)
        ys = [tf.function(f, jit_compile=xla)(*sources) for xla in (False, True)]
    return [tape.gradient(y, sources) for y in ys]


@case("MODE-02", "observed", expect=[6.0, 0.0])
def constant_condition_gives_zeros(tf):
    """That holds even if the condition is a constant tensor."""

    @tf.function
    def gradients(a, b):
        with tf.GradientTape() as tape:
            tape.watch([a, b])
            y = tf.cond(tf.constant(True), lambda: a * a, lambda: b * b)
        return tape.gradient(y, [a, b])

    return gradients(tf.constant(3.0), tf.constant(4.0))


@constant_condition_gives_zeros.twin(expect=[6.0, 0.0])
def _(jax, jnp):
    """Zeros as well."""

    def f(pair):
        return jax.lax.cond(True, lambda: pair[0] ** 2, lambda: pair[1] ** 2)

    return jax.jit(jax.grad(f))([3.0, 4.0])


@case("MODE-02", "observed", expect=0.0)
def graph_loop_of_no_trips_gives_zero(tf):
    """A graph loop that makes no trip gives zero."""

    @tf.function
    def slope(x, start):
        with tf.GradientTape() as tape:
            tape.watch(x)
            [y] = tf.while_loop(lambda y: y < 10.0, lambda y: [y * x], [start])
        return tape.gradient(y, x)

    return slope(tf.constant(2.0), tf.constant(20.0))


@case("MODE-03", "observed", expect=[[6.0, None], [6.0, 0.0]])
def unused_output_gives_zeros(tf):
    """To a tape around it a call is one op, so what feeds only an unused output gets zeros."""

    def squares(a, b):
        return a * a, b * b

    a, b = tf.constant(3.0), tf.constant(4.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([a, b])
        eager, traced = squares(a, b)[0], tf.function(squares)(a, b)[0]
    return [tape.gradient(eager, [a, b]), tape.gradient(traced, [a, b])]


@unused_output_gives_zeros.twin(expect=(6.0, 0.0))
def _(jax, jnp):
    """Zeros as well."""
    squares = jax.jit(lambda a, b: (a * a, b * b))
    return jax.grad(lambda a, b: squares(a, b)[0], argnums=(0, 1))(3.0, 4.0)


@case("MODE-04", "observed", expect=[2.0, np.nan])
def unused_output_can_give_nan(tf):
    """Those zeros become NaN at an infinite slope, where eager code has a finite gradient."""

    def f(x):
        return x * 2.0, tf.math.log(x)

    x = tf.constant(0.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        eager, traced = f(x)[0], tf.function(f)(x)[0]
    return [tape.gradient(eager, x), tape.gradient(traced, x)]


@unused_output_can_give_nan.twin(expect=2.0, differs=True)
def _(jax, jnp):
    """An unused output of a jitted function adds nothing."""
    f = jax.jit(lambda x: (x * 2.0, jnp.log(x)))
    return jax.grad(lambda x: f(x)[0])(0.0)


@case("MODE-05", "observed", expect=[None, 0.0])
def one_tracked_input_tracks_every_output(tf):
    """One tracked input makes all outputs of a call tracked, and links between them are hidden."""

    def squares(a, b):
        return a * a, b * b

    a, b = tf.constant(3.0), tf.constant(4.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(a)
        eager, traced = squares(a, b)[1] ** 2, tf.function(squares)(a, b)[1] ** 2
    return [tape.gradient(eager, a), tape.gradient(traced, a)]


@case("MODE-05", "observed", expect=None)
def links_between_outputs_are_hidden(tf):
    """An output that was computed from another has no gradient with respect to it."""

    @tf.function
    def powers(x):
        square = x * x
        return square, square * square

    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        square, fourth = powers(x)
    return tape.gradient(fourth, square)


@case("MODE-06", "observed", expect=0.0)
def second_derivative_around_is_zero(tf):
    """Around a call, a second derivative that is None in eager code can become zero."""
    x = tf.constant(2.0)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = tf.function(lambda x: 3.0 * x)(x)
        slope = inner.gradient(y, x)
    return outer.gradient(slope, x)


@second_derivative_around_is_zero.twin(expect=0.0)
def _(jax, jnp):
    """Zero as well."""
    return jax.grad(jax.grad(jax.jit(lambda x: 3.0 * x)))(2.0)


@case("MODE-07", "observed", expect=[[27.0, 27.0], [9.0, 18.0]])
def one_tensor_becomes_two_arguments(tf):
    """Identity does not cross a traced call: one tensor passed twice is two sources inside."""

    def gradients(a, b):
        with tf.GradientTape() as tape:
            tape.watch([a, b])
            y = a * b * b
        return tape.gradient(y, [a, b])

    x = tf.constant(3.0)
    return [gradients(x, x), tf.function(gradients)(x, x)]


@one_tensor_becomes_two_arguments.twin(expect=(9.0, 18.0))
def _(jax, jnp):
    """They are always two."""
    x = jnp.array(3.0)
    return jax.jit(jax.grad(lambda a, b: a * b * b, argnums=(0, 1)))(x, x)


@case("MODE-07", "observed", expect=None)
def returned_argument_is_a_new_tensor(tf):
    """An argument that is handed back is a new tensor, which the unwatched one does not reach."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        y = tf.function(lambda x: x)(x)
    return tape.gradient(y, x)


@case("MODE-08", "observed", raises=LookupError)
def missing_gradient_raises_in_the_forward_call(tf):
    """Under a tape, a traced function that holds an op with no gradient raises when called."""
    x = tf.constant([1.5])
    with tf.GradientTape() as tape:
        tape.watch(x)
        tf.function(lambda x: tf.unique(x)[0])(x)


@missing_gradient_raises_in_the_forward_call.twin(
    raises=NotImplementedError, later={"expect": None}
)
def _(jax, jnp):
    """It fails as early. By 0.12, `nextafter` has a rule."""
    jax.vjp(jax.jit(lambda x: jnp.nextafter(x, 2.0)), 1.5)


@case("MODE-09", "observed", raises=AttributeError)
def numpy_raises_when_traced(tf):
    """Traced code keeps the tape's rules, but cannot call `.numpy()` or keep making variables."""
    return tf.function(lambda x: tf.constant(x.numpy()))(tf.constant(3.0))


@numpy_raises_when_traced.twin(raises="errors.TracerArrayConversionError")
def _(jax, jnp):
    """NumPy refuses a traced value."""
    return jax.jit(lambda x: np.asarray(x))(3.0)


@case("MODE-09", "observed", raises=ValueError)
def new_variable_on_every_call_raises(tf):
    """A traced function that makes a variable on every call raises ValueError."""
    return tf.function(lambda x: tf.Variable(2.0) * x)(tf.constant(3.0))


@case("MODE-09", "observed", expect=[6.0, None, None, 0.0])
def watching_and_zero_are_unchanged(tf):
    """Trainable variables are watched, other sources are not, and `ZERO` works."""
    v, frozen = tf.Variable(2.0), tf.Variable(2.0, trainable=False)

    @tf.function
    def gradients(x):
        with tf.GradientTape(persistent=True) as tape:
            y = v * frozen * x
        zero = tape.gradient(y, x, unconnected_gradients="zero")
        return [*tape.gradient(y, [v, frozen, x]), zero]

    return gradients(tf.constant(3.0))


@case("MODE-09", "observed", expect=[None, 16.0])
def assignment_is_unchanged(tf):
    """An assignment still cuts the path, and the reads before and after it are still summed."""
    v = tf.Variable(2.0)

    @tf.function
    def gradients(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            a = v * v
            v.assign(x * 2.0)
            y = a + v * v
        return tape.gradient(y, [x, v])

    return gradients(tf.constant(3.0))


@case("MODE-09", "observed", raises=RuntimeError)
def default_tape_still_answers_once(tf):
    """A default tape still answers only once."""

    @tf.function
    def twice(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x * x
        return [tape.gradient(y, x), tape.gradient(y, x)]

    return twice(tf.constant(3.0))


@case("MODE-10", "observed", raises="errors.InvalidArgumentError")
def xla_loop_needs_a_bound(tf):
    """XLA differentiates a `while_loop` only with `maximum_iterations`, and the tape inside."""

    @tf.function(jit_compile=True)
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            [y] = tf.while_loop(lambda y: y < 10.0, lambda y: [y * x], [x])
        return tape.gradient(y, x)

    return slope(tf.constant(2.0))


@xla_loop_needs_a_bound.twin(raises=ValueError)
def _(jax, jnp):
    """`lax.while_loop` has no reverse mode at all."""
    slope = jax.grad(lambda x: jax.lax.while_loop(lambda y: y < 10, lambda y: y * x, x))
    return jax.jit(slope)(2.0)


@case("MODE-10", "observed", expect=32.0)
def bounded_xla_loop_works_inside(tf):
    """With a bound, a tape inside the function gets the gradient."""

    @tf.function(jit_compile=True)
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            [y] = tf.while_loop(lambda y: y < 10.0, lambda y: [y * x], [x], maximum_iterations=9)
        return tape.gradient(y, x)

    return slope(tf.constant(2.0))


@bounded_xla_loop_works_inside.twin(expect=32.0)
def _(jax, jnp):
    """Use `fori_loop` with fixed bounds."""
    return jax.jit(jax.grad(lambda x: jax.lax.fori_loop(0, 3, lambda _, y: y * x, x)))(2.0)


@case("MODE-10", "observed", raises="errors.UnimplementedError")
def bounded_xla_loop_fails_around(tf):
    """A tape around the function raises UnimplementedError."""

    @tf.function(jit_compile=True)
    def power(x):
        return tf.while_loop(lambda y: y < 10.0, lambda y: [y * x], [x], maximum_iterations=9)

    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = power(x)
    return tape.gradient(y, x)


@case("MODE-10", "observed", raises="errors.UnimplementedError")
def xla_map_fn_fails_around(tf):
    """So it does around `map_fn`."""
    squares = tf.function(lambda x: tf.map_fn(lambda row: row * row, x), jit_compile=True)
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = squares(x)
    return tape.gradient(y, x)


@case("MODE-11", "observed", expect=[0.0, 0.0, 1.0, 0.0, 1.0])
def xla_keeps_the_tie_rules(tf):
    """XLA decides ties as eager code does, but has NaN in other places."""

    @tf.function(jit_compile=True)
    def slopes(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            ys = [tf.abs(x), tf.nn.relu(x), tf.maximum(x, 0.0), tf.maximum(0.0, x)]
            ys.append(tf.clip_by_value(x, 0.0, 1.0))
        return [tape.gradient(y, x) for y in ys]

    return slopes(tf.constant(0.0))


@case("MODE-11", "observed", expect=[0.0, np.nan])
def xla_loses_the_shield_of_sqrt(tf):
    """An unselected `sqrt` of a negative number gives zero eagerly, and NaN under XLA."""

    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.where(x > 0.0, tf.sqrt(x), 0.0)
        return tape.gradient(y, x)

    x = tf.constant(-1.0)
    return [slope(x), tf.function(slope, jit_compile=True)(x)]


@xla_loses_the_shield_of_sqrt.twin(expect=np.nan)
def _(jax, jnp):
    """NaN, as under XLA."""
    return jax.jit(jax.grad(lambda x: jnp.where(x > 0, jnp.sqrt(x), 0.0)))(-1.0)


@case("MODE-11", "observed", expect=[np.nan, 0.0])
def xla_selects_in_relu(tf):
    """`sqrt` of an inactive `relu` gives NaN eagerly, and zero under XLA."""

    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sqrt(tf.nn.relu(x))
        return tape.gradient(y, x)

    x = tf.constant(-1.0)
    return [slope(x), tf.function(slope, jit_compile=True)(x)]


@xla_selects_in_relu.twin(expect=0.0)
def _(jax, jnp):
    """Zero, as under XLA."""
    return jax.jit(jax.grad(lambda x: jnp.sqrt(jax.nn.relu(x))))(-1.0)


@case("MODE-11", "observed", expect=[array([np.nan, np.nan]), array([0, 1])])
def xla_skips_nan_in_reduce_max(tf):
    """A NaN in `reduce_max` spoils the whole gradient eagerly, and is passed over under XLA."""

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.reduce_max(x)
        return tape.gradient(y, x)

    x = tf.constant([np.nan, 1.0])
    return [gradient(x), tf.function(gradient, jit_compile=True)(x)]
