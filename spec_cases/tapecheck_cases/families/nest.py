# mypy: allow-untyped-defs, no-check-untyped-defs
"""NEST: several tapes at once, and higher derivatives."""

from tapecheck_cases import array, case


@case("NEST-01", "documented", expect=[27.0, 18.0])
def outer_tape_records_the_backward_pass(tf):
    """An outer tape records the backward pass of an inner one, which gives second derivatives."""
    x = tf.constant(3.0)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = x * x * x
        slope = inner.gradient(y, x)
    return [slope, outer.gradient(slope, x)]


@outer_tape_records_the_backward_pass.twin(expect=18.0)
def _(jax, jnp):
    """Apply `grad` twice."""
    return jax.grad(jax.grad(lambda x: x * x * x))(3.0)


@case("NEST-01", "documented", expect=72.0)
def third_derivative(tf):
    """Three tapes give a third derivative."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as middle:
            with tf.GradientTape() as inner:
                y = v**4
            first = inner.gradient(y, v)
        second = middle.gradient(first, v)
    return outer.gradient(second, v)


@third_derivative.twin(expect=72.0)
def _(jax, jnp):
    """Apply `grad` three times."""
    return jax.grad(jax.grad(jax.grad(lambda x: x**4)))(3.0)


@case("NEST-02", "observed", expect=None)
def inner_gradient_must_run_in_the_outer_block(tf):
    """The outer tape sees the inner `gradient` call only if it runs inside the outer block."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as outer, tf.GradientTape() as inner:
        y = v * v * v
    return outer.gradient(inner.gradient(y, v), v)


@case("NEST-03", "observed", expect=[27.0, None])
def inner_watch_is_not_shared(tf):
    """Each tape has its own watches: what the inner one watches, the outer one does not."""
    x = tf.constant(3.0)
    with tf.GradientTape() as outer, tf.GradientTape() as inner:
        inner.watch(x)
        y = x * x * x
    return [inner.gradient(y, x), outer.gradient(y, x)]


@inner_watch_is_not_shared.twin(expect=2.0)
def _(jax, jnp):
    """Each `grad` has its own arguments."""
    return jax.grad(lambda a: jax.grad(lambda b: a * b * b)(1.0))(3.0)


@case("NEST-03", "observed", expect=[None, 27.0])
def outer_watch_is_not_shared(tf):
    """Nor does the inner tape watch what the outer one does."""
    x = tf.constant(3.0)
    with tf.GradientTape() as outer, tf.GradientTape() as inner:
        outer.watch(x)
        y = x * x * x
    return [inner.gradient(y, x), outer.gradient(y, x)]


@case("NEST-03", "observed", expect=[None, 6.0, None])
def automatic_watching_is_not_shared(tf):
    """`watch_accessed_variables` holds for one tape, not for those inside or around it."""
    v = tf.Variable(3.0)
    with (
        tf.GradientTape(watch_accessed_variables=False) as outer,
        tf.GradientTape() as middle,
        tf.GradientTape(watch_accessed_variables=False) as inner,
    ):
        y = v * v
    return [inner.gradient(y, v), middle.gradient(y, v), outer.gradient(y, v)]


@case("NEST-04", "observed", expect=[None, 6.0])
def pause_is_for_one_tape(tf):
    """`stop_recording` pauses one tape, whereas `stop_gradient` blinds them all."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as outer, tf.GradientTape() as inner, inner.stop_recording():
        y = v * v
    return [inner.gradient(y, v), outer.gradient(y, v)]


@case("NEST-04", "observed", expect=[3.0, 3.0])
def stop_gradient_is_for_all_tapes(tf):
    """No tape sees through `stop_gradient`."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as outer, tf.GradientTape() as inner:
        y = tf.stop_gradient(v) * v
    return [inner.gradient(y, v), outer.gradient(y, v)]


@stop_gradient_is_for_all_tapes.twin(expect=[3.0, 3.0])
def _(jax, jnp):
    """Nor does any `grad`."""
    f = jax.value_and_grad(lambda x: jax.lax.stop_gradient(x) * x)
    outer, inner = jax.grad(f, has_aux=True)(3.0)
    return [inner, outer]


@case("NEST-05", "observed", expect=[None, 27.0])
def tapes_may_exit_in_any_order(tf):
    """The recording tapes are a set, not a stack: the first to enter may be the first to exit."""
    v = tf.Variable(3.0)
    from contextlib import ExitStack

    with ExitStack() as block_of_first:
        first = block_of_first.enter_context(tf.GradientTape())
        with tf.GradientTape() as second:
            y = v * v
            block_of_first.close()
            z = y * v
    return [first.gradient(z, v), second.gradient(z, v)]


@case("NEST-06", "observed", expect=[None, None, None])
def second_derivative_of_a_line_is_none(tf):
    """A higher derivative is None, not zero, when the backward formula reads no tracked float."""
    x = tf.Variable(2.0)

    def second_derivative(f):
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                y = f(x)
            slope = inner.gradient(y, x)
        return outer.gradient(slope, x)

    return [second_derivative(f) for f in (lambda x: 3.0 * x, lambda x: x + x, lambda x: x / 2.0)]


@second_derivative_of_a_line_is_none.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """It is zero."""
    return jax.grad(jax.grad(lambda x: 3.0 * x))(2.0)


@case("NEST-06", "observed", expect=[None, None, None])
def second_derivative_of_a_linear_map_is_none(tf):
    """So it is for a product with a constant matrix, a sum and a mean."""
    x, matrix = tf.Variable([[1.0, 2.0]]), tf.constant([[3.0], [4.0]])

    def second_derivative(f):
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                y = f(x)
            slope = inner.gradient(y, x)
        return outer.gradient(slope, x)

    return [second_derivative(f) for f in (lambda x: x @ matrix, tf.reduce_sum, tf.reduce_mean)]


@second_derivative_of_a_linear_map_is_none.twin(expect=[array([0, 0], "float64")] * 3, differs=True)
def _(jax, jnp):
    """It is zero."""
    x = jnp.array([1.0, 2.0])
    maps = lambda x: x @ jnp.array([3.0, 4.0]), jnp.sum, jnp.mean
    return [jax.hessian(f)(x)[0] for f in maps]


@case("NEST-06", "observed", expect=[None] * 6)
def second_derivative_of_a_selection_is_none(tf):
    """So it is for `sign`, and for the ops that select by a boolean mask."""
    x = tf.Variable([1.0, 2.0])

    def second_derivative(f):
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                y = f(x)
            slope = inner.gradient(y, x)
        return outer.gradient(slope, x)

    return [
        second_derivative(tf.sign),
        second_derivative(lambda x: tf.where(x > 1.5, x, 0.0)),
        second_derivative(lambda x: tf.maximum(x, 1.5)),
        second_derivative(lambda x: tf.minimum(x, 1.5)),
        second_derivative(lambda x: tf.clip_by_value(x, 0.0, 1.5)),
        second_derivative(tf.reduce_max),
    ]


@case("NEST-06", "observed", expect=[None, None, None])
def third_derivative_of_a_square_is_none(tf):
    """For `x * x`, `square` and `abs`, it is the third derivative that is None."""
    x = tf.Variable(2.0)

    def derivative(f, order):
        with tf.GradientTape() as tape:
            y = f(x) if order == 1 else derivative(f, order - 1)
        return tape.gradient(y, x)

    return [derivative(f, 3) for f in (lambda x: x * x, tf.square, tf.abs)]


@third_derivative_of_a_square_is_none.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """It is zero."""
    return jax.grad(jax.grad(jax.grad(lambda x: x * x)))(2.0)


@case("NEST-07", "observed", expect=[0.0, 0.0, 0.0])
def second_derivative_of_relu_is_zero(tf):
    """A higher derivative is a real zero when the backward formula does read a tracked float."""
    x = tf.Variable(2.0)

    def second_derivative(f):
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                y = f(x)
            slope = inner.gradient(y, x)
        return outer.gradient(slope, x)

    return [second_derivative(f) for f in (tf.nn.relu, tf.abs, lambda x: x**1)]


@second_derivative_of_relu_is_zero.twin(expect=[0.0, 0.0, 0.0])
def _(jax, jnp):
    """Zeros as well."""
    return [jax.grad(jax.grad(f))(2.0) for f in (jax.nn.relu, jnp.abs, lambda x: x**1)]


@case("NEST-07", "observed", expect=[0.0, 0.0])
def third_derivative_of_a_power_is_zero(tf):
    """The third derivatives of `x ** 2` and `relu` are zero, unlike that of `x * x`."""
    x = tf.Variable(2.0)

    def derivative(f, order):
        with tf.GradientTape() as tape:
            y = f(x) if order == 1 else derivative(f, order - 1)
        return tape.gradient(y, x)

    return [derivative(f, 3) for f in (lambda x: x**2, tf.nn.relu)]


@third_derivative_of_a_power_is_zero.twin(expect=[0.0, 0.0])
def _(jax, jnp):
    """Zeros as well."""
    return [jax.grad(jax.grad(jax.grad(f)))(2.0) for f in (lambda x: x**2, jax.nn.relu)]


@case("NEST-08", "observed", expect=12.0)
def tape_that_saw_only_the_backward_pass(tf):
    """A tape that recorded only the backward pass gives part of the second derivative."""
    x = tf.constant(3.0)
    with tf.GradientTape() as first:
        first.watch(x)
        y = x * x * x
    with tf.GradientTape() as second:
        second.watch(x)
        slope = first.gradient(y, x)
    # Of the true 18, the 6 that comes through the saved `x * x` is missing.
    return second.gradient(slope, x)


@case("NEST-08", "observed", expect=None)
def backward_pass_alone_does_not_reach_a_variable(tf):
    """For a variable it gives None, since it does not track the reads that were saved."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as first:
        y = v * v * v
    with tf.GradientTape() as second:
        second.watch(v)
        slope = first.gradient(y, v)
    return second.gradient(slope, v)


@case("NEST-09", "observed", expect=6.0)
def gradient_is_differentiable_in_its_seed(tf):
    """A gradient can be differentiated with respect to its seed."""
    x, seed = tf.constant(3.0), tf.constant(5.0)
    with tf.GradientTape() as outer:
        outer.watch(seed)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = x * x
        gradient = inner.gradient(y, x, output_gradients=seed)
    return outer.gradient(gradient, seed)


@gradient_is_differentiable_in_its_seed.twin(expect=6.0)
def _(jax, jnp):
    """Differentiate the function that `vjp` returns."""
    _, pull_back = jax.vjp(lambda x: x * x, 3.0)
    return jax.grad(lambda seed: pull_back(seed)[0])(5.0)


@case("NEST-10", "observed", expect=2.0)
def inner_source_collects_every_use(tf):
    """An inner source that is the very tensor that its function closes over collects both uses."""
    x = tf.constant(1.0)

    def slope(f, at):
        with tf.GradientTape() as tape:
            tape.watch(at)
            y = f(at)
        return tape.gradient(y, at)

    return slope(lambda a: a * slope(lambda b: a + b, a), x)


@inner_source_collects_every_use.twin(expect=1.0, differs=True)
def _(jax, jnp):
    """The argument and the closed-over value are always kept apart."""
    return jax.grad(lambda a: a * jax.grad(lambda b: a + b)(a))(1.0)


@case("NEST-10", "observed", expect=1.0)
def identity_keeps_the_uses_apart(tf):
    """Passing `identity` of it keeps the two apart."""
    x = tf.constant(1.0)

    def slope(f, at):
        with tf.GradientTape() as tape:
            tape.watch(at)
            y = f(at)
        return tape.gradient(y, at)

    return slope(lambda a: a * slope(lambda b: a + b, tf.identity(a)), x)


@case("NEST-11", "documented", expect=array([6, 0]))
def forward_over_reverse(tf):
    """A `ForwardAccumulator` and a tape compose: the one entered first differentiates the other."""
    x, direction = tf.constant([1.0, 2.0]), tf.constant([1.0, 0.0])
    with tf.autodiff.ForwardAccumulator(x, direction) as accumulator:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x**3
        gradient = tape.gradient(y, x)
    return accumulator.jvp(gradient)


@forward_over_reverse.twin(expect=array([6, 0]))
def _(jax, jnp):
    """`jvp` and `grad` compose freely."""
    x, direction = jnp.array([1.0, 2.0]), jnp.array([1.0, 0.0])
    return jax.jvp(jax.grad(lambda x: (x**3).sum()), [x], [direction])[1]


@case("NEST-11", "documented", expect=18.0)
def reverse_over_forward(tf):
    """A tape around an accumulator differentiates its `jvp`."""
    x, direction = tf.constant(3.0), tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        with tf.autodiff.ForwardAccumulator(x, direction) as accumulator:
            y = x**3
        slope = accumulator.jvp(y)
    return tape.gradient(slope, x)


@reverse_over_forward.twin(expect=18.0)
def _(jax, jnp):
    """The same."""
    return jax.grad(lambda x: jax.jvp(lambda x: x**3, [x], [1.0])[1])(3.0)


@case("NEST-11", "observed", expect=None)
def tape_inside_an_accumulator_misses_its_jvp(tf):
    """A tape entered after the accumulator does not see how the `jvp` was computed."""
    x, direction = tf.constant(3.0), tf.constant(1.0)
    with tf.autodiff.ForwardAccumulator(x, direction) as accumulator, tf.GradientTape() as tape:
        tape.watch(x)
        slope = accumulator.jvp(x**3)
    return tape.gradient(slope, x)


@case("NEST-11", "documented", expect=None)
def accumulator_watches_nothing_by_itself(tf):
    """An accumulator does not watch trainable variables."""
    x, direction, v = tf.constant(3.0), tf.constant(1.0), tf.Variable(3.0)
    with tf.autodiff.ForwardAccumulator(x, direction) as accumulator:
        y = v * v
    return accumulator.jvp(y)
