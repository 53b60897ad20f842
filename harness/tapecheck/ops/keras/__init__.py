"""Keras 3's functions, losses and layers. They are probed as Keras trains: in float32."""
