"""Identifier columns whose values repeat, such as a parcel that was sold twice."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from .parsers.category import CategoryFormat
from .parsers.text import factorize_cells
from .rows import hash_values

# A value is a placeholder if it is in this share of the rows, and this many times as frequent as most other values.
_PLACEHOLDER_SHARE, _PLACEHOLDER_FREQUENCY_RATIO = 0.02, 10


@dataclass(frozen=True, eq=False)
class Identifier:
    name: str
    placeholders: tuple[int, ...] = ()  # the hashes of values, such as a default link, that identify nothing

    def hash_cells(self, cells: pa.Array) -> np.ndarray:
        """Return 0 for a missing value or a placeholder."""
        hashes = hash_values(CategoryFormat().parse(cells)[0])
        return np.where(np.isin(hashes, np.array(self.placeholders, np.uint64)), np.uint64(0), hashes)


def find_repeating_identifiers(sample: Mapping[str, pa.Array]) -> list[Identifier]:
    """Return the columns of `sample` in which a value repeats, the one with the most repeats first."""
    repeat_counts = {}
    for name in sorted(sample):
        texts, indices = factorize_cells(sample[name])
        counts = np.bincount(indices)
        usual_count = np.quantile(counts, 0.9, method="lower")
        # Only the few repeated values are parsed and hashed.
        hashes, counts = Identifier(name).hash_cells(texts.filter(counts > 1)), counts[counts > 1]
        is_placeholder = counts >= max(_PLACEHOLDER_SHARE * len(indices), _PLACEHOLDER_FREQUENCY_RATIO * usual_count)
        if repeat_count := int((counts[~is_placeholder & (hashes != 0)] - 1).sum()):
            repeat_counts[Identifier(name, tuple(hashes[is_placeholder].tolist()))] = repeat_count
    return sorted(repeat_counts, key=lambda identifier: -repeat_counts[identifier])
