# mypy: allow-untyped-defs, no-check-untyped-defs
"""PERSIST: what a tape keeps alive, and for how long."""

from tapecheck_cases import EAGER, case


@case("PERSIST-14", "documented", expect=[True, False], modes=EAGER)
def gradient_frees_a_default_tape(tf):
    """A default tape frees what it saved at `gradient`; a persistent one, at `del` or `reset()`."""
    import weakref

    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        a = x + 1.0
        y = tf.sin(a)
    saved = weakref.ref(a)
    del a
    alive_before = saved() is not None
    tape.gradient(y, x)
    return [alive_before, saved() is not None]


@gradient_frees_a_default_tape.twin(expect=[True, False], differs=True, modes=EAGER)
def _(jax, jnp):
    """What is saved outlives a call, and goes with the function that `vjp` returned."""
    import weakref

    factor = jnp.array([2.0, 3.0])
    y, pull_back = jax.vjp(factor.__mul__, jnp.ones(2))
    saved = weakref.ref(factor)
    del factor
    pull_back(y)
    alive_after_a_call = saved() is not None
    del pull_back
    return [alive_after_a_call, saved() is not None]


@case("PERSIST-14", "documented", expect=[True, False], modes=EAGER)
def gradient_frees_ops_off_the_path(tf):
    """It also frees what it saved for ops that do not lead to the target."""
    import weakref

    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        a = x + 1.0
        _aside = tf.sin(a)
        y = x * x
    saved = weakref.ref(a)
    del a
    alive_before = saved() is not None
    tape.gradient(y, x)
    return [alive_before, saved() is not None]


@case("PERSIST-14", "documented", expect=[True, False], modes=EAGER)
def del_frees_a_persistent_tape(tf):
    """A persistent tape keeps it through `gradient`, until the tape is deleted."""
    import weakref

    x = tf.constant(3.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        a = x + 1.0
        y = tf.sin(a)
    saved = weakref.ref(a)
    del a
    tape.gradient(y, x)
    alive_before = saved() is not None
    del tape
    return [alive_before, saved() is not None]


@case("PERSIST-14", "documented", expect=[True, False], modes=EAGER)
def reset_frees_a_persistent_tape(tf):
    """`reset()` frees it too."""
    import weakref

    x = tf.constant(3.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        a = x + 1.0
        _y = tf.sin(a)
        saved = weakref.ref(a)
        del a
        alive_before = saved() is not None
        tape.reset()
        return [alive_before, saved() is not None]


@case("PERSIST-15", "accidental", expect=[[False] * 7] * 2, modes=EAGER)
def unneeded_input_is_freed_at_once(tf):
    """What is saved depends on the op, not on `persistent`: `relu` and its like keep no input."""
    import weakref

    x = tf.constant(3.0)

    def keeps_input(op, persistent):
        with tf.GradientTape(persistent=persistent) as tape:
            tape.watch(x)
            a = x + 1.0
            _y = op(a)
        saved = weakref.ref(a)
        del a
        return saved() is not None

    ops = [tf.nn.relu, tf.exp, tf.tanh, tf.sigmoid, tf.sqrt, tf.negative, tf.identity]
    return [[keeps_input(op, persistent) for op in ops] for persistent in (False, True)]


@case("PERSIST-15", "accidental", expect=[[True] * 5] * 2, modes=EAGER)
def needed_input_is_kept(tf):
    """`sin`, `+`, `*`, `square` and `reduce_sum` keep theirs, on either kind of tape."""
    import weakref

    x = tf.constant([3.0])

    def keeps_input(op, persistent):
        with tf.GradientTape(persistent=persistent) as tape:
            tape.watch(x)
            a = x + 1.0
            _y = op(a)
        saved = weakref.ref(a)
        del a
        return saved() is not None

    ops = [tf.sin, lambda a: a + x, lambda a: a * x, tf.square, tf.reduce_sum]
    return [[keeps_input(op, persistent) for op in ops] for persistent in (False, True)]


@case("PERSIST-16", "observed", expect=[False, False], modes=EAGER, native=True)
def dropping_a_result_frees_its_op(tf):
    """While either kind of tape records, dropping an unused result frees what its op saved."""
    import weakref

    x = tf.constant(3.0)

    def stays_alive(persistent):
        with tf.GradientTape(persistent=persistent) as tape:
            tape.watch(x)
            a = x + 1.0
            result = tf.sin(a)
            saved = weakref.ref(a)
            del a, result
            return saved() is not None

    return [stays_alive(persistent=False), stays_alive(persistent=True)]


@case("PERSIST-16", "observed", expect=True, modes=EAGER, native=True)
def dropping_a_result_after_the_block_frees_nothing(tf):
    """After the block, dropping it frees nothing."""
    import weakref

    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        a = x + 1.0
        result = tf.sin(a)
    saved = weakref.ref(a)
    del a, result
    return saved() is not None


@case("PERSIST-16", "observed", expect={"tensor": False, "variable": True}, native=True)
def watch_keeps_variables_alive_but_not_tensors(tf):
    """A tape keeps a watched variable alive, but not a watched tensor."""
    import weakref

    x, v = tf.constant(3.0), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        tape.watch([x, v])
        tensor, variable = weakref.ref(x), weakref.ref(v)
        del x, v
        return {"tensor": tensor() is not None, "variable": variable() is not None}
