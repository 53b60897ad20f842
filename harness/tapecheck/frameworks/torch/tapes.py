"""Tape programs in PyTorch's words, by the transformations of `torch.func`."""

import re
from collections.abc import Mapping
from functools import cache
from typing import ClassVar

import reftape as tf
from tapecheck.frameworks.torch.probes import ROOTS, TENSOR
from tapecheck.judge.bound.derivatives import USUAL, broadcasting, in_exponent, product
from tapecheck.judge.bound.derivatives import if_larger as _larger
from tapecheck.tapes.functional import FunctionalTapes
from tapecheck.tapes.program.forms import Form
from tapecheck.tapes.program.printer import Inexpressible

# From JAX's spelling of a form to ours, in this order.
_TRANSLATION = {
    r"jax\.lax\.stop_gradient": "torch.detach",
    r"jax\.lax\.logistic|jax\.nn\.sigmoid": "torch.sigmoid",
    r"jax\.nn\.softmax\((.*)\)": r"torch.softmax(\1, -1)",
    r"jax\.nn\.softplus\((.*)\)": r"F.softplus(\1, threshold=40)",
    r"jax\.nn\.": "F.",
    r"jax\.lax\.complex": "torch.complex",
    r"jax\.lax\.cumsum\(\{0\}, axis.*": "torch.cumsum({0}.flip(-1), -1).flip(-1)",
    r"jax\.lax\.cumsum\((.*), reverse=True\)": r"torch.cumsum(\1.flip(0), 0).flip(0)",
    r"jnp\.(max|min)imum\(\{0\}, \{1\}": r"torch.\1imum({0}, torch.as_tensor({1}, dtype={0}.dtype)",
    r"jnp\.(max|min)\(": r"torch.a\1(",
    r"jnp\.transpose\(\{0\}\)": "{0}.permute(tuple(range({0}.ndim))[::-1])",
    r"jnp\.asarray\((.*)\)": r"\1",
    r"\{0\}\[::-1\]": "{0}.flip(0)",
    r"np\.array\((.*)\)": r"\1",
    r"\.astype": ".to",
    r"jnp\.transpose": "torch.permute",
    r"jnp\.copy": "torch.clone",
    r"jnp\.power": "torch.pow",
    r"jnp\.unstack": "torch.unbind",
    r"broadcast_arrays": "broadcast_tensors",
    r"jnp\.": "torch.",
}
_FUNCTION = """\
class {title}(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward({operands}):
        return {value}

    @staticmethod
    def setup_context(ctx, operands, y):
        ctx.save_for_backward(*operands)
        ctx.save_for_forward(*operands)

    @staticmethod
    def backward(ctx, t):
        {operands}, = ctx.saved_tensors
        return {pulled}

    @staticmethod
    def jvp(ctx, *tangents):
        {operands}, = ctx.saved_tensors
        return {pushed}


{name} = {title}.apply"""


class TorchTapes(FunctionalTapes):
    title, roots, prelude = "PyTorch", ROOTS, TENSOR.rstrip()
    compilers: ClassVar = {"compile": "@torch.compile(fullgraph=True)"}
    words: ClassVar[Mapping[str, str]] = {
        "convert": "tensor({})",
        "zeros": "torch.zeros({}, dtype=torch.{})",
        **{name: f"torch.{name}" for name in ("sum", "real", "moveaxis")},
        **{name: f"torch.func.{name}" for name in ("grad", "vjp", "jacrev", "jvp")},
    }
    derivatives: ClassVar = {
        **USUAL,
        "relu": [lambda g, y: tf.where(y > 0, g, 0)],  # KINK-10
        "maximum": broadcasting(_larger, lambda g, x, y: _larger(g, y, x)),
        "minimum": broadcasting(lambda g, x, y: _larger(g, y, x), _larger),
        "pow": broadcasting(
            lambda g, x, y: product(g, y, x ** (y - 1)),
            lambda g, x, y: in_exponent(g, x, y, x != 0),
        ),
    }

    def spelled(self, form: Form) -> str:
        if form.op == "recompute_grad":
            raise Inexpressible("`torch.func` takes no checkpoint")
        return _translated(form.jax)

    def definition(self, form: Form) -> str:
        """A custom gradient is linear in its cotangent, so one rule serves both modes."""
        if not (head := re.search(r"def (\w+)\((.*)\):\n +return (.*)", form.jax_definition)):
            return ""
        name, operands, value = head.groups()
        rules = re.findall(r"lambda [^:]*: ([^,)]*)|None", form.jax_definition)
        pushed = (re.sub(r"\bt\b", f"tangents[{k}]", x) for k, x in enumerate(rules) if x)
        return _FUNCTION.format(
            name=name,
            title=name.title(),
            operands=operands,
            value=value,
            pulled=", ".join(rule or "None" for rule in rules),
            pushed=" + ".join(pushed),
        )


@cache
def _translated(text: str) -> str:
    for theirs, ours in _TRANSLATION.items():
        text = re.sub(theirs, ours, text)
    return text
