"""Each feature, through each interface that offers it, on four shapes of table and beside its peer.

python benchmarks/features.py [training|estimators|prediction]
"""

import sys
import time
from functools import cache, partial

import numpy as np
import pandas as pd
from boosters import train_lightgbm
from common import (
    BENCHMARK_DIRECTORY,
    FITFLOW,
    format_seconds,
    format_speedup,
    measure_best_time,
    print_heading,
    print_row,
    run_parts,
    run_process,
)
from inputs import make_homes
from objectives import PENALTIES
from solvers import ALPHAS, DESCENT_SOLVERS, run_scikit_learn_search, time_descent_solvers

from fitflow.models import PolynomialSearch, SmoothRegressor
from fitflow.settings.progress import listen_to_progress

# Rows, numbers and levels.
SHAPES = {"small": (300, 5, 8), "large": (150_000, 10, 20), "wide": (600, 200, 8), "many levels": (20_000, 6, 4000)}
# The options, the number of classes, and the stock pipeline's job.
FEATURES = {
    "defaults": ({}, 0, "search"),
    "`--solver normal`": ({"solver": "normal"}, 0, "search"),
    "`--terms smooth`": ({"terms": "smooth"}, 0, "smooth"),
    "`--cv 5`": ({"cv": 5}, 0, "cv"),
    **{f"`--solver {solver}`": ({"solver": solver, "degree": 1}, 0, "descent") for solver in DESCENT_SOLVERS},
    "2 classes": ({}, 2, "classes"),
    "4 classes": ({}, 4, "classes"),
}
# Explaining with LightGBM takes milliseconds a row, so both sides explain no more rows than this.
EXPLAINED = 5000


@cache
def make_table(shape, classes=0):
    homes = make_homes(*SHAPES[shape], seed=7)
    return (
        homes.assign(price=pd.qcut(homes.price, classes, make_class_labels=[*"abcd"][:classes])) if classes else homes
    )


@cache
def write_file(shape, classes=0, rows=None):
    make_table(shape, classes)[:rows].to_csv(path := f"{shape.split()[0]}-{classes}-{rows}.csv", index=False)
    return path


def split_features(shape):
    return make_table(shape).drop(columns="price").astype({"district": "category"}), make_table(shape).price


def print_table(title, measure_shape):
    """`measure_shape` returns a shape's cells by the name of their row."""
    found = [measure_shape(shape) for shape in SHAPES]
    print_heading(title, *SHAPES)
    for name in found[0]:
        print_row(name, *(cells[name] for cells in found))


@cache
def time_stock_pipeline(path, job):
    """The command's seconds, and the flow's."""
    whole, printed = run_process(sys.executable, BENCHMARK_DIRECTORY / "stock_pipeline.py", path, job)
    return whole, float(printed.split()[-1])


def benchmark_training():
    from fitflow.flows import train

    stage_start_times = {}
    for options, classes, _ in FEATURES.values():  # compiles
        train(write_file("small", classes), "price", **options)

    def measure_shape(shape):
        cells = {}
        for name, (options, classes, job) in FEATURES.items():
            path, arguments = write_file(shape, classes), [f"--{option}={value}" for option, value in options.items()]
            own_time = (
                run_process(FITFLOW, "train", path, "--target", "price", *arguments)[0],
                measure_best_time(partial(train, path, "price", **options), 1)[0],
            )
            cells[name] = " · ".join(map(format_speedup, own_time, time_stock_pipeline(path, job), strict=False))
            report = stage_start_times["Registering the model"] - stage_start_times["Writing the report"]
            cells.setdefault("of the defaults, the report and logging", format_seconds(report))
        return cells

    with listen_to_progress(lambda message: stage_start_times.update({message: time.perf_counter()})):
        print_table("Command · flow", measure_shape)


def benchmark_estimators():
    def measure_shape(shape):
        (frame, price), search = split_features(shape), PolynomialSearch([1] if shape == "wide" else [1, 2], ALPHAS)
        x, y, cut = frame.select_dtypes("number").to_numpy(), np.log(price.to_numpy()), len(price) * 3 // 4
        own_time = measure_best_time(partial(search.fit, x[:cut], y[:cut], X_val=x[cut:], y_val=y[cut:]))[0]
        peer_time = measure_best_time(
            partial(run_scikit_learn_search, x[:cut], y[:cut], x[cut:], y[cut:], search.degrees)
        )[0]
        cells = {"`PolynomialSearch`": format_speedup(own_time, peer_time)}
        descent_times = np.array([list(time_descent_solvers(x, y, 1, *penalty)) for penalty in PENALTIES.values()]).sum(
            axis=0
        )
        cells |= {
            f'`solver="{solver}"`': format_speedup(*times)
            for solver, times in zip(DESCENT_SOLVERS, descent_times, strict=True)
        }
        own_time, peer_time = (
            measure_best_time(partial(fit, frame, y), 2)[0] for fit in (SmoothRegressor().fit, train_lightgbm)
        )
        return cells | {"`SmoothRegressor`": format_speedup(own_time, peer_time)}

    print_table("Estimator", measure_shape)


def benchmark_prediction():
    import mlflow

    from fitflow.flows import predict, train

    def measure_shape(shape):
        (x, price), directory, script = (
            split_features(shape),
            f"{shape} model",
            (sys.executable, BENCHMARK_DIRECTORY / "stock_commands.py"),
        )
        uri, booster = train(write_file(shape), "price").model_uri, train_lightgbm(x, np.log(price))
        run_process(FITFLOW, "export", uri, directory)
        booster.save_model("booster.txt")
        pyfunc, estimator = mlflow.pyfunc.load_model(uri), SmoothRegressor().fit(x, price)
        own_time, peer_time = (
            run_process(FITFLOW, "inspect", write_file(shape), "--target", "price"),
            run_process(*script, "inspect", write_file(shape)),
        )
        cells = {"`inspect`, command": format_speedup(own_time[0], peer_time[0])}
        for name, explain, rows in (("`predict`", False, None), ("`--explain`", True, EXPLAINED)):
            path = write_file(shape, 0, rows)
            own_time = run_process(FITFLOW, "predict", path, "--model", directory, *["--explain"] * explain)[0]
            peer_time = run_process(*script, "explain" if explain else "predict", path, "booster.txt")[0]
            cells[f"{name}, command"] = format_speedup(own_time, peer_time)
            peer_time = measure_best_time(partial(booster.predict, x[:rows], pred_contrib=explain), 1)[0]
            for interface, call in {
                "flow": partial(predict, x[:rows], uri, explain=explain),
                "pyfunc": partial(pyfunc.predict, x[:rows], params={"explain": explain}),
                "estimator": partial(estimator.contributions if explain else estimator.predict, x[:rows]),
            }.items():
                cells[f"{name}, {interface}"] = format_speedup(measure_best_time(call, 2)[0], peer_time)
        return cells

    print_table("Inspecting and pricing", measure_shape)


if __name__ == "__main__":
    run_parts(benchmark_training, benchmark_estimators, benchmark_prediction)
