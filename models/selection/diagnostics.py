"""Diagnoses underfitting and overfitting, by comparing the winner with other models on the same rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...data.dataset import Dataset
from ..candidate import Candidate, Fold, Hyperparameters, cross_validate_spec, get_best_candidate, score_fit
from .plan import SearchPlan, make_cross_validation_folds
from .skill import beats_baseline, compute_baseline_losses
from .winner import Selection

NO_SKILL, UNDERFIT, GOOD_FIT, OVERFIT = "no skill", "underfit", "good fit", "overfit"
# With fewer rows, one validation partition is too noisy, so the diagnosis cross-validates.
_MIN_ROWS_FOR_HOLDOUT, _FOLD_COUNT = 1000, 5
_MAX_COLUMNS_FOR_SMALL_GAM = 30
# Another model beats the winner if its score is lower by this fraction, with this paired z-score.
_MIN_IMPROVEMENT, _MIN_Z_SCORE = 0.05, 2.3
# Ratios of the validation score to the training score.
_LARGE_GAP_RATIO, _MEMORIZATION_RATIO = 1.3, 4.0
_MIN_GAIN_FROM_DOUBLING = 0.03


class LearningCurvePoint(NamedTuple):
    row_count: int
    train_score: float
    validation_score: float


@dataclass(frozen=True)
class Diagnosis:
    verdict: str
    advice: str
    learning_curve: list[LearningCurvePoint]
    has_skill: bool  # whether the winner beats the trivial baseline beyond chance


def diagnose_fit(plan: SearchPlan, selection: Selection) -> Diagnosis:
    curve = _compute_learning_curve(plan, selection)
    plan, winner, rival = _prepare_comparison(plan, selection)
    metric, is_regression = plan.task.metric, not plan.task.is_classification
    train_score, score, rival_score = map(
        metric.compute_score, (winner.train_loss, winner.validation_loss, rival.validation_loss)
    )
    baseline_losses = compute_baseline_losses(plan.folds, metric)
    has_skill = beats_baseline(winner.validation_losses, baseline_losses, metric)
    rival_has_skill = beats_baseline(rival.validation_losses, baseline_losses, metric)

    is_negligible = score < (
        1e-6 * metric.get_score_unit(plan.split.development.sample.target) if is_regression else 0.05
    )
    is_beaten = rival_score < (1 - _MIN_IMPROVEMENT) * score and (
        winner.compute_deficit_z_score(rival) > _MIN_Z_SCORE or (is_regression and rival_score < score / 2)
    )
    has_high_bias = train_score > rival_score or score < _LARGE_GAP_RATIO * train_score
    underfits = is_beaten and winner.train_loss > rival.train_loss and has_high_bias
    memorizes = (
        is_regression and score > _MEMORIZATION_RATIO * train_score and winner.size > len(plan.folds[0].train) / 3
    )
    overfits = (is_beaten or memorizes) and not underfits
    # For a polynomial that the user fixed, `overfit` says more than `no skill`, if another model finds signal.
    is_fixed_overfit = plan.settings.pins_polynomial and rival_has_skill and overfits

    scores = f"Its {metric.label} is {train_score:.4g} on its own rows and {score:.4g} on others"
    comparison = f"{rival.hyperparameters.family} reaches {rival_score:.4g} on the same rows"
    remedy = _format_remedy(winner.hyperparameters, rival.hyperparameters, is_overfit=not underfits)
    no_skill = f"does not beat a constant's {metric.compute_score(float(baseline_losses.mean())):.4g} beyond chance"
    if not has_skill and not is_fixed_overfit:
        verdict, advice = NO_SKILL, f"{scores}, which {no_skill}. "
        if rival_has_skill and is_beaten:
            advice += f"But {comparison}. {remedy}"
        else:
            advice += "The columns say little about the target, or the rows are too few to show it."
    elif underfits and not is_negligible:
        verdict, advice = UNDERFIT, f"{scores}, but {comparison}. {remedy} More rows would not help this model."
    elif overfits and not is_negligible:
        verdict = OVERFIT
        advice = f"{scores}, while {comparison}. {remedy}" if is_beaten else f"{scores}. Use more penalty."
        advice += " Fewer columns (--prune) or more rows would also help."
        advice += "" if has_skill else f" As it is, it {no_skill}."
    else:
        verdict, advice = GOOD_FIT, f"{scores}, and no simpler or more flexible model does clearly better. "
        gain = 1 - curve[-1].validation_score / (curve[-2].validation_score or 1.0) if len(curve) > 1 else 0.0
        if gain > _MIN_GAIN_FROM_DOUBLING and not is_negligible:
            advice += f"More rows would help: the last doubling cut the error by {gain:.0%}."
        else:
            advice += "More rows would gain little; more columns might."
    return Diagnosis(verdict, advice, curve, has_skill)


def _prepare_comparison(plan: SearchPlan, selection: Selection) -> tuple[SearchPlan, Candidate, Candidate]:
    """Return the plan whose folds the comparison uses, and the winner and the best other model scored on them."""
    winner, rows = selection.winner, plan.split.development.sample
    is_small = len(rows) < _MIN_ROWS_FOR_HOLDOUT and len(np.unique(rows.group_keys)) >= _FOLD_COUNT
    if not is_small or len(plan.folds) > 1 or plan.settings.split_by_time:
        return plan, winner, get_best_candidate(selection.candidates)
    plan = replace(plan, folds=make_cross_validation_folds(rows, _FOLD_COUNT, plan.settings.seed, plan.task))
    winner = cross_validate_spec(winner.spec, plan.folds, plan.task, winner.size)
    rivals = plan.fit_reference_polynomials(winner.hyperparameters.degree or 1)
    if winner.hyperparameters.is_polynomial and len(rows.columns) <= _MAX_COLUMNS_FOR_SMALL_GAM:
        rivals += plan.fit_gam(winner.hyperparameters.log_target)
    return plan, winner, get_best_candidate(rivals)


def _format_remedy(current: Hyperparameters, better: Hyperparameters, is_overfit: bool) -> str:
    if current.is_polynomial and not better.is_polynomial:
        alternative = "more penalty (--penalty ridge), a lower degree" if is_overfit else "more columns"
        return f"Use {alternative}, or smooth terms (--terms smooth)."
    changes, is_simpler = [], better.flexibility < current.flexibility
    if better.degree != current.degree and (is_simpler == is_overfit or not current.is_polynomial):
        direction = "a lower degree" if is_simpler else "a higher degree"
        changes.append(f"{direction if current.is_polynomial else 'polynomials'} (--degree {better.degree})")
    if not changes or (is_overfit and current.penalty == "none"):
        option = f"--penalty {better.penalty}" + (f" --alpha {better.alpha:.2g}" if better.alpha else "")
        changes.append(f"{'more' if is_overfit else 'less'} penalty ({option})")
    if better.log_target != current.log_target:
        changes.append("--log-target" if better.log_target else "--no-log-target")
    return f"Use {' and '.join(changes)}."


def _compute_learning_curve(plan: SearchPlan, selection: Selection) -> list[LearningCurvePoint]:
    """Refit the winner on growing prefixes of the first fold's training rows, which are in pseudo-random order."""
    task, spec, fold = plan.task, selection.winner.spec, plan.folds[0]
    scored = []
    for divisor in (8, 4, 2) if len(fold.train) < 5000 else (5, 2):
        prefix = fold.train[: len(fold.train) // divisor]
        if len(prefix) >= max(5, task.class_count) and np.ptp(prefix.target) > 0:
            fit = spec.fit_dataset(Dataset.from_rows(prefix), task, approximate=True)
            scored.append((len(prefix), score_fit(spec, fit, Fold(prefix, fold.validation), task)))
    full_fit = selection.fold_fits[0]
    scored.append((full_fit.encoder.training_row_count, score_fit(spec, full_fit, fold, task)))
    compute_score = task.metric.compute_score
    return [
        LearningCurvePoint(row_count, compute_score(each.train_loss), compute_score(each.validation_loss))
        for row_count, each in scored
    ]
