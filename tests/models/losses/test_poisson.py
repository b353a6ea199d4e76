"""Poisson regression against scikit-learn and planted rates."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import PoissonRegressor
from sklearn.preprocessing import StandardScaler

from fitflow.models import LinearRegressor, SmoothRegressor
from fitflow.models.estimators import smooth

pytestmark = pytest.mark.filterwarnings("error")


def make_counts(row_count=1000, column_count=4, intercept=1.0):
    rng = np.random.default_rng(0)
    x = StandardScaler().fit_transform(rng.standard_normal((row_count, column_count)))
    return x, rng.poisson(np.exp(intercept + x[:, :3] @ [0.5, -0.3, 0.2]))


def fit_reference(x, y, alpha):
    return PoissonRegressor(alpha=alpha, solver="newton-cholesky", tol=1e-10).fit(x, y)


@pytest.mark.parametrize("intercept", [-3, 1, 9])
@pytest.mark.parametrize(("row_count", "column_count", "alpha"), [(1000, 4, 0), (30_000, 20, 0.01), (100, 400, 0.1)])
def test_newton_matches_scikit_learn(row_count, column_count, alpha, intercept):
    x, y = make_counts(row_count, column_count, intercept)
    model = LinearRegressor(alpha=alpha, loss="poisson").fit(x, y)
    np.testing.assert_allclose(model.predict(x), fit_reference(x, y, alpha).predict(x), rtol=1e-4)


@pytest.mark.parametrize("solver", ["batch", "stochastic", "minibatch"])
@pytest.mark.parametrize("rate", ["auto", "ladder", "constant", "optimal", "invscaling", "adaptive", "adam", "rmsprop"])
def test_descent_matches_scikit_learn(solver, rate):
    x, y = make_counts()
    model = LinearRegressor(alpha=0.01, loss="poisson", solver=solver, learning_rate=rate, random_state=0).fit(x, y)
    np.testing.assert_allclose(model.coef_, fit_reference(x, y, 0.01).coef_, atol=0.05)


def test_lasso_satisfies_optimality_conditions():
    x, y = make_counts(column_count=10)
    model = LinearRegressor(alpha=0.15, l1_ratio=1, loss="poisson").fit(x, y)
    gradient = x.T @ (model.predict(x) - y) / len(y)
    np.testing.assert_allclose(gradient[:3], [-0.15, 0.15, -0.15], atol=1e-6)
    assert not model.coef_[3:].any() and np.abs(gradient[3:]).max() < 0.15


@pytest.mark.parametrize("sample_rows", [100_000, 2000])
@pytest.mark.parametrize("intercept", [0, 5])
def test_gam_recovers_planted_rates(intercept, sample_rows, monkeypatch):
    monkeypatch.setattr(smooth, "SAMPLE_ROWS", sample_rows)
    rng = np.random.default_rng(0)
    x, z, codes = rng.random(8000), rng.random(8000), rng.integers(0, 200, 8000)
    log_rate = intercept + np.sin(6 * x) + 2 * (x - 0.5) * (z - 0.5) + rng.normal(0, 0.3, 200)[codes]
    frame, counts = pd.DataFrame({"x": x, "z": z, "shop": [f"shop {i}" for i in codes]}), rng.poisson(np.exp(log_rate))
    predictions = SmoothRegressor(loss="poisson").fit(frame, counts).predict(frame)
    assert np.std(np.log(predictions) - log_rate) < (0.03 if intercept else 0.18)
    assert predictions.sum() == pytest.approx(counts.sum(), rel=0.005)


@pytest.mark.parametrize("estimator", [LinearRegressor, SmoothRegressor])
def test_negative_target_is_refused(estimator):
    x, y = make_counts()
    with pytest.raises(ValueError, match="needs a non-negative y, and its minimum is -1"):
        estimator(loss="poisson").fit(x, y - 1)
