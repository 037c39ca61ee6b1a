"""Cells as names, and how messages cite them. Training and prediction share these rules."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa

NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|[+-]?inf(?:inity)?", re.I)
# What `pandas.read_csv`, and so MLflow's server, reads as an empty cell.
PANDAS_EMPTY = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "None", "NULL", "null"}
    | {sign + word for sign in ("", "-") for word in ("NaN", "nan", "1.#IND", "1.#QNAN")}
)
MOST_FAULTS = 30  # in one message


class TableError(ValueError):
    """A table cannot be used. Each argument is a fault, with its column or row but not the file."""

    def __str__(self) -> str:
        if len(self.args) == 1:
            return str(self.args[0])
        more = len(self.args) - MOST_FAULTS
        lines = [*self.args[:MOST_FAULTS], *[f"and {more:,} more"] * (more > 0)]
        return "\n- ".join([f"{len(self.args):,} things to settle:", *lines])


class Faults:
    """Gathers what is wrong with a table, so that one message can tell all of it."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    def add(self, message: str) -> None:
        """Keep a fault, unless it is known."""
        if message not in self.messages[:MOST_FAULTS]:
            self.messages.append(message)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Keep the TableError that ends the block, and go on."""
        try:
            yield
        except TableError as error:
            for message in error.args:
                self.add(message)

    def check(self) -> None:
        """Raise one TableError for all faults, if there are any."""
        if self.messages:
            raise TableError(*self.messages)


def name_of(value: object) -> str:
    """A cell as a name: without spaces around it, with accents composed, and 1.0 as 1."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value)).replace("\0", "").strip()


def folded(name: str) -> str:
    """A name without its letter case, its kinds of space or letter, or a full stop after it."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return plain[:-1] if plain[-1:] == "." and plain[-2:-1].isalpha() else plain


def distinct(cells: pd.Series) -> tuple[np.ndarray, list[object]]:
    """Each cell's index into the distinct values, or -1 if it has none, and those values."""
    try:
        codes, values = pd.factorize(cells)
    except (TypeError, pa.ArrowNotImplementedError):
        raise TableError(f"column {cells.name!r} holds lists or records, not values") from None
    return codes, values.tolist()


def read_names(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's index into the distinct names, or -1 if it is empty, and those names."""
    codes, values = distinct(cells)
    names: dict[str, int] = {}
    merged = [names.setdefault(n, len(names)) if n else -1 for n in map(name_of, values)]
    return np.array([*merged, -1])[codes], list(names)


def locate(cells: pd.Series, chosen: np.ndarray) -> str:
    """The row, column and content of the first chosen cell."""
    first = int(chosen.argmax())
    return f"row {cells.index[first]}, column {cells.name!r}: {str(cells.iloc[first])[:60]!r}"


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, quoted, and how many more there are."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
