"""The installed command, as a user runs it."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def directory(tmp_path_factory, homes, run_command):
    directory = tmp_path_factory.mktemp("my 项目")
    homes().assign(unit_price=lambda f: f.price / f.area).to_csv(directory / "homes.csv", index=False)
    homes(5, 1).drop(columns="price").to_csv(directory / "new.csv", index=False)
    (directory / "run.toml").write_text('data = "homes.csv"\ntarget = "price"\ndegree = 1\n')
    first = run_command("train", "homes.csv", "--target", "price", "--json", cwd=directory)
    (directory / "first.json").write_text(first.stdout)
    (directory / "first.log").write_text(first.stderr)
    return directory


def test_train_prints_json_to_stdout_and_progress_to_stderr(directory):
    result = json.loads((directory / "first.json").read_text())
    assert result["rows"] == {"read": 400, "usable": 400, "train": 240, "validation": 80, "test": 80}
    assert (result["task"], list(result["excluded"]), result["diagnosis"]["verdict"]) == (
        "regression",
        ["unit_price"],
        "good fit",
    )
    assert result["test"]["rmsle"] < 0.065 and Path(result["report"]).is_file()
    assert all(line.endswith("…") for line in (directory / "first.log").read_text().splitlines())


def test_inspect_creates_no_files(directory, run_command, tmp_path):
    result = json.loads(
        run_command("inspect", directory / "homes.csv", "--target", "price", "--json", cwd=tmp_path).stdout
    )
    assert [column["reading"] for column in result["columns"]] == ["number", "number", "category", "number", "number"]
    assert not list(tmp_path.iterdir())


def test_commands_work_after_directory_is_moved(directory, run_command, tmp_path):
    old = Path(shutil.copytree(directory, tmp_path / "old"))
    screen = run_command("train", "--config", "run.toml", "--seed", "1", cwd=old).stdout
    assert "Trivial baseline" in screen and "but not promoted" in screen and "Next: fitflow predict" in screen
    new = old.rename(tmp_path / "new")
    runs = run_command("runs", cwd=new).stdout
    assert "homes/1 ★" in runs and "scored on different rows" in runs
    assert "Version 2" in run_command("promote", "homes", "2", cwd=new).stdout
    run_command("predict", "new.csv", "--model", "homes", cwd=new)
    run_command("export", "homes", "exported", cwd=new)
    assert "Version 1" in run_command("promote", "homes", "--back", cwd=new).stdout
    for code in (new / "exported").rglob("*.py"):
        code.write_text("raise SystemExit('the code in a model folder was run')")
    run_command("predict", new / "new.csv", "--model", new / "exported", "--output", "again.csv", cwd=tmp_path)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "again.csv"), pd.read_csv(new / "new.predictions.csv"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["again.csv", "new"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "homes.csv", "--target", "prize"], "homes.csv has no column 'prize'. Did you mean 'price'?"),
        (["train", "homes.csv"], "Give the target"),
        (["train", "homes.csv", "--target", "price", "--penalty", "strong"], "penalty cannot be 'strong'"),
        (["inspect", "hommes.csv", "--target", "price"], "Did you mean 'homes.csv'?"),
        (["export", "hommes", "out"], "Did you mean 'homes'?"),
        (["schedule", "run.toml", "--every", "soon"], "such as 20s"),
    ],
)
def test_bad_input_exits_2_with_its_cause(directory, run_command, arguments, message):
    done = run_command(*arguments, cwd=directory, status=2)
    assert message in done.stderr and not done.stdout


def test_version_option_prints_project_version(run_command):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert run_command("--version").stdout == f"fitflow {version}\n"


def test_cli_and_estimators_defer_heavy_imports():
    script = """
import sys, fitflow.cli.commands
assert not {"numpy", "pandas"} & set(sys.modules)
from fitflow.models import LinearRegressor, SmoothRegressor
from fitflow.models.prediction import batch
assert not {"prefect", "mlflow", "pandera"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    tops = [top for top in ROOT.iterdir() if (top / "__init__.py").exists()]
    found = {".".join(["fitflow", *file.parent.relative_to(ROOT).parts]) for top in tops for file in top.rglob("*.py")}
    assert set(listed) == found
