# mypy: allow-untyped-defs, no-check-untyped-defs
"""KINK: corners and ties."""

from tapecheck_cases import array, case


@case("KINK-01", "observed", expect=array([0, 0]))
def abs_at_zero(tf):
    """`abs` has slope 0 at zero, of either sign."""
    x = tf.constant([0.0, -0.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.abs(x)
    return tape.gradient(y, x)


@abs_at_zero.twin(expect=array([1, 1]), differs=True)
def _(jax, jnp):
    """It has slope 1 there."""
    x = jnp.array([0.0, -0.0])
    return jax.grad(lambda x: jnp.abs(x).sum())(x)


@case("KINK-02", "observed", expect=0.0)
def relu_at_zero(tf):
    """At its kink an activation takes one side's slope: `relu` has 0 at zero."""
    x = tf.constant(0.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.relu(x)
    return tape.gradient(y, x)


@relu_at_zero.twin(expect=0.0)
def _(jax, jnp):
    """The same."""
    x = jnp.array(0.0)
    return jax.grad(jax.nn.relu)(x)


@case("KINK-02", "observed", expect=array([0, 1, 0]))
def relu6_at_both_ends(tf):
    """`relu6` has slope 0 at zero and at six."""
    x = tf.constant([0.0, 3.0, 6.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.relu6(x)
    return tape.gradient(y, x)


@relu6_at_both_ends.twin(expect=array([0, 1, 0]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([0.0, 3.0, 6.0])
    return jax.grad(lambda x: jax.nn.relu6(x).sum())(x)


@case("KINK-02", "observed", expect=0.0)
def sign_at_zero(tf):
    """`sign` has slope 0 at its jump."""
    x = tf.constant(0.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sign(x)
    return tape.gradient(y, x)


@sign_at_zero.twin(expect=0.0)
def _(jax, jnp):
    """The same."""
    x = jnp.array(0.0)
    return jax.grad(jnp.sign)(x)


@case("KINK-02", "observed", expect=0.2)
def leaky_relu_at_zero(tf):
    """`leaky_relu` has its left slope at zero."""
    x = tf.constant(0.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.leaky_relu(x, alpha=0.2)
    return tape.gradient(y, x)


@leaky_relu_at_zero.twin(expect=1.0, differs=True)
def _(jax, jnp):
    """It has its right slope."""
    x = jnp.array(0.0)
    return jax.grad(lambda x: jax.nn.leaky_relu(x, 0.2))(x)


@case("KINK-02", "observed", expect=1.0507009873554805)
def selu_at_zero(tf):
    """`selu` has its right slope at zero, which is its scale."""
    x = tf.constant(0.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.selu(x)
    return tape.gradient(y, x)


@selu_at_zero.twin(expect=1.0507009873554805 * 1.6732632423543772, differs=True)
def _(jax, jnp):
    """It has its left slope, which is scale times alpha."""
    x = jnp.array(0.0)
    return jax.grad(jax.nn.selu)(x)


@case("KINK-03", "observed", expect=[1.0, 0.0])
def maximum_at_a_tie(tf):
    """At a tie, `maximum` and `minimum` give the whole gradient to their first argument."""
    a, b = tf.constant(2.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = tf.maximum(a, b)
    return tape.gradient(y, [a, b])


@maximum_at_a_tie.twin(expect=(0.5, 0.5), differs=True)
def _(jax, jnp):
    """The two arguments get half each."""
    a, b = jnp.array(2.0), jnp.array(2.0)
    return jax.grad(lambda a, b: jnp.maximum(a, b), argnums=(0, 1))(a, b)


@case("KINK-03", "observed", expect=[1.0, 0.0])
def minimum_at_a_tie(tf):
    """`minimum` favours the first argument too."""
    a, b = tf.constant(2.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = tf.minimum(a, b)
    return tape.gradient(y, [a, b])


@minimum_at_a_tie.twin(expect=(0.5, 0.5), differs=True)
def _(jax, jnp):
    """The two arguments get half each."""
    a, b = jnp.array(2.0), jnp.array(2.0)
    return jax.grad(lambda a, b: jnp.minimum(a, b), argnums=(0, 1))(a, b)


@case("KINK-03", "observed", expect=[1.0, 0.0])
def order_of_arguments_decides_a_tie(tf):
    """At zero, `maximum(x, 0)` has slope 1 and `maximum(0, x)` slope 0."""
    x = tf.constant(0.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        ys = [tf.maximum(x, 0.0), tf.maximum(0.0, x)]
    return [tape.gradient(y, x) for y in ys]


@order_of_arguments_decides_a_tie.twin(expect=[0.5, 0.5], differs=True)
def _(jax, jnp):
    """The order makes no difference."""
    x = jnp.array(0.0)
    functions = [lambda x: jnp.maximum(x, 0.0), lambda x: jnp.maximum(0.0, x)]
    return [jax.grad(f)(x) for f in functions]


@case("KINK-04", "observed", expect=array([0.5, 0.5, 0]))
def reduce_max_shares_a_tie(tf):
    """`reduce_max` and `reduce_min` share the gradient equally among ties."""
    x = tf.constant([2.0, 2.0, 1.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.reduce_max(x)
    return tape.gradient(y, x)


@reduce_max_shares_a_tie.twin(expect=array([0.5, 0.5, 0]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([2.0, 2.0, 1.0])
    return jax.grad(jnp.max)(x)


@case("KINK-04", "observed", expect=array([0.25, 0.25, 0, 0.25, 0.25]))
def reduce_min_shares_a_tie(tf):
    """Four equal minima get a quarter each."""
    x = tf.constant([1.0, 1.0, 2.0, 1.0, 1.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.reduce_min(x)
    return tape.gradient(y, x)


@reduce_min_shares_a_tie.twin(expect=array([0.25, 0.25, 0, 0.25, 0.25]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([1.0, 1.0, 2.0, 1.0, 1.0])
    return jax.grad(jnp.min)(x)


@case("KINK-04", "observed", expect=array([1, 0]))
def top_k_picks_the_first_of_a_tie(tf):
    """`top_k` does not share: it picks the first."""
    x = tf.constant([2.0, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.math.top_k(x, 1)[0]
    return tape.gradient(y, x)


@top_k_picks_the_first_of_a_tie.twin(expect=array([1, 0]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([2.0, 2.0])
    return jax.grad(lambda x: jax.lax.top_k(x, 1)[0][0])(x)


@case("KINK-05", "observed", expect=array([0, 1, 1, 1, 0]))
def clip_includes_its_bounds(tf):
    """`clip_by_value` passes the whole gradient to a value that lies on a bound."""
    x = tf.constant([-1.0, 0.0, 0.5, 1.0, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.clip_by_value(x, 0.0, 1.0)
    return tape.gradient(y, x)


@clip_includes_its_bounds.twin(expect=array([0, 0.5, 1, 0.5, 0]), differs=True)
def _(jax, jnp):
    """It passes half."""
    x = jnp.array([-1.0, 0.0, 0.5, 1.0, 2.0])
    return jax.grad(lambda x: jnp.clip(x, 0.0, 1.0).sum())(x)


@case("KINK-05", "observed", expect=[1.0, 0.0, 0.0])
def clip_gives_a_touched_bound_nothing(tf):
    """The bound that it touches gets zero."""
    x, low, high = tf.constant(0.0), tf.constant(0.0), tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch([x, low, high])
        y = tf.clip_by_value(x, low, high)
    return tape.gradient(y, [x, low, high])


@clip_gives_a_touched_bound_nothing.twin(expect=(0.5, 0.5, 0.0), differs=True)
def _(jax, jnp):
    """It gets the other half."""
    x, low, high = jnp.array(0.0), jnp.array(0.0), jnp.array(1.0)
    return jax.grad(lambda x, low, high: jnp.clip(x, low, high), argnums=(0, 1, 2))(x, low, high)


@case("KINK-05", "observed", expect=[1.0, 0.0, 0.0])
def clip_between_equal_bounds(tf):
    """The value gets it all even when both bounds equal it."""
    x, low, high = tf.constant(1.0), tf.constant(1.0), tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch([x, low, high])
        y = tf.clip_by_value(x, low, high)
    return tape.gradient(y, [x, low, high])


@clip_between_equal_bounds.twin(expect=(0.25, 0.25, 0.5), differs=True)
def _(jax, jnp):
    """It is halved at each of the two ties."""
    x, low, high = jnp.array(1.0), jnp.array(1.0), jnp.array(1.0)
    return jax.grad(lambda x, low, high: jnp.clip(x, low, high), argnums=(0, 1, 2))(x, low, high)
