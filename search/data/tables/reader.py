"""Reads a CSV, TSV, Parquet or Excel file as DataFrames, and interprets no cell.

A text file's or workbook's cells stay text. The index holds the row numbers that messages cite.
"""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, dropwhile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError, CalamineWorkbook

from m2pi.model.cells import TableError, listing, name_of
from search.data.tables.roles import Roles
from search.errors import InputError

DELIMITERS = ",;\t|"
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
CHUNK_CELLS = 1_000_000


@contextmanager
def naming_source(source: object) -> Iterator[None]:
    """Turn what is wrong with a table into an InputError that names it."""
    try:
        yield
    except TableError as error:
        raise InputError(f"{source}: {error}") from None


def read_table(path: Path, roles: Roles) -> pd.DataFrame:
    """The whole file."""
    return pd.concat(read_chunks(path, roles))


def read_chunks(path: Path, roles: Roles) -> Iterator[pd.DataFrame]:
    """The file's rows, a bounded number at a time. It raises TableError if there are none."""
    suffix = path.suffix.lower()
    read = _parquet if suffix in PARQUET else _workbook if suffix in WORKBOOKS else _delimited
    rows = 0
    try:
        if not path.is_file():
            raise TableError("it is not a regular file" if path.exists() else "no such file")
        for chunk in read(path, roles):
            rows += len(chunk)
            yield chunk
    except (OSError, csv.Error, pa.ArrowException, CalamineError) as error:
        raise TableError(f"the file cannot be read: {error}") from None
    if not rows:
        raise TableError("it has column names but no rows")


def _frame(batch: pa.RecordBatch, names: list[str], first_row: int) -> pd.DataFrame:
    frame = batch.to_pandas(ignore_metadata=True, use_threads=False)
    frame.columns = names
    frame.index = pd.RangeIndex(first_row, first_row + len(frame))
    return frame


def _parquet(path: Path, roles: Roles) -> Iterator[pd.DataFrame]:
    with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
        names = file.schema_arrow.names
        kept = [i for i, name in enumerate(names) if not name.startswith("__index_level_")]
        row = 1
        for batch in file.iter_batches(1 + CHUNK_CELLS // max(len(names), 1)):
            yield _frame(batch.select(kept), [names[i] for i in kept], row)
            row += len(batch)


def _workbook(path: Path, roles: Roles) -> Iterator[pd.DataFrame]:
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    if not (filled := [sheet for sheet in sheets if sheet.height]):
        raise TableError("the file is empty")
    if roles.sheet is None:  # a sheet of notes, in one row or column, is no rival to a table
        chosen = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    else:
        chosen = [sheet for sheet in filled if sheet.name == roles.sheet]
    if len(chosen) != 1:
        raise TableError(f"give --sheet one of {listing(sheet.name for sheet in filled)}")
    sheet = chosen[0]

    def text(cell: object) -> str:
        name = name_of(cell)
        return name.replace(".", roles.decimal or ".") if isinstance(cell, float) else name

    names, *rows = ([text(cell) for cell in row] for row in sheet.to_python())
    first_row = (sheet.start or (0, 0))[0] + 2
    frame = pd.DataFrame(rows, range(first_row, first_row + len(rows)), names, dtype="str")
    yield frame.mask(frame == "")


def _delimited(path: Path, roles: Roles) -> Iterator[pd.DataFrame]:
    encoding = roles.encoding or "utf-8"
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except LookupError:
        raise TableError(f"--encoding {encoding} is not a known encoding") from None
    try:
        names, delimiter = _header(path, roles, encoding)
        row = 1
        for batch in _batches(path, len(names), delimiter, encoding):
            _check_quotes(batch, delimiter, row)
            yield _frame(batch, names, row).loc[2:]
            row += len(batch)
    except (UnicodeError, pa.ArrowInvalid) as error:
        if isinstance(error, pa.ArrowInvalid) and "UTF8" not in str(error):
            raise
        raise TableError(
            f"it is not {encoding} text. Save it as UTF-8, or name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from None


def _header(path: Path, roles: Roles, encoding: str) -> tuple[list[str], str]:
    """The column names, and what separates them."""
    with io.TextIOWrapper(pa.input_stream(path), encoding) as file:
        lines = dropwhile(str.isspace, (line.removeprefix("\ufeff") for line in file))
        if not (first := next(lines, "")):
            raise TableError("the file is empty")
        delimiter = roles.delimiter or ("\t" if path.suffix.lower() == ".tsv" else _sniff(first))
        delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
        if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
            raise TableError(f"--delimiter takes one ASCII character or tab, not {delimiter!r}")
        names = next(csv.reader(chain([first], lines), delimiter=delimiter))
    return names, delimiter


def _sniff(header: str) -> str:
    try:
        return csv.Sniffer().sniff(header, DELIMITERS).delimiter
    except csv.Error:  # a single column
        return ","


def _batches(path: Path, width: int, delimiter: str, encoding: str) -> Iterator[pa.RecordBatch]:
    """Every row, the header included, checked to hold `width` cells."""
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.isspace():
            return "skip"
        ragged.append(row)
        return "error"

    fields = [str(position) for position in range(width)]
    try:
        yield from pyarrow.csv.open_csv(
            path,
            pyarrow.csv.ReadOptions(
                use_threads=False,  # with threads, a ragged row's number is not known
                block_size=max(1 << 20, 4096 * width),
                column_names=fields,
                encoding=encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(fields, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            raise TableError(
                f"row {ragged[0].number} has {ragged[0].actual_columns} cells where the first row "
                f"has {width}, split at {delimiter!r}: {ragged[0].text[:60]!r}. Correct that row "
                "or its quotes, delete any lines above the column names, or pass --delimiter."
            ) from None
        if "straddl" in str(error):
            raise TableError("a quote is not closed, or a row is longer than 1 MB") from None
        raise


def _check_quotes(batch: pa.RecordBatch, delimiter: str, first_row: int) -> None:
    """Refuse a cell that has swallowed the rows below it, which the parser lets pass."""
    if batch.num_columns == 1:
        return
    for position, cells in enumerate(batch.columns):
        content = cells.buffers()[2].to_pybytes()
        if b"\n" not in content and b"\r" not in content:
            continue
        broken = pc.indices_nonzero(pc.match_substring_regex(cells, r"[\r\n]"))
        for index in broken.to_pylist():
            text = cells[index].as_py()
            below = sum(1 for line in text.splitlines()[1:] if line)
            if below and text.count(delimiter) == below * (batch.num_columns - 1):
                raise TableError(
                    f"row {first_row + index}, column {position + 1}: a quote is not closed, so "
                    "the cell runs on over the rows below it"
                )
