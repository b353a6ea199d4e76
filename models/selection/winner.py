"""Selects the winner on the validation rows: the simplest candidate that ties with the best."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...data.rows import Rows
from ..candidate import Candidate, get_best_per_family
from ..fit import Fit
from ..metrics import Metric
from ..task import LearningTask
from .plan import SearchPlan

# Two scores tie if they differ by less than this fraction, and the paired z-score is at most _MAX_TIE_Z_SCORE.
_MAX_TIE_FRACTION, _MAX_TIE_Z_SCORE = 0.005, 3
# An unpenalised fit is preferred when it has at most this many terms, and at least this many rows per term.
_MAX_UNPENALIZED_TERMS, _MIN_ROWS_PER_UNPENALIZED_TERM = 10, 10


@dataclass(frozen=True)
class Selection:
    winner: Candidate
    fold_fits: list[Fit]  # the winner before the refit
    leaderboard: list[Candidate]  # each family's best, with the winner first
    candidates: list[Candidate]
    validation_predictions: np.ndarray  # of `fold_fits`, concatenated over the folds
    validation_target: np.ndarray

    def compute_validation_losses(self, metric: Metric) -> np.ndarray:
        return metric.compute_row_losses(self.validation_predictions, self.validation_target)


def select_winner(plan: SearchPlan, candidates: list[Candidate]) -> Selection:
    leaderboard = get_best_per_family([each for each in candidates if each.is_eligible])
    finalists = _drop_needless_penalties([each for each in leaderboard if each.is_successful], len(plan.folds[0].train))
    winner = _get_simplest_tied(finalists, plan)
    if not plan.split.development.is_fully_sampled and len(plan.folds) == 1:
        # The search used a sample. Compare its winner with the best polynomial on all rows, which takes one pass.
        best_polynomials = [each for each in finalists if each.hyperparameters.is_polynomial][:1]
        refitted = [_refit_on_all_rows(each, plan) for each in dict.fromkeys([winner, *best_polynomials])]
        winner, replacements = _get_simplest_tied(refitted, plan), {each.hyperparameters: each for each in refitted}
        leaderboard = [replacements.get(each.hyperparameters, each) for each in leaderboard]
        candidates = [replacements.get(each.hyperparameters, each) for each in candidates]
    fold_fits = plan.get_fold_fits(winner)
    predictions = [fit.predict_rows(rows) for fit, rows in zip(fold_fits, plan.validation_rows, strict=True)]
    return Selection(
        winner=winner,
        fold_fits=fold_fits,
        leaderboard=sorted(leaderboard, key=lambda each: each is not winner),
        candidates=candidates,
        validation_predictions=np.concatenate(predictions),
        validation_target=np.concatenate([rows.target for rows in plan.validation_rows]),
    )


def _get_simplest_tied(finalists: list[Candidate], plan: SearchPlan) -> Candidate:
    metric, best = plan.task.metric, min(finalists, key=lambda each: each.validation_loss)
    best_score = metric.compute_score(best.validation_loss)
    rounding_error = 1e-9 * metric.get_score_unit(plan.folds[0].validation.target)

    def is_tied(candidate: Candidate) -> bool:
        difference = metric.compute_score(candidate.validation_loss) - best_score
        is_close = difference <= _MAX_TIE_FRACTION * best_score
        return difference <= rounding_error or (
            is_close and candidate.compute_deficit_z_score(best) <= _MAX_TIE_Z_SCORE
        )

    return min(filter(is_tied, finalists), key=lambda e: (e.hyperparameters.flexibility, e.size, e.validation_loss))


def _drop_needless_penalties(finalists: list[Candidate], row_count: int) -> list[Candidate]:
    """Drop penalised fits that are not significantly better than a small unpenalised fit of their degree.

    With few terms and many rows a penalty gains almost nothing. Yet the best of twenty values of α often leads by
    chance, and biases the coefficients that users read.
    """
    max_size = min(_MAX_UNPENALIZED_TERMS, row_count / _MIN_ROWS_PER_UNPENALIZED_TERM)
    unpenalized_by_degree = {
        each.hyperparameters.degree: each
        for each in finalists
        if each.hyperparameters.penalty == "none" and each.size <= max_size
    }

    def is_needless(candidate: Candidate) -> bool:
        unpenalized = unpenalized_by_degree.get(candidate.hyperparameters.degree)
        if unpenalized is None or not candidate.hyperparameters.alpha:
            return False
        return unpenalized.compute_deficit_z_score(candidate) <= _MAX_TIE_Z_SCORE

    return [each for each in finalists if not is_needless(each)]


def _refit_on_all_rows(candidate: Candidate, plan: SearchPlan) -> Candidate:
    task, validation = plan.task, plan.split.validation
    fit = candidate.spec.fit_dataset(plan.split.train, task)
    mean_loss = validation.stream.sum_batches(partial(_sum_validation_loss, fit, task)) / validation.row_count
    # Paired tests still use the sample's losses, shifted to the mean of all rows.
    losses = task.compute_row_losses(fit, validation.sample)
    return replace(candidate, validation_losses=losses + (mean_loss - losses.mean()), fold_fits=(fit,))


def _sum_validation_loss(fit: Fit, task: LearningTask, rows: Rows) -> float:
    return float(task.compute_row_losses(fit, rows).sum())
