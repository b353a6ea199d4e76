"""The assessors' statistics of the ratio of estimate to price (IAAO, Standard on Ratio Studies, 2013)."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class RatioStudy:
    median: float
    cod: float  # coefficient of dispersion
    prd: float  # price-related differential
    prb: float  # price-related bias


def compute_ratio_study(estimates: np.ndarray, prices: np.ndarray) -> RatioStudy:
    ratios = estimates / prices
    median = float(np.median(ratios))
    log_values = np.log2((estimates / median + prices) / 2)
    log_values -= log_values.mean()
    return RatioStudy(
        median=median,
        cod=float(100 * np.abs(ratios - median).mean() / median),
        prd=float(ratios.mean() / (estimates.sum() / prices.sum())),
        prb=float(log_values @ ((ratios - median) / median) / (log_values @ log_values or 1.0)),
    )
