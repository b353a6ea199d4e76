"""Formats numbers and score names for the terminal, the report and Prefect."""

import math

SCORE_LABELS = {
    "rmse": "RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "r2": "R²",
    "rmsle": "RMSE of logs",
    "accuracy": "accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "log_loss": "log loss",
}


def format_number(value: float | None) -> str:
    """Use four significant digits, or from 1,000 a whole number with thousands separators."""
    if value is None or not math.isfinite(value):
        return "–"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
