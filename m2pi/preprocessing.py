"""Imputing, one-hot encoding, scaling and PCA, all learnt from training rows alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

PCA_VARIANCE = 0.98
LEEWAY = 4.0  # standard deviations beyond the training range, up to which a number is believed


@dataclass(frozen=True)
class Preprocessor:
    """Turns a table's values into features. Text is a category's index; an empty cell is NaN.

    An empty number becomes the column's mean. Each category gets an indicator, which is left
    unscaled so that a rare one cannot dominate the distances. Empty text becomes the categories'
    frequencies, and an unknown category has no indicator set.

    A wild number counts as the nearer end of the training range. Taken at its word, it would put
    its row so far from all others that every kernel value vanished.
    """

    source: np.ndarray  # (features,), the column that each feature is made from
    category: np.ndarray  # (features,), the category that it indicates, or -1 for a number
    mean: np.ndarray
    scale: np.ndarray
    least: np.ndarray
    most: np.ndarray
    leeway: np.ndarray  # a value that lies further than this outside its range is wild

    @classmethod
    def fit(
        cls, values: np.ndarray, is_text: np.ndarray, standardise: bool, bounded: bool = True
    ) -> Self:
        """Learn from `values`. A column that is constant or empty there makes no feature."""
        varies = varying(values)
        pairs = [(column, -1) for column in np.flatnonzero(varies & ~is_text)]
        for column in np.flatnonzero(varies & is_text):
            pairs += [(column, int(code)) for code in np.unique(values[:, column]) if code >= 0]
        source, category = np.array(pairs, dtype=np.int64).reshape(-1, 2).T

        features = _expand(values, source, category)
        least, most = np.fmin.reduce(features), np.fmax.reduce(features)
        empty = np.isnan(features)
        features[empty] = 0.0
        known = len(values) - empty.sum(axis=0)
        mean = features.sum(axis=0) / known
        features -= mean
        features[empty] = 0.0
        spread = np.sqrt(np.einsum("ij,ij->j", features, features) / known)
        scale = np.where(standardise & (category < 0), spread, 1.0)
        leeway = np.where(bounded & (category < 0), LEEWAY * spread, np.inf)
        return cls(source, category, mean, scale, least, most, leeway)

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Centred features with no empty cell."""
        features = _expand(values, self.source, self.category)
        for feature, rows in self.wild(values).items():
            features[rows, feature] = features[rows, feature].clip(
                self.least[feature], self.most[feature]
            )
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
