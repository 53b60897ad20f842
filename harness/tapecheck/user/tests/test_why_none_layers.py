"""Each cause inside a three-layer Keras model.

A comment that ends a line, such as `# here`, marks the place that must be named.
"""

import numpy as np
import pytest

import tapecheck

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")

X = np.array([[0.3, -1.2], [1.7, 0.5]], "float32")


def assert_cause(found, cause, rule):
    assert (found.cause, found.rule) == (cause, rule)
    assert found.file == __file__
    assert found.code.endswith("# here"), found


class Middle(keras.layers.Layer):
    """Each subclass loses the gradient of `self.w` in its own way."""

    tape = None
    options = {}  # noqa: RUF012

    def build(self, _):
        self.w = self.add_weight(shape=(2,), initializer="ones", name="w", **self.options)

    def compute_output_shape(self, shape):
        return shape

    def source(self):
        return self.weights[0]


class NeverWatched(Middle):
    def build(self, _):
        self.gain = tf.constant([1.0, 2.0])

    def call(self, x):
        return x * self.gain  # here

    def source(self):
        return self.gain


class Late(NeverWatched):
    def call(self, x):
        gain = tf.exp(self.gain)  # here
        self.tape.watch(self.gain)
        return x * gain


class FrozenLayer(Middle):
    options = {"trainable": False}  # noqa: RUF012

    def call(self, x):
        return x * self.w  # here


class Outside(Middle):
    def build(self, shape):
        super().build(shape)
        self.doubled = self.w * 2

    def call(self, x):
        return x * self.doubled  # here


class Paused(Middle):
    def call(self, x):
        with self.tape.stop_recording():
            w = tf.exp(self.w)  # here
        return x * w


class IntegerSource(Middle):
    options = {"dtype": "int32", "trainable": False}  # noqa: RUF012

    def call(self, x):
        return x * tf.cast(self.w, "float32")  # here


class IntegerDetour(Middle):
    def call(self, x):
        whole = tf.cast(x * self.w, "int32")  # here
        return tf.cast(whole, "float32")


class Stopped(Middle):
    def call(self, x):
        y = tf.stop_gradient(x * self.w)  # here
        return y + 1


class Rounded(Middle):
    def call(self, x):
        y = tf.round(x * self.w)  # here
        return y + 1


class ThroughNumpy(Middle):
    def call(self, x):
        y = np.tanh((x * self.w).numpy())
        return tf.exp(y)  # here


class Assigned(Middle):
    def build(self, shape):
        super().build(shape)
        self.store = self.add_weight(shape=(2,), trainable=False)

    def call(self, x):
        self.store.assign(self.w * 2)  # here
        return x * self.store


class Replaced(Middle):
    def build(self, _):
        self.v = self.add_weight(shape=(2,), name="v")

    def call(self, x):
        self.v = self.v * 2  # here
        return x * self.v


class Unused(Middle):
    def call(self, x):  # here
        return x * 2


LAYERS = [
    (NeverWatched, "never watched", "WATCH-02"),
    (Late, "watched too late", "WATCH-07"),
    (Paused, "computed in a pause", "PERSIST-10"),
    (IntegerSource, "integer source", "INT-01"),
    (FrozenLayer, "frozen", "WATCH-02"),
    (Outside, "computed outside the block", "WATCH-25"),
    (IntegerDetour, "integer detour", "INT-06"),
    (Stopped, "stop_gradient", "NONE-04"),
    (Rounded, "op without a gradient", "NONE-08"),
    (ThroughNumpy, "trip through NumPy", "NONE-06"),
    (Assigned, "assignment", "WATCH-16"),
    (Replaced, "variable replaced by a tensor", "NONE-07"),
    (Unused, "unused", "NONE-01"),
]


def model_around(kind):
    middle = kind(name="middle")
    dense = keras.layers.Dense
    model = keras.Sequential([keras.Input([2]), dense(2), middle, dense(1)])
    if kind is Replaced:
        model(X)  # The first call still reads the variable.
    return model, middle


@pytest.mark.parametrize(("kind", "cause", "rule"), LAYERS)
def test_the_tape_finds_each_cause_in_a_custom_layer(kind, cause, rule):
    model, middle = model_around(kind)
    with tapecheck.GradientTape() as middle.tape:
        loss = tf.reduce_sum(model(X))
    sources = [middle.source(), model.layers[-1].kernel]
    before = middle.tape.why_none(loss, sources)
    assert [g is None for g in middle.tape.gradient(loss, sources)] == [True, False]
    (found,) = middle.tape.why_none(loss, sources)
    assert list(before) == [found]
    assert_cause(found, cause, rule)
    assert found.layer == f"middle ({kind.__name__})"


@pytest.mark.parametrize(("kind", "cause", "rule"), LAYERS[4:])
def test_the_function_finds_each_cause_in_a_custom_layer(kind, cause, rule):
    model, middle = model_around(kind)
    before = [v.numpy() for v in model.variables]
    explanation = tapecheck.why_none(lambda x: tf.reduce_sum(model(x)), X)
    assert_cause(explanation[middle.source().path], cause, rule)
    assert model.layers[-1].kernel.path in explanation.connected
    assert all(np.array_equal(v, old) for v, old in zip(model.variables, before, strict=True))
