"""Queries past training runs."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from ..settings.errors import InputError, format_suggestion
from .registry import get_champion
from .store import Store

_TRAINING_FILTER = "tags.`fitflow.kind` = 'training'"


@dataclass(frozen=True)
class PastRun:
    run_id: str
    model_name: str
    start_time: str
    status: str
    version: str
    is_champion: bool
    winner: str
    metric_name: str
    validation_score: float | None
    test_score: float | None
    verdict: str
    scored_rows_hash: str  # scores are comparable only between runs with the same hash
    failure_cause: str

    def to_json(self) -> dict[str, Any]:
        return {
            "run_id": self.run_id,
            "name": self.model_name,
            "started": self.start_time,
            "status": self.status,
            "version": self.version,
            "champion": self.is_champion,
            "selected": self.winner,
            "metric": self.metric_name,
            "validation": self.validation_score,
            "test": self.test_score,
            "verdict": self.verdict,
            "scored_on": self.scored_rows_hash,
            "cause": self.failure_cause,
        }


def list_past_runs(store: Store, name: str | None, limit: int) -> list[PastRun]:
    names = store.list_experiments()
    experiment_ids = [key for key in names if name in (None, names[key])]
    if name and not experiment_ids:
        raise InputError(f"There are no runs under '{name}'. {format_suggestion(name, names.values())}")
    runs = store.client.search_runs(experiment_ids, _TRAINING_FILTER, max_results=limit) if experiment_ids else []
    champions = [get_champion(store, names[key]) for key in {run.info.experiment_id for run in runs}]
    champion_run_ids = {champion.run_id for champion in champions if champion}
    return [
        PastRun(
            run_id=run.info.run_id,
            model_name=names[run.info.experiment_id],
            start_time=f"{datetime.fromtimestamp(run.info.start_time / 1000):%Y-%m-%d %H:%M}",
            status=run.info.status,
            version=run.data.tags.get("fitflow.version", ""),
            is_champion=run.info.run_id in champion_run_ids,
            winner=run.data.tags.get("fitflow.selected", ""),
            metric_name=run.data.params.get("metric", ""),
            validation_score=run.data.metrics.get("validation_error"),
            test_score=run.data.metrics.get("test_error"),
            verdict=run.data.tags.get("verdict", ""),
            scored_rows_hash=run.data.tags.get("fitflow.scored_on", ""),
            failure_cause=run.data.tags.get("fitflow.cause", ""),
        )
        for run in runs
    ]


def get_last_inputs_hash(store: Store, name: str) -> str | None:
    """Return the hash of the data and settings of the last finished run of this model."""
    finished = f"{_TRAINING_FILTER} and attributes.status = 'FINISHED'"
    runs = store.client.search_runs([store.get_or_create_experiment(name)], finished, max_results=1)
    return runs[0].data.tags.get("fitflow.inputs") if runs else None
