"""Runs the examples in the documentation and in the docstrings."""

import contextlib
import doctest
import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from fitflow.cli.commands import app
from fitflow.data.validation.schema import Schema
from fitflow.models.estimators import linear
from fitflow.settings.run import load_settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def find_examples(language, pages=PAGES):
    pattern = rf"^```{language}\n(.*?)^```"
    return [example for page in pages for example in re.findall(pattern, page.read_text("utf-8"), re.M | re.S)]


def test_python_examples_run(homes, tmp_path):
    frame = homes()
    x, y = frame[["area", "age"]].to_numpy(), frame.price.to_numpy() / 1e5
    variables = {"homes": frame, "new_homes": frame[:5], "X": x[:300], "y": y[:300], "X_val": x[300:], "y_val": y[300:]}
    with contextlib.chdir(tmp_path):
        for name in ("homes.csv", "big.csv"):
            frame.to_csv(name, index=False)
        for example in find_examples("python", [ROOT / "docs/python.md", ROOT / "docs/pricing.md"]):
            exec(example, variables)
    assert variables["run"].gate["promoted"] and len(variables["priced"]) == 5
    assert (tmp_path / "priced.parquet").is_file()


def test_command_examples_parse():
    """The tests of `cli` and `operations` run each command. This checks the documented names and options."""
    lines = [line for example in find_examples("sh") for line in example.splitlines() if line.startswith("fitflow ")]
    assert len(lines) > 20
    commands = get_command(app).commands
    for line in lines:
        _, name, *arguments = shlex.split(line, comments=True)
        commands[name].make_context(name, arguments)


@pytest.mark.parametrize("example", find_examples("toml"))
def test_settings_examples_load(example, tmp_path):
    (tmp_path / "run.toml").write_text(example, encoding="utf-8")
    assert load_settings(tmp_path / "run.toml", target="price") != load_settings(target="price")


@pytest.mark.parametrize("example", find_examples("yaml"))
def test_schema_examples_load(example):
    Schema(example).check_columns("homes.csv", ["area", "rooms", "district"])


def test_docstring_examples_pass():
    results = doctest.testmod(linear)
    assert results.attempted and not results.failed
