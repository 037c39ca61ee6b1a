"""Merges the names that people type, or a CSV parser reads, in several ways."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from m2pi.model.categories import EMPTY, parsed
from m2pi.model.cells import folded, listing
from m2pi.model.columns import Column
from search.data.tables.kinds import natural_key

CHANCE = 0.001  # spellings stay apart if chance would so seldom make their classes differ as much


def merge_typings(
    column: str, codes: np.ndarray, names: tuple[str, ...], notes: list[str]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """`Male` and `male` become the more frequent of them, unless nothing else varies."""
    counts, usual = np.bincount(codes[codes >= 0], minlength=len(names)), dict[str, str]()
    keys = [folded(name) for name in names]
    for code in np.argsort(-counts, kind="stable"):
        usual.setdefault(keys[code], names[code])
    if len(usual) in (1, len(names)):
        return codes, names
    other, key = next(pair for pair in zip(names, keys, strict=True) if usual[pair[1]] != pair[0])
    more = len(names) - len(usual) - 1
    notes.append(
        f"{other!r} in column {column!r} is read as {usual[key]!r}"
        + (f", and likewise {more:,} more" if more else "")
    )
    kept = sorted(usual.values(), key=natural_key)
    position = {name: code for code, name in enumerate(kept)}
    return np.array([*(position[usual[key]] for key in keys), -1])[codes], tuple(kept)


def merge_spellings(
    column: Column, values: np.ndarray, labels: np.ndarray, notes: list[str]
) -> tuple[Column, np.ndarray]:
    """`NA`, `None` and an empty cell become one category, as do `01` and `1`.

    They stay apart if merging them would lose information.
    """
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
