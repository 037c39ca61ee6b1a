"""CSV and its kin. Every cell stays text."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import mode

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from m2pi.model.cells import NUMBER, TableError, listing
from search.data.files.reading import Reading, filled
from search.data.files.source import Source
from search.data.limits import MAX_LINE, check_width

DELIMITERS = [",", ";", "\t", "|"]
SNIFFED = 20_000  # characters
MOST_REMARKS = 20  # lines below the table
MOST_RAGGED = 1000  # rows, at which reading stops
MOST_SKIPPED = 1_000_000  # the same for lines of spaces


def read_delimited(source: Source, head: list[str], reading: Reading) -> Iterator[pd.DataFrame]:
    """The rows under the header, which is among the lines of `head`."""
    delimiter = _delimiter(source, head, reading)
    names, above, header = _names(head, delimiter, reading)
    skipped: list[int] = []  # the rows' numbers
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        skipped.append(row.number)
        if not row.text.isspace():
            ragged.append(row._replace(text=row.text[:60]))
        return "skip" if len(ragged) < MOST_RAGGED and len(skipped) < MOST_SKIPPED else "error"

    last = above + header  # the number of the last row that was read
    try:
        for batch in _batches(source, len(names), delimiter, last, on_ragged):
            gaps = [number for number in skipped if number > last]
            numbers = np.arange(last + 1, last + 1 + len(batch) + len(gaps))
            numbers = np.setdiff1d(numbers, gaps, assume_unique=True)[: len(batch)]
            _check_quotes(batch, delimiter, numbers)
            yield as_frame(batch, names, numbers)
            last = numbers[-1] if len(batch) else last
    except pa.ArrowInvalid as error:
        if "straddl" in str(error):
            raise TableError(
                f"after row {last}, a quote is not closed, or a row is far longer than the header"
            ) from None
        if len(ragged) < MOST_RAGGED:
            raise
    if not ragged[MOST_REMARKS:] and all(r.number > last and _is_remark(r) for r in ragged):
        if ragged:
            reading.notes.append(f"what lies below the table is left out: {ragged[0].text!r}")
    else:
        reading.faults.add(_ragged(ragged, len(names), delimiter))


def as_frame(batch: pa.RecordBatch, names: list[str], rows: range | np.ndarray) -> pd.DataFrame:
    """Arrow's rows under their names and numbers."""
    frame = batch.to_pandas(ignore_metadata=True, use_threads=False)
    frame.columns, frame.index = names, rows
    return frame


def _delimiter(source: Source, head: list[str], reading: Reading) -> str:
    declared = re.fullmatch(r'"?sep=(.)"?\n', head[0])  # Excel's way
    delimiter = reading.roles.delimiter or (declared and declared[1])
    if not delimiter and source.suffix == ".tsv":
        return "\t"
    if not delimiter:
        # Not one that only the cells hold, as in a list of tags.
        header = head[reading.find_header([re.split(r'[,;\t|"]', line) for line in head])]
        if not (offered := [one for one in DELIMITERS if one in header]):
            return "," if reading.whole and len(reading.wanted) == 1 else " "
        if len(offered) == 1:
            return offered[0]
        sample = "".join(head)[:SNIFFED].replace("\0", "")
        dialect = clevercsv.Detector().detect(sample, delimiters=offered)
        return (dialect and dialect.delimiter) or offered[0]
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
        raise TableError(f"--delimiter takes one ASCII character or tab, not {delimiter!r}")
    return delimiter


def _names(head: list[str], delimiter: str, reading: Reading) -> tuple[list[str], int, int]:
    """A name for each column, the lines above the header, and the header's own lines."""
    check_width(max(line.count(delimiter) for line in head) + 1)
    rows, ends, parser = [], [0], csv.reader(head, delimiter=delimiter)
    with suppress(csv.Error):  # a very long cell, which Arrow may still read
        for row in parser:
            rows.append(row)
            ends.append(parser.line_num)
    if not rows:
        raise TableError("its first line is no header: it holds one cell of over 128 kB")
    index = reading.find_header(rows)
    if not head[0].startswith("sep="):
        reading.note_titles(rows[:index])
    names, body = rows[index], [row for row in rows[index + 1 :] if filled(row)]
    if len(head) == ends[index + 1] == 1:
        raise TableError("it has column names but no rows")
    width = mode(map(len, body)) if body else len(names)
    body = [row for row in body if len(row) == width]
    if width < len(names) and not filled(names[width:]):
        names = names[:width]
    elif width > len(names) and not any(filled(row[len(names) :]) for row in body):
        names += [""] * (width - len(names))
    elif width == len(names) + 1 > 2:
        quoted = head[ends[index + 1]].startswith('"')
        names = [""] * _are_row_names([row[0] for row in body], quoted) + names
    return names, ends[index], ends[index + 1] - ends[index]


def _are_row_names(cells: list[str], quoted: bool) -> bool:
    """As R writes them: all different, and quoted, or else no measurements split at a comma."""
    if quoted or not any(map(NUMBER.fullmatch, cells)):
        return len(set(cells)) == len(cells) and (quoted or len(cells) > 2)
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    return len(numbers) == len(cells) > 2 and numbers == sorted(set(numbers))


def _batches(
    source: Source, width: int, delimiter: str, above: int, on_ragged: Callable[..., str]
) -> Iterator[pa.RecordBatch]:
    fields = [str(position) for position in range(width)]
    yield from pyarrow.csv.open_csv(
        source.open(),
        pyarrow.csv.ReadOptions(
            use_threads=False,  # with threads, a ragged row's number is not known
            block_size=min(max(1 << 20, 4096 * width), MAX_LINE),
            skip_rows=above,
            column_names=fields,
            encoding=source.encoding,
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


def _is_remark(row: pyarrow.csv.InvalidRow) -> bool:
    """Whether a line is a footnote, and not a row that was cut short or has another delimiter."""
    word = re.fullmatch(r'"?[\w.+-]*"?', row.text.strip())
    return row.actual_columns == 1 and not word and not re.search(r"\S[,;\t|]\S", row.text)


def _ragged(rows: list[pyarrow.csv.InvalidRow], width: int, delimiter: str) -> str:
    first, others = rows[0], ""
    if len(rows) > 1:
        others = f" Also of another length: row {listing([row.number for row in rows[1:]], 20)}."
    return (
        f"row {first.number} has {first.actual_columns} cells where the header has {width}, split "
        f"at {delimiter!r}: {first.text!r}.{others} Correct the cells or their quotes, or pass "
        "--delimiter."
    )


def _check_quotes(batch: pa.RecordBatch, delimiter: str, rows: np.ndarray) -> None:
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
                    f"row {rows[index]}, column {position + 1}: a quote is not closed, so "
                    "the cell runs on over the rows below it"
                )
