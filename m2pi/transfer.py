"""Knowledge transfer: estimate what the privileged features say of a row, from its features alone.

The features are modelled as x = g(x*) + noise, with g linear. h(x) is the mean of g(x*) given x,
when g(x*) comes from a mixture of Gaussians, one for each small group of alike training rows.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from m2pi.kernels import LEAST_EXPONENT, RBF, Kernel
from m2pi.preprocessing import principal_directions

# A map holds no more than one direction and one group for this many rows, and no smaller group.
# That is what keeps it from giving a row's privileged values back.
GROUP_ROWS = 3
LEAST_ROWS = 10  # with fewer, there is no map
MOST_ROWS = 3000  # with more, the map is learnt from a sample
MOST_DIRECTIONS = 500
MOST_RANK = 64
BATCH_ROWS = 1024

PENALTIES = np.geomspace(1e-3, 100, 11)  # of g, in mean squared norms of a component of x*
NOISE_FLOOR = 0.01  # the share of a feature's variance that always counts as noise
LEAST_SHRINKAGE = 0.01  # keeps the noise's covariance invertible
TEMPERATURE = 1.5  # softens the choice of group, since the groups' means are only estimates
GROUPING_ROUNDS = 6


@dataclass(frozen=True)
class Transfer:
    """h(x) = softmax(z @ keys + bias) @ values + z @ slope, where z = x − centre.

    A map of rank 0 has found nothing to transfer, and leaves the features as they are.
    """

    centre: np.ndarray  # (features,)
    keys: np.ndarray  # (features, groups)
    bias: np.ndarray  # (groups,)
    values: np.ndarray  # (groups, rank)
    slope: np.ndarray  # (features, rank)

    @classmethod
    def fit(cls, features: np.ndarray, privileged: np.ndarray, kernel: Kernel = RBF) -> Self:
        """Learn h from the rows that have privileged values, and scale it like the features."""
        known = np.flatnonzero(~np.isnan(privileged).all(axis=1))
        rows = np.random.default_rng(0).permutation(known)[:MOST_ROWS]
        unscaled = cls._learn(features[rows], privileged[rows])
        if unscaled is None:
            empty = np.zeros((features.shape[1], 0))
            return cls(np.zeros(len(empty)), empty, np.zeros(0), np.zeros((0, 0)), empty)
        ratio = kernel.spread(features) / kernel.spread(unscaled._h(features))
        scale = ratio ** (1 / kernel.degree)
        return replace(unscaled, values=scale * unscaled.values, slope=scale * unscaled.slope)

    def mix(self, features: np.ndarray, weight: float, kernel: Kernel = RBF) -> np.ndarray:
        """Rows whose distance is (1 − w) d(x, z) + w d(h(x), h(z)), for w = `weight`."""
        if weight == 0 or not self.slope.size:
            return features
        estimates = weight ** (1 / kernel.degree) * self._h(features)
        if weight == 1:
            return estimates
        return np.hstack([(1 - weight) ** (1 / kernel.degree) * features, estimates])

    def _h(self, features: np.ndarray) -> np.ndarray:
        estimates = np.empty((len(features), self.slope.shape[1]))
        for start in range(0, len(features), BATCH_ROWS):
            rows = slice(start, start + BATCH_ROWS)
            points = features[rows] - self.centre
            logits = points @ self.keys + self.bias
            odds = np.exp((logits - logits.max(axis=1, keepdims=True)).clip(LEAST_EXPONENT))
            estimates[rows] = odds @ self.values / odds.sum(axis=1, keepdims=True)
            estimates[rows] += points @ self.slope
        return estimates

    @classmethod
    def _learn(cls, features: np.ndarray, privileged: np.ndarray) -> Self | None:
        if len(features) < LEAST_ROWS:
            return None
        centre = features.mean(axis=0)
        basis, rotated = _basis(features - centre)
        points = (features - centre) @ basis
        if (parts := _explain(points, privileged)) is None:
            return None
        signal, residuals = parts
        variances = residuals.var(axis=0) + NOISE_FLOOR * points.var(axis=0)
        if rotated:  # a principal direction has a large variance partly by chance
            variances[:] = variances.mean()

        targets = signal @ principal_directions(signal, MOST_RANK)
        groups = _group(targets)
        means, target_means = _means(signal, groups), _means(targets, groups)
        within = signal - means[groups]
        covariance = _covariance(residuals, variances) + within.T @ within / len(points)
        keys = np.linalg.solve(covariance, means.T) / TEMPERATURE
        slope = np.linalg.solve(covariance, within.T @ targets / len(points))
        bias = -0.5 * np.einsum("ij,ji->i", means, keys)
        return cls(centre, basis @ keys, bias, target_means - means @ slope, basis @ slope)


def _basis(centred: np.ndarray) -> tuple[np.ndarray, bool]:
    """The directions that h reads, and whether they are principal ones instead of columns."""
    count = min(len(centred) // GROUP_ROWS, MOST_DIRECTIONS)
    varying = np.flatnonzero(np.ptp(centred, axis=0))
    if len(varying) > count:
        return principal_directions(centred, count), True
    return (np.arange(centred.shape[1])[:, None] == varying).astype(np.float64), False


def _explain(points: np.ndarray, privileged: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """g(x*) by ridge regression, and residuals as large as new rows'. None if x* explains nothing.

    Generalised cross-validation picks the penalty. Leave-one-out would put each row's leverage
    into the residuals, from which its privileged values could be worked out.
    """
    privileged = privileged[:, np.ptp(privileged, axis=0) > 0]
    if not privileged.size or not points.size:
        return None
    standard = (privileged - privileged.mean(axis=0)) / privileged.std(axis=0)
    components = standard @ principal_directions(standard, MOST_DIRECTIONS)
    norms = np.einsum("ij,ij->j", components, components)
    products = components.T @ points
    explained, total = (products**2).sum(axis=1) / norms, (points**2).sum()

    shares = norms / (norms + norms.mean() * np.append(np.inf, PENALTIES)[:, None])
    freedom = (len(points) - 1 - shares.sum(axis=1)) / len(points)
    best = np.argmin((total - (shares * (2 - shares)) @ explained) / freedom**2)
    if best == 0:
        return None
    signal = components @ ((shares[best] / norms)[:, None] * products)
    return signal, (points - signal) / freedom[best]


def _covariance(residuals: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The residuals' covariance, shrunk towards diag(variances) by Ledoit and Wolf's rule."""
    rows, columns = residuals.shape
    standard = residuals / np.sqrt(variances)
    sample, target = standard.T @ standard / rows, np.eye(columns)
    error = (((standard**2).sum(axis=1) ** 2).mean() - (sample**2).sum()) / rows
    share = np.clip(error / max(((sample - target) ** 2).sum(), 1e-12), LEAST_SHRINKAGE, 1.0)
    return (sample + share * (target - sample)) * np.sqrt(np.outer(variances, variances))


def _group(points: np.ndarray) -> np.ndarray:
    """Each row's group, by k-means in which a group that is too small is dissolved."""
    centres = points[: len(points) // GROUP_ROWS]
    for _ in range(GROUPING_ROUNDS):
        distances = RBF.distances(*RBF.operands(points, centres))  # squared Euclidean ones
        large = np.flatnonzero(np.bincount(distances.argmin(axis=1)) >= GROUP_ROWS)
        groups = distances[:, large].argmin(axis=1)
        centres = _means(points, groups)
    return groups


def _means(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    sizes = np.bincount(groups)
    sums = np.add.reduceat(points[np.argsort(groups, kind="stable")], np.cumsum(sizes) - sizes)
    return sums / sizes[:, None]
