import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from fitflow.data.sources import chunks
from fitflow.models.prediction.batch import PredictionOptions, predict_to_file, predict_to_frame
from fitflow.models.prediction.predict import predict_frame
from fitflow.models.prediction.serialization import load_model, save_model
from fitflow.settings.errors import InputError

PLAIN = PredictionOptions()


@pytest.fixture(
    scope="module", params=[{"degree": 3, "log_target": False}, {"terms": "smooth"}], ids=["cubic", "smooth"]
)
def model(request, homes, fit):
    return fit(homes(), comparables=True, **request.param).model


def test_prediction_is_independent_of_other_rows_and_column_order(model, homes):
    new = homes(300, 1).astype({"area": object})
    new.loc[:3, "area"] = ["big", 1e12, None, "95 m²"]
    together = predict_frame(model, new)
    alone = pd.concat([predict_frame(model, new.iloc[[i], ::-1]) for i in range(8)])
    pd.testing.assert_frame_equal(alone, together[:8], rtol=1e-12)
    assert (together.lower < together.prediction).all() and (together.prediction < together.upper).all()


def test_invalid_cells_are_flagged_and_predictions_stay_bounded(model, homes):
    rows = [(90, 10, "North"), (90, 10, " NORTH"), (90, 10, "Northh"), (9e9, 10, "North"), ("big", None, "North")]
    predictions = predict_frame(model, pd.DataFrame(rows, columns=["area", "age", "district"]))
    assert predictions["flags"][[0, 1, 2, 4]].tolist() == [
        "",
        "",
        "district: unseen category",
        "age: missing; area: unreadable",
    ]
    assert "area: far outside the training range" in predictions["flags"][3]
    assert predictions.prediction[0] == predictions.prediction[1]
    assert predictions.prediction.between(homes().price.min(), 2 * homes().price.max()).all()
    known = predict_frame(model, pd.DataFrame({"area": 90, "age": 10, "district": ["South", "Harbour"]})).prediction
    assert known[0] < predictions.prediction[2] < known[1]
    assert (predictions.upper - predictions.lower)[[2, 4]].min() > 2 * (predictions.upper - predictions.lower)[0]


def test_missing_column_raises_and_empty_frame_gives_empty_output(model, homes):
    with pytest.raises(InputError, match="no column 'age'.*Did you mean 'ages'"):
        predict_frame(model, homes(3).rename(columns={"age": "ages"}))
    assert list(predict_frame(model, homes(3)[:0])) == ["prediction", "lower", "upper", "flags"]


def test_contributions_add_up_exactly_and_comparables_are_alike(model, homes):
    new = homes(30, 1).assign(area=lambda f: f.area.where(f.index > 0, 1e6))
    predictions = predict_frame(model, new, explain=True)
    if model.predicted_statistic == "median":
        rebuilt = predictions.base * (1 + predictions.filter(like="effect %") / 100).prod(axis=1)
    else:
        rebuilt = predictions.base + predictions.filter(like="effect:").sum(axis=1)
    np.testing.assert_allclose(rebuilt, predictions.prediction, rtol=1e-12)
    nearest = homes().iloc[predictions["comparable 1"].str.extract(r"row (\d+)")[0].astype(int) - 1]
    assert (nearest.district.values == new.district)[1:].mean() > 0.9
    assert np.median(np.abs(nearest.area.values / new.area - 1)) < 0.1
    assert predictions.filter(like="comparable").nunique(axis=1).eq(5).all()


@pytest.mark.parametrize("comparables", [False, True])
def test_training_rows_are_stored_only_on_request(homes, fit, tmp_path, comparables):
    save_model(fit(homes(), degree=1, comparables=comparables).model, tmp_path)
    with np.load(tmp_path / "arrays.npz") as arrays:
        assert (max(len(array) for array in arrays.values()) >= 300) == comparables
    assert ("(row " in (tmp_path / "model.json").read_text(encoding="utf-8")) == comparables


def test_output_files_keep_all_rows_and_escape_formulas(model, tmp_path):
    text = "note,area,age,district,prediction\n=1+1,90,10,North,007\n甲,80,5,Old,Town,x\n@cmd,70,-3,South,{=A1}\n"
    (tmp_path / "new.csv").write_text(text, encoding="utf-8")
    for name in ("out.csv", "out.xlsx", "out.parquet"):
        assert predict_to_file(model, tmp_path / "new.csv", tmp_path / name, PLAIN).rows == 3
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["note"], row["age"], bool(row["prediction"])) for row in rows] == [
        ("'=1+1", "10", True),
        ("甲", "5", False),
        ("'@cmd", "-3", True),
    ]
    assert (rows[0]["prediction (input)"], rows[1]["flags"]) == ("007", "not priced: 6 cells, not 5")
    sheet = CalamineWorkbook.from_path(tmp_path / "out.xlsx").get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert (sheet[1][:2], sheet[1][4], sheet[3][4]) == (["=1+1", 90], "007", "{=A1}")
    assert pd.read_parquet(tmp_path / "out.parquet").prediction[0] == float(rows[0]["prediction"])


def test_failed_prediction_preserves_input_and_previous_output(model, homes, tmp_path):
    homes(5).to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "link.csv").symlink_to(tmp_path / "new.csv")
    with pytest.raises(InputError, match="never overwritten"):
        predict_to_file(model, tmp_path / "new.csv", tmp_path / "link.csv", PLAIN)
    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(InputError):
        predict_to_file(model, homes(5).drop(columns="age"), tmp_path / "out.csv", PLAIN)
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 3


def test_decimal_comma_file_gives_same_predictions(model, homes, tmp_path):
    new = homes(20, 1).assign(area=lambda f: f.area + 0.125 * (f.index % 2))
    new.to_csv(tmp_path / "new.csv", index=False, sep=";", decimal=",")
    np.testing.assert_allclose(
        predict_to_frame(model, tmp_path / "new.csv", PLAIN).prediction, predict_frame(model, new).prediction
    )


def test_saved_model_round_trips_and_newer_format_is_refused(model, homes, tmp_path):
    save_model(model, tmp_path)
    pd.testing.assert_frame_equal(
        predict_frame(load_model(tmp_path), homes(9), True), predict_frame(model, homes(9), True)
    )
    stored = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(stored | {"format": 99}))
    with pytest.raises(InputError, match="model format 99"):
        load_model(tmp_path)
    (tmp_path / "model.json").write_text("{")
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path)


@pytest.mark.parametrize(("version", "kind"), [(1, "polynomial"), (1, "smooth"), (1, "classifier"), (2, "parsers")])
def test_saved_models_of_every_format_give_their_results(version, kind):
    directory = Path(__file__).parent / f"format_{version}"
    predictions = predict_to_frame(load_model(directory / kind), directory / "new.csv", PredictionOptions(explain=True))
    expected = pd.read_json(directory / kind / "expected.json", dtype=False, precise_float=True)
    pd.testing.assert_frame_equal(predictions[list(expected)], expected, check_dtype=False, rtol=1e-6)


@pytest.fixture(scope="module")
def dated_homes(homes):
    dates = pd.Timestamp("2019-01-01") + pd.to_timedelta(np.arange(400) * 7 % 730, "D")
    return homes().assign(sold=dates, price=lambda f: f.price * np.exp((dates - dates[0]).days / 700))


@pytest.fixture(scope="module")
def day_first_model(dated_homes, fit):
    return fit(dated_homes.assign(sold=dated_homes.sold.dt.strftime("%d/%m/%Y")), degree=1).model


def test_table_to_predict_uses_its_own_date_order_in_every_batch(day_first_model, dated_homes, tmp_path, monkeypatch):
    new = dated_homes.sort_values("sold", key=lambda dates: dates.dt.day)  # the first batches show no order
    month_first = new.assign(sold=new.sold.dt.strftime("%m/%d/%Y"))
    month_first.to_csv(tmp_path / "new.csv", index=False)
    monkeypatch.setattr(chunks, "TEXT_BATCH_BYTES", 2000)
    for data in (tmp_path / "new.csv", month_first):
        predictions = predict_to_frame(day_first_model, data, PLAIN)
        np.testing.assert_allclose(predictions.prediction, predict_frame(day_first_model, new).prediction)
        assert not predictions["flags"].str.contains("sold").any()


def test_contradictory_date_orders_are_flagged(day_first_model, homes):
    new = homes(3).assign(sold=["12/01/2020", "12/25/2020", "25/12/2020"])
    assert predict_to_frame(day_first_model, new, PLAIN)["flags"].tolist() == ["sold: unreadable", "", ""]


def test_served_model_keeps_training_conventions_and_flags_ambiguity(day_first_model, homes):
    new = homes(2).assign(sold=["12/01/2020", "12/25/2020"])
    together, alone = predict_frame(day_first_model, new), predict_frame(day_first_model, new[:1])
    assert together.prediction[0] == pytest.approx(alone.prediction[0])
    assert together["flags"].tolist() == ["sold: ambiguous, so read as in training", "sold: unreadable"]


def test_dates_in_pandas_json_predict_as_dates(day_first_model, dated_homes):
    request = pd.DataFrame(
        json.loads(dated_homes.assign(sold=dated_homes.sold.dt.as_unit("ms").astype(int)).to_json(orient="records"))
    )
    pd.testing.assert_frame_equal(predict_frame(day_first_model, request), predict_frame(day_first_model, dated_homes))


def test_dataframe_obeys_decimal_option(model, homes):
    predictions = predict_to_frame(model, homes(1).assign(area="89,125"), PredictionOptions(decimal=","))
    assert predictions.prediction[0] == predict_frame(model, homes(1).assign(area=89.125)).prediction[0]
    with pytest.raises(InputError, match="decimal cannot be ';'"):
        predict_to_frame(model, homes(1), PredictionOptions(decimal=";"))


def test_fractional_classes_come_back_as_numbers(homes, fit):
    frame = homes().assign(price=lambda f: pd.qcut(f.price, 3, labels=False) / 2 + 1)
    predictions = predict_frame(fit(frame, task="classification", degree=1).model, frame)
    assert (predictions.prediction == frame.price).mean() > 0.85


def test_format_1_model_saves_as_format_2_with_same_results(tmp_path):
    directory = Path(__file__).parent / "format_1"
    old = load_model(directory / "smooth")
    save_model(old, tmp_path)
    results = (predict_to_frame(each, directory / "new.csv", PLAIN) for each in (old, load_model(tmp_path)))
    pd.testing.assert_frame_equal(*results)
