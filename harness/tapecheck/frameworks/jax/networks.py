"""Networks in JAX's words."""

from typing import ClassVar

from tapecheck.frameworks.jax.probes import JaxProbes
from tapecheck.networks.words import NetworkWords, Transformation

DERIVATIVE = """\
def derivative(loss, dtype, compiled, layers):
{of_all}
    @compiled
    def step(weights):
{step}
    return lambda arrays: step([jax.device_put(np.asarray(x, dtype)) for x in arrays]{held})
"""
STEPS = {
    "gradient": "        return jax.value_and_grad(of_all)(weights)\n",
    "forward": """\
        ways = [jax.device_put(np.asarray(ripple(w.shape), w.dtype)) for w in weights]
        value, slope = jax.jvp(of_all, [weights], [ways])
        return value, [slope]
""",
    "value": "        return of_all(weights), []\n",
}
_OF_ALL = "    of_all = lambda weights: loss(*weights)\n"

_CUSTOM_VJP = """\
def custom_vjp(f, *xs):
    wrapped = jax.custom_vjp(f)
    wrapped.defvjp(lambda *xs: jax.vjp(f, *xs), lambda pull_back, g: pull_back(g))
    return wrapped(*xs)
"""
_CUSTOM_JVP = """\
def custom_jvp(f, *xs):
    wrapped = jax.custom_jvp(f)
    wrapped.defjvp(lambda xs, tangents: jax.jvp(f, xs, tangents))
    return wrapped(*xs)
"""
_KEEPING_DOTS = """\
def checkpoint_dots(f, *xs):
    return jax.checkpoint(f, policy=jax.checkpoint_policies.dots_saveable)(*xs)
"""
_COND = """\
def cond(f, x, *xs):
    is_true = x.size + (x.ravel()[0] > 0) > 0
    return jax.lax.cond(is_true, f, lambda *xs: -f(*xs), x, *xs)
"""
_TWO_CPUS = """

import os

os.environ.setdefault("XLA_FLAGS", "--xla_force_host_platform_device_count=2")
"""
_SHARD_MAP = """\
def shard_map(f, xs):
    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")[:2]), ["batch"])
    split = jax.sharding.PartitionSpec("batch")
    on_each = jax.shard_map(lambda x: f(x[0])[None], mesh=mesh, in_specs=split, out_specs=split)
    return jax.jit(on_each)(xs)
"""
_SCAN = """\
def scan(step, y, scales):
    return jax.lax.scan(lambda y, s: (step(y, s), None), y, scales)[0]
"""
_FORI = """\
def fori_loop(step, y, scales):
    return jax.lax.fori_loop(0, 2, lambda k, y: step(y, scales[k]), y)
"""
JIT = Transformation("call", "def jit(f, *xs):\n    return jax.jit(f)(*xs)\n")


class JaxNetworks(NetworkWords):
    probes = JaxProbes()
    transformations: ClassVar = {
        "jit": JIT,
        "checkpoint": Transformation(
            "call", "def checkpoint(f, *xs):\n    return jax.checkpoint(f)(*xs)\n"
        ),
        "checkpoint_dots": Transformation("call", _KEEPING_DOTS, "checkpoint"),
        "custom_vjp": Transformation("call", _CUSTOM_VJP),
        "custom_jvp": Transformation("call", _CUSTOM_JVP),
        "cond": Transformation("call", _COND),
        "vmap": Transformation("each", "def vmap(f, xs):\n    return jax.vmap(f)(xs)\n"),
        "lax_map": Transformation("each", "def lax_map(f, xs):\n    return jax.lax.map(f, xs)\n"),
        "shard_map": Transformation("each", _SHARD_MAP + _TWO_CPUS, needs_devices=True),
        "scan": Transformation("loop", _SCAN),
        "fori_loop": Transformation("loop", _FORI),
    }
    functions: ClassVar = {
        "cast": "jax.lax.convert_element_type",
        **{name: f"jnp.{name}" for name in ("sum", "stack", "reshape", "take")},
    }
    patterns: ClassVar = {
        "mask": "jnp.where(ripple(shape) > 0, x, 0)",
        "dropout": "jnp.where(jax.random.bernoulli(jax.random.PRNGKey(1), 0.75, shape), x, 0)",
    }
    derivatives: ClassVar = {
        way: DERIVATIVE.format(of_all=_OF_ALL, step=step, held="") for way, step in STEPS.items()
    }
    compilers: ClassVar = {"jit": "jax.jit"}
    limits = ("to a custom_vjp function",)
    shadows_in = "jit"  # One compilation, in place of one for each op. Differences check it.
    rounding = "jax.lax.reduce_precision(x, jnp.finfo({0!r}).nexp, jnp.finfo({0!r}).nmant)"
