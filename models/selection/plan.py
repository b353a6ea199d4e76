"""The plan of a search: everything that is fixed before any candidate is fitted."""

import time
from dataclasses import dataclass, replace

import numpy as np

from ...data.dataset import Dataset
from ...data.rows import Rows
from ...data.splitting import TrainingSplit, make_folds
from ...settings.errors import InputError
from ...settings.run import Settings
from ..candidate import Candidate, Fold, pool_folds, score_fit
from ..coordinates import Coordinates
from ..fit import Fit
from ..gam.spec import search_terms
from ..polynomial.basis import Expansion
from ..polynomial.grid import PolynomialGrid
from ..polynomial.term_limits import LimitNote, plan_expansion
from ..task import LearningTask, compute_class_weights, is_right_skewed

DEFAULT_DEGREES = (1, 2, 3)
MAX_SEARCHED_DEGREE = 6
# A GAM that serves only as a reference for the diagnosis is fitted on at most this many rows.
_MAX_REFERENCE_ROWS = 15_000


@dataclass(frozen=True)
class SearchPlan:
    settings: Settings
    task: LearningTask
    split: TrainingSplit
    folds: list[Fold]
    expansion: Expansion  # up to the highest degree that the search may reach
    coordinates: Coordinates | None
    limit_notes: list[LimitNote]

    @staticmethod
    def from_split(
        split: TrainingSplit, settings: Settings, classes: tuple[str, ...], coordinates: Coordinates | None
    ) -> SearchPlan:
        if classes:
            task = _make_classification_task(settings, classes, split.train.sample.target)
        else:
            min_target = min(split.development.stream.iterate_results(_get_min_target))
            task = _make_regression_task(settings, split.train.sample.target, min_target)
        folds = [Fold(split.train.sample, split.validation.sample)]
        if settings.fold_count:
            folds = make_cross_validation_folds(split.development.sample, settings.fold_count, settings.seed, task)
        complete_degree = max(settings.degree, default=1)
        expansion, limit_notes = plan_expansion(
            folds[0].train,
            task,
            max_degree=max(complete_degree + 2, MAX_SEARCHED_DEGREE),
            complete_degree=complete_degree,
            interaction_only=settings.interaction_only,
        )
        return SearchPlan(settings, task, split, folds, expansion, coordinates, limit_notes)

    @property
    def log_targets(self) -> list[bool]:
        if self.settings.log_target is not None:
            return [self.settings.log_target]
        return [False, True] if self.task.has_positive_target else [False]

    @property
    def includes_polynomials(self) -> bool:
        return self.settings.terms != ("smooth",)

    @property
    def includes_gam(self) -> bool:
        return "smooth" in self.settings.terms or not (self.settings.terms or self.settings.pins_polynomial)

    @property
    def validation_rows(self) -> list[Rows]:
        return [fold.validation for fold in self.folds]

    def fit_grid(self, grid: PolynomialGrid) -> list[Candidate]:
        return pool_folds([grid.fit_candidates(fold, self.task) for fold in self.folds])

    def fit_gam(self, log_target: bool) -> list[Candidate]:
        """Return the one GAM candidate, or none if a classifier would have too many terms."""
        candidates_by_fold = []
        for fold in self.folds:
            start_time = time.perf_counter()
            rows = fold.train if self.includes_gam else fold.train[:_MAX_REFERENCE_ROWS]
            if (result := search_terms(rows, self.task, log_target, self.coordinates)) is None:
                return []
            fit_seconds = time.perf_counter() - start_time
            candidate = score_fit(result.spec, result.spec.pilot, fold, self.task, size=round(result.edf))
            candidates_by_fold.append([replace(candidate, status=result.status, fit_seconds=fit_seconds)])
        return pool_folds(candidates_by_fold)

    def fit_reference_polynomials(self, degree: int) -> list[Candidate]:
        """Return ridge paths from degree 1 to `degree` + 2, ignoring the settings, for the diagnosis."""
        degrees = range(1, min(max(DEFAULT_DEGREES[-1], degree + 2), self.expansion.degree) + 1)
        candidates = self.fit_grid(PolynomialGrid(self.expansion, degrees, self.log_targets, l1_ratios=[0.0]))
        return [replace(candidate, is_eligible=False) for candidate in candidates]

    def get_fold_fits(self, candidate: Candidate) -> list[Fit]:
        return list(candidate.fold_fits) or [
            candidate.spec.fit_dataset(Dataset.from_rows(fold.train), self.task) for fold in self.folds
        ]


def make_cross_validation_folds(rows: Rows, fold_count: int, seed: int, task: LearningTask) -> list[Fold]:
    return [Fold(*pair) for pair in make_folds(rows, fold_count, seed, stratified=task.is_classification)]


def _get_min_target(rows: Rows) -> float:
    return float(rows.target.min(initial=np.inf))


def _make_regression_task(settings: Settings, target: np.ndarray, min_target: float) -> LearningTask:
    if settings.metric in ("log_loss", "accuracy"):
        raise InputError(f"--metric {settings.metric} is not for regression. If the task is wrong, give --task.")
    if settings.class_weight or settings.threshold != 0.5 or "newton" in settings.solver:
        raise InputError("--class-weight, --threshold and --solver newton are for classification.")
    if min_target <= 0 and (settings.metric == "rmsle" or settings.log_target):
        raise InputError(f"--log-target and --metric rmsle need a positive target, and its minimum is {min_target:g}.")
    default_metric = "rmsle" if min_target > 0 and is_right_skewed(target) else "rmse"
    return LearningTask.for_regression(settings.metric or default_metric, has_positive_target=min_target > 0)


def _make_classification_task(settings: Settings, classes: tuple[str, ...], target: np.ndarray) -> LearningTask:
    if settings.metric not in (None, "log_loss", "accuracy"):
        raise InputError(f"--metric {settings.metric} is not for classification. If the task is wrong, give --task.")
    if settings.log_target or "normal" in settings.solver:
        raise InputError("--log-target and --solver normal are for regression. If the task is wrong, give --task.")
    if settings.threshold != 0.5 and len(classes) > 2:
        raise InputError(f"--threshold is for two classes, and there are {len(classes)}.")
    return LearningTask.for_classification(
        len(classes),
        metric_name=settings.metric or "log_loss",
        class_weights=compute_class_weights(settings.class_weight, classes, target),
        threshold=settings.threshold,
    )
