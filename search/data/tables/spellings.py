"""Merges the categories that a CSV parser cannot tell apart, unless that would lose information."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from m2pi.model.categories import EMPTY, parsed
from m2pi.model.cells import listing
from m2pi.model.columns import Column

CHANCE = 0.001  # spellings stay apart if chance would so seldom make their classes differ as much


def merge_spellings(
    column: Column, values: np.ndarray, labels: np.ndarray, notes: list[str]
) -> tuple[Column, np.ndarray]:
    """`NA`, `None` and an empty cell become one category, as do `01` and `1`."""
    names = [*(column.categories or ()), *[""] * column.has_empty]
    codes = np.nan_to_num(values, nan=len(names) - 1).astype(np.int64)
    alike = defaultdict(list)
    for code, name in enumerate(names):
        alike[parsed(name)].append(code)

    target = np.arange(len(names))
    for key, members in alike.items():
        if len(members) < 2:
            continue
        spellings = f"{listing(names[code] or '(empty)' for code in members)} in {column.name!r}"
        rows = np.isin(codes, members)
        if len(alike) == 1 or _classes_differ(codes[rows], labels[rows]):
            lost = "an empty cell" if key == EMPTY else "a number or boolean"
            notes.append(
                f"{spellings} differ in their classes and are kept apart; a request that gives "
                f"one of them as {lost} is refused"
            )
        else:
            notes.append(f"{spellings} are one category, as a CSV parser cannot tell them apart")
            target[members] = members[0]
    kept, merged = np.unique(target, return_inverse=True)
    has_empty = names[kept[-1]] == ""
    categories = tuple(names[code] for code in kept[: len(kept) - has_empty])
    values = np.where(merged[codes] < len(categories), merged[codes], np.nan)
    return replace(column, categories=categories, has_empty=has_empty), values


def _classes_differ(spellings: np.ndarray, labels: np.ndarray) -> bool:
    from scipy.stats import chi2_contingency  # slow to import, and seldom needed

    return bool(chi2_contingency(pd.crosstab(spellings, labels), correction=False).pvalue < CHANCE)
