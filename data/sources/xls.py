"""Reads the sheets of a binary Excel workbook. The format limits a sheet to 65,536 rows and 256 columns."""

from datetime import datetime, time, timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from .sheet import MergedRange, Sheet, SheetBuilder, format_datetime, format_duration, format_number


class XlsWorkbook:
    def __init__(self, path: Path) -> None:
        try:
            with path.open("rb") as file:  # from a path, calamine would go by the suffix
                self._workbook = CalamineWorkbook.from_filelike(file)
        except CalamineError as error:
            raise ValueError(error) from None
        self._file_name = path.name
        self.sheet_names = self._workbook.sheet_names
        sheets = self._workbook.sheets_metadata
        self.visible_sheet_names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]

    def read_sheet(self, name: str) -> Sheet:
        sheet, builder = self._workbook.get_sheet_by_name(name, load_merged_cells=True), SheetBuilder(self._file_name)
        for row_index, values in enumerate(sheet.to_python(skip_empty_area=False)):
            columns = [j for j, value in enumerate(values) if value != ""] if values.count("") < len(values) else []
            builder.add_row(row_index, columns, [_format_value(values[j]) for j in columns])
        builder.merged_ranges += [MergedRange(*first, *last) for first, last in sheet.merged_cell_ranges]
        return builder.build_sheet()


def _format_value(value: object) -> str:
    match value:
        case float():
            return format_number(value)
        case datetime():
            return format_datetime(value)
        case time():
            return format_duration(datetime.combine(datetime.min, value) - datetime.min)
        case timedelta():
            return format_duration(value)
    return str(value)
