"""Full precision in matrix products, which an accelerator gives up by default."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def full_precision() -> Iterator[None]:
    """TensorFloat-32 keeps ten bits of each operand, which would pass for a fault in float32."""
    with ExitStack() as settings:
        if tf := sys.modules.get("tensorflow"):
            config = tf.config.experimental
            was_on = config.tensor_float_32_execution_enabled()
            settings.callback(config.enable_tensor_float_32_execution, was_on)
            config.enable_tensor_float_32_execution(False)
        if jax := sys.modules.get("jax"):
            settings.enter_context(jax.default_matmul_precision("highest"))
        yield
