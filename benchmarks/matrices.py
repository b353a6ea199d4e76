"""The estimators on plain matrices, against the fastest peer that comes within 0.01% of the same objective.

The columns are standardised beforehand, at no charge, so a peer has nothing to do but solve.
Set ADELIE_PYTHON to the interpreter of an environment that has adelie, to include it among the peers.
"""

import os
from functools import partial

import numpy as np
import skglm
from common import call_external_peer, format_speedup, measure_best_time, print_heading, print_row, run_parts
from inputs import make_independent_columns, make_skewed_columns
from objectives import PENALTIES, compute_estimator_objective, compute_objective, make_class_labels
from sklearn import linear_model

from fitflow.models import LinearClassifier, LinearRegressor

SHAPES = [(500, 10), (5000, 60), (200_000, 30), (20_000, 400), (300, 5000)]
# The number of classes, α and the share of L1.
MODELS = {name: (0, *penalty) for name, penalty in PENALTIES.items()}
MODELS |= {"logistic": (2, 1e-3, 0), "logistic lasso": (2, 1e-3, 1), "softmax": (4, 1e-3, 0)}


def make_peers(shape, classes, alpha, l1_ratio):
    """Those that have a chance. The ones left out take many times as long on that shape."""
    rows, columns = shape
    wide, small, found = columns > rows, rows * columns < 2e6, {}
    if classes:
        logistic = partial(linear_model.LogisticRegression, alpha=alpha * rows, l1_ratio=l1_ratio, max_iter=2000)
        solvers = ["liblinear"] * small if l1_ratio else ["lbfgs", "newton-cg"] + ["newton-cholesky"] * (not wide)
        found |= {solver: logistic(solver=solver) for solver in solvers}
        found |= {"skglm": skglm.SparseLogisticRegression(alpha)} if l1_ratio and small else {}
    elif l1_ratio:
        net = partial(linear_model.ElasticNet, alpha, l1_ratio=l1_ratio, max_iter=10_000)
        found |= {"ElasticNet": net(), "skglm": skglm.ElasticNet(alpha, l1_ratio)} if small else {}
        found |= {} if wide else {"ElasticNet, Gram": net(precompute=True)}
    else:
        found["Ridge"] = linear_model.Ridge(alpha * rows or 1e-9)
        found |= {"LinearRegression": linear_model.LinearRegression()} if small and not alpha else {}
    return found


def find_fastest_peer(z, y, classes, alpha, l1_ratio, own_objective):
    """Its name and its time. `own_objective` is fitflow's objective, which none may undercut."""
    fits = {}
    if l1_ratio and "ADELIE_PYTHON" in os.environ:
        fits["adelie"] = call_external_peer("time_adelie", z, y, alpha, l1_ratio, python=os.environ["ADELIE_PYTHON"])
    if classes <= 2 and z.shape[1] <= z.shape[0]:
        fits["glum"] = call_external_peer("time_glum", z, y, alpha, l1_ratio)
    for name, peer in make_peers(z.shape, classes, alpha, l1_ratio).items():
        if name == "skglm":
            peer.fit(z, y)  # compiles
        fits[name] = measure_best_time(partial(peer.fit, z, y), 2)[0], peer.coef_, peer.intercept_
    objectives = {name: compute_objective(z, y, np.array(w), b, alpha, l1_ratio) for name, (_, w, b) in fits.items()}
    assert own_objective <= min(objectives.values()) * (1 + 1e-6) + 1e-12, (own_objective, objectives)
    near = [name for name in fits if objectives[name] <= own_objective * (1 + 1e-4) + 1e-12] or [
        min(objectives, key=objectives.get)
    ]
    return min(((name, fits[name][0]) for name in near), key=lambda peer: peer[1])


def iterate_problems(shape, make):
    x, y = make(*shape, seed=1)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    for name, (classes, alpha, l1_ratio) in MODELS.items():
        alpha *= (20 if classes else 5) if shape[1] > shape[0] else 1
        model = (LinearClassifier if classes else LinearRegressor)(1, alpha, l1_ratio)
        yield name, model, z, make_class_labels(y, classes) if classes else y, classes


def compare_with_peers(title, make):
    cells = {name: [] for name in MODELS}
    for shape in SHAPES:
        for name, model, z, y, classes in iterate_problems(shape, make):
            own_time, _ = measure_best_time(partial(model.fit, z, y), 4, pause=0.2)
            peer, peer_time = find_fastest_peer(
                z, y, classes, model.alpha, model.l1_ratio, compute_estimator_objective(model, z, y, z)
            )
            cells[name].append(f"{format_speedup(own_time, peer_time)} {peer}")
    print_heading(title, *(f"{rows:,} × {columns:,}" for rows, columns in SHAPES))
    for name, shown in cells.items():
        print_row(name, *shown)


def benchmark_correlated():
    compare_with_peers("Correlated, skewed columns", make_skewed_columns)


def benchmark_independent():
    compare_with_peers("Independent, normal columns", make_independent_columns)


if __name__ == "__main__":
    run_parts(benchmark_correlated, benchmark_independent)
