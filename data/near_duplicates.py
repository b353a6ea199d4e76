"""Finds pairs of rows that describe one item, such as a home that was listed again with another date.

Candidates come from locality-sensitive hashing: rows that agree on a random subset of the columns. They are grouped by
their pattern, the set of columns in which they differ. A pattern marks near-duplicates if it is much more frequent than
independent columns would make it, and its pairs' targets agree much better than those of mere neighbours. That tells a
relisted home, whose copies share their error, from the flat next door, which a new table would have too.
"""

import math
from dataclasses import dataclass

import numpy as np

from .hashing import hash_numbers, mix_bits

_HASH_TRIALS, _MAX_COMPARED_COLUMNS, _FREQUENCY_ROWS = 10, 60, 10_000
# The most columns in which a pair may differ, if its targets are equal and if they are only close.
_MAX_DIFFERENCES_OF_COPIES, _MAX_DIFFERENCES_OF_RELISTINGS = 6, 3
# Evidence must be this many times as frequent as by chance.
_EXCESS_RATIO = 5
# Equal targets are compared with those in one quantile bin, which holds about this many distinct values.
_VALUES_PER_BIN, _MAX_BINS = 10, 500
# Two targets are close if they differ less than some quantile of random pairs' differences. The more rows a pattern
# covers, the less likely it is to be mere neighbours, so the quantile is by the pattern's least share of the rows.
_CLOSE_QUANTILE_BY_SHARE = {0.02: 0.07, 0.4: 0.25}
_MIN_RELISTED_PAIRS = 10


@dataclass(frozen=True)
class NearDuplicates:
    copies: np.ndarray  # pairs of row indices with equal targets
    relistings: np.ndarray  # pairs of row indices whose pattern has close targets
    stable_columns: list[str]  # those in which nearly every pair agrees


@dataclass(frozen=True)
class _Candidates:
    pairs: np.ndarray
    pattern_indices: np.ndarray  # for each pair
    differences: np.ndarray  # for each pattern and column, whether the pairs differ in it
    chance_counts: np.ndarray  # for each pattern, its expected number of pairs if the columns were independent

    def count_by_pattern(self, mask: np.ndarray | slice = slice(None)) -> np.ndarray:
        return np.bincount(self.pattern_indices[mask], minlength=len(self.differences))


class _PairSearch:
    def __init__(self, hashes: dict[str, np.ndarray], group_keys: np.ndarray) -> None:
        collisions = {name: _estimate_collision_probability(values) for name, values in hashes.items()}
        self.names = sorted(collisions, key=lambda name: (collisions[name], name))[:_MAX_COMPARED_COLUMNS]
        self._columns, self._group_keys = [hashes[name] for name in self.names], group_keys
        self._collisions = np.array([collisions[name] for name in self.names])

    def find_candidates(self, blocks: np.ndarray, max_differences: int) -> _Candidates:
        """Return similar rows that have the same value in `blocks` and are not yet in one group."""
        first, second = self._find_hash_neighbours(blocks)
        patterns = np.zeros(len(first), np.uint64)  # bit j is set if the pair differs in column j
        for j, values in enumerate(self._columns):
            patterns |= (values[first] != values[second]).astype(np.uint64) << np.uint64(j)
        is_similar = np.bitwise_count(patterns) <= np.clip(len(self._columns) // 2, 1, max_differences)
        is_similar &= self._group_keys[first] != self._group_keys[second]
        patterns, pattern_indices = np.unique(patterns[is_similar], return_inverse=True)
        differences = (patterns[:, None] >> np.arange(len(self._columns), dtype=np.uint64) & np.uint64(1)).astype(bool)
        chance_counts = math.comb(len(blocks), 2) * np.where(differences, 1.0, self._collisions).prod(axis=1)
        return _Candidates(np.column_stack([first, second])[is_similar], pattern_indices, differences, chance_counts)

    def _find_hash_neighbours(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows that are adjacent after sorting by the hash of a subset of the columns, for several subsets.

        A subset grows until few rows agree on it by chance.
        """
        row_count, column_count, rng, pair_codes = len(blocks), len(self._columns), np.random.default_rng(0), []
        block_keys, block_collision = mix_bits(blocks.astype(np.uint64)), _estimate_collision_probability(blocks)
        index_bits = np.uint64(row_count.bit_length())
        for trial in range(_HASH_TRIALS):
            keys, collision = block_keys, block_collision
            # Each of the most specific columns is left out of some trial, since it may be the one that changes.
            for j in rng.permutation(np.delete(np.arange(column_count), trial % column_count)):
                keys, collision = mix_bits(keys + self._columns[j]), collision * self._collisions[j]
                if collision * row_count < 0.1:
                    break
            # The low bits hold a shuffled row index, so that one sort of integers also orders ties at random.
            shuffled = rng.permutation(row_count)
            packed = np.sort(keys[shuffled] << index_bits | np.arange(row_count, dtype=np.uint64))
            rows = shuffled[packed & ((np.uint64(1) << index_bits) - np.uint64(1))]
            adjacent = np.flatnonzero(packed[1:] >> index_bits == packed[:-1] >> index_bits)
            first, second = rows[adjacent], rows[adjacent + 1]
            pair_codes.append(np.minimum(first, second) * row_count + np.maximum(first, second))
        codes = np.sort(np.concatenate(pair_codes))
        return np.divmod(codes[np.diff(codes, prepend=-1) > 0], row_count)


def find_near_duplicates(
    hashes: dict[str, np.ndarray], target: np.ndarray, group_keys: np.ndarray, sampled_share: float
) -> NearDuplicates:
    """`hashes` holds each row's hash in each column. The rows are `sampled_share` of the table, in a random order."""
    search, ranks = _PairSearch(hashes, group_keys), np.searchsorted(np.sort(target), target)
    found = [_find_copies(search, target, ranks), _find_relistings(search, ranks, sampled_share)]
    copies, relistings = (candidates.pairs[is_accepted] for candidates, is_accepted in found)
    difference_counts = sum(each.count_by_pattern(is_accepted) @ each.differences for each, is_accepted in found)
    is_stable = difference_counts <= 0.05 * (len(copies) + len(relistings)) + np.zeros(len(search.names))
    return NearDuplicates(
        copies, relistings, [name for name, stable in zip(search.names, is_stable, strict=True) if stable]
    )


def _find_copies(search: _PairSearch, target: np.ndarray, ranks: np.ndarray) -> tuple[_Candidates, np.ndarray]:
    """Neighbours have equal targets about as often as nearly equal ones. Copies have them far more often."""
    target_collision = _estimate_collision_probability(hash_numbers(target))
    bins = ranks * int(np.clip(1 / (_VALUES_PER_BIN * target_collision), 1, _MAX_BINS)) // len(ranks)
    chance_equal_share = min(target_collision / _estimate_collision_probability(bins), 0.999)
    candidates = search.find_candidates(bins, _MAX_DIFFERENCES_OF_COPIES)
    is_equal = np.equal(*target[candidates.pairs.T])
    unequal_counts = candidates.count_by_pattern(~is_equal)
    # A value that fills much of its bin, such as a count of 1, has no near misses to be compared with.
    is_equal &= (np.bincount(ranks)[ranks] <= np.bincount(bins)[bins] / 3)[candidates.pairs[:, 0]]
    equal_counts = candidates.count_by_pattern(is_equal)
    min_odds = 2 * _EXCESS_RATIO * chance_equal_share / (1 - chance_equal_share)
    # A pattern with few pairs is judged together with the others that differ in as many columns.
    sizes = candidates.differences.sum(axis=1)
    pooled_equal, pooled_unequal = (np.bincount(sizes, counts)[sizes] for counts in (equal_counts, unequal_counts))
    marks_copies = (equal_counts >= min_odds * (unequal_counts + 10)) | (
        pooled_equal >= min_odds * (pooled_unequal + 10)
    )
    chance_counts = candidates.chance_counts * target_collision
    marks_copies &= equal_counts > _EXCESS_RATIO * chance_counts + 4 * (chance_counts > 0.01)
    return candidates, is_equal & marks_copies[candidates.pattern_indices]


def _find_relistings(search: _PairSearch, ranks: np.ndarray, sampled_share: float) -> tuple[_Candidates, np.ndarray]:
    """A relisting may change the price, so it shows only as a common pattern in which most targets are close."""
    candidates = search.find_candidates(np.zeros(len(ranks), int), _MAX_DIFFERENCES_OF_RELISTINGS)
    random_differences = np.abs(ranks - np.random.default_rng(0).permutation(ranks))
    differences, counts = np.abs(np.subtract(*ranks[candidates.pairs.T])), candidates.count_by_pattern()
    marks_relistings = np.zeros(len(counts), bool)
    for min_share, quantile in _CLOSE_QUANTILE_BY_SHARE.items():
        max_difference = np.quantile(random_differences, quantile)
        chance = float(np.mean(random_differences <= max_difference))  # for classes, close means equal
        # At least halfway from chance to certainty, and four standard deviations above chance.
        min_close_counts = counts * chance + np.maximum(
            counts * (1 - chance) / 2, 4 * np.sqrt(counts * chance * (1 - chance))
        )
        is_common = counts >= max(_MIN_RELISTED_PAIRS, min_share * len(ranks) * sampled_share)
        marks_relistings |= is_common & (candidates.count_by_pattern(differences <= max_difference) >= min_close_counts)
    marks_relistings &= counts > _EXCESS_RATIO * candidates.chance_counts
    return candidates, marks_relistings[candidates.pattern_indices]


def _estimate_collision_probability(hashes: np.ndarray) -> float:
    """Return the probability that two random rows agree."""
    counts = np.unique(hashes[:_FREQUENCY_ROWS], return_counts=True)[1]
    return float((counts @ (counts - 1) + 1) / (counts.sum() * (counts.sum() - 1) + 1))
