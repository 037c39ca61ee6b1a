"""Knowledge transfer: a map h from features to privileged features, blended into the kernel."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from m2pi.kernels import mean_squared_distance, rbf
from m2pi.preprocessing import principal_components

DEFAULT_WEIGHTS = (0.0, 0.5, 1.0)
MAX_ROWS = 1000
MAX_RANK = 40
BATCH_ROWS = 1024
PENALTIES = np.geomspace(1e-4, 10, 11)


@dataclass(frozen=True)
class Transfer:
    """h(x) = k(x, centres) @ weights, with the same mean squared distance as the features."""

    centres: np.ndarray  # (centres, features)
    weights: np.ndarray  # (centres, rank)
    sigma: float

    @classmethod
    def fit(cls, features: np.ndarray, privileged: np.ndarray) -> Self:
        """Learn h from the rows that have privileged values."""
        known = np.flatnonzero(~np.isnan(privileged).all(axis=1))
        rows = np.random.default_rng(0).permutation(known)[:MAX_ROWS]
        centres, targets = features[rows], principal_components(privileged[rows])[:, :MAX_RANK]
        sigma = 0.5 / mean_squared_distance(features)
        values, vectors = np.linalg.eigh(rbf(centres, centres, sigma))
        kept = max(len(rows) // 3, 1)
        values, vectors = values[-kept:].clip(0), vectors[:, -kept:]
        projected = vectors.T @ targets

        def left_out_error(penalty: float) -> float:
            shrunk = vectors * (values / (values + penalty))
            leverage = (shrunk * vectors).sum(axis=1, keepdims=True)
            return float((((targets - shrunk @ projected) / (1 - leverage)) ** 2).sum())

        weights = vectors / (values + min(PENALTIES, key=left_out_error)) @ projected
        spread = mean_squared_distance(cls(centres, weights, sigma).estimate(features))
        return cls(centres, weights * np.sqrt(mean_squared_distance(features) / spread), sigma)

    def estimate(self, features: np.ndarray) -> np.ndarray:
        """h(x) for each row."""
        estimates = np.empty((len(features), self.weights.shape[1]))
        for start in range(0, len(features), BATCH_ROWS):
            rows = slice(start, start + BATCH_ROWS)
            estimates[rows] = rbf(features[rows], self.centres, self.sigma) @ self.weights
        return estimates

    def mix(self, features: np.ndarray, weight: float) -> np.ndarray:
        """Rows whose squared distance is (1 − w)‖x − z‖² + w‖h(x) − h(z)‖², for w = `weight`."""
        if weight == 0:
            return features
        estimates = np.sqrt(weight) * self.estimate(features)
        if weight == 1:
            return estimates
        return np.hstack([np.sqrt(1 - weight) * features, estimates])
