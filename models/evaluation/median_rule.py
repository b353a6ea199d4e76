"""The simple baseline that a person would use, such as the median price per square metre in each district."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ...data.rows import Rows
from ..encoding import EncodedBatch
from ..prediction.model import Model
from ..task import LearningTask

_MAX_TRAINING_ROWS, _MAX_DIVISORS, _MAX_CATEGORIES, _MIN_LEVEL_ROWS = 20_000, 4, 3, 3


class MedianRule(NamedTuple):
    description: str
    test_mae: float


def find_best_median_rule(model: Model, train: Rows, test: Rows, task: LearningTask) -> MedianRule:
    """Try the median target, optionally per unit of a positive number and within a category. `train` decides."""
    encoder, train = model.fit.encoder, train[:_MAX_TRAINING_ROWS]
    positive_numbers = {number.name for number in encoder.numbers if number.minimum > 0 and task.has_positive_target}
    divisors = [name for name in model.fields_by_importance if name in positive_numbers][:_MAX_DIVISORS]
    categories = [name for name in model.fields_by_importance if name not in encoder.number_indices][:_MAX_CATEGORIES]
    encoded_train, encoded_test = encoder.encode_rows(train), encoder.encode_rows(test)

    def get_inputs(encoded: EncodedBatch, divisor: str | None, category: str | None) -> tuple[np.ndarray, np.ndarray]:
        units = encoded.numbers[:, encoder.number_indices[divisor]] if divisor else np.ones(1)
        return units, encoded.codes[:, encoder.code_indices[category]] if category else np.zeros(
            len(encoded.codes), int
        )

    rules = []
    for divisor, category in product([None, *divisors], [None, *categories]):
        train_units, train_codes = get_inputs(encoded_train, divisor, category)
        test_units, test_codes = get_inputs(encoded_test, divisor, category)
        medians = _compute_level_medians(train.target / train_units, train_codes, level_count=test_codes.max() + 1)
        train_mae = np.abs(medians[train_codes] * train_units - train.target).mean()
        test_mae = np.abs(medians[test_codes] * test_units - test.target).mean()
        description = f"the median {model.target.name}" + (f" per {divisor}" if divisor else "")
        rules.append(
            (train_mae, MedianRule(description + (f" in each {category}" if category else ""), float(test_mae)))
        )
    return min(rules)[1]


def _compute_level_medians(values: np.ndarray, codes: np.ndarray, level_count: int) -> np.ndarray:
    """A level with too few rows gets the overall median."""
    counts = np.bincount(codes, minlength=level_count)
    middle_indices = np.minimum(np.cumsum(counts) - counts + counts // 2, len(values) - 1)
    return np.where(counts >= _MIN_LEVEL_ROWS, values[np.lexsort((values, codes))][middle_indices], np.median(values))
