"""Decides which fields the model may use, and records why the others are left out."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...settings.errors import InputError
from ...settings.limits import MAX_LEVELS
from ...settings.run import Settings
from ..ingestion import Table
from ..parsers.type_inference import ON_REQUEST
from ..rows import Labels, Rows, Values, hash_values
from ..splitting import Split
from .leakage import find_leaks
from .suspected_roles import confirm_suspected_roles


@dataclass(frozen=True)
class Screening:
    fields: list[str]
    reasons: dict[str, str]  # by source column, or by part where the rest of its column is used
    questions: list[str]

    def exclude_fields(self, table: Table, reasons: dict[str, str]) -> Screening:
        """A column that has lost every part is listed as a whole."""
        fields = [field for field in self.fields if field not in reasons]
        merged, column_by_field = self.reasons | reasons, table.plan.column_by_field
        used_columns = {column_by_field[field] for field in fields}
        for field in [field for field in merged if column_by_field.get(field, field) not in used_columns | {field}]:
            merged.setdefault(column_by_field[field], merged.pop(field))
        return Screening(fields, merged, self.questions)


def screen_columns(table: Table, split: Split, settings: Settings) -> Screening:
    plan, train = table.plan, split.train.sample
    parsers, kept = plan.field_parsers, resolve_fields(table, settings.keep)
    unused = dict.fromkeys(resolve_fields(table, settings.drop), ON_REQUEST)

    def select_remaining(rows: Rows) -> Rows:
        return rows.select_columns(field for field in parsers if field not in unused)

    if settings.group:
        # No test row shares its group with a training row, so the group's own effect could never be tested.
        unused |= dict.fromkeys(resolve_fields(table, [settings.group]) - kept, "the group of the split")
    for field, values in select_remaining(train).columns.items():
        if _is_constant(values):
            unused[field] = "the same in every training row"
        elif isinstance(values, Labels) and len(values.levels) > MAX_LEVELS:
            raise InputError(f"'{field}' has over {MAX_LEVELS:,} levels, which is the limit. Leave it out with --drop.")
    whole_columns = [name for name in select_remaining(train).columns if name in plan.parsers]
    unused |= _find_copies(split.development.sample.select_columns(whole_columns), kept)
    unused |= confirm_suspected_roles(select_remaining(train), plan.suspected_roles, bool(plan.target.classes))
    leaks = find_leaks(select_remaining(train), parsers, plan.target, kept)
    reasons = {
        name: parser.exclusion_reason or "empty" for name, parser in plan.parsers.items() if not parser.field_parsers
    }
    screening = Screening(list(parsers), reasons, leaks.questions).exclude_fields(table, unused | leaks.reasons)
    if not screening.fields and not screening.questions:
        causes = "; ".join(f"'{name}' is {reason}" for name, reason in list(screening.reasons.items())[:8])
        raise InputError(f"{table.source.name} has no column to predict '{plan.target.name}' from. {causes}".strip())
    return screening


def resolve_fields(table: Table, names: Iterable[str]) -> set[str]:
    """Return the fields that the user denotes by `names`: a part, or every part of a column."""
    names, column_by_field = set(names), table.plan.column_by_field
    columns = {table.source.resolve_column(name) for name in names if name not in column_by_field}
    if table.plan.target.name in columns:
        raise InputError(f"'{table.plan.target.name}' is the target, so it cannot be dropped or kept.")
    return {field for field, column in column_by_field.items() if field in names or column in columns}


def _is_constant(values: Values) -> bool:
    if isinstance(values, Labels):
        return bool(np.ptp(values.codes) == 0)
    known = values[~np.isnan(values)]
    return not len(known) or (len(known) == len(values) and np.ptp(known) <= 1e-13 * np.abs(known).max())


def _find_copies(rows: Rows, kept: set[str]) -> dict[str, str]:
    """Of equal columns, the one with the shortest name stays, so that their order in the file does not matter."""
    originals_by_prefix: defaultdict[bytes, list[str]] = defaultdict(list)
    reasons = {}
    for name in sorted(rows.columns, key=lambda name: (name not in kept, len(name), name)):
        originals = originals_by_prefix[hash_values(rows.columns[name][:500]).tobytes()]
        original = next((each for each in originals if _are_equal(rows.columns[each], rows.columns[name])), None)
        if original is None or name in kept:
            originals.append(name)
        else:
            reasons[name] = f"a copy of '{original}'"
    return reasons


def _are_equal(first: Values, second: Values) -> bool:
    if isinstance(first, Labels) or isinstance(second, Labels):
        return np.array_equal(hash_values(first), hash_values(second))
    return np.array_equal(first, second, equal_nan=True)
