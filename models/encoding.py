"""Encodes typed columns as arrays: it imputes missing numbers, clips outliers, and numbers the category levels."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data.rows import Labels, Rows, Values, fold_label

# A number is clipped this fraction of its training range beyond either end of that range.
CLIP_MARGIN = 0.25
MISSING_LEVEL = ""
# Leverage is computed as if there were at most this many training rows: unusual rows stay hard to predict.
_MAX_LEVERAGE_ROWS = 1000


@dataclass(frozen=True)
class NumberEncoding:
    name: str
    median: float  # imputed for missing values
    minimum: float
    maximum: float
    has_missing: bool

    @staticmethod
    def from_values(name: str, values: np.ndarray) -> NumberEncoding:
        present = np.sort(values[~np.isnan(values)])
        ranks = [0, (len(present) - 1) // 2, len(present) // 2, -1]
        minimum, lower_middle, upper_middle, maximum = present[ranks].tolist() if len(present) else [0.0] * 4
        return NumberEncoding(name, (lower_middle + upper_middle) / 2, minimum, maximum, len(present) < len(values))

    @property
    def clip_bounds(self) -> tuple[float, float]:
        margin = CLIP_MARGIN * (self.maximum - self.minimum)
        floor = self.minimum / 2 if self.minimum >= 0 else -np.inf  # a non-negative column stays non-negative
        return max(self.minimum - margin, floor), self.maximum + margin


@dataclass(frozen=True)
class CategoryEncoding:
    """Levels are in descending order of frequency. The code `len(levels)` stands for any unseen level."""

    name: str
    levels: list[str]
    counts: list[int]

    @staticmethod
    def from_labels(name: str, labels: Labels) -> CategoryEncoding:
        counts = zip([*labels.levels, MISSING_LEVEL], [*labels.count_levels(), (labels.codes < 0).sum()], strict=True)
        ranked = sorted((-int(count), fold_label(level), level) for level, count in counts if count)
        return CategoryEncoding(name, [level for *_, level in ranked], [-count for count, *_ in ranked])

    @cached_property
    def _code_by_label(self) -> dict[str, int]:
        return {fold_label(level): code for code, level in enumerate(self.levels)}

    def encode_labels(self, labels: Labels) -> np.ndarray:
        codes, unseen_code = self._code_by_label, len(self.levels)
        # pandas reads the labels "NA" and "None" as missing values before a caller can pass them in.
        missing_code = next((codes[label] for label in (MISSING_LEVEL, "na", "none") if label in codes), unseen_code)
        return labels.map_levels([codes.get(level, unseen_code) for level in labels.folded], missing_code, np.int32)


class EncodedBatch(NamedTuple):
    numbers: np.ndarray  # one column per `Encoder.numbers`
    codes: np.ndarray  # one column per `Encoder.coded_columns`

    def take_first_rows(self, count: int) -> EncodedBatch:
        return EncodedBatch(self.numbers[:count], self.codes[:count])


@dataclass(frozen=True)
class Encoder:
    numbers: list[NumberEncoding]
    categories: list[CategoryEncoding]
    training_row_count: int

    @staticmethod
    def from_columns(columns: Mapping[str, Values]) -> Encoder:
        numbers, categories = [], []
        for name in sorted(columns):  # so that the order of a file's columns has no effect
            if isinstance(values := columns[name], Labels):
                categories.append(CategoryEncoding.from_labels(name, values))
            else:
                numbers.append(NumberEncoding.from_values(name, values))
        return Encoder(numbers, categories, max(map(len, columns.values())))

    @cached_property
    def fields(self) -> list[str]:
        return [field.name for field in (*self.numbers, *self.categories)]

    @cached_property
    def coded_columns(self) -> list[CategoryEncoding]:
        """The categories, followed by a missing-value indicator for each number that has missing values."""
        with_missing = [number for number in self.numbers if number.has_missing]
        return self.categories + [CategoryEncoding(each.name, ["given", "not given"], []) for each in with_missing]

    @cached_property
    def number_indices(self) -> dict[str, int]:
        return {number.name: j for j, number in enumerate(self.numbers)}

    @cached_property
    def code_indices(self) -> dict[str, int]:
        return {column.name: j for j, column in enumerate(self.coded_columns)}

    @cached_property
    def _medians_and_bounds(self) -> np.ndarray:
        return np.array([(number.median, *number.clip_bounds) for number in self.numbers]).reshape(-1, 3).T.copy()

    def count_frequent_levels(self, max_levels: int) -> np.ndarray:
        """For each coded column, count its levels among the `max_levels` most frequent. Indicators keep both."""
        counts = np.array([count for category in self.categories for count in category.counts])
        columns = np.repeat(np.arange(len(self.categories)), [len(category.counts) for category in self.categories])
        frequent = columns[np.argsort(-counts, kind="stable")[:max_levels]]
        level_counts = np.bincount(frequent, minlength=len(self.coded_columns))
        level_counts[len(self.categories) :] = 2
        return level_counts.astype(np.int32)

    def estimate_leverages(self, encoded: EncodedBatch) -> np.ndarray:
        """Approximate each row's leverage in a linear fit: its squared standardised distance, over the row count."""
        medians, low, high = self._medians_and_bounds
        standardized = (encoded.numbers - medians) * (6 / np.where(high > low, high - low, 1))  # the range is about 6σ
        return np.einsum("ij,ij->i", standardized, standardized) / min(self.training_row_count, _MAX_LEVERAGE_ROWS)

    def stack_numbers(self, columns: Mapping[str, Values], row_count: int) -> np.ndarray:
        """Return the numbers before imputation and clipping."""
        stacked = np.array([columns[number.name] for number in self.numbers], float)
        return np.ascontiguousarray(stacked.reshape(len(self.numbers), row_count).T)

    def encode_columns(self, columns: Mapping[str, Values], row_count: int) -> EncodedBatch:
        numbers = self.stack_numbers(columns, row_count)
        medians, low, high = self._medians_and_bounds
        is_missing = np.isnan(numbers)
        np.copyto(numbers, medians, where=is_missing)
        np.clip(numbers, low, high, out=numbers)
        codes = np.empty((row_count, len(self.coded_columns)), np.int32)
        for j, category in enumerate(self.categories):
            labels = columns[category.name]
            assert isinstance(labels, Labels)
            codes[:, j] = category.encode_labels(labels)
        codes[:, len(self.categories) :] = is_missing[:, [number.has_missing for number in self.numbers]]
        return EncodedBatch(numbers, codes)

    def encode_rows(self, rows: Rows) -> EncodedBatch:
        return self.encode_columns(rows.columns, len(rows))
