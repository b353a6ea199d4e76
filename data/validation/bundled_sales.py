"""Sales of several buildings or parcels, whose total price a register repeats on each of their rows.

The price of no single row is known, so these rows are set aside, as assessors do with multi-parcel sales. The same
structure also arises when one home is listed twice, so the training rows must show that the prices are totals.
"""

from functools import partial

import numpy as np

from ...settings.errors import InputError
from ..hashing import find_repeated, hash_numbers, mix_bits
from ..ingestion import ParsingPlan
from ..rows import Labels, Rows, hash_columns
from ..streams.stream import Stream
from .exclusion import RowExclusion
from .linear_probe import PROBE_ROWS, build_probe_matrix, compute_probe_residuals

_MIN_SALES, _MIN_SINGLE_ROWS = 3, 10
# In logs: by how much a bundle's price must exceed that of its average row, and that of its best row.
_MIN_MEAN_EXCESS, _MIN_SMALLEST_EXCESS = 0.25, 0.1
# Without an identifier, a date and a price mark one sale if they coincide this many times as often as by chance.
_MIN_COINCIDENCE_RATIO = 3


def find_bundled_sales(stream: Stream[Rows], train: Rows, fields: list[str], plan: ParsingPlan) -> RowExclusion | None:
    if plan.target.classes or train.target.min() <= 0:
        return None
    dates = [name for name, parser in plan.parsers.items() if parser.kind == "date" and _marks_sales(train, name)]
    for column in [*train.identifiers, *dates]:
        compute_keys = partial(_compute_sale_keys, column)
        repeated = find_repeated(np.concatenate(list(stream.iterate_results(compute_keys))))
        repeated = repeated[repeated != 0]
        if np.isin(compute_keys(train), repeated).sum() < 2 * _MIN_SALES:
            continue
        variants = np.concatenate(list(stream.iterate_results(partial(_list_variants, column, repeated, fields))))
        bundles = find_repeated(np.unique(variants, axis=0)[:, 0])  # exact duplicates are no bundle
        if _are_prices_totals(train, compute_keys(train), bundles, fields, column):
            description = f"that share '{column}' and one total '{plan.target.name}' with other rows"
            return RowExclusion(partial(_is_in_bundle, column, bundles), description, override="--keep-bundled-sales")
    return None


def _compute_sale_keys(column: str, rows: Rows) -> np.ndarray:
    """Hash the identifier or date together with the price. The key is 0 where the former is missing."""
    if column in rows.identifiers:
        hashes, is_missing = rows.identifiers[column], rows.identifiers[column] == 0
    else:
        days = np.asarray(rows.columns[column])
        hashes, is_missing = days.view(np.uint64), np.isnan(days)
    return np.where(is_missing, np.uint64(0), mix_bits(mix_bits(hashes) + hash_numbers(rows.target)))


def _marks_sales(train: Rows, column: str) -> bool:
    def count_equal_pairs(rows: Rows) -> int:
        keys = _compute_sale_keys(column, rows)
        return len(find_repeated(keys[keys != 0]))

    dates = train.select_columns([column])
    shuffled = Rows.from_columns(dates.columns, np.random.default_rng(0).permutation(train.target))
    return count_equal_pairs(dates) >= _MIN_COINCIDENCE_RATIO * (count_equal_pairs(shuffled) + 1)


def _list_variants(column: str, repeated: np.ndarray, fields: list[str], rows: Rows) -> np.ndarray:
    """Return the sale key and the hash of the fields, for each row whose sale key is in `repeated`."""
    rows = rows[_is_in_bundle(column, repeated, rows)]
    return np.column_stack(
        [_compute_sale_keys(column, rows), hash_columns(rows.select_columns(fields).columns, len(rows))]
    )


def _is_in_bundle(column: str, bundles: np.ndarray, rows: Rows) -> np.ndarray:
    return np.isin(_compute_sale_keys(column, rows), bundles)


def _are_prices_totals(train: Rows, keys: np.ndarray, bundles: np.ndarray, fields: list[str], column: str) -> bool:
    is_bundled = np.isin(keys, bundles)
    bundled = np.flatnonzero(is_bundled)
    bundled, singles = (
        bundled[np.argsort(keys[bundled], kind="stable")][:PROBE_ROWS],
        np.flatnonzero(~is_bundled)[:PROBE_ROWS],
    )
    sale_starts = np.flatnonzero(np.diff(keys[bundled], prepend=np.uint64(0)))
    if len(sale_starts) < _MIN_SALES:
        return False
    if len(singles) < _MIN_SINGLE_ROWS:
        _refuse_totals_without_singles(train[bundled].select_columns(fields), sale_starts, column)
        return False
    rows, is_single = train[np.r_[bundled, singles]], np.arange(len(bundled) + len(singles)) >= len(bundled)
    matrix, log_prices = build_probe_matrix(rows, fields), np.log(rows.target)
    residuals = compute_probe_residuals(matrix, log_prices, fitted=is_single)
    excesses = np.add.reduceat(residuals[~is_single], sale_starts) / np.diff(sale_starts, append=len(bundled))
    standard_error = residuals[is_single].std() / np.sqrt(len(sale_starts))
    if excesses.mean() < max(_MIN_MEAN_EXCESS, 3 * standard_error):
        return False
    if np.median(np.minimum.reduceat(residuals[~is_single], sale_starts)) >= _MIN_SMALLEST_EXCESS:
        return True
    # One row of each sale has the right price. The others do no harm if a column, such as a card number, marks them.
    pooled = compute_probe_residuals(matrix, log_prices)
    return bool(pooled[~is_single].mean() - pooled[is_single].mean() >= _MIN_SMALLEST_EXCESS)


def _refuse_totals_without_singles(rows: Rows, sale_starts: np.ndarray, column: str) -> None:
    """With no ordinary sales to compare, a total shows in a column whose sum explains the price better than it does."""
    sizes = np.diff(sale_starts, append=len(rows))
    for name, values in rows.columns.items():
        if not isinstance(values, Labels) and np.ptp(values) > 0 and np.ptp(rows.target) > 0:
            sums = np.repeat(np.add.reduceat(values, sale_starts), sizes)
            by_sum, by_row = (np.corrcoef(each, rows.target)[0, 1] if np.ptp(each) else 0 for each in (sums, values))
            if by_sum > max(0.8, by_row + 0.15):
                raise InputError(
                    f"Nearly every '{column}' has several rows with one price, which follows the sum of their "
                    f"'{name}'. Combine each sale into one row, or give --keep-bundled-sales."
                )
