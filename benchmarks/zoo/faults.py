"""Faults to plant at a step's `tap`. Each is one function, so that its lines are its place."""

import sys
from types import SimpleNamespace

KINDS = ("rule", "inner", "entry", "kink", "precision", "compiled", "wiring")

# An offset at which the variance of an activation is lost in that of its rounding.
_OFFSETS = {"float32": 1e4, "float16": 100, "bfloat16": 40}


def planted(kind, framework, factor):
    __import__(framework)
    faults = {"tensorflow": OnTensorFlow, "jax": OnJax, "torch": OnTorch}[framework]
    return getattr(faults(), kind)(factor)


class Faults:
    def rule(self, factor):
        return self.with_backward(lambda x, g: g * factor)

    def inner(self, factor):
        """The gradient of half the square, which would be the identity."""
        rule = self.rule(factor)
        return lambda x: self.gradient(lambda u: self.sum(rule(u) ** 2) / 2, x)

    def entry(self, factor):
        """Of the entries of the activation that get a gradient, the largest gets a wrong one."""

        def backward(x, g):
            flat = self.np.reshape(abs(x) * abs(self.np.sign(g)), [-1])
            hit = self.one_hot(self.np.argmax(flat), flat, g.dtype)
            return g * (1 + (factor - 1) * self.np.reshape(hit, self.np.shape(g)))

        return self.with_backward(backward)

    def kink(self, factor):
        """Two kinks that cancel in the values, and not in the slopes."""

        def tap(x):
            zero = x - self.stop(x)
            return x + (factor - 1) * (zero - (self.relu(zero) - self.relu(-zero)))

        return tap

    def precision(self, factor):
        """A normalisation by the mean of the squares less the square of the mean."""

        def tap(x):
            far = x + _OFFSETS.get(
                str(getattr(x.dtype, "name", x.dtype)).rpartition(".")[2], 1e4
            ) * abs(factor)
            variance = self.mean(far * far) - self.mean(far) * self.mean(far)
            return (far - self.mean(far)) * (abs(variance) + 0.01) ** -0.5

        return tap


class OnTensorFlow(Faults):
    def __init__(self):
        tf = self.np = sys.modules["tensorflow"]
        self.sum, self.stop, self.relu = tf.reduce_sum, tf.stop_gradient, tf.nn.relu
        self.mean = lambda x: tf.reduce_mean(x, -1, keepdims=True)
        self.one_hot = lambda k, flat, dtype: tf.one_hot(k, tf.size(flat), dtype=dtype)

    def with_backward(self, backward):
        tf = self.np
        fault = lambda x: (tf.identity(x), lambda g: backward(x, tf.convert_to_tensor(g)))  # noqa: E731
        rule = tf.custom_gradient(fault)
        return lambda x: rule(x)

    def gradient(self, fn, x):
        with self.np.GradientTape() as tape:
            tape.watch(x)
            y = fn(x)
        return tape.gradient(y, x)

    def compiled(self, factor):
        return self.with_backward(lambda x, g: g if self.np.executing_eagerly() else g * factor)

    def wiring(self, factor):
        """A share of the activation goes round through NumPy."""
        tf = self.np

        def tap(x):
            outside = tf.ensure_shape(tf.numpy_function(lambda y: y + 0, [x], x.dtype), x.shape)
            return x * factor + tf.cast(outside, x.dtype) * (1 - factor)

        return tap


class OnJax(Faults):
    def __init__(self):
        jax = self.jax = sys.modules["jax"]
        self.np, self.sum, self.stop, self.relu = (
            jax.numpy,
            jax.numpy.sum,
            jax.lax.stop_gradient,
            jax.nn.relu,
        )
        self.mean = lambda x: x.mean(-1, keepdims=True)
        self.one_hot = lambda k, flat, dtype: jax.nn.one_hot(k, flat.size, dtype=dtype)

    def with_backward(self, backward):
        rule = self.jax.custom_vjp(lambda x: x)
        rule.defvjp(lambda x: (x, x), lambda x, g: (backward(x, g),))
        return lambda x: rule(x)

    def gradient(self, fn, x):
        return self.jax.grad(fn)(x)

    def compiled(self, factor):
        """A primitive that is right by itself, and that the compiler gets wrong."""
        from jax.extend import core
        from jax.interpreters import ad, batching, mlir

        op = core.Primitive("miscompiled")
        op.def_impl(lambda g: g)
        op.def_abstract_eval(lambda g: g)
        mlir.register_lowering(op, mlir.lower_fun(lambda g: g * factor, multiple_results=False))
        batching.primitive_batchers[op] = lambda gs, dims: (op.bind(*gs), *dims)
        ad.deflinear2(op, lambda g, _: [op.bind(g)])
        return self.with_backward(lambda x, g: op.bind(g))


class OnTorch(Faults):
    def __init__(self):
        torch = self.torch = sys.modules["torch"]
        self.np = SimpleNamespace(reshape=torch.reshape, sign=torch.sign, argmax=torch.argmax)
        self.np.shape = lambda x: x.shape
        self.sum, self.stop, self.relu = torch.sum, torch.detach, torch.relu
        self.mean = lambda x: x.mean(-1, keepdim=True)
        self.one_hot = lambda k, flat, dtype: (torch.arange(len(flat)) == k).to(dtype)

    def with_backward(self, backward):
        class Rule(self.torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x.clone())
            backward = staticmethod(lambda ctx, g: backward(*ctx.saved_tensors, g))

        return lambda x: Rule.apply(x)

    def gradient(self, fn, x):
        return self.torch.autograd.grad(fn(x), x, create_graph=True)[0]

    def compiled(self, factor):
        """A back end that gets the gradient of a graph wrong."""
        wrong = lambda y: y * factor + y.detach() * (1 - factor)  # noqa: E731
        backend = lambda graph, _: lambda *xs: [wrong(y) for y in graph(*xs)]  # noqa: E731
        self.torch.compiler.reset()
        return self.torch.compile(lambda x: x * 1, backend=backend)

    def wiring(self, factor):
        """A share of the activation goes round through Python."""
        return lambda x: x * factor + self.torch.tensor(x.tolist(), dtype=x.dtype) * (1 - factor)
