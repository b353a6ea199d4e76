"""The optimiser behind the descent solvers: its learning rate, and what one epoch does.

With learning_rate="auto", full-batch descent is FISTA with adaptive restart (O'Donoghue and Candès, 2015), and the
stochastic solvers are SVRG with importance sampling (Xiao and Zhang, 2014). Other rules take plain steps.
"""

from functools import partial

import numpy as np

from ...data.streams.thread_pool import map_in_threads
from ..matrices.base import Batch
from . import sgd_kernels as kernels
from .options import SolverOptions
from .penalty import Penalty
from .problem import Problem
from .sgd_kernels import ADAM, AUTO, CONSTANT, LEARNING_RATE, OPTIMAL, STEP_COUNT, UPDATE_RULES, USES_CUMULATIVE_L1

_CHUNK_ENTRIES = 120_000


class Optimizer:
    """The state that carries over from one epoch to the next, and from one `partial_fit` to the next."""

    def __init__(self, problem: Problem, penalty: Penalty, options: SolverOptions) -> None:
        self.options, self.penalty, self.rule = options, penalty, _get_update_rule(options)
        self._rng = np.random.default_rng(options.seed)
        max_eigenvalue = _estimate_max_eigenvalue(problem, np.random.default_rng(0))
        theta = problem.get_initial_coefficients()
        # A random start that is small relative to the solution, whatever the target's units.
        magnitude = np.sqrt(problem.compute_gradient(theta)[0] / max(max_eigenvalue, 1e-300) / theta.size)
        theta[1:] += 0.01 * magnitude * self._rng.standard_normal(theta[1:].shape) * problem.scaling.is_active[1:, None]
        self._w = np.ascontiguousarray(theta.T)
        self._state = np.zeros((4, *self._w.shape))
        self._extrapolated, self._momentum, self._cached_row_norms = self._w.copy(), 1.0, None
        self.initial_rate = options.eta0 or self._choose_learning_rate(problem, max_eigenvalue)
        decay, step_offset = options.power_t, 0.0
        if self.rule == OPTIMAL:
            # scikit-learn's 1 / (α·(t₀ + t)). Its first rate diverges on a squared loss, so ours caps it.
            decay = penalty.alpha or 1e-4
            step_offset = 1 / (decay * min(self.initial_rate, decay**-0.25))
        is_noisy = bool(options.rows_per_step) and self.rule != AUTO
        self._parameters = np.array([self.initial_rate, 0, decay, step_offset, penalty.l1, penalty.l2, is_noisy], float)

    @property
    def theta(self) -> np.ndarray:
        return self._w.T.copy()

    @property
    def has_noise_floor(self) -> bool:
        """Whether the iterates keep fluctuating about the minimum, however many epochs run."""
        return bool(self._parameters[USES_CUMULATIVE_L1]) or self.rule >= ADAM

    def run_epoch(self, problem: Problem, gradient: np.ndarray) -> None:
        """`gradient` is that of the loss at the current coefficients."""
        if self.options.rows_per_step:
            snapshot = problem.scaling.unscale_coefficients(self.theta)
            for batch in problem.batches:
                self._run_batch(problem, batch, snapshot, np.ascontiguousarray(gradient.T))
        elif self.rule != AUTO:
            kernels.apply_update(self._w, gradient.T.copy(), self.rule, self._parameters, self._state)
        else:
            self._take_accelerated_step(problem)

    def run_online_epoch(self, problem: Problem) -> None:
        """Run one epoch over rows that will not be seen again.

        SVRG would converge to the fit of these rows alone, so "auto" takes plain steps at a decaying rate.
        """
        if self.rule == AUTO:
            self.rule, self._parameters[USES_CUMULATIVE_L1], self.initial_rate = CONSTANT, True, np.inf
        if _get_update_rule(self.options) == AUTO:
            batch_rate = self._choose_learning_rate(problem, _estimate_max_eigenvalue(problem, self._rng))
            rate = self.initial_rate = min(self.initial_rate, batch_rate)
            self._parameters[LEARNING_RATE] = rate / np.sqrt(1 + self._parameters[STEP_COUNT] * rate)
        self.run_epoch(problem, np.zeros(problem.shape))

    def divide_learning_rate(self, divisor: float) -> None:
        self._parameters[LEARNING_RATE] /= divisor

    def roll_back(self, theta: np.ndarray) -> None:
        """Return to `theta`, and restart from there with a third of the learning rate."""
        self._w = theta.T.copy()
        self._parameters[LEARNING_RATE] = self.initial_rate = self.initial_rate / 3

    def _choose_learning_rate(self, problem: Problem, max_eigenvalue: float) -> float:
        """Return 1/L, where L is the Lipschitz constant of a step's gradient."""
        batch_size = self.options.rows_per_step
        if self.rule >= ADAM:  # each step is about as long as the rate, which must therefore have the target's units
            target_scale = 1.0
            if problem.loss.is_quadratic:
                target_scale = np.sqrt(2 * problem.compute_gradient(problem.get_initial_coefficients())[0]) or 1.0
            return (1e-4 * np.sqrt(batch_size) if batch_size else 1e-2) * target_scale
        if batch_size:
            norms = [_compute_squared_row_norms(problem, batch) for batch in problem.batches]
            self._cached_row_norms = norms[0] if len(norms) == 1 else None
            mean_norm = sum(each.sum() for each in norms) / problem.row_count
            if self.rule == AUTO:  # importance sampling makes every row's effective norm the mean
                row_bound = 2 * mean_norm
            else:
                row_bound = max(20 * mean_norm, *(each.max(initial=0) for each in norms))
            max_eigenvalue += row_bound / min(batch_size, problem.row_count)
        rate = 1 / (problem.compute_curvature_bound() * max_eigenvalue + self.penalty.l2 + 1e-300)
        if batch_size and self.rule == AUTO:
            # Once one epoch suffices to converge in the direction of least curvature, a higher rate only adds noise.
            strong_convexity = _compute_min_eigenvalue(problem) + self.penalty.l2 + 1e-300
            rate = min(rate, 8 * batch_size / problem.row_count / strong_convexity)
        return rate

    def _take_accelerated_step(self, problem: Problem) -> None:
        previous, w = self._w, self._extrapolated.copy()
        _, gradient = problem.compute_gradient(w.T)
        kernels.apply_update(w, gradient.T.copy(), self.rule, self._parameters, self._state)
        if np.vdot(self._extrapolated - w, w - previous) > 0:  # the momentum opposes the descent direction
            self._momentum = 1.0
        momentum = (1 + np.sqrt(1 + 4 * self._momentum**2)) / 2
        self._extrapolated = w + (self._momentum - 1) / momentum * (w - previous)
        self._w, self._momentum = w, momentum

    def _run_batch(self, problem: Problem, batch: Batch, snapshot: np.ndarray, snapshot_gradient: np.ndarray) -> None:
        row_count, batch_size = len(batch.matrix), min(self.options.rows_per_step, problem.row_count)
        if not row_count:
            return
        weights = np.ones(row_count) if batch.weights is None else batch.weights
        weights = weights * (problem.row_count / problem.total_weight)
        if self.rule == AUTO:
            norms = self._cached_row_norms
            if norms is None:
                norms = _compute_squared_row_norms(problem, batch)
            expected_visits = norms / (norms.mean() or 1.0)
            visit_counts = np.diff((np.cumsum(expected_visits) + self._rng.random()).astype(int), prepend=0)
            order = self._rng.permutation(np.repeat(np.arange(row_count), visit_counts))
            weights /= np.maximum(expected_visits, 1e-300)
            reference_means = problem.loss.apply_inverse_link(batch.matrix.matvec(snapshot))
            reference_gradient = snapshot_gradient
        else:
            order = self._rng.permutation(row_count)
            reference_means, reference_gradient = batch.target, np.zeros_like(snapshot_gradient)
        chunks = _split_into_chunks(order, batch.matrix.column_count, multiple=batch_size)
        # Worker threads expand the next chunks while this thread steps through the current one.
        for rows, z in zip(chunks, map_in_threads(partial(_expand_rows, problem, batch), chunks), strict=True):
            kernels.run_minibatches(
                z=z,
                reference_means=np.ascontiguousarray(reference_means[rows]),
                weights=weights[rows],
                reference_gradient=reference_gradient,
                loss_kernel=problem.loss.kernel,
                has_identity_link=problem.loss.is_quadratic,
                batch_size=batch_size,
                w=self._w,
                rule=self.rule,
                parameters=self._parameters,
                state=self._state,
            )


def _get_update_rule(options: SolverOptions) -> int:
    """An `eta0` without a schedule, whether given or found by the ladder, is a constant rate."""
    is_constant = options.learning_rate == "ladder" or (options.learning_rate == "auto" and options.eta0 is not None)
    return CONSTANT if is_constant else UPDATE_RULES.index(options.learning_rate)


def _split_into_chunks(rows: np.ndarray, column_count: int, multiple: int = 1) -> list[np.ndarray]:
    size = max(1, _CHUNK_ENTRIES // column_count // multiple) * multiple
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _expand_rows(problem: Problem, batch: Batch, rows: np.ndarray) -> np.ndarray:
    return problem.scaling.scale_rows(batch.matrix.to_dense(rows))


def _compute_squared_row_norms(problem: Problem, batch: Batch) -> np.ndarray:
    """Return each scaled row's squared norm, times its relative weight."""

    def compute_chunk(rows: np.ndarray) -> np.ndarray:
        z = _expand_rows(problem, batch, rows)
        return np.einsum("ij,ij->i", z, z)

    chunks = _split_into_chunks(np.arange(len(batch.matrix)), batch.matrix.column_count)
    norms = np.concatenate([[], *map_in_threads(compute_chunk, chunks)])
    return norms if batch.weights is None else norms * batch.weights * (problem.row_count / problem.total_weight)


def _compute_min_eigenvalue(problem: Problem) -> float:
    """Return the Hessian's smallest non-zero eigenvalue, or zero if it varies or is expensive to compute."""
    if not problem.loss.is_quadratic or problem.statistics is None or problem.shape[0] > 500:
        return 0.0
    eigenvalues = np.linalg.eigvalsh(problem.statistics.gram)
    return float(eigenvalues[eigenvalues >= 1e-12 * eigenvalues[-1]][0])


def _estimate_max_eigenvalue(problem: Problem, rng: np.random.Generator) -> float:
    """Estimate the Gram matrix's largest eigenvalue by power iteration, with a 5% margin."""
    vector, eigenvalue = rng.standard_normal((problem.shape[0], 1)), 0.0
    for _ in range(100 if problem.statistics else 20):
        vector = problem.apply_gram(vector)
        eigenvalue = float(np.linalg.norm(vector))
        vector /= eigenvalue or 1.0
    return 1.05 * eigenvalue
