"""Descent against the exact solvers, planted models, and updates worked by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDRegressor

from fitflow.data.example_data import KING_COUNTY
from fitflow.models import LinearClassifier, LinearRegressor

SOLVERS = ["batch", "stochastic", "minibatch"]
pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def make_linear_dataset(rows=500, seed=0):
    rng = np.random.default_rng(seed)
    x = 2 * rng.random((rows, 1))
    return x, 4 + 3 * x[:, 0] + rng.standard_normal(rows)


def compute_mse_and_objective(model, x, y):
    w, error = model.scaled_coef_, np.mean((model.predict(x) - y) ** 2)
    return error, error / 2 + model.alpha * (model.l1_ratio * np.abs(w).sum() + (1 - model.l1_ratio) / 2 * w @ w)


@pytest.fixture(scope="module")
def sales():
    table = pd.read_csv(KING_COUNTY)
    return table.drop(columns=["id", "date", "price"]).to_numpy(float), table.price.to_numpy(float)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(0, 0), (0.01, 0), (1000, 1), (0.05, 0.5)])
def test_defaults_end_within_one_percent_on_king_county(sales, solver, alpha, l1_ratio):
    exact = LinearRegressor(2, alpha, l1_ratio).fit(*sales)
    model = LinearRegressor(2, alpha, l1_ratio, solver, random_state=0).fit(*sales)
    np.testing.assert_allclose(
        compute_mse_and_objective(model, *sales), compute_mse_and_objective(exact, *sales), rtol=0.01
    )
    if l1_ratio == 1:
        assert (model.scaled_coef_ == 0).sum() >= 0.8 * (exact.scaled_coef_ == 0).sum() > 10


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("rate", ["auto", "ladder", "constant", "optimal", "invscaling", "adaptive", "adam", "rmsprop"])
def test_every_solver_and_rate_recovers_a_line(solver, rate):
    model = LinearRegressor(solver=solver, learning_rate=rate, random_state=0).fit(*make_linear_dataset())
    np.testing.assert_allclose([model.intercept_, *model.coef_], [4, 3], atol=0.3)
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 2


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("rate", ["auto", "invscaling", "adam"])
def test_l1_gives_exact_zeros(solver, rate):
    rng = np.random.default_rng(1)
    x = rng.standard_normal((1000, 10))
    model = LinearRegressor(alpha=0.2, l1_ratio=1, solver=solver, learning_rate=rate, random_state=0)
    model.fit(x, 3 * x[:, 0] - 2 * x[:, 1] + rng.standard_normal(1000))
    assert model.coef_[:2].all()
    assert (model.coef_[2:] == 0).sum() >= 7


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("classes", "l1_ratio"), [(2, 0), (3, 0), (3, 1)])
def test_descent_reaches_newtons_probabilities(solver, classes, l1_ratio):
    x, y = make_linear_dataset()
    labels = np.digitize(y, [6.5, 8][: classes - 1])
    exact = LinearClassifier(2, 0.01, l1_ratio).fit(x, labels)
    model = LinearClassifier(2, 0.01, l1_ratio, solver, random_state=0, tol=1e-7).fit(x, labels)
    np.testing.assert_allclose(model.predict_proba(x), exact.predict_proba(x), atol=2e-3)


@pytest.mark.parametrize("rate", ["constant", "invscaling"])
def test_learning_rate_schedule_matches_scikit_learn(rate):
    # With one row there is no order to differ in, and the error falls by the same factors from any start.
    x, y = np.array([[1.0, 2.0]]), np.array([5.0])
    options = {"learning_rate": rate, "eta0": 0.02, "power_t": 0.4, "fit_intercept": False, "max_iter": 12}
    with pytest.warns(ConvergenceWarning):
        model = LinearRegressor(solver="stochastic", scaler="none", tol=0, random_state=0, **options).fit(x, y)
    reference = SGDRegressor(penalty=None, tol=None, **options).fit(x, y)
    assert np.sqrt(model.loss_curve_[-1] / model.loss_curve_[0]) == pytest.approx((5 - reference.predict(x)[0]) / 5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_bad_learning_rate_reports_too_high_or_too_low(solver):
    with pytest.raises(FloatingPointError, match="rate too high"):
        LinearRegressor(solver=solver, eta0=5, random_state=0).fit(*make_linear_dataset())
    with pytest.warns(ConvergenceWarning, match="rate too low"):
        LinearRegressor(solver=solver, eta0=1e-7, max_iter=30, random_state=0).fit(*make_linear_dataset())


def test_unscaled_columns_warn_of_stall(sales):
    with pytest.warns(ConvergenceWarning, match="stalled"):
        LinearRegressor(solver="batch", scaler="none", max_iter=500, random_state=0).fit(*sales)


def test_same_seed_gives_same_fit():
    first, again, other = (
        LinearRegressor(solver="minibatch", random_state=seed).fit(*make_linear_dataset()) for seed in (1, 1, 2)
    )
    assert first.loss_curve_ == again.loss_curve_
    assert first.loss_curve_[0] != other.loss_curve_[0]


def test_early_stopping_rolls_back_to_the_best_epoch():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((160, 50))
    y = x[:, 0] + rng.standard_normal(160)
    model = LinearRegressor(solver="batch", eta0=0.05, early_stopping=True, n_iter_no_change=7, random_state=0)
    curve = model.fit(x[:60], y[:60], X_val=x[60:], y_val=y[60:]).validation_loss_curve_
    assert model.status_ == "stopped early"
    assert model.n_iter_ == np.argmin(curve) == len(curve) - 8
    assert np.mean((model.predict(x[60:]) - y[60:]) ** 2) / 2 == pytest.approx(min(curve))


@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_partial_fit_learns_from_a_stream(solver):
    regressor, classifier = (
        LinearRegressor(solver=solver, random_state=0),
        LinearClassifier(solver=solver, random_state=0),
    )
    for seed in range(60):
        x, y = make_linear_dataset(200, seed)
        regressor.partial_fit(x, y)
        classifier.partial_fit(x, y > 7, classes=[False, True])
    np.testing.assert_allclose([regressor.intercept_, *regressor.coef_], [4, 3], atol=0.2)
    assert -classifier.intercept_[0] / classifier.coef_[0, 0] == pytest.approx(1, abs=0.1)
    assert not hasattr(LinearRegressor(), "partial_fit")


@pytest.mark.parametrize("rows", [321, 322, 20])
def test_short_last_minibatch_converges(rows):
    x = np.random.default_rng(0).standard_normal((rows, 8))
    y = x.sum(axis=1) + np.random.default_rng(1).standard_normal(rows)
    model = LinearRegressor(solver="minibatch", random_state=0).fit(x, y)
    assert model.status_ == "converged"
    np.testing.assert_allclose(model.coef_, np.linalg.lstsq(np.c_[x, np.ones(rows)], y)[0][:8], atol=0.02)
