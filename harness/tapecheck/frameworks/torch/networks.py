"""Networks in PyTorch's words."""

from typing import ClassVar

from tapecheck.frameworks.torch.probes import TorchProbes
from tapecheck.frameworks.torch.spellings import HELPERS
from tapecheck.networks.words import NetworkWords, Transformation

PRELUDE = f"""\
import torch.nn.functional as F
import torch.utils.checkpoint


def cast(x, dtype):
    return torch.as_tensor(x).to(getattr(torch, dtype))


def take(x, places):
    return x[torch.as_tensor(places)]


{HELPERS["padded"]}"""
DERIVATIVE = """\
def derivative(loss, dtype, compiled, layers):
    loss = compiled(loss)
    held = [w.value for layer in layers for w in layer.trainable_variables]

    def run(arrays):
        weights = [torch.tensor(np.asarray(x, dtype)) for x in arrays]
{}
    return run
"""
STEPS = {
    "gradient": """\
        for w in weights + held:
            w.requires_grad_().grad = None
        value = loss(*weights)
        if value.requires_grad:
            value.backward()
        return value, [w.grad for w in weights + held]
""",
    "forward": """\
        ways = [torch.tensor(ripple(w.shape), dtype=w.dtype) for w in weights]
        value, slope = torch.func.jvp(loss, tuple(weights), tuple(ways))
        return value, [slope]
""",
    "value": "        return loss(*weights), []\n",
}

_CHECKPOINT = """\
def {}(f, *xs):
    return torch.utils.checkpoint.checkpoint(f, *xs, use_reentrant={})
"""
_COMPILE = """\
def {}(f, *xs):
    return torch.compile(f, fullgraph=True, {})(*xs)
"""
_FUNCTION = """\
def autograd_function(f, *xs):
    class Wrapped(torch.autograd.Function):
        generate_vmap_rule = True

        @staticmethod
        def forward(*xs):
            return f(*xs).clone()

        @staticmethod
        def setup_context(ctx, xs, y):
            ctx.save_for_backward(*xs)

        @staticmethod
        def backward(ctx, g):
            return torch.func.vjp(f, *ctx.saved_tensors)[1](g)

    return Wrapped.apply(*xs)
"""
_AUTOCAST = """\
def autocast(f, x, *xs):
    with torch.autocast(x.device.type, x.dtype):
        return f(x, *xs).to(x.dtype)
"""
COMPILERS = {
    "aot_eager": Transformation("call", _COMPILE.format("aot_eager", "backend='aot_eager'")),
    "inductor": Transformation("call", _COMPILE.format("inductor", "dynamic=False"), "aot_eager"),
    "dynamic": Transformation("call", _COMPILE.format("dynamic", "dynamic=True"), "inductor"),
}


class TorchNetworks(NetworkWords):
    probes = TorchProbes()
    transformations: ClassVar = {
        "checkpoint": Transformation("call", _CHECKPOINT.format("checkpoint", False)),
        "reentrant": Transformation("call", _CHECKPOINT.format("reentrant", True)),
        "autograd_function": Transformation("call", _FUNCTION),
        "vmap": Transformation("each", "def vmap(f, xs):\n    return torch.vmap(f)(xs)\n"),
        "autocast": Transformation("call", _AUTOCAST, needs_half=True),
        **COMPILERS,
    }
    functions: ClassVar = {
        "cast": "cast",
        "take": "take",
        **{name: f"torch.{name}" for name in ("sum", "stack", "reshape")},
    }
    constant = "torch.tensor({})"
    patterns: ClassVar = {
        "mask": "x.masked_fill(torch.tensor(ripple(shape) <= 0), 0)",
        "dropout": "x * (torch.tensor(ripple(shape) * 1000 % 4) >= 1)",
    }
    derivatives: ClassVar = {way: DERIVATIVE.format(step) for way, step in STEPS.items()}
    compilers: ClassVar = {"compile": "torch.compile(fullgraph=True)"}
    rounding = "x.to(torch.{0}).to(x.dtype)"
    prelude = PRELUDE
    limits = (
        "functorch transforms",
        "saved tensor hooks",
        "Checkpointing is not compatible",
        "implement the jvp",
    )
