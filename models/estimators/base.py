"""What `LinearRegressor` and `LinearClassifier` share: their parameters, their terms, and the call to a solver."""

import warnings
from abc import ABCMeta, abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted

from ...data.streams.stream import Stream
from ..losses.base import Loss
from ..matrices.base import Batch
from ..matrices.monomials import Monomials, count_monomials
from ..matrices.polynomial import PolynomialMatrix
from ..matrices.scaling import TermScaling, compute_column_scaling
from ..parallel import limit_blas_threads
from ..polynomial.refinement import refine_coefficients, should_refine
from ..solvers.descent import solve_descent
from ..solvers.dispatch import should_compute_gram, solve_problem
from ..solvers.options import DESCENT_SOLVERS, SolverOptions
from ..solvers.penalty import Penalty
from ..solvers.problem import Problem
from ..solvers.result import CONVERGED, DIVERGED, Solution
from ..solvers.sgd import Optimizer
from .validation import validate_features, validate_parameters, validate_rows

_MAX_TERMS = 1_000_000


class LinearModel(BaseEstimator, metaclass=ABCMeta):
    _loss: Loss
    _target_offset = 0.0  # subtracted from the target before fitting

    # Each subclass's __init__ sets these.
    degree: int
    alpha: float
    l1_ratio: float
    solver: str
    scaler: str | None
    fit_intercept: bool
    random_state: Any
    interaction_only: bool
    learning_rate: str
    eta0: float | None
    power_t: float
    max_iter: int | None
    tol: float | None
    batch_size: int
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int

    @property
    @abstractmethod
    def _exact_solver(self) -> str: ...

    @abstractmethod
    def _learn_target(self, y: np.ndarray, classes: Any = None) -> None:
        """Set `_loss`, and whatever `_encode_target` needs."""

    @abstractmethod
    def _encode_target(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the target as the solvers take it, and the row weights."""

    @abstractmethod
    def _set_coefficients(self, raw: np.ndarray, theta: np.ndarray) -> None:
        """Set `coef_`, `intercept_` and `scaled_coef_`."""

    @limit_blas_threads()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, X_val: Any = None, y_val: Any = None) -> Self:
        """Early stopping monitors `X_val` and `y_val`, or else holds out `validation_fraction` of the rows."""
        options, penalty = self._make_solver_options(), Penalty(self.alpha, self.l1_ratio)
        x, y = validate_rows(self, X, y, reset=True, y_numeric=isinstance(self, RegressorMixin))
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, x, ensure_non_negative=True)
        self._learn_target(y)
        validation: Any = None
        if self.early_stopping and X_val is None:
            ranks = np.random.default_rng(options.seed).permutation(len(x))
            is_held_out = ranks < max(1, self.validation_fraction * len(x))
            validation, (x, y, weights) = (
                (x[mask], y[mask], None if weights is None else weights[mask]) for mask in (is_held_out, ~is_held_out)
            )
        elif self.early_stopping:
            validation = validate_rows(self, X_val, y_val, reset=False)

        term_count = count_monomials(x.shape[1], self.degree, self.interaction_only)
        problem = self._build_problem(
            x, y, weights, should_compute_gram(len(x), term_count, self._loss, penalty, options)
        )
        if options.is_descent:
            validation_batches = self._build_batches(*validation) if validation else None
            solution, self._optimizer = solve_descent(problem, penalty, options, validation_batches)
        else:
            solution, self._optimizer = solve_problem(problem, penalty, options), None
        raw = self._set_solution(problem.scaling, solution)
        is_ordinary_least_squares = self._loss.is_quadratic and self.alpha == 0 and weights is None
        if is_ordinary_least_squares and not options.is_descent and should_refine(problem, self.degree):
            refined = refine_coefficients(raw, self._build_matrix(x), y.astype(float), problem)
            self._set_coefficients(refined, solution.theta)
        return self

    def _supports_partial_fit(self) -> bool:
        return self.solver in ("stochastic", "minibatch")

    @limit_blas_threads()
    def _partial_fit(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        is_first_call = getattr(self, "_optimizer", None) is None
        x, y = validate_rows(self, X, y, reset=is_first_call)
        if is_first_call:
            self._learn_target(y, classes)
            scaling = self._build_problem(x, y, with_gram=False).scaling
            # A term that is constant in the first rows may vary in later ones, so it stays active.
            inverse_scale = np.r_[scaling.inverse_scale[0], np.where(scaling.is_active, scaling.inverse_scale, 1)[1:]]
            self._scaling = TermScaling(scaling.center, inverse_scale)
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, x)
        problem = Problem.from_scaling(self._build_batches(x, y, weights), self._loss, self._scaling, with_gram=False)
        if is_first_call:
            self._optimizer = Optimizer(problem, Penalty(self.alpha, self.l1_ratio), self._make_solver_options())
            self.loss_curve_ = []
        optimizer = self._optimizer
        assert optimizer is not None
        with np.errstate(over="ignore", invalid="ignore"):
            initial_loss = problem.compute_loss(optimizer.theta)
            optimizer.run_online_epoch(problem)
            objective = problem.compute_loss(optimizer.theta) + optimizer.penalty.compute_value(optimizer.theta)
        solution = Solution(
            theta=optimizer.theta,
            status=CONVERGED if objective < 1e6 * (initial_loss + 1e-12) else DIVERGED,
            objective_history=[*self.loss_curve_, objective],
            iteration_count=len(self.loss_curve_) + 1,
            learning_rate=optimizer.initial_rate,
        )
        self._set_solution(problem.scaling, solution)
        return self

    @limit_blas_threads()
    def _compute_linear_predictor(self, X: Any) -> np.ndarray:
        if not hasattr(self, "coef_"):  # check_is_fitted alone would double the time of a small prediction
            check_is_fitted(self, "coef_")
        return self._build_matrix(validate_features(self, X)).matvec(self._coefficients)

    def _make_solver_options(self) -> SolverOptions:
        validate_parameters(self)
        if self.solver not in ("auto", self._exact_solver, *DESCENT_SOLVERS):
            choices = f"auto, {self._exact_solver}, batch, stochastic or minibatch"
            raise ValueError(f"solver must be {choices}, not {self.solver!r}.")
        tunes_descent = self.learning_rate != "auto" or self.eta0 is not None or self.early_stopping
        if tunes_descent and self.solver == self._exact_solver:
            raise ValueError("learning_rate, eta0 and early_stopping need solver batch, stochastic or minibatch.")
        solver = "batch" if tunes_descent and self.solver == "auto" else self.solver
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31) if solver in DESCENT_SOLVERS else 0
        return SolverOptions(
            solver=solver,
            learning_rate=self.learning_rate,
            eta0=self.eta0,
            power_t=self.power_t,
            max_iter=self.max_iter,
            tol=self.tol or 0.0,
            batch_size=self.batch_size,
            n_iter_no_change=self.n_iter_no_change,
            seed=int(seed),
        )

    def _choose_scaler(self) -> str:
        """An unpenalised exact fit is the same under every scaler, so it uses the best conditioned one."""
        is_exact = self.solver in ("auto", self._exact_solver) and self.eta0 is None and self.learning_rate == "auto"
        return "standard" if is_exact and self.alpha == 0 else self.scaler or "none"

    def _build_problem(
        self, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, with_gram: bool = True
    ) -> Problem:
        """Learn the scaling from these rows. `_learn_target` must have run."""
        if (term_count := count_monomials(x.shape[1], self.degree, self.interaction_only)) > _MAX_TERMS:
            raise ValueError(
                f"Degree {self.degree} on {x.shape[1]} columns makes {term_count:,} terms; the limit is {_MAX_TERMS:,}."
            )
        scaler, rows = self._choose_scaler(), x if weights is None else x[weights > 0]
        if self.degree == 1:  # the terms are scaled again, so this scaling only limits rounding, and few rows suffice
            rows = rows[:: max(1, len(rows) // 60)]
        self._fitted_expansion = self.degree, self.interaction_only
        self._center, self._scale = compute_column_scaling(rows, scaler, self.fit_intercept)
        if weights is not None and scaler == "standard" and self.fit_intercept:
            self._center += np.average(x - self._center, axis=0, weights=weights)
        batches = self._build_batches(x, y, weights)
        return Problem.from_scaler(batches, self._loss, scaler, fit_intercept=self.fit_intercept, with_gram=with_gram)

    def _get_monomials(self) -> Monomials:
        degree, interaction_only = self._fitted_expansion
        return Monomials.from_degree(len(self._center), degree, interaction_only)

    def _build_matrix(self, x: np.ndarray) -> PolynomialMatrix:
        return PolynomialMatrix(x, self._center, self._scale, self._get_monomials())

    def _build_batches(self, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None) -> Stream[Batch]:
        return Stream.from_batches(Batch(self._build_matrix(x), *self._encode_target(y, weights)))

    def _set_solution(self, scaling: TermScaling, solution: Solution) -> np.ndarray:
        """Set the fitted attributes, and return the coefficients in the input's units."""
        if solution.status == DIVERGED:
            raise FloatingPointError(f"The fit {DIVERGED}. Lower eta0, or leave it at None.")
        if not solution.is_successful:
            advice = "Raise max_iter, leave eta0 at None, or scale the columns."
            warnings.warn(f"The fit {solution.status}. {advice}", ConvergenceWarning, stacklevel=3)
        self.status_, self.n_iter_, self.eta0_ = solution.status, solution.iteration_count, solution.learning_rate
        self.loss_curve_, self.validation_loss_curve_ = solution.objective_history, solution.validation_loss_history
        self._fitted_expansion, self._scaling = (self.degree, self.interaction_only), scaling
        self._coefficients = scaling.unscale_coefficients(solution.theta)
        self._coefficients[0] += self._target_offset
        raw = self._get_monomials().convert_to_raw_units(self._coefficients, self._center, self._scale)
        self._set_coefficients(raw, solution.theta)
        return raw
