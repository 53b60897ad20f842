"""The catalogue's advice works: as first written the gradient is wrong, and then it is right."""

from importlib.util import find_spec

import numpy as np
import pytest

from tapecheck.core.defects import catalogue
from tapecheck.core.exposure import importance
from tapecheck.run.tests.ways_round import WAYS
from tapecheck.script import Returned, Script

GRADIENTS = {
    "jax": """
from jax.scipy import special
def cast(x, dtype): return jnp.asarray(x).astype(dtype)
def gradient(f, x): return jax.grad(lambda x: cast(f(x), "float32").sum())(x)
""",
    "tf": """
cast = tf.cast
def gradient(f, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = f(x)
    return tf.convert_to_tensor(tape.gradient(y, x))
""",
    "torch": """
import torch.nn.functional as F
def cast(x, dtype): return torch.as_tensor(x).to(getattr(torch, dtype))
def gradient(f, x): return torch.autograd.grad(f(x.requires_grad_()).sum(), x)[0]
""",
}
KERAS = """
import keras
from keras import layers, ops
def called(layer, x, *weights):
    layer.build(x.shape)
    with keras.StatelessScope([*zip(layer.weights, weights)]):
        return layer(x)
"""


def test_the_forty_defects_that_come_first_have_a_way_round_that_is_run():
    """An unstable defect has no input that shows it on every machine."""
    stable = [defect for defect in catalogue().values() if not defect.unstable]
    ranked = sorted(stable, key=lambda defect: importance(defect.id, defect.severity))
    assert [defect.id for defect in ranked[:40] if defect.id not in WAYS] == []


@pytest.mark.parametrize("name", WAYS)
def test_a_way_round(host_of, name):
    way, defect = WAYS[name], catalogue()[name]
    is_keras = defect.framework == "keras"
    if not find_spec(
        {"tf": "tensorflow", "keras": way.backend}.get(defect.framework, defect.framework)
    ):
        pytest.skip("its framework is tested in another environment")
    host = host_of(f"keras,backend={way.backend}" if is_keras else defect.framework)
    root = host.subject.framework.root

    def outcome(spelling):
        body = f"cast(gradient(lambda x: {spelling}, cast(x, {way.dtype!r})), 'float32')"
        source = f"{GRADIENTS[root]}{KERAS * is_keras}def program({root}, x): return {body}\n"
        return host.run(Script(source), [[np.array(way.x, float)]])[0]

    def is_right(found):
        is_whole = isinstance(found, Returned) and found.value.shape == np.shape(way.x)
        return is_whole and np.allclose(found.value, way.true, 0.01, 1e-6 * (not np.any(way.true)))

    mended, broken = outcome(way.mended), outcome(way.broken)
    assert is_right(mended), mended
    assert getattr(broken, "types", [""])[0] not in ("NameError", "TypeError", "AttributeError")
    if host.about.version in defect.releases(host.subject.mode):
        assert not is_right(broken), broken
