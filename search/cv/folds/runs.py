"""Folds for rows that come in runs.

Where it is plain where each run ends, the runs are dealt as groups are. Otherwise, as in a time
series, each fold is one stretch of consecutive rows.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft
from scipy.ndimage import maximum_filter1d

from search.cv.folds.deal import deal, members_of
from search.cv.folds.order import centred

SPREAD = 0.6  # the share of the folds that a class or task must reach, to be cut with the others
FADED = 0.15  # the share of its peak below which the autocovariance counts for nothing
BLOCK_RUNS = 4  # the least length of a block that is resampled, in runs
MOST_BLOCKS = 10  # in one fold
# What makes runs plain. Squared distances, as shares of the mean between any two rows:
STEP = 0.2  # the most from one row to the next, as a rule
JUMP = 0.45  # the least across the end of a run
WITHIN = 0.5  # the most between two rows of one run, on average
JUMP_STEPS, WITHIN_STEPS = 15, 8  # the same two in typical steps, where that is less
NESTED = (
    2.5  # a likeness that lasts for more runs than this shows that they are parts of longer ones
)


@dataclass(frozen=True)
class Cut:
    """Each row's fold and its block, a part of the fold that is long enough to be independent."""

    folds: np.ndarray
    blocks: np.ndarray
    design_effect: float  # how many rows are worth one, by the features


def cut_runs(
    points: np.ndarray, labels: np.ndarray, tasks: np.ndarray, folds: int, seed: int | None
) -> Cut:
    """The rows are in order, and `points` are their residuals. A fold may be left empty.

    Without a `seed` nothing is dealt, and the folds are stretches.
    """
    sequences = [
        sequence
        for part in _sequences(np.arange(len(labels)), tasks, folds)
        for sequence in _sequences(part, labels, folds)
    ]
    length, effect = _run_length(points, sequences)
    runs = None if seed is None else _plain_runs(points, sequences, length)
    if seed is not None and runs is not None and runs.max() + 1 >= folds:
        return Cut(deal(runs, labels, tasks, folds, seed), runs, effect)
    of_row, blocks = np.empty_like(labels), np.empty_like(labels)
    typical = sum(len(rows) ** 2 for rows in sequences) // len(labels)
    per_fold = int(np.clip(typical // (folds * BLOCK_RUNS * length), 1, MOST_BLOCKS))
    for number, rows in enumerate(sequences):
        places = np.arange(len(rows))
        if len(sequences) > 1 and rows[-1] - rows[0] < 1.5 * length:  # a single run
            of_row[rows] = number % folds
        else:
            of_row[rows] = np.searchsorted(_cuts(points[rows], folds, length), places, "right")
        for piece in filter(len, members_of(of_row[rows])):
            blocks[rows[piece]] = np.arange(len(piece)) * per_fold // len(piece)
    return Cut(of_row, of_row * per_fold + blocks, effect)


def _sequences(rows: np.ndarray, codes: np.ndarray, folds: int) -> list[np.ndarray]:
    """Part the rows into sequences that are each cut into all the folds.

    Classes that alternate are cut at the same places, since a run may hold several. One that
    keeps to a part of the table is cut by itself, or some fold could not learn it.
    """
    apart: list[np.ndarray] = []
    while len(rows):
        names, present = pd.factorize(codes[rows])
        counts = np.zeros((len(present), folds))
        np.add.at(counts, (names, np.arange(len(rows)) * folds // len(rows)), 1)
        narrow = counts.sum(axis=1) ** 2 / (counts**2).sum(axis=1) < SPREAD * folds
        if not narrow.any():
            return [*apart, rows]
        apart += [rows[own] for own, alone in zip(members_of(names), narrow, strict=True) if alone]
        rows = rows[~narrow[names]]
    return apart


def _run_length(points: np.ndarray, sequences: list[np.ndarray]) -> tuple[int, float]:
    """How many consecutive rows resemble each other: the lag at which the autocovariance fades."""
    covariance = np.zeros(max(map(len, sequences)) + 1)
    for rows in sequences:
        size = 2 * fft.next_fast_len(len(rows), real=True)
        power = (np.abs(fft.rfft(points[rows], size, axis=0)) ** 2).sum(axis=1)
        covariance[: len(rows)] += fft.irfft(power, size)[: len(rows)]
    lagged = covariance[1:]
    length = 2 + int(np.cumsum(lagged - FADED * lagged.max()).argmax())
    return length, max(1 + 2 * float(lagged[:length].sum() / (covariance[0] or 1)), 1.0)


def _plain_runs(points: np.ndarray, sequences: list[np.ndarray], length: int) -> np.ndarray | None:
    """Each row's run, if the rows are near-copies that jump from one level to the next."""
    order = np.concatenate(sequences)
    ordered = points[order]

    def distances(lag: int) -> np.ndarray:
        return ((ordered[lag:] - ordered[:-lag]) ** 2).sum(axis=1)

    apart = 2 * (ordered**2).sum(axis=1).mean()
    nearest = distances(1)  # for each place between rows, the nearest pair that straddles it
    if (step := np.median(nearest)) > STEP * apart:
        return None
    for lag in range(2, min(4, len(order))):
        across = distances(lag)
        for shift in range(lag):
            part = nearest[shift : shift + len(across)]
            np.minimum(part, across, out=part)
    ends = nearest > min(JUMP * apart, JUMP_STEPS * step)
    ends[np.cumsum([len(rows) for rows in sequences[:-1]], dtype=np.int64) - 1] = True
    runs = np.append(0, np.cumsum(ends))
    within = 2 * (centred(ordered, runs) ** 2).sum() / max(len(runs) - runs[-1] - 1, 1)
    level = within <= min(WITHIN * apart, WITHIN_STEPS * step)
    whole = length <= NESTED * np.bincount(runs)[runs].mean()
    return runs[np.argsort(order)] if level and whole else None


def _cuts(points: np.ndarray, folds: int, length: int) -> np.ndarray:
    """Where each fold but the first starts: at the greatest change near its even place.

    A cut within a run would leave near-copies on both sides. With few runs, cuts may coincide.
    """
    places, width = np.arange(1, len(points)), len(points) / folds
    if not len(places):
        return places
    sums = np.zeros((len(points) + 1, points.shape[1]))
    np.cumsum(points, axis=0, out=sums[1:])
    cuts = []
    for even in width * np.arange(1, folds):
        near = places[np.abs(places - even) <= 2 * length]
        change = np.full(len(near), 1e-9)
        for window in 2 ** np.arange(max(length // 2, 1).bit_length()):
            start, end = np.maximum(near - window, 0), np.minimum(near + window, len(points))
            before = (sums[near] - sums[start]) / (near - start)[:, None]
            after = (sums[end] - sums[near]) / (end - near)[:, None]
            change += ((after - before) ** 2).sum(axis=1) / (1 / (near - start) + 1 / (end - near))
        peaks = change == maximum_filter1d(change, 2 * int(min(length, width) // 4) + 1)
        nearness = 1 / (1 + ((near - even) / min(length, width / 3)) ** 2)
        cuts.append(near[np.argmax(peaks * np.sqrt(change) * nearness)])
    return np.sort(cuts)
