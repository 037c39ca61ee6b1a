"""Gathers a table's labelled rows, and stops as soon as there are too many."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from m2pi.model.cells import NUMBER, TableError, locate, name_of, read_names
from m2pi.model.columns import Header
from m2pi.model.numbers import UNKNOWN, read_numbers
from search.data.files.reader import read_chunks
from search.data.files.reading import Reading
from search.data.limits import check_rows
from search.data.tables.stray_rows import blank_rows, empty_cells, mark_strays


@dataclass(frozen=True)
class Table:
    """Cells that are not yet interpreted, and each row's position in the user's table."""

    frame: pd.DataFrame
    positions: np.ndarray

    def keep(self, rows: np.ndarray) -> Self:
        """Only the chosen rows."""
        return self if rows.all() else type(self)(self.frame[rows], self.positions[rows])


def read_rows(source: Path | pd.DataFrame, reading: Reading, held_out: bool = False) -> Table:
    """The table without its empty, stray and unlabelled rows, which `reading` gets notes of."""
    if isinstance(source, pd.DataFrame):
        chunks, reading.typed = iter([source.set_axis(map(name_of, source.columns), axis=1)]), True
    else:
        chunks = read_chunks(source, reading)
    parts, label = list[Table](), None
    read = rows = unlabelled = 0
    for chunk, stray in mark_strays(chunks, reading.notes):
        if not parts and (name := reading.roles.label or reading.label) is not None:
            label = Header(chunk.columns).find(name_of(name))
        part = Table(chunk, np.arange(read, read + len(chunk))).keep(~stray)
        reading.check_saved(part.frame, [label])
        part = part.keep(~blank_rows(part.frame))
        if label is not None:
            unlabelled += (empty := empty_cells(part.frame.iloc[:, label])).sum()
            part = part.keep(~empty)
        parts.append(part)
        read, rows = read + len(chunk), rows + len(part.frame)
        check_rows(rows, chunk.shape[1], held_out)
    frame = pd.concat([part.frame for part in parts]) if parts[1:] else parts[0].frame
    table = Table(frame, np.concatenate([part.positions for part in parts]))
    if label is not None:
        unlabelled += (unknown := _unknown_numbers(frame.iloc[:, label])).sum()
        table = table.keep(~unknown)
    if not len(table.frame):
        reading.faults.check()
        raise TableError("no row has a label" if unlabelled else "it has no rows")
    if unlabelled:
        reading.notes.append(f"rows without a label are left out: {unlabelled:,}")
    return table


def weigh(
    table: Table, position: int, decimal: str | None, notes: list[str]
) -> tuple[Table, np.ndarray]:
    """The rows whose weight is above 0, and those weights."""
    cells = table.frame.iloc[:, position]
    weights = read_numbers(cells, decimal)
    check_filled(cells, np.isnan(weights), "weight")
    if (weights < 0).any():
        raise TableError(f"{locate(cells, weights < 0)} is negative, which no --weight may be")
    if not (kept := weights > 0).any():
        raise TableError(f"--weight {cells.name!r} is 0 in every row")
    if not kept.all():
        notes.append(f"rows with a weight of 0 are left out: {(~kept).sum():,}")
    return table.keep(kept), weights[kept]


def check_filled(cells: pd.Series, empty: np.ndarray, role: str) -> None:
    """Refuse empty cells in a column that every row needs."""
    if empty.any():
        others = f", and in {empty.sum() - 1:,} more" if empty.sum() > 1 else ""
        raise TableError(
            f"the {role} (column {cells.name!r}) is empty in row {cells.index[empty.argmax()]}"
            f"{others}. Every row needs a {role}: fill it in or delete the row."
        )


def _unknown_numbers(labels: pd.Series) -> np.ndarray:
    """Among labels that are numbers, NA and ? are none. Among words, they may be names."""
    codes, names = read_names(labels)
    unknown = [name.lower() in UNKNOWN for name in names]
    others = [name for name, gone in zip(names, unknown, strict=True) if not gone]
    numbered = len(others) > 1 and all(map(NUMBER.fullmatch, others))
    return np.array([*(gone and numbered for gone in unknown), True])[codes]
