"""Fits a grid of degrees and regularization paths on one fold, with the exact solvers."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...data.rows import Rows
from ...data.streams.stream import Stream
from ..candidate import MAX_SCORED_TRAINING_ROWS, Candidate, Fold, score_fit
from ..fit import Fit
from ..solvers.dispatch import solve_problem
from ..solvers.hessian_schedule import HessianSchedule
from ..solvers.newton import SCORING_TOLERANCE, solve_newton
from ..solvers.options import SolverOptions
from ..solvers.penalty import Penalty
from ..solvers.problem import Problem
from ..solvers.regularization_path import PathRequest, make_alpha_grid, solve_least_squares_paths
from ..solvers.result import CONVERGED, MAX_ITERATIONS
from ..target_transform import TargetTransform
from ..task import LearningTask
from .basis import Expansion, PolynomialBasis
from .spec import PolynomialSpec

_LEAST_SQUARES_PATH_LENGTH, _NEWTON_PATH_LENGTH = 20, 8
_PLOTTED_TERM_COUNT = 8


@dataclass(frozen=True)
class PolynomialGrid:
    expansion: Expansion
    degrees: Sequence[int]
    log_targets: Sequence[bool]
    l1_ratios: Sequence[float | None]  # None for no penalty
    # By (log_target, l1_ratio). The first fold fills in missing entries, so that all folds share the same values.
    alphas: dict[tuple[bool, float], np.ndarray] = field(default_factory=dict)
    max_iter: int | None = None  # of Newton's method

    def fit_candidates(self, fold: Fold, task: LearningTask) -> list[Candidate]:
        if task.loss.is_quadratic:
            return self._fit_least_squares_paths(fold, task)
        return [candidate for degree in self.degrees for candidate in self._fit_newton_paths(degree, fold, task)]

    def _fit_least_squares_paths(self, fold: Fold, task: LearningTask) -> list[Candidate]:
        """One pass gives the top degree's Gram matrix, and every lower degree's is a submatrix of it."""
        start_time = time.perf_counter()
        transforms = [TargetTransform.from_target(fold.train.target, is_log) for is_log in self.log_targets]
        basis, problem = self._build_problem(max(self.degrees), fold.train, transforms, task)
        statistics = problem.get_statistics()
        requests_by_degree = {
            degree: [
                PathRequest(
                    basis.get_columns_up_to(degree),
                    index,
                    self._get_penalties(is_log, l1_ratio, statistics.products[:, index], _LEAST_SQUARES_PATH_LENGTH),
                )
                for index, is_log in enumerate(self.log_targets)
                for l1_ratio in self.l1_ratios
            ]
            for degree in self.degrees
        }
        all_requests = [request for requests in requests_by_degree.values() for request in requests]
        solved_paths = iter(solve_least_squares_paths(statistics, all_requests))
        seconds_per_path = (time.perf_counter() - start_time) / len(all_requests)

        scored_rows, names = (fold.train[:MAX_SCORED_TRAINING_ROWS], fold.validation), basis.format_column_names()
        matrices = [basis.build_matrix(basis.encoder.encode_rows(rows)) for rows in scored_rows]
        candidates = []
        for degree, requests in requests_by_degree.items():
            paths = [next(solved_paths) for _ in requests]
            coefficients = problem.scaling.unscale_coefficients(np.hstack([theta for theta, _ in paths]))
            coefficients = basis.fill_unseen_level_coefficients(coefficients)
            # One product for all candidates of this degree. Each iterator yields one candidate's linear predictor.
            predictors = [iter(np.ascontiguousarray(matrix.matvec(coefficients).T)) for matrix in matrices]
            for (_, target_index, penalties), (theta, is_optimal) in zip(requests, paths, strict=True):
                transform, leading = transforms[target_index], _get_leading_coefficients(theta, names)
                for k, penalty in enumerate(penalties):
                    train_losses, validation_losses = (
                        task.metric.compute_row_losses(
                            transform.inverse_transform(transform.clip(next(predictor))), rows.target
                        )
                        for predictor, rows in zip(predictors, scored_rows, strict=True)
                    )
                    candidate = Candidate(
                        spec=self._make_spec(degree, penalty, transform.is_log, "normal"),
                        train_loss=float(train_losses.mean()),
                        validation_losses=validation_losses,
                        size=int(np.count_nonzero(theta[1:, k])),
                        status=CONVERGED if is_optimal[k] else MAX_ITERATIONS,
                        fit_seconds=seconds_per_path / len(penalties),
                        leading_coefficients=leading[k],
                    )
                    candidates.append(candidate)
        return candidates

    def _fit_newton_paths(self, degree: int, fold: Fold, task: LearningTask) -> list[Candidate]:
        basis, problem = self._build_problem(degree, fold.train, [None], task)
        _, null_gradient = problem.compute_gradient(problem.get_initial_coefficients())
        # Without a lower bound, separable validation rows would select the weakest penalty for its confidence alone.
        min_alpha = 0.05 / problem.row_count
        candidates, names = [], basis.format_column_names()
        theta_by_l1: dict[str, np.ndarray] = {}  # an elastic net starts from the lasso with the same L1 strength
        for l1_ratio in self.l1_ratios:
            path, thetas, schedule = [], [], HessianSchedule(problem)
            for penalty in self._get_penalties(False, l1_ratio, null_gradient, _NEWTON_PATH_LENGTH, min_alpha):
                start_time, l1_key = time.perf_counter(), f"{penalty.l1:.3g}"
                previous = thetas[-1] if thetas else None
                if problem.can_store_hessian:
                    solution = solve_newton(
                        problem,
                        penalty,
                        tolerance=SCORING_TOLERANCE,
                        initial=theta_by_l1.get(l1_key, previous) if penalty.l1 else previous,
                        max_iter=self.max_iter,
                        schedule=schedule,
                    )
                else:
                    solution = solve_problem(problem, penalty, SolverOptions(max_iter=self.max_iter))
                theta = theta_by_l1[l1_key] = solution.theta
                thetas.append(theta)
                spec = self._make_spec(degree, penalty, False, "newton")
                spec = replace(spec, warm_start=dict(zip(names, theta, strict=True)))
                coefficients = basis.fill_unseen_level_coefficients(problem.scaling.unscale_coefficients(theta))
                fit = Fit(basis, coefficients, task.loss, None, basis.compute_variance_coefficients())
                fit_seconds = time.perf_counter() - start_time
                candidate = score_fit(spec, fit, fold, task, size=int(np.count_nonzero(theta[1:])))
                path.append(
                    replace(candidate, status=solution.status, solution=solution, fit_seconds=fit_seconds, fold_fits=())
                )
                # Weaker penalties are the slowest to fit, and overfit more once the validation loss has risen twice.
                if len(path) > 3 and path[-1].validation_loss > path[-2].validation_loss > path[-3].validation_loss:
                    break
            leading = _get_leading_coefficients(np.array(thetas)[:, :, -1].T, names)
            candidates += [replace(each, leading_coefficients=own) for each, own in zip(path, leading, strict=True)]
        return candidates

    def _build_problem(
        self, degree: int, rows: Rows, transforms: Sequence[TargetTransform | None], task: LearningTask
    ) -> tuple[PolynomialBasis, Problem]:
        basis = PolynomialBasis.from_rows(rows, self.expansion.limit_degree(degree))
        batches = Stream.from_batches(task.build_batch(basis, transforms, rows))
        problem = Problem.from_scaler(batches, task.loss, self.expansion.scaler, indicator_count=basis.indicator_count)
        return basis, problem

    def _get_penalties(
        self, log_target: bool, l1_ratio: float | None, null_gradient: np.ndarray, count: int, min_alpha: float = 0.0
    ) -> list[Penalty]:
        if l1_ratio is None:
            return [Penalty()]
        if (log_target, l1_ratio) not in self.alphas:
            self.alphas[log_target, l1_ratio] = make_alpha_grid(null_gradient, l1_ratio, count, min_alpha)
        return [Penalty(float(alpha), l1_ratio) for alpha in self.alphas[log_target, l1_ratio]]

    def _make_spec(self, degree: int, penalty: Penalty, log_target: bool, solver: str) -> PolynomialSpec:
        options = SolverOptions(solver, max_iter=self.max_iter)
        return PolynomialSpec(self.expansion.limit_degree(degree), penalty, log_target, options)


def _get_leading_coefficients(path: np.ndarray, names: list[str]) -> list[dict[str, float]]:
    """For each column of `path`, return the coefficients of the terms that are largest at its midpoint."""
    leading = 1 + np.argsort(-np.abs(path[1:, path.shape[1] // 2]))[:_PLOTTED_TERM_COUNT]
    return [{names[j]: float(theta[j]) for j in leading} for theta in path.T]
