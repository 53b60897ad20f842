"""The interceptor that carries a ball through every op of the reference, for many inputs at once.

The script runs once, and follows the first lane wherever it turns a tensor into a Python value. A
lane that holds another value there *parts*, and must be run again; one whose value is in doubt
cannot be judged from then on.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

import reftape as tf
from reftape.door import Gradient, Interceptor, Params, Primitive, thread
from reftape.dtypes import DType
from reftape.tensor import IndexedSlices, Tensor, fresh_id
from tapecheck.core.arrays import Array, widened
from tapecheck.judge.bound.balls import FORMATS, Ball, exact, lanes_of
from tapecheck.judge.bound.derivatives import Table
from tapecheck.judge.bound.rules import COMPILED_RULES, FOR_COMPLEX, MOVES, RULES

_INDEXED = frozenset({"gather", "gather_rows", "gather_variable", "scatter_add"})
# Their parameters cannot be hashed, or their errors depend on the indices.
_NOT_CACHED = _INDEXED | {"slice", "unslice"}
_FLOATS_ONLY = frozenset({"pow", "reduce_mean"})
# Their slope is infinite, or NaN, at a first operand for which their value is finite.
_STEEP = frozenset({"sqrt", "pow"})
_PLAIN = Interceptor()


class NeedsNumbers(BaseException):
    """The script computes in NumPy, so it cannot run on lanes. No script can catch this."""


class RuleFailed(BaseException):
    """A fault of the bound's own, which must not be taken for the script's exception."""


class Bounded(Tensor):
    """A tensor whose numbers are in `ball`. Of its `value`, only the shape and dtype count."""

    __slots__ = ("ball", "claim", "interceptor")

    def __init__(
        self, layout: Array, dtype: DType, ball: Ball, interceptor: "BoundInterceptor"
    ) -> None:
        self.value = layout
        self.dtype = dtype
        self.id = fresh_id()
        self.ball = ball
        self.claim = ball
        """The reference's own ball, which stays when `ball` is anchored at the subject's value."""
        self.interceptor = interceptor

    def numpy(self) -> Any:
        return StandIn(self) if self.interceptor.stands_in else self.__array__()[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.interceptor.first_lane(self.ball).astype(dtype or self.value.dtype)


class StandIn(NDArrayOperatorsMixin):
    """In place of one NumPy array for each lane. All it can do is become a tensor again."""

    def __init__(self, tensor: Bounded) -> None:
        self.tensor = tensor
        self.shape = tensor.value.shape
        self.dtype = tensor.value.dtype

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        x = self.tensor
        copy = Bounded(x.value, x.dtype, x.ball, x.interceptor)
        return copy if dtype is None else tf.cast(copy, dtype)

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NeedsNumbers

    __getattr__ = __getitem__ = __len__ = __array__ = __array_ufunc__ = _refuse
    __bool__ = __int__ = __float__ = __complex__ = __index__ = _refuse


@lru_cache(maxsize=8192)
def _layout(
    primitive: Primitive,
    operands: tuple[tuple[tuple[int, ...], DType], ...],
    params: tuple[tuple[str, Any], ...],
) -> Tensor:
    """A tensor like the op's result. The reference's kernel decides, and raises what it would."""
    samples = [tf.ones(shape, dtype) for shape, dtype in operands]
    return _PLAIN.evaluate(primitive, samples, dict(params))


@lru_cache(maxsize=1024)
def _constant(data: bytes, shape: tuple[int, ...], dtype: DType) -> Ball:
    """The same few numbers recur in every program's derivatives. No rule changes an operand."""
    value = widened(np.frombuffer(data, dtype.as_numpy_dtype))
    return exact(value.reshape((*shape, 1)), FORMATS[dtype])


class BoundInterceptor(Interceptor):
    def __init__(self, lanes: int, derivatives: Table, *, compiled: bool, stands_in: bool) -> None:
        self.is_compiled, self.stands_in = compiled, stands_in
        self.parted = np.zeros(lanes, bool)
        self.in_doubt = np.zeros(lanes, bool)
        self.is_unbounded = False
        """Whether an op ran that has no rule, after which nothing can be judged."""
        self.forward_ops = 0
        self.is_nested = False
        """Whether a derivative was itself recorded: at higher orders, and in forward mode."""
        self.slices_travelled = False
        """Whether a sparse cotangent met an op, where no rule says if it stays sparse."""
        self._rules = COMPILED_RULES if compiled else RULES
        self._derivatives = derivatives
        self._depth = 0
        self._made: list[tuple[Ball, DType]] = []
        self._steep: list[Ball] = []

    def carry(self, arrays: list[Array]) -> StandIn:
        """One input of the script, given its value in each lane."""
        dtype = tf.as_dtype(arrays[0].dtype)
        if dtype not in FORMATS:
            raise NeedsNumbers
        ball = exact(lanes_of(arrays), FORMATS[dtype])
        self._made.append((ball, dtype))
        return StandIn(Bounded(arrays[0], dtype, ball, self))

    def ball_of(self, x: Tensor) -> Ball:
        if isinstance(x, Bounded):
            return x.ball
        ball = _constant(x.value.tobytes(), x.value.shape, x.dtype)
        self._made.append((ball, x.dtype))
        return ball

    def first_lane(self, ball: Ball) -> Array:
        entries = tuple(range(ball.value.ndim - 1))
        first = ball.value[..., :1]
        self.in_doubt |= ~self.parted & (ball.radius != 0).any(entries)
        differs = np.broadcast_to((ball.value != first).any(entries), self.parted.shape)
        self.parted[1:] |= differs[1:]  # NaN differs from itself, yet the first lane never parts.
        return first[..., 0]

    def evaluate(self, primitive: Primitive, inputs: Sequence[Tensor], params: Params) -> Tensor:
        name = primitive.name
        if not self._depth and name != "read_variable":
            self.forward_ops += 1
        if name in _INDEXED:
            inputs = [*inputs[:-1], Tensor(np.asarray(inputs[-1]))]
        is_exact = Bounded not in map(type, inputs)
        if name == "full_like" or (is_exact and name in MOVES):
            return super().evaluate(primitive, inputs, params)
        if name in _NOT_CACHED:
            like = super().evaluate(primitive, inputs, params)
        elif name in self._rules:
            operands = tuple([(x.value.shape, x.dtype) for x in inputs])
            like = _layout(primitive, operands, tuple(params.items()))
        else:
            return self._without_rule(primitive, inputs, params)

        number = FORMATS.get(like.dtype)
        if (
            number is None
            or inputs[0].dtype not in FORMATS
            or ((like.dtype.is_complex or inputs[0].dtype.is_complex) and name not in FOR_COMPLEX)
            or (not number.eps and (is_exact or name in _FLOATS_ONLY))
        ):
            return self._without_rule(primitive, inputs, params)
        balls = [self.ball_of(x) for x in inputs]
        try:
            ball = self._rules[name](number, *balls, **params)
        except Exception as error:
            raise RuleFailed(name) from error
        if name in _STEEP:
            self._steep.append(balls[0])
        self._made.append((ball, like.dtype))
        return Bounded(like.value, like.dtype, ball, self)

    def _without_rule(
        self, primitive: Primitive, inputs: Sequence[Tensor], params: Params
    ) -> Tensor:
        """The reference's own result, for the first lane. Only a discrete one is exact."""
        output = super().evaluate(primitive, [Tensor(np.asarray(x)) for x in inputs], params)
        self.is_unbounded |= output.dtype.is_differentiable
        return output

    def pull_back(
        self, primitive: Primitive, index: int, g: Gradient, saved: Sequence[Tensor], params: Params
    ) -> Gradient:
        self.is_nested |= bool(thread.recorders)
        if isinstance(g, IndexedSlices) and primitive.name != "read_variable":
            self.slices_travelled = True
        # The dialects' formulas are for real numbers, and conjugate nothing.
        is_real = not any(x.dtype.is_complex for x in saved)
        own = self._derivatives.get(primitive.name) if is_real else None
        self._depth += 1
        try:
            if own:
                return own[index](g, *saved, **params)
            return super().pull_back(primitive, index, g, saved, params)
        finally:
            self._depth -= 1

    def backward(self, *arguments: Any) -> list[Gradient]:
        self._depth += 1
        try:
            return super().backward(*arguments)
        finally:
            self._depth -= 1

    def strained(self) -> Array:
        """For each lane, whether some value is so extreme that its fourth power is out of range.

        That is as far as a third derivative, or a compiler's regrouping, takes one.
        """
        strained = np.zeros(len(self.parted), bool)
        for (value, radius), dtype in self._made:
            if dtype.is_differentiable:
                size, limit = np.abs(value), FORMATS[dtype].max ** 0.25
                extreme = ~(size + radius < limit) | ((size > radius) & (size < 1 / limit))
                strained |= extreme.any(tuple(range(value.ndim - 1)))
        return strained

    def on_edge(self) -> Array:
        """For each lane, whether a root or power had a base at or below 0.

        A subject that feeds zeros where the reference has nothing gets NaN from the slope there.
        """
        on_edge = np.zeros(len(self.parted), bool)
        for value, radius in self._steep:
            on_edge |= (value <= radius).any(tuple(range(value.ndim - 1)))
        return on_edge
