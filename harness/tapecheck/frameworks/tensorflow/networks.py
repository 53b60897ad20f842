"""Networks in TensorFlow's words. Weights are variables, which functions close over."""

from typing import ClassVar

from tapecheck.frameworks.tensorflow.probes import TensorFlowProbes
from tapecheck.networks.words import NetworkWords, Transformation

_DERIVATIVE = """\
def derivative(loss, dtype, compiled, layers):
    weights = [tf.Variable(x.astype(dtype)) for x in values()]
    sources = weights + [w.value for layer in layers for w in layer.trainable_variables]

    @compiled
    def step():
{}
    def run(arrays):
        for weight, x in zip(weights, arrays):
            weight.assign(np.asarray(x, dtype))
        value, found = step()
        return value, [g if g is None else tf.convert_to_tensor(g) for g in found]

    return run
"""
_STEPS = {
    "gradient": """\
        with tf.GradientTape() as tape:
            value = loss(*weights)
        return value, tape.gradient(value, sources)
""",
    "forward": """\
        ways = [tf.constant(ripple(w.shape), w.dtype) for w in sources]
        with tf.autodiff.ForwardAccumulator(sources, ways) as accumulator:
            value = loss(*weights)
        return value, [accumulator.jvp(value)]
""",
    "value": "        return loss(*weights), []\n",
}

_TRACED = """\
def {}(f, *xs):
    return tf.function(f, autograph=False, jit_compile={})(*xs)
"""
_DYNAMIC = """\
def {}(f, *xs):
    # As when the size of a batch is not known.
    specs = [tf.TensorSpec([None, *x.shape[1:]][: x.shape.rank], x.dtype) for x in xs]
    y = tf.function(f, input_signature=specs, autograph=False, jit_compile={})(*xs)
    y.set_shape(tf.function(f, autograph=False).get_concrete_function(*xs).output_shapes)
    return y
"""
_CUSTOM_GRADIENT = """\
def custom_gradient(f, *xs):
    @tf.custom_gradient
    def wrapped(*xs):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(xs)
            y = f(*xs)

        def backward(g, variables=None):
            zero = tf.UnconnectedGradients.ZERO
            found = tape.gradient(y, [xs, variables or []], g, unconnected_gradients=zero)
            return (found[0], list(found[1])) if variables else found[0]

        return y, backward

    return wrapped(*xs)
"""
_COND = """\
def cond(f, x, *xs):
    is_true = tf.size(x) + tf.cast(tf.reshape(x, [-1])[0] > 0, tf.int32) > 0
    return tf.cond(is_true, lambda: f(x, *xs), lambda: -f(x, *xs))
"""
_DEVICES = """\
def devices(f, xs):
    ys = []
    for k in range(2):
        with tf.device(f"CPU:{k}"):
            ys.append(f(xs[k]))
    return tf.stack(ys)


cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
"""
_MAP = """\
def map_fn(f, xs):
    return tf.map_fn(f, xs)
"""
_WHILE = """\
def while_loop(step, y, scales):
    body = lambda k, y: (k + 1, step(y, scales[k]))
    return tf.while_loop(lambda k, y: k < 2, body, (tf.constant(0), y), maximum_iterations=2)[1]
"""
_DATASET = """\
def dataset(step, y, scales):
    step = tf.autograph.experimental.do_not_convert(step)

    @tf.function
    def loop(y):
        for s in tf.data.Dataset.from_tensor_slices(scales):
            y = step(y, s)
        return y

    return loop(y)
"""
COMPILERS = {
    "function": Transformation("call", _TRACED.format("function", False)),
    "xla": Transformation("call", _TRACED.format("xla", True), "function"),
    "dynamic": Transformation("call", _DYNAMIC.format("dynamic", False), "function"),
    "xla_dynamic": Transformation("call", _DYNAMIC.format("xla_dynamic", True), "xla"),
}


class TensorFlowNetworks(NetworkWords):
    probes = TensorFlowProbes()
    transformations: ClassVar = {
        **COMPILERS,
        "recompute_grad": Transformation(
            "call", "def recompute_grad(f, *xs):\n    return tf.recompute_grad(f)(*xs)\n"
        ),
        "custom_gradient": Transformation("call", _CUSTOM_GRADIENT),
        "cond": Transformation("call", _COND),
        "vectorized_map": Transformation(
            "each", "def vectorized_map(f, xs):\n    return tf.vectorized_map(f, xs)\n"
        ),
        "map_fn": Transformation("each", _MAP),
        "devices": Transformation("each", _DEVICES, needs_devices=True),
        "scan": Transformation(
            "loop", "def scan(step, y, scales):\n    return tf.scan(step, scales, y)[-1]\n"
        ),
        "while_loop": Transformation("loop", _WHILE),
        "dataset": Transformation("loop", _DATASET),
    }
    functions: ClassVar = {
        "cast": "tf.cast",
        "sum": "tf.reduce_sum",
        "stack": "tf.stack",
        "reshape": "tf.reshape",
        "take": "tf.gather",
    }
    patterns: ClassVar = {
        "mask": "tf.where(ripple(shape) > 0, x, 0 * x)",
        "dropout": "x * tf.cast(tf.random.stateless_uniform(shape, [1, 2], alg='philox') < 0.75,"
        " x.dtype)",
    }
    derivatives: ClassVar = {way: _DERIVATIVE.format(step) for way, step in _STEPS.items()}
    compilers: ClassVar = {
        "function": "tf.function(autograph=False)",
        "xla": "tf.function(autograph=False, jit_compile=True)",
    }
    rounding = "tf.cast(tf.cast(x, {0!r}), x.dtype)"
    closes_over_weights = True
    limits = (
        "Detected unsupported operations",
        "XLA compilation requires",
        "compile-time constant",
    )
