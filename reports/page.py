"""The report: one self-contained HTML page, which runs no script and fetches nothing."""

import base64
from pathlib import Path

import jinja2
import numpy as np

from ..models.evaluation.partial_dependence import PartialDependence
from ..models.losses.classification import choose_classes
from ..models.prediction.model import Model
from .figures import build_charts
from .formatting import SCORE_LABELS, format_number
from .renderer_process import render_charts
from .results import ModelExplanation, TrainingResult

_MAX_CURVES, _MAX_TABLE_POINTS, _WORST_ROW_FIELDS = 9, 6, 5


def write_report(result: TrainingResult, explanation: ModelExplanation, path: Path, figure_directory: Path) -> None:
    model, errors, dependences = result.model, result.evaluation.errors, explanation.dependences
    curves = [each for each in dependences if each.is_numeric and len(each.values) > 2][:_MAX_CURVES]
    figure_directory.mkdir(exist_ok=True)
    images = {}
    for name, svg in render_charts(build_charts(result, curves, explanation.location_effect)).items():
        (figure_directory / f"{name}.svg").write_text(svg, encoding="utf-8")
        images[name] = "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()

    absolute_errors = None if model.target.classes else np.abs(errors.predictions - errors.rows.target)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"number": format_number, "percent": lambda fraction: f"{fraction:.1%}"}
    html = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).render(
        result=result,
        model=model,
        scores=result.evaluation.scores,
        median_rule=result.evaluation.median_rule,
        errors=errors,
        unit=model.target.parser.unit,
        score_labels=SCORE_LABELS,
        images=images,
        median_error=None if absolute_errors is None else float(np.median(absolute_errors)),
        mean_error=None if absolute_errors is None else float(np.mean(absolute_errors)),
        dependences=dependences,
        tables=[(each.field, _format_dependence_rows(model, each)) for each in dependences if each not in curves],
        interactions=explanation.interactions,
        worst_rows=_format_worst_rows(result),
    )
    path.write_text(html, encoding="utf-8")


def _format_dependence_rows(model: Model, dependence: PartialDependence) -> list[tuple[str, float]]:
    format_value = model.inputs.field_parsers[dependence.field].format_value
    rows = list(zip(map(format_value, dependence.values), dependence.predictions, strict=True))
    if not dependence.is_numeric:
        return sorted(rows, key=lambda row: -row[1])
    return [rows[i] for i in np.unique(np.linspace(0, len(rows) - 1, _MAX_TABLE_POINTS).round().astype(int))]


def _format_worst_rows(result: TrainingResult) -> list[tuple[str, ...]]:
    """Return a header, and then the test rows with the largest errors."""
    model, errors = result.model, result.evaluation.errors
    rows, predictions = errors.rows[errors.worst_row_indices], errors.predictions[errors.worst_row_indices]
    if classes := model.target.classes:
        predicted = [classes[index] for index in choose_classes(predictions, model.threshold)]
    else:
        predicted = list(map(format_number, predictions))
    columns = model.format_leading_columns(rows, _WORST_ROW_FIELDS)
    body = zip(map(result.format_row_location, rows.row_ids), predicted, *columns.values(), strict=True)
    return [("Where", "Predicted", *columns), *body]
