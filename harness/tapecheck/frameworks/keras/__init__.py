"""Keras 3, once for each back end. It has no tape of its own, so it takes probes and networks."""

from dataclasses import replace
from pathlib import Path

from tapecheck.core.defects import release_table
from tapecheck.frameworks import jax, tensorflow, torch
from tapecheck.frameworks.keras.errors import KerasErrors
from tapecheck.frameworks.keras.networks import (
    KerasNetworksOnJax,
    KerasNetworksOnTensorFlow,
    KerasNetworksOnTorch,
)
from tapecheck.networks.words import NetworkWords
from tapecheck.subject.framework import Framework, LiveCode, Profile

_PROFILE = Profile(
    name="keras",
    title="Keras",
    rank=3,
    package="keras",
    # Its JAX back end imports SciPy, which JAX 0.12 does not bring.
    companions=("tensorflow", tensorflow.NUMPY, "jax", "scipy"),
    default="never",
    tracker="https://github.com/keras-team/keras/issues",
    releases=list(release_table()["keras"]),
    mode_key="backend",
    compiling_modes=("jax",),
)


def _on(backend: str, engine: Framework, words: NetworkWords, peers: list[int]) -> Framework:
    choice = f'import os\n\nos.environ["KERAS_BACKEND"] = "{backend}"\n'
    return replace(
        engine,
        profile=replace(_PROFILE, modes=(backend,), engine=engine.profile),
        host=Path(__file__).with_name("host.py"),
        parts=(
            words.probes,
            words,
            KerasErrors(engine.errors),
            LiveCode("keras", f"{__name__}.live"),
        ),
        imports=lambda library: choice + engine.imports(library),
        settings="",
        environment={"KERAS_BACKEND": backend},
        peer=lambda: [FRAMEWORKS[k] for k in peers],
    )


FRAMEWORKS: list[Framework] = [
    _on("tensorflow", tensorflow.FRAMEWORKS[0], KerasNetworksOnTensorFlow(), peers=[1, 2]),
    _on("jax", jax.FRAMEWORKS[0], KerasNetworksOnJax(), peers=[0, 2]),
    _on("torch", torch.FRAMEWORKS[0], KerasNetworksOnTorch(), peers=[0, 1]),
]
