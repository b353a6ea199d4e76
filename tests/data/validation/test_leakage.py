import numpy as np
import pandas as pd
import pytest

from fitflow.data.inspection import inspect_table
from fitflow.settings.errors import InputError
from fitflow.settings.run import load_settings


def find_excluded(data, target="price", **options):
    inspection = inspect_table(data, load_settings(target=target, **options))
    assert not inspection.questions
    return set(inspection.excluded)


def draw_noise(deviation, seed=5, size=400):
    return np.exp(np.random.default_rng(seed).normal(0, deviation, size))


@pytest.mark.parametrize(
    "leak",
    [
        lambda f: f.price,
        lambda f: (f.price / 7.1).round(),
        lambda f: f.price + 25_000,
        lambda f: np.log(f.price).round(3),
        lambda f: np.log10(f.price).round(3),
        lambda f: f.price.where(f.index % 5 == 0),
        lambda f: f.price.map("Sold for ${:,.0f}".format),
        lambda f: f.district + (f.price / 1e4).map(" {:.0f}万".format).where(f.index % 4 > 0, ""),
    ],
)
def test_column_that_restates_target_is_excluded(homes, leak):
    frame = homes()
    assert find_excluded(frame.assign(extra=leak(frame))) == {"extra"}


def test_keep_overrides_leak_exclusion(homes):
    assert find_excluded(homes().assign(extra=lambda f: f.price), keep="extra") == set()


def test_price_like_factor_of_target_is_excluded(homes):
    frame = homes().assign(price_per_m2=lambda f: (f.price / f.area).round())
    assert find_excluded(frame) == {"price_per_m2"}
    assert find_excluded(frame, "price_per_m2") == {"price"}
    assert find_excluded(frame.assign(price=frame.price / 1e4).rename(columns={"price_per_m2": "单价"})) == {"单价"}


def test_both_summands_of_target_are_excluded(homes):
    frame = homes().assign(land=lambda f: (f.price * np.linspace(0.2, 0.7, len(f))).round())
    assert find_excluded(frame.assign(building=frame.price - frame.land)) == {"land", "building"}


def test_ambiguous_leak_stops_training_but_not_inspect(homes, prepare):
    frame = homes().assign(b=lambda f: f.price / f.area).rename(columns={"area": "a"})
    assert "--drop 'a' or --drop 'b'" in inspect_table(frame, load_settings(target="price")).questions[0]
    with pytest.raises(InputError, match="--drop 'a' or --drop 'b'"):
        prepare(frame)
    assert find_excluded(frame, drop="b") == find_excluded(frame, keep="a") == {"b"}
    with pytest.raises(InputError, match="No column is left.*--keep 'a' --keep 'age'"):
        prepare(frame[["a", "age"]].assign(price=frame.a + frame.age))


def test_strong_predictors_are_not_excluded(homes):
    rng = np.random.default_rng(0)
    carat, x = rng.uniform(0.3, 3, 500), np.arange(1.0, 101)
    diamonds = pd.DataFrame(
        {"carat": carat, "depth": rng.normal(61, 0.3, 500), "price": 4000 * carat**1.7 * rng.lognormal(0, 0.05, 500)}
    )
    steady = pd.DataFrame(
        {"a": rng.normal(500, 1, 300), "b": rng.normal(500, 1, 300), "price": rng.normal(1000, 2, 300)}
    )
    sparse = homes().assign(pool=lambda f: f.age * (f.index % 9 == 0), price=lambda f: f.price * (f.index % 4 == 0))
    for frame in (
        diamonds,
        steady,
        sparse,
        homes(noise=0.01),
        pd.DataFrame({"x": x, "price": 1.002 * x + rng.normal(0, 0.01, 100)}),
    ):
        assert find_excluded(frame) == set()


@pytest.mark.parametrize(
    ("name", "compute"),
    [
        ("asking", lambda f: f.price.where(f.index % 20 < 11, f.price * 1.06 * draw_noise(0.03))),
        ("extra", lambda f: f.price.where(f.index % 5 < 3, f.price * 1.3)),
        ("value_last_year", lambda f: (f.price / 1.03).round()),
        ("extra", lambda f: f.price * draw_noise(0.004)),
        ("tax", lambda f: 0.03 * f.price * draw_noise(0.05)),
        ("extra", lambda f: 0.03 * f.price * draw_noise(0.03)),
        ("unit_price", lambda f: (f.price / f.area / 500).round() * 500),
        ("unit_price", lambda f: (f.price / f.area / 1000).round() * 1000),
        ("extra", lambda f: f.price / f.area * draw_noise(0.03)),
    ],
)
def test_column_close_to_target_raises_question(homes, prepare, name, compute):
    frame = homes(noise=0.15).assign(**{name: compute})
    with pytest.raises(InputError, match=f"may be a leak.*--keep '{name}'.*--drop '{name}'"):
        prepare(frame)
    assert (find_excluded(frame, keep=name), find_excluded(frame, drop=name)) == (set(), {name})


@pytest.mark.parametrize("broken_share", [0, 0.2])
@pytest.mark.parametrize(
    ("formula", "leaks"),
    [
        ("land + building + parking", {"land", "building", "parking"}),
        ("land + building + parking + fittings - rebate", {"land", "building", "parking", "fittings", "rebate"}),
        ("unit_price * area + parking", {"unit_price", "parking"}),
        ("unit_price * area + lot_price * lot_size - rebate", {"unit_price", "lot_price", "rebate"}),
        ("unit_price * area * (1 - share_off)", {"unit_price"}),
        ("(unit_price * area + parking_fee) / 10000", {"unit_price", "parking_fee"}),
    ],
)
def test_accounting_identity_is_excluded(homes, formula, leaks, broken_share):
    rng = np.random.default_rng(1)
    sizes = {"land": 1e5, "building": 2e5, "parking": 2e4, "fittings": 5e3, "rebate": 8e3, "unit_price": 3e3}
    sizes |= {"lot_price": 200, "lot_size": 400, "parking_fee": 2e4}
    frame = homes().assign(**{name: (size * rng.lognormal(0, 0.4, 400)).round() for name, size in sizes.items()})
    frame["share_off"] = rng.integers(0, 30, 400) / 100
    frame["price"] = frame.eval(formula) * np.where(rng.random(400) < broken_share, draw_noise(0.1), 1)
    assert find_excluded(frame) == leaks


def test_sum_is_found_although_one_part_is_mostly_zero(homes):
    frame = homes().assign(building=lambda f: (f.price * 0.5 * draw_noise(0.2)).round().where(f.index % 3 == 0, 0))
    assert find_excluded(frame.assign(land=frame.price - frame.building)) == {"land", "building"}


def test_blank_part_of_sum_counts_as_zero(homes):
    frame = homes().assign(
        land=lambda f: (f.price * 0.4 * draw_noise(0.3)).round(), parking=draw_noise(0.3, 1).round(2) * 2e4
    )
    frame.loc[::2, "parking"] = np.nan
    frame["building"] = frame.price - frame.land - frame.parking.fillna(0)
    assert find_excluded(frame) == {"land", "building", "parking"}


@pytest.mark.parametrize(
    "law", ["2 * a + 3 * b - c", "a + b + 5", "10 * a + b", "0.5 * a * b", "2 * a + 3", "3 * a", "a + b + c + noise"]
)
def test_exact_law_with_other_coefficients_is_kept(law):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 100, (300, 3)), columns=[*"abc"]).assign(noise=rng.normal(0, 0.5, 300))
    assert find_excluded(frame.assign(y=frame.eval(law)).drop(columns="noise"), "y") == set()


def test_price_proportional_to_area_is_kept(homes):
    frame = homes().assign(rooms=lambda f: f.area // 25)
    for noise in (0, 0.005, 0.03):
        assert find_excluded(frame.assign(price=2000 * frame.area * draw_noise(noise))) == set()


def test_relabelled_target_class_is_excluded(homes):
    frame = homes().assign(band=lambda f: np.where(f.price > 3e5, "dear", "cheap")).drop(columns="price")
    assert find_excluded(frame.assign(code=(frame.band == "dear") * 7), "band") == {"code"}


@pytest.mark.parametrize(
    ("file", "target", "left_out"),
    [
        ("housing/king_county.csv", "price", {"id"}),
        ("housing/california.csv", "median_house_value", set()),
        ("housing/ames.txt", "SalePrice", {"Order", "PID"}),
        ("housing/singapore_resale.csv", "resale_price", {"_id"}),
        ("housing/beijing.csv", "价格(万元)", set()),
        ("housing/ningbo.csv", "总价", {"单价"}),
        ("housing/ganzhou.xlsx", "总价", {"单价", "地址", "链接"}),
        ("housing/seattle.csv", "sale_price", {"pinx", "sale_id"}),
        ("housing/poland.csv", "price", {"num", "id"}),
        ("other/concrete.csv", "strength", set()),
        ("other/bike.csv", "cnt", {"instant", "casual", "registered"}),
        ("other/bank.csv", "y", set()),
        ("other/wine.csv", "quality", set()),
        ("other/penguins.csv", "species", set()),
    ],
)
def test_real_files_exclude_exactly_their_leaks(data_directory, file, target, left_out):
    assert find_excluded(data_directory / file, target) == left_out
