"""Chooses a file's format, and gives its rows in chunks.

A chunk's index holds the row numbers that messages cite. Its columns are named as in the file.
"""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from m2pi.model.cells import TableError
from search.data.files.arff import is_arff, read_arff
from search.data.files.delimited import as_frame, read_delimited
from search.data.files.libsvm import is_libsvm, read_libsvm
from search.data.files.reading import CHUNK_CELLS, HEAD_ROWS, Reading
from search.data.files.source import OTHER_TEXT, Source, open_source, other_format, seekable
from search.data.files.workbook import WORKBOOKS, read_workbook

PARQUET = (".parquet", ".pq")
HEAD_CHARACTERS = 2**18
_DAMAGED = (OSError, EOFError, zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error)


def read_chunks(path: Path, reading: Reading) -> Iterator[pd.DataFrame]:
    """The file's rows, a bounded number at a time. It raises TableError if there are none."""
    rows = 0
    try:
        with open_source(path, reading.roles.encoding) as source:
            read = _parquet if source.suffix in PARQUET else _text
            read = read_workbook if source.suffix in WORKBOOKS else read
            for chunk in filter(len, read(source, reading)):
                rows += len(chunk)
                yield chunk
    except (*_DAMAGED, pa.ArrowException, RuntimeError) as error:  # the last: a zip's password
        raise TableError(f"the file cannot be read: {error}") from None
    if not rows:
        reading.faults.check()
        raise TableError("it has column names but no rows")


def _parquet(source: Source, reading: Reading) -> Iterator[pd.DataFrame]:
    reading.typed = True
    with source.open() as stream:
        file = pyarrow.parquet.ParquetFile(seekable(stream), pre_buffer=False)
        names = file.schema_arrow.names
        kept = [i for i, name in enumerate(names) if not name.startswith("__index_level_")]
        row = 1
        for batch in file.iter_batches(1 + CHUNK_CELLS // max(len(names), 1)):
            rows = range(row, row + len(batch))
            yield as_frame(batch.select(kept), [names[i] for i in kept], rows)
            row += len(batch)


def _text(source: Source, reading: Reading) -> Iterator[pd.DataFrame]:
    if source.suffix in OTHER_TEXT:
        raise other_format(OTHER_TEXT[source.suffix])
    try:
        head, size = [], 0
        for line in islice(source.lines(), HEAD_ROWS):
            head.append(line)
            if (size := size + len(line)) > HEAD_CHARACTERS and len(head) > 2:
                break
        if not any(map(str.strip, head)):
            raise TableError("the file is empty")
        if not (reading.roles.encoding or source.encoding.lower().startswith("utf")):
            reading.notes.append(
                f"the text is read as {source.encoding}; if names look wrong, pass --encoding"
            )
        if source.suffix == ".arff" or is_arff(head):
            yield from read_arff(source, reading)
        elif is_libsvm(head):
            yield from read_libsvm(source, reading)
        else:
            yield from read_delimited(source, head, reading)
    except (UnicodeError, pa.ArrowInvalid) as error:
        if isinstance(error, pa.ArrowInvalid) and "UTF8" not in str(error):
            raise
        raise source.not_text() from None
