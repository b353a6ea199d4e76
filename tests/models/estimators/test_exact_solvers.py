"""The exact solvers against certified values, SciPy and scikit-learn."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fitflow.models import LinearClassifier, LinearRegressor, PolynomialSearch

NIST = {"Norris": 1, "Pontius": 2, "NoInt1": 1, "NoInt2": 1, "Filip": 10, "Longley": 1}
NIST |= {f"Wampler{i}": 5 for i in range(1, 6)}


def make_dataset(rows=400, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    x = np.exp(0.4 * (rng.standard_normal((rows, columns)) + rng.standard_normal((rows, 1)))) * [*range(1, columns + 1)]
    return x, 3 + x[:, 0] * x[:, 1] - 2 * x[:, 2] + rng.standard_normal(rows)


def make_term_pipeline(x, degree, scaler=StandardScaler, **options):
    return make_pipeline(scaler(), PolynomialFeatures(degree, include_bias=False, **options), scaler()).fit(x)


def make_reference_estimator(alpha, l1_ratio, rows):
    if l1_ratio == 0:
        return Ridge(alpha * rows)
    return ElasticNet(alpha, l1_ratio=l1_ratio, tol=1e-13, max_iter=200_000)


@pytest.mark.parametrize("name", NIST)
def test_coefficients_match_nist_certified_values(data_directory, name):
    text = (data_directory / "nist" / f"{name}.dat").read_text()
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)", text, re.M), float)
    data = np.loadtxt(text.split("Data:")[-1].splitlines()[1:])
    intercept = not name.startswith("NoInt")
    model = LinearRegressor(degree=NIST[name], fit_intercept=intercept).fit(data[:, 1:], data[:, 0])
    np.testing.assert_allclose(np.r_[[model.intercept_] * intercept, model.coef_], certified, rtol=1e-10)


@pytest.mark.parametrize(("columns", "degree", "interaction_only"), [(4, 1, False), (6, 3, False), (5, 3, True)])
def test_least_squares_agrees_with_scipy(columns, degree, interaction_only):
    x, y = make_dataset(3000, columns)
    expected = scipy.linalg.lstsq(PolynomialFeatures(degree, interaction_only=interaction_only).fit_transform(x), y)[0]
    model = LinearRegressor(degree, interaction_only=interaction_only).fit(x, y)
    np.testing.assert_allclose(np.r_[model.intercept_, model.coef_], expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("name", "scaler"), [("standard", StandardScaler), ("minmax", MinMaxScaler), ("maxabs", MaxAbsScaler)]
)
def test_penalised_fits_agree_with_scikit_learn(l1_ratio, name, scaler):
    x, y = make_dataset()
    z = make_term_pipeline(x, 2, scaler).transform(x)
    expected = make_reference_estimator(0.02, l1_ratio, len(x)).fit(z, y)
    model = LinearRegressor(2, 0.02, l1_ratio, scaler=name).fit(x, y)
    np.testing.assert_allclose(model.scaled_coef_, expected.coef_, atol=1e-6)
    np.testing.assert_array_equal(model.scaled_coef_ == 0, expected.coef_ == 0)
    from_raw_coefficients = PolynomialFeatures(2, include_bias=False).fit_transform(x) @ model.coef_ + model.intercept_
    np.testing.assert_allclose([model.predict(x), from_raw_coefficients], [expected.predict(z)] * 2, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_fit_with_more_terms_than_rows_matches_scikit_learn(l1_ratio):
    x, y = make_dataset(60, 30)
    z = make_term_pipeline(x, 2).transform(x)
    expected = make_reference_estimator(0.1, l1_ratio, len(x)).fit(z, y)
    np.testing.assert_allclose(LinearRegressor(2, 0.1, l1_ratio).fit(x, y).scaled_coef_, expected.coef_, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("extra", [lambda x: x[:, 0] + 7, lambda x: np.full(len(x), 14.62), lambda x: x[:, :2].sum(1)])
def test_redundant_column_changes_no_prediction(extra, l1_ratio):
    x, y = make_dataset()
    wider = np.column_stack([x, extra(x)])
    model = LinearRegressor(2, 1e-9 * l1_ratio, l1_ratio).fit(wider, y)
    np.testing.assert_allclose(model.predict(wider), LinearRegressor(2).fit(x, y).predict(x), atol=1e-4)
    assert np.abs(model.scaled_coef_).max() < 100


def test_units_and_single_precision_change_no_prediction():
    x, y = make_dataset()
    x = x.astype(np.float32)
    expected = LinearRegressor(3, 0.01, 0.5).fit(x.astype(float), y).predict(x.astype(float))
    np.testing.assert_allclose(LinearRegressor(3, 0.01, 0.5).fit(x, y).predict(x), expected)
    other = x * np.array([1e-6, 1, 1e9, 3.28]) + [0, 1e6, 0, 32]
    np.testing.assert_allclose(LinearRegressor(3, 0.01, 0.5).fit(other, y).predict(other), expected, atol=1e-6)


def test_every_candidate_of_a_search_agrees_with_scikit_learn():
    x, y = make_dataset(900, 5)
    search = PolynomialSearch([1, 2, 3], np.geomspace(1, 0.003, 10), [0, 0.5, 1])
    search.fit(x[:600], y[:600], X_val=x[600:], y_val=y[600:])
    assert len(search.results_) == 90
    for degree, rows in search.results_.groupby("degree"):
        z = make_term_pipeline(x[:600], degree).transform(x)
        for row in rows.itertuples():
            errors = (
                make_reference_estimator(row.alpha, row.l1_ratio, 600).fit(z[:600], y[:600]).predict(z[600:]) - y[600:]
            )
            assert row.validation_rmse == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-6)
    assert search.validation_rmse_ == search.results_.validation_rmse.min()
    refit = LinearRegressor(**search.best_params_).fit(x[:600], y[:600])
    np.testing.assert_allclose(search.best_estimator_.coef_, refit.coef_, atol=1e-8)


def test_tie_selects_lower_degree():
    x, _ = make_dataset()
    search = PolynomialSearch([1, 2, 3], [0], [0]).fit(x, x @ [1, 2, 3, 4])
    assert search.best_params_["degree"] == 1


@pytest.mark.parametrize(("classes", "rows"), [(2, 500), (4, 500), (3, 25_000)])
@pytest.mark.parametrize(("l1_ratio", "class_weight"), [(0, None), (0, "balanced"), (0.5, None)])
def test_probabilities_agree_with_scikit_learn(classes, rows, l1_ratio, class_weight):
    x, y = make_dataset(rows, 3)
    labels = np.digitize(y, np.quantile(y, np.linspace(0.1, 1, classes + 1)[1:-1]))
    weights = None if class_weight is None else len(y) / classes / np.bincount(labels)[labels]
    z = make_term_pipeline(x, 2).transform(x)
    if weights is not None:  # a weight counts in the scaling of the terms, as a repeated row would
        z = StandardScaler().fit(z, sample_weight=weights).transform(z)
        x, degree = z, 1
    else:
        degree = 2
    solver = "saga" if l1_ratio else "newton-cholesky"
    expected = LogisticRegression(alpha=rows / 100, l1_ratio=l1_ratio, solver=solver, tol=1e-9, max_iter=5000)
    expected.fit(z, labels, sample_weight=weights)
    model = LinearClassifier(degree, 0.01, l1_ratio, class_weight=class_weight).fit(x, labels)
    np.testing.assert_allclose(model.predict_proba(x), expected.predict_proba(z), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_separable_classes_give_finite_coefficients(classes):
    x = np.linspace(0, 1, 60)[:, None]
    labels = np.arange(60) * classes // 60
    model = LinearClassifier().fit(x, labels)
    assert np.abs(model.coef_).max() < 1e4
    assert (model.predict(x) == labels).all()


def test_threshold_changes_predicted_class():
    x, y = make_dataset()
    model = LinearClassifier(threshold=0.8).fit(x, y > 0)
    np.testing.assert_array_equal(model.predict(x), model.predict_proba(x)[:, 1] >= 0.8)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator", [LinearRegressor(), LinearRegressor(2, 0.01, 0.5), LinearClassifier(), PolynomialSearch()], ids=str
)
def test_scikit_learn_accepts_the_estimator(estimator):
    check_estimator(estimator)


def make_factor_dataset(rows, columns, common):
    """Standardised columns that share one factor to this degree, and a signal in ten of them."""
    rng = np.random.default_rng(1)
    z = StandardScaler().fit_transform(rng.standard_normal((rows, columns)) + common * rng.standard_normal((rows, 1)))
    return z, z[:, :10] @ rng.standard_normal(10) / 3 + rng.standard_normal(rows)


@pytest.mark.parametrize("common", [0, 2])
@pytest.mark.parametrize(("rows", "columns", "classes"), [(4000, 120, 2), (3000, 60, 4), (80, 400, 3), (450, 800, 2)])
def test_quasi_newton_classifier_matches_scikit_learn(rows, columns, classes, common):
    z, y = make_factor_dataset(rows, columns, common)
    labels = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
    expected = LogisticRegression(alpha=rows / 100, solver="newton-cg", tol=1e-10, max_iter=1000).fit(z, labels)
    actual = LinearClassifier(alpha=0.01).fit(z * 3 + 1, labels).predict_proba(z * 3 + 1)
    np.testing.assert_allclose(actual, expected.predict_proba(z), atol=3e-5)


@pytest.mark.parametrize(("alpha", "common"), [(0.1, 0), (0.1, 0.5), (0.003, 0)])
def test_wide_lasso_matches_scikit_learn(alpha, common):
    z, y = make_factor_dataset(1500, 700, common)
    expected = make_reference_estimator(alpha, 0.9, 1500).set_params(precompute=True).fit(z, y).coef_
    actual = LinearRegressor(1, alpha, 0.9).fit(z, y).coef_
    np.testing.assert_allclose(actual, expected, atol=1e-8)
    np.testing.assert_array_equal(actual == 0, expected == 0)


@pytest.mark.parametrize("change", [np.asfortranarray, pd.DataFrame, lambda x: np.repeat(x, 2, axis=1)[:, ::2], list])
def test_fit_is_independent_of_memory_layout(change):
    x, y = make_dataset(700)
    np.testing.assert_array_equal(LinearRegressor(2).fit(change(x), y).coef_, LinearRegressor(2).fit(x, y).coef_)


@pytest.mark.parametrize(
    "options", [{"degree": 0}, {"degree": 1.5}, {"alpha": -1}, {"alpha": np.nan}, {"scaler": ["z"]}]
)
def test_invalid_parameter_raises_with_its_name(options):
    with pytest.raises(ValueError, match=f"'{next(iter(options))}' parameter"):
        LinearRegressor(**options).fit(*make_dataset())
