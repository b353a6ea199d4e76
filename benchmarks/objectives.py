"""The objective that every contender is held to."""

import numpy as np

PENALTIES = {"none": (0, 0), "ridge": (0.01, 0), "lasso": (0.01, 1), "elastic net": (0.01, 0.5)}


def compute_objective(z, y, w, intercept, alpha, l1_ratio):
    """Whole-number targets are classes."""
    outputs = z @ np.atleast_2d(w).T + intercept
    if y.dtype.kind == "i":
        outputs = np.hstack([0 * outputs, outputs]) if outputs.shape[1] == 1 else outputs
        loss = np.mean(np.logaddexp.reduce(outputs, axis=1) - outputs[np.arange(len(y)), y])
    else:
        loss = np.mean((outputs[:, 0] - y) ** 2) / 2
    return loss + alpha * (l1_ratio * np.abs(w).sum() + (1 - l1_ratio) / 2 * np.square(w).sum())


def compute_estimator_objective(model, x, y, z):
    """Of a fitflow estimator that was fitted on x, whose scaled terms are z."""
    outputs = getattr(model, "decision_function", model.predict)(x[:1]).ravel()
    intercept = outputs - np.atleast_2d(model.scaled_coef_) @ z[0]
    return compute_objective(z, y, model.scaled_coef_, intercept, model.alpha, model.l1_ratio)


def make_class_labels(y, classes):
    return np.digitize(y, np.quantile(y, np.arange(1, classes) / classes))
