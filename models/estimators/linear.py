"""Polynomial regression and classification with any penalty and any solver."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from ..losses.classification import choose_classes, make_classification_loss
from ..losses.regression import make_regression_loss
from .base import LinearModel


class LinearRegressor(RegressorMixin, LinearModel):
    """Minimises mean(loss) + α·(ρ‖w‖₁ + ½(1−ρ)‖w‖²), with ρ as `l1_ratio`. The default loss is ½(y − ŷ)².

    Columns are scaled, expanded to `degree`, and scaled again; w, in `scaled_coef_`, multiplies those terms. `coef_`
    and `intercept_` are in the input's units and in the order of PolynomialFeatures. docs/python.md lists the options.

    >>> model = LinearRegressor(degree=2).fit([[0], [1], [2], [3]], [2, 3.5, 6, 9.5])
    >>> model.coef_.round(9), round(model.intercept_, 9)
    (array([1. , 0.5]), 2.0)
    """

    loss: str

    def __init__(
        self,
        degree: int = 1,
        alpha: float = 0,
        l1_ratio: float = 0,
        solver: str = "auto",
        scaler: str | None = "standard",
        fit_intercept: bool = True,
        random_state: Any = None,
        *,
        loss: str = "squared",
        interaction_only: bool = False,
        learning_rate: str = "auto",
        eta0: float | None = None,
        power_t: float = 0.25,
        max_iter: int | None = None,
        tol: float | None = 1e-3,
        batch_size: int = 32,
        early_stopping: bool = False,
        validation_fraction: float = 0.2,
        n_iter_no_change: int = 5,
    ) -> None:
        # scikit-learn finds an estimator's parameters in this signature, so it has to spell them all out.
        vars(self).update({name: value for name, value in locals().items() if name != "self"})

    @property
    def _exact_solver(self) -> str:
        return "normal" if make_regression_loss(self.loss).is_quadratic else "newton"

    def _learn_target(self, y: np.ndarray, classes: Any = None) -> None:
        self._loss = make_regression_loss(self.loss)
        # Centering keeps a large mean out of the sums of squares.
        self._target_offset = (
            float(y.sum(dtype=float)) / len(y) if self.fit_intercept and self._loss.is_quadratic else 0.0
        )

    def _encode_target(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        self._loss.validate_target(y)
        return (np.asarray(y, float) - self._target_offset)[:, None], weights

    def _set_coefficients(self, raw: np.ndarray, theta: np.ndarray) -> None:
        self.coef_, self.intercept_, self.scaled_coef_ = raw[1:, 0], float(raw[0, 0]), theta[1:, 0]

    @available_if(LinearModel._supports_partial_fit)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run one epoch over these rows. The first call fixes the scaling, so give it a representative sample."""
        return self._partial_fit(X, y, None, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        linear_predictor = self._compute_linear_predictor(X)
        return self._loss.compute_predictions(linear_predictor)


class LinearClassifier(ClassifierMixin, LinearModel):
    """Logistic regression for two classes and softmax for more: mean log loss plus LinearRegressor's penalty.

    scikit-learn's C is 1 / (α·rows). With two classes, `predict` gives the second from `threshold` up.
    """

    class_weight: Any
    threshold: float

    def __init__(
        self,
        degree: int = 1,
        alpha: float = 0,
        l1_ratio: float = 0,
        solver: str = "auto",
        scaler: str | None = "standard",
        fit_intercept: bool = True,
        random_state: Any = None,
        *,
        class_weight: str | dict[Any, float] | None = None,
        threshold: float = 0.5,
        interaction_only: bool = False,
        learning_rate: str = "auto",
        eta0: float | None = None,
        power_t: float = 0.25,
        max_iter: int | None = None,
        tol: float | None = 1e-3,
        batch_size: int = 32,
        early_stopping: bool = False,
        validation_fraction: float = 0.2,
        n_iter_no_change: int = 5,
    ) -> None:
        # scikit-learn finds an estimator's parameters in this signature, so it has to spell them all out.
        vars(self).update({name: value for name, value in locals().items() if name != "self"})

    @property
    def _exact_solver(self) -> str:
        return "newton"

    def _learn_target(self, y: np.ndarray, classes: Any = None) -> None:
        if y.dtype.kind not in "ib":
            check_classification_targets(y)
        self.classes_ = np.unique(y if classes is None else classes)
        if len(self.classes_) < 2:
            raise ValueError("y has one class only. For partial_fit, give all the classes in the first call.")
        if not 0 < self.threshold < 1 or (self.threshold != 0.5 and len(self.classes_) > 2):
            raise ValueError("threshold must lie between 0 and 1, and is for two classes only.")
        self._loss = make_classification_loss(len(self.classes_))

    def _encode_target(self, y: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
        class_indices = np.searchsorted(self.classes_, y) % len(self.classes_)
        if (self.classes_[class_indices] != y).any():
            raise ValueError(f"y has classes that are not in {self.classes_.tolist()}.")
        if self.class_weight == "balanced":
            class_totals = np.bincount(class_indices, weights)[class_indices]
            weights = np.divide(
                1 if weights is None else weights, class_totals, out=np.zeros(len(y)), where=class_totals > 0
            )
        elif self.class_weight is not None:
            weights = compute_sample_weight(self.class_weight, y) * (1 if weights is None else weights)
        return self._loss.encode_target(class_indices), weights

    def _set_coefficients(self, raw: np.ndarray, theta: np.ndarray) -> None:
        self.coef_, self.intercept_, self.scaled_coef_ = raw[1:].T, raw[0], theta[1:].T

    @available_if(LinearModel._supports_partial_fit)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Run one epoch over these rows. The first call fixes the scaling and the classes."""
        return self._partial_fit(X, y, classes, sample_weight)

    def decision_function(self, X: Any) -> np.ndarray:
        logits = self._compute_linear_predictor(X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: Any) -> np.ndarray:
        linear_predictor = self._compute_linear_predictor(X)
        return self._loss.compute_predictions(linear_predictor)

    def predict(self, X: Any) -> np.ndarray:
        class_indices = choose_classes(self.predict_proba(X), self.threshold)
        return self.classes_[class_indices]
