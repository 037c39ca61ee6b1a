"""The input columns of a model, and how they are found and read in a new table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import count

import numpy as np
import pandas as pd

from m2pi.model.categories import find_categories
from m2pi.model.cells import Faults, TableError, folded, listing, locate, name_of
from m2pi.model.numbers import decimal_marks, read_numbers


@dataclass(frozen=True)
class Column:
    """A column of numbers, or of text if it has `categories`, which are sorted."""

    name: str
    categories: tuple[str, ...] | None = None
    pooled: bool = False  # a category that is rare among a fit's rows counts as an unseen one
    # How the training file was written, which is no part of the data.
    has_empty: bool = field(default=False, compare=False)  # beside the categories
    point_thousands: bool = field(default=False, compare=False)  # whole, as in 1.577


@dataclass(frozen=True)
class Encoded:
    """A table as numbers. Text is a category's index, or -1 if unseen; an empty cell is NaN."""

    values: np.ndarray  # (rows, columns)
    unseen: dict[str, list[str]]  # by column, the names that are not among its categories
    decimal: str | None = None  # the mark of all its numbers, if that is known


class Header:
    """A table's column names. Letter case counts only where it tells two columns apart.

    The repeats of a name b are called b.1, b.2 and so on, as pandas calls them.
    """

    def __init__(self, names: Iterable[object]) -> None:
        self.names = [name_of(name) for name in names]
        self.repeats: dict[int, list[int]] = defaultdict(list)  # by the first one's position
        first, taken = dict[str, int](), set(self.names)
        self._positions = defaultdict(list)
        for position, name in enumerate(self.names):
            if name and first.setdefault(name, position) != position:
                self.repeats[first[name]].append(position)
                numbered = (f"{name}.{n}" for n in count(len(self.repeats[first[name]])))
                name = self.names[position] = next(new for new in numbered if new not in taken)
                taken.add(name)
            self._positions[folded(name)].append(position)

    def find(self, name: str) -> int | None:
        """The position of a column, or None if it is not there."""
        alike = self._positions.get(folded(name), [])
        exact = [position for position in alike if self.names[position] == name]
        return exact[0] if exact else alike[0] if len(alike) == 1 else None

    def rivals(self, frame: pd.DataFrame, position: int) -> list[int]:
        """The columns that repeat a column's name, but not its cells."""
        repeats = self.repeats.get(position, [])
        return [one for one in repeats if not frame.iloc[:, position].equals(frame.iloc[:, one])]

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
    plain = {other.casefold(): other for other in names}
    nearest = get_close_matches(name.casefold(), plain, n=1)
    return f"The nearest to {name!r} is {plain[nearest[0]]!r}." if nearest else ""


def repeated(name: str) -> TableError:
    """The refusal of a name that may mean either of two columns."""
    return TableError(f"the column name {name!r} is repeated, over other cells. Rename one.")


def encode(
    frame: pd.DataFrame,
    columns: Sequence[Column],
    decimal: str | None = None,
    verbatim: bool = False,
) -> Encoded:
    """Pick `columns` from `frame` by name, and read each as it was read in training.

    A `verbatim` frame holds its file's cells as they were: no parser has emptied or changed any.
    """
    header = Header(frame.columns)
    positions = header.select([column.name for column in columns])
    chosen = [frame.iloc[:, position] for position in positions]
    numeric = [index for index, column in enumerate(columns) if column.categories is None]
    marks = dict(zip(numeric, decimal_marks([chosen[i] for i in numeric], decimal), strict=True))
    values = np.empty((len(frame), len(columns)), order="F")
    unseen, faults = {}, Faults()
    for index, (column, cells) in enumerate(zip(columns, chosen, strict=True)):
        with faults.gathering():
            if any(rival not in positions for rival in header.rivals(frame, positions[index])):
                raise repeated(column.name)
            if column.categories is None:
                values[:, index] = _numbers(cells, column, marks[index])
                continue
            values[:, index], names = find_categories(
                cells, column.categories, column.has_empty, verbatim
            )
            if names:
                unseen[column.name] = names
    faults.check()
    shown = set(marks.values())
    return Encoded(values, unseen, shown.pop() if len(shown) == 1 else decimal)


def _numbers(cells: pd.Series, column: Column, decimal: str | None) -> np.ndarray:
    values = read_numbers(cells, decimal)
    if column.point_thousands and not decimal and (broken := values % 1 > 0).any():
        raise TableError(
            f"{locate(cells, broken)} is ambiguous: in training, this column's points marked "
            "thousands. Write whole numbers, or give search.predict --decimal , to read it so."
        )
    return values
