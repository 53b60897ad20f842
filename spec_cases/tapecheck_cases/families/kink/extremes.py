# mypy: allow-untyped-defs, no-check-untyped-defs
"""KINK: zeros in products, NaN inputs, and the limits of a float."""

import numpy as np

from tapecheck_cases import EAGER, NOT_XLA, array, case


@case("KINK-14", "observed", expect=array([0, 6, 0]))
def reduce_prod_with_one_zero(tf):
    """The gradient of a product is exact when a factor is zero."""
    x = tf.constant([2.0, 0.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.reduce_prod(x)
    return tape.gradient(y, x)


@reduce_prod_with_one_zero.twin(expect=array([0, 6, 0]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([2.0, 0.0, 3.0])
    return jax.grad(jnp.prod)(x)


@case("KINK-14", "observed", expect=array([0, 0, 0]))
def reduce_prod_with_two_zeros(tf):
    """With two zeros it is all zeros."""
    x = tf.constant([0.0, 0.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.reduce_prod(x)
    return tape.gradient(y, x)


@reduce_prod_with_two_zeros.twin(expect=array([0, 0, 0]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([0.0, 0.0, 3.0])
    return jax.grad(jnp.prod)(x)


@case("KINK-14", "observed", expect=array([1, 8, 0]))
def cumprod_with_one_zero(tf):
    """That of `cumprod` is exact too."""
    x = tf.constant([2.0, 0.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.math.cumprod(x)
    return tape.gradient(y, x)


@cumprod_with_one_zero.twin(expect=array([1, 8, 0]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([2.0, 0.0, 3.0])
    return jax.grad(lambda x: jnp.cumprod(x).sum())(x)


@case("KINK-14", "observed", expect=array([1, 0, 0]))
def cumprod_with_two_zeros(tf):
    """With two leading zeros, only the first has a slope."""
    x = tf.constant([0.0, 0.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.math.cumprod(x)
    return tape.gradient(y, x)


@cumprod_with_two_zeros.twin(expect=array([1, 0, 0]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([0.0, 0.0, 3.0])
    return jax.grad(lambda x: jnp.cumprod(x).sum())(x)


@case("KINK-14", "observed", expect=array([3, 5, 2]))
def second_derivative_of_reduce_prod_with_a_zero(tf):
    """The second derivative of `reduce_prod` is exact as well."""
    x = tf.Variable([2.0, 0.0, 3.0])
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = tf.reduce_prod(x)
        gradient = inner.gradient(y, x)
    return outer.gradient(gradient, x)


@second_derivative_of_reduce_prod_with_a_zero.twin(expect=array([3, 5, 2]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([2.0, 0.0, 3.0])
    return jax.grad(lambda x: jax.grad(jnp.prod)(x).sum())(x)


@case("KINK-15", "observed", expect=1.0)
def adding_nan_keeps_the_slope(tf):
    """A NaN input reaches a gradient only if the formula reads it: `x + nan` has slope 1."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x + np.nan
    return tape.gradient(y, x)


@adding_nan_keeps_the_slope.twin(expect=1.0)
def _(jax, jnp):
    """The same."""
    x = jnp.array(3.0)
    return jax.grad(lambda x: x + np.nan)(x)


@case("KINK-15", "observed", expect=0.0)
def relu_of_nan(tf):
    """`relu` has slope 0 at NaN."""
    x = tf.constant(np.nan)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.relu(x)
    return tape.gradient(y, x)


@relu_of_nan.twin(expect=0.0)
def _(jax, jnp):
    """The same."""
    x = jnp.array(np.nan)
    return jax.grad(jax.nn.relu)(x)


@case("KINK-15", "observed", expect=array([np.nan, np.nan]), modes=NOT_XLA)
def reduce_max_of_nan(tf):
    """One NaN in `reduce_max` spoils the whole gradient."""
    x = tf.constant([np.nan, 1.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.reduce_max(x)
    return tape.gradient(y, x)


@reduce_max_of_nan.twin(expect=array([np.nan, np.nan]), modes=EAGER)
def _(jax, jnp):
    """The same, outside `jit`."""
    x = jnp.array([np.nan, 1.0])
    return jax.grad(jnp.max)(x)


@case("KINK-15", "observed", expect=np.nan)
def abs_of_nan(tf):
    """`abs` has slope NaN at NaN."""
    x = tf.constant(np.nan)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.abs(x)
    return tape.gradient(y, x)


@abs_of_nan.twin(expect=-1.0, differs=True)
def _(jax, jnp):
    """It has slope -1."""
    x = jnp.array(np.nan)
    return jax.grad(jnp.abs)(x)


@case("KINK-15", "observed", expect=[array([0, 0]), array([1, 1])])
def maximum_with_nan(tf):
    """With NaN on either side, `maximum` gives the gradient to its second argument."""
    a, b = tf.constant([np.nan, 1.0]), tf.constant([1.0, np.nan])
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = tf.maximum(a, b)
    return tape.gradient(y, [a, b])


@maximum_with_nan.twin(expect=(array([0, 0]), array([0, 0])), differs=True)
def _(jax, jnp):
    """Neither argument gets any."""
    a, b = jnp.array([np.nan, 1.0]), jnp.array([1.0, np.nan])
    return jax.grad(lambda a, b: jnp.maximum(a, b).sum(), argnums=(0, 1))(a, b)


@case("KINK-16", "observed", expect=[0.0, 0.0])
def saturated_slope_is_zero(tf):
    """Gradients meet the limits of float32: `sigmoid` at 20 and `tanh` at 10 are flat."""
    a, b = tf.constant(20.0), tf.constant(10.0)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = tf.sigmoid(a) + tf.tanh(b)
    return tape.gradient(y, [a, b])


@saturated_slope_is_zero.twin(expect=(array(0, "float32"), array(0, "float32")))
def _(jax, jnp):
    """The same."""
    a, b = jnp.float32(20.0), jnp.float32(10.0)
    return jax.grad(lambda a, b: jax.nn.sigmoid(a) + jnp.tanh(b), argnums=(0, 1))(a, b)


@case("KINK-16", "observed", expect=np.nan)
def naive_softplus_overflows(tf):
    """`log(1 + exp(x))` at 100 overflows on the way, and gives NaN."""
    x = tf.constant(100.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.math.log(1.0 + tf.exp(x))
    return tape.gradient(y, x)


@naive_softplus_overflows.twin(expect=array(np.nan, "float32"))
def _(jax, jnp):
    """The same."""
    x = jnp.float32(100.0)
    return jax.grad(lambda x: jnp.log(1.0 + jnp.exp(x)))(x)


@case("KINK-16", "observed", expect=0.0)
def subnormals_are_flushed(tf):
    """Unlike NumPy's, TensorFlow's arithmetic flushes subnormal numbers to zero."""
    tiny, one = tf.constant(1e-39), tf.constant(1.0)
    return tiny * one


@subnormals_are_flushed.twin(expect=array(0, "float32"))
def _(jax, jnp):
    """The same."""
    tiny, one = jnp.float32(1e-39), jnp.float32(1.0)
    return tiny * one


@case("KINK-16", "observed", expect=[1e30, -1e30], modes=NOT_XLA)
def quotient_of_tiny_numbers(tf):
    """The slope of `a / b` in `b` divides by `b` twice, so a tiny `b` does not overflow."""
    a, b = tf.constant(1e-30), tf.constant(1e-30)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = a / b
    return tape.gradient(y, [a, b])


@quotient_of_tiny_numbers.twin(
    expect=(array(1e30, "float32"), array(-np.inf, "float32")),
    differs=True,
    later={"expect": (array(1e30, "float32"), array(-1e30, "float32"))},
)
def _(jax, jnp):
    """In 0.10 it goes through `b ** -2`, which overflows."""
    a, b = jnp.float32(1e-30), jnp.float32(1e-30)
    return jax.grad(lambda a, b: a / b, argnums=(0, 1))(a, b)
