"""Backward elimination of the fields that do not help on the validation rows."""

import numpy as np

from ..candidate import Fold, cross_validate_spec
from ..prediction.model import ContributionMoments
from .plan import SearchPlan
from .winner import Selection

_MAX_SCORE_RATIO = 1.01


def find_unhelpful_fields(plan: SearchPlan, selection: Selection, protected_fields: set[str]) -> list[str]:
    """From the weakest field up, drop each whose removal costs at most one standard error and 1% of the score."""
    fit, compute_score = selection.fold_fits[0], plan.task.metric.compute_score
    importances = ContributionMoments.from_rows(fit, plan.folds[0].train).importances
    fields = [fit.encoder.fields[j] for j in importances.argsort()]

    def compute_losses(names: list[str]) -> np.ndarray:
        folds = [Fold(fold.train.select_columns(names), fold.validation) for fold in plan.folds]
        return cross_validate_spec(selection.winner.spec, folds, plan.task).validation_losses

    kept, best_losses = fields, compute_losses(fields)
    for field in [name for name in fields[:-1] if name not in protected_fields]:
        remaining = [name for name in kept if name != field]
        losses = compute_losses(remaining)
        standard_error = (losses - best_losses).std() / np.sqrt(len(losses))
        is_within_noise = losses.mean() <= best_losses.mean() + standard_error
        if is_within_noise and compute_score(losses.mean()) <= _MAX_SCORE_RATIO * compute_score(best_losses.mean()):
            kept, best_losses = remaining, min(best_losses, losses, key=np.mean)
    return [field for field in fields if field not in kept]
