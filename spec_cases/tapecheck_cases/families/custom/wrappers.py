# mypy: allow-untyped-defs, no-check-untyped-defs
"""CUSTOM: `grad_pass_through` and `recompute_grad`."""

from tapecheck_cases import case


@case("CUSTOM-13", "documented", expect=[2.0, 1.0])
def pass_through_has_slope_one(tf):
    """`grad_pass_through(f)` computes `f`, and has the gradient of the identity."""
    x = tf.constant(2.4)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.grad_pass_through(tf.round)(x)
    return [y, tape.gradient(y, x)]


@pass_through_has_slope_one.twin(expect=(2.0, 1.0))
def _(jax, jnp):
    """Add the stopped difference to the input."""
    return jax.value_and_grad(lambda x: x + jax.lax.stop_gradient(jnp.round(x) - x))(2.4)


@case("CUSTOM-13", "observed", expect=[1.0, None])
def pass_through_ignores_variables(tf):
    """A variable that `f` reads gets None."""
    x, v = tf.constant(3.0), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.grad_pass_through(lambda x: x * v)(x)
    return tape.gradient(y, [x, v])


@case("CUSTOM-13", "observed", expect=1.0)
def pass_through_does_not_fix_shapes(tf):
    """The cotangent keeps the output's shape, even if the input has another."""
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.grad_pass_through(tf.reduce_sum)(x)
    return tape.gradient(y, x)


@case("CUSTOM-14", "observed", expect=[[12.0, 9.0], [60.0, 9.0]])
def recompute_reads_variables_again(tf):
    """`recompute_grad` runs the body again at `gradient`, with what the variables hold by then."""
    x, v = tf.constant(3.0), tf.Variable(2.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = tf.recompute_grad(lambda x: x * x * v)(x)
    before = tape.gradient(y, [x, v])
    v.assign(10.0)
    return [before, tape.gradient(y, [x, v])]


@recompute_reads_variables_again.twin(expect=(12.0, 9.0))
def _(jax, jnp):
    """Use `checkpoint`; nothing can change in between."""
    return jax.grad(jax.checkpoint(lambda x, v: x * x * v), argnums=(0, 1))(3.0, 2.0)


@case("CUSTOM-14", "observed", expect=[2.0, 0.0, None])
def recompute_sees_only_its_arguments(tf):
    """An unused argument gets zero, and a closed-over tensor None."""
    x, unused, c = tf.constant(3.0), tf.constant(1.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch([x, unused, c])
        y = tf.recompute_grad(lambda x, unused: x * c)(x, unused)
    return tape.gradient(y, [x, unused, c])


@recompute_sees_only_its_arguments.twin(expect=(2.0, 3.0), differs=True)
def _(jax, jnp):
    """What `checkpoint` closes over stays differentiable."""
    return jax.grad(lambda x, c: jax.checkpoint(lambda x: x * c)(x), argnums=(0, 1))(3.0, 2.0)
