import atexit
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from fitflow.settings.environment import set_environment_defaults

set_environment_defaults()
settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_directory():
    """The directory of real tables, which are other people's data and are not in the repository."""
    if "FITFLOW_DATA" not in os.environ:
        pytest.skip("FITFLOW_DATA is not set")
    return Path(os.environ["FITFLOW_DATA"])


def make_homes(rows=400, seed=0, noise=0.05):
    """Synthetic sales with a planted model: the log of the price is linear in log area, age and district."""
    rng = np.random.default_rng(seed)
    area, age = np.round(np.exp(rng.normal(4.5, 0.45, rows)), 1), rng.integers(0, 60, rows)
    district = rng.choice(["North", "South", "Harbour", "Old Town"], rows)
    premium = pd.Series(district).map({"North": 0.0, "South": -0.2, "Harbour": 0.5, "Old Town": 0.25}).to_numpy()
    price = 3000 * area * np.exp(premium - 0.005 * age + noise * rng.standard_normal(rows))
    return pd.DataFrame({"area": area, "age": age, "district": district, "price": np.round(price, -2)})


@pytest.fixture(scope="session")
def homes():
    return make_homes


@pytest.fixture(scope="session")
def prepare():
    """Runs the stages from ingestion to the split, without a server."""
    from fitflow.settings.run import load_settings
    from fitflow.tasks import preparation

    def prepare_data(data, target="price", **options):
        settings = load_settings(target=target, **options)
        ingested = preparation.ingest_table.fn(data, settings)
        return preparation.split_rows.fn(preparation.validate_rows.fn(ingested), settings)

    return prepare_data


@pytest.fixture(scope="session")
def fit():
    """Runs the training flow's own stages up to the test, without a server."""
    from fitflow.flows.training import fit_and_evaluate
    from fitflow.settings.run import load_settings
    from fitflow.tasks.preparation import ingest_table

    def fit_model(data, target="price", **options):
        settings = load_settings(target=target, **options)
        result, plan, _ = fit_and_evaluate(ingest_table.fn(data, settings), settings)
        return SimpleNamespace(
            **vars(result),
            plan=plan,
            winner=result.selection.winner.hyperparameters,
            scores=result.evaluation.scores.model,
            test_rows=result.evaluation.errors.rows,
        )

    return fit_model


@pytest.fixture(scope="session", autouse=True)
def isolate_environment(tmp_path_factory):
    """No test touches the servers or the stores of whoever runs it."""
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "PREFECT_API_URL"):
        os.environ.pop(name, None)
    with contextlib.chdir(tmp_path_factory.mktemp("work")):
        yield


@pytest.fixture(scope="session")
def run_command():
    """Runs the installed command, and checks its exit status."""

    def run_fitflow(*arguments, status=0, cwd=None, env=None):
        line = [str(Path(sys.executable).with_name("fitflow")), *map(str, arguments)]
        done = subprocess.run(line, capture_output=True, text=True, cwd=cwd, env=os.environ | (env or {}), timeout=240)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run_fitflow


def pytest_configure():
    # Prefect reads this once, as it is imported.
    os.environ["PREFECT_HOME"] = home = tempfile.mkdtemp(prefix="fitflow-tests-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
