"""Column parsers in `model.json`. The keys here are the stored format, so a renamed field does not change them."""

import math
from typing import Any

from .category import CategoryFormat
from .column import ColumnParser
from .date import DateFormat
from .number import NumberFormat
from .units import MULTIPLIER_SPELLINGS, MULTIPLIERS


def serialize_parser(parser: ColumnParser) -> dict[str, Any]:
    number, date, category = parser.number, parser.date, parser.category
    return {
        "name": parser.name,
        "kind": parser.kind,
        "number": {
            "decimal": number.decimal,
            "multiplier": number.multiplier,
            "unit": number.unit,
            "is_money": number.is_money,
            "bare_may_be_unscaled": number.bare_may_be_unscaled,
            "magnitude_range": number.magnitude_range,
        },
        "date": {"order": date.order, "year_range": date.year_range, "time_zone": date.time_zone},
        "category": {"code_width": category.code_width, "ignores_full_stop": category.ignores_full_stop},
        "blank_is_false": parser.blank_is_false,
        "compound_style": parser.compound_style,
        "parts": {key: serialize_parser(part) for key, part in parser.parts.items()},
        "default": parser.default,
        "is_optional": parser.is_optional,
    }


def deserialize_parser(stored: dict[str, Any]) -> ColumnParser:
    number, date, category = stored["number"], stored["date"], stored["category"]
    return ColumnParser(
        name=stored["name"],
        kind=stored["kind"],
        number=NumberFormat(
            decimal=number["decimal"],
            multiplier=number["multiplier"],
            unit=number["unit"],
            is_money=number["is_money"],
            bare_may_be_unscaled=number["bare_may_be_unscaled"],
            magnitude_range=number["magnitude_range"] and tuple(number["magnitude_range"]),
        ),
        date=DateFormat(date["order"], tuple(date["year_range"]), date["time_zone"]),
        category=CategoryFormat(category["code_width"], category["ignores_full_stop"]),
        blank_is_false=stored["blank_is_false"],
        compound_style=stored["compound_style"],
        parts={key: deserialize_parser(part) for key, part in stored["parts"].items()},
        default=stored["default"],
        is_optional=stored["is_optional"],
    )


def migrate_format_1_parser(stored: dict[str, Any]) -> dict[str, Any]:
    """Convert a format 1 `reading` to a format 2 parser that gives the values which its model was trained on."""
    number = stored["number"]
    multiplier = MULTIPLIER_SPELLINGS.get(number["multiplier"], "")
    # Format 1 rescaled a bare number if that moved it nearer to `typical`, which is the geometric middle of this range.
    half_width = math.sqrt(max(MULTIPLIERS[multiplier], 1 / MULTIPLIERS[multiplier]))
    # Under a heading with %, training took bare numbers as written.
    may_be_unscaled = bool(multiplier and number["typical"]) and "%" not in stored["name"]
    magnitude_range = [number["typical"] / half_width, number["typical"] * half_width] if may_be_unscaled else None
    return {
        "name": stored["name"],
        "kind": stored["kind"],
        "number": {
            "decimal": number["decimal"],
            "multiplier": multiplier,
            "unit": number["unit"],
            "is_money": False,
            "bare_may_be_unscaled": may_be_unscaled,
            "magnitude_range": magnitude_range,
        },
        "date": {"order": stored["order"], "year_range": [1950, 2049], "time_zone": "UTC"},
        "category": {"code_width": stored["width"], "ignores_full_stop": False},
        "blank_is_false": False,
        "compound_style": stored["style"],
        "parts": {key: migrate_format_1_parser(part) for key, part in stored["parts"].items()},
        "default": None,
        "is_optional": False,
    }
