"""A batch of typed rows: numbers as floats with NaN for a missing value, and categories as codes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .hashing import hash_numbers, hash_words, mix_bits

type Index = np.ndarray | slice
type Values = np.ndarray | Labels


def fold_label(label: str) -> str:
    """Labels that differ only in case and whitespace are one level."""
    return "".join(label.split()).casefold()


@dataclass(frozen=True, eq=False)
class Labels:
    """Each row's index into `levels`, or -1 for a missing value."""

    codes: np.ndarray
    levels: list[str]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, index: Index) -> Labels:
        return Labels(self.codes[index], self.levels)

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes + 56 * len(self.levels) + sum(map(len, self.levels))

    @cached_property
    def folded(self) -> list[str]:
        return [fold_label(level) for level in self.levels]

    def count_levels(self) -> np.ndarray:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def map_levels(
        self, table: Sequence[object] | np.ndarray, missing: object, dtype: type | None = None
    ) -> np.ndarray:
        """Return, for each row, its level's entry in `table`."""
        return np.array([*table, missing], dtype=dtype)[self.codes]

    def to_text(self) -> np.ndarray:
        return self.map_levels(self.levels, None, object)

    def drop_unused_levels(self) -> Labels:
        is_used = self.count_levels() > 0
        levels = [level for level, used in zip(self.levels, is_used, strict=True) if used]
        return Labels(self.map_levels(np.cumsum(is_used) - 1, -1, np.int32), levels)

    @staticmethod
    def from_texts(texts: Sequence[str | None], indices: np.ndarray) -> Labels:
        """Build labels from each row's index into `texts`. None is missing, and several texts may be one level."""
        code_by_label: dict[str, int] = {}
        levels: list[str] = []
        codes = np.full(len(texts) + 1, -1, np.int32)
        for i, text in enumerate(texts):
            if text is not None:
                codes[i] = code_by_label.setdefault(fold_label(text), len(levels))
                if codes[i] == len(levels):
                    levels.append(text)
        return Labels(codes[indices], levels)


def get_missing_mask(values: Values) -> np.ndarray:
    return values.codes < 0 if isinstance(values, Labels) else np.isnan(values)


def hash_values(values: Values) -> np.ndarray:
    if isinstance(values, Labels):
        return np.append(hash_words(values.folded), np.uint64(0))[values.codes]
    return hash_numbers(values)


def hash_columns(columns: Mapping[str, Values], row_count: int) -> np.ndarray:
    """Return one hash per row, independent of the order of the columns."""
    hashes = np.zeros(row_count, np.uint64)
    for salt, values in zip(hash_words(map(fold_label, columns)), columns.values(), strict=True):
        hashes += mix_bits(hash_values(values), salt)
    return hashes


def _concatenate_values(pieces: Sequence[Values]) -> Values:
    labels = [piece for piece in pieces if isinstance(piece, Labels)]
    if not labels:
        return np.concatenate([np.asarray(piece) for piece in pieces])
    offsets = np.cumsum([0] + [len(piece.levels) for piece in labels])
    codes = [np.where(piece.codes < 0, -1, piece.codes + start) for piece, start in zip(labels, offsets, strict=False)]
    return Labels.from_texts([level for piece in labels for level in piece.levels], np.concatenate(codes))


@dataclass(frozen=True, eq=False)
class Rows:
    columns: dict[str, Values]
    target: np.ndarray  # the number, or the index of the class
    row_ids: np.ndarray  # each row's location in the source; see `RawBatch`
    group_keys: np.ndarray  # rows with the same key stay in one partition
    split_order: np.ndarray  # what the split cuts along: the seeded hash of the key, or time
    identifiers: dict[str, np.ndarray] = field(default_factory=dict)  # hashes of repeating identifiers; 0 is missing

    @staticmethod
    def from_columns(columns: dict[str, Values], target: np.ndarray) -> Rows:
        """Build rows that are not split: each is its own group."""
        indices = np.arange(len(target))
        return Rows(columns, target, row_ids=indices, group_keys=indices.astype(np.uint64), split_order=indices)

    def __len__(self) -> int:
        return len(self.target)

    def __getitem__(self, index: Index) -> Rows:
        if isinstance(index, np.ndarray) and index.dtype == bool:
            index = np.flatnonzero(index)
        return Rows(
            columns={name: values[index] for name, values in self.columns.items()},
            target=self.target[index],
            row_ids=self.row_ids[index],
            group_keys=self.group_keys[index],
            split_order=self.split_order[index],
            identifiers={name: hashes[index] for name, hashes in self.identifiers.items()},
        )

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in self.columns.values()) + 8 * (4 + len(self.identifiers)) * len(self)

    def select_columns(self, names: Iterable[str]) -> Rows:
        return replace(self, columns={name: self.columns[name] for name in names})

    def drop_unused_levels(self) -> Rows:
        columns = {
            name: values.drop_unused_levels() if isinstance(values, Labels) else values
            for name, values in self.columns.items()
        }
        return replace(self, columns=columns)

    def compute_fingerprints(self) -> np.ndarray:
        """Hash each row's values and target. Gate records store these hashes, so the function must not change."""
        return mix_bits(hash_columns(self.columns, len(self)) + hash_numbers(self.target))

    @staticmethod
    def concatenate(batches: Sequence[Rows]) -> Rows:
        if len(batches) == 1:
            return batches[0]
        first = batches[0]
        return Rows(
            columns={name: _concatenate_values([rows.columns[name] for rows in batches]) for name in first.columns},
            target=np.concatenate([rows.target for rows in batches]),
            row_ids=np.concatenate([rows.row_ids for rows in batches]),
            group_keys=np.concatenate([rows.group_keys for rows in batches]),
            split_order=np.concatenate([rows.split_order for rows in batches]),
            identifiers={
                name: np.concatenate([rows.identifiers[name] for rows in batches]) for name in first.identifiers
            },
        )
