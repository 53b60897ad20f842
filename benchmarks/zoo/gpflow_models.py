"""Gaussian processes of GPflow, in float64, with the optimisers of tf-keras."""

import gpflow
import tensorflow as tf
import tf_keras

from . import data
from .step import identity
from .tf_parts import in_place


def minimising(model, batch):
    """Adam on the model's training loss, in a `tf.function`."""
    optimizer = tf_keras.optimizers.Adam(0.01)
    optimizer.build(model.trainable_variables)

    @tf.function
    def step(*batch):
        with tf.GradientTape() as tape:
            loss = model.training_loss(batch) if batch else model.training_loss()
        optimizer.minimize(loss, model.trainable_variables, tape=tape)
        return loss

    return in_place(step, batch, [model, optimizer])


def regression(seed, tap=identity):
    """Exact regression, by the marginal likelihood. The model holds its data."""

    class Kernel(gpflow.kernels.SquaredExponential):
        def K(self, X, X2=None):
            return tap(super().K(X, X2))

    model = gpflow.models.GPR(
        data.curve(seed, dtype="float64"),
        Kernel(lengthscales=[1.0, 1.5]) + gpflow.kernels.Linear(0.1),
        mean_function=gpflow.mean_functions.Constant(),
        noise_variance=0.1,
    )
    return minimising(model, ())


def sparse(seed, tap=identity):
    """A sparse variational classifier on a minibatch, whose inducing points are trained too."""

    class Likelihood(gpflow.likelihoods.Bernoulli):
        def _variational_expectations(self, X, Fmu, Fvar, Y):
            return super()._variational_expectations(X, tap(Fmu), Fvar, Y)

    x, y = data.curve(seed, dtype="float64")
    model = gpflow.models.SVGP(
        gpflow.kernels.Matern52(),
        Likelihood(),
        inducing_variable=data.curve(seed + 1, count=5, dtype="float64")[0],
        q_mu=0.3 * data.normal(seed, 5, 1).astype("float64"),
        num_data=10 * len(x),
    )
    return minimising(model, [x, (y > 0).astype("float64")])
