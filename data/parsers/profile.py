"""Statistics of one column of the sample, from which its parser is inferred."""

from collections import Counter
from collections.abc import Container
from functools import cached_property

import numpy as np
import pyarrow as pa

from ..hashing import find_smallest, mix_bits
from ..rows import fold_label
from .number import cast_plain_numbers
from .number_grammar import Quantity, match_quantity
from .text import UNCALCULATED, clean_text, factorize_cells, hash_text_suffixes, is_absent, is_missing_marker, is_text

# The number of distinct cells that are examined in Python. A column of plain fractions needs fewer.
_EXAMINED_TEXTS, _EXAMINED_FRACTIONS = 300, 64


class ColumnProfile:
    """The distinct cells of a column. The common ones, and a weighted sample of the others, are in `text_counts`."""

    def __init__(self, name: str, cells: pa.Array) -> None:
        self.name, self.cells = name, cells
        self.distinct_texts, indices = factorize_cells(cells.drop_null())
        counts = np.bincount(indices, minlength=len(self.distinct_texts))
        is_common = counts > counts.sum() / 100
        rare = np.flatnonzero(~is_common)
        numbers = cast_plain_numbers(self.distinct_texts, ".")
        is_fractional = numbers is not None and np.count_nonzero(numbers != np.round(numbers)) > len(numbers) / 2
        quota = _EXAMINED_FRACTIONS if is_fractional else _EXAMINED_TEXTS
        sampled = rare[find_smallest(mix_bits(hash_text_suffixes(self.distinct_texts)[rare]), quota)]
        weights = np.where(is_common, 1.0, counts[rare].sum() / max(1, counts[sampled].sum())) * counts
        examined = np.r_[np.flatnonzero(is_common), sampled]
        self.text_counts: Counter[str] = Counter()
        self.filled_count = int(counts.sum())
        self.uncalculated_count = 0
        for text, i in zip(map(clean_text, self.distinct_texts.take(examined).to_pylist()), examined, strict=True):
            if is_missing_marker(text) or text == UNCALCULATED:
                self.filled_count -= int(counts[i])
                self.uncalculated_count += int(counts[i]) * (text == UNCALCULATED)
            else:
                self.text_counts[text] += round(float(weights[i]))
        is_complete = len(examined) == len(counts)
        self.distinct_count = len({fold_label(text) for text in self.text_counts}) if is_complete else len(counts)
        self.largest_count = int(counts.max(initial=0))

    @cached_property
    def value_counts(self) -> Counter[str]:
        """The cells that must parse if the column holds numbers, dates or booleans."""
        return Counter({text: count for text, count in self.text_counts.items() if not is_absent(text)})

    @cached_property
    def weighted_values(self) -> list[str]:
        """About a thousand cells, each repeated in proportion to its frequency."""
        scale = min(1.0, 1000 / max(1, self.value_counts.total()))
        return [text for text, count in self.value_counts.items() for _ in range(max(1, round(count * scale)))]

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        return {text: quantity for text in self.value_counts if (quantity := match_quantity(text))}

    @cached_property
    def decimal_votes(self) -> Counter[str]:
        """For each decimal mark, the number of distinct cells that are well formed only under it."""
        if not is_text(self.cells) or self.compute_share(self.quantities) < 0.5:
            return Counter()
        return Counter(marks for each in self.quantities.values() if len(marks := each.decimal_marks) == 1)

    def compute_share(self, texts: Container[str]) -> float:
        """Return the share of `value_counts` that is among `texts`."""
        matching_count = sum(count for text, count in self.value_counts.items() if text in texts)
        return matching_count / max(1, self.value_counts.total())
