"""The losses that the regressors accept, by name."""

from .base import Loss
from .poisson import PoissonLoss
from .squared import SquaredLoss

REGRESSION_LOSSES: dict[str, type[Loss]] = {"squared": SquaredLoss, "poisson": PoissonLoss}


def make_regression_loss(name: str) -> Loss:
    if not isinstance(name, str) or name not in REGRESSION_LOSSES:
        raise ValueError(f"The 'loss' parameter must be one of {tuple(REGRESSION_LOSSES)}, not {name!r}.")
    return REGRESSION_LOSSES[name]()
