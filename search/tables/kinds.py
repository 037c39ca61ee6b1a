"""Decides whether a training column holds numbers or categories, and refuses what is neither."""

import re
import shlex

import numpy as np
import pandas as pd

from tracking.cells import (
    NUMBER,
    TableError,
    check_finite,
    listing,
    locate,
    not_a_number,
    parse_numbers,
    read_names,
)
from tracking.columns import Column

MOST_CATEGORIES = 200
FEWEST_IDS = 10  # fewer distinct values than this never make an identifier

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


def read_column(cells: pd.Series, categorical: bool, decimal: str) -> tuple[Column, np.ndarray]:
    """What a feature or privileged column is, and its values."""
    name = str(cells.name)
    if categorical or cells.dtype.kind == "b" or isinstance(cells.dtype, pd.CategoricalDtype):
        codes, categories = sorted_names(cells)
    else:
        values, strays = parse_numbers(cells, decimal)
        if not strays.any():
            check_finite(cells, values)
            _check_numbers(name, values)
            return Column(name), values
        codes, categories = sorted_names(cells)
        _check_text(cells, codes, categories, ~np.isnan(values), strays, decimal)
    return Column(name, categories), np.where(codes < 0, np.nan, codes)


def _check_numbers(name: str, values: np.ndarray) -> None:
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
    decimal: str,
) -> None:
    def shaped_like(pattern: re.Pattern[str]) -> np.ndarray:
        return strays & np.array([bool(pattern.fullmatch(name)) for name in names])[codes]

    flag = shlex.quote(str(cells.name))
    filled = (numbers | strays).sum()
    if 2 * (dates := shaped_like(_DATE)).sum() > filled:
        raise TableError(
            f"{locate(cells, dates)} is a date or time. Turn these into numbers, such as an age, "
            f"or pass --ignore {flag} or --categorical {flag}."
        )
    if 2 * (numbers | shaped_like(_FORMATTED_NUMBER)).sum() >= filled:
        raise TableError(
            f"{not_a_number(cells, strays, decimal)} If the column holds categories, pass "
            f"--categorical {flag}."
        )
    if len(names) > MOST_CATEGORIES or (len(names) >= FEWEST_IDS and 2 * len(names) > filled):
        raise TableError(
            f"column {cells.name!r} looks like an identifier or free text, with {len(names):,} "
            f"different values in {filled:,} cells ({listing((n[:30] for n in names), 3)}). Pass "
            f"--ignore {flag}, or --group {flag} if it names a subject, or --categorical {flag} "
            "to encode them all."
        )
