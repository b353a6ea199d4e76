"""The stream of batches on a Dask cluster. Batches stay with the workers; only each pass's results travel."""

import logging
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from ...settings.errors import InputError, ServiceError, redact_credentials
from .stream import Stream
from .thread_pool import THREAD_COUNT


class DaskStream[T](Stream[T]):
    """Futures, and the steps still to apply to them. Dask recomputes the futures of a worker that dies."""

    def __init__(self, client: Any, starts: Sequence[Any], steps: tuple[Callable[[Any], Any], ...]) -> None:
        self._client, self._starts, self._steps = client, starts, steps

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[T]:
        return (self._submit_steps(start, self._steps).result() for start in self._starts)

    def map[U](self, function: Callable[[T], U]) -> DaskStream[U]:
        return DaskStream(self._client, self._starts, (*self._steps, function))

    def iterate_results[U](self, function: Callable[[T], U]) -> Iterator[U]:
        futures = deque(self._submit_steps(start, (*self._steps, function)) for start in self._starts)
        while futures:
            yield futures.popleft().result()

    def cache_batches(self, description: str = "") -> DaskStream[T]:
        return DaskStream(self._client, [self._submit_steps(start, self._steps) for start in self._starts], ())

    def _submit_steps(self, start: Any, steps: tuple[Callable[[Any], Any], ...]) -> Any:
        # Bound in a partial, so that Dask does not search the steps for tasks of its own.
        return self._client.submit(partial(_apply_steps, steps), start, key=f"fitflow-{uuid.uuid4().hex}")


def _apply_steps(steps: tuple[Callable[[Any], Any], ...], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value


def _call_loader[T](loader: Callable[[], T]) -> T:
    return loader()


@contextmanager
def open_stream_factory(address: str | None) -> Iterator[Callable[[Sequence[Callable[[], Any]]], Stream[Any]]]:
    """Yield a function that makes a stream from loaders: on local threads, or on the cluster at `address`."""
    if address is None:
        yield Stream
        return
    try:
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError("--dask needs the dask extra. In fitflow's clone, run: make dask") from None
    with ExitStack() as stack:
        scheduler: Any = address
        if address == "local":
            workers: dict[str, Any] = {"n_workers": max(2, THREAD_COUNT), "threads_per_worker": 1, "host": "127.0.0.1"}
            quiet: dict[str, Any] = {"dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
            scheduler = stack.enter_context(LocalCluster(**workers, **quiet, scheduler_kwargs={"dashboard": False}))
        try:
            client = stack.enter_context(Client(scheduler, timeout="10s", set_as_default=False))
            client.wait_for_workers(1, timeout=60)
        except (OSError, ValueError) as error:
            raise ServiceError(f"Cannot use the Dask cluster at {redact_credentials(address)}: {error}") from None
        yield lambda loaders: DaskStream(client, loaders, (_call_loader,))
