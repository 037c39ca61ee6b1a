"""Imputing, one-hot encoding, scaling and PCA, all learnt from training rows alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

PCA_VARIANCE = 0.98


@dataclass(frozen=True)
class Preprocessor:
    """Turns a table's values into features. Text is a category's index; an empty cell is NaN.

    An empty number becomes the column's mean. Each category gets an indicator, which is left
    unscaled so that a rare one cannot dominate the distances. Empty text becomes the categories'
    frequencies, and an unknown category has no indicator set.
    """

    source: np.ndarray  # (features,), the column that each feature is made from
    category: np.ndarray  # (features,), the category that it indicates, or -1 for a number
    mean: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, is_text: np.ndarray, standardise: bool) -> Self:
        """Learn from `values`. A column that is constant or empty there makes no feature."""
        varies = varying(values)
        pairs = [(column, -1) for column in np.flatnonzero(varies & ~is_text)]
        for column in np.flatnonzero(varies & is_text):
            pairs += [(column, int(code)) for code in np.unique(values[:, column]) if code >= 0]
        source, category = np.array(pairs, dtype=np.int64).reshape(-1, 2).T

        features = _expand(values, source, category)
        empty = np.isnan(features)
        features[empty] = 0.0
        known = len(values) - empty.sum(axis=0)
        mean = features.sum(axis=0) / known
        features -= mean
        features[empty] = 0.0
        spread = np.sqrt(np.einsum("ij,ij->j", features, features) / known)
        return cls(source, category, mean, np.where(standardise & (category < 0), spread, 1.0))

    def transform(self, values: np.ndarray) -> np.ndarray:
        """Centred features with no empty cell."""
        features = _expand(values, self.source, self.category)
        features -= self.mean
        features /= self.scale
        features[np.isnan(features)] = 0.0
        return features


def varying(values: np.ndarray) -> np.ndarray:
    """Which columns are neither constant nor empty."""
    return np.fmin.reduce(values) < np.fmax.reduce(values)


def _expand(values: np.ndarray, source: np.ndarray, category: np.ndarray) -> np.ndarray:
    features = np.take(values, source, axis=1).astype(np.float64, copy=False)
    codes = features[:, category >= 0]
    features[:, category >= 0] = np.where(np.isnan(codes), np.nan, codes == category[category >= 0])
    return features


def principal_components(features: np.ndarray) -> np.ndarray:
    """The paper's privileged features: the leading components that hold 98% of the variance."""
    centred = features - features.mean(axis=0)
    rows, columns = centred.shape
    wide = columns > rows
    variances, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    variances, vectors = variances[::-1], vectors[:, ::-1]
    count = np.searchsorted(np.cumsum(variances), PCA_VARIANCE * variances.sum()) + 1
    return vectors[:, :count] * np.sqrt(variances[:count]) if wide else centred @ vectors[:, :count]
