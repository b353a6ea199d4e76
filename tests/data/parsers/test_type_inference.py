import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitflow.data.parsers.serialization import deserialize_parser, serialize_parser
from fitflow.data.rows import Labels

NAN = np.nan


@pytest.mark.parametrize(
    ("cells", "parts"),
    [
        (["2室1厅1卫", "3室2厅"], {"室": [2, 3], "厅": [1, 2], "卫": [1, NAN]}),
        (["中楼层 (共15层)", "低楼层 (共6层)"], {"words": ["中楼层", "低楼层"], "层": [15, 6]}),
        (["07 TO 09", "10 TO 12"], {"1": [7, 10], "2": [9, 12]}),
        (["南 北", "南", "北", "北 南"], {"南": [1, 1, 0, 1], "北": [1, 0, 1, 1]}),
        (["116.44,39.89", "-122.25,47.51"], {"1": [116.44, -122.25], "2": [39.89, 47.51]}),
        (["一梯两户", "两梯十二户"], {"梯": [1, 2], "户": [2, 12]}),
        (["61 years 04 months", "70 years 01 month"], {"year": [61, 70], "month": [4, 1]}),
        (["鄞州区 姜山", "海曙区 高桥"], {"1": ["鄞州区", "海曙区"], "2": ["姜山", "高桥"]}),
        (
            ["高楼层 | 2014年建 | 3室2厅", "低楼层 | 2室1厅", "低楼层 | 1999年建 | 1室1厅"],
            {"1": ["高楼层", "低楼层", "低楼层"], "年": [2014, NAN, 1999], "室: 室": [3, 2, 1], "室: 厅": [2, 1, 1]},
        ),
    ],
)
def test_compound_cells_split_into_fields(parse_cells, cells, parts):
    np.testing.assert_equal(parse_cells(cells), parts)


@pytest.mark.parametrize("cell", ["1室 " * 16_000, "1室 " * 40])
def test_compound_cell_past_limits_is_unreadable(infer_parser, cell):
    parsed = infer_parser(["2室1厅", "3室2厅"]).parse(pa.array([cell, "4室2厅"]))
    assert parsed.unreadable.tolist() == [True, False]
    np.testing.assert_equal(parsed.fields["x: 室"], [NAN, 4])


@pytest.mark.parametrize(
    "cells",
    [
        ["无", "有", "NA"],
        ["A1", "B2", "C3"],
        ["174A", "20", "311B", "9C"],
        ["New Town", "Old Town"],
        ["3 ROOM", "EXECUTIVE"],
        ["Zone 1", "Zone 2", "Zone 3"],
        ["2+", "2", "2-", "3+", "3-"],
        ["Under $50k", "Over $50k"],
        ["Gen 11", "Gen 12", "Gen 13"],
    ],
)
def test_words_and_codes_stay_categories(parse_cells, cells):
    assert parse_cells(cells) == {"x": cells}


def test_case_whitespace_and_missing_markers_create_no_level(parse_cells):
    levels = parse_cells(["Old Town", " old  town", "OLDTOWN", "暂无数据", "?", "x"])["x"]
    assert levels == ["Old Town", "Old Town", "Old Town", None, None, "x"]


def test_final_full_stop_creates_no_level(parse_cells):
    assert parse_cells(["North", "North.", "North\0", "朝阳。", "朝阳"])["x"] == ["North"] * 3 + ["朝阳"] * 2
    assert parse_cells(["admin.", "services"])["x"] == ["admin.", "services"]


def test_postcodes_regain_leading_zeros(infer_parser, parse_cells):
    parser = infer_parser(["02134", "10001"], name="zip")
    assert parser.parse(pa.array([2134.0, 10001.0, None])).fields["zip"].to_text().tolist() == ["02134", "10001", None]
    assert parse_cells(["020", "120", "060"]) == {"x": ["020", "120", "060"]}


def test_only_last_word_of_name_marks_code(parse_cells):
    assert parse_cells(["98,178", "98125"], name="Zip Code") == {"Zip Code": ["98178", "98125"]}
    assert parse_cells(["98178", "61000"], name="zip_median_income") == {"zip_median_income": [98178, 61000]}


def test_boolean_words_parse(parse_cells):
    np.testing.assert_equal(parse_cells(["Yes", "no", "TRUE", "", "否"])["x"], [1, 0, 1, NAN, 0])


@pytest.mark.parametrize("mark", ["1", "Y", "有", "✓", "x"])
def test_mark_or_blank_column_is_boolean(parse_cells, mark):
    assert parse_cells([mark, None, "0", "no", "yes"], training_cells=[mark, None, None])["x"] == [1, 0, 0, 0, 1]


ARBITRARY_TEXT = st.text(st.sampled_from([*"0123456789.,-+eE/:%$()|万亿年月室十两²㎡ Tk\n\\"]), max_size=14) | st.text(
    max_size=8
)
REALISTIC_TEXT = st.sampled_from(
    [
        *["0.1", "7", "12%", "1,234", "89,5", "1.2亿", "650万", "6500000", "1亿232万", "95 m²", "1076 sqft", "$1.5M"],
        *["518 - 718", "122.257-", "1e3", "1.e2", "5.", "+3", ".5", "inf", "nan", "", "?", "3室2厅", "yes", "41925"],
        *["2024-03-02", "2024-03-02 12:00:00", "2024-03-02T12:00:00+09:00", "2024-03-02T03:00:00Z", "2024-03-02 12"],
        *["2024-03-02 12:00:00.25", "12/01/2020", "25/12/2020", "15/06/35", "1600000000000", "20141013", None],
    ]
)


@given(
    training_cells=st.lists(ARBITRARY_TEXT | REALISTIC_TEXT, min_size=1, max_size=6),
    cells=st.lists(ARBITRARY_TEXT | REALISTIC_TEXT | REALISTIC_TEXT, min_size=1, max_size=8),
    name=st.sampled_from(["x", "vacancy (%)", "价格(万元)", "area_sqft", "sold"]),
    kind=st.sampled_from([None, "number", "number", "date", "date", "compound", "boolean"]),
    batch_size=st.sampled_from([1, 2, 3, 250]),
)
def test_values_do_not_depend_on_batch_size(infer_parser, training_cells, cells, name, kind, batch_size):
    def parse_in_batches(parser, column, size):
        batches = [parser.parse(column[start : start + size]) for start in range(0, len(column), size)]
        fields = (values for field in batches[0].fields for batch in batches for values in [batch.fields[field]])
        return [np.array([*v.folded, None])[v.codes] if isinstance(v, Labels) else v for v in fields]

    parser = infer_parser(training_cells, name=name, kind=kind, date_order="dmy", decimal=".")
    column = pa.array(cells * (40 if batch_size == 250 else 1), pa.string())
    expected = np.concatenate([[], *parse_in_batches(parser, column, len(column))], dtype=object)
    stored_parser = deserialize_parser(serialize_parser(parser))
    for encoded in (column, column.dictionary_encode()):
        actual = np.concatenate([[], *parse_in_batches(stored_parser, encoded, batch_size)], dtype=object)
        assert list(map(str, actual)) == list(map(str, expected))
    assert not any(value in (np.inf, -np.inf) for value in expected)
