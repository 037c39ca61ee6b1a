"""Choose how the rows are split into folds, split them, and say what the user should know."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from m2pi.model.cells import listing
from m2pi.preprocessing import varying
from search.cv.folds.copies import find_copies, identities, join_groups
from search.cv.folds.deal import deal, stratify
from search.cv.folds.order import comes_in_runs, residuals
from search.cv.folds.runs import Cut, cut_runs
from search.data.dataset import Dataset, is_text
from search.errors import InputError
from search.options import Options

DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class Folds:
    """Each row's fold, and what the user should know of them."""

    of_row: np.ndarray
    count: int
    split: str  # "random", "runs" or "groups"
    groups: np.ndarray | None  # the independent units, where they are not single rows
    feature_effect: float | None  # the design effect that groups or runs show in their features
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
    notes.append(note)
    if reason := _reason_for_runs(dataset, groups, options.split):
        cut = _in_runs(dataset, groups, count, options.seed)
        of_row, groups, effect = cut.folds, cut.blocks, cut.design_effect
        split, asked, count = "runs", count, int(of_row.max()) + 1
        fewer = f" (they allow {count} folds, not {asked})" if count < asked else ""
        notes.append(
            f"{reason}, so the folds are cut in runs of consecutive rows{fewer} and the interval "
            "is wider."
        )
    else:
        of_row = deal(groups, rows.labels, rows.tasks, count, options.seed)
        split, effect = "random", None
        if dataset.groups is not None:
            split, effect = "groups", _design_effect(dataset, groups)
    notes += [*_scarce_classes(dataset, of_row, count, split), _copies_held_out(dataset)]
    grouped = groups if groups.max() + 1 < len(groups) else None
    return Folds(of_row, count, split, grouped, effect, tuple(filter(None, notes)))


def _join_copies(
    dataset: Dataset, groups: np.ndarray, folds: int, split: bool
) -> tuple[np.ndarray, str]:
    """Join the rows or groups that hold copies of one row, which would leak across folds."""
    features = dataset.train.features[:, varying(dataset.train.features)]
    identity = identities(features)
    repeats = len(identity) - identity.max() - 1
    if not repeats:
        return groups, ""
    found = f"{repeats:,} rows repeat the features of an earlier row"
    if split:
        return groups, f"{found}; --split-copies lets them fall in different folds."
    copies = find_copies(features, dataset.train.labels, identity)
    if copies.max() + 1 == len(copies):
        return groups, f"{found}, as is natural in so coarse a table; they are not kept together."
    if dataset.groups is not None:
        joined = join_groups(groups, copies, folds)
        if (pd.Series(joined).groupby(copies).nunique() > 1).any():
            return joined, f"{found}; their groups share a fold where the folds stay even."
        return joined, f"{found}; copies stay in one fold."
    if copies.max() + 1 < folds:
        return groups, f"{found}, but too few would remain if they were all kept together."
    if copies.max() > identity.max():
        return copies, f"{found}; those that chance does not explain stay in one fold."
    return copies, f"{found}; copies stay in one fold."


def _reason_for_runs(dataset: Dataset, groups: np.ndarray, split: str) -> str:
    """Why the folds are cut in runs, or nothing if they are not."""
    if split != "auto":
        return "--split runs was given" if split == "runs" else ""
    if dataset.times is not None:
        return "The rows are ordered by --time"
    if dataset.groups is not None or dataset.paper_protocol:
        return ""
    rows, once = dataset.train, np.unique(groups, return_index=True)[1]
    found = comes_in_runs(
        rows.features[once], is_text(dataset.columns), rows.labels[once], rows.tasks[once]
    )
    return "Neighbouring rows are alike, as repeated measures or a time series are" if found else ""


def _in_runs(dataset: Dataset, groups: np.ndarray, count: int, seed: int) -> Cut:
    """Each row's fold and block. A group, or a row with its copies, goes where it first occurs."""
    rows = dataset.train
    times = np.arange(len(groups)) if dataset.times is None else dataset.times
    by_time = np.argsort(times, kind="stable")
    units = np.empty_like(groups)
    units[by_time] = pd.factorize(groups[by_time])[0]
    firsts = by_time[np.unique(units[by_time], return_index=True)[1]]
    labels, tasks = rows.labels[firsts], rows.tasks[firsts]
    if dataset.groups is not None and (labels[units] != rows.labels).any():
        labels = np.zeros_like(labels)  # a group has no one class
    points = residuals(rows.features[firsts], is_text(dataset.columns), stratify(labels, tasks))
    named = dataset.times is not None or dataset.groups is not None
    cut = cut_runs(points, labels, tasks, count, None if named else seed)
    # Rows of one time have no order, so all follow the middle one.
    starts, ties = np.unique(times[firsts], return_index=True, return_counts=True)[1:]
    leaders = np.repeat(starts + ties // 2, ties) if len(ties) >= count else slice(None)
    folds, blocks = (np.unique(p[leaders], return_inverse=True)[1] for p in (cut.folds, cut.blocks))
    if not folds.any():
        raise InputError(f"{dataset.name} has too few runs to cut into folds; pass --split random")
    return Cut(folds[units], blocks[units], cut.design_effect * len(units) / len(firsts))


def _design_effect(dataset: Dataset, groups: np.ndarray) -> float:
    """How much more the groups' features vary than those of independent rows would."""
    rows = dataset.train
    points = residuals(rows.features, is_text(dataset.columns), rows.labels)
    sums = pd.DataFrame(points).groupby(groups).sum().to_numpy()
    return float((sums**2).sum() / ((points**2).sum() or 1.0))


def _scarce_classes(dataset: Dataset, of_row: np.ndarray, folds: int, split: str) -> list[str]:
    counts = np.zeros((len(dataset.classes), folds), np.int64)
    np.add.at(counts, (dataset.train.labels, of_row), 1)
    names = np.array([str(name) for name in dataset.classes], object)
    alone = (counts > 0).sum(axis=1) == 1
    few = (counts.sum(axis=1) < folds) & counts.any(axis=1) & ~alone
    notes = []
    if few.any():
        notes.append(f"Classes with fewer rows than folds: {listing(names[few])}.")
    if alone.any():
        holder = "run" if split == "runs" else "row or group"
        notes.append(
            f"Classes held by one {holder}: {listing(names[alone])}. Their fold cannot learn "
            "them, so their rows count as errors."
        )
    return notes


def _copies_held_out(dataset: Dataset) -> str:
    if dataset.test is None:
        return ""
    rows = len(dataset.train.labels)
    identity = identities(np.vstack([dataset.train.features, dataset.test.features]))
    copies = (identity[rows:] <= identity[:rows].max()).sum()
    return f"{copies:,} held-out rows repeat the features of a training row." if copies else ""
