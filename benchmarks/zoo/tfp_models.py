"""TensorFlow Probability, in custom loops."""

import keras
import tensorflow as tf
import tensorflow_probability as tfp
from keras import layers

from . import data
from .keras_parts import Tap
from .step import identity
from .tf_parts import in_place

tfd, tfb = tfp.distributions, tfp.bijectors


def minimising(loss_of, batch, owners):
    """Adam on `loss_of(*batch)`, in a `tf.function`."""
    weights = [w for owner in owners for w in owner.trainable_variables]
    optimizer = keras.optimizers.Adam(0.01)
    optimizer.build(weights)

    @tf.function
    def step(*batch):
        with tf.GradientTape() as tape:
            loss = loss_of(*batch)
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    return in_place(step, batch, [*owners, optimizer])


def variational(seed, tap=identity):
    """Bayesian logistic regression, with a Gaussian posterior of full rank."""
    keras.utils.set_random_seed(seed)
    x, y = data.curve(seed, features=3)
    prior = tfd.Sample(tfd.StudentT(4.0, 0.0, 1.0), 3)
    posterior = tfd.MultivariateNormalTriL(
        tf.Variable(tf.zeros(3), name="mean"),
        tfp.util.TransformedVariable(0.5 * tf.eye(3), tfb.FillScaleTriL(), name="scale"),
    )

    def loss_of(x, outcomes):
        def log_joint(slopes):
            logits = tap(tf.matmul(slopes, x, transpose_b=True))
            likelihood = tfd.Independent(tfd.Bernoulli(logits=logits), 1)
            return prior.log_prob(slopes) + likelihood.log_prob(outcomes)

        return tfp.vi.monte_carlo_variational_loss(log_joint, posterior, sample_size=4)

    return minimising(loss_of, [x, (y[:, 0] > 0).astype("int32")], [posterior])


def mixture(seed, tap=identity):
    """A network that predicts a mixture of three Gaussians."""
    keras.utils.set_random_seed(seed)
    net = keras.Sequential([keras.Input([2]), layers.Dense(12, "tanh"), Tap(tap), layers.Dense(9)])

    def loss_of(x, y):
        logits, means, raw_scales = tf.split(net(x), 3, axis=1)
        components = tfd.Normal(means, 0.01 + tf.nn.softplus(raw_scales))
        predicted = tfd.MixtureSameFamily(tfd.Categorical(logits), components)
        return -tf.reduce_mean(predicted.log_prob(y[:, 0]))

    return minimising(loss_of, data.curve(seed), [net])


def flow(seed, tap=identity):
    """A normalising flow of two coupling layers, fitted by maximum likelihood."""
    keras.utils.set_random_seed(seed)
    nets = [
        keras.Sequential([keras.Input([2]), layers.Dense(8, "tanh"), *tapped, layers.Dense(4)])
        for tapped in ([Tap(tap)], [])
    ]

    def coupling(net):
        return tfb.RealNVP(2, shift_and_log_scale_fn=lambda x, _: tf.split(net(x), 2, axis=-1))

    def loss_of(x):
        chain = tfb.Chain([coupling(nets[0]), tfb.Permute([2, 3, 0, 1]), coupling(nets[1])])
        density = tfd.TransformedDistribution(tfd.MultivariateNormalDiag(tf.zeros(4)), chain)
        return -tf.reduce_mean(density.log_prob(x))

    return minimising(loss_of, [data.normal(seed, 16, 4)], nets)
