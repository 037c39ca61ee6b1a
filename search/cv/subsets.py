"""The subsets of a large fold's training rows, on which the early rounds are fitted."""

import numpy as np

GROWTH = 3  # from each subset to the next, and from the last to all rows
LEAST_ROWS = 3000
RARE_ROWS = 250  # that a subset keeps of each class, if it has them and they fill at most half


def subset_sizes(rows: int) -> list[int]:
    """For folds that train on so many rows, the smallest first. A small table has none."""
    sizes = []
    while (rows := rows // GROWTH) >= LEAST_ROWS:
        sizes.append(round(rows, -2))
    return sizes[::-1]


def subset(labels: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """About `size` of the rows, and weights that give each class its true share of them."""
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    even = counts * size / len(labels)
    least = min(RARE_ROWS, size // (2 * len(counts)) or 1)
    taken = np.minimum(counts, np.maximum(even.round(), least)).astype(int)
    order = np.random.default_rng(0).permutation(len(labels))
    rows = np.sort(np.concatenate([order[labels[order] == k][:n] for k, n in enumerate(taken)]))
    return rows, (even / taken)[labels[rows]]
