import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitflow.data.parsers.number import NumberFormat
from fitflow.settings.errors import InputError

NAN = np.nan
PLAIN = [str(value) for value in range(400, 2400, 100)]


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["89.5㎡", "120平米", "75 m²", "60"], [89.5, 120, 75, 60], "m2"),
        ([" 650万", "1.2亿", "80.5万", "6500000元", "700", "90万"], [650, 12000, 80.5, 650, 700, 90], "万元"),
        (["900万", "1亿232万", "2亿5千万", "3万5千", "1万5", "2千300万"], [900, 10232, 25000, 3.5, 1.5, 2300], "万"),
        (["4032万円", "1億755万円", "2億円"], [4032, 10755, 20000], "万円"),
        (["650", "9000", "720", "1.2亿"], [650, 9000, 720, 12000], "万"),
        (["56 Lac", "1.40 Cr", "72.5 Lakh", "1 Cr 20 Lac"], [56, 140, 72.5, 120], "lakh"),
        (["₹37.0 L", "Rs. 45 Lakh", "₹1.08 Crore"], [37, 45, 108], "lakh ₹"),
        (["104,569元/平", "98,000元/平"], [104569, 98000], "元/平"),
        (["$1,200", "-$35.50", "($40)", "$(7)", "$1.5M", "$300k"], [1200, -35.5, -40, -7, 1.5e6, 3e5], "$"),
        (["£850k", "£1.2m", "£2 million"], [850e3, 1.2e6, 2e6], "£"),
        (["850k", "1.2m", "990K"], [850e3, 1.2e6, 990e3], ""),
        (["12", "45", "300", "1.2k", "15k"], [12, 45, 300, 1200, 15000], ""),
        (["12%", "7.5 %", "100%"], [12, 7.5, 100], "%"),
        (["1.225e+006", "5E3", "2", "N/A"], [1225000, 5000, 2, NAN], ""),
        (["１２３", "４５．５", "1\u00a0234"], [123, 45.5, 1234], ""),
        (["1.234,5 €", "89,5 €", "2.000 €", "€ 280.000,-"], [1234.5, 89.5, 2000, 280000], "€"),
        (["1 234", "12'500", "−7", "122.25-", "±0"], [1234, 12500, -7, -122.25, 0], ""),
        (["1.5km", "800m", "2km", "1 mi"], [1.5, 0.8, 2, 1.609344], "km"),
        (["10 kg", "11 lbs", "12 kg"], [10, 4.98951607, 12], "kg"),
        (["2 BHK", "3 Bedroom", "1 BHK", "4 beds", "5+"], [2, 3, 1, 4, 5], "BHK"),
        (["36:00:00", "1:30:00", "0:00:36"], [36, 1.5, 0.01], "h"),
        (["3", "暂无数据", "?", "N/A", "NA", "", "4"], [3, NAN, NAN, NAN, NAN, NAN, 4], ""),
    ],
)
def test_cells_parse_into_column_unit(infer_parser, parse_cells, cells, values, unit):
    np.testing.assert_allclose(parse_cells(cells)["x"], values)
    assert infer_parser(cells).unit == unit


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("518 - 718", 618),
        ("500~700", 600),
        ("1.2k to 1.4k", 1300),
        ("$1,000-$1,500", 1250),
        ("Sold for $1,280", 1280),
        ("Guide price: £900", 900),
        ("约800", 800),
        ("718 - 518", NAN),
        ("±5", NAN),
        ("Lot 700", NAN),
        ("1.2.3", NAN),
        ("12 34", NAN),
        ("--5", NAN),
        ("1.4 Mrd", NAN),
    ],
)
def test_irregular_cell_parses_or_is_unreadable(infer_parser, cell, value):
    parsed = infer_parser(PLAIN).parse(pa.array([cell]))
    np.testing.assert_equal(parsed.fields["x"], [value])
    assert parsed.unreadable.tolist() == [bool(np.isnan(value))]


@pytest.mark.parametrize(
    ("name", "training_cells", "cell", "value"),
    [
        ("价格(万元)", ["343", "835"], "1.2亿", 12000),
        ("总价万元", ["343", "835"], "5000000元", 500),
        ("price ($000)", ["343", "835"], "$1.2M", 1200),
        ("price (£m)", ["0.4", "2"], "£900k", 0.9),
        ("price_k", ["343", "835"], "$250k", 250),
        ("vacancy (%)", ["0.1", "4", "10"], "0.1", 0.1),
        ("vacancy_pct", ["0.1", "4", "10"], "3%", 3),
        ("rate", ["2.5", "4", "10"], "3%", 3),
        ("rate", ["0.02", "0.4"], "3%", 0.03),
        ("rate", ["5%", "40%", "95%"], "0.3", 30),
        ("rate", ["0.1%", "4%", "90%"], "0.3", NAN),
        ("living_sqft", PLAIN, "200 m2", 200 / 0.09290304),
        ("SqFtLot", PLAIN, "1 acre", 43560),
        ("area_sqft", [*PLAIN, "100 m2", "100 m2"], "1076", 1076),
        ("floor_area_sqm", ["60", "90"], "1076 sq. ft.", 1076 * 0.09290304),
        ("面积/㎡", ["60", "90"], "1亩", 2000 / 3),
        ("price_per_sqft", ["300", "450"], "$350", 350),
        ("area", [*PLAIN, "100 m2", "100 m2"], "100 m2", NAN),
    ],
)
def test_training_fixes_column_unit(parse_cells, name, training_cells, cell, value):
    np.testing.assert_allclose(parse_cells([cell], training_cells, name=name)[name], [value])


def test_unit_in_column_without_one_is_marked_as_assumed(infer_parser):
    parsed = infer_parser(["40", "90", "200"]).parse(pa.array(["95 m²", "95", "1076 sqft"]))
    np.testing.assert_equal(parsed.fields["x"], [95, 95, NAN])
    assert (parsed.unit_assumed.tolist(), parsed.unreadable.tolist()) == ([True, False, False], [False, False, True])


def test_other_dimension_and_infinity_are_unreadable():
    values, unreadable, _ = NumberFormat(unit="m2").parse(pa.array(["5 m2", "5 kg", "inf", None, "1e999"]))
    np.testing.assert_array_equal(values, [5, NAN, NAN, NAN, NAN])
    assert unreadable.tolist() == [False, True, True, False, True]


def test_ambiguous_mark_raises_only_where_decimal_commas_are_likely(parse_cells):
    assert parse_cells(["1,234", "2,500"]) == {"x": [1234, 2500]}
    with pytest.raises(InputError, match="--decimal"):
        parse_cells(["1,234", "2,500"], has_semicolons=True)
    assert parse_cells(["1,234", "2,500"], has_semicolons=True, decimal=",") == {"x": [1.234, 2.5]}


def test_mixed_currencies_raise_until_unit_is_stated(homes, prepare):
    frame = homes().assign(price=lambda f: np.where(f.index % 3, "$", "€") + f.price.map("{:,.0f}".format))
    with pytest.raises(InputError, match=r"'price' mixes the currencies \$, €.*--unit 'price=\$'"):
        prepare(frame)
    assert prepare(frame, unit="price=$").statistics.usable_count == 266


def test_target_in_inconvertible_units_raises(homes, prepare):
    with pytest.raises(InputError, match=r"'price' mixes the units \$ pcm, \$ pw"):
        prepare(homes().assign(price=lambda f: f.price.map("${:.0f} ".format) + np.where(f.index % 3, "pw", "pcm")))


def test_bare_numbers_beside_another_unit_raise_until_unit_is_stated(homes, prepare):
    frame = homes().assign(
        area=lambda f: (f.area / 0.09290304).round(1).astype(str).where(f.index % 2 > 0, f.area.map("{} m2".format))
    )
    with pytest.raises(InputError, match="--unit 'area=UNIT'"):
        prepare(frame)
    rows = prepare(frame, unit="area=sqft").split.train.sample
    np.testing.assert_allclose(rows.columns["area"] * 0.09290304, homes().area[rows.row_ids], atol=0.01)


def test_unreadable_targets_are_reported_apart_from_empty_ones(homes, prepare):
    frame = homes().astype({"price": object})
    frame.loc[:20, "price"], frame.loc[[50, 60], "price"] = None, "1..5"
    prepared = prepare(frame)
    notes = prepared.statistics.format_notes(prepared.table.format_row_location)
    assert notes[1] == "Set aside 2 rows with a target that is not a readable number: row 51 ('1..5'), row 61 ('1..5')."
    frame.loc[100:125, "price"] = "1..5"
    with pytest.raises(InputError, match=r"'price' has 28 cells that cannot be read as a number: row 51 \('1..5'\)"):
        prepare(frame)


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    st.sampled_from(["{}", "${}", "{} m²", "{}元/平", " {}万 "]),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_formatted_numbers_round_trip(parse_cells, cents, template, marks):
    cells = [template.format(f"{each / 100:,.2f}".translate(str.maketrans(",.", marks))) for each in cents]
    assert parse_cells(cells, kind="number")["x"] == [each / 100 for each in cents]


def test_float32_parses_as_written():
    assert NumberFormat().parse(pa.array([0.1, 14.62], pa.float32())).values.tolist() == [0.1, 14.62]
