"""The search over degrees and penalties, on plain matrices."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ...settings.limits import MAX_DEGREE, MAX_TERMS
from ..matrices.monomials import count_monomials
from ..parallel import limit_blas_threads
from ..solvers.penalty import Penalty
from ..solvers.problem import Problem
from ..solvers.regularization_path import PathRequest, make_alpha_grid, solve_least_squares_paths
from ..solvers.result import Solution
from .linear import LinearRegressor
from .validation import validate_rows


class PolynomialSearch(RegressorMixin, BaseEstimator):
    """Fits every degree × α × `l1_ratio` from one pass over the rows, and keeps the best on the validation rows.

    The objective is LinearRegressor's. `alphas=None` is a path of 20 for each `l1_ratio`. Without `X_val`, a seeded
    quarter of the rows is held out. `best_estimator_` is fitted on the training rows alone.
    """

    def __init__(
        self,
        degrees: Sequence[int] = (1, 2, 3),
        alphas: Sequence[float] | None = None,
        l1_ratios: Sequence[float] = (0.0, 0.5, 1.0),
        *,
        scaler: str = "standard",
        interaction_only: bool = False,
        random_state: int = 0,
    ) -> None:
        self.degrees, self.alphas, self.l1_ratios = degrees, alphas, l1_ratios
        self.scaler, self.interaction_only, self.random_state = scaler, interaction_only, random_state

    @limit_blas_threads()
    def fit(self, X: Any, y: Any, *, X_val: Any = None, y_val: Any = None) -> Self:
        x, y = validate_rows(self, X, y, reset=True, y_numeric=True, ensure_min_samples=2)
        if X_val is None and y_val is None:
            is_held_out = np.random.default_rng(self.random_state).permutation(len(x)) < len(x) / 4
            x, y, x_val, y_val = x[~is_held_out], y[~is_held_out], x[is_held_out], y[is_held_out]
        else:
            x_val, y_val = validate_rows(self, X_val, y_val, reset=False, y_numeric=True)
        degrees, l1_ratios, alphas = self._validate_grid(x.shape[1])

        # With alpha=0 the estimator would ignore `scaler`.
        best = LinearRegressor(degrees[-1], alpha=1.0, scaler=self.scaler, interaction_only=self.interaction_only)
        best._learn_target(y)
        problem, validation_batches = best._build_problem(x, y), best._build_batches(x_val, y_val)
        statistics = problem.get_statistics()
        terms = {
            degree: np.arange(count_monomials(x.shape[1], degree, self.interaction_only) + 1) for degree in degrees
        }
        null_gradient = statistics.products[terms[degrees[0]]]
        paths = [
            [
                Penalty(float(each), ratio)
                for each in (make_alpha_grid(null_gradient, ratio) if alphas is None else alphas)
            ]
            for ratio in l1_ratios
        ]
        requests = [PathRequest(terms[degree], 0, penalties) for degree in degrees for penalties in paths]
        theta, is_optimal = map(np.hstack, zip(*solve_least_squares_paths(statistics, requests), strict=True))
        candidates = [(degree, penalty) for degree in degrees for penalties in paths for penalty in penalties]

        validation = Problem.from_scaling(validation_batches, problem.loss, problem.scaling).get_statistics()
        rmse = np.sqrt(2 * validation.compute_losses(theta))
        # The quadratic form cannot resolve differences below its rounding error, so near-ties are rescored on the rows.
        max_finalist_mse = rmse[is_optimal].min() ** 2 + 1e-9 * validation.target_squares[0]
        finalists = np.flatnonzero(is_optimal & (rmse**2 <= max_finalist_mse))
        (batch,) = validation_batches
        errors = batch.matrix.matvec(problem.scaling.unscale_coefficients(theta[:, finalists])) - batch.target
        rmse[finalists] = np.sqrt(np.mean(errors**2, axis=0))
        # Candidates are ordered from the simplest, so a tie goes to the simpler one.
        winner = finalists[np.argmax(rmse[finalists] <= rmse[finalists].min() + 1e-11 * np.std(y))]

        self.results_ = pd.DataFrame(
            [(degree, penalty.name, penalty.alpha, penalty.l1_ratio) for degree, penalty in candidates],
            columns=["degree", "penalty", "alpha", "l1_ratio"],
        ).assign(
            terms=np.count_nonzero(theta[1:], axis=0),
            train_rmse=np.sqrt(2 * statistics.compute_losses(theta)),
            validation_rmse=rmse,
            converged=is_optimal,
        )
        degree, penalty = candidates[winner]
        self.best_params_ = {"degree": degree, "alpha": penalty.alpha, "l1_ratio": penalty.l1_ratio}
        self.best_index_, self.validation_rmse_ = int(winner), float(rmse[winner])
        vars(best).update({name: value for name, value in vars(self).items() if name.endswith("_in_")})
        best.set_params(**self.best_params_)
        best._set_solution(problem.scaling.select_terms(terms[degree]), Solution(theta[terms[degree]][:, [winner]]))
        self.best_estimator_ = best
        return self

    def _validate_grid(self, column_count: int) -> tuple[list[int], list[float], np.ndarray | None]:
        """Return the ascending degrees and L1 ratios, and the descending alphas."""
        degrees, l1_ratios = np.unique(self.degrees).tolist(), np.unique(self.l1_ratios).tolist()
        alphas = None if self.alphas is None else np.unique(self.alphas)[::-1]
        if not degrees or not 1 <= degrees[0] <= degrees[-1] <= MAX_DEGREE:
            raise ValueError(f"degrees must be from 1 to {MAX_DEGREE}, not {self.degrees!r}.")
        if not l1_ratios or not 0 <= l1_ratios[0] <= l1_ratios[-1] <= 1:
            raise ValueError(f"l1_ratios must be from 0 to 1, not {self.l1_ratios!r}.")
        if alphas is not None and not (len(alphas) and (alphas >= 0).all()):
            raise ValueError(f"alphas must be at least 0, not {self.alphas!r}.")
        if (count := count_monomials(column_count, degrees[-1], self.interaction_only)) > MAX_TERMS:
            raise ValueError(
                f"Degree {degrees[-1]} on {column_count} columns makes {count:,} terms; the limit is {MAX_TERMS:,}."
            )
        return degrees, l1_ratios, alphas

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_.predict(X)
