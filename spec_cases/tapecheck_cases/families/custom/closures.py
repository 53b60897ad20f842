# mypy: allow-untyped-defs, no-check-untyped-defs
"""CUSTOM: the variables and tensors that the body closes over."""

from tapecheck_cases import EAGER, case


@case("CUSTOM-06", "documented", expect=[10.0, 20.0])
def variables_get_their_own_gradients(tf):
    """If the body reads trainable variables, the gradient function answers for `variables` too."""
    x, v = tf.constant(3.0), tf.Variable(2.0)

    @tf.custom_gradient
    def scale(x):
        return x * v, lambda dy, variables: (dy * 10.0, [dy * 20.0])

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = scale(x)
    return tape.gradient(y, [x, v])


@variables_get_their_own_gradients.twin(expect=(10.0, 20.0), differs=True)
def _(jax, jnp):
    """Pass parameters as arguments."""
    scale = jax.custom_vjp(lambda x, v: x * v)
    scale.defvjp(lambda x, v: (x * v, None), lambda _, dy: (dy * 10.0, dy * 20.0))
    return jax.grad(scale, argnums=(0, 1))(3.0, 2.0)


@case("CUSTOM-06", "documented", raises=TypeError)
def variables_must_be_accepted(tf):
    """If it does not accept `variables`, the forward call raises TypeError."""
    x, v = tf.constant(3.0), tf.Variable(2.0)
    scale = tf.custom_gradient(lambda x: (x * v, lambda dy: dy))
    return scale(x)


@case("CUSTOM-06", "documented", raises=ValueError)
def wrong_count_of_variables_raises(tf):
    """A list of the wrong length for them raises ValueError."""
    x, v = tf.constant(3.0), tf.Variable(2.0)
    scale = tf.custom_gradient(lambda x: (x * v, lambda dy, variables: (dy, [dy, dy])))
    with tf.GradientTape() as tape:
        y = scale(x)
    return tape.gradient(y, v)


@case("CUSTOM-07", "accidental", expect=[20.0, 30.0, 50.0], modes=EAGER)
def variables_come_in_any_order(tf):
    """`variables` comes in no fixed order, so only an answer that follows it is right."""
    x = tf.constant(1.0)
    a, b, c = tf.Variable(2.0), tf.Variable(3.0), tf.Variable(5.0)

    @tf.custom_gradient
    def scale(x):
        return x * a * b * c, lambda dy, variables: (dy, [dy * v * 10.0 for v in variables])

    with tf.GradientTape() as tape:
        y = scale(x)
    return tape.gradient(y, [a, b, c])


@case("CUSTOM-07", "accidental", raises=TypeError)
def variables_is_not_passed_when_there_are_none(tf):
    """With no variables the keyword is not passed, so it needs a default."""
    x = tf.constant(3.0)
    square = tf.custom_gradient(lambda x: (x * x, lambda dy, variables: dy))
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = square(x)
    return tape.gradient(y, x)


@case("CUSTOM-08", "observed", expect=[10.0, None])
def closed_over_tensor_is_none(tf):
    """A tensor or frozen variable that the body closes over gets None, even if it is watched."""
    x, c = tf.constant(3.0), tf.constant(2.0)
    scale = tf.custom_gradient(lambda x: (x * c, lambda dy: dy * 10.0))
    with tf.GradientTape() as tape:
        tape.watch([x, c])
        y = scale(x)
    return tape.gradient(y, [x, c])


@closed_over_tensor_is_none.twin(raises="errors.UnexpectedTracerError", differs=True)
def _(jax, jnp):
    """Closing over a value that is being differentiated is an error."""

    def f(x, c):
        scale = jax.custom_vjp(lambda x: x * c)
        scale.defvjp(lambda x: (x * c, None), lambda _, dy: (dy * 10.0,))
        return scale(x)

    return jax.grad(f, argnums=(0, 1))(3.0, 2.0)


@case("CUSTOM-08", "observed", expect=[10.0, None])
def closed_over_frozen_variable_is_none(tf):
    """A frozen variable is not among `variables`."""
    x, frozen = tf.constant(3.0), tf.Variable(2.0, trainable=False)
    scale = tf.custom_gradient(lambda x: (x * frozen, lambda dy: dy * 10.0))
    with tf.GradientTape() as tape:
        tape.watch([x, frozen])
        y = scale(x)
    return tape.gradient(y, [x, frozen])
