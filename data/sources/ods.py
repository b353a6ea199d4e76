"""Reads the sheets of an OpenDocument workbook as the text that their cells show."""

from datetime import timedelta
from xml.etree import ElementTree
from zipfile import ZipFile

from pydantic import TypeAdapter

from ..parsers.text import UNCALCULATED
from .sheet import MergedRange, Sheet, SheetBuilder, format_duration, format_number, format_percentage

_DURATION = TypeAdapter(timedelta)  # parses ISO 8601
_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)


class OdsWorkbook:
    """All sheets are in one XML part, so they are read together."""

    def __init__(self, archive: ZipFile, file_name: str) -> None:
        self._sheets: dict[str, Sheet] = {}
        self.visible_sheet_names: list[str] = []
        hidden_styles, builder, row_index = set(), SheetBuilder(file_name), 0
        with archive.open("content.xml") as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag == _TABLE + "table-row":
                    row_index += _add_rows(builder, row_index, element)
                    element.clear()
                elif element.tag == _STYLE + "style" and element.find(f"*[@{_TABLE}display='false']") is not None:
                    hidden_styles.add(element.get(_STYLE + "name"))
                elif element.tag == _TABLE + "table":
                    name = element.attrib[_TABLE + "name"]
                    self._sheets[name] = builder.build_sheet()
                    self.visible_sheet_names += [name] * (element.get(_TABLE + "style-name") not in hidden_styles)
                    builder, row_index = SheetBuilder(file_name), 0
        self.sheet_names = list(self._sheets)

    def read_sheet(self, name: str) -> Sheet:
        return self._sheets[name]


def _add_rows(builder: SheetBuilder, row_index: int, row: ElementTree.Element) -> int:
    """Add the repeats of `row` that start at `row_index`, and return their number."""
    row_repeats = int(row.get(_TABLE + "number-rows-repeated", 1))
    columns, texts, column = [], [], 0
    for cell in row:
        column_repeats = int(cell.get(_TABLE + "number-columns-repeated", 1))
        if cell.tag == _TABLE + "table-cell" and (text := _read_cell(cell)):
            builder.check_extent(row_index + row_repeats - 1, column + column_repeats - 1)
            columns += range(column, column + column_repeats)
            texts += [text] * column_repeats
            height, width = (int(cell.get(f"{_TABLE}number-{axis}-spanned", 1)) for axis in ("rows", "columns"))
            if height * width > 1:
                builder.merged_ranges.append(MergedRange(row_index, column, row_index + height - 1, column + width - 1))
        column += column_repeats
    for repeat in range(row_repeats if columns else 0):
        builder.add_row(row_index + repeat, columns, texts)
    return row_repeats


def _read_cell(cell: ElementTree.Element) -> str:
    match cell.get(_OFFICE + "value-type"):
        case "float" | "currency":
            return format_number(float(cell.attrib[_OFFICE + "value"]))
        case "percentage":
            return format_percentage(float(cell.attrib[_OFFICE + "value"]))
        case "date":
            return cell.attrib[_OFFICE + "date-value"]
        case "time":
            return format_duration(_DURATION.validate_python(cell.attrib[_OFFICE + "time-value"]))
        case "boolean":
            return cell.attrib[_OFFICE + "boolean-value"].capitalize()
    paragraphs = cell.findall(_TEXT + "p")
    if not paragraphs and cell.get(_TABLE + "formula") and not cell.get(_OFFICE + "value-type"):
        return UNCALCULATED
    for space in cell.iter(_TEXT + "s"):
        space.text = " "
    return "\n".join("".join(paragraph.itertext()) for paragraph in paragraphs)
