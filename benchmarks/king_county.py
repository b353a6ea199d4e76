"""The commands and the smooth model on the bundled sales: python benchmarks/king_county.py [commands|gam|prediction]"""

import contextlib
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from boosters import fit_catboost, fit_lightgbm, parse_features
from common import BENCHMARK_DIRECTORY, FITFLOW, measure_best_time, print_heading, print_row, run_parts, run_process

from fitflow.data.example_data import KING_COUNTY
from fitflow.models import SmoothRegressor


def time_command(*line, repeats=3, in_new_directory=False, **environment):
    """Start to exit. `fresh` gives each repeat a new folder, and so a new MLflow database."""
    times = []
    for _ in range(repeats):
        with contextlib.chdir(tempfile.mkdtemp(dir=".") if in_new_directory else "."):
            times.append(run_process(*line, **environment)[0])
    return min(times)


def write_sales():
    pd.read_csv(KING_COUNTY).to_csv("king_county.csv", index=False)
    return Path("king_county.csv").resolve()


def benchmark_commands():
    sales = write_sales()
    train = FITFLOW, "train", sales, "--target", "price"
    print_heading("Command, on King County", "Seconds", "Stock pipeline, s", "Times faster")
    empty = {name: tempfile.mkdtemp(dir=Path.cwd()) for name in ("NUMBA_CACHE_DIR", "PREFECT_HOME", "MPLCONFIGDIR")}
    print_row(
        "`train`, the very first: compiles, and makes both databases",
        time_command(*train, repeats=1, in_new_directory=True, **empty),
        "",
        "",
    )
    for name, in_new_directory in (("`train`, in a new folder", True), ("`train`, again", False)):
        stock, own_time = (
            time_command(
                sys.executable,
                BENCHMARK_DIRECTORY / "stock_pipeline.py",
                sales,
                repeats=2,
                in_new_directory=in_new_directory,
            ),
            time_command(*train, in_new_directory=in_new_directory),
        )
        print_row(name, own_time, stock, stock / own_time)
    run_process(FITFLOW, "export", "king_county", "exported")
    for name, arguments in {
        "`--help`": ["--help"],
        "`inspect`": ["inspect", sales, "--target", "price"],
        "`predict`, from an exported folder": ["predict", sales, "--model", "exported"],
        "`predict --explain`, from that folder": ["predict", sales, "--model", "exported", "--explain"],
        "`predict`, by name, as a logged flow": ["predict", sales, "--model", "king_county"],
    }.items():
        print_row(name, time_command(FITFLOW, *arguments), "", "")


def benchmark_prediction():
    import mlflow

    from fitflow.flows import predict, train

    sales = pd.read_csv(KING_COUNTY)
    uri, (x, price) = train(sales, "price").model_uri, parse_features(sales, "price")
    row_indices = np.random.default_rng(0).integers(0, len(sales), 1_000_000)
    booster, pyfunc, many = fit_lightgbm(x, np.log(price)), mlflow.pyfunc.load_model(uri), sales.iloc[row_indices]
    estimator = SmoothRegressor().fit(sales.drop(columns="price"), sales.price)
    many.to_csv("many.csv", index=False)
    run_process(FITFLOW, "export", uri, "priced-with")
    print_heading("Pricing King County homes", "LightGBM, s", "fitflow, s", "Times faster")
    peer_time, _ = measure_best_time(partial(booster, x.iloc[row_indices]))
    for name, call in {
        "pyfunc": partial(pyfunc.predict, many),
        "flow": partial(predict, many, uri),
        "estimator": partial(estimator.predict, many),
        "command, CSV to CSV": partial(run_process, FITFLOW, "predict", "many.csv", "--model", "priced-with"),
    }.items():
        print_row(f"a million rows, {name}", peer_time, (own_time := measure_best_time(call)[0]), peer_time / own_time)
    peer_time, own_time = (
        np.median([measure_best_time(call, 1, pause=0)[0] for _ in range(200)])
        for call in (partial(booster, x[:1]), partial(pyfunc.predict, sales[:1]))
    )
    print_row("one row, pyfunc", peer_time, own_time, peer_time / own_time)


def benchmark_gam():
    x, price = parse_features(pd.read_csv(KING_COUNTY), "price")
    print_heading(
        "Fitting King County", "CatBoost with early stopping and a refit, s", "SmoothRegressor, s", "Times faster"
    )
    fit_catboost(x[:100], np.log(price[:100]))  # starts the peer process
    peer_time, own_time = (
        measure_best_time(partial(fit_catboost, x, np.log(price)))[0],
        measure_best_time(partial(SmoothRegressor().fit, x, price))[0],
    )
    print_row(f"{len(x):,} rows", peer_time, own_time, peer_time / own_time)


if __name__ == "__main__":
    run_parts(benchmark_commands, benchmark_gam, benchmark_prediction)
