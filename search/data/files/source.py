"""A file's bytes, unpacked, and its text."""

import io
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, cast

import chardet
import pyarrow as pa

from m2pi.model.cells import TableError, listing
from search.data.limits import MAX_LINE

CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd", ".lz4": "lz4"}
TABLES = (".csv", ".tsv", ".arff", ".libsvm", ".xlsx", ".xls", ".parquet")
# Those that a table's few words can tell apart. Offered more, chardet misreads Western text.
ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-32",
    "cp1252",
    "cp932",
    "cp949",
    "gb18030",
)
BLOCK, MOST_BLOCKS = 2**16, 2**11  # in which a byte that is not ASCII is looked for
MAX_UNPACKED = 2**29
OTHER_TEXT = {".json": "a JSON", ".jsonl": "a JSON", ".html": "an HTML", ".xml": "an XML"}
OTHER_FORMATS = {
    ".mat": "a MATLAB",
    ".sav": "an SPSS",
    ".dta": "a Stata",
    **dict.fromkeys([".sas7bdat", ".xpt"], "a SAS"),
    **dict.fromkeys([".rds", ".rda", ".rdata"], "an R data"),
    **dict.fromkeys([".h5", ".hdf5"], "an HDF5"),
    **dict.fromkeys([".npy", ".npz"], "a NumPy"),
    **dict.fromkeys([".pkl", ".pickle"], "a Python pickle"),
    **dict.fromkeys([".feather", ".arrow"], "a Feather"),
    **dict.fromkeys([".db", ".sqlite"], "an SQLite"),
}


@dataclass(frozen=True)
class Source:
    """A table's bytes. `suffix` is that of its name once unpacked, in lower case."""

    suffix: str
    open: Callable[[], IO[bytes]]
    given_encoding: str | None

    @cached_property
    def encoding(self) -> str:
        """The one that the user named, or else chardet's."""
        return self.given_encoding or self._detected["encoding"] or "utf-8"

    def lines(self) -> Iterator[str]:
        """The text, a line at a time."""
        try:
            file = io.TextIOWrapper(self.open(), self.encoding)
        except LookupError:
            raise TableError(f"--encoding {self.encoding} is not a known encoding") from None
        with file:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise TableError(f"line {number} is longer than the limit of 32 MB")
                yield line.removeprefix("\ufeff")

    def not_text(self) -> TableError:
        """Why the bytes cannot be decoded."""
        if self.suffix in OTHER_FORMATS:
            return other_format(OTHER_FORMATS[self.suffix])
        if not self._detected["encoding"]:
            return other_format(
                f"a binary ({self._detected['mime_type']})", "It may lack its own extension. "
            )
        return TableError(
            f"it is not {self.encoding} text. Save it as UTF-8, or name its encoding, as in "
            "--encoding cp1250."
        )

    @cached_property
    def _detected(self) -> chardet.DetectionDict:
        with self.open() as file:
            blocks = islice(iter(partial(file.read, BLOCK), b""), MOST_BLOCKS)
            sample = next(
                (block + file.read(BLOCK) for block in blocks if not block.isascii()), b""
            )
        return chardet.detect(sample, include_encodings=ENCODINGS)


def other_format(kind: str, remedy: str = "") -> TableError:
    """The refusal of a file in a format that is not read."""
    return TableError(
        f"it is {kind} file, which m2pi does not read. {remedy}Save the table as CSV or Parquet, "
        "or load it in Python and pass it to search()."
    )


@contextmanager
def open_source(path: Path, encoding: str | None) -> Iterator[Source]:
    """The table that a file holds, which may be compressed or the one table of an archive."""
    if not path.is_file():
        raise TableError("it is not a regular file" if path.exists() else "no such file")
    if not path.stat().st_size:
        raise TableError("the file is empty")
    name = PurePath(path.name.lower())
    codec = CODECS.get(name.suffix)
    suffix = PurePath(name.stem).suffix if codec else name.suffix
    if suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            member = _the_table([one.filename for one in zipped.infolist() if not one.is_dir()])
            yield Source(PurePath(member).suffix.lower(), partial(zipped.open, member), encoding)
    elif suffix in (".tar", ".tgz"):
        with tarfile.open(path) as tar:
            member = _the_table([one.name for one in tar if one.isfile()])
            extract = cast(Callable[[], IO[bytes]], partial(tar.extractfile, member))
            yield Source(PurePath(member).suffix.lower(), extract, encoding)
    elif codec == "xz":  # which Arrow lacks
        yield Source(suffix, partial(lzma.open, path), encoding)
    else:
        yield Source(suffix, partial(pa.input_stream, path, codec), encoding)


def seekable(stream: IO[bytes]) -> IO[bytes]:
    """For formats that are not read from start to end. A compressed one is unpacked in memory."""
    if stream.seekable():
        return stream
    if len(content := stream.read(MAX_UNPACKED)) == MAX_UNPACKED:
        raise TableError("it is too large to unpack in memory. Unpack it first.")
    return io.BytesIO(content)


def _the_table(members: list[str]) -> str:
    """An archive's table, beside which may lie notes and the hidden files that macOS adds."""
    files = [name for name in members if not PurePath(name).name.startswith(".")]
    tables = [name for name in files if name.lower().endswith(TABLES)] or files
    if len(tables) != 1:
        raise TableError(f"it holds {listing(tables) or 'no file'}. Unpack the one to be read.")
    return tables[0]
