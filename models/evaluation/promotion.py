"""The gate: decides whether a challenger replaces the champion. It uses validation rows, never test rows."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ...data.rows import Rows
from ...data.sources.batch import RawBatch
from ...settings.errors import InputError
from ..prediction.columns import match_columns, parse_columns
from ..prediction.model import Model
from ..task import LearningTask
from .drift import describe_drift
from .gate_record import GateRecord

MIN_UNSEEN_ROWS = 30
MAX_RATIO_TO_RECORDED_SCORE = 1.5


@dataclass(frozen=True)
class PromotionDecision:
    is_promoted: bool
    reason: str
    evidence: dict[str, float] = field(default_factory=dict)
    drift: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return {"promoted": self.is_promoted, "reason": self.reason, "evidence": self.evidence, "drift": self.drift}


@dataclass(frozen=True, eq=False)
class Challenger:
    """A new model before its refit, on its validation rows."""

    task: LearningTask
    cells: RawBatch  # raw, because the champion may parse them differently
    losses: np.ndarray
    baseline_losses: np.ndarray


def decide_promotion(challenger: Challenger, champion: Model, record: GateRecord) -> PromotionDecision:
    metric = challenger.task.metric

    def compute_score(losses: np.ndarray) -> float:
        return metric.compute_score(float(losses.mean()))

    score, baseline_score = compute_score(challenger.losses), compute_score(challenger.baseline_losses)
    recorded_score = champion.validation_scores.get(metric.name)
    evidence = {"challenger": score, "baseline": baseline_score}
    if recorded_score is not None:
        evidence["champion_recorded"] = recorded_score
    try:
        rows = _parse_rows(champion, challenger.cells)
    except InputError as error:
        reason = f"the champion cannot predict these rows, so the two cannot be compared. {error}"
        return PromotionDecision(False, reason, evidence)

    fingerprints = rows.compute_fingerprints()
    is_unseen = record.find_unseen_rows(fingerprints) & ~np.isnan(rows.target)
    unseen_count, drift = int(is_unseen.sum()), describe_drift(champion, record.percentiles, rows[is_unseen])
    has_same_classes = len(champion.target.classes) == challenger.task.class_count
    champion_score = challenger_score = np.nan
    if has_same_classes and unseen_count:
        with np.errstate(invalid="ignore"):
            champion_score = compute_score(challenger.task.compute_row_losses(champion.fit, rows[is_unseen]))
        challenger_score = compute_score(challenger.losses[is_unseen])
        evidence |= {
            "new_rows": unseen_count,
            "champion_on_new_rows": champion_score,
            "challenger_on_new_rows": challenger_score,
        }
        comparison = "" if recorded_score is None else f", against {recorded_score:.4g} when it was selected"
        drift.append(f"The champion's {metric.label} on {unseen_count:,} new rows is {champion_score:.4g}{comparison}.")
    make_decision = partial(PromotionDecision, evidence=evidence, drift=drift)

    own_score = f"its {metric.label} of {score:.4g}"
    if not score < baseline_score:
        return make_decision(False, f"{own_score} does not beat the trivial baseline's {baseline_score:.4g}")
    if recorded_score is not None and score > MAX_RATIO_TO_RECORDED_SCORE * recorded_score + 1e-6 * baseline_score:
        return make_decision(False, f"{own_score} is far worse than the champion's recorded {recorded_score:.4g}")
    if not has_same_classes:
        return make_decision(False, "the two have different classes, so they cannot be compared")
    if recorded_score is not None and np.array_equal(np.sort(fingerprints), np.sort(record.validation_fingerprints)):
        scores = f"its {metric.label} is {score:.4g} and the champion's {recorded_score:.4g}"
        return make_decision(score <= recorded_score + 1e-9 * baseline_score, f"on the same validation rows, {scores}")
    if unseen_count < MIN_UNSEEN_ROWS:
        counts = f"{unseen_count} validation rows are new to the champion, and it takes {MIN_UNSEEN_ROWS}"
        return make_decision(False, f"too little evidence: {counts}")
    scores = f"its {metric.label} is {challenger_score:.4g} and the champion's {champion_score:.4g}"
    is_no_worse = not challenger_score > champion_score  # also true if the champion's score is NaN
    return make_decision(is_no_worse, f"on {unseen_count:,} validation rows new to the champion, {scores}")


def _parse_rows(model: Model, cells: RawBatch) -> Rows:
    parsers = model.inputs.parsers
    _, fields = parse_columns(parsers, match_columns(parsers, list(cells.columns), "The data"), cells)
    target = model.target.parse(cells.columns[model.target.name])[0]
    return Rows.from_columns(fields, target).select_columns(model.fit.encoder.fields)
