# mypy: allow-untyped-defs, no-check-untyped-defs
"""CUSTOM: what the gradient function is given, and what it must return."""

import numpy as np

from tapecheck_cases import EAGER, array, case


@case("CUSTOM-01", "documented", expect=14.0)
def grad_fn_replaces_the_derivative(tf):
    """Under `custom_gradient`, the function that the body returns replaces its derivative."""
    x = tf.constant(3.0)

    @tf.custom_gradient
    def square(x):
        return x * x, lambda dy: dy * 7.0

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = 2.0 * square(x)
    return tape.gradient(y, x)


@grad_fn_replaces_the_derivative.twin(expect=14.0)
def _(jax, jnp):
    """Use `custom_vjp`, whose backward function returns a tuple."""
    square = jax.custom_vjp(lambda x: x * x)
    square.defvjp(lambda x: (x * x, None), lambda _, dy: (dy * 7.0,))
    return jax.grad(lambda x: 2.0 * square(x))(3.0)


@case("CUSTOM-01", "documented", expect=[9.0, 7.0])
def body_may_use_numpy(tf):
    """The body may compute in NumPy."""
    x = tf.constant(3.0)

    @tf.custom_gradient
    def square(x):
        return np.square(x.numpy()), lambda dy: dy * 7.0

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = square(x)
    return [y, tape.gradient(y, x)]


@case("CUSTOM-01", "observed", expect=[False, 7.0])
def output_is_a_new_tensor(tf):
    """The output is a new tensor, even if the body returns its argument."""
    x = tf.constant(3.0)
    same = tf.custom_gradient(lambda x: (x, lambda dy: dy * 7.0))
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = same(x)
    return [y is x, tape.gradient(y, x)]


@case("CUSTOM-02", "observed", expect=[1.0, None])
def none_means_unconnected(tf):
    """A None from the gradient function leaves that argument unconnected."""
    a, b = tf.constant(1.0), tf.constant(2.0)
    product = tf.custom_gradient(lambda a, b: (a * b, lambda dy: (dy, None)))
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = product(a, b)
    return tape.gradient(y, [a, b])


@none_means_unconnected.twin(expect=(1.0, 0.0), differs=True)
def _(jax, jnp):
    """None stands for zeros."""
    product = jax.custom_vjp(lambda a, b: a * b)
    product.defvjp(lambda a, b: (a * b, None), lambda _, dy: (dy, None))
    return jax.grad(product, argnums=(0, 1))(1.0, 2.0)


@case("CUSTOM-03", "observed", raises=ValueError, modes=EAGER)
def wrong_count_raises(tf):
    """The gradient function owes an entry for each positional leaf, even a Python number."""
    x = tf.constant(3.0)
    scale = tf.custom_gradient(lambda x, factor: (x * factor, lambda dy: dy))
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = scale(x, 2.0)
    return tape.gradient(y, x)


@wrong_count_raises.twin(raises=TypeError, differs=True)
def _(jax, jnp):
    """A wrong count raises TypeError."""
    scale = jax.custom_vjp(lambda x, factor: x * factor)
    scale.defvjp(lambda x, factor: (x * factor, None), lambda _, dy: (dy,))
    return jax.grad(scale)(3.0, 2.0)


@case("CUSTOM-03", "observed", expect=[5.0, 7.0])
def arguments_are_flattened(tf):
    """A list of two tensors and a number take three entries."""
    a, b = tf.constant(1.0), tf.constant(2.0)

    @tf.custom_gradient
    def product(pair, factor):
        return pair[0] * pair[1] * factor, lambda dy: (dy * 5.0, dy * 7.0, None)

    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = product([a, b], 2.0)
    return tape.gradient(y, [a, b])


@case("CUSTOM-03", "observed", expect=[7.0, None], modes=EAGER)
def keyword_tensor_is_none(tf):
    """A tensor passed by keyword takes no entry, and gets None."""
    a, b = tf.constant(1.0), tf.constant(2.0)
    product = tf.custom_gradient(lambda a, b: (a * b, lambda dy: dy * 7.0))
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = product(a, b=b)
    return tape.gradient(y, [a, b])


@case("CUSTOM-03", "observed", raises=ValueError)
def keyword_raises_in_a_graph(tf):
    """Under `tf.function`, a keyword raises ValueError."""
    a, b = tf.constant(1.0), tf.constant(2.0)
    product = tf.custom_gradient(lambda a, b: (a * b, lambda dy: dy * 7.0))
    return tf.function(lambda a, b: product(a, b=b))(a, b)


@case("CUSTOM-04", "accidental", expect=array([1, 2, 3]))
def wrong_shape_is_not_checked(tf):
    """What the gradient function returns is not checked: a scalar may get a vector."""
    x = tf.constant(3.0)
    square = tf.custom_gradient(lambda x: (x * x, lambda dy: tf.constant([1.0, 2.0, 3.0])))
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = square(x)
    return tape.gradient(y, x)


@wrong_shape_is_not_checked.twin(raises=ValueError, differs=True)
def _(jax, jnp):
    """A wrong shape is an error."""
    square = jax.custom_vjp(lambda x: x * x)
    square.defvjp(lambda x: (x * x, None), lambda _, dy: (jnp.array([1.0, 2.0, 3.0]),))
    return jax.grad(square)(3.0)


@case("CUSTOM-04", "accidental", expect=array(7, "int32"))
def wrong_dtype_is_not_checked(tf):
    """A float may get an integer."""
    x = tf.constant(3.0)
    square = tf.custom_gradient(lambda x: (x * x, lambda dy: tf.constant(7)))
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = square(x)
    return tape.gradient(y, x)


@wrong_dtype_is_not_checked.twin(expect=array(7, "int32"))
def _(jax, jnp):
    """The integer passes here too."""
    square = jax.custom_vjp(lambda x: x * x)
    square.defvjp(lambda x: (x * x, None), lambda _, dy: (jnp.int32(7),))
    return jax.grad(square)(3.0)


@case("CUSTOM-04", "accidental", expect=True)
def python_float_is_not_converted(tf):
    """A Python float comes back as it is."""
    x = tf.constant(3.0)
    square = tf.custom_gradient(lambda x: (x * x, lambda dy: 7.0))
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = square(x)
    gradient = tape.gradient(y, x)
    return type(gradient).__name__ == "float" and gradient == 7.0


@case("CUSTOM-05", "observed", expect=[(1.0, array([0, 0]))])
def unused_output_gets_zeros(tf):
    """The gradient function gets one cotangent for each output, and zeros for an unused one."""
    x, ones = tf.constant(3.0), tf.constant([1.0, 1.0])
    calls = []

    def grad_fn(*cotangents):
        calls.append(cotangents)
        return cotangents[0]

    both = tf.custom_gradient(lambda x: ((x * 2.0, x * ones), grad_fn))
    with tf.GradientTape() as tape:
        tape.watch(x)
        first, _ = both(x)
    tape.gradient(first, x)
    return calls


@unused_output_gets_zeros.twin(expect=[(1.0, array([0, 0]))])
def _(jax, jnp):
    """The same, in one argument that has the structure of the outputs."""
    calls = []

    def backward(_, cotangents):
        calls.append(cotangents)
        return (cotangents[0],)

    both = jax.custom_vjp(lambda x: (x * 2.0, x * jnp.ones(2)))
    both.defvjp(lambda x: (both(x), None), backward)
    jax.grad(lambda x: both(x)[0])(3.0)
    return calls


@case("CUSTOM-09", "observed", expect=[None, 6.0])
def body_is_recorded_but_leads_nowhere(tf):
    """The ops of the body are recorded too, but do not lead to the output."""
    x = tf.constant(3.0)
    leaked = []

    @tf.custom_gradient
    def f(x):
        leaked.append(x * x)
        return leaked[0] * 2.0, lambda dy: dy * 7.0

    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = f(x)
    return [tape.gradient(y, leaked[0]), tape.gradient(leaked[0], x)]


@case("CUSTOM-10", "observed", expect=5.0)
def higher_derivatives_differentiate_grad_fn(tf):
    """A higher derivative differentiates the gradient function, not the body."""
    x = tf.constant(3.0)
    square = tf.custom_gradient(lambda x: (x * x, lambda dy: dy * 5.0 * x))
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = square(x)
        slope = inner.gradient(y, x)
    return outer.gradient(slope, x)


@higher_derivatives_differentiate_grad_fn.twin(expect=5.0)
def _(jax, jnp):
    """The same."""
    square = jax.custom_vjp(lambda x: x * x)
    square.defvjp(lambda x: (x * x, x), lambda x, dy: (dy * 5.0 * x,))
    return jax.grad(jax.grad(square))(3.0)


@case("CUSTOM-10", "observed", expect=None)
def constant_grad_fn_has_no_derivative(tf):
    """If that function does not read the argument, the second derivative is None."""
    x = tf.constant(3.0)
    square = tf.custom_gradient(lambda x: (x * x, lambda dy: dy * 5.0))
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = square(x)
        slope = inner.gradient(y, x)
    return outer.gradient(slope, x)


@constant_grad_fn_has_no_derivative.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """It is zero."""
    square = jax.custom_gradient(lambda x: (x * x, lambda dy: dy * 5.0))
    return jax.grad(jax.grad(square))(3.0)


@case("CUSTOM-11", "observed", expect=[1, 2, 2])
def grad_fn_runs_when_a_cotangent_arrives(tf):
    """The gradient function runs once if a cotangent reaches it, whatever the sources are."""
    x, z = tf.constant(3.0), tf.constant(2.0)
    calls, counts = [], []

    def grad_fn(dy):
        calls.append(dy)
        return dy

    square = tf.custom_gradient(lambda x: (x * x, grad_fn))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, z])
        squared = square(x)
        y, aside = squared * squared + z, x * z
    for target, source in [(y, x), (y, z), (aside, x)]:
        tape.gradient(target, source)
        counts.append(len(calls))
    return counts


@case("CUSTOM-11", "observed", expect=True)
def exception_from_grad_fn_propagates(tf):
    """An exception from it reaches the caller unchanged."""
    x = tf.constant(3.0)
    error = ArithmeticError("no gradient today")

    def grad_fn(dy):
        raise error

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.custom_gradient(lambda x: (x * x, grad_fn))(x)
    try:
        return tape.gradient(y, x)
    except ArithmeticError as caught:
        return caught is error


@exception_from_grad_fn_propagates.twin(raises=ArithmeticError)
def _(jax, jnp):
    """It does here too."""

    def backward(_, dy):
        raise ArithmeticError("no gradient today")

    square = jax.custom_vjp(lambda x: x * x)
    square.defvjp(lambda x: (x * x, None), backward)
    return jax.grad(square)(3.0)


@case("CUSTOM-12", "observed", expect=None)
def lone_integer_argument_is_none(tf):
    """Dtypes decide only whether the call is recorded, which an integer alone does not cause."""
    count = tf.constant(3)
    f = tf.custom_gradient(lambda count: (tf.cast(count, tf.float32), lambda dy: dy * 7.0))
    with tf.GradientTape() as tape:
        tape.watch(count)
        y = f(count)
    return tape.gradient(y, count)


@case("CUSTOM-12", "observed", expect=[7.0, 1.0])
def integer_beside_a_float_gets_its_entry(tf):
    """Beside a watched float, a watched integer gets whatever the gradient function gives it."""
    count, x = tf.constant(3), tf.constant(2.0)

    @tf.custom_gradient
    def f(count, x):
        return tf.cast(count, tf.float32) * x, lambda dy: (dy * 7.0, dy)

    with tf.GradientTape() as tape:
        tape.watch([count, x])
        y = f(count, x)
    return tape.gradient(y, [count, x])


@case("CUSTOM-12", "observed", expect=7.0)
def integer_output_is_seeded(tf):
    """An integer output is seeded with ones like any other."""
    x = tf.constant(3.5)

    @tf.custom_gradient
    def truncate(x):
        return tf.cast(x, tf.int32), lambda dy: tf.cast(dy, tf.float32) * 7.0

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = truncate(x)
    return tape.gradient(y, x)
