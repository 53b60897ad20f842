# mypy: allow-untyped-defs, no-check-untyped-defs
"""FLOW: branches and loops, run eagerly."""

from tapecheck_cases import EAGER, NOT_XLA, case


@case("FLOW-01", "documented", expect=[5.0, None, None], modes=EAGER)
def only_the_branch_taken_is_recorded(tf):
    """Only the branch that ran is recorded, and the condition gets None."""
    a, b, x = tf.constant(2.0), tf.constant(3.0), tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch([a, b, x])
        y = a * 5.0 if x > 0.0 else b * b
    return tape.gradient(y, [a, b, x])


@only_the_branch_taken_is_recorded.twin(expect=(5.0, 0.0, 0.0), differs=True, modes=EAGER)
def _(jax, jnp):
    """A Python `if` works outside `jit`, with zeros for None."""
    return jax.grad(lambda a, b, x: a * 5.0 if x > 0 else b * b, argnums=(0, 1, 2))(2.0, 3.0, 1.0)


@case("FLOW-01", "documented", expect=[None, 1.0], modes=EAGER)
def python_max_is_a_branch(tf):
    """Python's `max` is a branch, so the smaller argument gets None."""
    a, b = tf.constant(1.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = max(a, b)
    return tape.gradient(y, [a, b])


@python_max_is_a_branch.twin(expect=(0.0, 1.0), differs=True, modes=EAGER)
def _(jax, jnp):
    """It gets zero."""
    return jax.grad(lambda a, b: max(a, b), argnums=(0, 1))(1.0, 2.0)


@case("FLOW-02", "observed", expect=[None, 6.0, None], modes=EAGER)
def eager_cond_is_an_if(tf):
    """Run eagerly, `tf.cond` is a Python `if`."""
    p, a, b = tf.constant(1.0), tf.constant(3.0), tf.constant(4.0)
    with tf.GradientTape() as tape:
        tape.watch([p, a, b])
        y = tf.cond(p > 0.0, lambda: a * a, lambda: b * b)
    return tape.gradient(y, [p, a, b])


@eager_cond_is_an_if.twin(expect=(0.0, 6.0, 0.0), differs=True)
def _(jax, jnp):
    """`lax.cond` gives zeros for None."""

    def f(p, a, b):
        return jax.lax.cond(p > 0, lambda: a * a, lambda: b * b)

    return jax.grad(f, argnums=(0, 1, 2))(1.0, 3.0, 4.0)


@case("FLOW-02", "observed", expect=5.0)
def cond_leaks_no_nan(tf):
    """In no mode can the branch that was not taken leak a NaN."""
    x = tf.constant(-1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.cond(x > 0.0, lambda: x**0.5, lambda: x * 5.0)
    return tape.gradient(y, x)


@cond_leaks_no_nan.twin(expect=5.0)
def _(jax, jnp):
    """Nor can that of `lax.cond`."""
    x = jnp.array(-1.0)
    return jax.grad(lambda x: jax.lax.cond(x > 0, lambda: x**0.5, lambda: x * 5.0))(x)


@case("FLOW-03", "documented", expect=32.0, modes=NOT_XLA)
def python_loop_is_unrolled(tf):
    """A loop is recorded trip by trip, whatever decides how many there are."""
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x
        while y < 10.0:
            y = y * x
    return tape.gradient(y, x)


@python_loop_is_unrolled.twin(expect=32.0)
def _(jax, jnp):
    """`fori_loop` with fixed bounds is differentiable."""
    return jax.grad(lambda x: jax.lax.fori_loop(0, 3, lambda _, y: y * x, x))(2.0)


@case("FLOW-03", "documented", expect=32.0, modes=NOT_XLA)
def while_loop_is_unrolled(tf):
    """So is `tf.while_loop`."""
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        [y] = tf.while_loop(lambda y: y < 10.0, lambda y: [y * x], [x])
    return tape.gradient(y, x)


@while_loop_is_unrolled.twin(raises=ValueError, differs=True)
def _(jax, jnp):
    """`lax.while_loop` has no reverse mode."""
    return jax.grad(lambda x: jax.lax.while_loop(lambda y: y < 10, lambda y: y * x, x))(2.0)


@case("FLOW-03", "observed", expect=None, modes=EAGER)
def loop_of_no_trips_is_none(tf):
    """What only the body reads gets None from a loop that makes no trip."""
    x, start = tf.constant(2.0), tf.constant(20.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        [y] = tf.while_loop(lambda y: y < 10.0, lambda y: [y * x], [start])
    return tape.gradient(y, x)


@loop_of_no_trips_is_none.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """It gets zero."""
    return jax.grad(lambda x: jax.lax.fori_loop(0, 0, lambda _, y: y * x, 20.0))(2.0)


@case("FLOW-04", "accidental", expect=12.0, modes=EAGER)
def eager_loop_ignores_back_prop(tf):
    """Run eagerly, `while_loop(back_prop=False)` is differentiated all the same."""
    x, one = tf.constant(2.0), tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        [y] = tf.while_loop(lambda y: y < 5.0, lambda y: [y * x], [one], back_prop=False)
    return tape.gradient(y, x)


@case("FLOW-04", "accidental", expect=None)
def traced_loop_obeys_back_prop(tf):
    """Under `tf.function` it gives None."""

    @tf.function
    def slope(x, one):
        with tf.GradientTape() as tape:
            tape.watch(x)
            [y] = tf.while_loop(lambda y: y < 5.0, lambda y: [y * x], [one], back_prop=False)
        return tape.gradient(y, x)

    return slope(tf.constant(2.0), tf.constant(1.0))
