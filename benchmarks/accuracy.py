"""RMSE of log price on six housing tables, against LightGBM, CatBoost and polynomial ridge; and the ranges' coverage.

Each split removes exact duplicates, gives every contender the same 80% of the rows, and has it price the rest.
fitflow gets the raw cells and `refit_all`. The peers take most of the time: `--peers FILE` keeps their scores.
"""

import argparse
import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from boosters import PEERS, parse_features
from common import print_heading, print_row
from inputs import get_data_path

# The file, its target, the area by which a peer may divide the price, and how to read its cells as text.
TABLES = {
    "King County": ("king_county.csv", "price", "sqft_living", {}),
    "California": ("california.csv", "median_house_value", None, {}),
    "Ames": ("ames.txt", "SalePrice", "Gr Liv Area", {"sep": "\t"}),
    "Singapore": ("singapore_resale.csv", "resale_price", "floor_area_sqm", {}),
    "Beijing": ("beijing.csv", "价格(万元)", "面积(㎡)", {"encoding": "gbk"}),
    "Ningbo": ("ningbo.csv", "总价", "建筑面积", {}),
}


def read_raw_cells(name):
    file, _, _, options = TABLES[name]
    cells = pd.read_csv(get_data_path(f"housing/{file}"), dtype=str, keep_default_na=False, **options)
    return cells.drop_duplicates().reset_index(drop=True)


def draw_test_mask(rows, seed):
    return np.random.default_rng(seed).permutation(rows) < rows // 5


def compute_rmse(predicted, actual):
    return float(np.sqrt(np.mean((predicted - actual) ** 2)))


def score_peers(name, seed):
    _, target, area, _ = TABLES[name]
    x, price = parse_features(read_raw_cells(name), target)
    test, y = draw_test_mask(len(x), seed), np.log(price)
    offsets = [np.zeros(len(x))] + ([np.log(x[area].to_numpy())] if area else [])
    return {
        peer: [compute_rmse(fit(x[~test], (y - offset)[~test])(x[test]) + offset[test], y[test]) for offset in offsets]
        for peer, fit in PEERS.items()
    }


def score_fitflow(name, seed):
    from fitflow.flows import predict, train

    cells, target = read_raw_cells(name), TABLES[name][1]
    test, price = draw_test_mask(len(cells), seed), parse_features(cells, target)[1]
    cells[~test].to_csv(f"{name}.csv", index=False)
    run_process = train(f"{name}.csv", target=target, refit_all=True)
    predictions = predict(cells[test].drop(columns=target), model=run_process.model_uri)
    covered = (predictions.lower <= price[test]) & (price[test] <= predictions.upper)
    return compute_rmse(np.log(predictions.prediction), np.log(price[test])), float(covered.mean())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--peers", type=lambda path: Path(path).resolve())
    options = parser.parse_args()
    peer_scores = json.loads(options.peers.read_text()) if options.peers and options.peers.exists() else {}
    seeds = range(options.first_seed, options.first_seed + options.splits)
    for seed in seeds:
        for name in TABLES:
            peer_scores[f"{name} {seed}"] = peer_scores.get(f"{name} {seed}") or score_peers(name, seed)
            if options.peers:
                options.peers.write_text(json.dumps(peer_scores))
    print_heading("Table", *PEERS, "fitflow", "Ratio to the best peer", "90% ranges cover")
    ratios = []
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for name in TABLES:
            peers = [np.mean([peer_scores[f"{name} {seed}"][peer] for seed in seeds], axis=0).min() for peer in PEERS]
            # A few hundred test rows measure coverage only roughly, so a small table gets more splits for that.
            coverage_seeds = range(
                seeds.start, seeds.start + len(seeds) * (3 if len(read_raw_cells(name)) < 5000 else 1)
            )
            errors, covered = np.transpose([score_fitflow(name, seed) for seed in coverage_seeds])
            own_error, covered = errors[: len(seeds)].mean(), covered.mean()
            ratios.append(own_error / min(peers))
            print_row(name, *(f"{score:.4f}" for score in [*peers, own_error]), f"{ratios[-1]:.3f}", f"{covered:.1%}")
    print(f"\nGeometric mean of the ratios: {np.exp(np.mean(np.log(ratios))):.3f}")


if __name__ == "__main__":
    main()
