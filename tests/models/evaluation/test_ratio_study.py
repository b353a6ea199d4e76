import numpy as np
import pytest

from fitflow.models.evaluation.ratio_study import compute_ratio_study


def test_ratio_study_matches_hand_calculation():
    prices = np.array([100.0, 200, 400])
    study = compute_ratio_study(prices * [1.2, 1.0, 0.9], prices)
    assert (study.median, study.cod, study.prd) == pytest.approx((1, 10, (3.1 / 3) / (680 / 700)))
    assert study.prb == pytest.approx(np.polyfit(np.log2([110, 200, 380]), [0.2, 0, -0.1], 1)[0])
