# mypy: allow-untyped-defs, no-check-untyped-defs
"""WATCH: which calls make a new tensor."""

from tapecheck_cases import EAGER, case


@case("WATCH-22", "observed", expect=[7.0, 6.0])
def identity_is_a_new_tensor(tf):
    """A tape tracks objects, not values, and `identity` makes a new object."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        same = tf.identity(x)
        y = same * same + x
    return tape.gradient(y, [x, same])


@identity_is_a_new_tensor.twin(expect=(1.0, 6.0), differs=True)
def _(jax, jnp):
    """What is tracked is an argument's position, so one object can be two inputs."""
    x = jnp.array(3.0)
    return jax.grad(lambda x, same: same * same + x, argnums=(0, 1))(x, x)


@case("WATCH-22", "observed", expect=[6.0, None])
def equal_value_is_not_watched(tf):
    """Watching a tensor does not watch another of the same value."""
    x, equal = tf.constant(3.0), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x + equal * equal
    return tape.gradient(y, [x, equal])


@case("WATCH-22", "observed", expect=108.0)
def watching_again_changes_nothing(tf):
    """Watching a tensor twice, or watching an intermediate, changes no gradient."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        tape.watch(x)
        y = x * x
        tape.watch(y)
        z = y * y
    return tape.gradient(z, x)


@case("WATCH-23", "observed", expect=[7.0, 7.0])
def same_dtype_cast_returns_its_argument(tf):
    """Some calls with nothing to do return their argument itself, as a same-dtype `cast` does."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        same = tf.cast(v, tf.float32)
        y = same * same + v
    return tape.gradient(y, [v, same])


@case("WATCH-23", "observed", expect=[True] * 6, modes=EAGER)
def calls_that_return_their_argument(tf):
    """So do converting a tensor, `add_n` of one tensor, and `real` and `conj` of a real one."""
    x = tf.constant([3.0])
    results = [tf.convert_to_tensor(x), tf.constant(x), tf.cast(x, tf.float32), tf.add_n([x])]
    return [result is x for result in [*results, tf.math.real(x), tf.math.conj(x)]]


@case("WATCH-23", "observed", expect=[False] * 4)
def idle_shape_ops_make_new_tensors(tf):
    """A `reshape`, `transpose`, `concat` or slice that changes nothing still makes a new tensor."""
    x = tf.constant([3.0])
    results = [tf.reshape(x, [1]), tf.transpose(x), tf.concat([x], axis=0), x[:]]
    return [result is x for result in results]


@case("WATCH-24", "observed", expect=[2.0, None], modes=EAGER)
def constant_cuts_a_variable_but_not_a_tensor(tf):
    """`tf.constant` of a tensor keeps the link to it, but `tf.constant` of a variable cuts it."""
    x, v = tf.constant(3.0), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.constant(x) * 2.0 + tf.constant(v) * 2.0
    return tape.gradient(y, [x, v])


@case("WATCH-24", "observed", expect=3.0, needs=["stack"])
def converting_a_list_stacks_it(tf):
    """`convert_to_tensor` of a list that holds tensors stacks them, differentiably."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.convert_to_tensor([x, 2.0 * x, 1.0])
    return tape.gradient(y, x)


@converting_a_list_stacks_it.twin(expect=3.0)
def _(jax, jnp):
    """`jnp.array` of a list is differentiable."""
    return jax.grad(lambda x: jnp.array([x, 2.0 * x, 1.0]).sum())(3.0)


@case("WATCH-24", "observed", raises=ValueError, modes=EAGER)
def constant_of_a_list_of_tensors_raises(tf):
    """`tf.constant` refuses a list of tensors."""
    x = tf.constant(3.0)
    return tf.constant([x, x])
