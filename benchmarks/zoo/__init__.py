"""Small, sound training steps on real libraries, written as their users write them.

    entry = ZOO["linen_resnet"]
    os.environ.update(entry.env)  # Before any framework is imported.
    step = entry.build(seed=0)
    tapecheck.audit(step.fn, *step.args)

A builder is `build(seed, tap=identity) -> Step`. Its model applies `tap` at one place, to a hidden
activation between some of its weights and its loss, so that a faulty gradient can be planted there.

Entries with the same `env` can share a process, except that `tf_mirrored` has to be imported before
TensorFlow runs an op. This module imports no framework. The libraries do not all run on the same
releases: each requirements*.txt is one environment, and says what it is for.
"""

from dataclasses import dataclass
from importlib import import_module, metadata

from packaging.requirements import Requirement

from .step import Step, identity

__all__ = ["ZOO", "Entry", "Step"]


@dataclass(frozen=True)
class Entry:
    """Where a step's builder is, and what it needs."""

    module: str
    builder: str
    field: str
    precision: str
    packages: tuple[str, ...]  # As pip reads them.
    env: dict[str, str]

    def build(self, seed, tap=identity):
        return getattr(import_module(f".{self.module}", __name__), self.builder)(seed, tap)

    @property
    def is_small(self):
        """Then no defect of its framework fires in it, and `audit` must pass it."""
        return self.module != "real_size"

    @property
    def framework(self):
        return next(x for x in ("torch", "jax", "tensorflow") if self.packages[0].startswith(x))

    def missing(self):
        """The packages that this interpreter lacks, or has in a release that will not do."""
        return [package for package in self.packages if not _installed(Requirement(package))]


def _installed(requirement):
    try:
        version = metadata.version(requirement.name)
    except metadata.PackageNotFoundError:
        return False
    return requirement.specifier.contains(version, prereleases=True)


def _family(name, module, packages, env, builders):
    """Entries named by the pattern `name`. `builders` gives each one's field and precision."""
    return {
        name.format(builder): Entry(module, builder, field, precision, packages, env)
        for builder, (field, precision) in builders.items()
    }


def _on_both_back_ends(prefix, module, packages, builders):
    entries = {}
    for suffix, backend in (("tf", "tensorflow"), ("jax", "jax")):
        name, env = f"{prefix}_{{}}_{suffix}", {"KERAS_BACKEND": backend}
        entries |= _family(name, module, (backend, *packages), env, builders)
    return entries


_F64, _F32, _F16, _BF16 = "float64", "float32", "mixed_float16", "mixed_bfloat16"
_ON_TF = {"KERAS_BACKEND": "tensorflow"}
_TWO_CPUS = {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_force_host_platform_device_count=2"}

ZOO: dict[str, Entry] = {
    **_on_both_back_ends(
        "keras",
        "keras_models",
        ("keras",),
        {
            "convnet": ("vision", _F32),
            "unet": ("vision", _F16),
            "mobilenet": ("vision", _F32),
            "resnet": ("vision", _F32),
            "lstm": ("language", _F32),
            "transformer": ("language", _F16),
            "click_rate": ("recommendation", _BF16),
            "vae": ("generative", _F32),
        },
    ),
    **_on_both_back_ends(
        "large",
        "real_size",
        ("keras",),
        {"photographs": ("vision", _BF16), "reviews": ("language", _BF16)},
    ),
    **_on_both_back_ends(
        "hub",
        "hub_models",
        ("keras-hub", "keras<3.16"),  # keras-hub 0.32 cannot be imported with Keras 3.16.
        {"bert": ("language", _F32), "llama": ("language", _BF16), "vit": ("vision", _F32)},
    ),
    **_family(
        "tf_{}",
        "tf_loops",
        ("tensorflow", "keras"),
        _ON_TF,
        {
            "wgan": ("generative", _F32),
            "vae": ("generative", _F32),
            "pinn": ("scientific", _F32),
            "two_towers": ("recommendation", _F32),
            "char_rnn": ("language", _F32),
            "loss_scale": ("vision", _F16),
            "accumulation": ("language", _F32),
            "recompute": ("vision", _F32),
        },
    ),
    **_family(
        "tf_mirrored_{}",
        "tf_mirrored",
        ("tensorflow", "keras"),
        _ON_TF,
        {"loop": ("vision", _F32), "fit": ("vision", _F32)},
    ),
    **_family(
        "tfp_{}",
        "tfp_models",
        ("tensorflow", "keras", "tensorflow-probability", "tf-keras"),
        _ON_TF,
        {
            "variational": ("scientific", _F32),
            "mixture": ("scientific", _F32),
            "flow": ("generative", _F32),
        },
    ),
    **_family(
        "gpflow_{}",
        "gpflow_models",
        ("tensorflow", "gpflow", "tf-keras"),
        _ON_TF,
        {"regression": ("scientific", _F64), "sparse": ("scientific", _F64)},
    ),
    **_family(
        "linen_{}",
        "linen_models",
        ("jax", "flax", "optax"),
        {},
        {
            "resnet": ("vision", _F32),
            "gpt": ("language", _BF16),
            "lstm": ("language", _F32),
            "remat": ("vision", _F32),
            "denoiser": ("generative", _F16),
        },
    ),
    **_family(
        "nnx_{}",
        "nnx_models",
        ("jax<0.12.2", "flax", "optax"),  # NNX of Flax 0.12.12 cannot be imported with JAX 0.12.2.
        {},
        {"convnet": ("vision", _F32), "lora": ("language", _BF16), "vae": ("generative", _F32)},
    ),
    **_family(
        "equinox_{}",
        "equinox_models",
        ("jax", "equinox", "optax"),
        {},
        {
            "convnet": ("vision", _F32),
            "gru": ("language", _F32),
            "pinn": ("scientific", _F32),
            "fourier": ("scientific", _F32),
        },
    ),
    **_family(
        "diffrax_{}",
        "diffrax_models",
        ("jax", "diffrax", "equinox", "optax"),
        {},
        {"neural_ode": ("scientific", _F32), "epidemic": ("scientific", _F32)},
    ),
    **_family(
        "optax_{}",
        "optax_loops",
        ("jax", "optax"),
        {},
        {
            "factorisation": ("recommendation", _F32),
            "accumulation": ("language", _F32),
            "graph": ("scientific", _BF16),
        },
    ),
    **_family(
        "numpyro_{}",
        "numpyro_models",
        ("jax", "numpyro"),
        {},
        {"hierarchical": ("scientific", _F32), "vae": ("generative", _F32)},
    ),
    **_family(
        "jax_{}",
        "jax_parallel",
        ("jax", "optax"),
        _TWO_CPUS,
        {
            "shard_map": ("vision", _F32),
            "pmap": ("vision", _F32),
            "pmap_replicated": ("vision", _F32),
            "sharded_weights": ("vision", _F32),
        },
    ),
    **_family(
        "torch_{}",
        "torch_models",
        ("torch",),
        {},
        {
            "convnet": ("vision", _F16),
            "lstm": ("language", _F32),
            "accumulation": ("language", _F32),
            "pinn": ("scientific", _F32),
            "vae": ("generative", _F32),
        },
    ),
    **_family(
        "torch_{}",
        "torch_models",
        ("torch", "torchvision", "timm", "transformers", "peft"),
        {},
        {
            "resnet": ("vision", _F32),
            "vit": ("vision", _F32),
            "bert": ("language", _F32),
            "lora": ("language", _BF16),
        },
    ),
}
