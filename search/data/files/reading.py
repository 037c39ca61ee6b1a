"""What every format's reader is given, and how it finds the row of column names."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

import pandas as pd

from m2pi.model.cells import NUMBER, Faults, folded
from search.data.tables.roles import Roles

CHUNK_CELLS = 1_000_000
HEAD_ROWS = 100  # among which the column names must be


@dataclass
class Reading:
    """One table being read: what is known beforehand, and what is found on the way."""

    roles: Roles
    wanted: Sequence[str] = ()  # columns that it should have, by which its header is known
    whole: bool = False  # `wanted` holds all the features, as it does for new rows
    label: str | None = None  # the label's column, where the format itself has one
    typed: bool = False  # its labels have types of their own, and are not merely names
    notes: list[str] = field(default_factory=list)
    faults: Faults = field(default_factory=Faults)
    unsaved: dict[int, dict[int, str]] = field(default_factory=dict)  # formulas, by column and row

    def matches(self, row: Sequence[object]) -> int:
        """How many of the wanted names a row holds."""
        return len(self._folded.intersection(map(folded, set(map(str, row)))))

    @cached_property
    def _folded(self) -> set[str]:
        return set(map(folded, self.wanted))

    def find_header(self, rows: Sequence[Sequence[object]]) -> int:
        """Which of the first rows names the columns. Titles and notes may lie above it."""
        matches = [self.matches(row) for row in rows]
        widths = [len(filled(row)) for row in rows]
        if not (most := max(matches)):
            return next(i for i, width in enumerate(widths) if 2 * width >= max(widths))

        def likeness(index: int) -> tuple[bool, int]:
            return not any(map(NUMBER.fullmatch, filled(rows[index]))), widths[index]

        return max((index for index, count in enumerate(matches) if count == most), key=likeness)

    def check_saved(self, frame: pd.DataFrame, positions: Container[int | None]) -> None:
        """Add a fault for each of these columns that has a formula with no value in these rows."""
        for position, cells in self.unsaved.items():
            found = (cell for row, cell in cells.items() if row in frame.index)
            if position in positions and (cell := next(found, None)):
                self.faults.add(
                    f"in column {frame.columns[position]!r}, cell {cell} holds a formula with no "
                    "saved value. Open the workbook in a spreadsheet program and save it."
                )

    def note_titles(self, rows: Sequence[Sequence[object]]) -> None:
        """Say that these rows, above the header, are left out."""
        if titles := [cells[0] for cells in map(filled, rows) if cells]:
            self.notes.append(f"what lies above the column names is left out: {titles[0][:60]!r}")


def in_chunks(rows: Iterator[list], names: list[str], first: int) -> Iterator[pd.DataFrame]:
    """Rows of Python's values, numbered from `first`, a bounded number at a time."""
    while chunk := list(islice(rows, 1 + CHUNK_CELLS // len(names))):
        yield pd.DataFrame(chunk, range(first, first + len(chunk)), names)
        first += len(chunk)


def filled(row: Sequence[object]) -> list[str]:
    """A row's cells that are not empty, as text."""
    return [text for cell in row if (text := str(cell).strip())]
