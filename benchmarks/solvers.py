"""The estimators on polynomial terms, against the fastest peer at the same objective, from raw columns to a model.

python benchmarks/solvers.py [search|descent|classes]
"""

from functools import partial

import numpy as np
from common import format_speedup, measure_best_time, print_heading, print_row, run_parts
from inputs import make_skewed_columns
from matrices import make_peers
from objectives import PENALTIES, compute_estimator_objective, compute_objective, make_class_labels
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from fitflow.models import LinearClassifier, LinearRegressor, PolynomialSearch

ALPHAS = np.geomspace(1, 1e-4, 20)
DESCENT_SOLVERS = ("batch", "stochastic", "minibatch")


def make_term_pipeline(degree):
    powers = [StandardScaler(), PolynomialFeatures(degree, include_bias=False)] * (degree > 1)
    return make_pipeline(*powers, StandardScaler(copy=degree == 1))


def run_scikit_learn_search(x, y, x_val, y_val, degrees):
    """Expands once a degree; one eigendecomposition for ridge; `enet_path` on a precomputed Gram matrix."""
    best, centred = np.inf, y - y.mean()
    for degree in degrees:
        expand = make_term_pipeline(degree)
        z, z_val = expand.fit_transform(x), expand.transform(x_val)
        gram, slope = z.T @ z, z.T @ centred
        values, vectors = np.linalg.eigh(gram)
        paths = [vectors @ ((vectors.T @ slope)[:, None] / (values[:, None] + len(y) * ALPHAS))]
        options = {"alphas": ALPHAS, "precompute": gram, "Xy": slope, "check_input": False}
        paths += [linear_model.enet_path(z, centred, l1_ratio=ratio, **options)[1] for ratio in (0.5, 1)]
        errors = z_val @ np.hstack(paths) - (y_val - y.mean())[:, None]
        best = min(best, np.sqrt(np.einsum("ij,ij->j", errors, errors).min() / len(y_val)))
    return best


def run_grid_search(x, y, x_val, y_val, degrees):
    steps = [("scale", StandardScaler()), ("powers", PolynomialFeatures(include_bias=False))]
    pipeline = Pipeline([*steps, ("again", StandardScaler()), ("model", linear_model.Ridge())])
    nets = {"model": [linear_model.ElasticNet(precompute=True)], "model__alpha": ALPHAS, "model__l1_ratio": [0.5, 1]}
    grid = [{"powers__degree": degrees} | models for models in ({"model__alpha": ALPHAS * len(y)}, nets)]
    split = PredefinedSplit([-1] * len(y) + [0] * len(y_val))
    search = GridSearchCV(pipeline, grid, cv=split, scoring="neg_root_mean_squared_error", refit=False)
    return -search.fit(np.vstack([x, x_val]), np.r_[y, y_val]).best_score_


def benchmark_search():
    print_heading("Rows × columns, degrees", "Peer", "Peer, s", "fitflow, s", "Times faster", "RMSE over the peer's")
    for rows, columns, top in [(100_000, 10, 3), (500_000, 6, 3), (50_000, 25, 2), (20_000, 14, 3)]:
        x, y = make_skewed_columns(rows, columns)
        (x, x_val), (y, y_val), degrees = np.split(x, [rows * 3 // 4]), np.split(y, [rows * 3 // 4]), range(1, top + 1)
        estimator = PolynomialSearch(degrees, ALPHAS, [0, 0.5, 1])
        own_time, _ = measure_best_time(partial(estimator.fit, x, y, X_val=x_val, y_val=y_val), 5)
        peers = {"best scikit-learn": run_scikit_learn_search} | (
            {"GridSearchCV": run_grid_search} if columns == 10 else {}
        )
        for name, peer in peers.items():
            peer_time, error = measure_best_time(partial(peer, x, y, x_val, y_val, list(degrees)))
            print_row(
                f"{rows:,} × {columns}, 1–{top}",
                name,
                peer_time,
                own_time,
                peer_time / own_time,
                f"{estimator.validation_rmse_ / error:.5f}",
            )


def time_peer(peer, x, y, degree):
    return measure_best_time(lambda: peer.fit(make_term_pipeline(degree).fit_transform(x), y), 2)[0]


def time_descent_solvers(x, y, degree, alpha, l1_ratio):
    """For each kind of descent, its time to SGDRegressor's objective, and SGDRegressor's time.

    With its own rate SGDRegressor can diverge, so it gets the best of a ladder, at no charge.
    """
    z = make_term_pipeline(degree).fit_transform(x)
    options = {"penalty": "elasticnet" if alpha else None, "alpha": alpha, "l1_ratio": l1_ratio, "random_state": 0}
    ladder = [linear_model.SGDRegressor(eta0=rate, **options).fit(z, y) for rate in (1e-3, 3e-4, 1e-4, 3e-5)]
    objectives = [compute_objective(z, y, peer.coef_, peer.intercept_, alpha, l1_ratio) for peer in ladder]
    peer_time = time_peer(ladder[np.argmin(objectives)], x, y, degree)
    for solver in DESCENT_SOLVERS:
        # Left to itself, fitflow would go on to a lower objective than the peer's.
        model = LinearRegressor(degree, alpha, l1_ratio, solver, random_state=0)
        epochs = np.argmax(np.array(model.fit(x, y).loss_curve_) <= min(objectives))
        yield measure_best_time(partial(model.set_params(max_iter=epochs or None).fit, x, y))[0], peer_time


def benchmark_descent():
    print_heading("Times faster than SGDRegressor", *DESCENT_SOLVERS)
    x, y = make_skewed_columns(100_000, 10)
    for name, penalty in PENALTIES.items():
        print_row(name, *(format_speedup(*times) for times in time_descent_solvers(x, y, 3, *penalty)))


def benchmark_classes():
    print_heading("Model", "α", "Fastest peer", "Times faster")
    x, signal = make_skewed_columns(100_000, 10)
    z = make_term_pipeline(3).fit_transform(x)
    for count, alpha in [(2, 1e-5), (2, 1e-3), (3, 1e-5)]:
        model, y, times = LinearClassifier(3, alpha), make_class_labels(signal, count), {}
        own_time, _ = measure_best_time(partial(model.fit, x, y))
        for name, peer in make_peers(z.shape, count, alpha, 0).items():
            seconds = time_peer(peer, x, y, 3)
            if compute_objective(z, y, peer.coef_, peer.intercept_, alpha, 0) <= compute_estimator_objective(
                model, x, y, z
            ) * (1 + 1e-4):
                times[name] = seconds
        fastest = min(times, key=times.get)
        print_row(
            "logistic" if count == 2 else f"softmax, {count} classes",
            f"{alpha:g}",
            fastest,
            format_speedup(own_time, times[fastest]),
        )


if __name__ == "__main__":
    run_parts(benchmark_search, benchmark_descent, benchmark_classes)
