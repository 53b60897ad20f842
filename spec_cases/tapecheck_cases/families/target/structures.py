# mypy: allow-untyped-defs, no-check-untyped-defs
"""TARGET: what can be a target or a source, and how several combine."""

import numpy as np

from tapecheck_cases import EAGER, array, case


@case("TARGET-01", "documented", expect=7.0)
def vector_is_summed(tf):
    """A target that is not a scalar is summed."""
    x, weights = tf.constant(2.0), tf.constant([3.0, 4.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * weights
    return tape.gradient(y, x)


@vector_is_summed.twin(raises=TypeError, differs=True)
def _(jax, jnp):
    """`grad` takes only a scalar output, not even one of shape (1,)."""
    return jax.grad(lambda x: x * jnp.array([3.0]))(2.0)


@case("TARGET-01", "documented", expect=array([[2, 4], [6, 8]]))
def matrix_is_summed(tf):
    """An elementwise target therefore gives each entry its own slope."""
    x = tf.constant([[1.0, 2.0], [3.0, 4.0]])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, x)


@matrix_is_summed.twin(expect=array([[2, 4], [6, 8]]), differs=True)
def _(jax, jnp):
    """Sum the output yourself."""
    x = jnp.array([[1.0, 2.0], [3.0, 4.0]])
    return jax.grad(lambda x: (x * x).sum())(x)


@case("TARGET-02", "documented", expect=3.75)
def several_are_summed(tf):
    """Several targets, however nested, are summed."""
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        ys = {"a": x * x, "b": [1.0 / x]}
    return tape.gradient(ys, x)


@several_are_summed.twin(raises=TypeError, differs=True)
def _(jax, jnp):
    """`grad` takes one output only."""
    return jax.grad(lambda x: {"a": x * x, "b": [1.0 / x]})(2.0)


@case("TARGET-02", "documented", expect=13.0)
def shapes_and_dtypes_may_differ(tf):
    """The targets may differ in shape and in float dtype."""
    x, weights = tf.constant(3.0), tf.constant([3.0, 4.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        ys = [x * weights, tf.cast(x * x, tf.float64)]
    return tape.gradient(ys, x)


@shapes_and_dtypes_may_differ.twin(expect=(13.0,), differs=True)
def _(jax, jnp):
    """Use `vjp`, with ones for every output."""
    ys, pull_back = jax.vjp(lambda x: [x * jnp.array([3.0, 4.0]), jnp.float32(x * x)], 3.0)
    return pull_back([jnp.ones_like(y) for y in ys])


@case("TARGET-03", "documented", expect={"z": 2.0, "a": (1.0, [2.0])})
def result_mirrors_the_sources(tf):
    """The result has the structure of the sources: the same lists, tuples and dicts."""
    a, b = tf.constant(1.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = a * b
    return tape.gradient(y, {"z": a, "a": (b, [a])})


@result_mirrors_the_sources.twin(expect={"z": 2.0, "a": (1.0, [0.0])})
def _(jax, jnp):
    """The result has the structure of the argument."""
    return jax.grad(lambda p: p["z"] * p["a"][0])({"z": 1.0, "a": (2.0, [1.0])})


@case("TARGET-03", "documented", expect=True)
def dict_keeps_its_order(tf):
    """A dict keeps the order of its keys."""
    a, b = tf.Variable(1.0), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        y = a * b
    return list(tape.gradient(y, {"z": a, "a": b})) == ["z", "a"]


@dict_keeps_its_order.twin(expect=True, differs=True)
def _(jax, jnp):
    """The keys come back sorted."""
    return list(jax.grad(lambda p: p["z"] * p["a"])({"z": 1.0, "a": 2.0})) == ["a", "z"]


@case("TARGET-03", "documented", expect=[True, 2.0, 1.0])
def namedtuple_keeps_its_type(tf):
    """A named tuple keeps its type."""
    a, b = tf.Variable(1.0), tf.Variable(2.0)
    from collections import namedtuple

    pair = namedtuple("pair", "first second")
    with tf.GradientTape() as tape:
        y = a * b
    gradients = tape.gradient(y, pair(a, b))
    return [isinstance(gradients, pair), gradients.first, gradients.second]


@namedtuple_keeps_its_type.twin(expect=[True, 2.0, 1.0])
def _(jax, jnp):
    """It is a pytree."""
    from collections import namedtuple

    pair = namedtuple("pair", "first second")
    gradients = jax.grad(lambda p: p.first * p.second)(pair(1.0, 2.0))
    return [isinstance(gradients, pair), gradients.first, gradients.second]


@case("TARGET-03", "observed", expect=[array([2, 4, 6]), array([0, 2, 3], "int64")])
def ragged_source(tf):
    """A ragged source gets a ragged gradient."""
    x = tf.ragged.constant([[1.0, 2.0], [3.0]])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    gradient = tape.gradient(y, x)
    return [gradient.flat_values, gradient.row_splits]


@case("TARGET-03", "observed", expect=[True, True], modes=EAGER)
def sets_and_generators_are_refused(tf):
    """A set or a generator of sources raises TypeError."""
    v = tf.Variable(3.0)

    def refused(make_sources):
        with tf.GradientTape() as tape:
            y = v * v
        try:
            tape.gradient(y, make_sources())
        except TypeError:
            return True
        return False

    return [refused(lambda: {v}), refused(lambda: (source for source in [v]))]


@case("TARGET-03", "observed", raises=ValueError)
def sparse_tensor_is_refused(tf):
    """A `SparseTensor` as a source raises ValueError."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
    return tape.gradient(y, tf.SparseTensor([[0]], [1.0], [2]))


@case("TARGET-04", "documented", expect=[array([[3], [3]]), array([2, 2, 2])])
def broadcast_axes_are_summed(tf):
    """A gradient has the shape of its source, so axes that were broadcast are summed."""
    a, b = tf.constant([[1.0], [2.0]]), tf.constant([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = a + b
    return tape.gradient(y, [a, b])


@broadcast_axes_are_summed.twin(expect=(array([[3], [3]]), array([2, 2, 2])))
def _(jax, jnp):
    """The same."""
    a, b = jnp.array([[1.0], [2.0]]), jnp.array([1.0, 2.0, 3.0])
    return jax.grad(lambda a, b: (a + b).sum(), argnums=(0, 1))(a, b)


@case("TARGET-05", "observed", expect=12.0)
def repeated_target_counts_twice(tf):
    """A repeated target counts each time, and a repeated source gets all its gradient each time."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient([y, y], x)


@repeated_target_counts_twice.twin(expect=(12.0,))
def _(jax, jnp):
    """The same, with `vjp`."""
    _, pull_back = jax.vjp(lambda x: [x * x] * 2, 3.0)
    return pull_back([1.0, 1.0])


@case("TARGET-05", "observed", expect=[6.0, 6.0])
def repeated_source_gets_it_all_twice(tf):
    """A source that is named twice gets the whole gradient twice."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, [x, x])


@repeated_source_gets_it_all_twice.twin(
    raises=TypeError, differs=True, later={"raises": ValueError}
)
def _(jax, jnp):
    """`argnums` may not repeat."""
    return jax.grad(lambda x: x * x, argnums=(0, 0))(3.0)


@case("TARGET-05", "observed", expect=[27.0, 27.0])
def one_tensor_in_two_roles(tf):
    """Two names for one tensor are one source."""
    a = tf.constant(3.0)
    b = a
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = a * b * b
    return tape.gradient(y, [a, b])


@one_tensor_in_two_roles.twin(expect=(9.0, 18.0), differs=True)
def _(jax, jnp):
    """One array passed twice is two inputs."""
    x = jnp.array(3.0)
    return jax.grad(lambda a, b: a * b * b, argnums=(0, 1))(x, x)


@case("TARGET-06", "documented", expect=18.0)
def intermediate_as_source(tf):
    """Any tracked intermediate can be a source, without being watched."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
        z = y * y
    return tape.gradient(z, y)


@intermediate_as_source.twin(expect=18.0, differs=True)
def _(jax, jnp):
    """Only arguments have gradients: add a zero argument to the intermediate."""
    return jax.grad(lambda x, nudge: (x * x + nudge) ** 2, argnums=1)(3.0, 0.0)


@case("TARGET-06", "documented", expect=None)
def source_downstream_is_none(tf):
    """A source that was computed from the target gets None."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
        z = y * y
    return tape.gradient(y, z)


@case("TARGET-07", "observed", expect=[109.0, 18.0])
def sources_do_not_block_each_other(tf):
    """A gradient flows on through a source, and through a target, to what lies behind it."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
        z = y * y + x
    return tape.gradient(z, [x, y])


@sources_do_not_block_each_other.twin(expect=(109.0, 18.0), differs=True)
def _(jax, jnp):
    """A zero argument stands for the intermediate."""
    return jax.grad(lambda x, nudge: (x * x + nudge) ** 2 + x, argnums=(0, 1))(3.0, 0.0)


@case("TARGET-07", "observed", expect=[115.0, 19.0])
def upstream_target_adds_its_seed(tf):
    """A target behind another target adds its seed to what flows in."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
        z = y * y + x
    return tape.gradient([y, z], [x, y])


@upstream_target_adds_its_seed.twin(expect=115.0)
def _(jax, jnp):
    """Each output of `vjp` has a seed."""
    _, pull = jax.vjp(lambda x: [y := x * x, y * y + x], 3.0)
    return pull([1.0, 1.0])[0]


@case("TARGET-08", "accidental", expect=array([3, 5]))
def variable_as_target(tf):
    """A variable can be a target, although the docstring says not; it depends only on itself."""
    v = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = v * v
    return tape.gradient([v, y], v)


@case("TARGET-08", "accidental", expect=None)
def variable_target_depends_on_nothing_else(tf):
    """Any other source gets None from it."""
    v = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = v * v
    return tape.gradient(v, y)


@case("TARGET-09", "observed", expect=[array([3, 0]), 3.0, None])
def unused_output_is_fed_zeros(tf):
    """An op's unused output is fed zeros on the way back, yet gets None as a source."""
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        a, b = tf.unstack(x)
        y = a * 3.0
    return tape.gradient(y, [x, a, b])


@unused_output_is_fed_zeros.twin(expect=array([3, 0]))
def _(jax, jnp):
    """It counts as zeros."""
    x = jnp.array([1.0, 2.0])
    return jax.grad(lambda x: jnp.unstack(x)[0] * 3.0)(x)


@case("TARGET-14", "observed", expect=array(np.zeros((0, 3))))
def empty_source_stays_connected(tf):
    """Empty tensors stay connected: an empty source gets an empty gradient, not None."""
    x = tf.zeros([0, 3])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * 2.0
    return tape.gradient(y, x)


@empty_source_stays_connected.twin(expect=array(np.zeros((0, 3))))
def _(jax, jnp):
    """The same."""
    return jax.grad(lambda x: (x * 2.0).sum())(jnp.zeros((0, 3)))


@case("TARGET-14", "observed", expect=0.0)
def empty_target_gives_zero(tf):
    """An empty target gives zero."""
    x, empty = tf.constant(2.0), tf.zeros([0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * empty
    return tape.gradient(y, x)


@empty_target_gives_zero.twin(expect=0.0)
def _(jax, jnp):
    """The same."""
    return jax.grad(lambda x: (x * jnp.zeros(0)).sum())(2.0)


@case("TARGET-14", "observed", expect=[array([]), array([])])
def reducing_nothing_gives_an_empty_gradient(tf):
    """The mean and the maximum of an empty vector have empty gradients."""
    a, b = tf.zeros([0]), tf.zeros([0])
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        ys = [tf.reduce_mean(a), tf.reduce_max(b)]
    return tape.gradient(ys, [a, b])


@reducing_nothing_gives_an_empty_gradient.twin(raises=ValueError, differs=True)
def _(jax, jnp):
    """An empty array has no maximum."""
    return jax.grad(jnp.max)(jnp.zeros(0))
