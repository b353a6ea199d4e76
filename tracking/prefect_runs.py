"""Prefect flow runs: which server they use, which process owns them, and closing those whose owner has exited."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowFilter, FlowRunFilter
from prefect.context import FlowRunContext
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.states import Crashed

from ..runtime.prefect_server import get_private_server, is_private_address, stop_private_server
from ..runtime.processes import OWNER_TAG, get_process_identity, has_process_exited
from .health import check_health, strip_credentials

_UNFINISHED_STATES: Any = {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}
_FITFLOW_NAMES: Any = {"like_": "fitflow-"}


def get_configured_api_url() -> str | None:
    return get_current_settings().api.url


@contextmanager
def connect_to_prefect() -> Iterator[None]:
    """Use the configured server, which must be reachable, or else this process's private server."""
    if FlowRunContext.get():
        yield
    elif url := get_configured_api_url():
        stop_private_server()
        check_health("Prefect", url)
        yield
    else:
        with temporary_settings({PREFECT_API_URL: get_private_server().wait_for_address()}):
            yield


def format_owner_tag() -> str:
    return f"{OWNER_TAG}={get_process_identity()}"


def claim_flow_run() -> dict[str, str]:
    """Tag the current flow run with this process, and return the MLflow tags that link to the flow run."""
    context = FlowRunContext.get()
    if context is None or context.flow_run is None:
        return {}
    run = context.flow_run
    if format_owner_tag() not in run.tags:
        context.client.update_flow_run(run.id, tags=[*run.tags, format_owner_tag()])
    ui = get_current_settings().ui_url
    # A private server exits with its command, but any later server on the default port shows the same runs.
    base = strip_credentials(ui) if ui and not is_private_address(get_configured_api_url()) else "http://127.0.0.1:4200"
    return {"prefect.flow_run_id": str(run.id), "prefect.url": f"{base}/runs/flow-run/{run.id}"}


def close_orphaned_flow_runs(deployment: UUID | None = None) -> None:
    """Also close the unclaimed runs of `deployment`, whose scheduler is only now starting."""
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(
            flow_filter=FlowFilter(name=_FITFLOW_NAMES), flow_run_filter=FlowRunFilter(state=_UNFINISHED_STATES)
        ):
            owners = [tag.partition("=")[2] for tag in run.tags if tag.startswith(f"{OWNER_TAG}=")]
            if has_process_exited(owners[-1]) if owners else deployment is not None and run.deployment_id == deployment:
                client.set_flow_run_state(run.id, Crashed(message="Its process was killed."), force=True)
