"""Finds a cell's category, in the same way whichever route the cell has come by.

MLflow's server and most programs parse CSV with pandas, which makes `None` and `NA` empty, `01` the
number 1 and `TRUE` a boolean. So a name is looked up by what would survive that. Where two
categories would look the same, a cell that may have been either is refused.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from m2pi.model.cells import NUMBER, PANDAS_EMPTY, TableError, distinct, folded, listing, name_of

Parsed = tuple[str, object]
EMPTY: Parsed = ("empty", None)


def parsed(name: str) -> Parsed:
    """The kind and value of what pandas may make of a name."""
    if name in PANDAS_EMPTY:
        return EMPTY
    if name.lower() in ("true", "false"):
        return "truth", name.lower() == "true"
    if whole := re.fullmatch(r"([+-]?[0-9]{1,99})(\.0*)?", name):
        return "number", int(whole[1])
    if NUMBER.fullmatch(name):
        return "number", float(f"{float(name):.15g}")  # parsers differ in the last digit
    return "text", name


def find_categories(
    cells: pd.Series,
    categories: Sequence[str],
    has_empty: bool,
    verbatim: bool,
    labels: bool = False,
) -> tuple[np.ndarray, list[str]]:
    """Each cell's category, NaN if it is empty or -1 if it is unseen, and the unseen names.

    `has_empty` says that training had empty cells too. `verbatim` cells have not been parsed.
    Letter case and kinds of space count only among `labels`, or to tell two categories apart.
    """
    exact: dict[str, float] = {name: index for index, name in enumerate(categories)}
    if has_empty:
        exact[""] = np.nan
    alike, rounded, typed = defaultdict(list), defaultdict(list), defaultdict(list)
    for name in exact:
        alike[key := parsed(name)].append(name)
        if key[0] == "number":
            rounded[float(name)].append(name)
        elif name and not labels:
            typed[folded(name)].append(name)

    codes, values = distinct(cells)
    verbatim |= any(isinstance(value, str) and value in PANDAS_EMPTY for value in values)
    if (codes < 0).any():
        codes, values = np.where(codes < 0, len(values), codes), [*values, "" if verbatim else None]
    found, unseen = np.empty(len(values)), []
    for index, value in enumerate(values):
        name = "" if value is None else name_of(value)
        if name in exact and (isinstance(value, str) or verbatim):
            found[index] = exact[name]
            continue
        kind, content = key = parsed(name)
        other = ("truth" if kind == "number" else "number", content)  # True may arrive as 1
        inexact = rounded.get(value) if isinstance(value, float) else None
        matches = inexact or alike.get(key) or alike.get(other) or typed.get(folded(name), [])
        if len(matches) > 1 and not isinstance(value, str):
            raise TableError(_doubt(cells, int((codes == index).argmax()), matches))
        if (whole := re.sub(r"\.0*$", "", name)) in matches:  # 1.0 is 1, and not 01
            matches = [whole]
        if len(matches) == 1:
            found[index] = exact[matches[0]]
        elif key == EMPTY:
            found[index] = np.nan
        else:
            found[index] = -1
            unseen.append(name)
    return found[codes], list(dict.fromkeys(unseen))


def _doubt(cells: pd.Series, position: int, matches: Sequence[str]) -> str:
    cell = cells.iloc[position]
    return (
        f"row {cells.index[position]}, column {cells.name!r}: "
        f"{'an empty cell' if pd.isna(cell) else f'the value {cell}'} may be any of "
        f"{listing(matches)}, which the model tells apart and a CSV parser does not. Give this "
        "column as text: JSON strings, pandas.read_csv(..., dtype=str, keep_default_na=False), or "
        "a CSV file to search.predict."
    )
