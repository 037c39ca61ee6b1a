"""Decides whether a training column holds numbers or categories, and refuses what is neither."""

import re
import shlex

import numpy as np
import pandas as pd

from m2pi.model.cells import NUMBER, TableError, listing, locate, read_names
from m2pi.model.columns import Column
from m2pi.model.numbers import PLACEHOLDERS, check_numbers, not_a_number, parse_numbers

MOST_CATEGORIES = 200
FEWEST_IDS = 10  # fewer distinct values than this never make an identifier
FEWEST_AMOUNTS = 10  # so many distinct numbers are no categories

_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4}))([ T].*)?"
    r"|(-?\d+ days?,? \+?)?\d+:\d\d:\d\d(\.\d+)?"
)
_FORMATTED_NUMBER = re.compile(r"""["'(]?[-+−]?[$€£¥]?\s?[-+]?\d[\d.,'’\s]*[%$€£]?["')]?""")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?id|index|unnamed: \d+)|.*[a-z]I[Dd]")


def natural_key(name: str) -> tuple:
    """Sorts numbers by value, and then words, with site2 before site10."""
    if NUMBER.fullmatch(name):
        return 0, float(name), name
    parts = re.split(r"([0-9]{1,18})", name)
    return 1, [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def sorted_names(cells: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each cell's index into the naturally sorted names, or -1 if it is empty, and those names."""
    codes, names = read_names(cells)
    order = sorted(range(len(names)), key=lambda index: natural_key(names[index]))
    return np.append(np.argsort(order), -1).astype(np.int64)[codes], tuple(names[i] for i in order)


def read_column(
    cells: pd.Series, categorical: bool, decimal: str | None
) -> tuple[Column, np.ndarray]:
    """What a feature or privileged column is, and its values."""
    name = str(cells.name)
    if categorical or cells.dtype.kind == "b" or isinstance(cells.dtype, pd.CategoricalDtype):
        codes, categories = sorted_names(cells)
    else:
        values, strays = parse_numbers(cells, decimal)
        if not strays.any() and not _placeholder_is_a_category(cells, values):
            check_numbers(cells, values, decimal)
            _check_not_identifier(name, values)
            pointed = decimal == "," and not (values % 1 > 0).any() and _has_points(cells, values)
            return Column(name, point_thousands=pointed), values
        codes, categories = sorted_names(cells)
        if strays.any():
            _check_text(cells, codes, categories, ~np.isnan(values), strays, decimal)
    column = Column(name, categories, has_empty=bool((codes < 0).any()))
    return column, np.where(codes < 0, np.nan, codes)


def _placeholder_is_a_category(cells: pd.Series, values: np.ndarray) -> bool:
    """A dash beside a single number is all that varies, and None beside 1 and 2 is a count."""
    empty = np.isnan(values)
    if not empty.any() or not 0 < (numbers := len(np.unique(values[~empty]))) < FEWEST_AMOUNTS:
        return False
    words = {name.lower() for name in read_names(cells[empty])[1]}
    return "none" in words or (numbers == 1 and not words.isdisjoint(PLACEHOLDERS))


def _has_points(cells: pd.Series, values: np.ndarray) -> bool:
    return any(isinstance(cell, str) and "." in cell for cell in cells[np.abs(values) >= 1000])


def _check_not_identifier(name: str, values: np.ndarray) -> None:
    if not _ID_NAME.fullmatch(name) or (values != np.round(values)).any():
        return
    if len(np.unique(values)) == len(values) >= FEWEST_IDS:
        raise TableError(
            f"column {name!r} looks like an identifier, with another whole number in every row. "
            f"Pass --ignore {shlex.quote(name)}, or rename it if it is a measurement."
        )


def _check_text(
    cells: pd.Series,
    codes: np.ndarray,
    names: tuple[str, ...],
    numbers: np.ndarray,
    strays: np.ndarray,
    decimal: str | None,
) -> None:
    """Each message offers only flags that would read the column rightly."""

    def shaped_like(pattern: re.Pattern[str]) -> np.ndarray:
        return strays & np.array([bool(pattern.fullmatch(name)) for name in names])[codes]

    flag = shlex.quote(str(cells.name))
    filled = (numbers | strays).sum()
    if 2 * (dates := shaped_like(_DATE)).sum() > filled:
        raise TableError(
            f"{locate(cells, dates)} is a date or time. Pass --time {flag} if it orders the rows, "
            f"or --ignore {flag}, or turn it into a number, such as an age."
        )
    formatted = shaped_like(_FORMATTED_NUMBER)
    amounts = len(np.unique(codes[numbers | formatted]))
    many = amounts >= FEWEST_AMOUNTS
    if 2 * (numbers | formatted).sum() >= filled or (many and 2 * amounts > len(names)):
        ranks = not many and not formatted.any()
        raise TableError(
            not_a_number(cells, strays, decimal)
            + (f" If the column holds categories, pass --categorical {flag}." if ranks else "")
        )
    if len(names) > MOST_CATEGORIES or (len(names) >= FEWEST_IDS and 2 * len(names) > filled):
        remedies = f"Pass --ignore {flag}"
        if len(names) < filled:
            remedies += f", or --group {flag} if it names a subject"
        if 2 * (np.bincount(codes[codes >= 0]) == 1).sum() <= filled:
            remedies += f", or --categorical {flag} if new rows will hold the same values"
        raise TableError(
            f"column {cells.name!r} looks like an identifier or free text, with {len(names):,} "
            f"different values in {filled:,} cells ({listing((n[:30] for n in names), 3)}). "
            f"{remedies}."
        )
