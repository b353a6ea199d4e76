"""The flows, with a real Prefect server and a real MLflow store."""

import json
import re
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from prefect import Flow, flow, get_client
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter

from fitflow.flows import predict, train
from fitflow.runtime.prefect_server import stop_private_server
from fitflow.settings.errors import InputError, ServiceError
from fitflow.settings.progress import listen_to_progress
from fitflow.settings.run import load_settings
from fitflow.tasks import preparation
from fitflow.tracking import registry
from fitflow.tracking.history import list_past_runs
from fitflow.tracking.prefect_runs import connect_to_prefect
from fitflow.tracking.store import open_store

AREA = "area (m²) [net]"
QUICK = {"degree": 2, "penalty": "ridge"}


@pytest.fixture(scope="module")
def sales(homes):
    frame = homes().rename(columns={"area": AREA}).astype({"age": "Int64"})
    frame.loc[::40, "age"] = None
    return frame.assign(district=frame.district.replace({"North": "<script>alert(1)</script>", "South": "朝阳"}))


@pytest.fixture(scope="module")
def summary(sales):
    sales.to_csv("二手房.csv", index=False)
    return train("二手房.csv", "price")


@pytest.fixture(scope="module")
def client(summary):
    return open_store().client


def test_parent_run_logs_params_metrics_and_artifacts(summary, client):
    run = client.get_run(summary.run_id)
    assert (run.info.status, summary.model_uri) == ("FINISHED", "models:/二手房/1")
    assert run.data.metrics["test_rmse"] == summary.test["rmse"] < run.data.metrics["baseline_rmse"]
    assert (run.data.params["settings.split"], len(run.data.params["data_sha256"])) == ("6:2:2", 64)
    assert run.data.tags["version.mlflow"] == mlflow.__version__
    directory = Path(summary.report).parent
    assert {"schema.yaml", "settings.json", "coefficients.csv", "figures"} <= {
        file.name for file in directory.iterdir()
    }
    candidates = pd.read_csv(directory / "candidates.csv")
    assert len(candidates) > 300 and candidates.selected.sum() == 1
    assert candidates.validation_error[candidates.selected].item() <= 1.005 * candidates.validation_error.min()
    assert "fitflow" not in (directory / "model/requirements.txt").read_text()


def test_each_family_has_child_run_with_same_keys(summary, client):
    parent = client.get_run(summary.run_id)
    children = client.search_runs([parent.info.experiment_id], f"tags.mlflow.parentRunId = '{summary.run_id}'")
    assert {"smooth", "degree 1 unpenalised", "degree 2 lasso", "degree 3 elastic-net"} <= {
        c.info.run_name for c in children
    }
    assert len({frozenset(child.data.params) for child in children}) == 1
    assert all(
        {"train_error", "validation_error"} <= child.data.metrics.keys() & parent.data.metrics.keys()
        for child in children
    )


def test_report_is_self_contained_and_escapes_text(summary):
    page = Path(summary.report).read_text(encoding="utf-8")
    assert "朝阳" in page and "&lt;script&gt;" in page and "<script" not in page
    assert page.count('<img src="data:image/svg+xml') == page.count("<img") >= 7


def test_prefect_keeps_every_task_and_the_decision(summary, client):
    flow_run = client.get_run(summary.run_id).data.tags["prefect.flow_run_id"]
    stop_private_server()  # what is read below has outlived the server that the flow used
    with connect_to_prefect(), get_client(sync_client=True) as prefect:
        tasks = prefect.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [flow_run]}))
        (artifact,) = prefect.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id={"any_": [flow_run]}))
    assert isinstance(train, Flow)
    stages = {task.name.rpartition("-")[0] for task in tasks if task.state.is_completed()}
    assert {"ingest", "validate", "split", "expand", "train", "select", "evaluate", "register"} <= stages
    task_by_id = {task.id: task.name.rpartition("-")[0] for task in tasks}
    edges = {
        (task_by_id[each.id], task_by_id[t.id]) for t in tasks for inputs in t.task_inputs.values() for each in inputs
    }
    assert {("ingest", "validate"), ("validate", "split"), ("train", "select"), ("refit", "evaluate")} <= edges
    assert summary.run_id in artifact.data and "is now the champion" in artifact.data


def test_pyfunc_without_fitflow_matches_predict_flow(summary, sales, client):
    script = f"""
import sys; sys.modules["fitflow"] = None
import mlflow, pandas as pd
print(mlflow.pyfunc.load_model("{summary.model_uri}").predict(pd.read_csv("二手房.csv")).to_json(double_precision=15))"""
    loaded = pd.DataFrame(json.loads(subprocess.check_output([sys.executable, "-c", script])))
    for predictions in (predict("二手房.csv", "二手房"), predict(sales, summary.model_uri)):
        np.testing.assert_allclose(loaded.iloc[:, :3], predictions[["prediction", "lower", "upper"]], rtol=1e-12)
        assert loaded["flags"].tolist() == predictions["flags"].tolist()
    assert loaded["flags"].iloc[0] == "age: missing"
    logged = client.search_runs([client.get_experiment_by_name("fitflow pricing").experiment_id])
    assert (logged[0].data.metrics["rows"], logged[0].data.params["model_uri"]) == (400, summary.model_uri)


def test_different_target_for_model_name_fails_run(summary, sales):
    with pytest.raises(InputError, match="regression of 'price'.*another --name"):
        train(sales, "district", name="二手房")
    failed = list_past_runs(open_store(), "二手房", 1)[0]
    assert failed.status == "FAILED" and "another --name" in failed.failure_cause


def test_coefficients_and_cost_curves_are_logged(client):
    x = np.random.default_rng(0).random(500) * 2
    line = pd.DataFrame({"x": x, "y": 4 + 3 * x + np.random.default_rng(1).normal(0, 0.1, 500)})
    run = train(line, "y", solver="minibatch", degree=1, penalty="none", refit_all=True)
    np.testing.assert_allclose(
        pd.read_csv(Path(run.report).with_name("coefficients.csv")).coefficient, [4, 3], atol=0.03
    )
    costs = [point.value for point in client.get_metric_history(run.run_id, "cost")]
    assert len(costs) > 3 and costs[-1] < costs[0] / 100
    assert "refitted on every row" in Path(run.report).read_text(encoding="utf-8")


def test_gate_promotes_only_better_challengers(homes, client):
    def train_challenger(frame):
        run = train(frame, "price", name="gated", **QUICK)
        return run.gate["promoted"], run.gate["reason"], run.gate["drift"]

    def scramble_prices(frame, share):
        return frame.assign(price=frame.price.where(frame.index >= share * len(frame), frame.price[::-1].values))

    old, new = homes(600), homes(1500, 1).assign(price=lambda f: f.price * 1.2, age=lambda f: f.age + 30)
    assert train_challenger(old)[0]
    for frame, promoted, reason in [
        (old, True, "on the same validation rows"),
        (scramble_prices(new, 1), False, "baseline|far worse"),
        (scramble_prices(new, 0.2), False, "far worse"),
        (new.drop(columns="age"), False, "no column 'age'"),
    ]:
        decision = train_challenger(frame)
        assert decision[0] == promoted and re.search(reason, decision[1]), decision
    before = registry.get_champion(open_store(), "gated").version
    promoted, reason, drift = train_challenger(
        new.assign(district=new.district.where(new.index % 10 > 0, "Airport")).query(
            "district != 'Airport' or price < 3e5"
        )
    )
    assert promoted and "new to the champion" in reason
    assert any("'age' has shifted" in line for line in drift) and any("Airport" in line for line in drift)
    assert registry.promote_version(open_store(), "gated", None) == ("6", str(before))


def test_gate_keeps_champion_without_unseen_rows(homes, client):
    train(homes(), "price", name="sure", refit_all=True, **QUICK)
    gate = train(homes(), "price", name="sure", seed=1, **QUICK).gate
    assert not gate["promoted"] and "too little evidence: 0" in gate["reason"]


@pytest.mark.parametrize(
    ("file", "target", "min_score"),
    [
        ("housing/singapore_resale.csv", "resale_price", 0.95),
        ("housing/beijing.csv", "价格(万元)", 0.9),
        ("housing/ningbo.csv", "总价", 0.6),
        ("housing/ganzhou.xlsx", "总价", 0.4),
        ("other/bank.csv", "y", 0.85),
        ("other/wine.csv", "quality", 0.7),
        ("other/penguins.csv", "species", 0.98),
    ],
)
def test_real_files_train_with_no_option_but_the_target(data_directory, file, target, min_score):
    scores = train(data_directory / file, target).test
    assert scores.get("r2", scores.get("accuracy")) < 0.99 or target == "species"  # a leak would score higher
    assert scores.get("r2", scores.get("roc_auc")) > min_score


def test_logged_model_contains_no_file_from_working_directory(summary, sales):
    for name in ("uv.lock", "pyproject.toml"):
        Path(name).write_text("# private")
    directory = Path(train(sales, "price", name="tidy", **QUICK).report).with_name("model")
    assert not [file for file in directory.rglob("*") if file.is_file() and b"# private" in file.read_bytes()]


def test_model_without_skill_is_not_promoted(homes):
    run = train(homes().assign(price=homes(seed=1).price), "price", name="noise")
    assert (run.diagnosis["verdict"], run.gate["promoted"]) == ("no skill", False)
    with pytest.raises(InputError, match="'noise' has no champion"):
        predict(homes(2), "noise")


@pytest.mark.parametrize("refit_all", [None, False])
def test_time_split_refits_on_all_rows_unless_told_not_to(homes, refit_all):
    run = train(
        homes().assign(day=np.arange(400) // 4),
        "price",
        name="timed",
        split_by_time="day",
        refit_all=refit_all,
        **QUICK,
    )
    assert any("refitted on every row" in note for note in run.notes) == (refit_all is None)


def test_stages_can_be_submitted_with_options(homes):
    @flow
    def count_training_rows():
        settings = load_settings(target="price")
        ingested = preparation.ingest_table.with_options(retries=1).submit(homes(), settings)
        prepared = preparation.split_rows.submit(preparation.validate_rows.submit(ingested), settings)
        return prepared.result().split.train.row_count

    with connect_to_prefect():
        assert count_training_rows() == 240


def test_flow_with_options_still_accepts_dataframe(summary, sales):
    retrying = predict.with_options(retries=2)
    assert retrying.retries == 2
    pd.testing.assert_frame_equal(retrying(sales, summary.model_uri), predict(sales, summary.model_uri))


def test_promoting_same_version_twice_keeps_history(homes):
    for seed in (0, 1):
        train(homes(), "price", name="repeated", seed=seed, **QUICK)
    store = open_store()
    for version in ("1", "latest", "latest"):
        registry.promote_version(store, "repeated", version)
    assert registry.promote_version(store, "repeated", None) == ("2", "1")


def test_gate_refuses_source_that_changed_during_run(homes, tmp_path):
    path = tmp_path / "changing.csv"
    homes().to_csv(path, index=False)
    train(path, "price", **QUICK)

    def replace_file(message):
        if message == "Registering the model":
            homes(500, seed=1).to_csv(path, index=False)

    with listen_to_progress(replace_file), pytest.raises(ServiceError, match="changed while it was being read"):
        train(path, "price", **QUICK)
