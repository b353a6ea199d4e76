"""Concurrency, signals, a full disk and servers that are down."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

pytestmark = pytest.mark.slow
TRAIN = "train", "homes.csv", "--target", "price"
STAGES = ["Starting", "Reading", "Validating", "Splitting", "Planning", "Training", "Selecting", "Diagnosing"]
STAGES += ["Refitting", "Testing", "Writing", "Logging", "Registering"]


def query_column(database, query):
    with closing(sqlite3.connect(database, timeout=30)) as connection:
        return [value for (value,) in connection.execute(query)]


def test_concurrent_first_runs_register_distinct_versions(environment):
    runs = [environment.start_process(*TRAIN) for _ in range(4)]
    assert [run.wait(300) for run in runs] == [0] * 4, [environment.read_output(run) for run in runs]
    versions = query_column(environment.directory / "mlflow.db", "SELECT version FROM model_versions")
    assert sorted(versions) == [1, 2, 3, 4]
    assert sum("first model under this name" in environment.read_output(run) for run in runs) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_signal_at_each_stage_leaves_no_process_or_open_run(environment, number):
    environment.run_process(*TRAIN)
    statuses = []
    for stage in STAGES:
        run = environment.start_process(*TRAIN)
        environment.wait_until(lambda run=run, stage=stage: stage in environment.read_output(run), poll_interval=0.005)
        if number == signal.SIGINT:
            os.killpg(run.pid, number)  # a terminal signals the whole process group
        else:
            run.send_signal(number)
        statuses.append(run.wait(30))
        assert "Traceback" not in environment.read_output(run), stage
        environment.wait_until(lambda: not environment.list_processes(), 15)
    assert statuses.count(0) <= 2  # a run may finish before a signal at its last stages arrives
    environment.run_process("predict", "homes.csv", "--model", "homes/1")
    for version in query_column(environment.directory / "mlflow.db", "SELECT version FROM model_versions"):
        environment.run_process("export", f"homes/{version}", f"version-{version}")
    assert "RUNNING" not in query_column(environment.directory / "mlflow.db", "SELECT status FROM runs")
    assert set(query_column(environment.directory / "prefect/prefect.db", "SELECT state_type FROM flow_run")) <= {
        "COMPLETED",
        "CRASHED",
        "FAILED",
    }


def test_train_reports_disk_full_and_preserves_model_versions(environment):
    disk = environment.directory / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], capture_output=True).returncode:
        pytest.skip("mounting a small disk takes root")
    try:
        (disk / "homes.csv").write_bytes((environment.directory / "homes.csv").read_bytes())
        run_options = {"cwd": disk, "env": environment.env, "capture_output": True, "text": True}

        def run_fitflow(*arguments):
            return subprocess.run([environment.bin_directory / "fitflow", *arguments], **run_options)

        assert run_fitflow(*TRAIN).returncode == 0
        for free_bytes in (0, 150_000, 700_000):
            free = os.statvfs(disk)
            (disk / "filler").write_bytes(bytes(free.f_bavail * free.f_frsize - free_bytes))
            failed = run_fitflow(*TRAIN)
            assert failed.returncode == 1 and "disk is full" in failed.stderr and "Traceback" not in failed.stderr, (
                failed.stderr
            )
            (disk / "filler").unlink()
        assert run_fitflow("predict", "homes.csv", "--model", "homes").returncode == 0
        runs = json.loads(run_fitflow("runs", "--json").stdout)["runs"]
        assert [run["version"] for run in runs if run["version"]] == ["1"]
        assert "RUNNING" not in [run["status"] for run in runs]
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
@pytest.mark.parametrize(("variable", "name"), [("MLFLOW_TRACKING_URI", "MLflow"), ("PREFECT_API_URL", "Prefect")])
def test_unreachable_server_fails_before_training_without_credentials(environment, variable, name, listening):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if listening:
            server.listen()
        output = environment.run_process(
            *TRAIN, status=1, **{variable: f"http://ann:hunter2@127.0.0.1:{server.getsockname()[1]}/api"}
        )
    assert f"Cannot reach the {name} server" in output
    assert "hunter2" not in output and "Reading" not in output


def test_train_succeeds_after_kill_during_database_creation(environment):
    # Alembic's tenth migration kills the process.
    code = """
import os, alembic.runtime.migration as m, fitflow.tracking.store as store
calls, update = [], m.HeadMaintainer.update_to_step
m.HeadMaintainer.update_to_step = lambda *a: os._exit(9) if calls.append(1) or len(calls) == 10 else update(*a)
store.open_store()"""
    environment.run_process("-c", code, program=environment.bin_directory / "python", status=9)
    assert "first model" in environment.run_process(*TRAIN)
