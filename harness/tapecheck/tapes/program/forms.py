"""The ops of tape programs, each in several spellings and with its arguments filled in."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np

import reftape
from tapecheck.core.arrays import Array, numpy_dtype

Shape = tuple[int, ...]
Domain = Callable[[Array], bool]

# The domains keep clear of poles by more than the jitter of the inputs usually moves a value.
_MARGIN = 0.1


def _positive(x: Array) -> bool:
    return bool(np.all(x > _MARGIN))


def _nonzero(x: Array) -> bool:
    return bool(np.all(np.abs(x) > _MARGIN))


def _small(x: Array) -> bool:
    return bool(np.all(np.abs(x) <= 3))


CUSTOM_OPS = ("custom_gradient", "grad_pass_through", "recompute_grad")

# The ops on floats for whose complex form the error bound has a rule.
_COMPLEX_TOO = {
    *("multiply", "add", "subtract", "divide", "negative", "square", "exp"),
    *("stop_gradient", "zeros_like", "identity", "convert_to_tensor"),
    *("reduce_sum", "reduce_mean", "cumsum", "matmul", "transpose", "reshape"),
    *("concat", "stack", "unstack", "gather", "strided_slice"),
}
COMPLEX_OPS = ("math.conj", "math.real", "math.imag", "complex")

_OPERATORS = {
    r"\} \+ ": "add",
    r"\} - ": "sub",
    r"\} \* ": "mul",
    r"\} / ": "truediv",
    r"\} \*\* ": "pow",
    r"\} @ ": "matmul",
    r"\} > ": "gt",
    r"\} <= ": "le",
    r"^-": "neg",
    r"^abs": "abs",
    r"\}\[": "getitem",
}


@dataclass(frozen=True, eq=False)
class Form:
    """`tf` and `jax` are templates over the operands."""

    op: str
    tf: str
    jax: str
    domains: tuple[Domain | None, ...] = ()
    kinds: str = "f"
    """The dtypes that it takes: f for floats, c for complex, i for integers, b for bool."""
    numbers: tuple[int, ...] = ()
    """The operands that may be a Python number."""
    takes: tuple[Literal["tensor", "variable", "trainable"], ...] = ()
    """What the first operands must be. The others may be tensors or variables."""
    tf_definition: str = ""
    jax_definition: str = ""
    eager_only: bool = False
    also_needs: tuple[str, ...] = ()

    @cached_property
    def arity(self) -> int:
        return len(set(re.findall(r"\{\d\}", self.tf)))

    @cached_property
    def operators(self) -> tuple[str, ...]:
        return tuple(name for pattern, name in _OPERATORS.items() if re.search(pattern, self.tf))

    @cached_property
    def needs(self) -> frozenset[str]:
        """What a subject in TensorFlow's dialect must have."""
        paths = re.findall(r"tf\.([\w.]+)", self.tf + " " + self.tf_definition)
        return frozenset(
            {
                *paths,
                *(f"{paths[0]}({keyword})" for keyword in re.findall(r"(\w+)=", self.tf)),
                *(f"Tensor.__{name}__" for name in self.operators),
                *(f"dtype:{path}" for path in paths if path in DTYPES),
                *self.also_needs,
            }
        )

    @property
    def is_custom(self) -> bool:
        return self.op in CUSTOM_OPS

    @property
    def is_plain(self) -> bool:
        """Whether it is one op with a new output, which control flow can hold in any mode."""
        return not (self.takes or self.eager_only or self.op in ("cast", "convert_to_tensor"))

    @property
    def is_sparse(self) -> bool:
        """Whether its gradient may be an `IndexedSlices`."""
        return self.op == "gather"

    def takes_dtype(self, dtype: str) -> bool:
        return DTYPES[dtype] in self.kinds + "c" * (self.op in _COMPLEX_TOO)

    def admits(self, position: int, value: Array) -> bool:
        domain = self.domains[position] if position < len(self.domains) else None
        return domain is None or domain(value)


# Each dtype that a leaf can have, with its letter in `Form.kinds`.
DTYPES = {
    **dict.fromkeys(["float32", "float64", "float16", "bfloat16"], "f"),
    **dict.fromkeys(["complex64", "complex128"], "c"),
    **dict.fromkeys(["int32", "int64"], "i"),
    "bool": "b",
}


def _unary(op: str, *domains: Domain, jax: str = "", kinds: str = "f") -> Form:
    """By default JAX has it in `jax.nn` or `jnp`, as TensorFlow has it in `tf.nn` or not."""
    jax = jax or (f"jax.{op}" if op.startswith("nn.") else f"jnp.{op.removeprefix('math.')}")
    return Form(op, f"tf.{op}({{0}})", f"{jax}({{0}})", domains, kinds)


def _arithmetic(op: str, symbol: str, *domains: Domain | None, kinds: str = "f") -> list[Form]:
    infix = f"{{0}} {symbol} {{1}}"
    return [
        Form(op, infix, infix, domains, kinds, numbers=(0, 1)),
        Form(op, f"tf.{op}({{0}}, {{1}})", f"jnp.{op}({{0}}, {{1}})", domains, kinds),
    ]


def _reductions(op: str, jax: str) -> list[Form]:
    return [
        Form(op, f"tf.{op}({{0}}{arguments})", f"{jax}({{0}}{arguments})")
        for arguments in ("", ", axis=0", ", axis=-1", ", axis=-1, keepdims=True")
    ]


def _custom(name: str, parameters: str, value: str, backward: str, forward: str) -> Form:
    """A function whose stated derivative is not its own. JAX is told it in forward mode.

    A cotangent may be sparse, and then has no operators of its own.
    """
    operands = ", ".join(f"{{{i}}}" for i in range(len(parameters.split(","))))
    head = f"def {name}({parameters}):\n    return {value}"
    return Form(
        "custom_gradient",
        f"{name}({operands})",
        f"{name}({operands})",
        takes=("tensor", "tensor"),
        tf_definition=f"@tf.custom_gradient\n{head}, lambda dy: {backward}",
        jax_definition=f"@jax.custom_jvp\n{head}\n{name}.defjvps({forward})",
        also_needs=("Tensor.__mul__",),
    )


_CUSTOM = [
    _custom("steep", "x", "x * x", "tf.multiply(dy, 7.0)", "lambda t, y, x: t * 7.0"),
    _custom("curved", "x", "x * 2.0", "x * x * dy", "lambda t, y, x: t * x * x"),
    _custom(
        "one_sided", "x, w", "x * w", "(3.0 * w * dy, None)", "lambda t, y, x, w: t * w * 3.0, None"
    ),
    _custom(
        "uneven",
        "x, w",
        "x * w",
        "(tf.multiply(dy, 2.0), 5.0 * x * dy)",
        "lambda t, y, x, w: t * 2.0, lambda t, y, x, w: t * x * 5.0",
    ),
    Form(
        "custom_gradient",
        "forked({0})[1]",
        "forked({0})",
        takes=("tensor",),
        tf_definition="@tf.custom_gradient\ndef forked(x):\n"
        "    return (x * 2.0, x * x), "
        "lambda first, second: tf.multiply(first, 3.0) + tf.multiply(second, 5.0)",
        jax_definition="@jax.custom_jvp\ndef forked(x):\n    return x * x\n"
        "forked.defjvps(lambda t, y, x: t * 5.0)",
        also_needs=("Tensor.__mul__", "Tensor.__add__"),
    ),
    Form(
        "custom_gradient",
        "weighted({1})({0})",
        "weighted({0}, {1})",
        takes=("tensor", "trainable"),
        tf_definition="def weighted(v):\n    return tf.custom_gradient("
        "lambda x: (x * v, lambda dy, variables: "
        "(tf.multiply(dy, 3.0), [tf.multiply(dy, 5.0)])))",
        jax_definition="@jax.custom_jvp\ndef weighted(x, v):\n    return x * v\n"
        "weighted.defjvps(lambda t, y, x, v: t * 3.0, lambda t, y, x, v: t * 5.0)",
        also_needs=("Tensor.__mul__",),
    ),
    Form(
        "grad_pass_through",
        "tf.grad_pass_through(tf.square)({0})",
        "passed({0})",
        takes=("tensor",),
        jax_definition="@jax.custom_jvp\ndef passed(x):\n    return x * x\n"
        "passed.defjvps(lambda t, y, x: t)",
    ),
    Form(
        "recompute_grad",
        "tf.recompute_grad(lambda x, w: tf.sin(x) * w)({0}, {1})",
        "jax.checkpoint(lambda x, w: jnp.sin(x) * w)({0}, {1})",
        takes=("tensor", "tensor"),
        also_needs=("Tensor.__mul__",),
    ),
]

# The simplest come first: a shrunk program uses the earliest that still shows its failure.
_ROWS = [
    *_arithmetic("multiply", "*", kinds="fi"),
    *_arithmetic("add", "+", kinds="fi"),
    *_arithmetic("subtract", "-"),
    *_arithmetic("divide", "/", None, _nonzero),
    Form("negative", "-{0}", "-{0}"),
    *map(_unary, ["negative", "square", "sin", "cos", "tanh"]),
    _unary("exp", _small),
    _unary("sqrt", _positive),
    _unary("math.log", _positive),
    _unary("abs"),
    Form("abs", "abs({0})", "abs({0})"),
    *map(_unary, ["sign", "floor", "nn.relu", "nn.sigmoid"]),
    Form("nn.sigmoid", "tf.sigmoid({0})", "jax.lax.logistic({0})"),
    *map(_unary, ["nn.softplus", "nn.softmax"]),
    _unary("stop_gradient", jax="jax.lax.stop_gradient"),
    _unary("zeros_like"),
    _unary("identity", jax="jnp.copy", kinds="fi"),
    _unary("convert_to_tensor", jax="jnp.asarray"),
    Form(
        "identity",
        "{0}.read_value()",
        "{0}",
        takes=("variable",),
        also_needs=("Variable.read_value",),
    ),
    Form(
        "stop_gradient",
        "tf.constant({0}.numpy())",
        "jax.lax.stop_gradient({0})",
        eager_only=True,
        also_needs=("Tensor.numpy",),
    ),
    Form("pow", "{0} ** 2", "{0} ** 2", (_nonzero,)),
    Form("pow", "{0} ** 3", "{0} ** 3", (_nonzero,)),
    Form("pow", "{0} ** {1}", "{0} ** {1}", (_positive, _small), numbers=(0, 1)),
    Form("pow", "tf.pow({0}, {1})", "jnp.power({0}, {1})", (_positive, _small), numbers=(1,)),
    Form("maximum", "tf.maximum({0}, {1})", "jnp.maximum({0}, {1})", numbers=(1,)),
    Form("minimum", "tf.minimum({0}, {1})", "jnp.minimum({0}, {1})", numbers=(1,)),
    Form("where", "tf.where({0} > 0.5, {0}, {1})", "jnp.where({0} > 0.5, {0}, {1})"),
    Form("where", "tf.where({0} <= {1}, {1}, {0})", "jnp.where({0} <= {1}, {1}, {0})"),
    *(
        Form("cast", f"tf.cast({{0}}, tf.{dtype})", f"{{0}}.astype(jnp.{dtype})", kinds="fib")
        for dtype in ("float32", "float64", "int32")
    ),
    *_reductions("reduce_sum", "jnp.sum"),
    *_reductions("reduce_mean", "jnp.mean"),
    *_reductions("reduce_max", "jnp.max"),
    *_reductions("math.reduce_min", "jnp.min"),
    Form("cumsum", "tf.cumsum({0})", "jnp.cumsum({0}, axis=0)"),
    Form(
        "cumsum",
        "tf.cumsum({0}, axis=-1, reverse=True)",
        "jax.lax.cumsum({0}, axis={0}.ndim - 1, reverse=True)",
    ),
    Form(
        "cumsum",
        "tf.cumsum({0}, exclusive=True, reverse=True)",
        "jax.lax.cumsum(jnp.concatenate([{0}[1:], jnp.zeros_like({0}[:1])]), reverse=True)",
    ),
    Form("matmul", "{0} @ {1}", "{0} @ {1}"),
    Form("matmul", "tf.matmul({0}, {1})", "jnp.matmul({0}, {1})"),
    Form("matmul", "tf.matmul({0}, {1}, transpose_a=True)", "{0}.mT @ {1}"),
    Form("matmul", "tf.matmul({0}, {1}, transpose_b=True)", "{0} @ {1}.mT"),
    _unary("transpose"),
    Form("transpose", "tf.transpose({0}, [1, 2, 0])", "jnp.transpose({0}, [1, 2, 0])"),
    *(
        Form("reshape", f"tf.reshape({{0}}, {shape})", f"jnp.reshape({{0}}, {shape})")
        for shape in ([-1], [2, -1], [-1, 1])
    ),
    *(
        Form(op, f"tf.{op}([{{0}}, {{1}}], {axis})", f"{jax}([{{0}}, {{1}}], {axis})")
        for op, jax in (("concat", "jnp.concatenate"), ("stack", "jnp.stack"))
        for axis in (0, -1)
    ),
    Form("unstack", "tf.unstack({0})[1]", "jnp.unstack({0})[1]"),
    Form("gather", "tf.gather({0}, [1, 1])", "{0}[np.array([1, 1])]"),
    Form("gather", "tf.gather({0}, [1, 0, 1])", "{0}[np.array([1, 0, 1])]"),
    Form("gather", "tf.gather({0}, [1, 1], axis=1)", "{0}[:, np.array([1, 1])]"),
    *(
        Form("strided_slice", f"{{0}}[{index}]", f"{{0}}[{index}]")
        for index in ("0", "-1", "1:", "::-1", ":, 1")
    ),
    *_CUSTOM,
    *(_unary(f"math.{part}", kinds="c") for part in ("conj", "real", "imag")),
    Form("complex", "tf.complex({0}, {1})", "jax.lax.complex(*jnp.broadcast_arrays({0}, {1}))"),
]

FORMS: dict[str, Form] = {form.tf: form for form in _ROWS}


NAMED = """\
def named(fields):
    from collections import namedtuple
    return namedtuple("Named", fields)(**fields)\
"""


@cache
def definitions() -> dict[str, Any]:
    """A namespace in which every form runs on the reference. Copy it before adding to it."""
    names: dict[str, Any] = {"tf": reftape, "np": np}
    for definition in (NAMED, *(form.tf_definition for form in _ROWS)):
        exec(definition, names)
    return names


@cache
def result_type(form: Form, dtype: str, shapes: tuple[Shape, ...]) -> tuple[str, Shape] | None:
    """The dtype and shape of a form's value, or None if it does not take such operands.

    The reference is asked, so that there are no shape rules here.
    """
    if not form.takes_dtype(dtype):
        return None
    if form.takes:
        # A custom gradient is not summed back over broadcast axes.
        return (dtype, shapes[0]) if len(set(shapes)) == 1 else None
    operands = [reftape.constant(np.ones(shape, numpy_dtype(dtype))) for shape in shapes]
    text = form.tf.format(*(f"operands[{i}]" for i in range(len(shapes))))
    try:
        with np.errstate(all="ignore"):
            value = eval(text, {"tf": reftape, "operands": operands}).value
    except (reftape.errors.OpError, ValueError, IndexError, TypeError):
        return None
    return (value.dtype.name, value.shape) if np.all(np.isfinite(value)) else None
