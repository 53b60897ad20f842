import pytest


@pytest.fixture
def policy():
    """Sets Keras's global dtype policy until the test ends."""
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    yield keras.config.set_dtype_policy
    keras.config.set_dtype_policy("float32")
