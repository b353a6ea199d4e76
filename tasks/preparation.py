"""The stages from a source to split and screened rows."""

from dataclasses import dataclass

from ..data import ingestion
from ..data.findings import ParsingStatistics
from ..data.parsing import parse_table
from ..data.preparation import PreparedData, prepare_data
from ..data.rows import Rows
from ..data.sources.files import Data, get_file_signatures
from ..data.streams.stream import Stream
from ..data.validation.schema import Schema
from ..settings.errors import InputError, ServiceError
from ..settings.run import Settings
from .stage import define_stage


@dataclass(frozen=True, eq=False)
class IngestedData:
    data: Data
    table: ingestion.Table
    user_schema: Schema | None
    file_signatures: object

    def require_unchanged(self) -> None:
        """Call this after each pass that reads the source again."""
        if get_file_signatures(self.data) != self.file_signatures:
            name = self.table.source.name
            raise ServiceError(f"{name} changed while it was being read. Retry when the writer has finished.")


@dataclass(frozen=True, eq=False)
class ValidatedData:
    table: ingestion.Table
    rows: Stream[Rows]
    statistics: ParsingStatistics


@define_stage("ingest", "Reading the table")
def ingest_table(data: Data, settings: Settings, make_stream: ingestion.StreamFactory = Stream) -> IngestedData:
    schema = Schema.load_file(settings.schema_file) if settings.schema_file else None
    file_signatures = get_file_signatures(data)
    return IngestedData(data, ingestion.ingest_table(data, settings, schema, make_stream), schema, file_signatures)


@define_stage("validate", "Validating")
def validate_rows(ingested: IngestedData) -> ValidatedData:
    table = ingested.table
    rows, statistics = parse_table(table, ingested.user_schema)
    if ingested.user_schema is None:
        Schema.infer_from_parsers(table.plan.parsers.values(), statistics.missing).check_sample(table)
    ingested.require_unchanged()
    return ValidatedData(table, rows, statistics)


@define_stage("split", "Splitting, and looking for leaks")
def split_rows(validated: ValidatedData, settings: Settings) -> PreparedData:
    prepared = prepare_data(validated.table, validated.rows, validated.statistics, settings)
    if prepared.screening.questions:
        raise InputError(" ".join(prepared.screening.questions))
    return prepared
