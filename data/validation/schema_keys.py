"""Refuses the keys of a pandera YAML schema that fitflow would not enforce. pandera itself ignores many in silence."""

from collections.abc import Collection, Mapping
from typing import Any

from ...settings.errors import format_suggestion

_DESCRIPTIVE_KEYS = {"name", "title", "description", "metadata", "report_duplicates"}
# Cells are always coerced to the declared type, and a cell that does not fit is a failure.
_COMMON_KEYS = _DESCRIPTIVE_KEYS | {"dtype", "checks", "coerce", "unique", "drop_invalid_rows"}
_TABLE_KEYS = _COMMON_KEYS | {"columns", "index", "strict", "ordered", "unique_column_names", "add_missing_columns"}
_TABLE_KEYS |= {"schema_type", "version", "api", "dataframe_library"}
_COLUMN_KEYS = _COMMON_KEYS | {"nullable", "required", "regex", "default"}
_CHECK_NAMES = {"equal_to", "not_equal_to", "greater_than", "greater_than_or_equal_to", "less_than"}
_CHECK_NAMES |= {"less_than_or_equal_to", "in_range", "between", "eq", "ne", "gt", "ge", "lt", "le", "isin", "notin"}
_CHECK_NAMES |= {"str_contains", "str_endswith", "str_length", "str_matches", "str_startswith", "unique_values_eq"}
_CHECK_OPTIONS = {"check_name", "name", "title", "description", "error", "ignore_na", "n_failure_cases"}
# These are accepted only when they are false or empty.
_UNSUPPORTED_KEYS = {
    "drop_invalid_rows": "fitflow stops at a broken rule rather than dropping rows",
    "raise_warning": "a broken rule always stops training",
    "groupby": "rules apply to all rows",
    "groups": "rules apply to all rows",
    "parsers": "a YAML file cannot hold code",
    "parser_source": "a YAML file cannot hold code",
    "on_missing": "use 'required'",
    "on_missing_columns": "use 'required'",
}
_RETIRED_KEYS = {"allow_duplicates": "unique", "pandas_dtype": "dtype"}


def check_schema_keys(stored: Any) -> None:
    """Raise a ValueError that names the first key which is unknown or would not be enforced."""
    if not isinstance(stored, dict) or not isinstance(stored.get("columns"), dict):
        raise ValueError("it needs a 'columns' section.")
    _check_section(stored, _TABLE_KEYS)
    for component in [*stored["columns"].values(), *(stored.get("index") or [])]:
        _check_section(component or {}, _COLUMN_KEYS | _CHECK_NAMES)
    index = stored.get("index") or []
    if len(index) > 1 or any(
        level.get("name") or not str(level.get("dtype") or "int").startswith("int") for level in index
    ):
        raise ValueError("the key 'index' can only describe row numbers from 0. Declare the values as a column.")


def _check_section(section: Mapping[str, Any], known_keys: Collection[str]) -> None:
    _check_keys(section, known_keys)
    checks = section.get("checks")
    inline = {name: section[name] for name in section if name in _CHECK_NAMES}
    if inline and checks is not None:
        raise ValueError(f"pandera ignores '{next(iter(inline))}' beside 'checks'. Move it under 'checks'.")
    if isinstance(checks, list):
        named = [((check.get("options") or {}).get("check_name"), check) for check in checks]
    else:
        named = list((checks or inline).items())
    for name, arguments in named:
        _check_keys({name: True}, _CHECK_NAMES)
        if isinstance(arguments, dict):
            _check_keys(arguments.get("options") or {}, _CHECK_OPTIONS)
            _check_keys(arguments, arguments.keys())  # pandera rejects an unknown argument by itself


def _check_keys(section: Mapping[Any, Any], known_keys: Collection[str]) -> None:
    for key, value in section.items():
        if key in _RETIRED_KEYS:
            raise ValueError(f"pandera no longer reads the key '{key}'. Use '{_RETIRED_KEYS[key]}'.")
        if key in _UNSUPPORTED_KEYS:
            if value:
                raise ValueError(f"the key '{key}' is not supported: {_UNSUPPORTED_KEYS[key]}.")
        elif key not in known_keys:
            raise ValueError(f"there is no key '{key}'. {format_suggestion(str(key), known_keys)}")
