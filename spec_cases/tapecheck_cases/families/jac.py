# mypy: allow-untyped-defs, no-check-untyped-defs
"""JAC: `jacobian` and `batch_jacobian`."""

import numpy as np

from tapecheck_cases import EAGER, array, case


@case("JAC-01", "documented", expect=array([[3, 0], [0, 4], [5, 6]]))
def shape_is_target_then_source(tf):
    """A Jacobian's shape is the target's followed by the source's."""
    x, matrix = tf.Variable([1.0, 2.0]), tf.constant([[3.0, 0.0], [0.0, 4.0], [5.0, 6.0]])
    with tf.GradientTape() as tape:
        y = tf.reduce_sum(matrix * x, axis=1)
    return tape.jacobian(y, x)


@shape_is_target_then_source.twin(expect=array([[3, 0], [0, 4], [5, 6]]))
def _(jax, jnp):
    """`jacrev` has the same layout."""
    x, matrix = jnp.array([1.0, 2.0]), jnp.array([[3.0, 0.0], [0.0, 4.0], [5.0, 6.0]])
    return jax.jacrev(lambda x: matrix @ x)(x)


@case("JAC-01", "documented", expect=6.0)
def scalar_jacobian_is_a_scalar(tf):
    """That of a scalar by a scalar is a scalar."""
    x = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = x * x
    return tape.jacobian(y, x)


@scalar_jacobian_is_a_scalar.twin(expect=6.0)
def _(jax, jnp):
    """A scalar as well."""
    return jax.jacrev(lambda x: x * x)(3.0)


@case("JAC-01", "observed", expect=array([[2, 0], [0, 4]]))
def dtype_is_that_of_the_source(tf):
    """Its dtype is the source's."""
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = tf.cast(x * x, tf.float64)
    return tape.jacobian(y, x)


@dtype_is_that_of_the_source.twin(
    expect=[array([[2, 0], [0, 4]], "float32"), array([[2, 0], [0, 4]], "float64")]
)
def _(jax, jnp):
    """So it is for `jacrev`, but `jacfwd` gives the target's."""
    x = jnp.array([1.0, 2.0], "float32")
    return [of(lambda x: (x * x).astype("float64"))(x) for of in (jax.jacrev, jax.jacfwd)]


@case("JAC-02", "documented", expect={"a": array([[3, 0], [0, 3]]), "b": array([1, 2]), "c": None})
def sources_may_be_nested(tf):
    """The sources may be nested, and those that are unconnected get None."""
    a, b, c = tf.Variable([1.0, 2.0]), tf.Variable(3.0), tf.Variable(4.0)
    with tf.GradientTape() as tape:
        y = a * b
    return tape.jacobian(y, {"a": a, "b": b, "c": c})


@sources_may_be_nested.twin(
    expect={"a": array([[3, 0], [0, 3]]), "b": array([1, 2]), "c": array([0, 0])}, differs=True
)
def _(jax, jnp):
    """The unconnected ones get zeros."""
    return jax.jacrev(lambda p: p["a"] * p["b"])({"a": jnp.array([1.0, 2.0]), "b": 3.0, "c": 4.0})


@case("JAC-02", "documented", expect=array(np.zeros((2, 3))))
def zero_has_the_full_shape(tf):
    """`ZERO` gives zeros of the whole Jacobian's shape."""
    x, stranger = tf.Variable([1.0, 2.0]), tf.Variable([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        y = x * x
    return tape.jacobian(y, stranger, unconnected_gradients="zero")


@case("JAC-02", "documented", expect=array([[0, 0, 1], [1, 0, 0]]))
def sparse_gradients_come_back_dense(tf):
    """The Jacobian of `gather` is dense."""
    x = tf.Variable([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        y = tf.gather(x, [2, 0])
    return tape.jacobian(y, x)


@sparse_gradients_come_back_dense.twin(expect=array([[0, 0, 1], [1, 0, 0]], "float64"))
def _(jax, jnp):
    """Every gradient is dense."""
    return jax.jacrev(lambda x: x[np.array([2, 0])])(jnp.array([1.0, 2.0, 3.0]))


@case("JAC-03", "accidental", raises=AttributeError)
def list_of_targets_raises(tf):
    """The target must be one tensor: a list raises AttributeError."""
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = x * x
    return tape.jacobian([y, y], x)


@list_of_targets_raises.twin(expect=[6.0, 2.0], differs=True)
def _(jax, jnp):
    """The output may be any pytree."""
    return jax.jacrev(lambda x: [x * x, 2.0 * x])(3.0)


@case("JAC-03", "accidental", raises=AttributeError)
def list_of_batch_sources_raises(tf):
    """So must the source of `batch_jacobian`."""
    x = tf.Variable([[1.0, 2.0]])
    with tf.GradientTape() as tape:
        y = x * x
    return tape.batch_jacobian(y, [x])


@case("JAC-04", "observed", expect=None)
def unwatched_tensor_by_itself_is_none(tf):
    """Unlike its gradient, the Jacobian of an unwatched tensor by itself is None."""
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        pass
    return tape.jacobian(x, x)


@unwatched_tensor_by_itself_is_none.twin(expect=array(np.eye(2)), differs=True)
def _(jax, jnp):
    """It is always the identity."""
    return jax.jacrev(lambda x: x)(jnp.array([1.0, 2.0]))


@case("JAC-04", "observed", expect=[array(np.eye(2))] * 2)
def watched_source_by_itself_is_the_identity(tf):
    """A watched tensor gives the identity, as does a trainable variable that was never used."""
    x, v = tf.constant([1.0, 2.0]), tf.Variable([1.0, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
    return [tape.jacobian(x, x), tape.jacobian(v, v)]


@case("JAC-05", "observed", expect=None)
def integer_source_is_none(tf):
    """An integer source, an integer target and an op with no derivative give None."""
    x = tf.constant([1, 2])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.jacobian(y, x)


@integer_source_is_none.twin(raises=TypeError, differs=True)
def _(jax, jnp):
    """An integer input is an error."""
    return jax.jacrev(lambda x: x * 2.0)(jnp.array([1, 2]))


@case("JAC-05", "observed", expect=[None, None])
def integer_target_and_floor_are_none(tf):
    """A cast to an integer gives None, and so does `floor`."""
    x = tf.Variable([1.5, 2.5])
    with tf.GradientTape(persistent=True) as tape:
        ys = [tf.cast(x, tf.int32), tf.floor(x)]
    return [tape.jacobian(y, x) for y in ys]


@case("JAC-05", "observed", expect=array(np.zeros((2, 2)), "int32"))
def zero_of_an_integer_source(tf):
    """With `ZERO`, an integer source gets integer zeros."""
    x = tf.constant([1, 2])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.jacobian(y, x, unconnected_gradients="zero")


@case("JAC-06", "documented", expect=array([2, 4]), modes=EAGER)
def loop_needs_a_persistent_tape(tf):
    """`experimental_use_pfor=False` raises RuntimeError on a default tape, which stays usable."""
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = x * x
    try:
        return tape.jacobian(y, x, experimental_use_pfor=False)
    except RuntimeError:
        return tape.gradient(y, x)


@case("JAC-06", "observed", raises=ValueError)
def several_batches_need_a_persistent_tape(tf):
    """Three rows, two at a time, raise ValueError on a default tape."""
    x = tf.Variable([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        y = x * x
    return tape.jacobian(y, x, parallel_iterations=2)


@case("JAC-07", "accidental", expect=[[array([[2, 0], [0, 4]]), None]] * 2)
def loop_agrees_with_pfor(tf):
    """The vectorised path and the loop agree on values and on None, though not at the edges."""
    x, stranger = tf.Variable([1.0, 2.0]), tf.Variable(3.0)
    with tf.GradientTape(persistent=True) as tape:
        y = x * x
    return [tape.jacobian(y, [x, stranger], experimental_use_pfor=pfor) for pfor in (True, False)]


@case("JAC-07", "accidental", expect=array(np.zeros((0, 2))))
def empty_target_with_pfor(tf):
    """Vectorised, an empty target has a Jacobian with no rows."""
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = x[0:0]
    return tape.jacobian(y, x)


@empty_target_with_pfor.twin(expect=array(np.zeros((0, 2))))
def _(jax, jnp):
    """The same."""
    return jax.jacrev(lambda x: x[0:0])(jnp.array([1.0, 2.0]))


@case("JAC-07", "accidental", raises=ValueError, modes=EAGER)
def empty_target_breaks_the_loop(tf):
    """The loop raises ValueError for it."""
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        y = x[0:0]
    return tape.jacobian(y, x, experimental_use_pfor=False)


@case("JAC-07", "accidental", raises="errors.InvalidArgumentError", modes=EAGER)
def wider_target_breaks_the_loop(tf):
    """The loop raises InvalidArgumentError for a float64 target of a float32 source."""
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        y = tf.cast(x * x, tf.float64)
    return tape.jacobian(y, x, experimental_use_pfor=False)


@case("JAC-08", "observed", raises=AttributeError)
def pfor_traces_backward_functions(tf):
    """The vectorised path traces backward functions, so `.numpy()` in one raises AttributeError."""
    x = tf.constant([1.0, 2.0])

    @tf.custom_gradient
    def double(x):
        return x * 2.0, lambda dy: tf.constant(dy.numpy() * 2)

    with tf.GradientTape() as tape:
        tape.watch(x)
        y = double(x)
    return tape.jacobian(y, x)


@pfor_traces_backward_functions.twin(raises="errors.TracerArrayConversionError")
def _(jax, jnp):
    """`jacrev` traces them too."""
    double = jax.custom_vjp(lambda x: x * 2.0)
    double.defvjp(lambda x: (x * 2.0, None), lambda _, dy: (np.asarray(dy) * 2,))
    return jax.jacrev(double)(jnp.array([1.0, 2.0]))


@case("JAC-08", "observed", expect=array([[2, 0], [0, 2]]))
def loop_runs_backward_functions_eagerly(tf):
    """The loop runs them eagerly, so there it works."""
    x = tf.constant([1.0, 2.0])

    @tf.custom_gradient
    def double(x):
        return x * 2.0, lambda dy: tf.constant(dy.numpy() * 2)

    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = double(x)
    return tape.jacobian(y, x, experimental_use_pfor=False)


@case("JAC-08", "observed", raises="StagingError", modes=EAGER)
def missing_gradient_arrives_as_staging_error(tf):
    """The LookupError of an op with no gradient comes out of the trace as a StagingError."""
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y, _ = tf.unique(x)
    return tape.jacobian(y, x)


@case("JAC-09", "observed", expect=array([[np.inf, 0], [np.nan, 0.25]]))
def infinite_slope_spreads_down_its_column(tf):
    """Each row is a whole backward pass from a one-hot seed, so zero times infinity spreads NaN."""
    x = tf.Variable([0.0, 4.0])
    with tf.GradientTape() as tape:
        y = tf.math.log(x)
    return tape.jacobian(y, x)


@infinite_slope_spreads_down_its_column.twin(
    expect=[array([[np.inf, 0], [np.nan, 0.25]]), array([[np.inf, np.nan], [0, 0.25]])], modes=EAGER
)
def _(jax, jnp):
    """Outside `jit`, `jacrev` does the same, and `jacfwd` puts the NaN in the transposed place."""
    x = jnp.array([0.0, 4.0])
    return [jax.jacrev(jnp.log)(x), jax.jacfwd(jnp.log)(x)]


@case("JAC-09", "observed", expect=[array([1, 1]), 4.0])
def rows_of_a_nonlinear_rule_do_not_add_up(tf):
    """If a custom gradient is not linear in its cotangent, the rows do not add up to `gradient`."""
    x, ones = tf.constant(3.0), tf.constant([1.0, 1.0])

    @tf.custom_gradient
    def spread(x):
        return x * ones, lambda dy: tf.square(tf.reduce_sum(dy))

    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = spread(x)
    return [tape.jacobian(y, x), tape.gradient(y, x)]


@case("JAC-10", "documented", expect=array([[[2, 0], [0, 4]], [[6, 0], [0, 8]]]))
def batch_jacobian_is_one_jacobian_a_row(tf):
    """`batch_jacobian` has the target's shape, followed by the source's without its batch axis."""
    x = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
    with tf.GradientTape() as tape:
        y = x * x
    return tape.batch_jacobian(y, x)


@batch_jacobian_is_one_jacobian_a_row.twin(expect=array([[[2, 0], [0, 4]], [[6, 0], [0, 8]]]))
def _(jax, jnp):
    """Map `jacrev` over the rows."""
    x = jnp.array([[1.0, 2.0], [3.0, 4.0]])
    return jax.vmap(jax.jacrev(lambda row: row * row))(x)


@case("JAC-10", "documented", expect=array([[[2, 4]], [[6, 8]]]))
def batch_jacobian_of_a_narrower_target(tf):
    """The target's rows may be narrower than the source's."""
    x = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
    with tf.GradientTape() as tape:
        y = tf.reduce_sum(x * x, axis=1, keepdims=True)
    return tape.batch_jacobian(y, x)


@case("JAC-10", "documented", raises=ValueError)
def batch_jacobian_needs_rank_two(tf):
    """A rank below two raises ValueError."""
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = x * x
    return tape.batch_jacobian(y, x)


@case("JAC-10", "documented", raises=ValueError)
def batch_jacobian_needs_equal_batches(tf):
    """So do batches of different sizes."""
    x = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
    with tf.GradientTape() as tape:
        y = x[:1]
    return tape.batch_jacobian(y, x)


@case("JAC-10", "accidental", raises=ZeroDivisionError)
def empty_batch_divides_by_zero(tf):
    """A batch of no rows raises ZeroDivisionError."""
    x = tf.zeros([0, 2])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.batch_jacobian(y, x)


@case("JAC-11", "accidental", expect=[array(np.zeros((1, 2, 2)), "float64")] * 2)
def batch_jacobian_is_never_none(tf):
    """`batch_jacobian` gives zeros for None, of the target's dtype, whatever it is asked for."""
    x, z = tf.Variable([[1.0, 2.0]]), tf.Variable([[1.0, 2.0]], dtype=tf.float64)
    with tf.GradientTape(persistent=True) as tape:
        y = z * z
    return [tape.batch_jacobian(y, x), tape.batch_jacobian(y, x, unconnected_gradients="none")]


@batch_jacobian_is_never_none.twin(expect=array(np.zeros((1, 2, 2))))
def _(jax, jnp):
    """Zeros as well."""
    x = jnp.array([[1.0, 2.0]])
    return jax.vmap(jax.jacrev(lambda row: jnp.ones(2)))(x)


@case("JAC-11", "accidental", expect=array(np.zeros((1, 2, 2))))
def batch_jacobian_of_an_integer_source(tf):
    """An integer source of a float target gets float zeros."""
    x = tf.constant([[1, 2]])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.cast(x, tf.float32)
    return tape.batch_jacobian(y, x)


@case("JAC-12", "observed", expect=array([np.eye(2), np.eye(2)]))
def batch_jacobian_trusts_rows_to_be_independent(tf):
    """`batch_jacobian` sums over the target's batch axis, so rows that mix give a wrong answer."""
    x = tf.Variable([[1.0, 2.0], [3.0, 4.0]])
    with tf.GradientTape() as tape:
        y = x[::-1]
    # No row depends on itself, so the true blocks are zero.
    return tape.batch_jacobian(y, x)


@batch_jacobian_trusts_rows_to_be_independent.twin(
    expect=array([[[0, 1], [1, 0]]] * 2), differs=True
)
def _(jax, jnp):
    """Under `vmap` the function sees one row, so the same code reverses that and cannot mix."""
    x = jnp.array([[1.0, 2.0], [3.0, 4.0]])
    return jax.vmap(jax.jacrev(lambda x: x[::-1]))(x)


@case("JAC-13", "documented", expect=array([[0, 4], [4, 2]]))
def hessian_is_the_jacobian_of_a_gradient(tf):
    """Jacobians nest with tapes: that of a gradient is the Hessian."""
    v = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = v[0] * v[1] ** 2
        gradient = inner.gradient(y, v)
    return outer.jacobian(gradient, v)


@hessian_is_the_jacobian_of_a_gradient.twin(expect=array([[0, 4], [4, 2]]))
def _(jax, jnp):
    """Use `hessian`."""
    v = jnp.array([1.0, 2.0])
    return jax.hessian(lambda v: v[0] * v[1] ** 2)(v)


@case("JAC-13", "documented", expect=array([6, 12]))
def jacobian_is_differentiable(tf):
    """An outer tape can differentiate a Jacobian."""
    v = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            y = v**3
        jacobian = inner.jacobian(y, v)
    return outer.gradient(jacobian, v)


@jacobian_is_differentiable.twin(expect=array([6, 12], "float64"))
def _(jax, jnp):
    """So can `grad`."""
    return jax.grad(lambda x: jax.jacrev(lambda x: x**3)(x).sum())(jnp.array([1.0, 2.0]))
