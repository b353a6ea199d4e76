"""Selection, diagnosis and the test, on planted models."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from fitflow.data import ingestion, splitting
from fitflow.data.rows import Labels
from fitflow.data.sources import dataframe
from fitflow.models.prediction.predict import predict_frame
from fitflow.settings.errors import InputError


def make_parabola(rows, seed):
    rng = np.random.default_rng(seed)
    x = 6 * rng.random(rows) - 3
    return pd.DataFrame({"x": x, "y": 0.5 * x**2 + x + 2 + rng.standard_normal(rows)})


def convert_to_frame(rows):
    return pd.DataFrame({n: v.to_text() if isinstance(v, Labels) else v for n, v in rows.columns.items()})


@pytest.mark.parametrize(
    ("rows", "options", "verdict"),
    [
        (100, {"degree": 1}, "underfit"),
        (100, {"degree": 2}, "good fit"),
        (40, {"degree": 15, "penalty": "none"}, "overfit"),
    ],
)
def test_verdict_is_correct_for_ninety_percent_of_seeds(fit, rows, options, verdict):
    verdicts = [fit(make_parabola(rows, seed), "y", **options).diagnosis.verdict for seed in range(50)]
    assert verdicts.count(verdict) >= 45


def test_advice_names_option_to_change(fit):
    assert "a higher degree (--degree" in fit(make_parabola(2000, 0), "y", degree=1).diagnosis.advice
    assert (
        "less penalty (--penalty ridge --alpha" in fit(make_parabola(2000, 0), "y", degree=3, alpha=50).diagnosis.advice
    )


def test_linear_signal_selects_degree_one(fit):
    x = np.random.default_rng(0).random(3000) * 2
    run = fit(pd.DataFrame({"x": x, "y": 4 + 3 * x + np.random.default_rng(1).standard_normal(3000)}), "y")
    assert (run.winner.degree, run.winner.log_target, run.model.predicted_statistic) == (1, False, "mean")
    np.testing.assert_allclose(predict_frame(run.model, pd.DataFrame({"x": [0, 1]})).prediction, [4, 7], atol=0.1)


def test_grid_extends_when_winner_is_at_its_edge(fit):
    x = np.linspace(-2, 2, 600)
    run = fit(
        pd.DataFrame({"x": x, "y": x**4 - 3 * x**2 + np.random.default_rng(0).normal(0, 0.05, 600)}),
        "y",
        terms="polynomial",
    )
    assert run.winner.degree == 4
    assert any("degree 4 was tried too" in note for note in run.notes)


@pytest.mark.parametrize(
    "options", [{}, {"terms": "smooth"}, {"cv": 3, "degree": 2}, {"solver": "minibatch", "degree": 1}]
)
def test_test_targets_do_not_affect_selection_or_fit(homes, fit, options):
    frame = homes()
    first = fit(frame, **options)
    frame.loc[first.test_rows.row_ids, "price"] = np.linspace(-5, 1e9, first.row_counts["test"])
    second = fit(frame, **options)
    assert second.scores["rmse"] > 100 * first.scores["rmse"]
    assert (second.winner, second.model.intervals, second.diagnosis) == (
        first.winner,
        first.model.intervals,
        first.diagnosis,
    )
    np.testing.assert_array_equal(second.model.fit.coefficients, first.model.fit.coefficients)


def test_model_is_invariant_to_units(homes, fit):
    frame = homes().assign(id=np.arange(400) // 2 + 900)  # the split then goes by id, not by the values
    other = frame.assign(area=frame.area * 10.7639, price=frame.price / 1e4)
    for terms in ("polynomial", "smooth"):
        here, there = (predict_frame(fit(each, terms=terms).model, each).prediction for each in (frame, other))
        np.testing.assert_allclose(there * 1e4, here, rtol=1e-4)


def test_scores_agree_with_scikit_learn(homes, fit):
    frame = homes()
    run = fit(frame)
    test = frame.iloc[run.test_rows.row_ids]
    predicted = predict_frame(run.model, test).prediction
    assert (run.metric.name, run.model.predicted_statistic) == ("rmsle", "median")
    assert [run.scores[key] for key in ("rmse", "mae", "r2", "rmsle")] == pytest.approx(
        [
            metrics.root_mean_squared_error(test.price, predicted),
            metrics.mean_absolute_error(test.price, predicted),
            metrics.r2_score(test.price, predicted),
            metrics.root_mean_squared_error(np.log(test.price), np.log(predicted)),
        ]
    )
    assert run.scores["rmsle"] < 0.065 < run.evaluation.scores.baseline["rmsle"]  # the planted noise is 0.05


@pytest.mark.parametrize("classes", [2, 3])
def test_class_scores_agree_with_scikit_learn(homes, fit, classes):
    frame = homes(600, noise=0.3).assign(price=lambda f: pd.qcut(f.price, classes, labels=[*"abc"][:classes]))
    run = fit(frame, degree=1)
    test = frame.iloc[run.test_rows.row_ids]
    predictions, averaging = (
        predict_frame(run.model, test),
        {"pos_label": "b"} if classes == 2 else {"average": "macro"},
    )
    probabilities = predictions.filter(like="probability_").to_numpy()
    assert run.scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(test.price, predictions.prediction),
            "log_loss": metrics.log_loss(test.price, probabilities),
            "precision": metrics.precision_score(test.price, predictions.prediction, **averaging),
            "recall": metrics.recall_score(test.price, predictions.prediction, **averaging),
            "f1": metrics.f1_score(test.price, predictions.prediction, **averaging),
            "roc_auc": metrics.roc_auc_score(
                test.price, probabilities[:, 1] if classes == 2 else probabilities, multi_class="ovr"
            ),
        }
    )
    np.testing.assert_array_equal(
        run.evaluation.scores.confusion_matrix, metrics.confusion_matrix(test.price, predictions.prediction)
    )


def test_class_weights_and_a_threshold_raise_recall(homes, fit):
    frame = homes(1000, noise=0.5).assign(price=lambda f: np.where(f.price > f.price.quantile(0.88), "yes", "no"))
    plain, *shifted = (
        fit(frame, degree=1, **o).scores["recall"]
        for o in ({}, {"class_weight": "balanced"}, {"class_weight": "yes=8"}, {"threshold": 0.15})
    )
    assert min(shifted) > plain + 0.2


def test_classifier_selects_gam_for_periodic_signal(fit):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 20, 2000)
    run = fit(pd.DataFrame({"x": x, "y": rng.random(2000) < 1 / (1 + np.exp(-3 * np.sin(x)))}), "y")
    assert run.winner.terms == "smooth"
    np.testing.assert_allclose(
        predict_frame(run.model, pd.DataFrame({"x": [np.pi * 2.5, np.pi * 3.5]})).iloc[:, 2], [0.95, 0.05], atol=0.06
    )


def test_all_solvers_are_compared_and_failed_fit_is_not_selected(homes, fit):
    leaderboard = fit(homes(), solver="all", degree=2, penalty="ridge").selection.leaderboard
    assert {each.hyperparameters.solver for each in leaderboard} == {"normal", "batch", "stochastic", "minibatch"}
    assert max(each.validation_loss for each in leaderboard) < 1.1 * min(each.validation_loss for each in leaderboard)
    run = fit(homes(), solver="batch", degree=1, penalty="none", eta0=[1e-7, 0.1, 10], max_iter=400)
    statuses = {each.hyperparameters.learning_rate: each.status for each in run.selection.leaderboard}
    assert statuses == {
        "rate 0.1": "converged",
        "rate 1e-07": "stalled: rate too low",
        "rate 10": "diverged: rate too high",
    }
    assert run.winner.learning_rate == "rate 0.1"
    with pytest.raises(InputError, match="No fit can be selected.*rate too high"):
        fit(homes(), solver="batch", degree=1, scaler="none", eta0=0.1)


def test_early_stopping_carries_into_the_refit(homes, fit):
    run = fit(homes(100, noise=0.3), solver="batch", degree=3, penalty="none", early_stopping=True)
    assert run.selection.winner.status == "stopped early"
    assert run.selection.winner.spec.epoch_count == np.argmin(run.selection.winner.solution.validation_loss_history)


def test_two_way_split_selects_by_cross_validation(homes, fit):
    run = fit(homes(200), split="7:3", terms="polynomial")
    assert (len(run.plan.folds), len(run.selection.winner.validation_losses), run.row_counts["test"]) == (5, 140, 60)


def test_pruning_drops_noise_and_keeps_signal(homes, fit):
    noise = pd.DataFrame(np.random.default_rng(5).random((600, 4)), columns=[*"wxyz"])
    run = fit(homes(600).join(noise), terms="polynomial", prune=True, keep="w")
    assert run.inspection.excluded == dict.fromkeys("xyz", "no help on the validation rows")
    assert set(run.model.inputs.parsers) == {"area", "age", "district", "w"}


@pytest.mark.parametrize("prune", [False, True])
def test_invalid_coordinates_are_refused(homes, fit, prune):
    with pytest.raises(InputError, match="--coordinates must name two numeric columns.*'district'"):
        fit(homes(), coordinates=["age", "district"], prune=prune)


def test_max_iter_limits_newton_iterations(homes, fit):
    frame = homes(noise=0.3).assign(price=lambda f: f.price > f.price.median())
    with pytest.raises(InputError, match="No fit can be selected.*out of iterations"):
        fit(frame, solver="newton", degree=1, penalty="ridge", alpha=1e-4, max_iter=1)


def test_wide_table_respects_term_limit(fit):
    x = np.random.default_rng(0).standard_normal((300, 40))
    frame = pd.DataFrame(x).add_prefix("c").assign(y=3 * x[:, 7] + 2 * x[:, 9] + x[:, 7] * x[:, 9] + 0.1 * x[:, 0] ** 3)
    run = fit(frame, "y", terms="polynomial", penalty="lasso", interaction_only=True)
    assert run.scores["r2"] > 0.98
    assert any("Degree 2 is limited to" in note for note in run.notes)
    assert (
        "c7 × c9" in run.model.fit.basis.format_column_names()
        and "c7^2" not in run.model.fit.basis.format_column_names()
    )
    with pytest.raises(InputError, match="Degree 3 on 40 numeric columns makes 12,340 terms"):
        fit(frame, "y", degree=3)


@pytest.mark.parametrize("terms", ["polynomial", "smooth"])
def test_fit_and_scores_use_all_rows_beyond_sample(homes, fit, monkeypatch, terms):
    frame = homes(6000)
    whole = fit(frame, terms=terms)
    for module in (splitting, ingestion):
        monkeypatch.setattr(module, "SAMPLE_ROWS", 400)
    sampled = fit(frame, terms=terms)
    assert len(sampled.plan.split.development.sample) < 400
    test = frame.iloc[whole.test_rows.row_ids]
    assert sampled.scores["mae"] == pytest.approx(
        (predict_frame(sampled.model, test).prediction - test.price).abs().mean()
    )
    assert sampled.scores["rmsle"] < 1.04 * whole.scores["rmsle"]


@pytest.mark.parametrize(
    ("file", "target"),
    [("king_county.csv", "price"), ("california.csv", "median_house_value"), ("ames.txt", "SalePrice")],
)
def test_no_worse_than_scikit_learns_polynomial_ridge_on_the_same_rows(data_directory, fit, file, target):
    run = fit(data_directory / "housing" / file, target)
    parts = run.plan.split
    rows = parts.train.sample, parts.validation.sample, parts.development.sample, run.test_rows
    (train, validation, both, test), y = map(convert_to_frame, rows), [np.log(each.target) for each in rows]
    numbers = list(train.select_dtypes("number"))

    def make_ridge(degree, alpha):
        powers = make_pipeline(SimpleImputer(), StandardScaler(), PolynomialFeatures(degree), StandardScaler())
        terms = make_column_transformer(
            (powers, numbers), remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        )
        return make_pipeline(terms, Ridge(alpha))

    grid = [(degree, alpha) for degree in (1, 2) for alpha in (1, 10, 100, 1000)]
    best = min(
        grid,
        key=lambda choice: metrics.mean_squared_error(y[1], make_ridge(*choice).fit(train, y[0]).predict(validation)),
    )
    assert run.scores["rmsle"] <= metrics.root_mean_squared_error(y[3], make_ridge(*best).fit(both, y[2]).predict(test))


@pytest.mark.parametrize(("file", "target"), [("concrete.csv", "strength"), ("bike.csv", "cnt")])
def test_default_search_is_no_worse_than_best_polynomial(data_directory, fit, file, target):
    default, polynomial = (fit(data_directory / "other" / file, target, **o) for o in ({}, {"terms": "polynomial"}))
    metric = default.metric.name
    assert default.scores[metric] <= polynomial.scores[metric]


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("options", [{"terms": "smooth"}, {"degree": 2}, {"degree": 1, "solver": "minibatch"}], ids=str)
def test_time_split_handles_batches_without_training_rows(homes, fit, monkeypatch, task, options):
    frame = homes(4000, noise=0.2).assign(day=np.arange(4000) // 7 * 1.5)
    frame = frame.assign(price=frame.price > frame.price.median()) if task == "classification" else frame
    whole = fit(frame, split_by_time="day", refit_all=False, **options)
    monkeypatch.setattr(dataframe, "BATCH_ROWS", 500)
    for module in (splitting, ingestion):
        monkeypatch.setattr(module, "SAMPLE_ROWS", 1500)
    streamed = fit(frame, split_by_time="day", **options)
    assert len(streamed.plan.split.train.stream) == 8
    metric = "rmsle" if task == "regression" else "log_loss"
    assert streamed.scores[metric] == pytest.approx(whole.scores[metric], rel=0.1)


@pytest.mark.parametrize("row_count", [10, 25])
def test_ranges_of_tiny_tables_reach_nominal_coverage(homes, fit, row_count):
    fresh, coverages = homes(500, seed=999, noise=0.15), []
    for seed in range(25):
        predictions = predict_frame(fit(homes(row_count, seed, noise=0.15).drop(columns="age")).model, fresh)
        coverages.append(fresh.price.between(predictions.lower, predictions.upper).mean())
    assert 0.86 <= np.mean(coverages) <= 0.96


@pytest.mark.parametrize("row_count", [40, 2000])
@pytest.mark.parametrize("task", ["regression", "classification"])
def test_target_without_signal_has_no_skill(homes, fit, row_count, task):
    for seed in range(4):
        noise = np.random.default_rng(100 + seed).lognormal(12, 0.5, row_count)
        frame = homes(row_count, seed).assign(price=noise if task == "regression" else noise > 2e5)
        assert fit(frame).diagnosis.verdict == "no skill"


def test_weak_signal_has_skill(homes, fit):
    assert fit(homes(3000, noise=2.5)).diagnosis.verdict == "good fit"


@pytest.mark.parametrize("degree", [51, 300, 4000])
def test_degree_past_limit_is_refused(homes, fit, degree):
    with pytest.raises(InputError, match="degree cannot be.*less than or equal to 50"):
        fit(homes()[["area", "price"]], degree=degree)
