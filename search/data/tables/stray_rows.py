"""Finds the rows that a spreadsheet leaves among the data: empty ones, and a line of totals."""

import re

import numpy as np
import pandas as pd

from m2pi.model.cells import TableError

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


def blank_rows(frame: pd.DataFrame) -> np.ndarray:
    """Which rows have nothing in any cell."""
    blank = np.ones(len(frame), dtype=bool)
    for _, column in frame.items():
        cells = column[blank]
        empty = cells.isna() | (cells.dtype == "str" and cells.str.strip().eq(""))
        blank[blank] = empty.to_numpy()
        if not blank.any():
            break
    return blank


def check_no_totals(frame: pd.DataFrame) -> None:
    """Refuse a last row that starts with Total, where no other row does."""
    cells = frame.iloc[:, 0]
    last = cells.iloc[-1]
    if isinstance(last, str) and _TOTAL.fullmatch(last.strip()) and cells.eq(last).sum() == 1:
        raise TableError(f"row {frame.index[-1]} starts with {last!r}. Delete the row of totals.")
