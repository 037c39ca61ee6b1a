"""The input columns of a model, and how they are found and read in a new table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

import numpy as np
import pandas as pd

from m2pi.model.categories import find_categories
from m2pi.model.cells import TableError, listing, locate, name_of
from m2pi.model.numbers import read_numbers


@dataclass(frozen=True)
class Column:
    """A column of numbers, or of text if it has `categories`, which are sorted."""

    name: str
    categories: tuple[str, ...] | None = None
    # How the training file was written, which is no part of the data.
    has_empty: bool = field(default=False, compare=False)  # beside the categories
    point_thousands: bool = field(default=False, compare=False)  # whole, as in 1.577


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


def encode(
    frame: pd.DataFrame,
    columns: Sequence[Column],
    decimal: str | None = None,
    verbatim: bool = False,
) -> Encoded:
    """Pick `columns` from `frame` by name, and read each as it was read in training.

    A `verbatim` frame holds its file's cells as they were: no parser has emptied or changed any.
    """
    positions = Header(frame.columns).select([column.name for column in columns])
    values = np.empty((len(frame), len(columns)), order="F")
    unseen = {}
    for index, (column, position) in enumerate(zip(columns, positions, strict=True)):
        cells = frame.iloc[:, position]
        if column.categories is not None:
            values[:, index], names = find_categories(
                cells, column.categories, column.has_empty, verbatim
            )
            if names:
                unseen[column.name] = names
            continue
        values[:, index] = read_numbers(cells, decimal)
        if column.point_thousands and not decimal and (broken := values[:, index] % 1 > 0).any():
            raise TableError(
                f"{locate(cells, broken)} is ambiguous: in training, this column's points marked "
                "thousands. Write whole numbers, or give search.predict --decimal , to read it so."
            )
    return Encoded(values, unseen)
