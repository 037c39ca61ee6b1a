"""Keep the copies of a row together, and tell them from the repeats that chance makes."""

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from search.cv.folds.deal import members_of

SHUFFLES = 20
CHANCE = 4.0  # standard deviations of the repeats in shuffled tables
FEWEST_MULTIPLES = 4  # distinct rows of a class, before a common factor of their counts tells
COMMON_SHARE, COMMON_TIMES, FEWEST_COMMON = 0.05, 5, 10


def identities(features: np.ndarray) -> np.ndarray:
    """An index for each distinct row."""
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault((row + 0.0).tobytes(), len(seen)) for row in features])


def find_copies(features: np.ndarray, labels: np.ndarray, identity: np.ndarray) -> np.ndarray:
    """An index that each row shares with its copies.

    In a coarse table, such as one of yes/no columns, new rows will repeat old ones too, and holding
    out every repeat would ask too much of a model. So there, equal rows are left apart as far as
    chance explains them.
    """
    random = np.random.default_rng(0)
    if (repeated := _repeated(identity)) <= 0.5:
        return identity
    if _repeated(identities(random.permuted(features, axis=0))) <= repeated / 2:
        return identity

    multiples = _multiples(identity, labels)
    once = np.unique(multiples, return_index=True)[1]
    by_class = [features[once[rows]] for rows in members_of(labels[once]) if len(rows)]
    if _by_chance([features[once]], random) or _by_chance(by_class, random):
        return multiples

    # Related columns and resampling both make more repeats, and cannot be told apart.
    common = _common(features[once], labels[once], random)
    return pd.factorize(np.where(common[multiples], len(labels) + multiples, identity))[0]


def join_groups(groups: np.ndarray, copies: np.ndarray, folds: int) -> np.ndarray:
    """Merge the groups that hold copies of one row, short of chaining them into a giant."""
    sizes = np.bincount(groups)
    most = max(len(groups) / (4 * folds), min(2 * sizes.max(), len(groups) / folds))
    pairs = np.unique(np.column_stack([copies, groups]), axis=0)
    holders = [pairs[rows, 1].tolist() for rows in members_of(pairs[:, 0]) if len(rows) > 1]
    merged = DisjointSet(range(len(sizes)))
    for sharing in sorted(holders, key=len):
        roots = list({merged[group] for group in sharing})
        if (size := sizes[roots].sum()) <= most and merged.n_subsets - len(roots) >= folds - 1:
            for root in roots:
                merged.merge(roots[0], root)
            sizes[merged[roots[0]]] = size
    return pd.factorize(np.array([merged[group] for group in range(len(sizes))]))[0][groups]


def _repeated(identity: np.ndarray) -> float:
    return float((np.bincount(identity)[identity] > 1).mean())


def _multiples(identity: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Where every row of a class occurs a multiple of k times, an index for each k equal rows."""
    bundles = np.empty_like(identity)
    for rows in filter(len, members_of(labels)):
        counts = np.unique(identity[rows], return_counts=True)[1]
        times = np.gcd.reduce(counts) if len(counts) >= FEWEST_MULTIPLES else 1
        ordered = rows[np.argsort(identity[rows], kind="stable")]
        bundles[ordered] = ordered[::times].repeat(times)
    return pd.factorize(bundles)[0]


def _common(features: np.ndarray, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Which rows occur too often to be copies, and would with their class's columns shuffled.

    Resampling multiplies all rows of a class alike, so too often is far more than the usual row.
    """
    classes = list(filter(len, members_of(labels)))
    shuffled = [random.permuted(features[rows], axis=0) for rows in classes]
    real, unreal = np.split(identities(np.vstack([features, *shuffled])), 2)
    counts, expected = np.bincount(real)[real], np.bincount(unreal, minlength=len(real))[real]
    usual = max(np.median(np.unique(real[rows], return_counts=True)[1]) for rows in classes)
    often = max(min(COMMON_SHARE * len(real), COMMON_TIMES * usual), FEWEST_COMMON)
    return (counts >= often) & (2 * COMMON_TIMES * expected >= counts)


def _by_chance(parts: list[np.ndarray], random: np.random.Generator) -> bool:
    """Whether each part repeats its rows no more than it would with each column shuffled alone."""

    def repetition(part: np.ndarray) -> float:
        """But for a constant, half the G statistic for the independence of the columns."""
        counts = np.bincount(identities(part))
        return float(counts @ np.log(counts))

    for part in parts:
        chance = [repetition(random.permuted(part, axis=0)) for _ in range(SHUFFLES)]
        if repetition(part) > np.mean(chance) + CHANCE * (np.std(chance) + 0.5):
            return False
    return True
