"""The second-hand house study on the bundled sales. docs/case-study.md walks through it."""

from typing import Any

import pandas as pd

from ..data.example_data import KING_COUNTY
from ..reports.summary import TrainingSummary
from .prediction import predict
from .training import train

MODEL_NAME = "king-county"
# Fictional homes, typical of their postcodes.
_HOMES = {
    "home": ["A bungalow in Ballard", "A family house in Kent", "A lakeside house on Mercer Island"],
    "date": ["2015-05-01"] * 3,
    "bedrooms": [2, 4, 4],
    "bathrooms": [1, 2.5, 3.25],
    "sqft_living": [1050, 2300, 3600],
    "sqft_lot": [4500, 7800, 15000],
    "floors": [1, 2, 2],
    "waterfront": [False, False, True],
    "view": [0, 0, 4],
    "condition": [4, 3, 4],
    "grade": [7, 8, 10],
    "sqft_above": [850, 2300, 2800],
    "sqft_basement": [200, 0, 800],
    "yr_built": [1926, 1998, 1975],
    "yr_renovated": [0, 0, 2005],
    "zipcode": [98117, 98031, 98040],
    "lat": [47.685, 47.405, 47.565],
    "long": [-122.382, -122.19, -122.21],
    "sqft_living15": [1400, 2200, 3400],
    "sqft_lot15": [4800, 7600, 15500],
}


def run_demo() -> tuple[TrainingSummary, Any]:
    """Train with default settings, and predict a few homes with explanations."""
    summary = train(KING_COUNTY, "price", name=MODEL_NAME, comparables=True)
    return summary, predict(pd.DataFrame(_HOMES), summary.model_uri, explain=True)


def run_study_steps() -> dict[str, TrainingSummary]:
    all_but_area = [name for name in _HOMES if name not in ("home", "sqft_living")]
    steps: dict[str, dict[str, Any]] = {
        "Area alone": {"drop": all_but_area, "degree": 1, "penalty": "none"},
        "All columns": {"degree": 1, "penalty": "none"},
        "Every cubic term": {"degree": 3, "penalty": "none"},
        "Regularised": {"degree": 3, "penalty": ["ridge", "lasso", "elastic-net"]},
        "The solvers race": {"degree": 2, "penalty": "ridge", "solver": "all"},
        "Smooth terms": {"terms": "smooth"},
        "The newest sales": {"split_by_time": "date"},
    }
    return {step: train(KING_COUNTY, "price", name=f"{MODEL_NAME}-study", **options) for step, options in steps.items()}
