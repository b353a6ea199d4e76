"""A re-readable stream of batches. A small table is one batch in memory; a large one is read again on each pass."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

from ...settings.progress import track_progress
from .cache import cache_batches, return_batch
from .thread_pool import map_in_threads


class Stream[T]:
    """Batches, each made by calling a loader. `DaskStream` offers the same methods on a cluster."""

    def __init__(self, loaders: Sequence[Callable[[], T]]) -> None:
        self.loaders = loaders

    @staticmethod
    def from_batches[U](*batches: U) -> Stream[U]:
        return Stream([partial(return_batch, batch) for batch in batches])

    def __len__(self) -> int:
        return len(self.loaders)

    def __iter__(self) -> Iterator[T]:
        return (load() for load in self.loaders)

    def map[U](self, function: Callable[[T], U]) -> Stream[U]:
        """A stream that applies the function anew on each pass."""
        return Stream([partial(_load_and_apply, function, load) for load in self.loaders])

    def iterate_results[U](self, function: Callable[[T], U]) -> Iterator[U]:
        """One pass: the function's result for each batch, in order, computed where the batch lives."""
        return map_in_threads(partial(_load_and_apply, function), self.loaders)

    def sum_batches[U](self, function: Callable[[T], U]) -> U:
        """One pass: the sum of the function's results. Tuples add field by field."""
        return reduce(add_results, self.iterate_results(function))

    def cache_batches(self, description: str = "Computing") -> Stream[T]:
        """Return the same batches, computed once. A long pass reports its progress under `description`."""
        return Stream(cache_batches(track_progress(self.iterate_results(return_batch), len(self), description)))


def add_results(first: Any, second: Any) -> Any:
    if isinstance(first, tuple):
        return tuple(add_results(a, b) for a, b in zip(first, second, strict=True))
    return first + second


def _load_and_apply[T, U](function: Callable[[T], U], load: Callable[[], T]) -> U:
    return function(load())
