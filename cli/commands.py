"""The commands. Their imports are lazy, so that --help is fast."""

import re
import sys
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal
lazy from importlib import metadata

import typer

from ..settings.errors import InputError, redact_credentials
from ..settings.model_paths import find_model_directory
from ..settings.run import DateOrder, Settings, get_default_output_path, load_settings
from .options import add_settings_options
from .startup import enable_garbage_collection, prepare_flows
lazy from .. import flows
lazy from ..data.inspection import inspect_table
lazy from ..flows import case_study
lazy from ..flows.scheduling import build_schedule, serve_schedule
lazy from ..models.prediction.batch import PredictionOptions, predict_to_file
lazy from ..models.prediction.serialization import load_model
lazy from ..runtime.mlflow_ui import serve_mlflow_ui
lazy from ..tracking import registry
lazy from ..tracking.artifacts import export_model
lazy from ..tracking.history import list_past_runs
lazy from ..tracking.store import open_store
lazy from . import output as console

app = typer.Typer(
    help="From a raw table to a validated, tested, logged model that you can read.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
File = Annotated[Path | None, typer.Argument(help="A table, or a folder or glob of like tables.", show_default=False)]
Config = Annotated[Path | None, typer.Option(help="A TOML file of settings. Options overrule it.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Reference = Annotated[str, typer.Argument(help="NAME for its champion, NAME/VERSION, or an MLflow URI.")]
_INSPECTION_SETTINGS = (
    "target",
    "task",
    "sheet",
    "encoding",
    "decimal",
    "date_order",
    "drop",
    "keep",
    "schema",
    "split",
)
_INSPECTION_SETTINGS += (
    "split_by_time",
    "group",
    "seed",
    "columns",
    "unit",
    "min_target",
    "keep_bundled_sales",
    "link_rows",
)


def _print_version(requested: bool) -> None:
    if requested:
        typer.echo(f"fitflow {metadata.version('fitflow')}")
        raise typer.Exit


@app.callback()
def accept_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def _load_settings(file: Path | None, config: Path | None, options: dict[str, Any]) -> Settings:
    settings = load_settings(config, data=file, **_drop_unset_options(options))
    if settings.data is None:
        raise InputError("Give the FILE, or `data` in the settings file.")
    return settings


def _drop_unset_options(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [], ())}


@app.command("train")
@add_settings_options()
def train_model(file: File = None, config: Config = None, json: Json = False, **options: Any) -> None:
    """Train, select, test, log and register a model. An option given several times widens the search."""
    _load_settings(file, config, options)  # reports bad settings before any server starts
    with prepare_flows():
        summary = flows.train(file, config=config, **_drop_unset_options(options))
    console.print_json(summary.to_json()) if json else console.print_training_summary(summary)


@app.command("inspect")
@add_settings_options(_INSPECTION_SETTINGS)
def inspect_file(file: File = None, config: Config = None, json: Json = False, **options: Any) -> None:
    """Show how a table is read and what is left out. Trains nothing."""
    settings = _load_settings(file, config, options)
    inspect = inspect_table  # resolves the lazy import while garbage collection is still disabled
    enable_garbage_collection()
    with console.show_progress():
        inspection = inspect(str(settings.data), settings)
    console.print_json(inspection.to_json()) if json else console.print_inspection(inspection)


@app.command("predict")
def predict_file(
    file: Annotated[Path, typer.Argument(help="The rows to predict.")],
    model: Annotated[str, typer.Option(help="NAME for its champion, NAME/VERSION, an MLflow URI, or a folder.")],
    output: Annotated[
        Path | None, typer.Option(help="A .csv, .xlsx or .parquet. Default: FILE.predictions.csv.")
    ] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Add each column's effect, and comparable rows.")] = False,
    sheet: Annotated[str | None, typer.Option(help="The workbook's sheet.")] = None,
    encoding: Annotated[str | None, typer.Option(help="The text's encoding.")] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read 01/02/2024.")] = None,
    json: Json = False,
) -> None:
    """Predict every row of a table. With a model's folder, no server starts and nothing is logged."""
    options: dict[str, Any] = {"sheet": sheet, "encoding": encoding, "decimal": decimal, "date_order": date_order}
    output = output or get_default_output_path(file)
    if find_model_directory(Path(model)):
        loaded, prediction_options = load_model(Path(model)), PredictionOptions(explain, **options)
        enable_garbage_collection()
        with console.show_progress():
            summary = predict_to_file(loaded, file, output, prediction_options)
    else:
        with prepare_flows(with_renderer=False):
            summary: Any = flows.predict(file, model, output, explain, **options)
    console.print_json(summary.to_json()) if json else console.print_prediction_summary(summary)


@app.command("demo")
def run_demo(
    study: Annotated[bool, typer.Option("--study", help="Make every run of the case study in the docs.")] = False,
    json: Json = False,
) -> None:
    """Train on the bundled King County sales, and price a few homes."""
    with prepare_flows():
        steps = case_study.run_study_steps() if study else {}
        summary, homes = case_study.run_demo()
    if json:
        return console.print_json(summary.to_json())
    console.print_study_steps(steps)
    console.print_training_summary(summary)
    console.print_demo_homes(homes)


@app.command("runs")
def list_runs(
    name: Annotated[str | None, typer.Argument(help="Only this model's runs.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 20,
    json: Json = False,
) -> None:
    """Compare the latest training runs."""
    runs = list_past_runs(open_store(create=False), name, limit)
    console.print_json({"runs": [run.to_json() for run in runs]}) if json else console.print_past_runs(runs)


@app.command("ui")
def serve_ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Serve the MLflow UI for this folder's runs, on this machine only."""
    uri = open_store(create=False).uri
    if uri.startswith("http"):
        return typer.echo(f"The runs are on a server, which has its own UI: {redact_credentials(uri)}")
    with serve_mlflow_ui(uri, port) as server:
        typer.echo(f"The MLflow UI is at http://127.0.0.1:{port}. Ctrl-C stops it.")
        if sys.stdout.isatty():
            typer.launch(f"http://127.0.0.1:{port}")
        server.wait()


@app.command("promote")
def promote_version(
    name: Annotated[str, typer.Argument(help="The model's name.")],
    version: Annotated[str | None, typer.Argument(help="The version to make champion. Default: the latest.")] = None,
    back: Annotated[bool, typer.Option("--back", help="Return to the champion before this one.")] = False,
) -> None:
    """Move a model's champion alias by hand."""
    if back and version:
        raise InputError("Give a version or --back, not both.")
    store = open_store(create=False)
    with registry.lock_model(store, name):
        old, new = registry.promote_version(store, name, None if back else version or "latest")
    change = f"; it was version {old}" if old not in (None, new) else ""
    typer.echo(f"Version {new} of '{name}' is the champion{change}.")


@app.command("export")
def export_version(
    model: Reference, directory: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new folder.")]
) -> None:
    """Write a self-contained model folder, for fitflow predict or for MLflow."""
    typer.echo(f"Wrote {export_model(open_store(create=False), model, directory)} to {directory}.")


@app.command("schedule")
def run_schedule(
    config: Annotated[Path, typer.Argument(help="A TOML file of settings, with `data`.")],
    cron: Annotated[str | None, typer.Option(help='Such as "0 3 * * *".')] = None,
    every: Annotated[str | None, typer.Option(help="Such as 20s, 15m, 6h or 1d.")] = None,
    timezone: Annotated[str, typer.Option(help="Such as Asia/Shanghai.")] = "UTC",
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the local Prefect server, if it is free.")] = 4200,
) -> None:
    """Retrain on a schedule, until stopped. A new model serves only if it is no worse."""
    if (cron is None) == (every is None):
        raise InputError("Give either --cron or --every.")
    interval = _parse_interval(every) if every else None
    _load_settings(None, config, {})
    schedule, _ = build_schedule(cron, interval, timezone)
    enable_garbage_collection()

    def print_start_message(address: str) -> None:
        _, next_run = build_schedule(cron, interval, timezone)
        typer.echo(
            f"Prefect's UI is at {address}\n"
            f"The next run is at {next_run:%Y-%m-%d %H:%M:%S} {timezone}. Ctrl-C stops the schedule."
        )

    serve_schedule(config, schedule, port, print_start_message)


def _parse_interval(text: str) -> timedelta:
    match = re.fullmatch(r"([1-9]\d{0,5}) ?([smhdw])", text)
    if not match:
        raise InputError(f"--every takes a time such as 20s, 15m, 6h or 1d, not '{text}'.")
    return timedelta(seconds=int(match[1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}[match[2]])
