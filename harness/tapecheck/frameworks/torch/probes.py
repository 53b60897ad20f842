"""Probes in PyTorch's words."""

from collections.abc import Collection, Mapping
from typing import ClassVar

from tapecheck.frameworks.torch.spellings import HELPERS, SPELLINGS
from tapecheck.ops.row import Op, Spelling
from tapecheck.probes.methods import MethodName
from tapecheck.probes.printer import ProbePrinter

ROOTS = {"torch": "", "F": "nn.functional."}

TENSOR = """\
import torch.nn.functional as F


def tensor(array):
    is_bfloat16 = array.dtype.name == "bfloat16"
    return torch.tensor(array.astype("float32")).bfloat16() if is_bfloat16 else torch.tensor(array)
"""
_GRADIENT = """\
def gradient(outputs, sources, seeds, **options):
    pairs = [(y, c.to(y.dtype)) for y, c in zip(outputs, seeds) if y is not None]
    if not (pairs := [(y, c) for y, c in pairs if y.requires_grad]):
        return [None for _ in sources]
    outputs, seeds = zip(*pairs)
    return list(torch.autograd.grad(outputs, sources, seeds, allow_unused=True, **options))
"""
_PULL_BACK = """\
def pull_back(f, sources, seeds):
    outputs, pull = torch.func.vjp(f, *sources)
    return list(pull([c.to(y.dtype) for y, c in zip(outputs, seeds)]))
"""
_JVP = """\
def jvp(f, sources, directions):
    return torch.func.jvp(f, tuple(sources), tuple(directions))
"""
_STACKED = """\
def program(torch, *stacks):
    points = zip(*map(tensor, stacks))
    return torch.stack([torch.cat([y.flatten().double() for y in op(*x)]) for x in points])
"""
_TRACKED = "sources = [source.requires_grad_() for source in sources]\noutputs = {call}\n"
_BODIES: dict[MethodName | None, str] = {
    None: "return ({call},)\n",
    "gradient": _TRACKED + "return outputs, gradient(outputs, sources, {c})\n",
    "second": _TRACKED
    + """\
first = gradient(outputs, sources, {c}, create_graph=True)
return outputs, first, gradient(first, sources, {v})
""",
    "forward": "return jvp({f}, sources, {v})\n",
    "forward_over_reverse": """\
first, second = jvp(lambda *at: pull_back({f}, at, {c}), sources, {v})
return {call}, first, second
""",
    "forward_over_forward": """\
first, second = jvp(lambda *at: jvp({f}, at, {v})[1], sources, {u})
return {call}, first, second
""",
    "jacobian": """\
blocks = torch.func.jacrev(lambda at: [out.real for out in ({f})(*at)])(sources)
return {call}, [block for row in blocks for block in row]
""",
}


class TorchProbes(ProbePrinter):
    roots = ROOTS
    homes: ClassVar[Collection[str | None]] = (None, "torch")
    convert = "tensor"
    bodies = _BODIES
    # Whole, or a part would run eagerly unseen. The backward pass is compiled with it.
    decorators: ClassVar = {"eager": "", "compile": "op = torch.compile(op, fullgraph=True)\n\n\n"}
    # Compiled, it has no double backward and no forward mode.
    ways: ClassVar[Mapping[str, Collection[MethodName | None]]] = {"compile": (None, "gradient")}
    stacked = _STACKED
    eager_stacks_in = "eager"
    preconditions: ClassVar = {
        "hermitian": "({0} + {0}.mH) / 2",
        "distribution": "{0} / {0}.sum(-1, keepdim=True)",
    }
    seeding = (
        "c.to(y.dtype)",
        "c.take(torch.arange(y.numel()) % c.numel()).reshape(y.shape).to(y.dtype)",
    )

    def spelling(self, op: Op) -> Spelling | None:
        return op.own or SPELLINGS.get(op.name)

    def imports(self, spelled: str) -> list[str]:
        return [TENSOR, *(text for name, text in HELPERS.items() if f"{name}(" in spelled)]

    def helpers(self, body: str, has_complex: bool) -> list[str]:
        helpers = {"gradient(": _GRADIENT, "pull_back(": _PULL_BACK, "jvp(": _JVP}
        return [text for name, text in helpers.items() if name in body]
