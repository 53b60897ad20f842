"""Custom TensorFlow loops, each with its own tape and optimiser."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from . import data
from .keras_parts import Tap, cross_entropy, policy
from .step import identity
from .tf_parts import in_place


def stack(shape, *parts, dtype=None):
    return keras.Sequential([keras.Input(shape, dtype=dtype), *parts])


def wgan(seed, tap=identity):
    """A Wasserstein GAN: the critic's update, with its gradient penalty, then the generator's."""
    keras.utils.set_random_seed(seed)
    images, _ = data.images(seed, count=4, channels=1)
    generator = stack(
        [4],
        layers.Dense(64, "relu"),
        layers.Reshape([4, 4, 4]),
        layers.Conv2DTranspose(1, 4, 2, "same", activation="sigmoid"),
    )
    critic = stack(
        images.shape[1:],
        layers.Conv2D(4, 3, 2, "same"),
        layers.LayerNormalization(),
        layers.LeakyReLU(0.2),
        Tap(tap),
        layers.Flatten(),
        layers.Dense(1),
    )
    critic_optimizer, generator_optimizer = (keras.optimizers.Adam(1e-3, 0.5) for _ in range(2))
    critic_optimizer.build(critic.trainable_variables)
    generator_optimizer.build(generator.trainable_variables)

    def penalty(real, fake):
        between = real + tf.random.uniform([len(real), 1, 1, 1]) * (fake - real)
        with tf.GradientTape() as tape:
            tape.watch(between)
            scores = critic(between)
        slopes = tf.sqrt(tf.reduce_sum(tape.gradient(scores, between) ** 2, [1, 2, 3]))
        return tf.reduce_mean((slopes - 1) ** 2)

    @tf.function
    def step(real):
        noise = tf.random.normal([len(real), 4])
        with tf.GradientTape() as tape:
            fake = generator(noise)
            critic_loss = tf.reduce_mean(critic(fake) - critic(real)) + 10 * penalty(real, fake)
        weights = critic.trainable_variables
        critic_optimizer.apply(tape.gradient(critic_loss, weights), weights)
        with tf.GradientTape() as tape:
            generator_loss = -tf.reduce_mean(critic(generator(noise)))
        weights = generator.trainable_variables
        generator_optimizer.apply(tape.gradient(generator_loss, weights), weights)
        return critic_loss, generator_loss

    return in_place(step, [images], [generator, critic, critic_optimizer, generator_optimizer])


def vae(seed, tap=identity):
    """A variational autoencoder that XLA compiles, with a generator of its own."""
    keras.utils.set_random_seed(seed)
    images = data.binary_images(seed)
    encoder = stack([36], layers.Dense(16, "relu"), layers.Dense(6))
    decoder = stack([3], layers.Dense(16, "relu"), Tap(tap), layers.Dense(36))
    weights = encoder.trainable_variables + decoder.trainable_variables
    sampler = tf.Module()
    sampler.draws = tf.random.Generator.from_seed(seed)
    sampler.counter = sampler.draws.state
    optimizer = keras.optimizers.Adam()
    optimizer.build(weights)

    @tf.function(jit_compile=True)
    def step(x):
        with tf.GradientTape() as tape:
            mean, raw_scale = tf.split(encoder(x), 2, axis=1)
            scale = tf.nn.softplus(raw_scale)
            logits = decoder(mean + scale * sampler.draws.normal(mean.shape))
            misfit = tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(x, logits), 1)
            divergence = tf.reduce_sum((mean**2 + scale**2 - 1) / 2 - tf.math.log(scale), 1)
            loss = tf.reduce_mean(misfit + divergence)
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss, {"divergence": tf.reduce_mean(divergence)}

    return in_place(step, [images], [encoder, decoder, sampler, optimizer])


def pinn(seed, tap=identity):
    """Burgers' equation, whose residual takes two nested tapes."""
    keras.utils.set_random_seed(seed)
    x, t = np.random.default_rng(seed).random((2, 16, 1), "float32")
    net = stack([2], layers.Dense(12, "tanh"), Tap(tap), layers.Dense(12, "tanh"), layers.Dense(1))
    optimizer = keras.optimizers.Adam()
    optimizer.build(net.trainable_variables)

    def residual(x, t):
        with tf.GradientTape() as second:
            second.watch(x)
            with tf.GradientTape() as first:
                first.watch([x, t])
                u = net(tf.concat([x, t], 1))
            u_x, u_t = first.gradient(u, [x, t])
        return u_t + u * u_x - 0.1 * second.gradient(u_x, x)

    @tf.function
    def step(x, t):
        with tf.GradientTape() as tape:
            start = net(tf.concat([x, tf.zeros_like(t)], 1)) - tf.sin(np.pi * x)
            loss = tf.reduce_mean(tf.square(residual(x, t))) + tf.reduce_mean(tf.square(start))
        optimizer.apply(tape.gradient(loss, net.trainable_variables), net.trainable_variables)
        return loss

    return in_place(step, [x, t], [net, optimizer])


def two_towers(seed, tap=identity):
    """Retrieval against the batch's other items. The tables' gradients are sparse."""
    keras.utils.set_random_seed(seed)
    users, items, _ = data.ratings(seed)
    query = stack([], layers.Embedding(data.USERS, 8), Tap(tap), layers.Dense(8), dtype="int32")
    candidate = stack([], layers.Embedding(data.ITEMS, 8), dtype="int32")
    weights = query.trainable_variables + candidate.trainable_variables
    optimizer = keras.optimizers.Adagrad(0.1)
    optimizer.build(weights)

    @tf.function
    def step(users, items):
        with tf.GradientTape() as tape:
            asked, offered = (tf.nn.l2_normalize(v, 1) for v in (query(users), candidate(items)))
            scores = tf.matmul(asked, offered, transpose_b=True) / 0.2
            matches = tf.range(len(users))
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(matches, scores))
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    return in_place(step, [users, items], [query, candidate, optimizer])


class Elman(tf.Module):
    """A recurrent language model on bare variables, whose loop AutoGraph converts."""

    def __init__(self, tap):
        super().__init__()
        self.tap = tap
        self.table = tf.Variable(tf.random.normal([data.WORDS, 8]), name="table")
        self.kernel = tf.Variable(tf.random.normal([16, 8], stddev=0.25), name="kernel")
        self.head = tf.Variable(tf.random.normal([8, data.WORDS], stddev=0.3), name="head")

    def __call__(self, tokens):
        embedded = tf.nn.embedding_lookup(self.table, tokens)
        h = tf.zeros([tokens.shape[0], 8])
        states = tf.TensorArray(tf.float32, tokens.shape[1])
        for k in tf.range(tokens.shape[1]):
            h = tf.tanh(tf.concat([embedded[:, k], h], 1) @ self.kernel)
            states = states.write(k, h)
        return tf.einsum("tbd,dv->btv", self.tap(states.stack()), self.head)


def char_rnn(seed, tap=identity):
    """A loop in the graph, and gradients clipped by their global norm."""
    keras.utils.set_random_seed(seed)
    model, optimizer = Elman(tap), keras.optimizers.SGD(0.1)
    optimizer.build(model.trainable_variables)

    @tf.function
    def step(tokens, following):
        with tf.GradientTape() as tape:
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(following, model(tokens))
            loss = tf.reduce_mean(losses)
        gradients, _ = tf.clip_by_global_norm(tape.gradient(loss, model.trainable_variables), 0.25)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
        return loss

    return in_place(step, data.text(seed), [model, optimizer])


@policy("mixed_float16")
def loss_scale(seed, tap=identity):
    """A classifier in half precision, whose tape differentiates the scaled loss."""
    keras.utils.set_random_seed(seed)
    x, y = data.images(seed)
    model = stack(
        x.shape[1:],
        layers.Conv2D(8, 3, use_bias=False),
        layers.BatchNormalization(),
        layers.Activation("swish"),
        Tap(tap),
        layers.GlobalAveragePooling2D(),
        layers.Dense(data.CLASSES, dtype="float32"),
    )
    optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1), initial_scale=4096.0)
    optimizer.build(model.trainable_variables)
    criterion = cross_entropy()

    @tf.function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = criterion(y, model(x, training=True))
            scaled = optimizer.scale_loss(loss)
        optimizer.apply(tape.gradient(scaled, model.trainable_variables), model.trainable_variables)
        return loss

    return in_place(step, [x, y], [model, optimizer])


def accumulation(seed, tap=identity):
    """An eager step that adds up the gradients of four parts of its batch."""
    keras.utils.set_random_seed(seed)
    x, y = data.sentences(seed)
    model = stack(
        x.shape[1:],
        layers.Embedding(data.WORDS, 8),
        layers.Conv1D(8, 3, activation="tanh"),
        Tap(tap),
        layers.GlobalAveragePooling1D(),
        layers.Dense(data.CLASSES),
        dtype="int32",
    )
    weights, optimizer, criterion = (
        model.trainable_variables,
        keras.optimizers.SGD(0.1),
        cross_entropy(),
    )
    optimizer.build(weights)

    def plain(x, y):
        return criterion(y, model(x, training=True))

    def step(x, y):
        total, sums = 0.0, [tf.zeros(w.shape) for w in weights]
        for part in zip(tf.split(x, 4), tf.split(y, 4), strict=True):
            with tf.GradientTape() as tape:
                loss = plain(*part) / 4
            gradients = tape.gradient(loss, weights)
            sums = [s + tf.convert_to_tensor(g) for s, g in zip(sums, gradients, strict=True)]
            total += loss
        optimizer.apply(sums, weights)
        return total

    return in_place(step, [x, y], [model, optimizer], against=plain)


def recompute(seed, tap=identity):
    """Two residual blocks whose activations `tf.recompute_grad` does not keep."""
    keras.utils.set_random_seed(seed)
    x, y = data.images(seed, count=4)
    stem = stack(x.shape[1:], layers.Conv2D(4, 3, 2, "same"))
    blocks = [
        stack([4, 4, 4], layers.Conv2D(4, 3, padding="same", activation="gelu"), last)
        for last in (Tap(tap), layers.GroupNormalization(2))
    ]
    head = stack([4, 4, 4], layers.Flatten(), layers.Dense(data.CLASSES))
    parts = [stem, *blocks, head]
    weights = [w for part in parts for w in part.trainable_variables]
    optimizer, criterion = keras.optimizers.SGD(0.1), cross_entropy()
    optimizer.build(weights)

    def loss_of(x, y, wrap=identity):
        h = stem(x)
        for block in blocks:
            h += wrap(block)(h)
        return criterion(y, head(h))

    @tf.function
    def step(x, y):
        with tf.GradientTape() as tape:
            loss = loss_of(x, y, tf.recompute_grad)
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    return in_place(step, [x, y], [*parts, optimizer], against=loss_of)
