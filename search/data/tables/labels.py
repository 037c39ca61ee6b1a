"""Reads the label's column as classes, and refuses one that is no classification."""

import shlex

import numpy as np
import pandas as pd

from m2pi.model.cells import TableError, listing
from m2pi.model.numbers import decimal_marks, parse_numbers
from search.data.limits import MAX_CLASSES
from search.data.tables.kinds import FEWEST_IDS, sorted_names

FEWEST_AMOUNTS = 20  # different numbers with decimals, before they may be measurements
LONE_SHARE = 0.1  # of them that one row alone has


def read_labels(cells: pd.Series, categorical: bool) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's class, and their names. `categorical` says that they are classes indeed."""
    codes, names = sorted_names(cells)
    if len(names) < 2:
        raise TableError(f"--label holds only one class, {names[0]!r}; two are needed")
    values, strays = parse_numbers(cells, decimal_marks([cells], None)[0])
    lone = len(names) >= FEWEST_IDS and 2 * len(names) > len(codes)
    measured = len(names) >= FEWEST_AMOUNTS and not strays.any() and (values % 1 > 0).any()
    if not categorical and (lone or (measured and (np.bincount(codes) == 1).mean() > LONE_SHARE)):
        kind = "an identifier or free text" if strays.any() else "continuous"
        remedy = f", or pass --categorical {shlex.quote(str(cells.name))} if they are classes"
        remedy *= len(names) <= MAX_CLASSES
        raise TableError(
            f"--label {cells.name!r} is {kind}, with {len(names):,} different values in "
            f"{len(codes):,} rows ({listing(names, 3)}), so this is not a classification. Name "
            f"another column, or group the values into classes{remedy}."
        )
    if len(names) > MAX_CLASSES:
        raise TableError(
            f"--label holds {len(names):,} classes; the limit is {MAX_CLASSES}. "
            "Is it a measurement or an identifier?"
        )
    return codes, names


def own_labels(
    cells: pd.Series,
    codes: np.ndarray,
    names: tuple[str, ...],
    own_types: tuple[type[int | float | str], ...],
) -> tuple[str | int | float | bool, ...]:
    """Each class as its first cell holds it, if that is of one of `own_types`, else by name."""
    examples = cells.iloc[np.unique(codes, return_index=True)[1]].tolist()
    examples = [label.item() if isinstance(label, np.generic) else label for label in examples]
    return tuple(
        label if isinstance(label, own_types) else name
        for label, name in zip(examples, names, strict=True)
    )
