"""Seeded folds, stratified by task and class, that keep groups and copies of a row together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from search.dataset import Dataset
from search.errors import InputError
from search.options import Options
from tracking.cells import listing

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Folds:
    """Each row's fold, the groups that were kept whole, and what the user should know of them."""

    of_row: np.ndarray
    count: int
    groups: np.ndarray | None
    notes: tuple[str, ...]


def make_folds(dataset: Dataset, options: Options) -> Folds:
    """The folds depend on the data and the seed alone, so all models share them."""
    rows = dataset.train
    groups = np.arange(len(rows.labels)) if dataset.groups is None else dataset.groups
    groups = pd.factorize(groups)[0]
    units, count, notes = int(groups.max()) + 1, options.folds or DEFAULT_FOLDS, []
    if dataset.groups is not None and options.folds is None and 2 <= units < count:
        count = units
        notes.append(f"There are only {units} groups, so there are {units} folds, one for each.")
    if units < count:
        kind = "rows" if dataset.groups is None else "groups in --group"
        raise InputError(f"--folds {count} needs {count} {kind}, but {dataset.name} has {units}")

    groups, note = _join_copies(dataset, groups, count, options.split_copies)
    of_row = _deal(groups, rows.labels, rows.tasks, count, options.seed)
    notes += [note, *_scarce_classes(dataset, of_row, count), _copies_held_out(dataset)]
    grouped = groups.max() + 1 < len(groups)
    return Folds(of_row, count, groups if grouped else None, tuple(filter(None, notes)))


def _identities(features: np.ndarray) -> np.ndarray:
    """An index for each distinct row."""
    seen: dict[bytes, int] = {}
    return np.array([seen.setdefault((row + 0.0).tobytes(), len(seen)) for row in features])


def _join_copies(
    dataset: Dataset, groups: np.ndarray, folds: int, split: bool
) -> tuple[np.ndarray, str]:
    """Merge the groups that hold copies of one row, which would otherwise leak across folds."""
    identity = _identities(dataset.train.features)
    copies = len(identity) - identity.max() - 1
    if not copies:
        return groups, ""
    found = f"{copies:,} rows repeat the features of an earlier row"
    if split:
        return groups, f"{found}; --split-copies lets them fall in different folds."
    if _is_coarse(dataset.train.features, identity):
        return groups, f"{found}, as is natural in so coarse a table; they are not kept together."

    from scipy.sparse import coo_array, csgraph

    original = np.unique(identity, return_index=True)[1][identity]
    links = coo_array((np.ones(len(groups)), (groups, groups[original])), (groups.max() + 1,) * 2)
    units, merged = csgraph.connected_components(links, directed=False)
    if units < folds:
        return groups, f"{found}, but too few groups would remain if they were all kept together."
    return merged[groups], f"{found}; copies stay in one fold."


def _is_coarse(features: np.ndarray, identity: np.ndarray) -> bool:
    """Whether most rows repeat, and about half as many would with each column shuffled alone."""

    def repeated(identity: np.ndarray) -> float:
        return float((np.bincount(identity)[identity] > 1).mean())

    share = repeated(identity)
    if share <= 0.5:
        return False
    return repeated(_identities(np.random.default_rng(0).permuted(features, axis=0))) > share / 2


def _deal(
    groups: np.ndarray, labels: np.ndarray, tasks: np.ndarray, folds: int, seed: int
) -> np.ndarray:
    """Give each group, largest first, to the fold that has least of its classes and tasks."""
    strata = np.unique(labels * (tasks.max() + 1) + tasks, return_inverse=True)[1]
    shuffled = np.random.default_rng(seed).permutation(groups.max() + 1)
    sizes = np.bincount(groups)
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])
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


def _scarce_classes(dataset: Dataset, of_row: np.ndarray, folds: int) -> list[str]:
    counts = np.zeros((len(dataset.classes), folds), np.int64)
    np.add.at(counts, (dataset.train.labels, of_row), 1)
    names = np.array([str(name) for name in dataset.classes], object)
    alone = (counts > 0).sum(axis=1) == 1
    few = (counts.sum(axis=1) < folds) & counts.any(axis=1) & ~alone
    notes = []
    if few.any():
        notes.append(f"Classes with fewer rows than folds: {listing(names[few])}.")
    if alone.any():
        notes.append(
            f"Classes held by one row or group: {listing(names[alone])}. Their fold cannot learn "
            "them, so their rows count as errors."
        )
    return notes


def _copies_held_out(dataset: Dataset) -> str:
    if dataset.test is None:
        return ""
    rows = len(dataset.train.labels)
    identity = _identities(np.vstack([dataset.train.features, dataset.test.features]))
    copies = (identity[rows:] <= identity[:rows].max()).sum()
    return f"{copies:,} held-out rows repeat the features of a training row." if copies else ""
