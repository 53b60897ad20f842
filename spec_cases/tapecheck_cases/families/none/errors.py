# mypy: allow-untyped-defs, no-check-untyped-defs
"""NONE: ops with no gradient, and arguments that are no tensors."""

import numpy as np

from tapecheck_cases import NOT_XLA, case


@case("NONE-11", "documented", expect=True)
def missing_gradient_raises_late(tf):
    """An op with no registered gradient runs forward; it is `gradient` that raises LookupError."""
    x = tf.constant([1.5])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y, _ = tf.unique(x)
    try:
        tape.gradient(y, x)
    except LookupError:
        return True
    return False


@missing_gradient_raises_late.twin(raises=NotImplementedError, differs=True, later={"expect": 1.0})
def _(jax, jnp):
    """An op with no rule raises as it runs, even if its result is never used."""

    def f(x):
        jnp.nextafter(x, 2.0)
        return x

    return jax.grad(f)(1.5)


@case("NONE-11", "documented", raises=LookupError)
def lu_has_no_gradient(tf):
    """`linalg.lu` is such an op."""
    x = tf.Variable([[2.0, 1.0], [1.0, 3.0]])
    with tf.GradientTape() as tape:
        y, _ = tf.linalg.lu(x)
    return tape.gradient(y, x)


@case("NONE-11", "documented", raises=LookupError)
def truncatemod_has_no_gradient(tf):
    """So is `truncatemod`."""
    x = tf.Variable(5.5)
    with tf.GradientTape() as tape:
        y = tf.truncatemod(x, 2.0)
    return tape.gradient(y, x)


@case("NONE-11", "observed", raises=LookupError)
def bitcast_has_no_gradient(tf):
    """So is `bitcast`, when its own output is the target."""
    x = tf.Variable(1.5)
    with tf.GradientTape() as tape:
        y = tf.bitcast(x, tf.int32)
    return tape.gradient(y, x)


@case("NONE-12", "observed", raises=LookupError)
def missing_gradient_raises_without_a_source(tf):
    """That error comes whenever a cotangent reaches the op, even if no source lies behind it."""
    x, z = tf.Variable([3.0]), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        y = tf.unique(x)[0] + z
    return tape.gradient(y, z)


@missing_gradient_raises_without_a_source.twin(expect=1.0, differs=True)
def _(jax, jnp):
    """Only the ops that a differentiated argument feeds need a rule."""
    return jax.grad(lambda x, z: jnp.nextafter(x, 4.0) + z, argnums=1)(3.0, 2.0)


@case("NONE-12", "observed", expect=[5.0, 1.0, 1.0], modes=NOT_XLA)
def missing_gradient_out_of_reach_is_harmless(tf):
    """Off the path, or behind `stop_gradient` or `floor`, the op raises nothing."""
    x, z = tf.Variable([3.0]), tf.Variable(2.0)
    with tf.GradientTape(persistent=True) as tape:
        distinct, _ = tf.unique(x)
        ys = [z * 5.0, tf.stop_gradient(distinct) + z, tf.floor(distinct) + z]
    return [tape.gradient(y, z) for y in ys]


@case("NONE-15", "documented", raises=TypeError)
def none_as_target_raises(tf):
    """Targets and sources must be tensors or variables: None as the target raises TypeError."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
    return tape.gradient(None, x)


@case("NONE-15", "observed", expect=[True, True, True])
def none_anywhere_else_raises(tf):
    """So does None as the sources, or inside either structure."""
    x = tf.constant(3.0)

    def refused(targets, sources):
        with tf.GradientTape() as tape:
            tape.watch(x)
        try:
            tape.gradient(targets, sources)
        except TypeError:
            return True
        return False

    return [refused(x, None), refused(x, [x, None]), refused([x, None], x)]


@none_anywhere_else_raises.twin(expect=[6.0, None], differs=True)
def _(jax, jnp):
    """None is an empty subtree of the inputs, and comes back in place."""
    return jax.grad(lambda xs: xs[0] * xs[0])([3.0, None])


@case("NONE-15", "observed", expect=[True] * 4)
def plain_numbers_raise(tf):
    """A Python float or a NumPy value, as target or source, raises AttributeError."""
    x = tf.constant(3.0)

    def refused(target, source):
        with tf.GradientTape() as tape:
            tape.watch(x)
        try:
            tape.gradient(target, source)
        except AttributeError:
            return True
        return False

    return [refused(1.0, x), refused(np.float32(1), x), refused(x, 1.0), refused(x, np.ones(2))]


@plain_numbers_raise.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """A constant float is a valid output, with gradient zero."""
    return jax.grad(lambda x: 1.0)(3.0)


@case("NONE-15", "observed", expect=[{}, None])
def empty_structures_are_legal(tf):
    """No sources give an empty answer, and no targets give None."""
    v = tf.Variable(3.0)
    with tf.GradientTape(persistent=True) as tape:
        y = v * v
    return [tape.gradient(y, {}), tape.gradient([], v)]
