"""The specification of one polynomial model, for any solver."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from ...data.dataset import Dataset
from ...settings.errors import InputError
from ..candidate import Candidate, Fold, Hyperparameters, score_fit
from ..fit import Fit
from ..solvers.dispatch import solve_problem
from ..solvers.newton import SCORING_TOLERANCE
from ..solvers.options import SolverOptions
from ..solvers.penalty import Penalty
from ..solvers.problem import Problem
from ..solvers.result import DIVERGED, STOPPED_EARLY, Solution
from ..task import LearningTask
from .basis import Expansion, PolynomialBasis


@dataclass(frozen=True)
class PolynomialSpec:
    expansion: Expansion
    penalty: Penalty
    log_target: bool
    options: SolverOptions
    epoch_count: int | None = None  # at which early stopping ended; a refit runs exactly as many
    warm_start: dict[str, np.ndarray] | None = field(default=None, compare=False)  # scaled coefficients, by term name

    @property
    def hyperparameters(self) -> Hyperparameters:
        options, learning_rate = self.options, ""
        if options.is_descent:
            learning_rate = options.learning_rate + (f" {options.eta0:g}" if options.eta0 else "")
        return Hyperparameters(
            terms="polynomial",
            degree=self.expansion.degree,
            penalty=self.penalty.name,
            alpha=self.penalty.alpha,
            log_target=self.log_target,
            solver=options.solver,
            scaler=self.expansion.scaler,
            learning_rate=learning_rate.replace("auto ", "rate "),
        )

    def fit_dataset(self, dataset: Dataset, task: LearningTask, approximate: bool = False) -> Fit:
        # At convergence all solvers agree, so an approximate fit uses the fastest.
        spec = replace(self, options=SolverOptions()) if approximate and not self.epoch_count else self
        fit, solution = spec._solve_problem(dataset, task, tolerance=SCORING_TOLERANCE if approximate else None)
        if solution.status == DIVERGED or not (solution.is_successful or approximate or self.epoch_count):
            raise InputError(
                f"Refitting {self.hyperparameters} on {dataset.row_count:,} rows {solution.status}. "
                "Change eta0 or max_iter."
            )
        return fit

    def fit_candidate(self, fold: Fold, task: LearningTask, early_stopping: bool) -> Candidate:
        start_time = time.perf_counter()
        validation = Dataset.from_rows(fold.validation) if early_stopping else None
        fit, solution = self._solve_problem(Dataset.from_rows(fold.train), task, validation)
        fit_seconds = time.perf_counter() - start_time
        spec = replace(self, epoch_count=solution.iteration_count) if solution.status == STOPPED_EARLY else self
        candidate = score_fit(spec, fit, fold, task, size=int(np.count_nonzero(solution.theta[1:])))
        return replace(candidate, status=solution.status, solution=solution, fit_seconds=fit_seconds)

    def _solve_problem(
        self, dataset: Dataset, task: LearningTask, validation: Dataset | None = None, tolerance: float | None = None
    ) -> tuple[Fit, Solution]:
        basis = PolynomialBasis.from_rows(dataset.sample, self.expansion)
        transform = task.learn_target_transform(dataset.sample.target, self.log_target)
        batches = task.build_batches(basis, transform, dataset)
        problem = Problem.from_scaler(batches, task.loss, self.expansion.scaler, indicator_count=basis.indicator_count)
        initial = None
        if self.warm_start:
            zeros = np.zeros(task.loss.output_count)
            initial = np.array([self.warm_start.get(name, zeros) for name in basis.format_column_names()])
        solution = solve_problem(
            problem,
            self.penalty,
            replace(self.options, max_iter=self.epoch_count, tol=0) if self.epoch_count else self.options,
            validation=task.build_batches(basis, transform, validation) if validation else None,
            initial=initial,
            tolerance=tolerance,
        )
        coefficients = problem.scaling.unscale_coefficients(np.nan_to_num(solution.theta))
        coefficients = basis.fill_unseen_level_coefficients(coefficients)
        return Fit(basis, coefficients, task.loss, transform, basis.compute_variance_coefficients()), solution
