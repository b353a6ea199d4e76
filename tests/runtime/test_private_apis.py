"""Fails when an upgrade of Prefect or MLflow changes a private API that `runtime` depends on."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from importlib import import_module

import pytest

from fitflow.runtime.cron import get_next_cron_time
from fitflow.runtime.mlflow_database import ARTIFACT_PATH_COLUMNS, create_database
from fitflow.runtime.prefect_server import BACKGROUND_WORKERS


def test_cron_parser_returns_next_time():
    assert get_next_cron_time("0 3 * * *", datetime(2024, 5, 1, 4, tzinfo=UTC)) == datetime(2024, 5, 2, 3, tzinfo=UTC)


@pytest.mark.parametrize(("module", "name"), BACKGROUND_WORKERS)
def test_prefect_workers_can_be_drained(module, name):
    assert callable(getattr(import_module(module), name).drain_all)


def test_mlflow_schema_has_artifact_path_columns(tmp_path):
    create_database(tmp_path / "mlflow.db")
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as connection:
        for table, column in ARTIFACT_PATH_COLUMNS:
            assert column in [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]
