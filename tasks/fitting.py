"""The stages from split rows to a finished model. Only `plan_search` sees the test rows' handle, and it drops it."""

from collections.abc import Callable

from ..data.dataset import Dataset
from ..data.preparation import PreparedData
from ..data.validation.schema import Schema
from ..data.validation.screening import resolve_fields
from ..models.coordinates import Coordinates, find_coordinates
from ..models.encoding import Encoder
from ..models.prediction.intervals import HeldOutErrors
from ..models.prediction.model import InputSpec, Model
from ..models.selection.diagnostics import Diagnosis, diagnose_fit
from ..models.selection.finalization import finalize_model
from ..models.selection.plan import SearchPlan
from ..models.selection.pruning import find_unhelpful_fields
from ..models.selection.search import SearchResult, run_search
from ..models.selection.winner import Selection, select_winner
from ..settings.errors import InputError, format_list
from ..settings.run import Settings
from .stage import define_stage

PRUNED_REASON = "no help on the validation rows"


@define_stage("expand", "Planning the terms")
def plan_search(prepared: PreparedData, settings: Settings) -> SearchPlan:
    split = prepared.split.drop_test()
    encoder = Encoder.from_columns(split.train.sample.columns)
    coordinates = (
        _resolve_coordinates(prepared, settings, encoder) if settings.coordinates else find_coordinates(encoder)
    )
    return SearchPlan.from_split(split, settings, prepared.table.plan.target.classes, coordinates)


@define_stage("train", "Training the candidates")
def train_candidates(plan: SearchPlan) -> SearchResult:
    return run_search(plan)


@define_stage("select", "Selecting on the validation rows")
def select_model(plan: SearchPlan, search: SearchResult) -> Selection:
    return select_winner(plan, search.candidates)


@define_stage("prune", "Dropping columns that do not help")
def prune_fields(plan: SearchPlan, selection: Selection, protected_fields: set[str]) -> list[str]:
    return find_unhelpful_fields(plan, selection, protected_fields)


@define_stage("diagnose", "Diagnosing the fit")
def diagnose_model(plan: SearchPlan, selection: Selection) -> Diagnosis:
    return diagnose_fit(plan, selection)


@define_stage("refit", "Refitting the winner")
def refit_model(
    plan: SearchPlan,
    selection: Selection,
    dataset: Dataset,
    inputs: InputSpec,
    format_row_location: Callable[[int], str],
    test_errors: HeldOutErrors | None = None,
) -> Model:
    return finalize_model(
        plan, selection, dataset, inputs=inputs, format_row_location=format_row_location, test_errors=test_errors
    )


def build_input_spec(prepared: PreparedData, user_schema: Schema | None) -> InputSpec:
    plan = prepared.table.plan
    used_columns = {plan.column_by_field[field] for field in prepared.screening.fields}
    parsers = {name: parser for name, parser in plan.parsers.items() if name in used_columns}
    schema = user_schema or Schema.infer_from_parsers(
        [*parsers.values(), plan.target.parser], prepared.statistics.missing
    )
    return InputSpec(plan.target, parsers, schema.text, has_user_schema=user_schema is not None)


def _resolve_coordinates(prepared: PreparedData, settings: Settings, encoder: Encoder) -> Coordinates | None:
    """Return None if pruning has dropped one of the columns that `settings.coordinates` names."""
    fields = [field for name in settings.coordinates for field in resolve_fields(prepared.table, [name])]
    if any(prepared.screening.reasons.get(field) == PRUNED_REASON for field in fields):
        return None
    if len(fields) != 2 or not set(fields) <= encoder.number_indices.keys():
        names = format_list(f"'{name}'" for name in settings.coordinates)
        raise InputError(f"--coordinates must name two numeric columns that the model uses, not {names}.")
    return Coordinates(*fields)
