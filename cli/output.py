"""Prints the commands' results to stdout, and their progress to stderr."""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..reports.formatting import SCORE_LABELS, format_number
from ..settings.progress import listen_to_progress
from ..settings.run import METRIC_LABELS
lazy from ..data.inspection import Inspection
lazy from ..models.prediction.batch import PredictionSummary
lazy from ..reports.summary import TrainingSummary
lazy from ..tracking.history import PastRun

_MAX_LEADERBOARD_ROWS, _MAX_CONFUSION_CLASSES, _MAX_PREVIEW_COLUMNS = 6, 12, 8


def _make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False)
    return console if console.is_terminal else Console(stderr=stderr, highlight=False, width=160)


def _escape_text(value: object, style: str = "") -> Text:
    """Prevent users' text from acting as markup or as an escape sequence."""
    return Text("".join(c if c.isprintable() else " " for c in str(value)), style)


def _print_line(text: str, style: str = "") -> None:
    _make_console().print(_escape_text(text, style), soft_wrap=True)


def _print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], numeric_columns: Sequence[int] = ()
) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for i, heading in enumerate(headings):
        table.add_column(_escape_text(heading), justify="right" if i in numeric_columns else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_escape_text, row))
    _make_console().print("", table, "", sep="\n")


@contextmanager
def show_progress() -> Iterator[None]:
    console = _make_console(stderr=True)
    if not console.is_terminal:
        with listen_to_progress(lambda message: console.print(_escape_text(f"{message}…"))):
            yield
        return
    with console.status("") as status, listen_to_progress(lambda message: status.update(_escape_text(f"{message}…"))):
        yield


def print_json(content: dict[str, Any]) -> None:
    """NaN and infinity, which JSON lacks, become null."""
    finite = json.loads(json.dumps(content), parse_constant=lambda _: None)
    print(json.dumps(finite, ensure_ascii=not _make_console().encoding.startswith("utf"), indent=1))


def print_training_summary(summary: TrainingSummary) -> None:
    rows = summary.rows
    _print_line(
        f"Read {rows['read']:,} rows, {rows['usable']:,} usable: "
        f"{rows['train']:,} training, {rows['validation']:,} validation, {rows['test']:,} test.",
        "bold",
    )
    for name, reason in summary.excluded.items():
        _print_line(f"  Left out '{name}': {reason}.")
    for note in summary.notes:
        _print_line(f"  {note}", "dim")
    _print_leaderboard(summary)
    _print_test_scores(summary)
    _print_line(f"Verdict: {summary.diagnosis['verdict']}. {summary.diagnosis['advice']}")
    for line in [*summary.gate["drift"], summary.decision, f"Report: {summary.report}"]:
        _print_line(line)
    model = summary.name if summary.gate["promoted"] else f"{summary.name}/{summary.version}"
    _print_line(f"Next: fitflow predict NEW.csv --model {shlex.quote(model)}    or: fitflow ui", "bold")


def _print_leaderboard(summary: TrainingSummary) -> None:
    """Print the best families, and every family that failed."""
    rows = [
        (
            row["model"],
            f"{row['size']:,}",
            format_number(row["train"]),
            format_number(row["validation"]),
            row["status"].replace("converged", "") if rank else "selected",
        )
        for rank, row in enumerate(summary.leaderboard)
        if rank < _MAX_LEADERBOARD_ROWS or row["validation"] is None
    ]
    _print_table(["Model", "Size", f"Training {METRIC_LABELS[summary.metric]}", "Validation", ""], rows, (1, 2, 3))


def _print_test_scores(summary: TrainingSummary) -> None:
    keys = [key for key in SCORE_LABELS if key in summary.test]
    rows = [
        (name, *(format_number(scores.get(key)) for key in keys))
        for name, scores in (("This model", summary.test), ("Trivial baseline", summary.baseline))
    ]
    _print_table(["Test", *(SCORE_LABELS[key] for key in keys)], rows, range(1, len(keys) + 1))
    if "confusion_matrix" not in summary.test:
        unit = f", in {summary.unit}" if summary.unit else ""
        _print_line(
            f"A prediction is the {summary.predicts} '{summary.target}'{unit}. "
            f"Its range held {summary.test['coverage']:.1%} of the test rows."
        )
    elif len(classes := summary.test["classes"]) <= _MAX_CONFUSION_CLASSES:
        rows = [(name, *counts) for name, counts in zip(classes, summary.test["confusion_matrix"], strict=True)]
        _print_table(["Actual ↓, predicted →", *classes], rows, range(1, len(classes) + 1))


def print_inspection(inspection: Inspection) -> None:
    counts = f"{inspection.row_counts['read']:,} rows read, {inspection.row_counts['usable']:,} usable"
    _print_line(f"{inspection.source_name}: {counts}, for {inspection.task}.", "bold")
    rows = [
        (column.name, column.parser_description, column.example[:30], column.parsed_example[:30], column.use)
        for column in inspection.columns
    ]
    _print_table(["Column", "Reading", "Example", "Read as", "Use"], rows)
    for note in inspection.notes:
        _print_line(note)
    for question in inspection.questions:
        _print_line(f"Training would stop here. {question}", "bold")


def print_prediction_summary(summary: PredictionSummary) -> None:
    names = list(summary.head[0])
    names = names[: names.index("flags") + 1][-_MAX_PREVIEW_COLUMNS:]
    rows = [
        [format_number(value) if isinstance(value := row[name], float | None) else value for name in names]
        for row in summary.head
    ]
    _print_table(names, rows, range(len(names) - 1))
    _print_line(f"Wrote {summary.rows:,} rows to {summary.output}; {summary.flagged:,} have flags.", "bold")


def print_demo_homes(homes: Any) -> None:
    for _, home in homes.iterrows():
        prediction, lower, upper, base = (format_number(home[key]) for key in ("prediction", "lower", "upper", "base"))
        effects = home.filter(like="effect %: ").astype(float)
        strongest = effects[effects.abs().nlargest(4).index]
        reasons = ", ".join(f"{name.partition(': ')[2]} {percent:+.0f}%" for name, percent in strongest.items())
        _print_line("")
        _print_line(f"{home['home']}: {prediction} ({lower} to {upper})", "bold")
        _print_line(f"  From a typical {base}: {reasons}")
        _print_line(f"  Most like: {home['comparable 1']}")


def print_study_steps(steps: dict[str, TrainingSummary]) -> None:
    rows = []
    for step, summary in steps.items():
        scores = summary.selected["train"], summary.selected["validation"], summary.test["rmsle"], summary.test["mae"]
        rows.append((step, summary.selected["model"], *map(format_number, scores), summary.diagnosis["verdict"]))
    if rows:
        _print_table(["Step", "Model", "Training", "Validation", "Test", "Test MAE", "Verdict"], rows, range(2, 6))


def print_past_runs(runs: list[PastRun]) -> None:
    if not runs:
        return _print_line("There are no training runs yet.")
    row_sets = list(dict.fromkeys(run.scored_rows_hash for run in runs if run.scored_rows_hash))
    rows = [
        (
            run.start_time,
            run.model_name + (f"/{run.version}" if run.version else "") + (" ★" if run.is_champion else ""),
            run.winner if run.status == "FINISHED" else f"{run.status} {run.failure_cause[:70]}",
            METRIC_LABELS.get(run.metric_name, ""),
            format_number(run.validation_score),
            format_number(run.test_score),
            run.verdict,
            row_sets.index(run.scored_rows_hash) + 1 if run.scored_rows_hash else "",
        )
        for run in runs
    ]
    _print_table(["Started", "Version", "Model", "Metric", "Validation", "Test", "Verdict", "Row set"], rows, (4, 5, 7))
    _print_line("★ marks a champion.")
    if len(row_sets) > 1:
        _print_line("These runs were scored on different rows. Compare scores only within one row set.", "bold")
