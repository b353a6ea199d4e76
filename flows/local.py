"""A Prefect flow that can be called without set-up: it finds or starts a server, and sends it no DataFrame."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from prefect import Flow, get_run_logger, tags

from ..data.sources.files import Data
from ..data.streams.thread_pool import submit_background_task
from ..settings.errors import InputError
from ..tasks.stage import redact_errors
from ..tracking.prefect_runs import claim_flow_run, close_orphaned_flow_runs, connect_to_prefect, format_owner_tag
from ..tracking.runs import Run, start_run
from ..tracking.store import open_store


class _FrameReference:
    """Prefect serialises a flow's parameters for its server. It cannot serialise this, and records only its type."""

    __slots__ = ("frame",)

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame


class LocalFlow[**P, T](Flow[P, T]):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        args, kwargs = tuple(map(_wrap_frame, args)), {name: _wrap_frame(value) for name, value in kwargs.items()}
        with connect_to_prefect(), tags(format_owner_tag()):
            wait_for_cleanup = submit_background_task(close_orphaned_flow_runs)
            try:
                return super().__call__(*args, **kwargs)
            finally:
                wait_for_cleanup()

    def with_options(self, **options: Any) -> Flow[P, T]:
        flow = super().with_options(**options)
        flow.__class__ = type(self)  # Prefect always constructs a plain Flow
        return flow


def define_flow[**P, T](name: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    return lambda function: LocalFlow(function, name=name, validate_parameters=False, persist_result=False)


def _wrap_frame(value: Any) -> Any:
    return _FrameReference(value) if isinstance(value, pd.DataFrame) else value


def unwrap_data(data: Any) -> Data:
    data = data.frame if isinstance(data, _FrameReference) else data
    if not isinstance(data, str | Path | pd.DataFrame):
        raise InputError("Give the data: a file, a folder, a glob or a DataFrame.")
    return data


@contextmanager
def start_tracked_run(experiment: str, run_name: str = "training", kind: str = "training") -> Iterator[Run]:
    """Start an MLflow run that links to the current flow run."""
    with redact_errors():
        run_tags, store = claim_flow_run(), open_store()
        if run_tags:
            run_tags["mlflow.note.content"] = f"[This run in Prefect]({run_tags['prefect.url']})"
        run_tags["fitflow.kind"] = kind
        with start_run(store, store.get_or_create_experiment(experiment), run_name, run_tags) as run:
            get_run_logger().info("This run in MLflow: %s", run.url)
            yield run


@contextmanager
def track_failures(experiment: str) -> Iterator[None]:
    """Log a failed MLflow run if the block raises, and nothing otherwise."""
    try:
        yield
    except Exception:
        with start_tracked_run(experiment):
            raise
