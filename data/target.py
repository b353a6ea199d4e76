"""The column to predict: whether it holds amounts or classes, and how its cells are parsed."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ..settings.errors import InputError, format_list
from ..settings.limits import MAX_CLASSES
from .parsers.column import ColumnParser
from .parsers.names import is_money_name
from .parsers.number_grammar import match_quantity
from .parsers.text import UNCALCULATED, factorize_cells, factorize_cleaned_cells, is_absent
from .parsers.units import get_measure
from .rows import Labels, fold_label

_MAX_INFERRED_GRADES = 10


@dataclass(frozen=True)
class Target:
    parser: ColumnParser
    classes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.parser.name

    @property
    def task(self) -> str:
        return "classification" if self.classes else "regression"

    def parse(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Return the amounts or class indices, with NaN where there is none, and the mask of unreadable cells."""
        parsed = self.parser.parse(cells)
        values = parsed.fields[self.name]
        if not isinstance(values, Labels):
            return values, parsed.unreadable
        index_by_label = {fold_label(label): float(i) for i, label in enumerate(self.classes)}
        indices = values.map_levels([index_by_label.get(level, np.nan) for level in values.folded], np.nan, float)
        return indices, parsed.unreadable | (np.isnan(indices) & (values.codes >= 0))


def list_class_candidates(cells: pa.Array) -> pa.Array:
    """Return a batch's distinct cells, up to a number that is well past the limit on classes."""
    max_count = 20 * MAX_CLASSES
    first, _ = factorize_cells(cells[: 5 * max_count])
    return (first if len(first) > max_count else factorize_cells(cells)[0])[:max_count]


def infer_target(parser: ColumnParser, sample: pa.Array, candidates: list[pa.Array], task: str | None) -> Target:
    """`candidates` holds the result of `list_class_candidates` for every batch, and `task` is from --task."""
    texts = [text for text in factorize_cleaned_cells(sample[:2000])[0] if not is_absent(text)]
    if texts == [UNCALCULATED]:
        raise InputError(
            f"The target '{parser.name}' holds formulas without computed values. To compute them, open the workbook "
            "in a spreadsheet program and save it."
        )
    if parser.kind in ("compound", "date") and task != "classification":
        raise InputError(
            f"The target '{parser.name}' holds cells such as '{texts[0][:80]}', not single numbers. "
            "If these are classes, give --task classification."
        )
    non_number = next((text for text in texts if match_quantity(text) is None), None)
    if task == "regression" and parser.kind == "category" and non_number:
        raise InputError(
            f"The target '{parser.name}' holds text such as '{non_number[:80]}', so regression cannot predict it."
        )
    if task != "classification" and parser.kind == "category" and not non_number:
        _check_single_dimension(parser.name, texts)
    if task == "classification" or (task is None and _holds_classes(parser, sample)):
        return _build_class_target(parser, candidates)
    number_format = parser.number
    if not number_format.bare_may_be_unscaled:  # the model must not store what the test rows' targets decide
        number_format = replace(number_format, magnitude_range=None)
    return Target(replace(parser, kind="number" if parser.kind == "category" else parser.kind, number=number_format))


def _check_single_dimension(name: str, texts: list[str]) -> None:
    """Refuse amounts in units that do not convert, such as rents per week and per square metre."""
    units = {
        get_measure(unit).dimension: unit
        for text in texts
        if (found := match_quantity(text)) and (unit := found.affix.unit)
    }
    if len(units) > 1 and len(texts) > _MAX_INFERRED_GRADES:
        raise InputError(
            f"The target '{name}' mixes the units {format_list(sorted(units.values()))}, which do not convert. "
            f"Use only the cells in one with --unit '{name}=UNIT', or give --task classification."
        )


def _holds_classes(parser: ColumnParser, sample: pa.Array) -> bool:
    """Words are classes, and so are a few integer grades, unless they are amounts of money or have a unit."""
    if parser.kind != "number":
        return True
    values = parser.number.parse(sample).values
    values = values[~np.isnan(values)]
    grades = np.unique(values)
    is_few = len(grades) <= min(_MAX_INFERRED_GRADES, max(2, len(values) / 5))
    is_amount = len(grades) > 2 and (parser.unit or is_money_name(parser.name))
    return is_few and bool(np.all(grades == np.round(grades))) and not is_amount


def _build_class_target(parser: ColumnParser, candidates: list[pa.Array]) -> Target:
    texts = sorted({text for cells in candidates for text in factorize_cleaned_cells(cells)[0]})
    levels = parser.category.parse(pa.array(texts, pa.string()))[0].levels
    amounts = {level: quantity.compute_value(".") for level in levels if (quantity := match_quantity(level))}
    if len(amounts) > 1 and {level.casefold() for level in levels if level not in amounts} <= {"na", "none"}:
        levels = list(amounts)
    if len(levels) > MAX_CLASSES:
        words = [level[:40] for level in levels if level not in amounts]
        cause = f" It is not read as numbers because of cells such as {format_list(words, 3)}." if words else ""
        raise InputError(f"The target '{parser.name}' has over {MAX_CLASSES} classes, which is the limit.{cause}")
    if len(levels) < 2:
        state = "constant" if levels else "empty"
        raise InputError(f"The target '{parser.name}' is {state}: there is nothing to learn.")
    classes = sorted(levels, key=lambda level: (amounts.get(level, np.inf), fold_label(level)))
    return Target(ColumnParser(parser.name, "category", category=parser.category), tuple(classes))
