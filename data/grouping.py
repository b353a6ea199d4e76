"""Joins the rows that describe one item into one group, so that the split keeps them in one partition."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
lazy from scipy.sparse import coo_array, csgraph

from ..settings.errors import format_count, format_list
from ..settings.limits import SAMPLE_ROWS
from .hashing import find_repeated, hash_numbers, map_to_unit_interval, mix_bits
from .ingestion import ParsingPlan
from .near_duplicates import NearDuplicates, find_near_duplicates
from .parsing import compute_split_order
from .rows import Rows, hash_columns, hash_values
from .streams.stream import Stream

_MIN_SAMPLED_PAIRS = 5
# More rows than this with similar but different targets are a panel, such as one store by month.
_MAX_RELISTINGS = 8
# A larger group would distort the shares of the split.
_MAX_GROUP_SHARE = 0.05


def group_related_rows(stream: Stream[Rows], row_count: int, plan: ParsingPlan) -> tuple[Stream[Rows], list[str]]:
    """Return the rows with new group keys, and notes for the user. Other rows keep their keys and partitions."""
    share = min(1.0, SAMPLE_ROWS / row_count)
    sample = Rows.concatenate(list(stream.iterate_results(partial(_sample_groups, share))))
    sample = sample[np.lexsort((sample.target, mix_bits(sample.group_keys)))[: 2 * SAMPLE_ROWS]]
    hashes = _hash_source_columns(sample, plan)
    duplicates = find_near_duplicates(hashes, sample.target, sample.group_keys, share) if len(hashes) > 1 else None
    if duplicates and not _can_bias_test_error(duplicates, row_count, share):
        duplicates = None
    if share == 1:
        return _group_by_links(stream, sample, duplicates, plan)
    if duplicates and not plan.group_column:
        return _group_by_stable_columns(stream, sample, share, duplicates, plan)
    return stream, []


def _can_bias_test_error(duplicates: NearDuplicates, row_count: int, sampled_share: float) -> bool:
    """Among n rows, m pairs lower the test RMSE by at most 0.8 m / n of itself, and its standard error is 1.6 / √n.

    So fewer than √n pairs, which may also be coincidences, move it by less than half a standard error.
    """
    sampled_pairs = max(len(duplicates.copies), len(duplicates.relistings))
    return sampled_pairs >= max(_MIN_SAMPLED_PAIRS, np.sqrt(row_count) * sampled_share**2)


def _sample_groups(share: float, rows: Rows) -> Rows:
    if share == 1:
        return rows
    # The bound matters where few keys cover all rows.
    chosen = np.flatnonzero(map_to_unit_interval(mix_bits(rows.group_keys)) < share)[
        : round(4 * share * len(rows)) + 100
    ]
    return rows[chosen].drop_unused_levels()


def _hash_source_columns(rows: Rows, plan: ParsingPlan) -> dict[str, np.ndarray]:
    hashes: dict[str, np.ndarray] = {}
    for field, column in plan.column_by_field.items():
        if column not in plan.suspected_roles:
            values = hash_values(rows.columns[field])
            hashes[column] = mix_bits(hashes[column]) + values if column in hashes else values
    return hashes


def _group_by_links(
    stream: Stream[Rows], rows: Rows, duplicates: NearDuplicates | None, plan: ParsingPlan
) -> tuple[Stream[Rows], list[str]]:
    """Merge groups along shared identifiers and near-duplicate pairs. `rows` holds the whole table."""
    old_keys, group_of_row = np.unique(rows.group_keys, return_inverse=True)
    roots, notes = np.arange(len(old_keys)), []
    max_size = max(_MAX_RELISTINGS, _MAX_GROUP_SHARE * len(old_keys))
    for name, hashes in rows.identifiers.items():
        order = np.argsort(hashes)
        adjacent = np.flatnonzero((hashes[order][1:] == hashes[order][:-1]) & (hashes[order][1:] != 0))
        merged = _merge_groups(roots, group_of_row[np.column_stack([order[adjacent], order[adjacent + 1]])], max_size)
        if (merged != roots).any():
            roots, notes = merged, [*notes, f"Rows with the same '{name}' stay in one part."]
    if duplicates:
        merged = _merge_groups(roots, group_of_row[duplicates.copies], max_size)
        merged = _merge_groups(merged, group_of_row[duplicates.relistings], _MAX_RELISTINGS)
        if linked_count := int(np.isin(merged, merged[merged != roots])[group_of_row].sum()):
            roots, notes = merged, [*notes, _describe_duplicates(format_count(linked_count, "row"), duplicates, plan)]
    if not notes:
        return stream, []
    return stream.map(partial(_replace_keys, old_keys, old_keys[roots], plan.seed)), notes


def _merge_groups(roots: np.ndarray, pairs: np.ndarray, max_size: float) -> np.ndarray:
    """Return each group's root after joining `pairs`. A component of over `max_size` groups is left as it was."""
    pairs = roots[pairs]
    if not (pairs[:, 0] != pairs[:, 1]).any():
        return roots
    graph = coo_array((np.ones(len(pairs)), (pairs[:, 0], pairs[:, 1])), shape=(len(roots), len(roots)))
    components = csgraph.connected_components(graph, directed=False)[1][roots]
    _, first_groups, indices, sizes = np.unique(components, return_index=True, return_inverse=True, return_counts=True)
    return np.where(sizes[indices] <= max_size, first_groups[indices], roots)


def _group_by_stable_columns(
    stream: Stream[Rows], sample: Rows, share: float, duplicates: NearDuplicates, plan: ParsingPlan
) -> tuple[Stream[Rows], list[str]]:
    """Key a long table by the columns in which its near-duplicates agree, which needs no comparison of batches."""
    fields = [field for field, column in plan.column_by_field.items() if column in duplicates.stable_columns]
    has_equal_targets = np.equal(*sample.target[np.vstack([duplicates.copies, duplicates.relistings]).T]).mean() >= 0.95
    rekey = partial(_rekey_rows, fields, bool(has_equal_targets), plan.seed)
    distinct = sample[np.unique(sample.group_keys, return_index=True)[1]]
    keys = rekey(distinct).group_keys
    mean_group_size = 1 + np.isin(keys, find_repeated(keys)).mean() / share
    if mean_group_size > _MAX_RELISTINGS:
        return stream, []
    return stream.map(rekey).cache_batches("Grouping"), [_describe_duplicates("Some rows", duplicates, plan)]


def _rekey_rows(fields: Sequence[str], includes_target: bool, seed: int, rows: Rows) -> Rows:
    keys = hash_columns({name: rows.columns[name] for name in fields}, len(rows))
    keys += mix_bits(hash_numbers(rows.target)) if includes_target else np.uint64(0)
    return replace(rows, group_keys=keys, split_order=compute_split_order(keys, seed))


def _replace_keys(old_keys: np.ndarray, new_keys: np.ndarray, seed: int, rows: Rows) -> Rows:
    keys = new_keys[np.searchsorted(old_keys, rows.group_keys)]
    return replace(rows, group_keys=keys, split_order=compute_split_order(keys, seed))


def _describe_duplicates(subject: str, duplicates: NearDuplicates, plan: ParsingPlan) -> str:
    columns = sorted(set(plan.column_by_field.values()) - set(duplicates.stable_columns) - plan.suspected_roles.keys())
    differences = f", mostly but for {format_list(f'{name!r}' for name in columns)}" if 0 < len(columns) <= 10 else ""
    return f"{subject} repeat another row{differences}, and stay in one part with it. --no-link-rows turns this off."
