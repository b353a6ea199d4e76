"""The models, their solvers, and their scikit-learn estimators. Nothing here imports Prefect or MLflow."""

# Lazy, because importing scikit-learn takes a second that the flows and prediction do not need.
lazy from .estimators.linear import LinearClassifier, LinearRegressor
lazy from .estimators.search import PolynomialSearch
lazy from .estimators.smooth import SmoothRegressor

__all__ = ["LinearClassifier", "LinearRegressor", "PolynomialSearch", "SmoothRegressor"]
