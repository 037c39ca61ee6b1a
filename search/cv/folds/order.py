"""Whether a table's rows come in runs: whether neighbours are more alike than chance allows."""

from statistics import fmean

import numpy as np
import pandas as pd

from m2pi.preprocessing import Preprocessor
from search.cv.folds.deal import members_of, stratify

PAIRS = 1000  # of neighbours, at most
STRANGERS = 48  # rows that each neighbour is compared with
STRONG, WEAK = 0.7, 0.25  # likeness
NEAR_LAGS, FAR_LAGS = (2, 3), (24, 32)
FEWEST_STEPS = 8  # in one direction, before a column counts as sorted
MOST_KEYS = 20
FARTHEST = 4.0  # standard deviations; no wild cell should decide anything here


def residuals(features: np.ndarray, is_text: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """The scaled features, less the mean of each row's class and task."""
    fitted = Preprocessor.fit(features, is_text, "standard", pooled=range(len(is_text)))
    points = fitted.transform(features)
    return centred(points.astype(np.float32).clip(-FARTHEST, FARTHEST), strata)


def comes_in_runs(
    features: np.ndarray, is_text: np.ndarray, labels: np.ndarray, tasks: np.ndarray
) -> bool:
    """Whether neighbours are alike: in the table, or among the rows of their class, task or both.

    Sorting makes neighbours alike too, so what the sorted columns explain is set aside.
    """
    strata = stratify(labels, tasks)
    keys = _sort_keys(features, is_text, [labels, tasks])
    others = np.setdiff1d(np.arange(len(is_text)), keys)
    points = residuals(features[:, others] if keys else features, is_text[others], strata)
    if keys:
        ranks = pd.DataFrame(features[:, keys]).rank(pct=True).fillna(1.0).to_numpy()
        scaled = residuals(features[:, keys], np.zeros(len(keys), bool), strata)
        trend = centred(np.hstack([scaled, ranks, ranks**2]).astype(np.float32), strata)
        points -= trend @ np.linalg.lstsq(trend, points, rcond=1e-4)[0]
    ways = [np.zeros_like(labels), labels] + ([tasks, strata] if tasks.any() else [])
    return any(_are_runs(points, strata, within) for within in ways)


def centred(points: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Subtract each stratum's mean, in place."""
    for rows in filter(len, members_of(strata)):
        points[rows] -= points[rows].mean(axis=0)
    return points


def _are_runs(points: np.ndarray, strata: np.ndarray, within: np.ndarray) -> bool:
    """Many tables of independent cases show a weak likeness, from the order of their collection.

    It counts only if it has the shape of repeated measures: it lasts a few rows, and then it ends.
    """
    likeness = _likeness(points, strata, within, 1)
    if likeness < WEAK:
        return False
    if likeness >= STRONG:
        return True
    near, far = (
        fmean(_likeness(points, strata, within, lag) for lag in lags)
        for lags in (NEAR_LAGS, FAR_LAGS)
    )
    return near - max(far, 0.0) >= WEAK


def _likeness(points: np.ndarray, strata: np.ndarray, within: np.ndarray, lag: int) -> float:
    """The mean of −log u − 1 over pairs of rows that lie `lag` apart `within` one part.

    u is the share of the second row's class and task that lies nearer to the first. Between
    independent rows u is uniform, whatever their distribution, so −log u has the mean 1.
    """
    random = np.random.default_rng(0)
    order = np.argsort(within, kind="stable")
    pairs = random.permutation(np.flatnonzero(within[order[:-lag]] == within[order[lag:]]))[:PAIRS]
    if not len(pairs):
        return 0.0
    rows, following = order[pairs], order[pairs + lag]
    by_stratum, sizes = np.argsort(strata, kind="stable"), np.bincount(strata)
    starts, sizes = (np.cumsum(sizes) - sizes)[strata[following]], sizes[strata[following]]
    origins = points[rows]

    def distances(others: np.ndarray) -> np.ndarray:
        steps = points[others] - origins
        return np.einsum("ij,ij->i", steps, steps)

    own, nearer, drawn = distances(following), np.full(len(rows), 0.5), np.ones(len(rows))
    for _ in range(STRANGERS):
        strangers = by_stratum[starts + random.integers(sizes)]
        nearer += (strangers != rows) * (1 + np.sign(own - distances(strangers))) / 2
        drawn += strangers != rows
    return float(-np.log(nearer / drawn).mean() - 1)


def _sort_keys(features: np.ndarray, is_text: np.ndarray, roles: list[np.ndarray]) -> list[int]:
    """The columns that the table is sorted by, each within the ties of those before it.

    The `roles`, which are the label and the task, may be among the keys, but are not returned.
    """
    columns = [*features.T, *roles]
    named = [*is_text, *[True] * len(roles)]
    keys, tied = [], np.ones(len(features) - 1, bool)  # each row with the next
    for _ in range(MOST_KEYS):
        found = [i for i, cells in enumerate(columns) if _is_sorted(cells, named[i], tied)]
        if not found:
            break
        # Of several, the coarsest is the outer key, and leaves most ties for the others.
        key = min(found, key=lambda i: (_changes(columns[i]) & tied).sum())
        keys.append(key)
        tied &= ~_changes(columns[key])
    return [key for key in keys if key < len(is_text)]


def _changes(cells: np.ndarray) -> np.ndarray:
    return (cells[1:] != cells[:-1]) & ~(np.isnan(cells[1:]) & np.isnan(cells[:-1]))


def _is_sorted(cells: np.ndarray, is_text: bool, tied: np.ndarray, glance: int = 256) -> bool:
    """Whether a column changes within the ties, and never turns back. Text may be in any order."""
    for end in (glance, len(cells)):  # most columns fail within the first rows
        part, within = cells[:end], tied[: end - 1]
        changes = _changes(part) & within
        if is_text:
            starts = np.append(True, changes | ~within)
            stretches = {"tie": np.cumsum(np.append(True, ~within))[starts], "name": part[starts]}
            if pd.DataFrame(stretches).duplicated().any():
                return False
        elif ((steps := np.diff(part)[changes]) > 0).any() and (steps < 0).any():
            return False
    # Within small ties, any column is in order by luck.
    return bool(changes.any() and (~changes & tied).sum() + changes.sum() >= FEWEST_STEPS)
