"""After any check, however it ends, training goes on bit for bit."""

import os
import queue
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest

import tapecheck
from tapecheck import UsageError
from tapecheck.user.tests import training
from tapecheck.user.tests.training import X, assert_same, settings

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
jax = pytest.importorskip("jax")

LOOPS = [training.KerasLoop, training.TensorFlowLoop]


@pytest.mark.parametrize("kind", LOOPS)
def test_each_check_leaves_training_as_it_was(kind):
    training.assert_undisturbed_by_each_check(kind)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("kind", LOOPS)
def test_an_interrupt_at_any_point_leaves_training_as_it_was(kind):
    training.assert_undisturbed_by_interrupts(kind)


INTERRUPTED = """
import signal, sys, tensorflow as tf, tapecheck
from tapecheck.live.places import module_of, stack
from tapecheck.user.tests.training import X

def press(frame, event, arg):
    if event == "call" and {moment}:
        sys.setprofile(None)
        signal.getsignal(signal.SIGINT)(signal.SIGINT, frame)

def loss(x):
    sys.setprofile(press)
    y = tf.sin(x)
    return sum(tf.reduce_sum(y * {factor}) for _ in range({terms}))

try:
    tapecheck.audit(loss, tf.constant(X))
except KeyboardInterrupt:
    sys.exit(7)
"""
AS_A_SHAPE_IS_READ = INTERRUPTED.format(
    moment="frame.f_code is tf.TensorShape.__getitem__.__code__"
    " and frame.f_back.f_code.co_name == 'convert_to_eager_tensor'",
    factor="tf.cast(tf.constant(x.shape)[0], x.dtype)",
    terms=9999,
)
IN_A_HOOK_OF_THE_BACKWARD_PASS = INTERRUPTED.format(
    moment="module_of(frame).startswith('tapecheck')"
    " and any(caller.f_code.co_name == '_aggregate_grads' for caller in stack(frame))",
    factor="y",
    terms=99,
)


@pytest.mark.parametrize(
    "script", [AS_A_SHAPE_IS_READ, IN_A_HOOK_OF_THE_BACKWARD_PASS], ids=["shape", "backward"]
)
def test_an_interrupt_inside_tensorflow_is_neither_lost_nor_fatal(script):
    assert subprocess.run([sys.executable, "-c", script]).returncode == 7


@pytest.mark.slow
def test_both_hold_for_keras_on_jax_which_donates_its_weights():
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    command = [sys.executable, "-m", training.__name__]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_jax_step_that_donates_and_keeps_its_state():
    class Trainer:
        w, moment = jax.numpy.array(X), jax.numpy.ones(4)
        update = staticmethod(jax.jit(lambda w, m: (w - m, m * 2), donate_argnums=(0, 1)))

        def step(self, x):
            self.w, self.moment = self.update(self.w, self.moment)
            return (self.w * x).sum()

    trainer = Trainer()
    assert tapecheck.audit(trainer.step, jax.numpy.array(X)).ok
    assert_same([np.array(trainer.w), np.array(trainer.moment)], [X, np.ones(4, "float32")])
    kept = trainer.moment
    trainer.step(X)
    assert kept.is_deleted()  # Donation works again.


@pytest.mark.parametrize("check", [tapecheck.audit, tapecheck.why_none])
def test_what_the_first_call_builds_holds_its_initial_values(check):
    dense, norm = (
        keras.layers.Dense(4, kernel_initializer="ones"),
        keras.layers.BatchNormalization(),
    )
    model, optimiser = keras.Sequential([dense, norm]), keras.optimizers.Adam(0.5)

    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(model(X, training=True)))
        optimiser.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    check(step)
    assert (np.array(dense.kernel) == 1).all()
    assert not np.array(norm.moving_mean).any()
    assert len(optimiser.variables) == 10
    assert not any(np.array(x).any() for x in optimiser.variables if x.name != "learning_rate")


def test_what_is_built_from_random_numbers_is_built_again():
    class Lazy(tf.Module):
        w = None

        def __call__(self):
            if self.w is None:
                self.w = tf.Variable(tf.random.normal([3]) + np.random.rand())
            return tf.reduce_sum(self.w**2)

    def first_loss(between):
        keras.utils.set_random_seed(1)
        between(module := Lazy())
        return float(module()), float(tf.random.normal([]))

    assert first_loss(lambda module: tapecheck.audit(module).ok or 1 / 0) == first_loss(id)


def in_a_queue(batches):
    waiting = queue.Queue()
    for batch in batches:
        waiting.put(batch)
    return lambda: waiting.get_nowait()


def by_next(iterator):
    return lambda: next(iterator)


STREAMS = {
    "a generator": lambda batches: by_next(x for x in batches),
    "its method": lambda batches: (x for x in batches).__next__,
    "in a partial": lambda batches: partial(next, map(np.asarray, batches)),
    "a queue": in_a_queue,
    "tf.data": lambda batches: by_next(iter(tf.data.Dataset.from_tensor_slices(batches))),
    "tf.data, out of sight": lambda batches: (
        iter(tf.data.Dataset.from_tensor_slices(batches)).get_next
    ),
    "tf.data, traced": lambda batches: tf.function(
        by_next(iter(tf.data.Dataset.from_tensor_slices(batches)))
    ).get_concrete_function(),
}


@pytest.mark.parametrize("stream", STREAMS)
def test_a_stream_is_refused_before_a_batch_is_lost(stream):
    take, w = STREAMS[stream](X), tf.Variable(1.0)
    with pytest.raises(UsageError, match="cannot be put back"):
        tapecheck.audit(lambda: tf.reduce_sum(w * take()))
    assert_same([np.array(take()) for _ in X], X)


def test_a_stream_that_can_be_copied_and_one_that_is_not_used():
    batches, unused, w = iter([*X[:1]]), (x for x in X), tf.Variable(1.0)
    assert tapecheck.audit(lambda: [unused, tf.reduce_sum(w * next(batches))][1]).ok
    assert_same([next(batches), next(unused)], [X[0], X[0]])


def test_what_else_cannot_be_put_back_is_refused():
    w, shuffled = tf.Variable(1.0), tf.data.Dataset.from_tensor_slices(X).shuffle(6)
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0)
    drawing = tf.function(lambda: tf.random.normal([], seed=1)).get_concrete_function()
    for step, words in [
        (lambda: w * next(iter(shuffled)), "shuffled anew"),
        (lambda: [table.insert(np.int64([1]), [2.0]), w * 1], "a table"),
        (lambda: w * drawing(), "seeded random ops"),
    ]:
        with pytest.raises(UsageError, match=words):
            tapecheck.audit(step)
    assert table.size() == 0


def test_a_large_array_is_locked_and_not_copied():
    large, w = np.zeros(2**28, "uint8"), tf.Variable(1.0)
    with pytest.raises(UsageError, match="read-only"):
        tapecheck.audit(lambda: [large.fill(1), w * 1])
    assert (large[0], large.flags.writeable) == (0, True)


def test_a_first_trace_is_left_to_the_user():
    w, rate = tf.Variable(1.0), [1.0]
    step = tf.function(lambda: w * rate[0])
    tapecheck.audit(step)
    rate[0] = 2.0
    assert step() == 2


def test_audits_in_several_threads_at_once():
    before, reports = settings(), []
    weights = [tf.Variable(X) for _ in range(4)]

    def audit(w):
        reports.append(tapecheck.audit(lambda: [w.assign_add(X), tf.reduce_sum(tf.sin(w))][1]).ok)

    threads = [threading.Thread(target=audit, args=[w]) for w in weights]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (reports, settings()) == ([True] * 4, before)
    assert_same([w.numpy() for w in weights], [X] * 4)


OUT_OF_MEMORY = """
import resource, numpy as np, psutil, tensorflow as tf, tapecheck

table, count = tf.Variable(tf.ones([2**14, 2**10])), tf.Variable(0)

def step():
    count.assign_add(1)
    table.scatter_add(tf.IndexedSlices(tf.ones([1, 2**10]), [3]))
    return tf.reduce_sum(tf.sin(tf.cos(tf.exp(table))))

tapecheck.audit(lambda x: tf.sin(x), np.float32([1]))
step()
endings = set()
for megabytes in (100, 200, 400, 600):
    limit = psutil.Process().memory_info().vms + megabytes * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (limit, -1))
    try:
        endings.add(tapecheck.audit(step).verdict)
    except Exception as error:
        endings.add(type(error).__name__)
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
    assert (count.numpy(), table[3, 0].numpy(), tf.config.functions_run_eagerly()) == (1, 2, False)
assert endings - {"OK"} and not endings & {"ExceptionGroup", "FAILED"}, endings
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps to this limit")
@pytest.mark.slow
def test_memory_runs_out():
    done = subprocess.run([sys.executable, "-c", OUT_OF_MEMORY], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
