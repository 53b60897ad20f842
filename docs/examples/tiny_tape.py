"""A tape of ten ops on float32 tensors, with TensorFlow's names. Check it with:

    tapecheck check -s tiny_tape:tf

It has no variables, pauses or Jacobians. tapecheck sees that, and does not ask for them.
"""

from types import SimpleNamespace

import numpy as np

recording = []  # The tapes that are recording now.


class Tensor:
    dtype = np.float32
    __array_ufunc__ = None  # Makes NumPy leave `array * tensor` to us.

    def __init__(self, value):
        self.value = np.asarray(value, np.float32)

    def numpy(self):
        return self.value


def constant(value):
    if isinstance(value, Tensor):
        return value
    if any(leaf is None or isinstance(leaf, Tensor) for leaf in flatten(value)):
        raise ValueError("A constant is made of numbers.")
    return Tensor(value)


def cast(x, dtype):
    if dtype is not Tensor.dtype:
        raise TypeError("There is only float32.")
    return constant(x)


def flushed(value):
    """KINK-16: TensorFlow takes subnormal numbers for zero, and NumPy does not."""
    return np.where(abs(value) < np.finfo(np.float32).tiny, value * 0, value)


def op(kernel, *vjps):
    """An op, from its NumPy kernel and one `vjp(cotangent, *inputs)` for each input.

    The VJPs are made of ops, so an outer tape records them: that gives higher derivatives.
    """

    def apply(*inputs):
        inputs = [constant(x) for x in inputs]
        with np.errstate(all="ignore"):
            output = Tensor(flushed(kernel(*[flushed(x.value) for x in inputs])))
        for tape in recording:
            tape.offer(inputs, output, vjps)
        return output

    return apply


def sum_like(g, x):
    """Undo broadcasting: sum `g` down to the shape of `x`."""
    shape, wide = x.value.shape, g.value.shape
    if shape == wide or len(wide) < len(shape):  # TARGET-12: a seed may be too small.
        return g
    padded = (1,) * (len(wide) - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return op(lambda g: g.sum(axes).reshape(shape), spread_like)(g)


def spread_like(g, x):
    return op(lambda g: np.broadcast_to(g, x.value.shape), sum_like)(g)


def binary(kernel, by_first, by_second):
    return op(
        kernel,
        lambda g, x, y: sum_like(by_first(g, x, y), x),
        lambda g, x, y: sum_like(by_second(g, x, y), y),
    )


add = binary(np.add, lambda g, x, y: g, lambda g, x, y: g)
subtract = binary(np.subtract, lambda g, x, y: g, lambda g, x, y: -g)
multiply = binary(np.multiply, lambda g, x, y: g * y, lambda g, x, y: g * x)
divide = binary(np.divide, lambda g, x, y: g / y, lambda g, x, y: g * (-x / y / y))
negative = op(np.negative, lambda g, x: -g)
square = op(np.square, lambda g, x: g * (x * 2.0))
exp = op(np.exp, lambda g, x: g * exp(x))
sin = op(np.sin, lambda g, x: g * cos(x))
cos = op(np.cos, lambda g, x: -g * sin(x))


def reduce_sum(x):
    return op(np.sum, spread_like)(x)


Tensor.__neg__ = negative
for name, function in {"add": add, "sub": subtract, "mul": multiply, "truediv": divide}.items():
    setattr(Tensor, f"__{name}__", function)
    setattr(Tensor, f"__r{name}__", lambda x, y, function=function: function(y, x))


def flatten(nest):
    if isinstance(nest, dict):
        nest = [nest[key] for key in sorted(nest)]
    if isinstance(nest, list | tuple):
        return [leaf for item in nest for leaf in flatten(item)]
    return [nest]


def mirror(nest, function):
    if isinstance(nest, dict):
        return {key: mirror(item, function) for key, item in nest.items()}
    if isinstance(nest, list | tuple):
        return type(nest)(mirror(item, function) for item in nest)
    return function(nest)


class GradientTape:
    def __init__(self, persistent=False):
        self.persistent = persistent
        self.ops = self.tracked = None  # Until the tape is entered, and once it is used up.

    def __enter__(self):
        if self in recording:
            raise ValueError("This tape is already recording.")
        if self.ops is None:
            self.ops, self.tracked = [], set()
        recording.append(self)
        return self

    def __exit__(self, *exception):
        if self in recording:
            recording.remove(self)

    def watch(self, tensor):
        for leaf in flatten(tensor):
            if not isinstance(leaf, Tensor):
                raise ValueError(f"Only tensors can be watched, not {leaf!r}.")
            if self.tracked is None:  # WATCH-09
                raise AttributeError("This tape was never entered, or is used up.")
            if recording:  # WATCH-10
                self.tracked.add(leaf)

    def offer(self, inputs, output, vjps):
        if not self.tracked.isdisjoint(inputs):
            self.ops.append((inputs, output, vjps))
            self.tracked.add(output)

    def gradient(self, target, sources, output_gradients=None):
        if self.ops is None:
            raise RuntimeError("This tape was never entered, or is used up.")
        if not self.persistent:
            self.__exit__()
        if any(leaf is None for leaf in flatten([target, sources])):
            raise TypeError("None cannot be a target or a source.")
        if not all(isinstance(leaf, Tensor) for leaf in flatten([target, sources])):
            raise AttributeError("Targets and sources must be tensors.")  # NONE-15
        if output_gradients is None:
            output_gradients = [np.ones_like(y.value) for y in flatten(target)]
        gradients = {}

        def give(x, g):
            gradients[x] = gradients[x] + g if x in gradients else g

        for y, seed in zip(flatten(target), flatten(output_gradients), strict=True):
            give(y, constant(seed))
        for inputs, output, vjps in self.ops[::-1]:
            if output in gradients:
                for x, vjp in zip(inputs, vjps, strict=True):
                    if x in self.tracked:
                        give(x, vjp(gradients[output], *inputs))
                    else:  # WATCH-04
                        gradients.pop(x, None)
        if not self.persistent:
            self.ops = self.tracked = None
        return mirror(sources, gradients.get)


tf = SimpleNamespace(
    __version__="1.0",
    constant=constant,
    convert_to_tensor=constant,
    cast=cast,
    GradientTape=GradientTape,
    add=add,
    subtract=subtract,
    multiply=multiply,
    divide=divide,
    negative=negative,
    square=square,
    exp=exp,
    sin=sin,
    cos=cos,
    reduce_sum=reduce_sum,
)
