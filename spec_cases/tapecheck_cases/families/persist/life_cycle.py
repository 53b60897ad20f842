# mypy: allow-untyped-defs, no-check-untyped-defs
"""PERSIST: entering, pausing, resetting and using up a tape."""

from tapecheck_cases import case


@case("PERSIST-01", "documented", expect=[6.0, True])
def default_tape_answers_once(tf):
    """A default tape answers one call, and raises RuntimeError at the next."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    first = tape.gradient(y, x)
    try:
        tape.gradient(y, x)
    except RuntimeError:
        return [first, True]
    return [first, False]


@default_tape_answers_once.twin(expect=[(6.0,), (6.0,)], differs=True)
def _(jax, jnp):
    """The function that `vjp` returns can be called again."""
    _, pull_back = jax.vjp(lambda x: x * x, 3.0)
    return [pull_back(1.0), pull_back(1.0)]


@case("PERSIST-01", "documented", raises=RuntimeError)
def answer_of_none_uses_the_tape_up(tf):
    """A call that returns None uses the tape up all the same."""
    x, stranger = tf.constant(3.0), tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    tape.gradient(y, stranger)
    return tape.gradient(y, x)


@case("PERSIST-01", "documented", raises=RuntimeError)
def jacobian_uses_the_tape_up(tf):
    """So does `jacobian`."""
    x = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = x * x
    tape.jacobian(y, x)
    return tape.gradient(y, x)


@case("PERSIST-01", "documented", raises=RuntimeError)
def batch_jacobian_uses_the_tape_up(tf):
    """So does `batch_jacobian`."""
    x = tf.Variable([[1.0, 2.0]])
    with tf.GradientTape() as tape:
        y = x * x
    tape.batch_jacobian(y, x)
    return tape.gradient(y, x)


@case("PERSIST-01", "observed", raises=RuntimeError)
def tape_never_entered_raises(tf):
    """A tape that was never entered raises RuntimeError too."""
    x = tf.constant(3.0)
    return tf.GradientTape().gradient(x, x)


@case("PERSIST-01", "observed", raises=RuntimeError)
def persistent_tape_never_entered_raises(tf):
    """It does so even if it is persistent."""
    x = tf.constant(3.0)
    return tf.GradientTape(persistent=True).gradient(x, x)


@case("PERSIST-02", "documented", expect=[108.0, 6.0, 108.0, 18.0])
def persistent_tape_answers_again(tf):
    """A persistent tape answers any number of calls, and nothing carries over between them."""
    x = tf.constant(3.0)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = x * x
        z = y * y
    return [tape.gradient(z, x), tape.gradient(y, x), tape.gradient(z, x), tape.gradient(z, y)]


@persistent_tape_answers_again.twin(expect=[(108.0,), (6.0,)])
def _(jax, jnp):
    """Call the function that `vjp` returns once for each output."""
    _, pull_back = jax.vjp(lambda x: (x**2, x**4), 3.0)
    return [pull_back((0.0, 1.0)), pull_back((1.0, 0.0))]


@case("PERSIST-03", "accidental", expect=6.0)
def gradient_inside_the_block_works(tf):
    """`gradient` works inside a default tape's own block, and ends the tape there."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
        return tape.gradient(y, v)


@case("PERSIST-03", "accidental", raises=RuntimeError)
def gradient_inside_the_block_uses_the_tape_up(tf):
    """The rest of the block does not revive the tape."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
        tape.gradient(y, v)
        z = y * v
    return tape.gradient(z, v)


@case("PERSIST-04", "observed", expect=18.0)
def persistent_tape_records_its_own_backward_pass(tf):
    """A persistent tape records the backward pass of a `gradient` call made inside its block."""
    v = tf.Variable(3.0)
    with tf.GradientTape(persistent=True) as tape:
        y = v * v * v
        slope = tape.gradient(y, v)
    return tape.gradient(slope, v)


@persistent_tape_records_its_own_backward_pass.twin(expect=18.0)
def _(jax, jnp):
    """Nest `grad`."""
    return jax.grad(jax.grad(lambda v: v * v * v))(3.0)


@case("PERSIST-04", "observed", expect=[None, None])
def backward_pass_outside_the_recording_is_missed(tf):
    """It does not record one made under `stop_recording` or after the block."""
    v = tf.Variable(3.0)
    with tf.GradientTape(persistent=True) as tape:
        y = v * v * v
        with tape.stop_recording():
            paused = tape.gradient(y, v)
    after = tape.gradient(y, v)
    return [tape.gradient(paused, v), tape.gradient(after, v)]


@case("PERSIST-04", "observed", expect=[1, 1], fresh=True)
def gradient_inside_the_block_warns_once(tf):
    """Such a call inside the block logs a warning, once in a process."""
    v = tf.Variable(3.0)
    from logging.handlers import BufferingHandler

    log, counts = BufferingHandler(capacity=100), []
    tf.get_logger().addHandler(log)
    try:
        for _ in range(2):
            with tf.GradientTape(persistent=True) as tape:
                tape.gradient(v * v, v)
            counts.append(sum(record.levelname == "WARNING" for record in log.buffer))
    finally:
        tf.get_logger().removeHandler(log)
    return counts


@case("PERSIST-05", "observed", expect=6.0)
def rejected_target_leaves_the_tape(tf):
    """A call that is rejected for its arguments does not use the tape up."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * x
    try:
        return tape.gradient(None, x)
    except TypeError:
        return tape.gradient(y, x)


@case("PERSIST-05", "observed", expect=6.0)
def rejected_option_leaves_the_tape(tf):
    """Nor does one with a bad `unconnected_gradients`."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
    try:
        return [tape.gradient(y, v, unconnected_gradients="ZERO")]
    except ValueError:
        return tape.gradient(y, v)


@case("PERSIST-05", "observed", expect=6.0)
def rejected_call_ends_the_recording(tf):
    """Inside a default tape's block, the rejected call still ends the recording."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        before = v * v
        try:
            tape.gradient(None, v)
        except TypeError:
            after = v * 100.0
    return tape.gradient([before, after], v)


@case("PERSIST-06", "accidental", raises="errors.InternalError")
def failed_backward_pass_breaks_a_default_tape(tf):
    """After an exception in its backward pass, a default tape raises InternalError."""
    v = tf.Variable([3.0])
    with tf.GradientTape() as tape:
        y = v * v
        distinct, _ = tf.unique(y)
    try:
        return tape.gradient(distinct, v)
    except LookupError:
        return tape.gradient(y, v)


@case("PERSIST-06", "accidental", expect=6.0)
def failed_backward_pass_spares_a_persistent_tape(tf):
    """A persistent tape survives it."""
    v = tf.Variable(3.0)
    with tf.GradientTape(persistent=True) as tape:
        y = v * v
        distinct, _ = tf.unique(tf.reshape(y, [1]))
    try:
        return [tape.gradient(distinct, v)]
    except LookupError:
        return tape.gradient(y, v)


@case("PERSIST-07", "observed", expect=108.0)
def entering_again_resumes(tf):
    """Entering a tape again resumes it, with its watches; the ops in between are missed."""
    x = tf.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        a = x * x
    missed = a * 2.0
    with tape:
        y = a * a + missed
    return tape.gradient(y, x)


@case("PERSIST-07", "observed", raises=ValueError)
def entering_while_recording_raises(tf):
    """Entering a tape that is already recording raises ValueError."""
    with tf.GradientTape() as tape, tape:
        pass


@case("PERSIST-08", "observed", expect=[9.0, None])
def entering_a_used_tape_starts_afresh(tf):
    """Entering a used-up tape starts a blank one, which is good for one more call."""
    v, x = tf.Variable(3.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        a = v * v
    tape.gradient(a, v)
    with tape:
        y = a * v + x * x
    return tape.gradient(y, [v, x])


@case("PERSIST-09", "documented", expect=[9.0, None, None])
def reset_forgets(tf):
    """`reset()` forgets the ops and the watches so far, and keeps the tape's options."""
    v, x = tf.Variable(3.0), tf.constant(2.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        a = v * v
        tape.reset()
        y = a * v + x * x
    return tape.gradient(y, [v, x, a])


@case("PERSIST-09", "documented", expect=())
def reset_forgets_watched_variables(tf):
    """It empties `watched_variables()`."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        _ = v * v
        tape.reset()
    return tape.watched_variables()


@case("PERSIST-09", "documented", expect=[3.0, None])
def reset_keeps_the_options(tf):
    """The tape is still persistent, and still watches only what it is told to."""
    a, b = tf.Variable(2.0), tf.Variable(3.0)
    with tf.GradientTape(persistent=True, watch_accessed_variables=False) as tape:
        tape.reset()
        tape.watch(a)
        y = a * b
    return [tape.gradient(y, a), tape.gradient(y, b)]


@case("PERSIST-09", "observed", raises=ValueError)
def reset_after_the_block_raises(tf):
    """`reset()` on a tape that is not recording raises ValueError."""
    with tf.GradientTape() as tape:
        pass
    tape.reset()


@case("PERSIST-10", "documented", expect=[33.0, None])
def stop_recording_skips_ops(tf):
    """Ops under `stop_recording` are skipped, and their outputs are not tracked."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        a = v * v
        with tape.stop_recording():
            b = a * v
        y = a + b * v
    return tape.gradient(y, [v, b])


@stop_recording_skips_ops.twin(expect=33.0)
def _(jax, jnp):
    """Stop the gradient of the results; unlike a pause, that also blinds an outer `grad`."""
    return jax.grad(lambda v: v * v + jax.lax.stop_gradient(v * v * v) * v)(3.0)


@case("PERSIST-11", "accidental", raises=ValueError)
def pausing_after_the_block_raises(tf):
    """`stop_recording` raises ValueError on a paused tape, and RuntimeError on an empty one."""
    with tf.GradientTape() as tape:
        pass
    with tape.stop_recording():
        pass


@case("PERSIST-11", "accidental", raises=ValueError)
def pausing_twice_raises(tf):
    """A tape under `stop_recording` is paused already."""
    with tf.GradientTape() as tape, tape.stop_recording(), tape.stop_recording():
        pass


@case("PERSIST-11", "documented", raises=RuntimeError)
def pausing_before_entry_raises(tf):
    """A tape that was never entered is empty."""
    with tf.GradientTape().stop_recording():
        pass


@case("PERSIST-11", "documented", raises=RuntimeError)
def pausing_a_used_tape_raises(tf):
    """So is one that is used up."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
    tape.gradient(y, v)
    with tape.stop_recording():
        pass


@case("PERSIST-12", "observed", expect=[6.0, 9.0])
def gradient_while_paused_starts_afresh(tf):
    """`gradient` under `stop_recording` uses a default tape up; a blank one follows the pause."""
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = v * v
        with tape.stop_recording():
            first = tape.gradient(y, v)
        z = y * v
    return [first, tape.gradient(z, v)]


@case("PERSIST-13", "observed", expect=6.0)
def exception_in_the_block_spares_the_tape(tf):
    """An exception in the block propagates, and the tape can still be used."""
    x = tf.constant(3.0)
    try:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x * x
            raise ZeroDivisionError
    except ZeroDivisionError:
        return tape.gradient(y, x)
