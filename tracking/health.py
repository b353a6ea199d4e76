"""Checks quickly whether a server can be reached."""

import socket
from urllib.parse import urlsplit

import httpx

from ..settings.errors import ServiceError, redact_credentials

_DATABASE_PORTS = {"postgresql": 5432, "mysql": 3306, "mssql": 1433}
_TIMEOUT_SECONDS = 4


def strip_credentials(uri: str) -> str:
    """Return `uri` without its user information and its query."""
    parts = urlsplit(uri)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def check_store(uri: str) -> None:
    parts = urlsplit(uri)
    if parts.scheme in ("http", "https"):
        check_health("MLflow", uri)
    elif parts.hostname and (default_port := _DATABASE_PORTS.get(parts.scheme.partition("+")[0])):
        try:
            socket.create_connection((parts.hostname, parts.port or default_port), _TIMEOUT_SECONDS).close()
        except (OSError, ValueError) as error:
            raise ServiceError(f"Cannot reach the MLflow database at {redact_credentials(uri)}: {error}.") from None


def check_health(service: str, uri: str) -> None:
    """Any status below 500 passes. The request carries no credentials, so it need not verify certificates."""
    try:
        status = httpx.get(f"{strip_credentials(uri)}/health", timeout=_TIMEOUT_SECONDS, verify=False).status_code
        problem = f"it responds with status {status}" if status >= 500 else None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        problem = redact_credentials(str(error)) or "it does not respond"
    if problem:
        variable = "MLFLOW_TRACKING_URI" if service == "MLflow" else "PREFECT_API_URL"
        raise ServiceError(
            f"Cannot reach the {service} server at {redact_credentials(uri)}: {problem}. Start it, or unset {variable}."
        )
