"""Serves the retraining flow as a Prefect deployment on a schedule."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from filelock import Timeout
from prefect import serve
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.types.entrypoint import EntrypointType

from ..runtime.cron import get_next_cron_time
from ..runtime.locks import make_process_lock
from ..runtime.prefect_server import LocalServer
from ..runtime.processes import get_process_identity
from ..settings.errors import InputError, redact_credentials
from ..settings.run import load_settings
from ..tracking.health import check_health
from ..tracking.prefect_runs import close_orphaned_flow_runs, get_configured_api_url
from ..tracking.store import open_store
from .local import unwrap_data
from .retraining import SCHEDULER_VARIABLE, retrain


def build_schedule(cron: str | None, interval: timedelta | None, timezone: str) -> tuple[Schedule, datetime]:
    """Return the schedule, and the time of its next run."""
    try:
        now = datetime.now(ZoneInfo(timezone))
    except ZoneInfoNotFoundError, ValueError:
        raise InputError(f"There is no time zone '{timezone}'. Give one such as Asia/Shanghai or UTC.") from None
    if interval:
        # Anchored at a fixed midnight, so that a restart does not delay the next run.
        anchor = datetime(2024, 1, 1, tzinfo=now.tzinfo)
        next_run = now + (anchor.astimezone(UTC) - now) % interval
        return Interval(interval, anchor_date=anchor, timezone=timezone), next_run
    try:
        return Cron(str(cron), timezone=timezone), get_next_cron_time(str(cron), now)
    except ValueError:
        raise InputError(f"'{cron}' is not a cron expression. For 03:00 each day, give \"0 3 * * *\".") from None


def serve_schedule(config: Path, schedule: Schedule, port: int, on_start: Callable[[str], None]) -> None:
    """Block until stopped. `on_start` receives the address of Prefect's UI."""
    settings = load_settings(config)
    unwrap_data(settings.data)
    store = open_store()
    with ExitStack() as stack:
        try:
            stack.enter_context(make_process_lock("schedule", store.uri, settings.model_name).acquire(timeout=0))
        except Timeout:
            raise InputError(f"A schedule for '{settings.model_name}' is already running.") from None
        if url := get_configured_api_url():
            check_health("Prefect", url)
            address = get_current_settings().ui_url or url
        else:
            server = LocalServer(is_scheduler=True, port=port)
            stack.callback(server.stop)
            stack.enter_context(temporary_settings({PREFECT_API_URL: server.wait_for_address()}))
            address = server.wait_for_address().removesuffix("/api")
        # Each run is a subprocess, which inherits these.
        os.environ.update({"MLFLOW_TRACKING_URI": store.uri, SCHEDULER_VARIABLE: get_process_identity()})
        flow: Any = retrain
        deployment = flow.to_deployment(
            settings.model_name,
            schedule=schedule,
            parameters={"config": str(config.resolve())},
            entrypoint_type=EntrypointType.MODULE_PATH,
            concurrency_limit=ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
        )
        close_orphaned_flow_runs(deployment.apply())
        on_start(redact_credentials(address))
        serve(deployment, print_starting_message=False, query_seconds=2, prefetch_seconds=0)
