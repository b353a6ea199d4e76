"""The smooth model against planted surfaces and a dense solve."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning

from fitflow.models import SmoothRegressor
from fitflow.models.gam import constants
from fitflow.models.prediction.predict import predict_frame


def make_spatial_dataset(rows, seed):
    """Homes and the true log of their prices: a curve, a hill on the map, 300 estates and one interaction."""
    rng = np.random.default_rng(seed)
    north, east, area, age = rng.random(rows), rng.random(rows), rng.lognormal(4.5, 0.4, rows), rng.uniform(0, 80, rows)
    estate = rng.integers(0, 300, rows)
    truth = 8 + 0.8 * np.log(area) + 0.2 * np.cos(age / 12) + np.random.default_rng(9).normal(0, 0.15, 300)[estate]
    truth += 0.8 * np.exp(-40 * ((north - 0.3) ** 2 + (east - 0.6) ** 2)) + 0.3 * np.log(area / 90) * (age / 40 - 1)
    frame = pd.DataFrame(
        {"lat": 47 + north, "lon": east - 122, "area": area, "age": age, "estate": [f"e{i}" for i in estate]}
    )
    return frame, truth, np.exp(truth + 0.1 * rng.standard_normal(rows))


def compute_log_rmse(model):
    new, truth, _ = make_spatial_dataset(2000, 1)
    return np.sqrt(np.mean((np.log(model.predict(new)) - truth) ** 2))


def test_planted_spatial_model_is_recovered():
    frame, _, price = make_spatial_dataset(5000, 0)
    model = SmoothRegressor().fit(frame, price)
    assert compute_log_rmse(model) < 0.04
    assert {"area", "age"} in [set(block.fields) for block in model.fit_.basis.terms]
    assert np.ptp(np.log(model.predict(frame[:50])) - model.contributions(frame[:50]).sum(axis=1)) < 1e-9


def test_rare_feature_has_constant_contribution_where_absent():
    rng = np.random.default_rng(0)
    x, pool = rng.random(6000), rng.random(6000) < 0.05
    frame = pd.DataFrame({"x": x, "pool": pool})
    model = SmoothRegressor().fit(frame, np.sin(6 * x) + pool * (1 + 2 * x) + 0.1 * rng.standard_normal(6000))
    parts = model.contributions(frame)[~pool]
    assert parts.pool.std() < 1e-6
    assert (parts.x - np.sin(6 * x[~pool])).std() < 0.02


def test_gam_is_robust_to_target_outliers(fit):
    frame, _, price = make_spatial_dataset(5000, 0)
    price[::50] *= 100
    price[1::100] = 1
    assert compute_log_rmse(SmoothRegressor().fit(frame, price)) < 0.045
    run = fit(frame.assign(price=price))
    new, truth, _ = make_spatial_dataset(2000, 1)

    assert np.sqrt(np.mean((np.log(predict_frame(run.model, new).prediction) - truth) ** 2)) < 0.05
    assert run.scores["rmsle"] > 0.5  # the test rows keep their errors


@pytest.mark.parametrize("noise", ["even", "growing"])
def test_intervals_cover_each_band_and_widen_for_unseen_levels(fit, noise):

    def make_sales(rows, seed):
        frame, truth, _ = make_spatial_dataset(rows, seed)
        spread = 0.1 if noise == "even" else 0.1 * np.exp(0.8 * (truth - 11.7))
        return frame.assign(price=np.exp(truth + spread * np.random.default_rng(seed + 7).standard_normal(rows)))

    model, new = fit(make_sales(6000, 0)).model, make_sales(6000, 1)
    predictions = predict_frame(model, new)
    inside = new.price.between(predictions.lower, predictions.upper)
    assert 0.88 <= inside.mean() <= 0.925
    assert inside.groupby(pd.qcut(predictions.prediction, 3)).mean().between(0.85, 0.95).all()
    unknown = predict_frame(model, new.assign(estate="new"))
    assert np.log(unknown.upper / unknown.lower).mean() > 1.3 * np.log(predictions.upper / predictions.lower).mean()


def test_unconverged_fit_reports_status_and_is_not_selected(fit, monkeypatch):
    frame, _, price = make_spatial_dataset(2000, 0)
    monkeypatch.setattr(constants, "MAX_CG_ITERATIONS", 1)
    monkeypatch.setattr(constants, "CG_TOLERANCE", 1e-9)
    with pytest.warns(ConvergenceWarning, match="out of iterations"):
        assert SmoothRegressor().fit(frame, price).status_ == "stalled: out of iterations"
    run = fit(frame.assign(price=price))
    assert run.winner.is_polynomial
    assert [each.status for each in run.selection.leaderboard if not each.is_successful] == [
        "stalled: out of iterations"
    ]


def test_refit_after_time_split_follows_newest_rows(homes, fit):
    day = np.arange(3000) / 3
    frame = homes(3000).assign(
        day=day, price=lambda f: f.price * np.exp(2e-4 * day - 1.5e-3 * np.maximum(day - 800, 0))
    )
    newest = frame[-150:]
    predictions = predict_frame(fit(frame, terms="smooth", split_by_time="day").model, newest).prediction
    assert abs(np.log(predictions / newest.price).mean()) < 0.01
