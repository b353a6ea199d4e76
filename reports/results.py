"""The finished results of a training run, from which the report, the summary and MLflow's records are made."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..data.inspection import Inspection
from ..models.evaluation.error_analysis import ErrorAnalysis
from ..models.evaluation.median_rule import MedianRule
from ..models.evaluation.partial_dependence import LocationEffect, PartialDependence
from ..models.evaluation.scores import ScoreComparison
from ..models.metrics import Metric
from ..models.prediction.model import Model
from ..models.selection.diagnostics import Diagnosis
from ..models.selection.winner import Selection


@dataclass(frozen=True, eq=False)
class EvaluationResult:
    scores: ScoreComparison
    errors: ErrorAnalysis
    median_rule: MedianRule | None  # for regression
    scored_rows_hash: str  # of the validation and test rows


@dataclass(frozen=True, eq=False)
class ModelExplanation:
    dependences: list[PartialDependence]
    interactions: list[tuple[tuple[str, ...], float]]
    location_effect: LocationEffect | None


@dataclass(frozen=True, eq=False)
class TrainingResult:
    model_name: str
    inspection: Inspection
    row_counts: dict[str, int]
    notes: list[str]
    metric: Metric
    selection: Selection
    diagnosis: Diagnosis
    model: Model
    evaluation: EvaluationResult
    format_row_location: Callable[[int], str]

    @property
    def leaderboard(self) -> list[dict[str, Any]]:
        """One row per family, the winner first, with the keys of `--json`."""
        return [
            {
                "model": str(each.hyperparameters),
                "size": each.size,
                "status": each.status,
                "train": self.metric.compute_score(each.train_loss) if each.is_successful else None,
                "validation": self.metric.compute_score(each.validation_loss) if each.is_successful else None,
            }
            for each in self.selection.leaderboard
        ]
