"""Small training loops with every kind of state, and a test that nothing disturbs them.

Run as a script, it is that test for the Keras back end that the environment names.
"""

import random
import signal
import sys
import threading
import time
from contextlib import suppress

import numpy as np

import tapecheck

X = np.linspace(-1, 1, 24, dtype="float32").reshape(6, 4)


class Loop:
    """Python's own state: a counter, a history, a table in place and three streams of noise."""

    def __init__(self):
        random.seed(1)
        np.random.seed(1)
        self.count, self.history, self.table = 0, [], np.ones(4, "float32")
        self.rng = np.random.default_rng(1)

    def batch(self):
        self.count += 1
        self.history.append(self.count)
        self.table *= 1.01
        noise = self.rng.normal() + np.random.rand() + random.random() + self.count
        return (X * self.table + noise / 100).astype("float32")

    def state(self):
        values = (variable.numpy() for variable in self.variables())
        return [np.array(x) for x in (self.count, self.history, self.table, *values)]


class KerasLoop(Loop):
    def __init__(self):
        import keras

        keras.utils.set_random_seed(1)
        super().__init__()
        stack = [
            keras.layers.Dense(3),
            keras.layers.BatchNormalization(),
            keras.layers.Dropout(0.3),
        ]
        self.model = keras.Sequential([keras.Input([4]), *stack])
        self.model.compile("adam", "mse", jit_compile="auto")

    def loss(self):
        return (self.model(self.batch(), training=True) ** 2)[0, 0]

    def train(self):
        return self.model.train_on_batch(self.batch(), X[:, :3])

    def variables(self):
        return [*self.model.variables, *self.model.optimizer.variables]


class TensorFlowLoop(Loop):
    def __init__(self):
        import tensorflow as tf

        tf.random.set_seed(1)
        super().__init__()
        self.tf, self.generator = tf, tf.random.Generator.from_seed(1)
        self.w, self.steps = tf.Variable(X), tf.Variable(0)
        self.update = tf.function(self.update)

    def forward(self, x):
        tf = self.tf
        self.steps.assign_add(1)
        noise = self.generator.normal([]) + tf.random.normal([]) + tf.random.uniform([], seed=3)
        return tf.reduce_sum(tf.sin(tf.gather(self.w, [0, 2]) * x[:2] + noise))

    def loss(self):
        return self.forward(self.batch())

    def update(self, x):
        with self.tf.GradientTape() as tape:
            loss = self.forward(x)
        self.w.scatter_sub(tape.gradient(loss, self.w))
        return loss

    def train(self):
        return self.update(self.batch())

    def variables(self):
        return [self.w, self.steps, self.generator.state]


def settings():
    found = [np.geterr(), signal.getsignal(signal.SIGINT)]
    if tf := sys.modules.get("tensorflow"):
        from tensorflow.python.eager import context, record

        found += [tf.config.functions_run_eagerly(), tf.executing_eagerly()]
        found += [tf.config.experimental.tensor_float_32_execution_enabled()]
        found += [context.global_seed(), [*context.context().op_callbacks]]
        found += [record.could_possibly_record(), tf.GradientTape.gradient]
    if jax := sys.modules.get("jax"):
        found += [jax.config.jax_enable_x64, jax.config.jax_default_matmul_precision]
    return found


def assert_same(these, those):
    assert [x.tobytes() for x in these] == [x.tobytes() for x in those]


def trained(kind, between):
    loop = kind()
    loop.train()
    between(loop)
    loop.train()
    return loop.state()


def interrupted(call, at):
    """Press Ctrl-C as the call of this number begins. Gives how many there were."""
    calls, others = 0, {*threading.enumerate()}

    def count(frame, event, arg):
        nonlocal calls
        calls += event == "call"
        if calls == at and event == "call":
            signal.getsignal(signal.SIGINT)(signal.SIGINT, frame)

    # Keras may turn it into another exception, and a finaliser may swallow it.
    with suppress(KeyboardInterrupt, tapecheck.UsageError):
        sys.setprofile(count)
        try:
            call()
        finally:
            sys.setprofile(None)
            # One that came at a delicate moment is delivered a little later.
            while any(isinstance(x, threading.Timer) for x in {*threading.enumerate()} - others):
                time.sleep(0.001)
    return calls


def assert_undisturbed_by_interrupts(kind, points=25):
    def disturb(loop):
        before, rng = [*loop.state(), settings()], random.Random(0)
        for step in (loop.loss, loop.train):
            for _ in range(2):  # The first call imports and compiles.
                total = interrupted(lambda step=step: tapecheck.audit(step), None)
            # Some fall in the last moments, when all is put back.
            ends = [total - rng.randrange(total // 50) for _ in range(points // 5)]
            for at in [*rng.sample(range(1, total), points), *ends]:
                interrupted(lambda step=step: tapecheck.audit(step), at)
                assert_same(loop.state(), before[:-1])
                assert settings() == before[-1], at

    assert_same(trained(kind, disturb), trained(kind, lambda loop: None))


def assert_undisturbed_by_each_check(kind):
    def disturb(loop):
        checks = [tapecheck.audit, tapecheck.check_gradient]
        checks += [tapecheck.why_none] if sys.modules.get("tensorflow") else []
        steps = [loop.loss, loop.train]
        if kind is KerasLoop:
            steps.append(lambda: loop.model.fit(X, X[:, :3], batch_size=3, verbose=0))
        for step in steps:
            for check in [*checks, lambda step: tapecheck.compare(step, step)]:
                with suppress(tapecheck.UsageError, tapecheck.Undecided):
                    check(step)

    assert_same(trained(kind, disturb), trained(kind, lambda loop: None))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    assert_undisturbed_by_each_check(KerasLoop)
    assert_undisturbed_by_interrupts(KerasLoop, 15)
