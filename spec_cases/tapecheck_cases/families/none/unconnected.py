# mypy: allow-untyped-defs, no-check-untyped-defs
"""NONE: sources that no path reaches, or that are targets themselves."""

from tapecheck_cases import EAGER, array, case


@case("NONE-01", "documented", expect=[None, 6.0])
def unconnected_source(tf):
    """A source from which no recorded path leads to a target gets None."""
    x, z = tf.constant(1.0), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch([x, z])
        y = z * z
    return tape.gradient(y, [x, z])


@unconnected_source.twin(expect=(0.0, 6.0), differs=True)
def _(jax, jnp):
    """An unused input gets zeros: nothing says that it is unconnected."""
    return jax.grad(lambda x, z: z * z, argnums=(0, 1))(1.0, 3.0)


@case("NONE-02", "documented", expect=[array([[0, 0]]), 6.0])
def zero_replaces_none(tf):
    """`UnconnectedGradients.ZERO` turns each None into zeros of the source's shape."""
    x, z = tf.constant([[1.0, 2.0]]), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch([x, z])
        y = z * z
    return tape.gradient(y, [x, z], unconnected_gradients=tf.UnconnectedGradients.ZERO)


@zero_replaces_none.twin(expect=(array([[0, 0]]), 6.0))
def _(jax, jnp):
    """Zeros are the only choice."""
    return jax.grad(lambda x, z: z * z, argnums=(0, 1))(jnp.array([[1.0, 2.0]]), 3.0)


@case("NONE-02", "observed", expect=[array(0, "float64"), array(0, "int32"), array(False, "bool")])
def zeros_have_the_dtype_of_the_source(tf):
    """The zeros have the source's dtype, even if it is unwatched, an integer or a boolean."""
    x, count, flag = tf.constant(1.0, dtype=tf.float64), tf.constant(3), tf.constant(True)
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
    return tape.gradient(y, [x, count, flag], unconnected_gradients="zero")


@zeros_have_the_dtype_of_the_source.twin(expect=True, differs=True)
def _(jax, jnp):
    """The zeros of an integer have the empty dtype `float0`."""
    return jax.grad(lambda count: 1.0, allow_int=True)(3).dtype == jax.dtypes.float0


@case("NONE-02", "observed", expect=True)
def zero_of_a_string_is_empty(tf):
    """The zero of a string source is the empty string."""
    text, v = tf.constant("tape"), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
    return tape.gradient(y, text, unconnected_gradients="zero").numpy() == b""


@case("NONE-02", "observed", expect=None)
def zeros_of_an_untracked_source_are_untracked(tf):
    """An outer tape does not track those zeros, if it does not track their source."""
    x, z = tf.constant(1.0), tf.Variable(3.0)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = z * z
        zeros = inner.gradient(y, x, unconnected_gradients="zero")
        doubled = zeros * 2.0
    return outer.gradient(doubled, zeros)


@case("NONE-02", "observed", expect=[2.0, None], modes=EAGER)
def zeros_of_a_tracked_source_are_tracked(tf):
    """If it does, it tracks the zeros as it would `zeros_like`, with no gradient to the source."""
    x, z = tf.Variable(1.0), tf.Variable(3.0)
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = z * z
        zeros = inner.gradient(y, x, unconnected_gradients="zero")
        doubled = zeros * 2.0
    return outer.gradient(doubled, [zeros, x])


@case("NONE-02", "accidental", raises=AttributeError, needs=["keras.Variable"])
def zero_fails_for_a_keras_3_weight(tf):
    """Asking for the zeros of an unconnected Keras 3 weight raises AttributeError."""
    v = tf.Variable(3.0)
    layer = tf.keras.layers.Dense(1)
    layer.build((None, 2))
    with tf.GradientTape() as tape:
        y = v * v
    return tape.gradient(y, layer.trainable_variables, unconnected_gradients="zero")


@case("NONE-03", "documented", expect=[None, None, 0.0, 0.0])
def option_takes_enum_or_name(tf):
    """`unconnected_gradients` takes the enum, `"none"` or `"zero"`, and nothing else."""
    x, v = tf.constant(1.0), tf.Variable(3.0)
    with tf.GradientTape(persistent=True) as tape:
        y = v * v
    options = [tf.UnconnectedGradients.NONE, "none", tf.UnconnectedGradients.ZERO, "zero"]
    return [tape.gradient(y, x, unconnected_gradients=option) for option in options]


@case("NONE-03", "documented", expect=[True, True, True])
def other_options_are_refused(tf):
    """`"ZERO"`, None and 0 each raise ValueError."""
    v = tf.Variable(3.0)

    def refused(option):
        with tf.GradientTape() as tape:
            y = v * v
        try:
            tape.gradient(y, v, unconnected_gradients=option)
        except ValueError:
            return True
        return False

    return [refused("ZERO"), refused(None), refused(0)]


@case("NONE-13", "observed", expect=array([1, 1]))
def source_that_is_the_target_gets_ones(tf):
    """A source that is also a target gets ones, whether or not it was watched or used."""
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        pass
    return tape.gradient(x, x)


@source_that_is_the_target_gets_ones.twin(expect=1.0)
def _(jax, jnp):
    """The identity has slope one."""
    return jax.grad(lambda x: x)(3.0)


@case("NONE-13", "observed", expect=array([1, 1]))
def variable_that_is_the_target_gets_ones(tf):
    """So does a variable."""
    v = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        pass
    return tape.gradient(v, v)


@case("NONE-13", "observed", expect=array([1, 1], "int32"))
def integer_that_is_the_target_gets_ones(tf):
    """An integer gets integer ones."""
    x = tf.constant([1, 2])
    with tf.GradientTape() as tape:
        pass
    return tape.gradient(x, x)


@case("NONE-13", "observed", expect=array([2, 2]))
def source_that_is_the_target_twice(tf):
    """It gets ones for each time that it is a target."""
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        pass
    return tape.gradient([x, x], x)


@case("NONE-13", "observed", expect=None, modes=EAGER)
def string_that_is_the_target_is_none(tf):
    """A string has no ones, and gets None."""
    text = tf.constant("tape")
    with tf.GradientTape() as tape:
        pass
    return tape.gradient(text, text)


@case("NONE-14", "accidental", expect=None)
def untracked_source_loses_its_own_seed(tf):
    """An untracked source loses even its own seed if it feeds a recorded op behind a target."""
    v, c = tf.Variable(2.0), tf.constant(3.0)
    with tf.GradientTape() as tape:
        y = v * c
    return tape.gradient([y, c], c)
