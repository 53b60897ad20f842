"""Compiled Keras models that `fit` trains, on either back end."""

import keras
from keras import layers, ops

from . import data
from .keras_parts import Tap, cross_entropy, fitted, policy
from .step import identity


def convnet(seed, tap=identity):
    """A classifier with batch normalisation, dropout, a regulariser and label smoothing."""
    keras.utils.set_random_seed(seed)
    x, labels = data.images(seed)
    model = keras.Sequential(
        [
            keras.Input(x.shape[1:]),
            layers.Conv2D(8, 3, padding="same", use_bias=False, kernel_regularizer="l2"),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.MaxPooling2D(),
            Tap(tap),
            layers.SeparableConv2D(8, 3, activation="relu"),
            layers.Flatten(),
            layers.Dropout(0.25),
            layers.Dense(data.CLASSES, "softmax"),
        ]
    )
    loss = keras.losses.CategoricalCrossentropy(label_smoothing=0.1)
    model.compile(keras.optimizers.SGD(0.05, momentum=0.9), loss, metrics=["accuracy"])
    return fitted(model, x, keras.utils.to_categorical(labels, data.CLASSES).astype("float32"))


@policy("mixed_float16")
def unet(seed, tap=identity):
    """Segmentation with a skip connection. `compile` adds the loss scale."""
    keras.utils.set_random_seed(seed)
    x, _ = data.images(seed, count=4)
    image = keras.Input(x.shape[1:])
    skip = layers.Conv2D(4, 3, padding="same", activation="relu")(image)
    low = layers.Conv2D(8, 3, padding="same", activation="relu")(layers.MaxPooling2D()(skip))
    up = layers.Conv2DTranspose(4, 2, strides=2)(Tap(tap)(low))
    joined = layers.Conv2D(4, 3, padding="same", activation="relu")(
        layers.Concatenate()([up, skip])
    )
    model = keras.Model(image, layers.Conv2D(1, 1, dtype="float32")(joined))
    model.compile("adam", keras.losses.BinaryCrossentropy(from_logits=True))
    return fitted(model, x, (x[..., :1] > 0.5).astype("float32"))


def mobilenet(seed, tap=identity):
    """The whole of the narrowest MobileNetV2, trained from scratch."""
    keras.utils.set_random_seed(seed)
    x, y = data.images(seed, count=4, side=64)
    base = keras.applications.MobileNetV2(
        x.shape[1:], alpha=0.35, include_top=False, weights=None, pooling="avg"
    )
    model = keras.Model(base.input, layers.Dense(data.CLASSES)(Tap(tap)(base.output)))
    model.compile(keras.optimizers.SGD(0.01), cross_entropy())
    return fitted(model, 2 * x - 1, y)


def resnet(seed, tap=identity):
    """The first two blocks of ResNet50, with a frozen stem and a new head."""
    keras.utils.set_random_seed(seed)
    x, y = data.images(seed, count=4, side=32)
    base = keras.applications.ResNet50(include_top=False, weights=None, input_shape=x.shape[1:])
    for layer in base.layers:
        layer.trainable = not layer.name.startswith("conv1")
    hidden = Tap(tap)(base.get_layer("conv2_block2_out").output)
    features = layers.GlobalAveragePooling2D()(hidden)
    model = keras.Model(base.input, layers.Dense(data.CLASSES, "softmax")(features))
    model.compile("rmsprop", "sparse_categorical_crossentropy")
    return fitted(model, 2 * x - 1, y)


def lstm(seed, tap=identity):
    """A recurrent classifier of padded sentences, with clipping."""
    keras.utils.set_random_seed(seed)
    x, y = data.sentences(seed)
    model = keras.Sequential(
        [
            keras.Input(x.shape[1:], dtype="int32"),
            layers.Embedding(data.WORDS, 8, mask_zero=True),
            layers.Bidirectional(layers.LSTM(8, return_sequences=True, dropout=0.1)),
            Tap(tap),
            layers.GRU(8),
            layers.Dense(data.CLASSES),
        ]
    )
    model.compile(keras.optimizers.Adam(global_clipnorm=1.0), cross_entropy())
    return fitted(model, x, y)


@policy("mixed_float16")
def transformer(seed, tap=identity):
    """One encoder block over padded sentences, with its loss scale given by hand."""
    keras.utils.set_random_seed(seed)
    x, y = data.sentences(seed)
    tokens = keras.Input(x.shape[1:], dtype="int32")
    h = layers.Embedding(data.WORDS, 16, mask_zero=True)(tokens)
    attended = layers.MultiHeadAttention(2, 8, dropout=0.1)(h, h)
    h = Tap(tap)(layers.LayerNormalization()(layers.Add()([h, attended])))
    fed = layers.Dense(16)(layers.Dense(32, "gelu")(h))
    h = layers.LayerNormalization()(layers.Add()([h, fed]))
    logits = layers.Dense(data.CLASSES, dtype="float32")(layers.GlobalAveragePooling1D()(h))
    model = keras.Model(tokens, logits)
    optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.AdamW(), initial_scale=1024.0)
    model.compile(optimizer, cross_entropy())
    return fitted(model, x, y)


@policy("mixed_bfloat16")
def click_rate(seed, tap=identity):
    """Clicks from named inputs: a product of embeddings beside a deep branch."""
    keras.utils.set_random_seed(seed)
    users, items, stars = data.ratings(seed)
    x = {"user": users, "item": items, "context": data.normal(seed, len(users), 4)}
    inputs = {
        name: keras.Input(v.shape[1:], dtype=v.dtype.name, name=name) for name, v in x.items()
    }
    user = layers.Embedding(data.USERS, 8)(inputs["user"])
    item = layers.Embedding(data.ITEMS, 8)(inputs["item"])
    deep = layers.Dense(16, "relu")(layers.Concatenate()([user, item, inputs["context"]]))
    both = layers.Concatenate()([layers.Multiply()([user, item]), Tap(tap)(deep)])
    model = keras.Model(inputs, layers.Dense(1, "sigmoid", dtype="float32")(both))
    model.compile(keras.optimizers.Adagrad(0.05), "binary_crossentropy", metrics=["auc"])
    return fitted(model, x, (stars[:, None] > 3).astype("float32"))


class Latent(layers.Layer):
    """Draws a code, and adds its divergence from the prior to the loss."""

    def __init__(self, seed):
        super().__init__()
        self.draws = keras.random.SeedGenerator(seed)

    def call(self, mean, log_variance):
        divergence = ops.square(mean) + ops.exp(log_variance) - log_variance - 1
        self.add_loss(0.05 * ops.mean(divergence))
        noise = keras.random.normal(ops.shape(mean), seed=self.draws)
        return mean + ops.exp(log_variance / 2) * noise


def vae(seed, tap=identity):
    """A variational autoencoder, part of whose loss comes from `add_loss`."""
    keras.utils.set_random_seed(seed)
    x = data.binary_images(seed)
    image = keras.Input(x.shape[1:])
    h = Tap(tap)(layers.Dense(16, "elu")(image))
    code = Latent(seed)(layers.Dense(3)(h), layers.Dense(3)(h))
    model = keras.Model(image, layers.Dense(x.shape[1], "sigmoid")(layers.Dense(16, "elu")(code)))
    model.compile("adam", "binary_crossentropy")
    return fitted(model, x, x)
