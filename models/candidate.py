"""A model specification, and a candidate: a specification with its training and validation losses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..data.dataset import Dataset
from ..data.rows import Rows
from .fit import Fit
from .solvers.result import CONVERGED, SUCCESS_STATUSES, Solution
from .task import LearningTask

MAX_SCORED_TRAINING_ROWS = 10_000


class Fold(NamedTuple):
    train: Rows
    validation: Rows


class ModelSpec(Protocol):
    """A model that can be fitted to any rows. `PolynomialSpec` and `GamSpec` implement it."""

    @property
    def hyperparameters(self) -> Hyperparameters: ...

    def fit_dataset(self, dataset: Dataset, task: LearningTask, approximate: bool = False) -> Fit:
        """Raise InputError if the solver fails. An `approximate` fit is only scored, so it may stop early."""
        ...


@dataclass(frozen=True)
class Hyperparameters:
    """What distinguishes one candidate from another, under the names of the settings."""

    terms: str
    degree: int | None
    penalty: str
    alpha: float | None
    log_target: bool
    solver: str
    scaler: str = "standard"
    learning_rate: str = ""

    @property
    def is_polynomial(self) -> bool:
        return self.terms == "polynomial"

    @property
    def family(self) -> str:
        """Candidates that differ only in `alpha` and `log_target` share a family, and one MLflow child run."""
        name = f"degree {self.degree} {self.penalty.replace('none', 'unpenalised')}" if self.is_polynomial else "smooth"
        options = [self.solver, self.learning_rate] if self.learning_rate else []
        options.append(self.scaler.replace("none", "unscaled"))
        return ", ".join([name, *(option for option in options if option not in ("auto", "standard"))])

    @property
    def flexibility(self) -> float:
        return self.degree or np.inf

    def to_json(self) -> dict[str, Any]:
        """Return the keys that MLflow's params, `candidates.csv` and `--json` use."""
        return {
            "terms": self.terms,
            "degree": self.degree,
            "penalty": self.penalty,
            "alpha": self.alpha,
            "log_target": self.log_target,
            "solver": self.solver,
            "scaler": self.scaler,
            "learning_rate": self.learning_rate,
        }

    def __str__(self) -> str:
        return self.family + (f", α={self.alpha:.3g}" if self.alpha else "") + ", log target" * self.log_target


@dataclass(frozen=True, eq=False)
class Candidate:
    spec: ModelSpec
    train_loss: float  # the mean of the metric's row losses
    validation_losses: np.ndarray  # one per validation row
    size: int  # non-zero coefficients, or effective degrees of freedom
    status: str = CONVERGED
    is_eligible: bool = True  # False for a reference model, which is fitted only for the diagnosis
    fit_seconds: float = 0.0
    solution: Solution | None = None  # for its objective history
    leading_coefficients: dict[str, float] = field(default_factory=dict)  # for the coefficient path figure
    fold_fits: tuple[Fit, ...] = ()  # kept where refitting would be slow

    @cached_property
    def hyperparameters(self) -> Hyperparameters:
        return self.spec.hyperparameters

    @property
    def is_successful(self) -> bool:
        return self.status in SUCCESS_STATUSES

    @cached_property
    def validation_loss(self) -> float:
        return float(self.validation_losses.mean(dtype=float))

    def compute_deficit_z_score(self, other: Candidate) -> float:
        """Return the z-score of the paired test that this candidate's losses exceed `other`'s.

        A few huge errors cost a t-test its power, so this is the larger of it and Wilcoxon's signed-rank test.
        """
        differences = self.validation_losses - other.validation_losses
        ranks = np.argsort(np.argsort(np.abs(differences))) + 1.0
        wilcoxon_z = (np.sign(differences) * ranks).sum() / np.sqrt((ranks[differences != 0] ** 2).sum() or 1.0)
        t_statistic = differences.mean() / (differences.std() or 1.0) * np.sqrt(len(differences))
        return float(max(wilcoxon_z, t_statistic))


def score_fit(spec: ModelSpec, fit: Fit, fold: Fold, task: LearningTask, size: int = 0) -> Candidate:
    train_loss = float(task.compute_row_losses(fit, fold.train[:MAX_SCORED_TRAINING_ROWS]).mean())
    return Candidate(spec, train_loss, task.compute_row_losses(fit, fold.validation), size, fold_fits=(fit,))


def cross_validate_spec(spec: ModelSpec, folds: Sequence[Fold], task: LearningTask, size: int = 0) -> Candidate:
    """Score approximate fits of `spec` on each fold."""
    fits = [spec.fit_dataset(Dataset.from_rows(fold.train), task, approximate=True) for fold in folds]
    return pool_folds([[score_fit(spec, fit, fold, task, size)] for fit, fold in zip(fits, folds, strict=True)])[0]


def pool_folds(candidates_by_fold: Sequence[Sequence[Candidate]]) -> list[Candidate]:
    """Merge the candidates whose hyperparameters occur in every fold, concatenating their validation losses."""
    folds = [{candidate.hyperparameters: candidate for candidate in fold} for fold in candidates_by_fold]
    groups = [[fold[key] for fold in folds] for key in folds[0] if all(key in fold for fold in folds)]
    return [
        replace(
            group[0],
            train_loss=float(np.mean([each.train_loss for each in group])),
            validation_losses=np.concatenate([each.validation_losses for each in group]),
            status=next((each.status for each in group if not each.is_successful), group[0].status),
            fit_seconds=sum(each.fit_seconds for each in group),
            fold_fits=tuple(fit for each in group for fit in each.fold_fits),
        )
        for group in groups
    ]


def rank_candidates(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Sort by validation loss, with failed fits last."""
    return sorted(
        candidates, key=lambda each: (not each.is_successful, np.nan_to_num(each.validation_loss, nan=np.inf))
    )


def get_best_candidate(candidates: Sequence[Candidate]) -> Candidate:
    return min(candidates, key=lambda each: (not each.is_successful, each.validation_loss))


def get_best_per_family(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return each family's best candidate, in the order of `rank_candidates`."""
    best: dict[str, Candidate] = {}
    for candidate in rank_candidates(candidates):
        best.setdefault(candidate.hyperparameters.family, candidate)
    return list(best.values())


def get_regularization_path(candidate: Candidate, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the candidates that differ from `candidate` in α alone, by descending α."""
    own = candidate.hyperparameters
    same_degree = [each for each in candidates if each.hyperparameters.degree == own.degree]
    path = [each for each in same_degree if replace(each.hyperparameters, alpha=own.alpha) == own]
    return sorted(path, key=lambda each: -(each.hyperparameters.alpha or 0))
