"""The models that benchmarks/audit.py measures. Each builder gives a model and its loss."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

PRETRAINED = "sentence-transformers/all-MiniLM-L6-v2"

PAIRS = [
    (
        "How do I reset a forgotten password?",
        "Choose the link under the sign-in form, and we will email you a code for a new password.",
    ),
    (
        "When does the last train leave?",
        "The final departure from the central station is at ten to midnight on weekdays.",
    ),
    (
        "Why is bread dough left to rise?",
        "Yeast turns sugar into gas, which the gluten traps, so that the baked loaf is light.",
    ),
    (
        "What causes the tides?",
        "The pull of the moon, and less so of the sun, raises the sea on two sides of the earth.",
    ),
    (
        "Can cats drink milk?",
        "Most grown cats cannot digest lactose, and are better off with a bowl of water.",
    ),
    (
        "How is interest on a loan worked out?",
        "The lender multiplies what you still owe by the yearly rate, and charges it monthly.",
    ),
    (
        "Which muscles does rowing train?",
        "It works the legs, the back and the arms together, and is easy on the knees.",
    ),
    (
        "Why do leaves turn red in autumn?",
        "The tree withdraws the green chlorophyll, which lets the other pigments show.",
    ),
]


def classifying(model, x, classes, rng):
    labels = rng.integers(0, classes, len(x))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    x = tf.constant(x)
    return model, lambda: loss(labels, model(x, training=True))


def application(kind, rng, side):
    model = kind(weights=None, input_shape=(side, side, 3), classifier_activation=None)
    return classifying(model, rng.normal(size=(4, side, side, 3)).astype("float32"), 1000, rng)


def mobilenet(rng, side=224):
    return application(keras.applications.MobileNetV2, rng, side)


def resnet(rng, side=224):
    return application(keras.applications.ResNet50, rng, side)


def padded_tokens(rng, length):
    tokens = rng.integers(1, 1000, (8, length))
    return np.where(np.arange(length) < rng.integers(length // 2, length + 1, (8, 1)), tokens, 0)


def transformer(rng, side=32):
    """Four blocks, with a causal mask, padding and dropout."""
    tokens = keras.Input([side], dtype="int32")
    x = layers.Embedding(1000, 64, mask_zero=True)(tokens)
    for _ in range(4):
        attended = layers.MultiHeadAttention(4, 16, dropout=0.1)(x, x, use_causal_mask=True)
        x = layers.LayerNormalization()(layers.Add()([x, attended]))
        fed = layers.Dropout(0.1)(layers.Dense(64)(layers.Dense(256, "gelu")(x)))
        x = layers.LayerNormalization()(layers.Add()([x, fed]))
    model = keras.Model(tokens, layers.Dense(10)(layers.GlobalAveragePooling1D()(x)))
    return classifying(model, padded_tokens(rng, side), 10, rng)


def lstm(rng, side=20):
    stack = [
        layers.Embedding(1000, 32, mask_zero=True),
        layers.Bidirectional(layers.LSTM(32, return_sequences=True, dropout=0.1)),
        layers.LSTM(32),
        layers.Dense(10),
    ]
    model = keras.Sequential([keras.Input([side], dtype="int32"), *stack])
    return classifying(model, padded_tokens(rng, side), 10, rng)


def penalty(rng, side=32):
    """A Wasserstein critic with its gradient penalty."""
    stack = [keras.Input([side, side, 3])]
    for width in (16, 32, 64):
        stack += [
            layers.Conv2D(width, 4, 2, "same"),
            layers.LayerNormalization(),
            layers.LeakyReLU(0.2),
        ]
    critic = keras.Sequential([*stack, layers.Flatten(), layers.Dropout(0.2), layers.Dense(1)])
    real, fake = (tf.constant(x) for x in rng.normal(size=(2, 8, side, side, 3)).astype("float32"))

    def score(images):
        return tf.cast(critic(images, training=True), tf.float32)

    def loss():
        mixed = real + tf.random.uniform([8, 1, 1, 1]) * (fake - real)
        with tf.GradientTape() as tape:
            tape.watch(mixed)
            scores = score(mixed)
        slopes = tf.sqrt(tf.reduce_sum(tape.gradient(scores, mixed) ** 2, [1, 2, 3]))
        return tf.reduce_mean(score(fake) - score(real)) + 10 * tf.reduce_mean((slopes - 1) ** 2)

    return critic, loss


def scan(rng):
    """A gated recurrent network in JAX: its weights, and its loss as a function of them."""
    import jax
    import jax.numpy as jnp

    shapes = {"gates": (48, 64), "state": (48, 32), "head": (32, 10)}
    weights = {
        name: {"w": jnp.float32(rng.normal(size=shape) / 7), "b": jnp.zeros(shape[1])}
        for name, shape in shapes.items()
    }
    xs, labels = jnp.float32(rng.normal(size=(20, 8, 16))), rng.integers(0, 10, 8)

    def loss(weights):
        def dense(name, *parts):
            return jnp.concatenate(parts, -1) @ weights[name]["w"] + weights[name]["b"]

        def cell(h, x):
            reset, keep = jnp.split(jax.nn.sigmoid(dense("gates", x, h)), 2, -1)
            h = keep * h + (1 - keep) * jnp.tanh(dense("state", x, reset * h))
            return h, h

        _, states = jax.lax.scan(cell, jnp.zeros((8, 32)), xs)
        return -jax.nn.log_softmax(dense("head", states.mean(0)))[np.arange(8), labels].mean()

    return weights, loss


def pretrained(rng):
    """A BERT of six blocks with its published weights, learning to pair questions and answers."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(PRETRAINED, "tokenizer.json")).compile()
    texts = [np.trim_zeros(tokenizer.encode(pair[k]).ids) for k in (0, 1) for pair in PAIRS]
    tokens = keras.utils.pad_sequences(texts, padding="post")
    mask = np.float32(tokens > 0)
    model = tf.Module()
    w = model.weights = {
        name: tf.Variable(value, name=name)
        for name, value in load_file(hf_hub_download(PRETRAINED, "model.safetensors")).items()
        if value.dtype.kind == "f" and "pooler" not in name
    }

    def dense(name, x):
        return tf.einsum("bti,oi->bto", x, w[f"{name}.weight"]) + w[f"{name}.bias"]

    def normed(name, x):
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        scale, shift = (w[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return tf.nn.batch_normalization(x, mean, variance, shift, scale, 1e-12)

    def block(name, x):
        q, k, v = (
            tf.reshape(dense(f"{name}.attention.self.{part}", x), [*tokens.shape, 12, 32])
            for part in ("query", "key", "value")
        )
        scores = tf.einsum("bqhd,bkhd->bhqk", q, k) / 32**0.5 - 1e9 * (1 - mask[:, None, None])
        mixed = tf.einsum("bhqk,bkhd->bqhd", tf.nn.dropout(tf.nn.softmax(scores), 0.1), v)
        attended = dense(f"{name}.attention.output.dense", tf.reshape(mixed, x.shape))
        x = normed(f"{name}.attention.output", x + tf.nn.dropout(attended, 0.1))
        fed = dense(f"{name}.output.dense", tf.nn.gelu(dense(f"{name}.intermediate.dense", x)))
        return normed(f"{name}.output", x + tf.nn.dropout(fed, 0.1))

    def loss():
        rows = {"word": tokens, "position": np.arange(tokens.shape[1]), "token_type": 0}
        x = sum(tf.gather(w[f"embeddings.{kind}_embeddings.weight"], rows[kind]) for kind in rows)
        x = normed("embeddings", x)
        for k in range(6):
            x = block(f"encoder.layer.{k}", x)
        questions, answers = tf.split(tf.nn.l2_normalize(tf.einsum("btd,bt->bd", x, mask), -1), 2)
        logits = 5 * tf.matmul(questions, answers, transpose_b=True)
        assert (np.argmax(logits, 1) == np.arange(len(PAIRS))).all(), "the weights are not in place"
        return tf.reduce_mean(
            tf.nn.sparse_softmax_cross_entropy_with_logits(range(len(PAIRS)), logits)
        )

    return model, loss
