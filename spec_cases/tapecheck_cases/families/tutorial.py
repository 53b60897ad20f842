# mypy: allow-untyped-defs, no-check-untyped-defs
"""The examples that introductions to the tape teach, each under the rule that explains it."""

import numpy as np

from tapecheck_cases import EAGER, array, case

_POINTS = np.linspace(-2, 2, 9)


@case("WATCH-02", "documented", expect=[6.0, None, None, None])
def four_kinds_of_source(tf):
    """Of a trainable, a frozen, a derived and a constant source, only the first is watched."""
    trainable, frozen = tf.Variable(3.0), tf.Variable(3.0, trainable=False)
    constant, other = tf.constant(3.0), tf.Variable(2.0)
    derived = other + 1.0
    with tf.GradientTape() as tape:
        y = trainable**2 + frozen**2 + derived**2 + constant**2
    return tape.gradient(y, [trainable, frozen, derived, constant])


# Here y is [5, 3] and the loss has the gradient y, so w gets the outer product of x and y.
_BY_WEIGHTS, _BY_BIAS = array([[5, 3], [10, 6], [15, 9]]), array([5, 3])


@case("TARGET-03", "documented", expect=[_BY_WEIGHTS, _BY_BIAS])
def linear_model_with_a_list(tf):
    """A linear model under a mean-square loss gives one gradient for each source in a list."""
    w, b = tf.Variable([[1.0, 0.0], [0.0, 2.0], [1.0, -1.0]]), tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = [[1.0, 2.0, 3.0]] @ w + b
        loss = tf.reduce_mean(y**2)
    return tape.gradient(loss, [w, b])


@linear_model_with_a_list.twin(expect=(_BY_WEIGHTS, _BY_BIAS))
def _(jax, jnp):
    """The loss is a function of the parameters."""
    w, b = jnp.array([[1.0, 0.0], [0.0, 2.0], [1.0, -1.0]]), jnp.array([1.0, 2.0])
    x = jnp.array([[1.0, 2.0, 3.0]])
    return jax.grad(lambda w, b: jnp.mean((x @ w + b) ** 2), argnums=(0, 1))(w, b)


@case("TARGET-03", "documented", expect={"w": _BY_WEIGHTS, "b": _BY_BIAS})
def linear_model_with_a_dict(tf):
    """With a dict of sources, the gradients come under the same keys."""
    w, b = tf.Variable([[1.0, 0.0], [0.0, 2.0], [1.0, -1.0]]), tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = [[1.0, 2.0, 3.0]] @ w + b
        loss = tf.reduce_mean(y**2)
    return tape.gradient(loss, {"w": w, "b": b})


@linear_model_with_a_dict.twin(expect={"w": _BY_WEIGHTS, "b": _BY_BIAS})
def _(jax, jnp):
    """Pass the parameters as one dict."""
    w, b = jnp.array([[1.0, 0.0], [0.0, 2.0], [1.0, -1.0]]), jnp.array([1.0, 2.0])
    x = jnp.array([[1.0, 2.0, 3.0]])
    return jax.grad(lambda p: jnp.mean((x @ p["w"] + p["b"]) ** 2))({"w": w, "b": b})


@case("WATCH-01", "documented", expect=[_BY_WEIGHTS, _BY_BIAS])
def dense_layer(tf):
    """The trainable variables of a Keras layer are watched, and serve as the sources."""
    x = tf.constant([[1.0, 2.0, 3.0]])
    layer = tf.keras.layers.Dense(2, activation="relu")
    layer.build((None, 3))
    layer.set_weights([np.array([[1.0, 0.0], [0.0, 2.0], [1.0, -1.0]]), np.array([1.0, 2.0])])
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(layer(x) ** 2)
    return tape.gradient(loss, layer.trainable_variables)


@case("WATCH-01", "documented", expect=(15.0,))
def module_lists_its_trainable_variables(tf):
    """A `tf.Module` collects the trainable variables among its attributes."""
    weight, frozen = tf.Variable(2.0), tf.Variable(5.0, trainable=False)
    model = tf.Module()
    model.weight, model.frozen = weight, frozen
    with tf.GradientTape() as tape:
        y = model.weight * model.frozen * 3.0
    return tape.gradient(y, model.trainable_variables)


@case("WATCH-03", "documented", expect=[2 + np.cos(1.0).item(), 1.0])
def product_plus_sine(tf):
    """`a * b + sin(a)` has the gradient `(b + cos(a), a)`."""
    a, b = tf.constant(1.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        y = a * b + tf.sin(a)
    return tape.gradient(y, [a, b])


@product_plus_sine.twin(expect=(2 + np.cos(1.0).item(), 1.0))
def _(jax, jnp):
    """The same."""
    return jax.grad(lambda a, b: a * b + jnp.sin(a), argnums=(0, 1))(1.0, 2.0)


@case("TARGET-06", "documented", expect=[8.0, array([[8, 8], [8, 8]])])
def intermediate_result(tf):
    """The square of a sum can be differentiated by the sum as well as by its terms."""
    x = tf.ones([2, 2])
    with tf.GradientTape() as tape:
        tape.watch(x)
        total = tf.reduce_sum(x)
        y = total * total
    return tape.gradient(y, [total, x])


@case("NEST-01", "documented", expect=[48.0, 24.0])
def second_derivative(tf):
    """Two tapes give the first and the second derivative of a variable's cube."""
    v = tf.Variable(4.0)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = v**3
        first = inner.gradient(y, v)
    return [first, outer.gradient(first, v)]


@second_derivative.twin(expect=(48.0, 24.0))
def _(jax, jnp):
    """`value_and_grad` of `grad` gives both."""
    return jax.value_and_grad(jax.grad(lambda v: v**3))(4.0)


@case("FLOW-01", "documented", expect=[[1.0, None], [None, 6.0]], modes=EAGER)
def python_branch(tf):
    """A Python `if` connects the variable of the branch that it takes."""
    a, b = tf.Variable(2.0), tf.Variable(3.0)

    def gradients(x):
        with tf.GradientTape() as tape:
            y = a if x > 0.0 else b**2
        return tape.gradient(y, [a, b])

    return [gradients(tf.constant(1.0)), gradients(tf.constant(-1.0))]


@python_branch.twin(expect=[[1.0, 0.0], [0.0, 6.0]], differs=True)
def _(jax, jnp):
    """The other gets zero."""
    return [jax.grad(lambda p, x: p[0] if x > 0 else p[1] ** 2)([2.0, 3.0], x) for x in (1, -1)]


@case("FLOW-03", "documented", expect=12.0)
def python_loop(tf):
    """A Python loop that multiplies on three of its trips is differentiated as a cube."""
    x = tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = 1.0
        for trip in range(6):
            if trip in (2, 3, 4):
                y = x * y
    return tape.gradient(y, x)


@python_loop.twin(expect=12.0)
def _(jax, jnp):
    """A loop of a fixed length is unrolled."""

    def cube(x):
        y = 1.0
        for trip in range(6):
            if trip in (2, 3, 4):
                y = x * y
        return y

    return jax.grad(cube)(2.0)


@case("NONE-07", "documented", expect=[1.0, None])
def variable_replaced_by_a_tensor(tf):
    """A loop that writes `x = x + 1` for `assign_add` loses its gradient after one step."""
    x = tf.Variable(2.0)
    gradients = []
    for _ in range(2):
        with tf.GradientTape() as tape:
            y = x + 1.0
        gradients.append(tape.gradient(y, x))
        x = x + 1.0
    return gradients


@case("NONE-06", "documented", expect=None)
def detour_through_numpy(tf):
    """A mean taken by NumPy is not recorded, even if its result becomes a tensor again."""
    v = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
    with tf.GradientTape() as tape:
        means = np.mean((v**2).numpy(), axis=0)
        y = tf.reduce_mean(tf.constant(means))
    return tape.gradient(y, v)


@detour_through_numpy.twin(raises="errors.TracerArrayConversionError", differs=True)
def _(jax, jnp):
    """The detour raises."""
    v = jnp.array([[1.0, 2.0], [3.0, 4.0]])
    return jax.grad(lambda v: jnp.mean(np.mean(np.asarray(v**2), axis=0)))(v)


_SIGMOID_SLOPES = array(1 / (2 * np.cosh(_POINTS / 2)) ** 2)


@case("TARGET-01", "documented", expect=_SIGMOID_SLOPES)
def slope_of_the_sigmoid(tf):
    """One call gives the slope of an elementwise function at every point of a range."""
    x = tf.linspace(-2.0, 2.0, 9)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.nn.sigmoid(x)
    return tape.gradient(y, x)


@slope_of_the_sigmoid.twin(expect=_SIGMOID_SLOPES)
def _(jax, jnp):
    """Map `grad` over the points."""
    return jax.vmap(jax.grad(jax.nn.sigmoid))(jnp.linspace(-2.0, 2.0, 9))
