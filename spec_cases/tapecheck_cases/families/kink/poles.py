# mypy: allow-untyped-defs, no-check-untyped-defs
"""KINK: infinite and undefined slopes."""

import numpy as np

from tapecheck_cases import NOT_XLA, array, case


@case("KINK-06", "observed", expect=array([np.inf, np.nan]))
def sqrt_is_not_guarded(tf):
    """Poles are not guarded: `sqrt` has an infinite slope at zero, and NaN below."""
    x = tf.constant([0.0, -1.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sqrt(x)
    return tape.gradient(y, x)


@sqrt_is_not_guarded.twin(expect=array([np.inf, np.nan]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([0.0, -1.0])
    return jax.grad(lambda x: jnp.sqrt(x).sum())(x)


@case("KINK-06", "observed", expect=array([np.inf, -0.5]))
def log_is_not_guarded(tf):
    """The slope of `log` is `1 / x`, even where `log` itself is NaN."""
    x = tf.constant([0.0, -2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.math.log(x)
    return tape.gradient(y, x)


@log_is_not_guarded.twin(expect=array([np.inf, -0.5]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([0.0, -2.0])
    return jax.grad(lambda x: jnp.log(x).sum())(x)


@case("KINK-06", "observed", expect=-np.inf)
def reciprocal_is_not_guarded(tf):
    """The slope of `1 / x` at zero is minus infinity."""
    x = tf.constant(0.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = 1.0 / x
    return tape.gradient(y, x)


@reciprocal_is_not_guarded.twin(expect=-np.inf)
def _(jax, jnp):
    """The same."""
    x = jnp.array(0.0)
    return jax.grad(lambda x: 1.0 / x)(x)


@case("KINK-06", "observed", expect=np.nan)
def root_of_a_square_at_zero(tf):
    """That of `sqrt(x * x)` is infinity times zero."""
    x = tf.constant(0.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sqrt(x * x)
    return tape.gradient(y, x)


@root_of_a_square_at_zero.twin(expect=np.nan)
def _(jax, jnp):
    """The same."""
    x = jnp.array(0.0)
    return jax.grad(lambda x: jnp.sqrt(x * x))(x)


@case("KINK-07", "observed", expect=array([np.nan, 0.25]))
def zero_cotangent_times_infinite_slope(tf):
    """A zero cotangent times an infinite slope is NaN, even for an entry that is dropped."""
    x = tf.constant([0.0, 4.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.math.log(x)[1]
    return tape.gradient(y, x)


@zero_cotangent_times_infinite_slope.twin(expect=array([np.nan, 0.25]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([0.0, 4.0])
    return jax.grad(lambda x: jnp.log(x)[1])(x)


@case("KINK-07", "observed", expect=[np.nan, np.nan])
def zero_factor_does_not_hide_a_pole(tf):
    """Multiplying by zero does not hide a pole."""
    x = tf.constant(0.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        ys = [0.0 * x**0.5, 0.0 * (1.0 / x)]
    return [tape.gradient(y, x) for y in ys]


@zero_factor_does_not_hide_a_pole.twin(expect=[np.nan, np.nan])
def _(jax, jnp):
    """The same."""
    x = jnp.array(0.0)
    functions = [lambda x: 0.0 * x**0.5, lambda x: 0.0 * (1.0 / x)]
    return [jax.grad(f)(x) for f in functions]


@case("KINK-07", "observed", expect=array([0, 0.25]))
def slicing_first_avoids_the_pole(tf):
    """Dropping the entry before the op does."""
    x = tf.constant([0.0, 4.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.math.log(x[1])
    return tape.gradient(y, x)


@slicing_first_avoids_the_pole.twin(expect=array([0, 0.25]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([0.0, 4.0])
    return jax.grad(lambda x: jnp.log(x[1]))(x)


@case("KINK-08", "observed", expect=array([0, 0.25]), modes=NOT_XLA)
def sqrt_ignores_a_zero_cotangent(tf):
    """The CPU kernels of `sqrt`, `rsqrt` and `reciprocal` give 0 for a zero cotangent, always."""
    x = tf.constant([0.0, 4.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sqrt(x)[1]
    return tape.gradient(y, x)


@sqrt_ignores_a_zero_cotangent.twin(expect=array([np.nan, 0.25]), differs=True)
def _(jax, jnp):
    """There is no such exception."""
    x = jnp.array([0.0, 4.0])
    return jax.grad(lambda x: jnp.sqrt(x)[1])(x)


@case("KINK-08", "observed", expect=[0.0, 0.0, 0.0], modes=NOT_XLA)
def zero_factor_hides_three_poles(tf):
    """Multiplying by zero therefore hides the poles of these three."""
    x = tf.constant(0.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        ys = [0.0 * tf.sqrt(x), 0.0 * tf.math.rsqrt(x), 0.0 * tf.math.reciprocal(x)]
    return [tape.gradient(y, x) for y in ys]


@zero_factor_hides_three_poles.twin(expect=[np.nan] * 3, differs=True)
def _(jax, jnp):
    """All three give NaN."""
    x = jnp.array(0.0)
    functions = [
        lambda x: 0.0 * jnp.sqrt(x),
        lambda x: 0.0 * jax.lax.rsqrt(x),
        lambda x: 0.0 * jnp.reciprocal(x),
    ]
    return [jax.grad(f)(x) for f in functions]


@case("KINK-09", "documented", expect=array([0, np.nan, 0.25]))
def where_does_not_shield_log(tf):
    """`where` does not shield the side that it does not select: a pole there still gives NaN."""
    x = tf.constant([-1.0, 0.0, 4.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.where(x > 0.0, tf.math.log(x), 0.0)
    return tape.gradient(y, x)


@where_does_not_shield_log.twin(expect=array([0, np.nan, 0.25]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([-1.0, 0.0, 4.0])
    return jax.grad(lambda x: jnp.where(x > 0, jnp.log(x), 0.0).sum())(x)


@case("KINK-09", "documented", expect=array([np.nan, np.nan, 0.25]))
def where_does_not_shield_a_power(tf):
    """So does a point outside the domain of `x ** 0.5`."""
    x = tf.constant([-1.0, 0.0, 4.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.where(x > 0.0, x**0.5, 0.0)
    return tape.gradient(y, x)


@where_does_not_shield_a_power.twin(expect=array([np.nan, np.nan, 0.25]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([-1.0, 0.0, 4.0])
    return jax.grad(lambda x: jnp.where(x > 0, x**0.5, 0.0).sum())(x)


@case("KINK-09", "observed", expect=array([0, 0, 0.25]), modes=NOT_XLA)
def where_seems_to_shield_sqrt(tf):
    """`sqrt` escapes only because its kernel ignores a zero cotangent."""
    x = tf.constant([-1.0, 0.0, 4.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.where(x > 0.0, tf.sqrt(x), 0.0)
    return tape.gradient(y, x)


@where_seems_to_shield_sqrt.twin(expect=array([np.nan, np.nan, 0.25]), differs=True)
def _(jax, jnp):
    """It does not escape, so a port of working code gives NaN."""
    x = jnp.array([-1.0, 0.0, 4.0])
    return jax.grad(lambda x: jnp.where(x > 0, jnp.sqrt(x), 0.0).sum())(x)


@case("KINK-09", "documented", expect=[array([0, 0, 0.25])] * 3)
def masking_the_input_too_is_the_cure(tf):
    """Masking the input as well cures all three."""
    x = tf.constant([-1.0, 0.0, 4.0])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        safe = tf.where(x > 0.0, x, 1.0)
        ys = [tf.where(x > 0.0, y, 0.0) for y in (tf.math.log(safe), safe**0.5, tf.sqrt(safe))]
    return [tape.gradient(y, x) for y in ys]


@masking_the_input_too_is_the_cure.twin(expect=array([0, 0, 0.25]))
def _(jax, jnp):
    """The same cure works."""
    x = jnp.array([-1.0, 0.0, 4.0])
    return jax.grad(lambda x: jnp.where(x > 0, jnp.sqrt(jnp.where(x > 0, x, 1.0)), 0.0).sum())(x)


@case("KINK-10", "observed", expect=array([np.nan, np.nan]), modes=NOT_XLA)
def relu_multiplies_by_its_mask(tf):
    """An infinite cotangent shows whether a mask selects or multiplies: `relu` multiplies."""
    x = tf.constant([-1.0, 0.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sqrt(tf.nn.relu(x))
    return tape.gradient(y, x)


@relu_multiplies_by_its_mask.twin(expect=array([0, 0]), differs=True)
def _(jax, jnp):
    """It selects."""
    x = jnp.array([-1.0, 0.0])
    return jax.grad(lambda x: jnp.sqrt(jax.nn.relu(x)).sum())(x)


@case("KINK-10", "observed", expect=array([0, np.inf]))
def maximum_selects_by_its_mask(tf):
    """That of `maximum` selects."""
    x = tf.constant([-1.0, 0.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sqrt(tf.maximum(x, 0.0))
    return tape.gradient(y, x)


@maximum_selects_by_its_mask.twin(expect=array([np.nan, np.inf]), differs=True)
def _(jax, jnp):
    """It multiplies."""
    x = jnp.array([-1.0, 0.0])
    return jax.grad(lambda x: jnp.sqrt(jnp.maximum(x, 0.0)).sum())(x)


@case("KINK-11", "observed", expect=array([0, 1, np.inf, np.nan]))
def pow_at_base_zero(tf):
    """The slope of `x ** p` is `p * x ** (p - 1)` at zero too, which is NaN for `p = 0`."""
    x, p = tf.constant([0.0, 0.0, 0.0, 0.0]), tf.constant([2.0, 1.0, 0.5, 0.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x**p
    return tape.gradient(y, x)


@pow_at_base_zero.twin(expect=array([0, 1, np.inf, np.nan]))
def _(jax, jnp):
    """The same, for float exponents."""
    x, p = jnp.array([0.0, 0.0, 0.0, 0.0]), jnp.array([2.0, 1.0, 0.5, 0.0])
    return jax.grad(lambda x: (x**p).sum())(x)


@case("KINK-11", "observed", expect=np.nan)
def integer_exponent_zero_at_base_zero(tf):
    """A Python integer as the exponent is no exception."""
    x = tf.constant(0.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x**0
    return tape.gradient(y, x)


@integer_exponent_zero_at_base_zero.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """An integer exponent is exact, and gives 0."""
    x = jnp.array(0.0)
    return jax.grad(lambda x: x**0)(x)


@case("KINK-11", "observed", expect=np.nan)
def second_derivative_of_first_power_at_zero(tf):
    """So the second derivative of `x ** 1` at zero is NaN."""
    x = tf.Variable(0.0)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = x**1
        slope = inner.gradient(y, x)
    return outer.gradient(slope, x)


@second_derivative_of_first_power_at_zero.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """It is 0."""
    x = jnp.array(0.0)
    return jax.grad(jax.grad(lambda x: x**1))(x)


@case("KINK-12", "observed", expect=array([0, 0]))
def pow_in_the_exponent(tf):
    """The slope of `base ** p` in `p` is 0 where the base is zero or negative."""
    base, p = tf.constant([0.0, -2.0]), tf.constant([2.0, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(p)
        y = base**p
    return tape.gradient(y, p)


@pow_in_the_exponent.twin(expect=array([0, np.nan]), differs=True)
def _(jax, jnp):
    """It is NaN for a negative base."""
    base, p = jnp.array([0.0, -2.0]), jnp.array([2.0, 2.0])
    return jax.grad(lambda p: (base**p).sum())(p)


@case("KINK-13", "observed", expect=array([0, 0]))
def euclidean_norm_at_zero(tf):
    """Norms have gradient 0 at the origin; other functions with a cone or a hole there give NaN."""
    x = tf.constant([0.0, 0.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.norm(x)
    return tape.gradient(y, x)


@euclidean_norm_at_zero.twin(expect=array([np.nan, np.nan]), differs=True)
def _(jax, jnp):
    """The Euclidean norm gives NaN."""
    x = jnp.array([0.0, 0.0])
    return jax.grad(jnp.linalg.norm)(x)


@case("KINK-13", "observed", expect=array([0, 0]))
def one_norm_at_zero(tf):
    """The 1-norm follows `abs`."""
    x = tf.constant([0.0, 0.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.norm(x, ord=1)
    return tape.gradient(y, x)


@one_norm_at_zero.twin(expect=array([1, 1]), differs=True)
def _(jax, jnp):
    """It follows `abs` here too, and so gives ones."""
    x = jnp.array([0.0, 0.0])
    return jax.grad(lambda x: jnp.linalg.norm(x, ord=1))(x)


@case("KINK-13", "observed", expect=array([np.nan, np.nan]))
def std_of_equal_values(tf):
    """The standard deviation of equal values gives NaN."""
    x = tf.constant([1.0, 1.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.math.reduce_std(x)
    return tape.gradient(y, x)


@std_of_equal_values.twin(expect=array([np.nan, np.nan]))
def _(jax, jnp):
    """The same."""
    x = jnp.array([1.0, 1.0])
    return jax.grad(jnp.std)(x)


@case("KINK-13", "observed", expect=[np.nan, np.nan])
def atan2_at_the_origin(tf):
    """So does `atan2` at the origin."""
    a, b = tf.constant(0.0), tf.constant(0.0)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = tf.atan2(a, b)
    return tape.gradient(y, [a, b])


@atan2_at_the_origin.twin(expect=(np.nan, np.nan))
def _(jax, jnp):
    """The same."""
    a, b = jnp.array(0.0), jnp.array(0.0)
    return jax.grad(lambda a, b: jnp.arctan2(a, b), argnums=(0, 1))(a, b)
