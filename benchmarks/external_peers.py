"""Peers that have no Python 3.15 wheels. An older interpreter runs this file and serves pickled calls on stdin."""

import pickle
import sys
import time

import numpy as np

_fitted_models = {}


def _time_fit(fit):
    """Return the shortest time of the calls that fit in 0.3 s, at least two, and the last result."""
    times = []
    while sum(times) < 0.3 or len(times) < 2:
        start = time.perf_counter()
        result = fit()
        times.append(time.perf_counter() - start)
    return min(times), result


def time_adelie(z, y, alpha, l1_ratio):
    import adelie

    z = np.asfortranarray(z)
    family = adelie.glm.binomial if y.dtype.kind == "i" else adelie.glm.gaussian
    options = {"alpha": l1_ratio, "lmda_path": np.array([alpha]), "early_exit": False, "progress_bar": False}
    seconds, state = _time_fit(lambda: adelie.grpnet(z, family(y.astype(float)), **options))
    return seconds, state.betas[-1].toarray(), float(state.intercepts[-1])


def time_glum(z, y, alpha, l1_ratio):
    import glum

    family = "binomial" if y.dtype.kind == "i" else "normal"
    estimator = glum.GeneralizedLinearRegressor(family=family, alpha=alpha, l1_ratio=l1_ratio)
    seconds, _ = _time_fit(lambda: estimator.fit(z, y))
    return seconds, estimator.coef_, estimator.intercept_


def fit_catboost(x, y):
    import catboost
    from sklearn.model_selection import train_test_split

    x_train, x_validation, y_train, y_validation = train_test_split(x, y, test_size=0.25, random_state=0)
    categories = list(x.select_dtypes("category"))
    options = {"learning_rate": 0.06, "cat_features": categories, "verbose": 0, "allow_writing_files": False}
    trial = catboost.CatBoostRegressor(3000, **options)
    trial.fit(x_train, y_train, eval_set=(x_validation, y_validation), early_stopping_rounds=100)
    _fitted_models["catboost"] = catboost.CatBoostRegressor(trial.best_iteration_ + 1, **options).fit(x, y)


def predict_catboost(x):
    return _fitted_models["catboost"].predict(x)


if __name__ == "__main__":
    while sys.stdin.buffer.peek(1):
        function_name, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(globals()[function_name](*arguments), sys.stdout.buffer)
        sys.stdout.flush()
