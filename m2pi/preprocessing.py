"""Imputing, one-hot encoding, scaling and PCA, all learnt from training rows alone."""

from collections.abc import Container
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

PCA_VARIANCE = 0.98
MOST_CATEGORIES = 200  # of a pooled column, that keep an indicator
KNOTS = 128  # of a column's values, between which its ranks are interpolated
LEEWAY = 4.0  # standard deviations beyond the training range, up to which a number is believed


@dataclass(frozen=True)
class Preprocessor:
    """Turns a table's values into features. Text is a category's index; an empty cell is NaN.

    An empty number becomes the column's mean. Each category gets an indicator, which is left
    unscaled so that a rare one cannot dominate the distances. Empty text becomes the categories'
    frequencies, and an unknown category has no indicator set. Nor has a rare one in a `pooled`
    column, so that all rare and unknown categories are as one.

    A wild number counts as the nearer end of the training range. Taken at its word, it would put
    its row so far from all others that every kernel value vanished.

    With the scale "rank", a number is first replaced by its normal score: the value that has
    the same rank in a normal distribution.
    """

    source: np.ndarray  # (features,), the column that each feature is made from
    category: np.ndarray  # (features,), the category that it indicates, or -1 for a number
    mean: np.ndarray
    scale: np.ndarray
    least: np.ndarray
    most: np.ndarray
    leeway: np.ndarray  # a value that lies further than this outside its range is wild
    knots: np.ndarray  # (ranked features, 2, KNOTS): values and normal scores; numbers come first

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        is_text: np.ndarray,
        scale: str,
        bounded: bool = True,
        pooled: Container[int] = (),
    ) -> Self:
        """Learn from `values`. A column that is constant or empty there makes no feature."""
        varies = varying(values)
        pairs = [(column, -1) for column in np.flatnonzero(varies & ~is_text)]
        for column in np.flatnonzero(varies & is_text):
            codes, counts = np.unique(values[values[:, column] >= 0, column], return_counts=True)
            kept = codes[common(counts)] if column in pooled else codes
            pairs += [(column, int(code)) for code in kept]
        source, category = np.array(pairs, dtype=np.int64).reshape(-1, 2).T

        features = _expand(values, source, category)
        least, most = np.fmin.reduce(features), np.fmax.reduce(features)
        mean, spread = _moments(features)
        leeway = np.where(bounded & (category < 0), LEEWAY * spread, np.inf)
        knots = _knots(features[:, : (category < 0).sum() * (scale == "rank")])
        if len(knots):
            mean, spread = _moments(_rank(features, knots))
        divisor = np.where((scale != "none") & (category < 0), spread, 1.0)
        return cls(source, category, mean, divisor, least, most, leeway, knots)

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Centred features with no empty cell."""
        features = _expand(values, self.source, self.category)
        for feature, rows in self.wild(values).items():
            features[rows, feature] = features[rows, feature].clip(
                self.least[feature], self.most[feature]
            )
        features = _rank(features, self.knots)
        features -= self.mean
        features /= self.scale
        features[np.isnan(features)] = 0.0
        return features

    def wild(self, values: np.ndarray) -> dict[int, np.ndarray]:
        """For each feature with wild values, the rows that hold them."""
        low, high = self.least - self.leeway, self.most + self.leeway
        least = np.fmin.reduce(values, initial=np.inf)[self.source]
        most = np.fmax.reduce(values, initial=-np.inf)[self.source]
        found = {}
        for feature in np.flatnonzero((least < low) | (most > high)).tolist():
            cells = values[:, self.source[feature]]
            found[feature] = np.flatnonzero((cells < low[feature]) | (cells > high[feature]))
        return found


def common(counts: np.ndarray) -> np.ndarray:
    """Which categories, with so many rows each, are too frequent to be pooled."""
    least = np.clip(counts.sum() // 100, 2, 5)
    frequent = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    return np.isin(np.arange(len(counts)), frequent) & (counts >= least)


def varying(values: np.ndarray) -> np.ndarray:
    """Which columns are neither empty nor constant, even but for rounding."""
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    size, varies = np.maximum(np.abs(least), np.abs(most)), least < most
    for column in np.flatnonzero(varies & ((most - least < 2.5e-7 * size) | (size < 1e-12))):
        cells = np.unique(values[:, column])
        varies[column] = not _is_rounding(cells[~np.isnan(cells)], size[column])
    return varies


def _is_rounding(distinct: np.ndarray, size: float) -> bool:
    """Whether numbers that are nearly equal, or nearly zero, differ by floating point alone."""
    if (distinct == distinct.round()).all():  # such as times, which are large and exact
        return False
    if (spread := distinct[-1] - distinct[0]) < 2.5e-7 * size:
        return bool(spread < 1e-13 * size or len(distinct) <= 4)  # in double or single precision
    # What a subtraction leaves has a few binary digits, unlike a measurement in a large unit.
    digits = 64 * np.frexp(distinct)[0]
    return bool((np.abs(digits - digits.round()) < 1e-3).all())


def _expand(values: np.ndarray, source: np.ndarray, category: np.ndarray) -> np.ndarray:
    features = np.take(values, source, axis=1).astype(np.float64, copy=False)
    codes = features[:, category >= 0]
    features[:, category >= 0] = np.where(np.isnan(codes), np.nan, codes == category[category >= 0])
    return features


def _moments(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each feature's filled cells."""
    empty = np.isnan(features)
    centred = np.where(empty, 0.0, features)
    known = len(features) - empty.sum(axis=0)
    mean = centred.sum(axis=0) / known
    centred -= mean
    centred[empty] = 0.0
    return mean, np.sqrt(np.einsum("ij,ij->j", centred, centred) / known)


def _knots(numbers: np.ndarray) -> np.ndarray:
    """Each column's values at evenly spaced ranks, or all of them. Ties share their mean rank."""
    knots = np.empty((numbers.shape[1], 2, KNOTS))
    for column, own in zip(numbers.T, knots, strict=True):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        below = np.cumsum(counts)
        chosen = np.arange(KNOTS).clip(max=len(values) - 1)
        if len(values) > KNOTS:
            chosen = np.searchsorted(below, np.linspace(1, below[-1], KNOTS))
        ranks = (below - counts / 2)[chosen] / below[-1]
        own[:] = values[chosen], list(map(NormalDist().inv_cdf, ranks.tolist()))
    return knots


def _rank(features: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Overwrite the features that have knots with their normal scores. NaN stays."""
    for column, (values, scores) in zip(features.T, knots, strict=False):
        column[:] = np.interp(column, values, scores)
    return features


def principal_components(features: np.ndarray) -> np.ndarray:
    """The paper's privileged features: the leading components that hold 98% of the variance."""
    centred = features - features.mean(axis=0)
    variances, vectors, wide = _decompose(centred)
    variances, vectors = variances[::-1], vectors[:, ::-1]
    count = np.searchsorted(np.cumsum(variances), PCA_VARIANCE * variances.sum()) + 1
    return vectors[:, :count] * np.sqrt(variances[:count]) if wide else centred @ vectors[:, :count]


def principal_directions(centred: np.ndarray, count: int) -> np.ndarray:
    """At most `count` leading directions, as orthonormal columns, with the first one last."""
    variances, vectors, wide = _decompose(centred)
    kept = np.flatnonzero(variances > 1e-10 * variances[-1])[-count:]
    return centred.T @ vectors[:, kept] / np.sqrt(variances[kept]) if wide else vectors[:, kept]


def _decompose(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray, bool]:
    """Rising squared singular values, their vectors, and whether those are the left ones."""
    wide = centred.shape[1] > len(centred)
    variances, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    return variances, vectors, wide
