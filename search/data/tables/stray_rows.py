"""Finds the rows that a spreadsheet leaves among the data: empty ones, units, totals, headers."""

import re
from collections.abc import Container, Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from m2pi.model.cells import name_of
from m2pi.model.numbers import PLACEHOLDERS, decimal_marks, parse_numbers

SAMPLE_ROWS, SAMPLE_COLUMNS = 50, 30  # that show what a row is
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)


def empty_cells(cells: pd.Series) -> np.ndarray:
    """Which cells hold nothing, or spaces alone."""
    if isinstance(cells.dtype, pd.StringDtype):
        return cells.fillna("").str.strip().eq("").to_numpy(bool)
    if cells.dtype.kind == "O":
        return cells.isna().to_numpy() | [isinstance(c, str) and not c.strip() for c in cells]
    return cells.isna().to_numpy()


def blank_rows(frame: pd.DataFrame) -> np.ndarray:
    """Which rows have nothing in any cell."""
    blank = np.ones(len(frame), dtype=bool)
    for _, column in frame.items():
        blank[blank] = empty_cells(column[blank])
        if not blank.any():
            break
    return blank


def mark_strays(
    chunks: Iterable[pd.DataFrame], notes: list[str], known: Container[str] = ()
) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    """Each chunk, and which of its rows are no data. A `known` category is no word for totals."""
    noted = set()
    for number, (chunk, following) in enumerate(pairwise(chain(chunks, [None]))):
        assert chunk is not None
        found = dict.fromkeys(_headers(chunk), "repeats the column names")
        ends = number == 0 or following is None
        if ends and len(rows := np.flatnonzero(~blank_rows(chunk))) > 1:
            sample = chunk.iloc[:, :SAMPLE_COLUMNS]
            if number == 0 and _starts_with_units(sample.iloc[rows[:SAMPLE_ROWS]]):
                found.setdefault(rows[0], "holds units or names")
            if following is None and _ends_in_totals(sample.iloc[rows], known):
                found |= dict.fromkeys(range(rows[-1], len(chunk)), "holds totals")
        for position, reason in found.items():
            if reason not in noted:
                notes.append(f"row {chunk.index[position]} {reason}, and is left out")
                noted.add(reason)
        yield chunk, np.isin(np.arange(len(chunk)), list(found))


def _headers(frame: pd.DataFrame) -> np.ndarray:
    """As where files were joined."""
    rows = np.arange(len(frame) if frame.shape[1] > 1 else 0)
    for name, cells in frame.items():
        if len(rows) and name:
            rows = rows[cells.iloc[rows].isin([name]).to_numpy()]
        if not len(rows):
            break
    return rows


def _starts_with_units(frame: pd.DataFrame) -> bool:
    """Whether the first row has words over two columns of numbers, and no number."""
    words = dashes = others = 0
    columns = [cells for _, cells in frame.items()]
    for cells, mark in zip(columns, decimal_marks(columns, None), strict=True):
        values, strays = parse_numbers(cells, mark or ".")
        if not np.isnan(values[0]):
            return False
        if strays[1:].any() or np.isnan(values).all():
            others += not empty_cells(cells)[0]
        else:
            words += strays[0]
            dashes += name_of(cells.iloc[0]) in PLACEHOLDERS
    return words + (0 if others else dashes) >= 2


def _ends_in_totals(frame: pd.DataFrame, known: Container[str]) -> bool:
    """Whether the last row has one word, Total or the like, or else the sums of its columns."""
    columns = [cells for _, cells in frame.loc[:, ~empty_cells(frame.iloc[-1])].items()]
    words, sums = [], 0
    for cells in columns:
        mark = "," if re.search(r",(\d\d?|\d{4,})$", name_of(cells.iloc[-1])) else "."
        last, strays = parse_numbers(cells.iloc[-1:], mark)
        if strays[0]:
            words.append(cells)
        elif abs(last[0]) > 0 and not words[1:] and 0 <= sums < 3:
            above = np.nan_to_num(parse_numbers(cells.iloc[:-1], mark)[0])
            adds_up = np.count_nonzero(above) > 2 and np.isclose(above.sum(), last[0], 1e-4, 0)
            sums = sums + 1 if adds_up else -1
    if len(words) != 1:
        return not words and sums >= 2
    word = words[0].iloc[-1]
    named = _TOTAL.fullmatch(name_of(word)) and name_of(word) not in known
    return bool(named or sums >= 2) and words[0].isin([word]).sum() == 1
