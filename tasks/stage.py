"""Defines the stages of a flow as Prefect tasks, and runs them without Prefect traversing their tables."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, cast

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.utilities.annotations import opaque

from ..models.parallel import limit_blas_threads
from ..settings.errors import ServiceError, format_error, redact_credentials
from ..settings.progress import report_progress


@contextmanager
def redact_errors() -> Iterator[None]:
    """Prefect stores an error's message and traceback, so replace any error that contains credentials."""
    try:
        yield
    except Exception as error:
        if any(redact_credentials(str(each)) != str(each) for each in (error, error.__cause__, error.__context__)):
            raise ServiceError(format_error(error)) from None
        raise


def define_stage[**P, T](name: str, description: str, **options: Any) -> Callable[[Callable[P, T]], Task[P, T]]:
    """`description` is also the progress message. Inputs and results are never hashed or persisted."""

    def decorate(function: Callable[P, T]) -> Task[P, T]:
        @wraps(function)
        def run_function(*args: P.args, **kwargs: P.kwargs) -> T:
            report_progress(description)
            with redact_errors(), limit_blas_threads():
                return function(*args, **kwargs)

        fixed_options: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}
        return task(name=name, description=description, **fixed_options, **options)(run_function)

    return decorate


def run_stage[**P, T](stage: Task[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run `stage` as a task run of the current flow, or as a plain function outside any flow.

    Prefect still links each argument to the task that returned it, but does not search inside it, which would take
    minutes for a large table.
    """
    if FlowRunContext.get() is None:
        return stage.fn(*args, **kwargs)
    call = cast(Callable[..., T], stage)
    return call(*map(opaque, args), **{name: opaque(value) for name, value in kwargs.items()})
