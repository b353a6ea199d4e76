import numpy as np
import pandas as pd
import pytest

RNG_SEED = 0


@pytest.mark.parametrize("name", ["temperature", "sqft", "q"])
@pytest.mark.parametrize("effect", [lambda x: 3 * x, lambda x: (x - 50) ** 2 / 10, lambda x: 100 * np.sin(x / 4)])
def test_consecutive_measurement_is_used(prepare, name, effect):
    rng, x = np.random.default_rng(RNG_SEED), np.arange(101)
    frame = pd.DataFrame({name: x, "other": rng.random(101), "y": effect(x) + rng.normal(0, 5, 101)})
    assert name in prepare(frame, "y").screening.fields


@pytest.mark.parametrize("is_sorted_by_target", [False, True])
def test_unnamed_counter_is_excluded(homes, prepare, is_sorted_by_target):
    frame = homes().sort_values("price") if is_sorted_by_target else homes()
    assert prepare(frame.assign(q=np.arange(400) + 1)).screening.reasons == {"q": "a row number"}


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("pin", "1703100{:07}"),
        ("folio", "{:07}"),
        ("q", "4{:06}"),
        ("q", "..00{:07}"),
        ("doc_no", "2{:06}"),
        ("MLS#", "M{:06}"),
        ("宗地号", "3{:06}"),
    ],
)
def test_repeating_serial_number_is_excluded_and_groups_rows(homes, prepare, name, template):
    numbers = np.random.default_rng(RNG_SEED).permutation(10**6)[np.arange(400) % 330]
    prepared = prepare(homes().assign(**{name: [template.format(number) for number in numbers]}))
    assert prepared.screening.reasons == {name: "an identifier"}
    train, validation = (
        set(numbers[each.sample.row_ids]) for each in (prepared.split.train, prepared.split.validation)
    )
    assert train.isdisjoint(validation)


@pytest.mark.parametrize("name", ["q", "view_num"])
def test_long_number_that_explains_target_is_used(homes, prepare, name):
    values = np.random.default_rng(RNG_SEED).integers(10**6, 10**7, 400)
    assert (
        prepare(homes().assign(**{name: values}, price=lambda f: f.price * (values / 1e6) ** 0.3)).screening.reasons
        == {}
    )


def test_exact_copy_of_column_is_excluded(homes, prepare):
    frame = homes().assign(area_again=lambda f: f.area, zone=lambda f: f.district)
    reasons = {"area_again": "a copy of 'area'", "district": "a copy of 'zone'"}
    assert prepare(frame).screening.reasons == prepare(frame.iloc[:, ::-1]).screening.reasons == reasons
    assert "area" in prepare(frame, keep="area_again").screening.reasons


@pytest.mark.parametrize("value", [1, "corner", 14.5])
def test_column_with_one_value_and_blanks_is_used(homes, fit, value):
    is_set = np.arange(400) % 3 == 0
    frame = homes().assign(feature=pd.Series([value] * 400).where(is_set), price=lambda f: f.price * (1 + 0.5 * is_set))
    assert fit(frame, terms="smooth").scores["rmsle"] < 0.07
