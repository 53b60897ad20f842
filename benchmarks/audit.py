"""False alarms, cost and finding power of `audit`.

    python benchmarks/audit.py cost MODEL [SEED]
    python benchmarks/audit.py faults POLICY [SEED]
    python benchmarks/audit.py entries [SEED]
    python benchmarks/audit.py defects
    python benchmarks/audit.py growth
    python benchmarks/audit.py callback

`cost` audits one sound model of audit_models.py, and sets its CPU time and peak memory against an
eager training step's. Run it once for each model, since a process has only one peak. `pretrained`
needs huggingface_hub, safetensors and tokenizers 1.0 or later.

`faults` plants 100 faults at random layers, five in each audit: 1% under the policy `float32`, and
10% under `mixed_bfloat16`. Half are an identity after the layer; the rest make the layer itself a
custom gradient. Each model is first audited as it is.

`entries` plants 200 faults, each in one entry of a custom gradient: that entry's gradient is
dropped, doubled or made 10% too large. The array has from 2 to 65,536 entries, and in half of the
steps their sizes range from 1e-3 to 1e4. Each step is also audited without its fault.

`defects` audits a model around each of three known defects, and one that has none.

`growth` makes a recurrent model ten times as deep, as wide or as long, or its table ten times as
large, each in a process of its own. It tells how a step's time and memory grow, and an audit's.

`callback` times `fit` on a small network with and without `AuditCallback`, in turns. The first
epoch holds the audit and the tracing, and is left out.
"""

import resource
import statistics
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from unittest.mock import patch

import audit_models as models
import keras
import numpy as np
import tensorflow as tf

import tapecheck

FACTORS = {"float32": 1.01, "mixed_bfloat16": 1.1}
TOGETHER = 5

# How many audits each model gets, and the side of its images or the length of its texts.
PLANTED_IN = {"mobilenet": (5, 32), "resnet": (3, 32), "transformer": (8, 16), "penalty": (4, 16)}


def timed(fn):
    start = time.process_time()
    return fn(), time.process_time() - start


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def cost(name, seed="0"):
    keras.utils.set_random_seed(int(seed))
    audit, idle = tapecheck.audit, peak_megabytes()
    model, loss = getattr(models, name)(np.random.default_rng(int(seed)))
    arguments = [model] if name == "scan" else []

    def step():
        """Plain gradient descent, with a rate of zero: no optimiser could be cheaper."""
        if name == "scan":
            import jax

            return jax.block_until_ready(jax.grad(loss)(model))
        with tf.GradientTape() as tape:
            value = loss()
        weights = list(model.trainable_variables)
        for weight, gradient in zip(weights, tape.gradient(value, weights), strict=True):
            weight.assign_sub(0 * tf.convert_to_tensor(gradient))
        return None

    step()
    seconds = statistics.median(timed(step)[1] for _ in range(3))
    memory = peak_megabytes() - idle
    report, spent = timed(lambda: audit(loss, *arguments, time=3600, seed=int(seed)))
    print(report)
    peak = peak_megabytes() - idle
    print(f"{name}: a step takes {seconds:.2f} s, the audit {spent:.1f} s: {spent / seconds:.1f}")
    print(f"{name}: a step needs {memory:.0f} MB, the audit {peak:.0f} MB: {peak / memory:.1f}")


def after(call, factor):
    fault = tf.custom_gradient(lambda y: (tf.identity(y), lambda g: g * factor))
    return lambda *args, **kwargs: fault(call(*args, **kwargs))


def around(call, factor):
    def faulty(x, *args, **kwargs):
        @tf.custom_gradient
        def layer(*xs):
            with tf.GradientTape(persistent=True) as tape:
                tape.watch(xs)
                y = call(tf.nest.pack_sequence_as(x, xs), *args, **kwargs)

            def backward(g, variables=()):
                inputs, weights = tape.gradient(y, [xs, list(variables)], g)
                inputs = [gradient * factor for gradient in inputs]
                return (inputs, weights) if variables else inputs

            return y, backward

        return layer(*tf.nest.flatten(x))

    return faulty


def faults(policy, seed="0"):
    keras.config.set_dtype_policy(policy)
    keras.utils.set_random_seed(int(seed))
    rng, totals = np.random.default_rng(int(seed)), Counter()
    for name, (audits, side) in PLANTED_IN.items():
        model, loss = getattr(models, name)(rng, side)
        sound = tapecheck.audit(loss, time=3600)
        print(f"{name}, as it is: {sound}")
        # A fault before the first weights would spoil no gradient.
        first = next(k for k, layer in enumerate(model.layers) if layer.trainable_weights)
        candidates = [x for x in model.layers[first + 1 :] if "float" in str(x.output.dtype)]
        for _ in range(audits):
            chosen = rng.choice(len(candidates), TOGETHER, replace=False)
            planted = {candidates[k].name for k in chosen}
            with ExitStack() as undo:
                for layer in (candidates[k] for k in chosen):
                    can_wrap = not isinstance(layer, keras.layers.MultiHeadAttention)
                    plant = around if can_wrap and rng.random() < 0.5 else after
                    undo.enter_context(
                        patch.object(layer, "call", plant(layer.call, FACTORS[policy]))
                    )
                report = tapecheck.audit(loss, time=3600, seed=int(rng.integers(2**31)))
            wrong = [finding for finding in report.failures if finding.kind == "wrong"]
            blamed = {layer.split("/")[1] for finding in wrong for layer in finding.layers}
            totals["planted"] += len(planted)
            totals["caught at their layer"] += len(planted & blamed)
            totals["other layers blamed"] += len(blamed - planted)
            totals["other failures"] += len(report.failures) - len(wrong)
            if blamed != planted or len(wrong) < len(report.failures):
                print(f"missed {planted - blamed}, and blamed {blamed - planted}: {report}")
        print(f"{policy}, after {name}: {dict(totals)}", flush=True)


def entries(seed="0"):
    rng, totals = np.random.default_rng(int(seed)), Counter()
    for k in range(200):
        size, kind = 2 ** int(rng.integers(1, 17)), "mixed sizes" if k % 2 else "like sizes"
        scales = 10 ** rng.uniform(-3, 4, size) if k % 2 else 1
        w = tf.Variable(np.float32(rng.normal(size=size) * scales))
        head = np.float32(rng.uniform(0.5, 2, size) * rng.choice([-1, 1], size))
        factors = np.ones(size, "float32")
        factors[rng.integers(size)] = rng.choice([0, 2, 1.1])
        forward = [tf.identity, tf.asinh, tf.square][rng.integers(3)]
        for is_faulty in (False, True):
            op = scaled(forward, factors if is_faulty else 1.0)
            report = tapecheck.audit(weighed(op, w, head), seed=k)
            outcome = "caught" if is_faulty else "false alarms"
            totals[f"{kind}: {outcome}"] += report.verdict == "FAILED"
            totals[f"{kind}: undecided"] += report.verdict == "UNDECIDED"
    print(f"of 100 of each kind: {dict(sorted(totals.items()))}")


def weighed(op, w, head):
    return lambda: tf.reduce_sum(op(w * 1) * tf.constant(head))


def scaled(forward, factors):
    @tf.custom_gradient
    def op(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = forward(x)
        return y, lambda g: tape.gradient(y, x, g) * factors

    return op


def defects():
    points = np.linspace(0, 5, 100, dtype="float32")
    kernel = np.exp(-((points[:, None] - points) ** 2) / 2)
    noise = tf.Variable(np.log(1e-4, dtype="float32"), name="log_noise")
    images = np.random.default_rng(0).normal(size=(4, 16, 16, 3)).astype("float32")

    def with_middle(middle):
        first, last = keras.layers.Conv2D(4, 3), keras.layers.Dense(1)
        return lambda: tf.reduce_mean(last(middle(first(images))) ** 2)

    zoom, dropout = keras.layers.RandomZoom(0.5), keras.layers.Dropout(0.5)
    losses = {
        "Gaussian process": lambda: tf.linalg.logdet(kernel + tf.exp(noise) * tf.eye(100)),
        "zoom": with_middle(lambda x: zoom(x, training=True)),
        "checkpoint": with_middle(tf.recompute_grad(lambda x: dropout(x, training=True))),
        "none of them": with_middle(lambda x: dropout(x, training=True)),
    }
    for name, loss in losses.items():
        print(f"{name}: {tapecheck.audit(loss)}")


SIZES = {"depth": 2, "width": 64, "length": 8, "rows": 200_000}


def sized(*numbers):
    depth, width, length, rows = map(int, numbers)
    audit, idle = tapecheck.audit, peak_megabytes()
    stack = [keras.layers.SimpleRNN(width, return_sequences=True) for _ in range(depth)]
    table = tf.Variable(tf.random.normal([rows, 64]))
    model, tokens = (
        keras.Sequential(stack),
        np.random.default_rng(0).integers(rows, size=(32, length)),
    )

    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(tf.gather(table, tokens)) ** 2)
        tape.gradient(loss, [table, *model.trainable_variables])

    step()
    seconds, memory = min(timed(step)[1] for _ in range(3)), peak_megabytes() - idle
    report, spent = timed(lambda: audit(step, time=3600))
    assert report.ok, report
    print(seconds, spent, memory, peak_megabytes() - idle)


def growth():
    def measured(sizes):
        command = [sys.executable, __file__, "sized", *map(str, sizes.values())]
        return np.array(subprocess.check_output(command, text=True).split(), float)

    base = measured(SIZES)
    for name, size in SIZES.items():
        ratios = measured(SIZES | {name: 10 * size}) / base
        print("{}: time {:.1f} and {:.1f}, memory {:.1f} and {:.1f}".format(name, *ratios))


def callback():
    x = np.random.default_rng(0).normal(size=(32_000, 64)).astype("float32")
    seconds = {False: [], True: []}
    for is_watched in [False, True] * 5:
        model = keras.Sequential([keras.layers.Dense(width, "relu") for width in (256, 256, 1)])
        model.compile("adam", "mse")
        ends = []
        clock = keras.callbacks.LambdaCallback(
            on_epoch_end=lambda *_, e=ends: e.append(time.time())
        )
        watchers = [tapecheck.AuditCallback()] * is_watched
        model.fit(x, x[:, :1], epochs=3, verbose=0, callbacks=[*watchers, clock])
        seconds[is_watched] += list(np.diff(ends))
    plain, watched = map(statistics.median, seconds.values())
    print(f"an epoch takes {plain:.2f} s, and {watched:.2f} s with it: {watched / plain - 1:+.1%}")


if __name__ == "__main__":
    jobs = (cost, faults, entries, defects, growth, sized, callback)
    {job.__name__: job for job in jobs}[sys.argv[1]](*sys.argv[2:])
