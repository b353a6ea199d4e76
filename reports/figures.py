"""Builds the report's charts from a run's results."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..models.candidate import Candidate, get_regularization_path
from ..models.evaluation.partial_dependence import LocationEffect, PartialDependence
from ..models.metrics import Metric
from ..models.prediction.model import Model
from .charts import Axis, Charts, Heatmap, Numbers, Panel, Series
from .results import TrainingResult

_MAX_SCATTER_POINTS, _MAX_OBJECTIVE_CURVES = 1200, 12


def build_charts(result: TrainingResult, curves: list[PartialDependence], location: LocationEffect | None) -> Charts:
    panels = _build_search_panels(result)
    if not result.model.target.classes:
        panels |= _build_test_panels(result)
    if location:
        panels["price_map"] = _build_map_panel(result.model, location)
    charts = {name: [panel] for name, panel in panels.items()}
    return charts | ({"effects": [_build_dependence_panel(result.model, each) for each in curves]} if curves else {})


def _build_search_panels(result: TrainingResult) -> dict[str, Panel]:
    metric = result.metric
    candidates = sorted((e for e in result.selection.candidates if e.is_successful), key=lambda e: e.validation_loss)
    exact = [
        each for each in candidates if each.hyperparameters.is_polynomial and not each.hyperparameters.learning_rate
    ]
    row_counts, *scores = zip(*result.diagnosis.learning_curve, strict=True)
    title = "Error against number of rows"
    panels = {"error_by_rows": _build_score_panel(metric, title, Axis("training rows"), row_counts, scores)}
    if exact:
        gams = [each for each in candidates if not each.hyperparameters.is_polynomial]
        panels["error_by_degree"] = _build_degree_panel(metric, exact, gams)
    paths = (get_regularization_path(each, exact) for each in exact if each.hyperparameters.alpha)
    if path := next((path for path in paths if len(path) > 1), None):
        alphas, family = [each.hyperparameters.alpha or 0 for each in path], path[0].hyperparameters.family
        title, axis = f"Error against penalty: {family}", Axis("α", "log")
        panels["error_by_penalty"] = _build_score_panel(metric, title, axis, alphas, _compute_scores(metric, path))
        lines = [
            Series(alphas, [each.leading_coefficients.get(term, np.nan) for each in path], "cycle", term)
            for term in path[len(path) // 2].leading_coefficients
        ]
        panels["coefficient_paths"] = Panel(f"Coefficient paths: {family}", axis, Axis("scaled coefficient"), lines)
    if lines := _build_objective_lines(result.selection.leaderboard)[:_MAX_OBJECTIVE_CURVES]:
        y_axis = Axis("cost, as a share of its start", limits=(0, 1.2))
        panels["cost_curves"] = Panel("Cost by iteration", Axis("iteration", "log"), y_axis, lines)
    return panels


def _compute_scores(metric: Metric, candidates: Sequence[Candidate]) -> tuple[list[float], list[float]]:
    train = [metric.compute_score(each.train_loss) for each in candidates]
    return train, [metric.compute_score(each.validation_loss) for each in candidates]


def _build_score_panel(metric: Metric, title: str, x_axis: Axis, x: Numbers, scores: Sequence[Numbers]) -> Panel:
    train, validation = scores
    y_axis = Axis(metric.label, "log" if max(validation) > 20 * min(validation) else "linear")
    series = [Series(x, train, "secondary", "training"), Series(x, validation, "primary", "validation")]
    return Panel(title, x_axis, y_axis, series)


def _build_degree_panel(metric: Metric, polynomials: list[Candidate], gams: list[Candidate]) -> Panel:
    worst_first = sorted(polynomials, key=lambda each: (each.is_eligible, -each.validation_loss))
    best_by_degree = {each.hyperparameters.flexibility: each for each in worst_first}
    degrees = sorted(best_by_degree)
    scores = _compute_scores(metric, [best_by_degree[degree] for degree in degrees])
    panel = _build_score_panel(metric, "Error against degree", Axis("degree", "integer"), degrees, scores)
    if not gams:
        return panel
    gam_scores = [metric.compute_score(gams[0].validation_loss)] * len(degrees)
    return replace(panel, series=[*panel.series, Series(degrees, gam_scores, "reference", "smooth, validation")])


def _build_objective_lines(candidates: list[Candidate]) -> list[Series]:
    lines = []
    for each in candidates:
        if each.solution and len(history := each.solution.objective_history) > 1:
            label = ("" if each.is_successful else "✗ ") + each.hyperparameters.family
            lines.append(Series(1 + np.arange(len(history)), np.divide(history, history[0] or 1.0), "cycle", label))
    return lines


def _build_test_panels(result: TrainingResult) -> dict[str, Panel]:
    errors, is_relative = result.evaluation.errors, result.model.predicted_statistic == "median"
    actual, predicted = errors.rows.target[:_MAX_SCATTER_POINTS], errors.predictions[:_MAX_SCATTER_POINTS]
    bounds, scale = [predicted.min(), predicted.max()], "log" if is_relative else "linear"
    residuals = (actual - predicted) * (100 / predicted if is_relative else 1)
    return {
        "predicted_against_actual": Panel(
            title="Predicted against actual, on test rows",
            x_axis=Axis("actual", scale),
            y_axis=Axis("predicted", scale),
            series=[Series(actual, predicted, "scatter"), Series(bounds, bounds, "reference")],
        ),
        "residuals": Panel(
            title="Residuals, on test rows",
            x_axis=Axis("predicted", scale),
            y_axis=Axis("actual − predicted, %" if is_relative else "actual − predicted"),
            series=[Series(predicted, residuals, "scatter"), Series(bounds, [0, 0], "reference")],
        ),
    }


def _build_map_panel(model: Model, location: LocationEffect) -> Panel:
    assert model.fit.target_transform is not None
    low, high = np.nanquantile(location.linear_predictor, [0.01, 0.99])
    ticks = model.fit.target_transform.inverse_transform(np.linspace(low, high, 5))
    return Panel(
        title=f"A typical row's {model.target.name}, by location",
        x_axis=Axis(location.coordinates.east, limits=tuple(location.bounds[1])),
        y_axis=Axis(location.coordinates.north, limits=tuple(location.bounds[0])),
        heatmap=Heatmap(location.linear_predictor, low, high, [float(f"{tick:.3g}") for tick in ticks]),
    )


def _build_dependence_panel(model: Model, dependence: PartialDependence) -> Panel:
    parser = model.inputs.field_parsers[dependence.field]
    title = dependence.field + (f" ({parser.unit})" if parser.unit and "(" not in dependence.field else "")
    curve = Series(np.array(dependence.values), dependence.predictions, "line")
    return Panel(title, Axis(scale="date" if parser.kind == "date" else "linear"), Axis(), [curve])
