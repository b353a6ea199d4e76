"""The options that choose and tune a solver."""

from dataclasses import dataclass

DESCENT_SOLVERS = ("batch", "stochastic", "minibatch")


@dataclass(frozen=True)
class SolverOptions:
    """The names are scikit-learn's. Only `solver` and `max_iter` apply to the exact solvers."""

    solver: str = "auto"
    learning_rate: str = "auto"
    eta0: float | None = None
    power_t: float = 0.25
    max_iter: int | None = None
    tol: float = 1e-3
    batch_size: int = 32
    n_iter_no_change: int = 5
    seed: int | None = None

    @property
    def is_descent(self) -> bool:
        return self.solver in DESCENT_SOLVERS

    @property
    def rows_per_step(self) -> int:
        """Zero for full-batch descent."""
        return {"stochastic": 1, "minibatch": self.batch_size}.get(self.solver, 0)
