"""Training rows, with their weights."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from m2pi.solvers.jit import njit


@dataclass(frozen=True)
class Sample:
    """Training rows. Labels and tasks are indices. A privileged row of NaN has no such values."""

    features: np.ndarray
    labels: np.ndarray
    classes: int
    tasks: np.ndarray
    privileged: np.ndarray | None = None
    weights: np.ndarray | None = None  # positive; each multiplies its row's terms of the primal
    keys: np.ndarray | None = None  # the solver takes the rows of a task and class in their order

    @property
    def mean_weight(self) -> float:
        """Dividing the weights, β and γ by one number leaves the classifier as it is."""
        return 1.0 if self.weights is None else float(self.weights.mean())

    def as_one_task(self) -> Self:
        """The same rows, as a model without tasks sees them."""
        return replace(self, tasks=np.zeros_like(self.tasks))

    def take(self, rows: np.ndarray) -> Self:
        """Some of the rows."""
        arrays = {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}
        return replace(self, **{name: part[rows] for name, part in arrays.items()})

    def distinct(self) -> Self:
        """Copies of a row as one row with all their weight, keyed by what the rows hold.

        So weights and repeated rows, in any order, give the solver the very same problem.
        """
        keys = (self.labels + self.classes * self.tasks + 1).astype(np.uint64)
        for part in (self.features, self.privileged):
            if part is not None:
                _mix(keys, part.view(np.uint64))
        if np.diff(np.sort(keys)).all():
            return replace(self, keys=keys)
        _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
        weights = np.bincount(first[copy_of], self.weights, len(keys)).astype(np.float64)
        return replace(self, weights=weights, keys=keys).take(np.sort(first))


def class_shares(labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Each class's share of the rows, or of their weight."""
    totals = np.bincount(labels, weights)
    return totals / totals.sum()


def balanced(labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Weights with the same sum, of which every class that occurs has the same share."""
    shares = class_shares(labels, weights)
    return (1.0 if weights is None else weights) / (np.count_nonzero(shares) * shares[labels])


def effective_rows(weights: np.ndarray) -> float:
    """How many rows of equal weight give as precise a mean (Kish)."""
    return float(weights.sum() ** 2 / (weights**2).sum())


@njit(nogil=True)
def _mix(keys: np.ndarray, words: np.ndarray) -> None:
    """Hash each row of `words` into its key. Among 200,000 rows, two collide once in 10⁹ tables."""
    odd, half = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
    for i in range(len(words)):
        key = keys[i]
        for j in range(words.shape[1]):
            key = (key ^ (key >> half)) * odd
            key = (key ^ (key >> half) ^ words[i, j] ^ (words[i, j] >> half)) * odd
        keys[i] = key
