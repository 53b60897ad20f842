"""A dense layer whose weights are ordinary variables."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import reftape.nn as nn
from reftape.door import convert_to_tensor
from reftape.dtypes import as_dtype
from reftape.linalg import matmul
from reftape.ops.casts import cast
from reftape.ops.creation import zeros
from reftape.random import uniform
from reftape.tensor import Tensor, TensorLike
from reftape.variables import Variable

Activation = Callable[[Tensor], Tensor]

_ACTIVATIONS: dict[str, Activation | None] = {
    "linear": None,
    **{name: getattr(nn, name) for name in nn.__all__ if name != "top_k"},
}


class Dense:
    """`activation(inputs @ kernel + bias)`. The first call makes the weights, or `build` does."""

    def __init__(
        self,
        units: int,
        activation: str | Activation | None = None,
        use_bias: bool = True,
        *,
        dtype: Any = "float32",
        name: str | None = None,
    ) -> None:
        if isinstance(activation, str):
            if activation not in _ACTIVATIONS:
                raise ValueError(f"There is no activation named {activation!r}.")
            activation = _ACTIVATIONS[activation]
        self.units = units
        self.activation: Any = activation
        self.use_bias = use_bias
        self.dtype = as_dtype(dtype)
        self.name = name or "dense"
        self.trainable = True
        self.weights: list[Variable] = []

    @property
    def built(self) -> bool:
        return bool(self.weights)

    @property
    def kernel(self) -> Variable:
        if not self.built:
            raise AttributeError("The layer has no kernel until it is built.")
        return self.weights[0]

    @property
    def bias(self) -> Variable | None:
        return self.weights[1] if len(self.weights) > 1 else None

    @property
    def variables(self) -> list[Variable]:
        return list(self.weights)

    @property
    def trainable_variables(self) -> list[Variable]:
        return self.variables if self.trainable else []

    trainable_weights = trainable_variables

    def build(self, input_shape: Sequence[Any]) -> None:
        shape = (input_shape[-1], self.units)
        limit = math.sqrt(6 / sum(shape))  # Glorot's uniform initialiser.
        self.weights = [Variable(uniform(shape, -limit, limit, self.dtype), name="kernel")]
        if self.use_bias:
            self.weights.append(Variable(zeros([self.units], self.dtype), name="bias"))

    def get_weights(self) -> list[Any]:
        return [weight.numpy() for weight in self.weights]

    def set_weights(self, weights: Sequence[TensorLike]) -> None:
        if len(weights) != len(self.weights):
            raise ValueError(f"The layer has {len(self.weights)} weights, not {len(weights)}.")
        for variable, value in zip(self.weights, weights, strict=True):
            variable.assign(cast(convert_to_tensor(value, dtype_hint=self.dtype), self.dtype))

    def __call__(self, inputs: TensorLike) -> Tensor:
        x = cast(convert_to_tensor(inputs, dtype_hint=self.dtype), self.dtype)
        if not self.built:
            self.build(x.shape)
        y = matmul(x, self.kernel)
        if self.bias is not None:
            y = y + self.bias
        return y if self.activation is None else convert_to_tensor(self.activation(y))
