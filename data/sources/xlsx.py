"""Reads the sheets of an xlsx workbook (ECMA-376) as the text that their cells show.

calamine builds a dense grid out to the farthest cell, and exposes neither number formats nor formulas. openpyxl is
several times slower.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cache, cached_property, partial
from string import digits
from xml.etree import ElementTree
from zipfile import ZipFile

from ..parsers.text import UNCALCULATED
from .sheet import (
    MergedRange,
    Sheet,
    SheetBuilder,
    disambiguate_decimal,
    format_datetime,
    format_duration,
    format_number,
    format_percentage,
)

# Built-in number formats that are not plain numbers. Those from 27 to 36 and 50 to 58 are East Asian.
_BUILTIN_FORMATS = dict.fromkeys([*range(14, 18), 22, *range(27, 32), 36, *range(50, 55), 57, 58], "yyyy-mm-dd")
_BUILTIN_FORMATS |= dict.fromkeys([*range(18, 22), *range(32, 36), 45, 47, 55, 56], "h:mm:ss")
_BUILTIN_FORMATS |= {9: "0%", 10: "0.00%", 46: "[h]:mm:ss"}
_FORMAT_LITERALS = re.compile(r'"[^"]*"|[\\_*!].|\[(?!(?:h+|m+|s+)\])[^\]]*\]|general', re.IGNORECASE)
_ESCAPED_CHARACTER = re.compile(r"_x(00[0-9A-Fa-f]{2})_")
# From this serial number on, a cell that shows only a time is a timestamp rather than a duration.
_MIN_TIMESTAMP_SERIAL = 10_000


class XlsxWorkbook:
    def __init__(self, archive: ZipFile, file_name: str) -> None:
        self._archive, self._file_name = archive, file_name
        workbook_path = self._find_related_parts("", "officeDocument").popitem()[1]
        self._find_parts = partial(self._find_related_parts, workbook_path)
        root = self._parse_part(workbook_path)
        self._namespace = root.tag.removesuffix("workbook")
        self._uses_1904_dates = _has_flag(root.find("{*}workbookPr"), "date1904")
        # A program that cannot compute formulas stores 0 for their values, and asks Excel to compute them.
        self._has_placeholder_values = _has_flag(root.find("{*}calcPr"), "fullCalcOnLoad")
        worksheets = self._find_parts("worksheet")
        self._sheet_paths: dict[str, str] = {}
        self.visible_sheet_names: list[str] = []
        for sheet in root.iterfind("{*}sheets/{*}sheet"):
            relationship = next(value for key, value in sheet.items() if key.endswith("}id"))
            if relationship in worksheets:
                self._sheet_paths[sheet.attrib["name"]] = worksheets[relationship]
                self.visible_sheet_names += [sheet.attrib["name"]] * (sheet.get("state", "visible") == "visible")
        self.sheet_names = list(self._sheet_paths)

    def read_sheet(self, name: str) -> Sheet:
        builder, row_index = SheetBuilder(self._file_name), -1
        for element in self._iterate_elements(self._sheet_paths[name], "row", "mergeCell"):
            if element.tag.endswith("row"):
                row_index = int(element.get("r", row_index + 2)) - 1
                builder.add_row(row_index, *self._read_row(element))
            elif ":" in (reference := element.attrib["ref"]):
                first, last = map(_parse_cell_reference, reference.split(":"))
                builder.merged_ranges.append(MergedRange(*first, *last))
        return builder.build_sheet()

    def _read_row(self, row: ElementTree.Element) -> tuple[list[int], list[str]]:
        columns, texts, column = [], [], -1
        value_tag, formula_tag, formatters = self._namespace + "v", self._namespace + "f", self._formatters
        for cell in row:
            reference, cell_type, value = cell.get("r"), cell.get("t", "n"), cell.findtext(value_tag)
            column = _parse_column_letters(reference.rstrip(digits)) if reference else column + 1
            if (
                (not value or value == "0")
                and cell.find(formula_tag) is not None
                and self._is_uncalculated(value, cell_type)
            ):
                text = UNCALCULATED
            elif cell_type == "n":
                formatter = formatters.get(cell.get("s"), format_number)
                # Most values are short enough to be the text already, and converting them is slow.
                is_text = formatter is format_number and value and len(value) < 15 and value[-1] != "0"
                text = value and (disambiguate_decimal(value) if is_text else formatter(float(value)))
            elif cell_type == "s":
                text = value and self._shared_strings[int(value)]
            elif cell_type == "inlineStr":
                text = "".join(map(_read_rich_text, cell.iterfind("{*}is")))
            elif cell_type == "b":
                text = value and str(value in ("1", "true"))
            else:  # an error, a formula's string, or an ISO 8601 date
                text = value
            if text:
                columns.append(column)
                texts.append(text)
        return columns, texts

    def _is_uncalculated(self, value: str | None, cell_type: str) -> bool:
        if value == "0":
            return self._has_placeholder_values
        return value is None or cell_type != "str"  # a formula may compute the empty string

    @cached_property
    def _shared_strings(self) -> list[str]:
        paths = self._find_parts("sharedStrings").values()
        return [_read_rich_text(item) for path in paths for item in self._iterate_elements(path, "si")]

    @cached_property
    def _formatters(self) -> dict[str | None, Callable[[float], str]]:
        """The function that formats a number, by the cell's style attribute."""
        formatters: dict[str | None, Callable[[float], str]] = {}
        for path in self._find_parts("styles").values():
            root = self._parse_part(path)
            custom = root.iterfind("{*}numFmts/{*}numFmt")
            codes = _BUILTIN_FORMATS | {int(each.attrib["numFmtId"]): each.get("formatCode", "") for each in custom}
            for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
                formatters[str(index)] = self._choose_formatter(codes.get(int(style.get("numFmtId", 0)), ""))
        return formatters | {None: formatters.get("0", format_number)}

    def _choose_formatter(self, format_code: str) -> Callable[[float], str]:
        symbols = _FORMAT_LITERALS.sub("", format_code).partition(";")[0].lower()
        if "[" in symbols:
            return lambda days: format_duration(timedelta(days))
        if re.search("[hs]", symbols) and "y" not in symbols:
            return self._format_time
        if re.search("[ymd]|^e|aaa", symbols):
            return self._format_date
        if "%" in symbols:
            return format_percentage
        if re.fullmatch("00+", symbols):
            return lambda value: format_number(value).zfill(len(symbols))
        return format_number

    def _format_time(self, serial: float) -> str:
        return self._format_date(serial) if serial >= _MIN_TIMESTAMP_SERIAL else format_duration(timedelta(serial))

    def _format_date(self, serial: float) -> str:
        if not 0 <= serial < 2_950_000 or (serial < 1 and not self._uses_1904_dates):
            return "#####"  # as Excel shows a number that is no date
        # The 1900 system counts a 29 February 1900 that did not exist.
        epoch = datetime(1904, 1, 1) if self._uses_1904_dates else datetime(1899, 12, 31 if serial < 61 else 30)
        return format_datetime(epoch + timedelta(milliseconds=round(serial * 86_400_000)))

    def _find_related_parts(self, source_path: str, relationship_type: str) -> dict[str, str]:
        """Return the paths of the parts that `source_path` refers to, by relationship id."""
        directory, name = posixpath.split(source_path)
        return {
            each.attrib["Id"]: posixpath.normpath(posixpath.join(directory, each.attrib["Target"])).lstrip("/")
            for each in self._parse_part(posixpath.join(directory, "_rels", f"{name}.rels"))
            if each.get("Type", "").endswith(f"/{relationship_type}")
        }

    def _parse_part(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._archive.read(path))

    def _iterate_elements(self, path: str, *names: str) -> Iterator[ElementTree.Element]:
        """Stream the elements `names` of a large part, and free each after use."""
        tags = {self._namespace + name for name in names}
        with self._archive.open(path) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag in tags:
                    yield element
                    element.clear()


def _has_flag(element: ElementTree.Element | None, attribute: str) -> bool:
    return element is not None and element.get(attribute) in ("1", "true")


def _read_rich_text(element: ElementTree.Element) -> str:
    """Join the runs of a string, without its phonetic guides."""
    runs = (
        child.text if child.tag.endswith("}t") else child.findtext("{*}t")
        for child in element
        if not child.tag.endswith("rPh")
    )
    text = "".join(filter(None, runs))
    return _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), text) if "_x" in text else text


@cache
def _parse_column_letters(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**i for i, letter in enumerate(reversed(letters[:4].upper()))) - 1


def _parse_cell_reference(reference: str) -> tuple[int, int]:
    letters = reference.rstrip(digits)
    return int(reference.removeprefix(letters)) - 1, _parse_column_letters(letters)
