"""The split into training, validation and test rows, cut along a seeded hash or along time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..settings.errors import InputError, format_count, format_list
from ..settings.limits import SAMPLE_ROWS
from .dataset import Dataset
from .hashing import distinguish_repeats, find_repeated, hash_numbers, map_to_unit_interval, mix_bits
from .ingestion import ParsingPlan
from .parsing import compute_split_order
from .rows import Rows, hash_columns
from .streams.stream import Stream

TRAIN, VALIDATION, TEST = range(3)
# The cuts are exact quantiles up to this many rows, and quantiles of a sample of this size beyond.
_MAX_EXAMINED_KEYS = 1_000_000
_SAMPLE_SALT, _FOLD_SALT = 2**40, 2**41


@dataclass(frozen=True)
class _Cuts:
    """Where the validation and the test rows begin: a row of `bounds` for each class, and a last for other rows."""

    bounds: np.ndarray
    multiclass_keys: np.ndarray  # groups with several classes, which must still stay together

    def assign_partitions(self, rows: Rows) -> np.ndarray:
        bounds = self.bounds[_assign_strata(rows.group_keys, rows.target, self.multiclass_keys, len(self.bounds) - 1)]
        return (rows.split_order >= bounds[..., 0]).astype(np.int8) + (rows.split_order >= bounds[..., 1])

    def select_rows(self, partitions: tuple[int, ...], rows: Rows) -> Rows:
        return rows[np.isin(self.assign_partitions(rows), partitions)]

    def count_rows(self, rows: Rows) -> np.ndarray:
        return np.bincount(self.assign_partitions(rows), minlength=3)


class _Partitioner:
    def __init__(self, stream: Stream[Rows], cuts: _Cuts) -> None:
        self.stream, self.cuts = stream, cuts
        self.row_counts = stream.sum_batches(cuts.count_rows)

    def build_datasets(self, *unions: tuple[int, ...]) -> list[Dataset]:
        """Return a dataset for each union of partitions, from one pass."""
        share = SAMPLE_ROWS / self.row_counts.sum()
        needed = self.stream.map(partial(self.cuts.select_rows, tuple({each for union in unions for each in union})))
        sample = Rows.concatenate(list(needed.iterate_results(partial(_draw_sample, share))))
        sample = sample[np.lexsort((sample.target, _compute_sampling_ranks(sample, are_repeats_distinct=share < 1)))]
        datasets = []
        for union in unions:
            dataset = Dataset.from_rows(self.cuts.select_rows(union, sample).drop_unused_levels())
            if share < 1:
                stream = self.stream.map(partial(self.cuts.select_rows, union))
                dataset = Dataset(stream, dataset.sample, int(self.row_counts[list(union)].sum()))
            datasets.append(dataset)
        return datasets


class HoldoutSet:
    """The test rows. Only the evaluation opens them."""

    def __init__(self, partitioner: _Partitioner) -> None:
        self._partitioner, self.row_count = partitioner, int(partitioner.row_counts[TEST])

    def open_datasets(self) -> tuple[Dataset, Dataset]:
        """Return the test rows, and every row of the table."""
        test, all_rows = self._partitioner.build_datasets((TEST,), (TRAIN, VALIDATION, TEST))
        return test, all_rows


@dataclass(frozen=True)
class TrainingSplit:
    """The partitions that fitting and selection may use."""

    train: Dataset
    validation: Dataset
    development: Dataset  # training and validation together


@dataclass(frozen=True)
class Split(TrainingSplit):
    test: HoldoutSet

    def drop_test(self) -> TrainingSplit:
        return TrainingSplit(self.train, self.validation, self.development)

    def select_columns(self, names: Iterable[str]) -> Split:
        names = list(names)
        train, validation, development = (
            each.select_columns(names) for each in (self.train, self.validation, self.development)
        )
        return Split(train, validation, development, self.test)


@dataclass(frozen=True)
class Splitter:
    """A table's rows with the cuts between their partitions."""

    stream: Stream[Rows]
    cuts: _Cuts
    plan: ParsingPlan
    shares: Sequence[float]
    notes: list[str]

    @staticmethod
    def learn_cuts(stream: Stream[Rows], row_count: int, plan: ParsingPlan, shares: Sequence[float]) -> Splitter:
        notes = []
        keys, target, order = _examine_keys(stream, row_count)
        if plan.time_column:
            notes.append(f"The test rows are the newest by '{plan.time_column}'.")
        elif plan.group_column:
            notes.append(f"Rows with the same '{plan.group_column}' stay in one part.")
        elif _has_too_few_groups(keys):
            notes.append("Few rows differ outside the target, so rows that look alike are spread over the parts.")
            stream = stream.map(partial(_separate_equal_rows, plan.seed)).cache_batches("Splitting")
            keys, target, order = _examine_keys(stream, row_count)
        # A sample would miss groups that span classes, and among so many rows the hash balances the classes anyway.
        classes = () if plan.time_column or row_count > _MAX_EXAMINED_KEYS else plan.target.classes
        pairs = np.unique(np.column_stack([keys, target.astype(np.uint64)]), axis=0)[:, 0] if classes else keys[:0]
        multiclass_keys = find_repeated(pairs)
        strata = np.broadcast_to(_assign_strata(keys, target, multiclass_keys, len(classes)), keys.shape)
        bounds = np.array([_find_bounds(order[strata == i], shares) for i in range(len(classes) + 1)])
        notes += _check_class_sizes(plan.target.name, classes, target) if classes else []
        return Splitter(stream, _Cuts(bounds, multiclass_keys), plan, shares, notes)

    def filter_rows(self, select: Callable[[Rows], Rows]) -> Splitter:
        """Return the selected rows with the same cuts, so that no row changes its partition."""
        return replace(self, stream=self.stream.map(select))

    def build_split(self) -> Split:
        partitioner, plan = _Partitioner(self.stream, self.cuts), self.plan
        counts = partitioner.row_counts
        if counts[TRAIN] < 3 or any(share and not count for count, share in zip(counts, self.shares, strict=True)):
            units = f"values of '{column}'" if (column := plan.time_column or plan.group_column) else "usable rows"
            raise InputError(f"There are too few different {units} to fill every part of the split.")
        train, validation, development = partitioner.build_datasets((TRAIN,), (VALIDATION,), (TRAIN, VALIDATION))
        if np.ptp(train.sample.target) == 0:
            raise InputError(
                f"The target '{plan.target.name}' is constant in the training rows: there is nothing to learn."
            )
        return Split(train, validation, development, HoldoutSet(partitioner))


def make_folds(rows: Rows, fold_count: int, seed: int, stratified: bool) -> list[tuple[Rows, Rows]]:
    """Return the training and held-out rows of each fold. Groups stay whole, and `stratified` balances classes."""
    hashes = mix_bits(rows.group_keys, _FOLD_SALT + seed)
    keys, first_rows, groups = np.unique(hashes, return_index=True, return_inverse=True)
    if len(keys) < fold_count:
        raise InputError(f"{fold_count} folds need {fold_count} different rows or groups, and there are {len(keys)}.")
    ranks = np.argsort(np.argsort(rows.target[first_rows], kind="stable")) if stratified else np.arange(len(keys))
    folds = ranks[groups] % fold_count
    return [(rows[folds != i], rows[folds == i]) for i in range(fold_count)]


def _check_class_sizes(target_name: str, classes: Sequence[str], target: np.ndarray) -> list[str]:
    sizes = np.bincount(target.astype(int), minlength=len(classes))
    rare = [f"'{name}' has {format_count(n, 'row')}" for name, n in zip(classes, sizes.tolist(), strict=True) if n < 3]
    if rare and (len(classes) - len(rare) < 2 or sizes[sizes < 3].sum() > 0.2 * sizes.sum()):
        raise InputError(
            f"The target '{target_name}' is read as classes, and {format_list(rare)}: too few to split. "
            "A class needs at least 3."
        )
    return [f"The class {text}, too few to split, so it is trained on but not tested." for text in rare]


def _assign_strata(keys: np.ndarray, target: np.ndarray, multiclass_keys: np.ndarray, class_count: int) -> np.ndarray:
    return np.where(np.isin(keys, multiclass_keys), class_count, target.astype(int)) if class_count else np.array(0)


def _find_bounds(order: np.ndarray, shares: Sequence[float]) -> tuple[float, float]:
    """Return the cuts nearest to `shares` that leave no partition empty. Too few values all go to training."""
    values, counts = np.unique(order, return_counts=True)
    has_validation = shares[VALIDATION] > 0
    if len(values) < 2 + has_validation:
        return np.inf, np.inf
    share_before = (np.cumsum(counts) - counts) / len(order)
    test = int(np.clip(np.abs(share_before - (1 - shares[TEST])).argmin(), 1 + has_validation, len(values) - 1))
    validation = int(np.clip(np.abs(share_before - shares[TRAIN]).argmin(), 1, test - 1)) if has_validation else test
    return values[validation], values[test]


def _has_too_few_groups(keys: np.ndarray) -> bool:
    counts = np.unique(keys, return_counts=True)[1]
    max_mean_size = 20 if len(counts) >= 50 else 2
    return bool(len(keys) > max_mean_size * len(counts) or counts.max() > max(3, 0.1 * len(keys)))


def _separate_equal_rows(seed: int, rows: Rows) -> Rows:
    # Rows that agree in the target too are interchangeable, so the order of the file still does not matter.
    keys = mix_bits(distinguish_repeats(mix_bits(rows.group_keys + hash_numbers(rows.target))))
    return replace(rows, group_keys=keys, split_order=compute_split_order(keys, seed))


def _compute_sampling_ranks(rows: Rows, are_repeats_distinct: bool = True) -> np.ndarray:
    """Return a number in [0, 1) for each row. The rows with the smallest are sampled, whatever their groups."""
    hashes = mix_bits(rows.group_keys) + hash_columns(rows.columns, len(rows))
    if are_repeats_distinct:
        hashes = distinguish_repeats(hashes, tie_breakers=mix_bits(hash_numbers(rows.target)))
    return map_to_unit_interval(mix_bits(hashes, _SAMPLE_SALT))


def _draw_sample(share: float, rows: Rows) -> Rows:
    return rows if share >= 1 else rows[_compute_sampling_ranks(rows) < share].drop_unused_levels()


def _examine_keys(stream: Stream[Rows], row_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the group keys, targets and split order of all rows, or of a sample of a long table."""
    batches = stream.iterate_results(partial(_select_keys, _MAX_EXAMINED_KEYS / row_count))
    keys, target, order = map(np.concatenate, zip(*batches, strict=True))
    return keys, target, order


def _select_keys(share: float, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    chosen = slice(None) if share >= 1 else _compute_sampling_ranks(rows) < share
    return rows.group_keys[chosen], rows.target[chosen], rows.split_order[chosen]
