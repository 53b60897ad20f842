"""As much of Keras as the tutorials on gradients use."""

from reftape.keras import layers

__all__ = ["layers"]
