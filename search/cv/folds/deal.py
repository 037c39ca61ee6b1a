"""Deal rows, or whole groups of them, to folds at random, stratified by task and class."""

import numpy as np


def stratify(labels: np.ndarray, tasks: np.ndarray) -> np.ndarray:
    """An index for each pair of class and task."""
    return np.unique(labels * (tasks.max() + 1) + tasks, return_inverse=True)[1]


def members_of(codes: np.ndarray) -> list[np.ndarray]:
    """The positions that hold each code, in order."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def deal(
    groups: np.ndarray, labels: np.ndarray, tasks: np.ndarray, folds: int, seed: int
) -> np.ndarray:
    """Give each group, largest first, to the fold that has least of its classes and tasks."""
    strata = stratify(labels, tasks)
    shuffled = np.random.default_rng(seed).permutation(groups.max() + 1)
    sizes, members = np.bincount(groups), members_of(groups)
    in_stratum, in_class = np.zeros((strata.max() + 1, folds)), np.zeros((labels.max() + 1, folds))
    weight = 1.0 / np.bincount(strata)
    in_fold, of_row = np.zeros(folds), np.empty(len(groups), np.int64)

    large = shuffled[np.argsort(-sizes[shuffled], kind="stable")][: (sizes > 1).sum()]
    for rows in (members[group] for group in large):
        crowding = weight[strata[rows]] @ in_stratum[strata[rows]]
        of_row[rows] = fold = np.lexsort((in_fold, crowding.round(9), in_fold > 0))[0]
        np.add.at(in_stratum[:, fold], strata[rows], 1)
        np.add.at(in_class[:, fold], labels[rows], 1)
        in_fold[fold] += len(rows)

    # Single rows follow the same rule in plain Python, which is quicker for them than NumPy.
    singles = np.array([members[group][0] for group in shuffled if sizes[group] == 1], np.int64)
    by_stratum, by_class, total = in_stratum.tolist(), in_class.tolist(), in_fold.tolist()
    for row in singles[np.argsort(strata[singles], kind="stable")].tolist():
        stratum, label = by_stratum[strata[row]], by_class[labels[row]]
        of_row[row] = fold = min(zip(stratum, label, total, range(folds), strict=True))[-1]
        for counts in (stratum, label, total):
            counts[fold] += 1
    return of_row
