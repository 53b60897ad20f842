"""Programs that combine rules, for `test_like_tensorflow`. Only a function's own text travels."""


def alias_does_not_watch_its_variable(tf):
    v = tf.Variable(2.0)
    alias = v.assign(3.0)
    with tf.GradientTape(persistent=True) as tape:
        before = alias * alias
        after = v * alias
    return [tape.gradient(y, [v, alias]) for y in (before, after)], alias is v


def only_a_write_that_returns_an_alias_watches(tf):
    quiet, loud, initial = tf.Variable(1.0), tf.Variable(2.0), tf.Variable(3.0)
    with tf.GradientTape() as tape:
        quiet.assign_add(1.0, read_value=False)
        loud.assign_add(delta=5.0, use_locking=True, name="step")
        tf.Variable(lambda: initial * 2.0)
    return tape.watched_variables()


def partial_writes_between_reads(tf):
    v, x = tf.Variable([[1.0, 2.0], [3.0, 4.0]]), tf.constant(5.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = v * v
        v[:, 1].assign(x)
        y += v * v
        v.scatter_update(tf.IndexedSlices(tf.constant([[7.0, 8.0]]), tf.constant([1])))
        y += v * v
    return tape.gradient(y, [v, x])


def sparse_step_of_descent(tf):
    v = tf.Variable([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        y = tf.gather(v, [2, 0, 2]) ** 2
    v.scatter_sub(tf.clip_by_value(tf.stop_gradient(tape.gradient(y, v)), 0.0, 5.0))
    return v.read_value()


def deep_copy_is_another_variable_but_the_same_tensor(tf):
    import copy

    model = tf.Module()
    model.v, model.x = tf.Variable(2.0), tf.constant(5.0)
    other = copy.deepcopy(model)
    other.v.assign(3.0)
    with tf.GradientTape() as tape:
        tape.watch(model.x)
        y = model.v * other.v * other.x
    return tape.gradient(y, {"v": model.v, "other": other.v, "x": model.x}.values())


def loop_reads_a_variable_once(tf):
    v = tf.Variable(2.0)

    def body(y):
        v.assign(3.0)
        return [y * y]

    with tf.GradientTape() as tape:
        y = tf.while_loop(lambda y: y < 9.0, body, [v])
    return tape.gradient(y, v)


def custom_gradients_are_called_breadth_first(tf):
    calls, v = [], tf.Variable(2.0)

    def spy(name, x):
        return tf.custom_gradient(lambda x: (x, lambda dy: calls.append(name) or dy))(x)

    with tf.GradientTape() as tape:
        y = spy("near", v) * spy("over", spy("far", v))
    tape.gradient(y, v)
    return calls


def custom_gradient_on_a_method(tf):
    class Scaler:
        factor = 3.0

        @tf.custom_gradient
        def square(self, x):
            return x * x, lambda dy: dy * self.factor

        @tf.recompute_grad
        def scale(self, x):
            return x * self.factor

    v = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        y = Scaler().scale(Scaler().square(v))
    return tape.gradient(y, v)


def frozen_variable_watched_in_the_body_joins_variables(tf):
    x, frozen = tf.constant(2.0), tf.Variable(4.0, trainable=False)

    @tf.custom_gradient
    def f(x):
        with tf.GradientTape() as inner:
            inner.watch(frozen)
        return x * frozen, lambda dy, variables: (dy, [dy * 7.0])

    with tf.GradientTape() as tape:
        tape.watch([x, frozen])
        y = f(x)
    return tape.gradient(y, [x, frozen])


def gradients_of_variables_must_be_a_list(tf):
    v = tf.Variable(3.0)
    with tf.GradientTape() as tape:
        y = tf.custom_gradient(lambda x: (x * v, lambda dy, variables: (dy, (dy,))))(2.0)
    return tape.gradient(y, v)


def failed_jacobian_empties_a_default_tape(tf):
    v = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = tf.custom_gradient(lambda x: (x, lambda dy: 1 / 0))(v)
    try:
        return tape.jacobian(y, v)
    except Exception as error:
        names = [type(error).__name__]
    try:
        return tape.gradient(y, v)
    except tf.errors.InternalError:
        return [*names, "InternalError"]


def even_chunks_use_up_a_default_tape(tf):
    v = tf.Variable([1.0, 2.0])
    with tf.GradientTape() as tape:
        y = v * v
    try:
        return tape.jacobian(y, v, parallel_iterations=2)
    except ValueError:
        return tape.gradient(y, v)


def chunks_of_a_batch_jacobian_are_refused_otherwise(tf):
    v = tf.Variable([[1.0, 2.0]])
    with tf.GradientTape() as tape:
        y = v * v
    return tape.batch_jacobian(y, v, parallel_iterations=2)


def jacobian_checks_the_shape_of_a_custom_gradient(tf):
    v = tf.Variable([1.0, 2.0])
    with tf.GradientTape(persistent=True) as tape:
        y = tf.custom_gradient(lambda x: (x, tf.reduce_sum))(v)
    return tape.jacobian(y, v, experimental_use_pfor=False)


def calls_that_watch_a_variable_on_the_side(tf):
    seed, batched, looped, primal = (tf.Variable([[value]]) for value in (1.0, 2.0, 3.0, 4.0))
    x = tf.constant([[5.0]])
    with tf.GradientTape(persistent=True) as tape:
        tape.batch_jacobian(x, batched, experimental_use_pfor=False)
        tape.jacobian(x, looped, "zero", experimental_use_pfor=False)
        tf.autodiff.ForwardAccumulator(x, x).jvp(primal, "zero")
        try:
            return tape.gradient(x, x, [seed, seed])
        except ValueError:
            return tape.watched_variables()
