"""Reads the `--time` column as numbers that put the rows in order."""

import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from m2pi.model.cells import TableError, locate, read_names
from m2pi.model.numbers import check_numbers, parse_numbers


def read_times(cells: pd.Series, decimal: str | None) -> np.ndarray:
    """Numbers, dates or times of day. NaN where a cell is empty."""
    values, strays = parse_numbers(cells, decimal)
    codes, names = read_names(cells)
    if not strays.any():
        check_numbers(cells, values, decimal)
        return values
    text = pd.Series(names)
    with warnings.catch_warnings(action="ignore"):  # pandas remarks on each order of day and month
        readings = [pd.to_datetime(text, format=f, utc=True, errors="coerce") for f in _forms(text)]
    unread = min((reading.isna().to_numpy() for reading in readings), key=np.sum)
    if unread.any():
        raise TableError(
            f"{locate(cells, np.append(unread, False)[codes])} cannot be read as a time like the "
            "others. --time takes numbers, or dates in one form, such as 2024-12-31 23:59."
        )
    first, *others = (reading.rank(method="dense") for reading in readings if reading.notna().all())
    for other in others:
        if (differ := np.append(first != other, False)[codes]).any():
            raise TableError(
                f"{locate(cells, differ)} is ambiguous: the day or the month may come first, and "
                "the order of the rows depends on it. Write the dates as 2024-12-31."
            )
    return np.append(first, np.nan)[codes]


def _forms(text: pd.Series) -> list[str]:
    """Each form that the first cell may be in."""
    forms = ["ISO8601", "%H:%M:%S", "%H:%M"]
    if not text[0][:4].isdigit():  # after the year, the month always comes next
        guesses = [guess_datetime_format(text[0], dayfirst=order) for order in (False, True)]
        short = [form.replace("/", mark) for form in ("%d/%m/%y", "%m/%d/%y") for mark in "/.-"]
        forms += [*filter(None, guesses), *short, *(f"{form} %H:%M" for form in short)]
    return forms
