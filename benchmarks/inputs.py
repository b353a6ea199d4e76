"""The benchmarks' inputs: the real tables, and made-up ones."""

import os
from pathlib import Path

import numpy as np
import pandas as pd


def get_data_path(name):
    if "FITFLOW_DATA" not in os.environ:
        raise SystemExit("Set FITFLOW_DATA to the folder of real tables; docs/benchmarks.md lists them.")
    return Path(os.environ["FITFLOW_DATA"]) / name


def make_skewed_columns(rows, columns, seed=0):
    """Correlated, log-normal columns on different scales, and a noisy cubic signal in them."""
    rng = np.random.default_rng(seed)
    normal = 0.6 * rng.standard_normal((rows, 1)) + 0.8 * rng.standard_normal((rows, columns))
    x = np.exp(0.4 * normal) * 10.0 ** rng.integers(0, 4, columns)
    z = (x - x.mean(axis=0)) / x.std(axis=0)
    signal = z @ rng.standard_normal(columns) / np.sqrt(columns)
    for _ in range(6):
        i, j, k = rng.integers(0, columns, 3)
        signal += 0.15 * rng.standard_normal() * z[:, i] * z[:, j] + 0.04 * rng.standard_normal() * z[
            :, [i, j, k]
        ].prod(1)
    return x, signal + 0.5 * rng.standard_normal(rows)


def make_independent_columns(rows, columns, seed=0):
    """Normal columns, and a signal that is linear in some of them. This is the best case for the peers' solvers."""
    rng = np.random.default_rng(seed)
    x, slopes = rng.standard_normal((rows, columns)), rng.standard_normal(columns)
    slopes[max(5, min(columns * 3 // 10, rows // 15)) :] = 0
    return x, x @ slopes / np.linalg.norm(slopes) + rng.standard_normal(rows)


def make_homes(rows, columns=10, levels=20, seed=2):
    """Homes with skewed numbers, a district, and a price."""
    x, y = make_skewed_columns(rows, columns, seed)
    rng = np.random.default_rng(seed)
    level = (levels * rng.random(rows) ** 2).astype(int)
    price = np.exp(12 + 0.2 * np.tanh(y / 3) * 3 + rng.normal(0, 0.2, levels)[level])
    return (
        pd.DataFrame(x.round(3))
        .add_prefix("x")
        .assign(district=np.char.add("d", level.astype(str)), price=price.round())
    )
