import numpy as np
import pandas as pd
import pytest

from fitflow.models.prediction.predict import predict_frame


@pytest.mark.parametrize(
    ("placeholders", "scale"),
    [([0], 1), ([1] * 10, 1), ([0] * 130 + [10] * 6 + [100, 500], 1), ([-1] * 20, 1), ([0, 1, 1], 1e-3)],
)
def test_placeholder_prices_are_set_aside_and_counted(homes, prepare, placeholders, scale):
    frame = homes().assign(price=lambda f: f.price * scale)
    frame.loc[: len(placeholders) - 1, "price"] = placeholders
    for seed in range(3):  # so that a single one falls in each partition
        prepared = prepare(frame, seed=seed)
        split = prepared.split
        assert (
            prepared.statistics.usable_count
            == split.development.row_count + split.test.row_count
            == 400 - len(placeholders)
        )
        assert f"Set aside {len(placeholders)} row" in prepared.notes[-1] and "--min-target" in prepared.notes[-1]
    assert prepare(frame, min_target=-1).statistics.usable_count == 400


def test_placeholder_prices_do_not_bias_model(homes, fit):
    run = fit(homes(600).assign(price=lambda f: f.price.where(f.index % 3 > 0, 0)))
    home = pd.DataFrame({"area": [100], "age": 0, "district": "North"})
    assert predict_frame(run.model, home).prediction[0] == pytest.approx(300_000, rel=0.03)
    assert run.scores["rmsle"] < 0.065


@pytest.mark.parametrize(
    ("name", "draw"),
    [
        ("claim_amount", lambda rng: rng.lognormal(8, 1, 400) * (rng.random(400) < 0.13)),
        ("claim_amount", lambda rng: rng.lognormal(8, 0.3, 400) * (rng.random(400) < 0.99)),
        ("y", lambda rng: rng.lognormal(8, 0.5, 400) * (rng.random(400) < 0.6)),
        ("y", lambda rng: rng.poisson(6, 400)),
        ("price", lambda rng: rng.lognormal(8, 1, 400) * (rng.random(400) < 0.13)),
        ("price", lambda rng: rng.normal(40, 30, 400)),
        ("price", lambda rng: rng.lognormal(np.where(np.arange(400) % 5, 13, 7), 0.3)),
        ("price", lambda rng: rng.lognormal(0, 0.5, 400).round(1)),
    ],
)
def test_real_small_values_stay(homes, prepare, name, draw):
    frame = homes().drop(columns="price").assign(**{name: draw(np.random.default_rng(0))})
    assert prepare(frame, name).statistics.usable_count == 400


def test_min_target_replaces_learnt_threshold(homes, prepare):
    assert prepare(homes(), min_target=2e5).statistics.usable_count == (homes().price >= 2e5).sum()
