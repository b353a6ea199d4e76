import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pytest
from pandera.errors import SchemaError, SchemaErrors

from fitflow.data.sources import dataframe
from fitflow.data.validation.schema import Schema
from fitflow.models.prediction.predict import predict_frame
from fitflow.settings.errors import InputError


@pytest.fixture
def schema(tmp_path):
    columns = {
        "area": pandera.Column(float, pandera.Check.in_range(10, 1000)),
        "age": pandera.Column(int, coerce=True),
        "district": pandera.Column(str, pandera.Check.isin(["North", "South", "Harbour", "Old Town"])),
        "price": pandera.Column(float, pandera.Check.gt(0)),
    }
    pandera.DataFrameSchema(columns).to_yaml(tmp_path / "schema.yaml")
    return tmp_path / "schema.yaml"


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("area", 5000, r"'area' fails in_range\(10, 1000\) in 2 rows: row 4 \('5000.0'\), row 8"),
        ("age", 1.7, "'age' fails the rule that it is a whole number in 2 rows: row 4"),
        ("area", "big", "'area' fails the rule that it is a number in 2 rows"),
        ("age", None, "'age' fails not_nullable in 2 rows"),
        ("district", "Moon", "'district' fails isin.* in 2 rows"),
        ("price", -1, "'price' fails greater_than"),
    ],
)
def test_schema_failure_reports_column_rule_count_and_rows(homes, prepare, schema, column, cell, message):
    frame = homes().astype({column: object})
    frame.loc[[3, 7], column] = cell
    with pytest.raises(InputError, match=message):
        prepare(frame, schema=schema)


def test_missing_column_and_misspelt_rule_raise(homes, prepare, schema):
    with pytest.raises(InputError, match="schema: it has no column 'age'"):
        prepare(homes().drop(columns="age"), schema=schema)
    schema.write_text("columns:\n  age:\n    nulable: false\n")
    with pytest.raises(InputError, match="no key 'nulable'. Did you mean 'nullable'"):
        prepare(homes(), schema=schema)


def test_saved_schema_flags_new_rows(homes, fit, schema):
    model = fit(homes(), schema=schema, degree=1).model
    flags = predict_frame(model, homes(2).assign(age=[3, 4.5]).drop(columns="price"))["flags"]
    assert flags.tolist() == ["", "age: fails the rule that it is a whole number"]


def test_inferred_schema_loads_in_pandera_and_accepts_new_rows(homes, fit):
    schema = pandera.DataFrameSchema.from_yaml(fit(homes(), degree=1).model.inputs.schema)
    assert len(schema.validate(homes(seed=1).assign(area=lambda f: f.area * 3, age=lambda f: f.age * 1.0))) == 400


@pytest.fixture
def prepare_with_schema(homes, prepare, tmp_path):
    def run(text, frame=None):
        (tmp_path / "own.yaml").write_text(text)
        return prepare(homes() if frame is None else frame, schema=tmp_path / "own.yaml")

    return run


@pytest.fixture(scope="module")
def typed_homes(homes):
    return homes().assign(
        rooms=lambda f: (f.area // 60).astype(int).astype("category"),
        zip=lambda f: 98001 + f.age % 3,
        sold=pd.date_range("2020-01-01", periods=400, freq="25h", tz="Europe/Berlin"),
    )


@pytest.mark.parametrize(
    "text",
    [
        "columns: {age: {dtype: float64, less_than: 30}}",
        "columns: {age: {checks: {less_than: 30}}}",
        "columns: {age: {less_than: {max_value: 30, n_failure_cases: 2}}}",
        "columns: {age: {unique: true}}",
        "columns: {age: {unique_values_eq: [1, 2]}}",
        "{columns: {area: {}}, unique: [age, district]}",
        "{columns: {area: {}}, unique: [sold, district]}",
        "columns: {'distr.*': {regex: true, dtype: float64}}",
        "columns: {'nothing.*': {regex: true}}",
        "{columns: {age: {}, area: {}}, ordered: true}",
        "{columns: {area: {}, age: {}}, ordered: true}",
        "{columns: {area: {}}, dtype: float64}",
        "{columns: {area: {}, district: {}}, dtype: float64}",
        "{columns: {area: {}}, strict: true}",
        "{columns: {'.*': {regex: true}}, strict: true}",
        "{columns: {area: {}}, index: [{dtype: int64, less_than: 100}]}",
        "{columns: {area: {}}, index: [{dtype: int64, less_than: 400}]}",
        "columns: {rooms: {dtype: category, isin: [0, 1, 2, 3, 4, 5, 6, 7]}}",
        "columns: {rooms: {dtype: category, isin: [0, 1]}}",
        "columns: {zip: {isin: [98001, 98002, 98003]}}",
        "columns: {zip: {greater_than: 98001}}",
        "columns: {'z.*': {regex: true, greater_than: 0}}",
        "columns: {district: {str_length: {min_value: 5, max_value: 8}}}",
        "columns: {district: {str_matches: '[NS]'}}",
        "columns: {sold: {dtype: 'datetime64[ns, UTC]', coerce: true, ge: '2019-12-31 23:00:00+00:00'}}",
        "columns: {sold: {dtype: 'datetime64[ns, UTC]', coerce: true, gt: '2019-12-31 23:00:00+00:00'}}",
        "columns: {area: {dtype: 'Decimal(10, 2)', coerce: true, greater_than: 10}}",
        "{columns: {floors: {dtype: int64, default: 1}}, add_missing_columns: true}",
        "{columns: {floors: {dtype: int64}}, add_missing_columns: true}",
    ],
)
def test_outcome_agrees_with_pandera(typed_homes, prepare_with_schema, text):
    try:
        pandera.DataFrameSchema.from_yaml(text).validate(typed_homes.astype({"age": float}), lazy=True)
    except SchemaError, SchemaErrors:
        with pytest.raises(InputError, match="does not meet the schema"):
            prepare_with_schema(text, typed_homes)
    else:
        assert prepare_with_schema(text, typed_homes).statistics.usable_count == 400


def test_schema_that_pandera_infers_accepts_its_table(typed_homes, prepare_with_schema):
    assert prepare_with_schema(pandera.infer_schema(typed_homes).to_yaml(), typed_homes).statistics.usable_count == 400


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("{columns: {area: {}}, drop_invalid_rows: true}", "drop_invalid_rows"),
        ("columns: {area: {drop_invalid_rows: true}}", "drop_invalid_rows"),
        ("columns: {area: {greater_than: 10, checks: {less_than: 1000}}}", "greater_than"),
        ("columns: {area: {allow_duplicates: false}}", "allow_duplicates"),
        ("columns: {area: {pandas_dtype: float64}}", "pandas_dtype"),
        ("columns: {area: {gt: {min_value: 1, raise_warning: true}}}", "raise_warning"),
        ("columns: {area: {is_monotonic: true}}", "is_monotonic"),
        ("{columns: {area: {}}, index: [{name: id}]}", "index"),
    ],
)
def test_unenforced_key_is_refused_by_name(prepare_with_schema, text, key):
    with pytest.raises(InputError, match=f"Cannot read the schema.*'{key}'"):
        prepare_with_schema(text)


def test_unique_holds_across_batches(homes, prepare_with_schema, monkeypatch):
    monkeypatch.setattr(dataframe, "BATCH_ROWS", 50)
    frame = homes().assign(id=110101199003071000 + np.arange(400))
    schema = "columns: {id: {dtype: int64, unique: true}}"
    assert len(prepare_with_schema(schema, frame).table.batches) == 8
    frame.loc[399, "id"] = frame.id[0]
    with pytest.raises(InputError, match=r"'id' fails unique in 2 rows: row 1, row 400"):
        prepare_with_schema(schema, frame)


def test_table_check_names_column_and_counts_every_row(homes, prepare_with_schema):
    schema = "{columns: {area: {}}, checks: {greater_than_or_equal_to: {min_value: 0, n_failure_cases: 2}}}"
    frame = homes().drop(columns="district")
    frame.loc[:4, "age"] = -1
    with pytest.raises(InputError, match=r"'age' fails greater_than_or_equal_to\(0\) in 5 rows"):
        prepare_with_schema(schema, frame)


def test_default_fills_cells_and_missing_column(homes, fit, tmp_path):
    (tmp_path / "own.yaml").write_text("{columns: {age: {dtype: int64, default: 20}}, add_missing_columns: true}")
    model = fit(homes().assign(age=lambda f: f.age.where(f.index > 5)), schema=tmp_path / "own.yaml", degree=1).model
    frames = homes(1).assign(age=20), homes(1).assign(age=None), homes(1).drop(columns="age")
    results = [predict_frame(model, frame).values.tolist() for frame in frames]
    assert results == [results[0]] * 3


def test_strict_filter_excludes_undeclared_columns(prepare_with_schema):
    assert prepare_with_schema("{columns: {area: {}, price: {}}, strict: filter}").screening.fields == ["area"]


def test_inferred_schema_checks_types_and_nullability(homes, fit, prepare):
    text = fit(homes().assign(age=lambda f: f.age.where(f.index > 0)), degree=1).model.inputs.schema
    columns = pandera.DataFrameSchema.from_yaml(text).columns
    assert {name for name, column in columns.items() if column.nullable} == {"age"}

    def check_next_table(**changes):
        Schema(text).check_sample(prepare(homes(seed=1).assign(**changes)).table)

    check_next_table(area=lambda f: f.area.where(f.index > 2), age=lambda f: f.age.where(f.index > 200))
    with pytest.raises(InputError, match="'area' fails not_nullable in 100 rows"):
        check_next_table(area=lambda f: f.area.where(f.index >= 100))
    with pytest.raises(InputError, match="'age' fails the rule that it is a number"):
        check_next_table(age=lambda f: "A" + f.age.astype(str))
