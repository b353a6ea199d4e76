"""The pandera schema: given by the user in YAML or inferred from the table, and enforced on all its rows."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import yaml
from pandera.errors import SchemaErrors

from ...settings.errors import InputError, format_count, format_list, format_suggestion
from ..findings import Findings, Occurrences
from ..hashing import find_repeated
from ..ingestion import Table
from ..parsers.column import ColumnParser, ParsedColumn
from ..parsers.text import cast_to_text, pc
from ..sources.base import match_column_name
from ..sources.batch import RawBatch
from .schema_columns import ColumnRules, get_dtype_kind
from .schema_keys import check_schema_keys

_DTYPES = {"number": "float64", "date": "datetime64[ns]", "boolean": "boolean", "category": "str", "compound": "str"}
_NOT_NULLABLE = "not_nullable"
# An inferred schema is checked on this many rows of the sample. It tolerates a few failures, which parsing counts.
_INFERRED_CHECK_ROWS, _MAX_NULL_SHARE, _MAX_WRONG_TYPE_SHARE = 5000, 0.05, 0.2


@dataclass(frozen=True)
class Schema:
    text: str

    @staticmethod
    def infer_from_parsers(parsers: Iterable[ColumnParser], nullable_columns: Collection[str]) -> Schema:
        """Declare types and nullability, but no ranges: the next table may well exceed this one's."""
        columns = {
            parser.name: pandera.Column(_DTYPES[parser.kind], nullable=parser.name in nullable_columns)
            for parser in parsers
            if parser.kind in _DTYPES
        }
        return Schema(str(pandera.DataFrameSchema(columns).to_yaml()))

    @staticmethod
    def load_file(path: Path) -> Schema:
        try:
            schema = Schema(path.read_text(encoding="utf-8-sig"))
            check_schema_keys(yaml.safe_load(schema.text))
            for name, column in {**schema._declared.columns, "the table": schema._declared}.items():
                if column.dtype is not None and get_dtype_kind(str(column.dtype).lower()) is None:
                    raise ValueError(f"the dtype '{column.dtype}' of {name} is not supported.")
                re.compile(str(name) if getattr(column, "regex", False) else "")
        except Exception as error:  # pandera raises whatever a malformed file leads it to
            raise InputError(f"Cannot read the schema {path}: {' '.join(str(error).split())}") from None
        return schema

    def __getstate__(self) -> dict[str, Any]:
        return {"text": self.text}

    @cached_property
    def _declared(self) -> Any:
        stored = yaml.safe_load(self.text)
        stored["columns"] = {str(name): column or {} for name, column in stored["columns"].items()}
        return pandera.DataFrameSchema.from_yaml(yaml.safe_dump(stored, sort_keys=False))

    def _match_columns(self, names: Collection[str]) -> dict[str, list[str]]:
        """Return the table's columns that each declared name or pattern denotes."""
        return {
            key: [name for name in names if re.match(key, name)]
            if column.regex
            else list(filter(None, [match_column_name(key, names)]))
            for key, column in self._declared.columns.items()
        }

    def _list_rules(self, names: Collection[str]) -> list[ColumnRules]:
        declared, rules = self._declared, []
        for key, matches in self._match_columns(names).items():
            column = declared.columns[key]
            default = None if pd.isna(column.default) else str(column.default)
            dtype = declared.dtype or column.dtype  # as in pandera, the table's dtype overrides a column's
            rules += [
                ColumnRules(name, dtype, column.checks, column.nullable, column.unique, default) for name in matches
            ]
        return rules + [ColumnRules(name, None, declared.checks) for name in names if declared.checks]

    def get_declared_kinds(self, names: Collection[str]) -> dict[str, str]:
        return {each.name: kind for each in self._list_rules(names) if (kind := get_dtype_kind(each.dtype_name))}

    def adjust_parsers(self, parsers: Mapping[str, ColumnParser]) -> dict[str, ColumnParser]:
        """Apply `default`, `add_missing_columns` and `strict: filter`, which change the data rather than check it."""
        adjusted, declared = dict(parsers), self._declared
        for rules in self._list_rules(parsers):
            is_optional = declared.add_missing_columns and (rules.default is not None or rules.is_nullable)
            if is_optional or rules.default is not None:
                adjusted[rules.name] = replace(adjusted[rules.name], default=rules.default, is_optional=is_optional)
        if declared.strict == "filter":
            for name in self._find_undeclared_columns(parsers):
                adjusted[name] = ColumnParser(name, "ignore", exclusion_reason="not in the schema")
        return adjusted

    def _find_undeclared_columns(self, names: Collection[str]) -> list[str]:
        matched = {name for matches in self._match_columns(names).values() for name in matches}
        return [name for name in names if name not in matched]

    def check_columns(self, source_name: str, names: Sequence[str], target: str | None = None) -> None:
        declared, matches = self._declared, self._match_columns(names)
        failure = f"{source_name} does not meet the schema"
        for key, column in declared.columns.items():
            can_be_added = declared.add_missing_columns and (column.nullable or not pd.isna(column.default))
            if column.required and not matches[key] and not can_be_added:
                subject = f"that matches '{key}'." if column.regex else f"'{key}'. {format_suggestion(key, names)}"
                raise InputError(f"{failure}: it has no column {subject}")
        undeclared = self._find_undeclared_columns(names)
        if declared.strict is True and undeclared:
            raise InputError(f"{failure}, which is strict and lacks {format_list(undeclared)}.")
        if declared.strict == "filter" and target in undeclared:
            raise InputError(f"The schema has 'strict: filter' and lacks the target '{target}'.")
        in_schema_order = list(dict.fromkeys(name for found in matches.values() for name in found))
        if declared.ordered and in_schema_order != [name for name in names if name not in undeclared]:
            raise InputError(f"{failure}, which is ordered: the columns must be {format_list(in_schema_order, 20)}.")
        repeated = [name.removesuffix(" (2)") for name in names if name.endswith(" (2)") and name[:-4] in names]
        if declared.unique_column_names and repeated:
            raise InputError(f"{failure}, which has unique_column_names: '{repeated[0]}' occurs twice.")
        for key in (key for keys in self._list_unique_combinations() for key in keys):
            if match_column_name(key, names) is None:
                raise InputError(
                    f"{failure}: it has no column '{key}', which 'unique' names. {format_suggestion(key, names)}"
                )

    def find_row_violations(
        self, batch: RawBatch, parsers: Mapping[str, ColumnParser], parsed: Mapping[str, ParsedColumn]
    ) -> dict[tuple[str, str], np.ndarray]:
        """Return the mask of well-formed rows that break each rule, by column and rule."""
        violations: dict[tuple[str, str], np.ndarray] = {}
        all_rules, is_valid, series = self._list_rules(batch.columns), batch.get_valid_mask(), {}
        wrong_type_masks = []
        for i, rules in enumerate(all_rules):
            name = rules.name
            series[i], is_wrong, type_name = rules.convert_cells(
                batch.columns[name], parsers.get(name), parsed.get(name)
            )
            violations[name, f"the rule that it is {type_name}"] = is_wrong
            wrong_type_masks.append(is_wrong)
        # Types are checked above, because pandera's coercion turns 1.7 into 1.
        columns = {
            i: pandera.Column(checks=each.row_checks, nullable=each.is_nullable) for i, each in enumerate(all_rules)
        }
        for i, rule, indices in _run_pandera(columns, pd.DataFrame(series, copy=False)):
            mask = np.isin(np.arange(len(batch)), indices) & ~wrong_type_masks[i]
            violations[all_rules[i].name, rule] = violations.get((all_rules[i].name, rule), False) | mask
        return {key: mask & is_valid for key, mask in violations.items() if (mask & is_valid).any()}

    def _list_unique_combinations(self) -> list[list[str]]:
        unique = self._declared.unique or []
        return [
            list(map(str, keys)) for keys in (unique if all(isinstance(each, list) for each in unique) else [unique])
        ]

    def find_table_violations(self, table: Table) -> Findings:
        """Check the rules that compare rows, with one more pass for each."""
        findings, names = Findings(), table.source.column_names
        all_rules = self._list_rules(names)
        parsers = table.plan.parsers | {table.plan.target.name: table.plan.target.parser}
        rules_by_name = {name: ColumnRules(name, None, []) for name in names} | {
            each.name: each for each in reversed(all_rules)
        }
        combinations = [[each] for each in all_rules if each.is_unique]
        combinations += [
            [rules_by_name[str(match_column_name(key, names))] for key in keys]
            for keys in self._list_unique_combinations()
        ]
        for combination in combinations:
            batches = table.batches.iterate_results(partial(_hash_rows, combination, parsers))
            hashes, row_ids = map(np.concatenate, zip(*batches, strict=True))
            description = ", ".join(f"'{each.name}'" for each in combination)
            findings.record_rows(f"{description} fails unique", np.isin(hashes, find_repeated(hashes)), row_ids)
        for rules in all_rules:
            for expected in rules.value_sets:
                found = set().union(
                    *table.batches.iterate_results(partial(_collect_values, rules, parsers[rules.name]))
                )
                if differences := sorted(map(str, found ^ expected)):
                    rule = f"'{rules.name}' fails unique_values_eq, by {format_list(differences)}"
                    raise InputError(f"{table.source.name} does not meet the schema: {rule}.")
        if index := self._declared.index:
            row_numbers = pd.DataFrame({0: np.arange(table.batches.sum_batches(len))})
            column = pandera.Column(checks=ColumnRules("", None, index.checks).row_checks)
            for _, rule, indices in _run_pandera({0: column}, row_numbers):
                findings[f"the index, which numbers the rows from 0, fails {rule}"] = Occurrences(len(indices))
        return findings

    def check_sample(self, table: Table) -> None:
        """Check `table` against an inferred schema, which tolerates as many failures as honest data has."""
        sample = table.sample.select_rows(
            np.arange(0, len(table.sample), -(-len(table.sample) // _INFERRED_CHECK_ROWS))
        )
        findings = Findings()
        for (name, rule), mask in self.find_row_violations(sample, table.plan.parsers, {}).items():
            if rule != _NOT_NULLABLE:  # words such as `on request` may stand for a missing number
                has_digit = pc.match_substring_regex(cast_to_text(sample.columns[name]), r"\d").fill_null(False)
                mask = mask & has_digit.to_numpy(zero_copy_only=False)
            max_share = _MAX_NULL_SHARE if rule == _NOT_NULLABLE else _MAX_WRONG_TYPE_SHARE
            if name != table.plan.target.name and mask.sum() > max(3, max_share * len(sample)):
                findings.record_rows(f"'{name}' fails {rule}", mask, sample.row_ids, sample.columns[name])
        self.raise_violations(table, findings)

    @staticmethod
    def raise_violations(table: Table, violations: Findings) -> None:
        if violations:
            failures = [
                f"{rule} in {format_count(rows.count, 'row')}: {rows.format_examples(table.format_row_location)}"
                for rule, rows in violations.items()
            ]
            raise InputError(f"{table.source.name} does not meet the schema. {'; '.join(failures[:8])}.")


def _run_pandera(columns: dict[int, Any], frame: pd.DataFrame) -> list[tuple[int, str, np.ndarray]]:
    """Return the column, the rule and the failing rows of each failure. A check that cannot run fails every row."""
    try:
        pandera.DataFrameSchema({str(i): each for i, each in columns.items()}).validate(
            frame.rename(columns=str), lazy=True, inplace=True
        )
    except SchemaErrors as errors:
        cases: Any = errors.failure_cases
        return [
            (
                int(column),
                str(rule),
                indices if len(indices := group["index"].dropna().to_numpy(int)) else np.arange(len(frame)),
            )
            for (column, rule), group in cases.groupby(["column", "check"], sort=False)
        ]
    return []


def _hash_rows(
    combination: list[ColumnRules], parsers: Mapping[str, ColumnParser], batch: RawBatch
) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes and row ids of the rows that have a value in any column of `combination`."""
    # A float cannot tell long identifiers apart, so integers are compared as text.
    as_compared = [replace(each, dtype="str") if "int" in each.dtype_name else each for each in combination]
    frame = pd.concat(
        [each.convert_cells(batch.columns[each.name], parsers[each.name])[0] for each in as_compared], axis=1
    )
    is_counted = batch.get_valid_mask() & np.asarray(frame.notna().any(axis=1))
    hash_frame: Any = pd.util.hash_pandas_object  # pyright: ignore[reportAttributeAccessIssue]
    return hash_frame(frame, index=False).to_numpy()[is_counted], batch.row_ids[is_counted]


def _collect_values(rules: ColumnRules, parser: ColumnParser, batch: RawBatch) -> set[Any]:
    values = rules.convert_cells(batch.columns[rules.name], parser)[0]
    return set(values.loc[batch.get_valid_mask()].dropna().unique()[:10_000].tolist())
