# mypy: allow-untyped-defs, no-check-untyped-defs
"""WATCH: what a tape tracks."""

import numpy as np

from tapecheck_cases import EAGER, array, case, slices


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


@case("WATCH-12", "documented", expect=(1.0, 3.0), modes=EAGER)
def watched_variables_in_order_of_creation(tf):
    """`watched_variables()` is a tuple in the order of creation, whatever the order of use."""
    a, _, c = tf.Variable(1.0), tf.Variable(2.0), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        _ = c * 1.0
        _ = a * 1.0
    return tape.watched_variables()


@case("WATCH-13", "observed", expect=(1.0, array(2, "int32")), modes=EAGER)
def watched_variables_lists_no_tensors(tf):
    """`watched_variables()` lists watched variables, frozen or integer, and never a tensor."""
    frozen, count, x = tf.Variable(1.0, trainable=False), tf.Variable(2), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch([frozen, x])
        _ = count * count
    return tape.watched_variables()


@case("WATCH-13", "observed", expect=())
def watched_variables_before_entry(tf):
    """Before the first entry, the tuple is empty."""
    return tf.GradientTape().watched_variables()


@case("WATCH-13", "observed", expect=(3.0,))
def watched_variables_after_use(tf):
    """The tuple can still be read when the tape is used up."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
    tape.gradient(y, v)
    return tape.watched_variables()


@case("WATCH-14", "observed", expect=[1, 1, 1, 1, 1, 1])
def any_read_or_write_watches(tf):
    """Any read or write of a trainable variable watches it, even one that is not differentiable."""
    v = tf.Variable(3.0)

    def watched_by(use):
        with tf.GradientTape() as tape:
            use()
        return len(tape.watched_variables())

    return [
        watched_by(lambda: v.numpy()),
        watched_by(lambda: v > 0.0),
        watched_by(lambda: repr(v)),
        watched_by(lambda: tf.shape(v)),
        watched_by(lambda: v.assign(1.0)),
        watched_by(lambda: v.assign_add(1.0)),
    ]


@case("WATCH-14", "observed", expect=())
def shape_and_creation_do_not_watch(tf):
    """Creating a variable and asking for its `shape` do not watch it."""
    with tf.GradientTape() as tape:
        v = tf.Variable(3.0)
        _ = v.shape
    return tape.watched_variables()


@case("WATCH-14", "observed", expect=())
def stop_gradient_does_not_watch(tf):
    """`stop_gradient` reads a variable without watching it."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        tf.stop_gradient(v)
    return tape.watched_variables()


@case("WATCH-14", "observed", expect=())
def use_while_paused_does_not_watch(tf):
    """A use under `stop_recording` does not watch a variable."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape, tape.stop_recording():
        _ = v * v
    return tape.watched_variables()


@case("WATCH-15", "observed", expect=[None, 12.0])
def new_variable_is_cut_from_its_initial_value(tf):
    """A variable made in the block is watched, but no gradient reaches its initial value."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        v = tf.Variable(x * 2.0)
        y = v * v
    return tape.gradient(y, [x, v])


@case("WATCH-16", "documented", expect=[None, 12.0])
def assign_cuts_the_path(tf):
    """No gradient flows through `assign`, `assign_add` or `assign_sub` to the value stored."""
    x, v = tf.constant(3.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        v.assign(x * 2.0)
        y = v * v
    return tape.gradient(y, [x, v])


@assign_cuts_the_path.twin(expect=0.0, differs=True)
def _(jax, jnp):
    """There is no assignment, and a stored value stays differentiable unless it is stopped."""
    return jax.grad(lambda x: jax.lax.stop_gradient(x * 2.0) ** 2)(3.0)


@case("WATCH-16", "documented", expect=[None, 8.0])
def assign_add_and_sub_cut_the_path(tf):
    """Adding to a variable and subtracting from it cut the path as well."""
    x, v = tf.constant(3.0), tf.Variable(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        v.assign_add(x * 2.0)
        v.assign_sub(x)
        y = v * v
    return tape.gradient(y, [x, v])


@case("WATCH-17", "observed", expect=14.0)
def reads_are_summed(tf):
    """A variable's gradient is the sum over its reads, each at the value that it then had."""
    v = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        a = v * v
        v.assign(5.0)
        y = a + v * v
    return tape.gradient(y, v)


@reads_are_summed.twin(expect=14.0)
def _(jax, jnp):
    """Give each stored value its own argument, and add the gradients."""
    return sum(jax.grad(lambda old, new: old * old + new * new, argnums=(0, 1))(2.0, 5.0))


@case("WATCH-18", "observed", expect=6.0)
def reads_are_snapshots(tf):
    """A read is a snapshot, so a write before `gradient` does not change the answer."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
    v.assign(5.0)
    return tape.gradient(y, v)


@reads_are_snapshots.twin(expect=array([6]))
def _(jax, jnp):
    """Arrays cannot change: an update makes a new one."""
    v = jnp.array([3.0])
    y, pull_back = jax.vjp(lambda v: v * v, v)
    v = v.at[0].set(5.0)
    return pull_back(jnp.ones_like(y))[0]


@case("WATCH-19", "observed", expect=[8.0, 8.0], modes=EAGER)
def assign_returns_an_alias(tf):
    """`assign` and its kin return the variable under another name, not a snapshot."""
    v = tf.Variable(1.0)
    with tf.GradientTape() as tape:
        alias = v.assign_add(3.0)
        y = alias * alias
    return tape.gradient(y, [v, alias])


@case("WATCH-19", "observed", expect=7.0)
def alias_sees_later_writes(tf):
    """What `assign_add` returned reads as whatever the variable holds now."""
    v = tf.Variable(1.0)
    alias = v.assign_add(3.0)
    v.assign(7.0)
    return alias * 1.0


@case("WATCH-19", "observed", raises=RuntimeError)
def augmented_assignment_raises(tf):
    """`+=` on a variable raises RuntimeError."""
    v = tf.Variable(1.0)
    v += 1.0


@case("WATCH-20", "observed", expect=[7.0, 6.0])
def read_value_is_a_new_tensor(tf):
    """Each read of a variable is a new tensor, linked to it only if the read was recorded."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        read = v.read_value()
        y = read * read + v
    return tape.gradient(y, [v, read])


@case("WATCH-20", "observed", expect=[7.0, 6.0])
def converting_a_variable_reads_it(tf):
    """`convert_to_tensor` of a variable is such a read."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        read = tf.convert_to_tensor(v)
        y = read * read + v
    return tape.gradient(y, [v, read])


@case("WATCH-20", "observed", expect=[None, None])
def read_before_the_block_is_unlinked(tf):
    """A read made before the block is an unwatched tensor like any other."""
    v = tf.Variable(3.0)
    read = v.read_value()
    with tf.GradientTape() as tape:
        y = read * read
    return tape.gradient(y, [v, read])


@case("WATCH-21", "observed", expect=slices([1, 1, 1], [0, 0, 2], rows=3))
def gather_gives_slices(tf):
    """The gradient of `gather` on axis 0 is `IndexedSlices`, with repeated rows left unmerged."""
    x = tf.constant([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.gather(x, [0, 0, 2])
    return tape.gradient(y, x)


@gather_gives_slices.twin(expect=array([2, 0, 1]), differs=True)
def _(jax, jnp):
    """Gradients are always dense."""
    x = jnp.array([1.0, 2.0, 3.0])
    return jax.grad(lambda x: x[jnp.array([0, 0, 2])].sum())(x)


@case("WATCH-21", "observed", expect=[slices([1, 1, 1], [0, 0, 2], rows=3)] * 2)
def sparse_read_gives_slices(tf):
    """So is that of a variable, under `sparse_read` or `gather`."""
    a, b = tf.Variable([1.0, 2.0, 3.0]), tf.Variable([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        ys = [a.sparse_read([0, 0, 2]), tf.gather(b, [0, 0, 2])]
    return tape.gradient(ys, [a, b])


@case("WATCH-21", "observed", expect=array([3, 1, 2]), modes=EAGER)
def dense_contribution_makes_slices_dense(tf):
    """Slices turn dense when a dense contribution is added to them."""
    x = tf.constant([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.gather(x, [0, 0, 2]) + x
    return tape.gradient(y, x)


@case("WATCH-21", "observed", expect=array([10, 0, 5]))
def upstream_op_makes_slices_dense(tf):
    """Slices turn dense on their way back through a multiplication."""
    x = tf.constant([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.gather(x * 5.0, [0, 0, 2])
    return tape.gradient(y, x)


@case("WATCH-21", "observed", expect=[array([1, 0]), array([[2, 0]])])
def indexing_and_other_axes_are_dense(tf):
    """Indexing, and `gather` on a later axis, give dense gradients."""
    a, b = tf.constant([1.0, 2.0]), tf.constant([[1.0, 2.0]])
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        ys = [a[0], tf.gather(b, [0, 0], axis=1)]
    return tape.gradient(ys, [a, b])


@case("WATCH-22", "observed", expect=[7.0, 6.0])
def identity_is_a_new_tensor(tf):
    """A tape tracks objects, not values, and `identity` makes a new object."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        same = tf.identity(x)
        y = same * same + x
    return tape.gradient(y, [x, same])


@identity_is_a_new_tensor.twin(expect=(1.0, 6.0), differs=True)
def _(jax, jnp):
    """What is tracked is an argument's position, so one object can be two inputs."""
    x = jnp.array(3.0)
    return jax.grad(lambda x, same: same * same + x, argnums=(0, 1))(x, x)


@case("WATCH-22", "observed", expect=[6.0, None])
def equal_value_is_not_watched(tf):
    """Watching a tensor does not watch another of the same value."""
    x, equal = tf.constant(3.0), tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x + equal * equal
    return tape.gradient(y, [x, equal])


@case("WATCH-22", "observed", expect=108.0)
def watching_again_changes_nothing(tf):
    """Watching a tensor twice, or watching an intermediate, changes no gradient."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        tape.watch(x)
        y = x * x
        tape.watch(y)
        z = y * y
    return tape.gradient(z, x)


@case("WATCH-23", "observed", expect=[7.0, 7.0])
def same_dtype_cast_returns_its_argument(tf):
    """Some calls with nothing to do return their argument itself, as a same-dtype `cast` does."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        same = tf.cast(v, tf.float32)
        y = same * same + v
    return tape.gradient(y, [v, same])


@case("WATCH-23", "observed", expect=[True] * 6, modes=EAGER)
def calls_that_return_their_argument(tf):
    """So do converting a tensor, `add_n` of one tensor, and `real` and `conj` of a real one."""
    x = tf.constant([3.0])
    results = [tf.convert_to_tensor(x), tf.constant(x), tf.cast(x, tf.float32), tf.add_n([x])]
    return [result is x for result in [*results, tf.math.real(x), tf.math.conj(x)]]


@case("WATCH-23", "observed", expect=[False] * 4)
def idle_shape_ops_make_new_tensors(tf):
    """A `reshape`, `transpose`, `concat` or slice that changes nothing still makes a new tensor."""
    x = tf.constant([3.0])
    results = [tf.reshape(x, [1]), tf.transpose(x), tf.concat([x], axis=0), x[:]]
    return [result is x for result in results]


@case("WATCH-24", "observed", expect=[2.0, None], modes=EAGER)
def constant_cuts_a_variable_but_not_a_tensor(tf):
    """`tf.constant` of a tensor keeps the link to it, but `tf.constant` of a variable cuts it."""
    x, v = tf.constant(3.0), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.constant(x) * 2.0 + tf.constant(v) * 2.0
    return tape.gradient(y, [x, v])


@case("WATCH-24", "observed", expect=3.0, needs=["stack"])
def converting_a_list_stacks_it(tf):
    """`convert_to_tensor` of a list that holds tensors stacks them, differentiably."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.convert_to_tensor([x, 2.0 * x, 1.0])
    return tape.gradient(y, x)


@converting_a_list_stacks_it.twin(expect=3.0)
def _(jax, jnp):
    """`jnp.array` of a list is differentiable."""
    return jax.grad(lambda x: jnp.array([x, 2.0 * x, 1.0]).sum())(3.0)


@case("WATCH-24", "observed", raises=ValueError, modes=EAGER)
def constant_of_a_list_of_tensors_raises(tf):
    """`tf.constant` refuses a list of tensors."""
    x = tf.constant(3.0)
    return tf.constant([x, x])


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
