"""How a model's predictions depend on each field, on pairs of fields, and on location."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.parsers.names import is_postcode_name
from ...data.rows import Rows
from ..coordinates import Coordinates
from ..encoding import EncodedBatch
from ..prediction.model import Model

_MAX_BACKGROUND_ROWS, _GRID_POINTS, _MAX_LEVELS, _MAX_INTERACTIONS = 60, 20, 12, 8


@dataclass(frozen=True)
class PartialDependence:
    """The average prediction with `field` set to each value (Friedman, 2001). For a classifier, the last class's."""

    field: str
    is_numeric: bool
    importance_share: float
    values: list[float] | list[str]
    predictions: list[float]


@dataclass(frozen=True, eq=False)
class LocationEffect:
    """The linear predictor of an average row, moved to each cell of a grid. Cells without rows are NaN."""

    coordinates: Coordinates
    bounds: np.ndarray  # the (low, high) of north, then of east
    linear_predictor: np.ndarray


def compute_partial_dependences(model: Model, rows: Rows) -> list[PartialDependence]:
    """Return one per field, the most important first."""
    fit, encoder, importances = model.fit, model.fit.encoder, model.contribution_moments.importances
    encoded = encoder.encode_rows(rows[:5000])
    background = encoded.take_first_rows(max(8, min(_MAX_BACKGROUND_ROWS, 2000 // len(encoder.fields))))
    dependences = []
    for name in model.fields_by_importance:
        number_index, code_index = encoder.number_indices.get(name), encoder.code_indices.get(name)
        if number_index is None:
            values = [
                level or "not given" for level in encoder.categories[encoder.code_indices[name]].levels[:_MAX_LEVELS]
            ]
            grid = np.arange(len(values))
        else:
            probabilities = np.linspace(0.005, 0.995, _GRID_POINTS)
            grid = np.unique(np.quantile(encoded.numbers[:, number_index], probabilities, method="nearest"))
            values = grid.tolist()
        varied = EncodedBatch(*(np.tile(each, (len(grid), 1)) for each in background))
        repeated_grid = np.repeat(grid, len(background.codes))
        if number_index is not None:
            varied.numbers[:, number_index] = repeated_grid
        if code_index is not None:  # a category's level, or a number's missing-value indicator
            varied.codes[:, code_index] = repeated_grid if number_index is None else 0
        linear_predictor = fit.compute_linear_predictor(varied)
        if fit.target_transform:
            predictions = fit.target_transform.inverse_transform(linear_predictor.reshape(len(grid), -1).mean(axis=1))
        else:
            predictions = fit.loss.compute_predictions(linear_predictor)[:, -1].reshape(len(grid), -1).mean(axis=1)
        share = float(importances[encoder.fields.index(name)] / (importances.sum() or 1.0))
        dependences.append(PartialDependence(name, number_index is not None, share, values, predictions.tolist()))
    return dependences


def find_strongest_interactions(model: Model, rows: Rows) -> list[tuple[tuple[str, ...], float]]:
    """Return field sets with the standard deviation of their interaction effect on the linear predictor."""
    effects = model.fit.compute_interaction_effects(model.fit.encoder.encode_rows(rows[:2000]))
    strengths = [(fields, float(effect.std())) for fields, effect in effects.items() if effect.std() > 0]
    return sorted(strengths, key=lambda pair: -pair[1])[:_MAX_INTERACTIONS]


def compute_location_effect(model: Model, rows: Rows, coordinates: Coordinates) -> LocationEffect:
    """The coordinates and any postcode count as location."""
    fit, encoder, mean_contributions = model.fit, model.fit.encoder, model.contribution_moments.mean[0]
    encoded, names = encoder.encode_rows(rows[:6000]), (coordinates.north, coordinates.east)
    north, east = (encoded.numbers[:, encoder.number_indices[name]] for name in names)
    location_fields = [j for j, name in enumerate(encoder.fields) if name in names or is_postcode_name(name)]
    effects = (fit.compute_contributions(encoded) - mean_contributions)[:, location_fields].sum(axis=1)
    linear_predictor = fit.coefficients[0, 0] + mean_contributions.sum() + effects
    bounds = np.quantile([north, east], [0.002, 0.998], axis=1).T
    grid: dict[str, Any] = {"bins": int(np.clip(len(north) ** 0.5 / 1.5, 10, 90)), "range": bounds}
    with np.errstate(invalid="ignore"):
        means = (
            np.histogram2d(north, east, weights=linear_predictor, **grid)[0] / np.histogram2d(north, east, **grid)[0]
        )
    return LocationEffect(coordinates, bounds, means)
