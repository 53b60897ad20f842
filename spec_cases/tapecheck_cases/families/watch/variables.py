# mypy: allow-untyped-defs, no-check-untyped-defs
"""WATCH: reading and writing variables, and sparse gradients."""

from tapecheck_cases import EAGER, array, case, slices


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
