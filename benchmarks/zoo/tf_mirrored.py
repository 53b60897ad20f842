"""`MirroredStrategy` on two logical CPUs. Import this before TensorFlow runs an op."""

import keras
import tensorflow as tf
from keras import layers

from . import data
from .keras_parts import Tap, cross_entropy, fitted
from .step import identity
from .tf_parts import in_place

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

# One for the process: the collective ops of two strategies can take the same key, and then abort.
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def classifier(shape, tap):
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.Conv2D(4, 3, 2, activation="relu", kernel_regularizer="l2"),
            Tap(tap),
            layers.Flatten(),
            layers.Dense(data.CLASSES),
        ]
    )


def loop(seed, tap=identity):
    """A custom loop over a distributed data set. The optimiser sums the replicas' gradients."""
    keras.utils.set_random_seed(seed)
    x, y = data.images(seed)
    with strategy.scope():
        model, optimizer = classifier(x.shape[1:], tap), keras.optimizers.SGD(0.1)
        optimizer.build(model.trainable_variables)
    batches = tf.data.Dataset.from_tensor_slices((x, y)).batch(len(x))
    batch = next(iter(strategy.experimental_distribute_dataset(batches)))

    def losses(images, labels):
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(images, training=True))

    def on_replica(images, labels):
        with tf.GradientTape() as tape:
            loss = tf.nn.compute_average_loss(losses(images, labels), global_batch_size=len(x))
            loss += tf.nn.scale_regularization_loss(tf.add_n(model.losses))
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    @tf.function
    def step(images, labels):
        return strategy.reduce("SUM", strategy.run(on_replica, (images, labels)), axis=None)

    def plain(images, labels):
        whole = (tf.concat(strategy.experimental_local_results(v), 0) for v in (images, labels))
        return tf.reduce_mean(losses(*whole)) + tf.add_n(model.losses)

    return in_place(step, batch, [model, optimizer], against=plain)


def fit(seed, tap=identity):
    """A model that is compiled in the strategy's scope, and trained by `fit`."""
    keras.utils.set_random_seed(seed)
    x, y = data.images(seed)
    with strategy.scope():
        model = classifier(x.shape[1:], tap)
        model.compile(keras.optimizers.SGD(0.1), cross_entropy())
        return fitted(model, x, y)
