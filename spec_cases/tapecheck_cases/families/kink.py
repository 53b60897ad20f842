# mypy: allow-untyped-defs, no-check-untyped-defs
"""KINK: ties, edges and NaN, where the derivative is a matter of convention."""

import numpy as np

from tapecheck_cases import EAGER, NOT_XLA, array, case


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
    expect=(array(1e30, "float32"), array(-np.inf, "float32")), differs=True
)
def _(jax, jnp):
    """It goes through `b ** -2`, which overflows."""
    a, b = jnp.float32(1e-30), jnp.float32(1e-30)
    return jax.grad(lambda a, b: a / b, argnums=(0, 1))(a, b)
