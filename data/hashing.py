"""64-bit hashes of values, alike on every machine. The split and the samples are built on them."""

import hashlib
from collections.abc import Iterable

import numpy as np


def mix_bits(keys: np.ndarray, salt: int | np.uint64 = 0) -> np.ndarray:
    """The SplitMix64 finaliser: every input bit moves every output bit."""
    keys = keys + np.uint64((int(salt) + 1) * 0x9E3779B97F4A7C15 % 2**64)
    keys ^= keys >> np.uint64(30)
    keys *= np.uint64(0xBF58476D1CE4E5B9)
    keys ^= keys >> np.uint64(27)
    keys *= np.uint64(0x94D049BB133111EB)
    keys ^= keys >> np.uint64(31)
    return keys


def hash_words(words: Iterable[str]) -> np.ndarray:
    digests = b"".join(hashlib.blake2b(word.encode(errors="replace"), digest_size=8).digest() for word in words)
    return np.frombuffer(digests, "<u8")


def hash_numbers(values: np.ndarray) -> np.ndarray:
    """Single precision, so that a float32 copy, or 1.2亿 for 12000万, hashes alike."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32) + np.float32(0)  # −0 becomes 0
    if not np.isfinite(single).all():
        single = np.nan_to_num(single, nan=-np.inf)
    return single.view(np.uint32).astype(np.uint64)


def map_to_unit_interval(keys: np.ndarray) -> np.ndarray:
    return (keys >> np.uint64(11)) * 2.0**-53


def find_smallest(keys: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` smallest keys, in the order of the keys."""
    chosen = np.sort(np.argpartition(keys, count)[:count]) if len(keys) > count else np.arange(len(keys))
    return chosen[np.argsort(keys[chosen], kind="stable")]


def distinguish_repeats(keys: np.ndarray, tie_breakers: np.ndarray | None = None) -> np.ndarray:
    """Give each repeat of a key a hash of its own, so that a sample drawn by hash takes some of every key's rows.

    Repeats are numbered in the order of `tie_breakers`, or else in their own order.
    """
    sorted_keys = np.sort(keys)
    if not (sorted_keys[1:] == sorted_keys[:-1]).any():
        return keys
    order = np.argsort(keys, kind="stable") if tie_breakers is None else np.lexsort((tie_breakers, keys))
    occurrences = np.empty(len(keys), np.uint64)
    occurrences[order] = np.arange(len(keys)) - np.searchsorted(sorted_keys, sorted_keys)
    return np.where(occurrences == 0, keys, mix_bits(keys + occurrences))


def find_repeated(keys: np.ndarray) -> np.ndarray:
    """Return the sorted keys that occur more than once."""
    sorted_keys = np.sort(keys)
    return np.unique(sorted_keys[1:][sorted_keys[1:] == sorted_keys[:-1]])
