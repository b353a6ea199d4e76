"""The checks that a scheduled run makes before it trains."""

import time
from pathlib import Path

from ..data.parsers.roles import CONSTANT
from ..data.parsing import parse_table
from ..data.sources.files import get_file_signatures
from ..data.validation.schema import Schema
from ..runtime.processes import is_open_for_writing
from ..settings.errors import InputError, ServiceError
from ..tracking.artifacts import fetch_model
from ..tracking.registry import get_champion
from ..tracking.store import Store
from .preparation import IngestedData
from .stage import define_stage

_TIMEOUT_SECONDS = 120
# Files that were modified within the last minute must stay unchanged for longer.
_RECENT_FILE_POLL_SECONDS, _OLD_FILE_POLL_SECONDS = 3, 0.5


@define_stage("wait", "Waiting until the data is completely written")
def wait_until_files_stable(data: Path) -> None:
    deadline, previous = time.monotonic() + _TIMEOUT_SECONDS, None
    while time.monotonic() < deadline:
        signatures = get_file_signatures(data)
        # A copy may keep an old modification time, so the signatures must also be equal in two consecutive polls.
        if signatures == previous and not is_open_for_writing([path for path, _, _ in signatures]):
            return
        previous, age_seconds = signatures, time.time() - max(modified for _, _, modified in signatures) / 1e9
        time.sleep(_RECENT_FILE_POLL_SECONDS if age_seconds < 60 else _OLD_FILE_POLL_SECONDS)
    raise ServiceError(
        f"Timed out after {_TIMEOUT_SECONDS} s: {data} is still changing or open for writing. "
        "Retry when the writer exits."
    )


@define_stage("check_schema", "Checking the data against the champion's schema")
def check_champion_schema(store: Store, name: str, ingested: IngestedData) -> None:
    if get_champion(store, name) is None:
        return
    inputs, table = fetch_model(store, name)[0].inputs, ingested.table
    schema = Schema(inputs.schema)
    try:
        schema.check_columns(table.source.name, table.source.column_names)
        for column, old in inputs.parsers.items():
            new = table.plan.parsers.get(column, old)
            if old.kind in ("number", "date") and new.kind != old.kind and new.exclusion_reason != CONSTANT:
                state = new.exclusion_reason or f"read as {new.kind}"
                raise InputError(f"'{column}' held {old.kind}s, and is now {state}.")
        if not inputs.has_user_schema:
            schema.check_sample(table)
        elif ingested.user_schema is None:
            parse_table(table, schema)
    except InputError as error:
        raise InputError(
            f"The data does not fit the champion. {error} "
            "If the change is intended, run fitflow train, then fitflow promote."
        ) from None
