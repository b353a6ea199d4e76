"""The summary that the training flow returns, and that `fitflow train --json` prints."""

from dataclasses import asdict, dataclass
from typing import Any

from ..models.evaluation.promotion import PromotionDecision
from .results import TrainingResult


@dataclass(frozen=True)
class TrainingSummary:
    """The attribute names are public, and are also the JSON keys. Do not rename them."""

    run_id: str
    model_uri: str
    name: str
    version: int
    task: str
    target: str
    unit: str
    predicts: str  # median, mean or class
    rows: dict[str, int]
    excluded: dict[str, str]
    notes: list[str]
    metric: str
    leaderboard: list[dict[str, Any]]
    selected: dict[str, Any]
    test: dict[str, Any]
    baseline: dict[str, float]
    diagnosis: dict[str, str]
    gate: dict[str, Any]
    report: str

    @property
    def decision(self) -> str:
        outcome = "is now the champion" if self.gate["promoted"] else "is registered, but not promoted"
        return f"Version {self.version} of '{self.name}' {outcome}: {self.gate['reason'].rstrip('.')}."

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def build_summary(
    result: TrainingResult, decision: PromotionDecision, *, run_id: str, version: str, report_location: str
) -> TrainingSummary:
    target, scores = result.model.target, result.evaluation.scores
    test = dict[str, Any](scores.model)
    if scores.confusion_matrix is not None:
        test |= {"classes": list(target.classes), "confusion_matrix": scores.confusion_matrix.tolist()}
    else:
        test["coverage"] = result.evaluation.errors.overall.coverage
    return TrainingSummary(
        run_id=run_id,
        model_uri=f"models:/{result.model_name}/{version}",
        name=result.model_name,
        version=int(version),
        task=target.task,
        target=target.name,
        unit=target.parser.unit,
        predicts=result.model.predicted_statistic,
        rows=result.row_counts,
        excluded=result.inspection.excluded,
        notes=result.notes,
        metric=result.metric.name,
        leaderboard=result.leaderboard,
        selected=result.selection.winner.hyperparameters.to_json() | result.leaderboard[0],
        test=test,
        baseline=scores.baseline,
        diagnosis={"verdict": result.diagnosis.verdict, "advice": result.diagnosis.advice},
        gate=decision.to_json(),
        report=report_location,
    )
