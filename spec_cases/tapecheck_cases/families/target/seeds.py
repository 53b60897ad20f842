# mypy: allow-untyped-defs, no-check-untyped-defs
"""TARGET: `output_gradients`."""

import numpy as np

from tapecheck_cases import EAGER, array, case


@case("TARGET-10", "documented", expect=array([20, 400]))
def seed_replaces_the_ones(tf):
    """`output_gradients` takes the place of the ones with which a target is seeded."""
    x, seed = tf.constant([1.0, 2.0]), tf.constant([10.0, 100.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, x, output_gradients=seed)


@seed_replaces_the_ones.twin(expect=(array([20, 400]),))
def _(jax, jnp):
    """The seed is the cotangent given to `vjp`."""
    x, seed = jnp.array([1.0, 2.0]), jnp.array([10.0, 100.0])
    _, pull_back = jax.vjp(lambda x: x * x, x)
    return pull_back(seed)


@case("TARGET-10", "documented", expect=[array([20, 400])] * 2)
def seed_may_be_an_array_or_a_variable(tf):
    """A NumPy array or a variable will do as a seed."""
    x, stored = tf.Variable([1.0, 2.0]), tf.Variable([10.0, 100.0])
    with tf.GradientTape(persistent=True) as tape:
        y = x * x
    seeds = [np.array([10, 100], np.float32), stored]
    return [tape.gradient(y, x, output_gradients=seed) for seed in seeds]


@case("TARGET-10", "observed", expect=None)
def seed_does_not_connect(tf):
    """A seed does not connect a target that the tape does not track."""
    x, seed = tf.constant(3.0), tf.constant(10.0)
    with tf.GradientTape() as tape:
        y = x * x
    return tape.gradient(y, x, output_gradients=seed)


@case("TARGET-11", "observed", expect=430.0)
def seeds_are_paired_by_position(tf):
    """Targets and seeds are flattened apart, dicts by sorted key, and paired by position."""
    x, first, second = tf.constant(2.0), tf.constant(10.0), tf.constant(100.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        ys = {"b": x * x, "a": 3.0 * x}
    return tape.gradient(ys, x, output_gradients=[first, second])


@seeds_are_paired_by_position.twin(raises=ValueError, differs=True)
def _(jax, jnp):
    """The cotangents must have the structure of the outputs."""
    _, pull_back = jax.vjp(lambda x: {"b": x * x, "a": 3.0 * x}, 2.0)
    return pull_back([10.0, 100.0])


# Too few seeds have no case: older releases read past the end of the list.
@case("TARGET-11", "observed", raises=ValueError)
def too_many_seeds_raise(tf):
    """More seeds than targets raise ValueError, so a list of numbers is no seed for a vector."""
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, x, output_gradients=[10.0, 100.0])


@case("TARGET-12", "accidental", expect=array([10, 20]))
def seed_of_the_wrong_shape_is_broadcast(tf):
    """A seed's shape and dtype are never checked: the first backward op makes of it what it can."""
    x, seed = tf.constant([1.0, 2.0]), tf.constant(5.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, x, output_gradients=seed)


@seed_of_the_wrong_shape_is_broadcast.twin(raises=ValueError, differs=True)
def _(jax, jnp):
    """A cotangent of the wrong shape is an error."""
    _, pull_back = jax.vjp(lambda x: x * x, jnp.array([1.0, 2.0]))
    return pull_back(5.0)


@case("TARGET-12", "accidental", expect=10.0, modes=EAGER)
def seed_of_the_wrong_shape_comes_through(tf):
    """Through a product with a scalar, a scalar seed gives a vector a scalar gradient."""
    x, seed = tf.constant([1.0, 2.0]), tf.constant(5.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * 2.0
    return tape.gradient(y, x, output_gradients=seed)


@seed_of_the_wrong_shape_comes_through.twin(raises=ValueError, differs=True)
def _(jax, jnp):
    """`vjp` refuses it."""
    _, pull = jax.vjp(lambda x: x * 2.0, jnp.array([1.0, 2.0]))
    return pull(5.0)


@case("TARGET-12", "accidental", raises="errors.InvalidArgumentError", modes=EAGER)
def seed_of_the_wrong_shape_breaks_a_kernel(tf):
    """The backward kernel of `tanh` does not broadcast, and raises InvalidArgumentError."""
    x, seed = tf.constant([1.0, 2.0]), tf.constant(5.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.tanh(x)
    return tape.gradient(y, x, output_gradients=seed)


@case("TARGET-12", "accidental", expect=array(5, "int32"))
def identity_hands_any_seed_back(tf):
    """`identity` hands back any seed, even an integer."""
    x, seed = tf.constant([1.0, 2.0]), tf.constant(5)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.identity(x)
    return tape.gradient(y, x, output_gradients=seed)


@case("TARGET-13", "accidental", raises=ValueError)
def none_as_a_seed_raises(tf):
    """None among the seeds does not stand for ones: it goes to the backward op, which may raise."""
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, x, output_gradients=[None])


@none_as_a_seed_raises.twin(raises=ValueError)
def _(jax, jnp):
    """None is no cotangent here either."""
    _, pull_back = jax.vjp(lambda x: x * x, 2.0)
    return pull_back(None)


@case("TARGET-13", "accidental", expect=None)
def none_as_a_seed_passes_through_identity(tf):
    """`identity` hands that None on, as if the source were unconnected."""
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.identity(x)
    return tape.gradient(y, x, output_gradients=[None])
