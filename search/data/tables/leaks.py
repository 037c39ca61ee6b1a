"""Finds the columns that alone give the label away."""

import numpy as np

MOST_ROWS = 2000
FEWEST_CHANGES = 8  # that chance would make, before their absence means anything
SHARE = 0.1  # of those changes, at most


def gives_away(values: np.ndarray, is_text: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which columns put the rows in an order in which the label hardly ever changes.

    Of text, only neighbours with the same category count. Empty cells sort together.
    """
    rows = np.random.default_rng(0).permutation(len(labels))[:MOST_ROWS]
    cells, labels = np.nan_to_num(values[rows].T, nan=np.inf), labels[rows]
    order = cells.argsort(axis=1, kind="stable")
    cells, changed = np.take_along_axis(cells, order, 1), np.diff(labels[order]) != 0
    counted = (cells[:, 1:] == cells[:, :-1]) | ~is_text[:, None]
    shares = np.bincount(labels) / len(labels)
    by_chance = counted.sum(axis=1) * (1 - shares @ shares)
    forced = np.where(is_text, 0, np.count_nonzero(shares) - 1)  # from each class to the next
    changes = (changed & counted).sum(axis=1) - forced
    return (by_chance - forced >= FEWEST_CHANGES) & (changes <= SHARE * (by_chance - forced))
