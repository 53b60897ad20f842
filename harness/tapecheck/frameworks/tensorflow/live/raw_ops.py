"""One of TensorFlow's ops, run again through `tf.raw_ops`."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from tapecheck.core.arrays import Array
from tapecheck.frameworks.tensorflow.live.hooks import definition_of, private
from tapecheck.frameworks.tensorflow.live.variables import array_of
from tapecheck.live.step import COMPILER, Floats, Linearity, Operation, Role, Slot
from tapecheck.numeric.floats import Results

_SMALL = 2**12

WIDER: dict[Floats, dict[Any, Any]] = {
    "float32": {tf.float16: tf.float32, tf.bfloat16: tf.float32},
    "float64": {
        **dict.fromkeys([tf.float16, tf.bfloat16, tf.float32], tf.float64),
        tf.complex64: tf.complex128,
    },
}

_SETTING = re.compile("shape|size|axi|dim|perm|begin|end|stride|pad|multiples|reduction|crop|num_")

_ESTIMATORS = re.compile("FakeQuantWith|QuantizeAndDequantize|RandomGamma(V.)?$|Parameterized")

_PRODUCTS = re.compile(
    "(Batch)?MatMul(V.)?|Einsum|Mul|(Conv[23]D|DepthwiseConv2dNative)(Backprop(Input|Filter).*)?"
)
_SUMS = re.compile(
    "Add(V2|N)?|BiasAdd(Grad)?|Sub|Neg|Sum|Mean|AvgPool(3D)?|Pad|ConcatV2|Pack|Tile|BroadcastTo"
    "|Reshape|Squeeze|ExpandDims|Transpose|(Strided)?Slice|Identity"
)

# Some of their inputs repeat the others, and the gradient counts each dependence only once.
_REDUNDANT = ("FusedBatchNormGrad",)


@dataclass(eq=False, kw_only=True)
class RawOp(Operation):
    attrs: Mapping[str, Any]

    def run(self, moved: Mapping[Slot, Array], floats: Floats) -> Sequence[Any]:
        return self._call(self._tensors(moved, floats), floats)

    def pull(
        self,
        cotangents: Results,
        wanted: Collection[Slot],
        moved: Mapping[Slot, Array] | None = None,
        floats: Floats | None = None,
    ) -> Mapping[Slot, Array]:
        if not (moved or floats):
            return self._as_recorded(cotangents, wanted)
        tensors = self._tensors(moved or {}, floats)
        sources = {x: t for x, t in zip(self.inputs, tensors, strict=True) if x in wanted}
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(list(sources.values()))
            outputs = self._call(tensors, floats)
        pairs = [(y, g) for y, g in zip(outputs, cotangents, strict=True) if g is not None]
        seeds = [tensor_of(g, y.dtype) for y, g in pairs]
        gradients = tape.gradient([y for y, _ in pairs], list(sources.values()), seeds)
        return {x: array_of(g) for x, g in zip(sources, gradients, strict=True) if g is not None}

    def spelled(self, names: Sequence[str]) -> str:
        if self.role == "opaque":
            raise NotImplementedError
        arguments = {
            name: f"[{', '.join(text)}]" if isinstance(text, list) else text
            for name, text in self._by_name(names).items()
        }
        for name, dtype in _fixed_floats(self.name).items():
            arguments[name] = f"tf.cast({arguments[name]}, tf.{dtype.name})"
        words = [f"{name}={text}" for name, text in arguments.items()]
        types = _type_attrs(self.name)
        for name, value in self._attributes(None).items():
            text = f"wide(tf.{tf.as_dtype(value).name})" if name in types else _spelled(value)
            words.append(f"{name}={text}")
        return f"tf.nest.flatten(tf.raw_ops.{self.name}({', '.join(words)}))"

    @property
    def settings(self) -> Collection[Slot]:
        named = self._by_name(self.inputs).items()
        found = (tf.nest.flatten(slots) for name, slots in named if _SETTING.search(name))
        return [slot for slots in found for slot in slots if slot.dtype is None]

    @property
    def linear(self) -> Linearity | None:
        if _SUMS.fullmatch(self.name):
            return "in all at once"
        return "in each" if _PRODUCTS.fullmatch(self.name) else None

    def _as_recorded(self, cotangents: Results, wanted: Collection[Slot]) -> Mapping[Slot, Array]:
        """As a tape does it, from the outputs that the op had: a sampler would draw others."""
        inputs, outputs = ([slot.value for slot in x] for x in (self.inputs, self.outputs))
        skipped = [k for k, slot in enumerate(self.inputs) if slot not in wanted]
        attrs = tuple(x for pair in self.attrs.items() for x in pair)
        rule, seeds = (
            private("eager.backprop", "_gradient_function"),
            seeds_for(self.outputs, cotangents),
        )
        gradients = as_asked(
            lambda: rule(self.name, attrs, len(inputs), inputs, outputs, seeds, skipped, "")
        )
        gradients = gradients if isinstance(gradients, list | tuple) else [gradients]
        return summed(zip(self.inputs, gradients, strict=False), wanted)

    def _tensors(self, moved: Mapping[Slot, Array], floats: Floats | None) -> list[Any]:
        wider = WIDER[floats] if floats else {}
        tensors = {}
        for slot in dict.fromkeys(self.inputs):
            dtype = wider.get(slot.value.dtype, slot.value.dtype)
            tensors[slot] = tensor_of(moved.get(slot, slot.value), dtype)
        return [tensors[slot] for slot in self.inputs]

    def _call(self, tensors: Sequence[Any], floats: Floats | None) -> list[Any]:
        arguments = self._by_name(tensors)
        for name, dtype in _fixed_floats(self.name).items():
            arguments[name] = tensor_of(arguments[name], dtype)
        outputs = _function(self.name)(**arguments, **self._attributes(floats))
        return list(tf.nest.flatten(outputs))

    def _by_name(self, items: Sequence[Any]) -> dict[str, Any]:
        rest, named = list(items), {}
        for arg in definition_of(self.name).input_arg:
            name = _parameter(self.name, arg.name)
            if arg.number_attr or arg.type_list_attr:
                size = self.attrs[arg.number_attr or arg.type_list_attr]
                count = size if arg.number_attr else len(size)
                named[name], rest = rest[:count], rest[count:]
            else:
                named[name] = rest.pop(0)
        return named

    def _attributes(self, floats: Floats | None) -> dict[str, Any]:
        accepted, types = _parameters(self.name), _type_attrs(self.name)
        settings = {}
        for name, value in self.attrs.items():
            if value is not None and _parameter(self.name, name) in accepted:
                if name in types and floats:
                    value = WIDER[floats].get(tf.as_dtype(value), value)
                settings[_parameter(self.name, name)] = value
        return settings


@dataclass(eq=False, kw_only=True)
class Reread(Operation):
    """A variable that the step has written. The tape gives its gradient to the one variable."""

    def run(self, moved: Mapping[Slot, Array], floats: Floats) -> Sequence[Any]:
        (old,), (new,) = self.inputs, self.outputs
        change = moved[old] - old.array.astype(floats) if moved else 0.0
        return [new.array.astype(floats) + change]

    def pull(
        self,
        cotangents: Results,
        wanted: Collection[Slot],
        moved: Mapping[Slot, Array] | None = None,
        floats: Floats | None = None,
    ) -> Mapping[Slot, Array]:
        return {slot: g for slot, g in zip(self.inputs, cotangents, strict=True) if g is not None}


def role_of(op: str, inputs: Sequence[Slot], outputs: Sequence[Slot]) -> Role:
    if op == "StopGradient":
        return "stop"
    if _ESTIMATORS.search(op):
        return "estimator"
    definition = definition_of(op)
    if definition is None or not hasattr(tf.raw_ops, op) or op.startswith(_REDUNDANT):
        return "opaque"
    if is_draw(op):
        return "draw"
    holds_lists = any(slot.carries and slot.dtype is None for slot in (*inputs, *outputs))
    return (
        "opaque" if holds_lists or (definition.is_stateful and op != "CheckNumerics") else "plain"
    )


@cache
def is_draw(op: str) -> bool:
    kinds = ("RandomUniform", "RandomNormal", "RandomStandardNormal", "TruncatedNormal")
    is_parameterised = "Parameterized" in op
    return not is_parameterised and any(kind in op for kind in (*kinds, "Multinomial"))


def slot_of(tensor: Any) -> Slot:
    dtype = tensor.dtype
    is_float = dtype.is_floating or dtype.is_complex
    carries = is_float or dtype in (tf.variant, tf.resource)
    return Slot(tensor, np.dtype(dtype.as_numpy_dtype) if is_float else None, carries)


def tensor_of(value: Any, dtype: Any) -> Any:
    if type(value) is np.ndarray and value.size > _SMALL:  # `constant` would copy it once more.
        value = private("framework.ops", "EagerTensor")(value, "", None)
    tensor = value if isinstance(value, tf.Tensor) else tf.constant(value)
    return tensor if tensor.dtype == dtype else tf.cast(tensor, dtype)


def as_asked(backward: Callable[[], Any]) -> Any:
    if not (mode := COMPILER.get()):
        return backward()
    compiled = tf.function(backward, autograph=False, jit_compile=mode == "xla")
    return compiled.get_concrete_function()()


def seeds_for(outputs: Sequence[Slot], cotangents: Results) -> list[Any]:
    pairs = zip(outputs, cotangents, strict=True)
    return [tf.zeros_like(y.value) if g is None else tensor_of(g, y.value.dtype) for y, g in pairs]


def summed(pairs: Iterable[tuple[Slot, Any]], wanted: Collection[Slot]) -> dict[Slot, Array]:
    """An op may take one tensor twice."""
    sums: dict[Slot, Array] = {}
    for slot, gradient in pairs:
        if slot in wanted and gradient is not None:
            array = array_of(gradient)
            sums[slot] = np.asarray(sums[slot] + array) if slot in sums else array
    return sums


def _spelled(value: Any) -> str:
    if isinstance(value, list | tuple | np.ndarray | tf.TensorShape):
        return f"[{', '.join(map(_spelled, value))}]"
    return repr(np.asarray(value).item())


@cache
def _parameter(op: str, name: str) -> str:
    """What Python calls this input or attribute. It renames a few, and keeps their order."""
    accepted, definition = _parameters(op), definition_of(op)
    inputs = definition.input_arg
    inferred = {x for arg in inputs for x in (arg.type_attr, arg.number_attr, arg.type_list_attr)}
    own = [x.name for x in (*inputs, *definition.attr) if x.name not in inferred]
    old, new = ([x for x in xs if x not in ys] for xs, ys in [(own, accepted), (accepted, own)])
    return str(dict(zip(old, new, strict=False)).get(name, name))


def _function(op: str) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(tf.raw_ops, op)
    return function


@cache
def _parameters(op: str) -> Sequence[str]:
    return list(inspect.signature(_function(op)).parameters)


@cache
def _fixed_floats(op: str) -> dict[str, Any]:
    """The inputs that take one float dtype, whatever the others have."""
    fixed = (arg for arg in definition_of(op).input_arg if arg.type and not arg.number_attr)
    dtypes = {_parameter(op, arg.name): tf.as_dtype(arg.type) for arg in fixed}
    return {name: dtype for name, dtype in dtypes.items() if dtype.is_floating}


@cache
def _type_attrs(op: str) -> frozenset[str]:
    return frozenset(attr.name for attr in definition_of(op).attr if attr.type == "type")
