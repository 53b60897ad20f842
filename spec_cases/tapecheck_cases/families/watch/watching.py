# mypy: allow-untyped-defs, no-check-untyped-defs
"""WATCH: what is watched, by itself or by `watch`, and when."""

import numpy as np

from tapecheck_cases import EAGER, case


@case("WATCH-01", "documented", expect=6.0)
def trainable_variable_is_watched(tf):
    """A tape watches a trainable variable from the moment that it is used in the block."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
    return tape.gradient(y, v)


@trainable_variable_is_watched.twin(expect=6.0, differs=True)
def _(jax, jnp):
    """Nothing is watched by itself: `argnums` chooses the inputs."""
    return jax.grad(lambda c, v: c * v * v, argnums=1)(1.0, 3.0)


@case("WATCH-02", "documented", expect=None)
def unwatched_constant_is_none(tf):
    """Constants and non-trainable variables are not watched unless asked, so they get None."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        y = x * x
    return tape.gradient(y, x)


@unwatched_constant_is_none.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """A value that the function closes over is a constant, even if it is also the argument."""
    x = jnp.array(3.0)
    return jax.grad(lambda _: x * x)(x)


@case("WATCH-02", "documented", expect=None)
def frozen_variable_is_none(tf):
    """Using a non-trainable variable does not watch it."""
    v = tf.Variable(3.0, trainable=False)
    with tf.GradientTape() as tape:
        y = v * v
    return tape.gradient(y, v)


@case("WATCH-03", "documented", expect=6.0)
def watched_constant(tf):
    """`watch` makes a constant or a non-trainable variable differentiable."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    return tape.gradient(y, x)


@watched_constant.twin(expect=6.0)
def _(jax, jnp):
    """Pass the value as an argument."""
    return jax.grad(lambda x: x * x)(3.0)


@case("WATCH-03", "documented", expect=6.0)
def watched_frozen_variable(tf):
    """A non-trainable variable has a gradient once it is watched."""
    v = tf.Variable(3.0, trainable=False)
    with tf.GradientTape() as tape:
        tape.watch(v)
        y = v * v
    return tape.gradient(y, v)


@case("WATCH-04", "observed", expect=[3.0, None])
def feeding_a_recorded_op_is_not_watching(tf):
    """An unwatched tensor gets None even when it feeds an op that was recorded."""
    v, c = tf.Variable(2.0), tf.constant(3.0)
    with tf.GradientTape() as tape:
        y = v * c
    return tape.gradient(y, [v, c])


@case("WATCH-05", "documented", expect=[2.0, 4.0])
def nested_structure(tf):
    """`watch` reaches every leaf of nested lists, tuples and dicts."""
    a, b = tf.constant(1.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch({"a": a, "b": [(b,)]})
        y = a * a + b * b
    return tape.gradient(y, [a, b])


@nested_structure.twin(expect={"a": 2.0, "b": [(4.0,)]})
def _(jax, jnp):
    """An argument may be any pytree."""
    return jax.grad(lambda p: p["a"] ** 2 + p["b"][0][0] ** 2)({"a": 1.0, "b": [(2.0,)]})


@case("WATCH-05", "documented", expect=[2.0, 4.0])
def nested_lists(tf):
    """`watch` reaches into a list within a list."""
    a, b = tf.constant(1.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch([a, [b]])
        y = a * a + b * b
    return tape.gradient(y, [a, b])


@nested_lists.twin(expect=[2.0, [4.0]])
def _(jax, jnp):
    """An argument may be any nest."""
    return jax.grad(lambda p: p[0] * p[0] + p[1][0] * p[1][0])([1.0, [2.0]])


@case("WATCH-05", "documented", expect=None)
def empty_structure(tf):
    """Watching an empty structure is legal and watches nothing."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch([])
        tape.watch({})
        y = x * x
    return tape.gradient(y, x)


@case("WATCH-06", "documented", raises=ValueError)
def python_float_is_refused(tf):
    """`watch` raises ValueError for a leaf that is neither a tensor nor a variable."""
    with tf.GradientTape() as tape:
        tape.watch(1.0)


@python_float_is_refused.twin(expect=[6.0, 6.0], differs=True)
def _(jax, jnp):
    """Python floats and NumPy arrays are valid inputs."""
    return [jax.grad(lambda x: x * x)(x) for x in (3.0, np.array(3.0))]


@case("WATCH-06", "documented", expect=[True, True, True])
def other_leaves_are_refused(tf):
    """A NumPy array, None and a string are refused as well."""

    def refused(leaf):
        with tf.GradientTape() as tape:
            try:
                tape.watch(leaf)
            except ValueError:
                return True
        return False

    return [refused(np.ones(2)), refused(None), refused("x")]


@case("WATCH-06", "observed", expect=6.0)
def leaves_before_a_bad_one_stay_watched(tf):
    """A `watch` that fails half-way has already watched the earlier leaves."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        try:
            tape.watch([x, 1.0])
        except ValueError:
            y = x * x
    return tape.gradient(y, x)


@case("WATCH-06", "accidental", raises=ValueError, needs=["keras.Variable"])
def keras_3_weight_is_refused(tf):
    """A Keras 3 weight is no `tf.Variable`, so `watch` refuses it."""
    layer = tf.keras.layers.Dense(1)
    layer.build((None, 2))
    with tf.GradientTape() as tape:
        tape.watch(layer.trainable_variables)


@case("WATCH-07", "observed", expect=[5.0, None])
def late_watch_misses_earlier_ops(tf):
    """Watching a tensor late does not bring back the ops that were skipped before."""
    x = tf.constant(3.0)
    with tf.GradientTape(persistent=True) as tape:
        a = x * x
        tape.watch(x)
        y = a + 5.0 * x
    return [tape.gradient(y, x), tape.gradient(a, x)]


@case("WATCH-08", "observed", expect=7.0)
def late_watch_counts_in_recorded_ops(tf):
    """A tensor watched late does count in earlier ops that were recorded for another reason."""
    x, v = tf.constant(3.0), tf.Variable(2.0)
    with tf.GradientTape() as tape:
        a = x * v
        tape.watch(x)
        y = a + 5.0 * x
    return tape.gradient(y, x)


@case("WATCH-08", "observed", expect=None)
def late_watch_of_a_variable_misses_its_read(tf):
    """A variable watched late does not count in them, because its read was skipped."""
    v, frozen = tf.Variable(2.0), tf.Variable(3.0, trainable=False)
    with tf.GradientTape() as tape:
        y = v * frozen
        tape.watch(frozen)
    return tape.gradient(y, frozen)


@case("WATCH-09", "accidental", raises=AttributeError)
def watch_before_entry_raises(tf):
    """`watch` raises AttributeError on a tape that was never entered or is used up."""
    x = tf.constant(3.0)
    tf.GradientTape().watch(x)


@case("WATCH-09", "accidental", raises=AttributeError)
def watch_after_use_raises(tf):
    """A tape that has answered its one call can watch no more."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    tape.gradient(y, x)
    tape.watch(x)


@case("WATCH-10", "accidental", expect=None)
def watch_after_the_block_is_ignored(tf):
    """`watch` on a paused tape is silently ignored, unless another tape is recording just then."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        pass
    tape.watch(x)
    with tape:
        y = x * x
    return tape.gradient(y, x)


@case("WATCH-10", "accidental", expect=None)
def watch_under_stop_recording_is_ignored(tf):
    """`watch` under `stop_recording` is ignored too."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        with tape.stop_recording():
            tape.watch(x)
        y = x * x
    return tape.gradient(y, x)


@case("WATCH-10", "accidental", expect=6.0)
def paused_watch_works_inside_another_tape(tf):
    """The same `watch` takes effect while some other tape is recording."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        pass
    with tf.GradientTape():
        tape.watch(x)
    with tape:
        y = x * x
    return tape.gradient(y, x)


@case("WATCH-11", "documented", expect=[3.0, None])
def only_explicit_watches(tf):
    """With `watch_accessed_variables=False`, only what is passed to `watch` is watched."""
    a, b = tf.Variable(2.0), tf.Variable(3.0)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(a)
        y = a * b
    return tape.gradient(y, [a, b])


@only_explicit_watches.twin(expect=3.0)
def _(jax, jnp):
    """`argnums` chooses the inputs."""
    return jax.grad(lambda a, b: a * b, argnums=0)(2.0, 3.0)


@case("WATCH-25", "documented", expect=[None, None])
def ops_after_the_block_are_missed(tf):
    """Only ops that run inside the block are recorded."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        a = v * v
    y = a * 2.0
    return tape.gradient(y, [v, a])


@ops_after_the_block_are_missed.twin(expect=12.0, differs=True)
def _(jax, jnp):
    """There is no block to leave: the whole function is traced."""
    return jax.grad(lambda v: v * v * 2.0)(3.0)


@case("WATCH-25", "observed", expect=None, modes=EAGER)
def ops_of_another_thread_are_missed(tf):
    """A tape records only the thread that entered it."""
    from concurrent.futures import ThreadPoolExecutor

    v = tf.Variable(3.0)
    with tf.GradientTape() as tape, ThreadPoolExecutor(1) as pool:
        y = pool.submit(lambda: v * v).result()
    return tape.gradient(y, v)
