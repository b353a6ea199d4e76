"""The installed product: its demo, its schedule, its servers, and Dask."""

import json
import re
import signal
import sys
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import psutil
import pytest

pytestmark = pytest.mark.slow
TRAIN = "train", "homes.csv", "--target", "price"


def test_demo_runs_from_wheel_and_git_install(environment, from_git):
    assert "A bungalow in Ballard" in environment.run_process("demo")
    output = environment.run_process("demo", "--json", program=from_git / "fitflow")
    assert json.loads(output[output.index("{") :])["test"]["rmsle"] < 0.16


def test_schedule_trains_skips_waits_and_restarts(environment, homes):
    (environment.directory / "run.toml").write_text('data = "homes.csv"\ntarget = "price"\npredict = "new.csv"\n')
    homes(5, 9).drop(columns="price").to_csv(environment.directory / "new.csv", index=False)

    def replace_data(frame):
        frame.to_csv(environment.directory / "draft", index=False)
        (environment.directory / "draft").replace(environment.directory / "homes.csv")

    def wait_for_output(pattern):
        return environment.wait_until(lambda: re.search(pattern, environment.read_output(schedule)), 150)

    replace_data(homes(150, noise=0.5))
    schedule = environment.start_process(
        "schedule", "run.toml", "--every", "10s", "--timezone", "Asia/Shanghai", "--port", "0"
    )
    wait_for_output("The next run is at .* Asia/Shanghai")
    wait_for_output("Version 1 of 'homes' is now the champion")
    assert len(pd.read_csv(environment.directory / "new.predictions.csv")) == 5
    wait_for_output("Skipped. The data and the settings are unchanged")
    assert "already running" in environment.run_process("schedule", "run.toml", "--every", "1h", status=2)

    better = homes(2000, 1)
    # A writer that stalls halfway, for longer than the interval.
    with (environment.directory / "homes.csv").open("w") as file:
        better[:1000].to_csv(file, index=False)
        file.flush()
        with pytest.raises(AssertionError):
            environment.wait_until(lambda: "Version 2" in environment.read_output(schedule), 25)
        better[1000:].to_csv(file, index=False, header=False)
    wait_for_output("on 400 validation rows new to the champion")
    wait_for_output("Version 2 of 'homes' is now the champion")

    schedule.kill()
    environment.wait_until(lambda: not environment.list_processes(), 20)
    replace_data(better.assign(price=better.price[::-1].values))
    schedule = environment.start_process("schedule", "run.toml", "--every", "10s", "--port", "0")
    wait_for_output("Version 3 of 'homes' is registered, but not promoted")
    replace_data(better.drop(columns="age"))
    wait_for_output("Failed, and the champion still serves.*no column 'age'")

    address = wait_for_output(r"http://127.0.0.1:\d+")[0]
    assert "<html" in httpx.get(address, follow_redirects=True).text.lower()
    failed = {"flow_runs": {"state": {"type": {"any_": ["FAILED"]}}}}
    flow_runs = environment.wait_until(lambda: httpx.post(f"{address}/api/flow_runs/filter", json=failed).json())
    assert "no column 'age'" in flow_runs[0]["state"]["message"]
    schedule.send_signal(signal.SIGTERM)
    schedule.wait(60)
    environment.wait_until(lambda: not environment.list_processes(), 20)
    assert "Traceback" not in environment.read_output(schedule)
    runs = json.loads(environment.run_process("runs", "--json"))["runs"]
    assert [run["version"] for run in runs if run["champion"]] == ["2"]
    assert any(run["status"] == "FAILED" and "no column 'age'" in run["cause"] for run in runs)


def test_commands_work_with_remote_servers(environment):
    store = "--backend-store-uri", "sqlite:///team.db", "--artifacts-destination", "team", "--workers", "1"
    mlflow = environment.start_server(
        "mlflow", "server", *store, health="/health", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"
    )
    prefect = environment.start_server("prefect", "server", "start", "--no-ui", health="/api/health")
    environment.env |= {
        "MLFLOW_TRACKING_URI": mlflow.replace("://", "://ann:hunter2@"),
        "PREFECT_API_URL": f"{prefect}/api",
    }
    assert "first model" in environment.run_process(*TRAIN)
    assert "on the same validation rows" in environment.run_process(*TRAIN)
    environment.run_process("predict", "homes.csv", "--model", "homes")
    environment.run_process("export", "homes", "exported")
    assert "homes/2 ★" in environment.run_process("runs")
    assert len(httpx.post(f"{prefect}/api/flow_runs/filter", json={}).json()) == 3
    assert not (environment.directory / "mlflow.db").exists()
    assert not [file for file in environment.directory.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


def test_mlflow_serves_the_champion_and_the_ui_listens_on_loopback(environment, homes):
    environment.run_process(*TRAIN)
    environment.run_process("predict", "homes.csv", "--model", "homes")
    bin_directory = f"{Path(sys.executable).parent}:{environment.env['PATH']}"
    serve = "models", "serve", "-m", "models:/homes@champion", "--env-manager", "local"
    address = environment.start_server("mlflow", *serve, health="/ping", PATH=bin_directory)
    rows = homes()[:3].assign(area=lambda f: f.area.map("{} m²".format)).to_dict("records")
    served = pd.DataFrame(
        httpx.post(f"{address}/invocations", json={"dataframe_records": rows}, timeout=60).json()["predictions"]
    )
    np.testing.assert_allclose(
        served.prediction, pd.read_csv(environment.directory / "homes.predictions.csv").prediction[:3]
    )

    port = environment.find_free_port()
    ui = environment.start_process("ui", "--port", port)
    environment.wait_until(lambda: "The MLflow UI is at" in environment.read_output(ui))
    found = httpx.get(
        f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get-by-name?experiment_name=homes", timeout=60
    )
    assert found.json()["experiment"]["name"] == "homes"
    descendants = psutil.Process(ui.pid).children(recursive=True)
    assert {c.laddr.ip for process in descendants for c in process.net_connections() if c.status == "LISTEN"} == {
        "127.0.0.1"
    }
    ui.kill()
    assert not psutil.wait_procs(descendants, 15)[1]


@pytest.mark.parametrize("terms", ["polynomial", "smooth"])
def test_dask_matches_local_model_after_worker_is_killed(environment, homes, terms):
    (environment.directory / "sales").mkdir()
    for part in range(6):
        homes(25_000, part).to_csv(environment.directory / f"sales/{part}.csv", index=False)
    train = "train", "sales", "--target", "price", "--terms", terms, "--name"
    environment.run_process(*train, "local")
    environment.run_process(*train, "cluster", "--dask", "local")
    run = environment.start_process(*train, "killed-worker", "--dask", "local")
    environment.wait_until(lambda: "Training" in environment.read_output(run), poll_interval=0.01)
    workers = [
        each for each in psutil.Process(run.pid).children(recursive=True) if "spawn_main" in " ".join(each.cmdline())
    ]
    assert len(workers) >= 2
    workers[0].kill()
    assert run.wait(240) == 0, environment.read_output(run)
    environment.wait_until(lambda: not environment.list_processes(), 15)
    prices = []
    for name in ("local", "cluster", "killed-worker"):
        environment.run_process("predict", "homes.csv", "--model", name)
        prices.append(pd.read_csv(environment.directory / "homes.predictions.csv")[["prediction", "lower", "upper"]])
    np.testing.assert_allclose(prices[1:], [prices[0]] * 2, rtol=1e-6)


def test_dask_matches_local_model_on_small_table(environment):
    prices = []
    for name, options in {"local": (), "cluster": ("--dask", "local")}.items():
        environment.run_process(*TRAIN, "--terms", "smooth", "--name", name, *options)
        environment.run_process("predict", "homes.csv", "--model", name)
        prices.append(pd.read_csv(environment.directory / "homes.predictions.csv").prediction)
    np.testing.assert_allclose(*prices, rtol=1e-6)
