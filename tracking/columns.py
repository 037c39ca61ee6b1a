"""The input columns of a model, and how they are found and read in a new table."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from tracking.cells import NUMBER, TableError, listing, name_of, read_names, read_numbers

_TRUTH = {"false": "0", "true": "1"}


@dataclass(frozen=True)
class Column:
    """A column of numbers, or of text if it has `categories`, which are sorted."""

    name: str
    categories: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Encoded:
    """A table as numbers. Text is a category's index, or -1 if unseen; an empty cell is NaN."""

    values: np.ndarray  # (rows, columns)
    unseen: dict[str, list[str]]  # by column, the names that are not among its categories


class Header:
    """A table's column names. Letter case counts only where it tells two columns apart."""

    def __init__(self, names: Iterable[object]) -> None:
        self.names = [name_of(name) for name in names]
        self._positions = defaultdict(list)
        for position, name in enumerate(self.names):
            self._positions[name.casefold()].append(position)

    def find(self, name: str) -> int | None:
        """The position of a column, or None if it is not there."""
        alike = self._positions.get(name.casefold(), [])
        exact = [position for position in alike if self.names[position] == name]
        if len(exact) > 1:
            raise TableError(f"the column name {name!r} is repeated")
        return exact[0] if exact else alike[0] if len(alike) == 1 else None

    def select(self, wanted: Sequence[str]) -> list[int]:
        """The position of each wanted column. An error lists those that are missing."""
        taken = set(wanted)
        positions, missing = [], []
        for name in wanted:
            position = self.find(name)
            if position is None or (self.names[position] != name and self.names[position] in taken):
                missing.append(name)
            else:
                positions.append(position)
        if missing:
            spare = [name for name in self.names if name not in taken]
            plural = "s" if len(missing) > 1 else ""
            hint = suggest(missing[0], spare) or f"Its columns are {listing(self.names)}."
            raise TableError(f"the table lacks the column{plural} {listing(missing, 30)}. {hint}")
        return positions


def suggest(name: str, names: Sequence[str]) -> str:
    """A sentence that offers the nearest of `names`, or nothing if none is near."""
    folded = {other.casefold(): other for other in names}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    return f"The nearest to {name!r} is {folded[nearest[0]]!r}." if nearest else ""


def encode(frame: pd.DataFrame, columns: Sequence[Column], decimal: str = ".") -> Encoded:
    """Pick `columns` from `frame` by name, and read each as it was read in training."""
    positions = Header(frame.columns).select([column.name for column in columns])
    values = np.empty((len(frame), len(columns)), order="F")
    unseen = {}
    for index, (column, position) in enumerate(zip(columns, positions, strict=True)):
        cells = frame.iloc[:, position]
        if column.categories is None:
            values[:, index] = read_numbers(cells, decimal)
            continue
        codes, names = read_names(cells)
        known = _match(names, column.categories, as_numbers=cells.dtype.kind in "iuf")
        values[:, index] = np.array([*known, np.nan])[codes]
        if -1 in known:
            unseen[column.name] = [n for n, code in zip(names, known, strict=True) if code < 0]
    return Encoded(values, unseen)


def _match(names: list[str], categories: Sequence[str], as_numbers: bool) -> list[int]:
    """Each name's category: its own spelling, else the only one of the same value, else -1."""
    exact = {category: index for index, category in enumerate(categories)}
    if all(name in exact for name in names):
        return [exact[name] for name in names]
    by_value: dict[str, int] = {}
    for index, category in enumerate(categories):
        value = _value(category, as_numbers)
        by_value[value] = -1 if value in by_value else index
    return [exact.get(name, by_value.get(_value(name, as_numbers), -1)) for name in names]


def _value(name: str, as_numbers: bool) -> str:
    """What survives a trip through pandas, JSON or a spreadsheet: 1.0 is 1, and TRUE is True.

    The text 01 is not 1, but a cell that arrives as a number has lost its leading zeros.
    """
    if as_numbers and NUMBER.fullmatch(name):
        return str(int(name)) if name.isdigit() else name_of(float(name))
    return _TRUTH.get(name.lower()) or re.sub(r"^(-?\d+)\.0*$", r"\1", name)
