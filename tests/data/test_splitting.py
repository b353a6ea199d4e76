import numpy as np
import pandas as pd
import pytest

from fitflow.data import grouping, ingestion, splitting
from fitflow.settings.errors import InputError


def get_partition_row_ids(prepared):
    """The part of each row of a DataFrame: 0, 1 or 2."""
    part = np.full(prepared.statistics.read_count, 2)
    part[prepared.split.train.sample.row_ids], part[prepared.split.validation.sample.row_ids] = 0, 1
    return part


@pytest.mark.parametrize(
    ("split", "sizes"), [("6:2:2", [600, 200, 200]), ("8:1:1", [800, 100, 100]), ("7:3", [700, 0, 300])]
)
def test_partition_sizes_follow_split_setting(homes, prepare, split, sizes):
    np.testing.assert_allclose(np.bincount(get_partition_row_ids(prepare(homes(1000), split=split))), sizes, atol=1)


def test_partition_depends_on_seed_but_not_order_target_or_dropped_columns(homes, prepare):
    frame = homes(500)
    part = get_partition_row_ids(prepare(frame))
    np.testing.assert_array_equal(get_partition_row_ids(prepare(frame[::-1]))[::-1], part)
    np.testing.assert_array_equal(
        get_partition_row_ids(prepare(frame.assign(price=frame.price[::-1].values), drop="age")), part
    )
    assert (get_partition_row_ids(prepare(frame, seed=1)) != part).mean() > 0.4


@pytest.mark.parametrize("seed", range(3))
def test_appending_rows_changes_few_partitions(homes, prepare, seed):
    frame = homes(3300, seed)
    assert (get_partition_row_ids(prepare(frame))[:3000] != get_partition_row_ids(prepare(frame[:3000]))).mean() < 0.02


def test_duplicates_repeat_sales_and_groups_stay_together(homes, prepare):
    frame, groups = homes(600), np.arange(600) % 200
    copies = get_partition_row_ids(prepare(pd.concat([frame, frame.assign(price=frame.price + 5000)])))
    np.testing.assert_array_equal(copies[:600], copies[600:])
    for prepared in (prepare(frame.assign(id=groups + 5000)), prepare(frame.assign(agent=groups), group="agent")):
        assert pd.Series(get_partition_row_ids(prepared)).groupby(groups).nunique().max() == 1


def test_time_split_tests_on_newest_rows(homes, prepare):
    frame = homes(500).assign(sold=pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(500) * 7 % 250, "D"))
    spans = frame.sold.groupby(get_partition_row_ids(prepare(frame, split_by_time="sold"))).agg(["min", "max"])
    assert spans["max"][0] < spans["min"][1] and spans["max"][1] < spans["min"][2]


def test_few_distinct_rows_are_spread_over_partitions_with_note(prepare):
    dose = np.arange(300) % 3
    prepared = prepare(pd.DataFrame({"dose": dose, "price": np.random.default_rng(0).normal(dose)}))
    assert pd.crosstab(dose, get_partition_row_ids(prepared)).to_numpy().min() > 5
    assert "spread over the parts" in prepared.notes[0]


def test_split_is_stratified_and_reports_rare_class(homes, prepare):
    frame = homes(512).assign(price=["a"] * 500 + ["b"] * 10 + ["c"] * 2)
    prepared = prepare(frame)
    assert pd.crosstab(frame.price, get_partition_row_ids(prepared)).loc[["b", "c"]].values.tolist() == [
        [6, 2, 2],
        [2, 0, 0],
    ]
    assert "'c' has 2 rows" in prepared.notes[0]
    with pytest.raises(InputError, match="'c' has 2 rows"):
        prepare(frame[frame.price != "b"])


def test_multiclass_group_stays_in_one_partition_past_key_limit(prepare, monkeypatch):
    monkeypatch.setattr(splitting, "_MAX_EXAMINED_KEYS", 300)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"owner": np.arange(4000) // 2, "x": rng.random(4000), "sold": rng.choice([*"ab"], 4000)})
    parts = prepare(frame, "sold", group="owner").split
    owners = [
        set(frame.owner[part.sample.row_ids]) for part in (parts.train, parts.validation, parts.test.open_datasets()[0])
    ]
    assert sum(map(len, owners)) == 2000


def count_split_groups(prepared, groups):
    return (pd.Series(get_partition_row_ids(prepared)).groupby(np.asarray(groups)).nunique() > 1).sum()


def relist_homes(frame, copies, price_deviation):
    rng = np.random.default_rng(0)
    relisted = frame.loc[frame.index.repeat(copies)]
    prices = (relisted.price * rng.lognormal(0, price_deviation, len(relisted))).round(-2)
    return relisted.assign(views=rng.integers(0, 5000, len(relisted)), price=prices)


@pytest.mark.parametrize(("copies", "price_deviation"), [(2, 0), (3, 0), (15, 0), (3, 0.02), (2, 0.08)])
@pytest.mark.parametrize("columns", [["area", "age", "district", "price"], ["area", "age", "price"]])
def test_relisted_homes_stay_in_one_partition(homes, prepare, columns, copies, price_deviation):
    frame = relist_homes(homes(noise=0.2)[columns], copies, price_deviation)
    prepared = prepare(frame)
    assert count_split_groups(prepared, frame.index) <= 4
    assert "repeat another row, mostly but for 'views'" in prepared.notes[0]
    assert count_split_groups(prepare(frame, link_rows=False), frame.index) > 200


def test_relisted_homes_stay_in_one_partition_past_sample_size(homes, prepare, monkeypatch):
    monkeypatch.setattr(grouping, "SAMPLE_ROWS", 1500)
    frame = relist_homes(homes(2000, noise=0.2), copies=3, price_deviation=0)
    assert count_split_groups(prepare(frame), frame.index) == 0


def test_relisted_homes_of_classifier_stay_in_one_partition(homes, prepare):
    frame = relist_homes(homes(noise=0.5), copies=3, price_deviation=0).assign(price=lambda f: f.price > 3e5)
    assert count_split_groups(prepare(frame), frame.index) <= 4


def test_test_error_with_relisted_homes_matches_fresh_rows(homes, fit):
    def add_streets(frame):
        return frame.assign(street="s" + (frame.area * 10 + frame.age * 7).mod(500).astype(int).astype(str))

    run = fit(relist_homes(add_streets(homes(600, noise=0.15)), copies=3, price_deviation=0))
    assert run.scores["rmsle"] == pytest.approx(0.15, rel=0.2)


def test_panel_is_not_grouped_by_subject(prepare):
    rng = np.random.default_rng(0)
    stores = pd.DataFrame(rng.integers(1, 500, (60, 4)), columns=[*"abcd"]).assign(price=rng.lognormal(9, 1, 60))
    frame = stores.loc[stores.index.repeat(24)].assign(month=np.tile(np.arange(24), 60))
    assert (
        count_split_groups(prepare(frame.assign(price=frame.price * rng.lognormal(0, 0.05, 1440))), frame.index) >= 55
    )


def test_rows_linked_by_either_identifier_stay_in_one_partition(homes, prepare):
    index = np.arange(600)
    frame = homes(600).assign(parcel_id=7000 + index // 6 * 6 + np.tile([0, 0, 1, 1, 2, 3], 100), deed_id=9000 + index)
    frame.loc[index % 6 == 2, "deed_id"] -= 1
    assert count_split_groups(prepare(frame), np.where(index % 6 < 4, index // 6, index + 600)) == 0


@pytest.mark.parametrize("placeholder", ["https://example.com/none", "unknown", "0"])
@pytest.mark.parametrize("name", ["link", "listing_id"])
def test_placeholder_in_identifier_forms_no_group(homes, prepare, name, placeholder):
    links = [f"https://example.com/{i}" if i % 10 < 3 else placeholder for i in range(300)]
    prepared = prepare(homes(300).assign(**{name: links}))
    assert np.bincount(get_partition_row_ids(prepared)).tolist() == [180, 60, 60] and name in prepared.screening.reasons


@pytest.mark.parametrize("options", [{}, {"split_by_time": "month"}, {"group": "month"}])
def test_sample_of_repeated_rows_covers_every_combination(prepare, monkeypatch, options):
    for module in (splitting, ingestion, grouping):
        monkeypatch.setattr(module, "SAMPLE_ROWS", 2000)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"month": rng.integers(1, 11, 30_000), "store": rng.choice([*"abcd"], 30_000)})
    prepared = prepare(frame.assign(price=rng.integers(20, 60, 30_000)), **options)
    assert len(frame.iloc[prepared.table.sample.row_ids].drop_duplicates()) == 40
    sampled = frame.iloc[prepared.split.train.sample.row_ids].drop_duplicates()
    assert len(sampled) == 4 * sampled.month.nunique() >= 24
