"""Excel and OpenDocument workbooks. A number stays a number, and all else becomes text."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import IO

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from m2pi.model.cells import TableError, listing, name_of
from search.data.files.reading import HEAD_ROWS, Reading, filled, in_chunks
from search.data.files.source import Source, seekable

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_NO_VALUE = re.compile(rb"(f>|<(\w+:)?f [^>]*/>)\s*(<(\w+:)?v ?/>|<(\w+:)?v></|</(\w+:)?c>)")


def read_workbook(source: Source, reading: Reading) -> Iterator[pd.DataFrame]:
    """The rows of the sheet that holds the table."""
    with source.open() as stream:
        file = seekable(stream)
        try:
            sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), reading)
        except CalamineError as error:
            raise TableError(f"the file cannot be read as a workbook: {error}") from None
        head = _head(sheet)
        index = reading.find_header(head)
        reading.note_titles(head[:index])
        if source.suffix in (".xlsx", ".xlsm"):
            _find_unsaved_formulas(file, sheet.name, index + 2, reading)
    names = [name_of(cell) for cell in head[index]]
    rows = ([_value(cell) for cell in row] for row in islice(_rows(sheet), index + 1, None))
    yield from in_chunks(rows, names, index + 2)


def _value(cell: object) -> float | str | None:
    return float(cell) if type(cell) in (int, float) else str(cell) or None  # type: ignore[arg-type]


def _rows(sheet: CalamineSheet) -> Iterator[list]:
    """From cell A1, wherever the first value is."""
    width = sheet.total_width + 1
    return ([""] * (width - len(row)) + row for row in sheet.iter_rows())


def _head(sheet: CalamineSheet) -> list[list]:
    return list(islice(_rows(sheet), (sheet.start or (0, 0))[0] + HEAD_ROWS))


def _choose_sheet(book: CalamineWorkbook, reading: Reading) -> CalamineSheet:
    """The one that was named; or else the only table with the wanted columns, or in sight."""
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    if not (sheets := [sheet for sheet in sheets if sheet.height]):
        raise TableError("the file is empty")
    visible = {one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible}

    def rank(sheet: CalamineSheet) -> tuple[bool, ...]:
        head = _head(sheet)
        index = reading.find_header(head)
        named = reading.matches(head[index]) >= max(len(reading.wanted), 1)
        # In a sheet that describes the columns, their names run down, under a header of its own.
        heads = all(len(filled(row)) < len(filled(head[index])) for row in head[:index])
        table = min(sheet.height, sheet.width) > 1
        return named and table, named, sheet.name in visible, table, heads

    if reading.roles.sheet is None:
        ranks = [rank(sheet) for sheet in sheets]
        chosen = [sheet for sheet, own in zip(sheets, ranks, strict=True) if own == max(ranks)]
        if len(chosen) == 1 < len(sheets):
            reading.notes.append(f"the table is that of the sheet {chosen[0].name!r}")
    else:
        chosen = [sheet for sheet in sheets if sheet.name == reading.roles.sheet]
    if len(chosen) != 1:
        raise TableError(f"give --sheet one of {listing(sheet.name for sheet in chosen or sheets)}")
    return chosen[0]


def _find_unsaved_formulas(file: IO[bytes], name: str, first_row: int, reading: Reading) -> None:
    """A program may write a formula without its value. Calamine gives that as an empty cell."""
    if not zipfile.is_zipfile(file):
        return
    archive = zipfile.ZipFile(file)
    parts = [part for part in archive.namelist() if part.startswith("xl/worksheets/")]
    if not any(_NO_VALUE.search(archive.read(part)) for part in parts):
        return
    import openpyxl  # slow, to import and to read with

    with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it lacks
        formulas, values = (
            openpyxl.load_workbook(file, read_only=True, data_only=saved)[name].iter_rows(first_row)
            for saved in (False, True)
        )
        for written, saved in zip(formulas, values, strict=True):
            for cell, value in zip(written, saved, strict=True):
                if cell.data_type == "f" and value.value is None and value.data_type == "n":
                    reading.unsaved.setdefault(cell.column - 1, {})[cell.row] = cell.coordinate
