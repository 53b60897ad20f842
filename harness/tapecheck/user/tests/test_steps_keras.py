"""`audit(model, x, y)` and the callback. The last test runs the others on the JAX back end."""

import numpy as np
import pytest

import tapecheck
from tapecheck.user.tests import models
from tapecheck.user.tests.apart import run_apart

keras = pytest.importorskip("keras")

X = np.random.default_rng(0).normal(size=(4, 4))


def compiled(*middle, **options):
    keras.utils.set_random_seed(0)
    first = keras.layers.Dense(4, kernel_regularizer="l2", name="first")
    model = keras.Sequential([keras.Input([4]), first, *middle, keras.layers.Dense(4, name="last")])
    model.compile(**{"optimizer": "adam", "loss": "mse", "metrics": ["mae"], **options})
    return model


@pytest.mark.parametrize("name", ["float32", "mixed_float16"])
@pytest.mark.parametrize("factor", [1.0, 1.5])
def test_the_step_that_fit_runs(policy, name, factor):
    policy(name)
    model = compiled(keras.layers.Dropout(0.2, seed=1), models.bad(factor))
    model.optimizer.initial_scale = 64.0
    report = tapecheck.audit(model, X, X, sample_weight=np.arange(4.0))
    first = "right" if factor == 1 else "wrong"
    assert [x.status for x in report.weights] == [first] * 2 + ["right"] * 2, report
    assert report.weights[0].name.endswith("first/kernel")


def test_an_optimiser_with_no_state_of_its_own():
    assert tapecheck.audit(compiled(optimizer="sgd", metrics=None), X, X).ok


def test_sums_that_stall_in_bfloat16_are_named(policy):
    if keras.backend.backend() != "jax":
        pytest.skip("they stall so on JAX")
    policy("mixed_bfloat16")
    keras.utils.set_random_seed(0)
    layers, tokens = keras.layers, np.random.default_rng(0).zipf(1.3, (32, 256)).clip(max=99)
    model = keras.Sequential(
        [
            keras.Input([256], dtype="int32"),
            layers.Embedding(100, 4),
            layers.Conv1D(4, 3),
            layers.GlobalAveragePooling1D(),
            layers.Dense(1, dtype="float32"),
        ]
    )
    model.compile("sgd", "mse")
    report = tapecheck.audit(model, tokens, np.ones(32))
    fired = {defect.id for defect in report.defects if defect.fires}
    assert fired == {"jax-scatter-add-bfloat16", "jax-broadcast-bfloat16"}, report
    assert [x.status for x in report.weights] == ["wrong", "right", "wrong", "right", "right"]


def test_the_step_in_another_precision():
    (path,) = tapecheck.audit(compiled(), X, X, paths="mixed_bfloat16").paths
    assert path.status == "measured"
    assert 1e-4 < max(gap.error for gap in path.gaps) < 0.1


def test_a_release_that_cannot_recast_says_so(monkeypatch):
    monkeypatch.delattr(keras, "DTypePolicy")
    (path,) = tapecheck.audit(compiled(), X, X, paths="mixed_bfloat16").paths
    assert "cannot recast" in path.summary


def test_sample_weights_count():
    report = tapecheck.audit(compiled(), X, X, sample_weight=np.zeros(4))
    assert [x.status for x in report.weights] == ["right", "zero", "zero", "zero"], report


@pytest.mark.parametrize("method", ["fit", "train_on_batch"])
def test_a_function_that_trains_is_told_the_call(method):
    model = compiled()
    with pytest.raises(tapecheck.UsageError, match=r"audit\(model, x, y\)"):
        tapecheck.audit(lambda: getattr(model, method)(X, X))


def test_a_model_that_is_not_compiled_is_refused():
    with pytest.raises(tapecheck.UsageError, match="compile it"):
        tapecheck.audit(keras.Sequential([keras.Input([4]), keras.layers.Dense(4)]), X, X)


def fitted(x, *callbacks):
    model = compiled(keras.layers.Dropout(0.2, seed=1))
    model.fit(x, np.ones_like(x), 4, epochs=2, shuffle=False, verbose=0, callbacks=[*callbacks])
    return model


def test_the_callback_leaves_training_as_it_was():
    x, callback = np.tile(X, (6, 1)), tapecheck.AuditCallback()
    np.testing.assert_equal(fitted(x, callback).get_weights(), fitted(x).get_weights())
    assert callback.first.ok
    assert callback.broken is None


def test_the_callback_keeps_the_step_that_breaks():
    x, callback = np.tile(X, (16, 1)), tapecheck.AuditCallback()
    x[4 * 9 + 1, 2] = np.nan
    fitted(x, callback)
    assert callback.step == 9
    np.testing.assert_equal(np.asarray(callback.batch[0]), x[36:40].astype("float32"))
    assert all(np.isfinite(weight).all() for weight in callback.weights)
    assert "The batch" in callback.broken.failures[0].detail


@pytest.mark.slow
def test_on_the_jax_back_end():
    pytest.importorskip("jax")
    if keras.backend.backend() != "jax":
        run_apart("test_steps_keras", KERAS_BACKEND="jax")
