"""A set of a table's rows, and the bounded sample on which structure is learnt."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from .rows import Rows
from .streams.stream import Stream


@dataclass(frozen=True)
class Dataset:
    stream: Stream[Rows]
    sample: Rows  # in a pseudo-random order that only the rows' values decide
    row_count: int

    @staticmethod
    def from_rows(rows: Rows) -> Dataset:
        return Dataset(Stream.from_batches(rows), rows, len(rows))

    @property
    def is_fully_sampled(self) -> bool:
        return len(self.sample) == self.row_count

    def filter_rows(self, select: Callable[[Rows], Rows]) -> Dataset:
        stream = self.stream.map(select)
        return Dataset(stream, select(self.sample), stream.sum_batches(len))

    def select_columns(self, names: Iterable[str]) -> Dataset:
        select = partial(Rows.select_columns, names=list(names))
        return Dataset(self.stream.map(select), select(self.sample), self.row_count)
