"""How much each column matters, from a few steps that lower a kernel regression's error.

The regression is kernel ridge, of the classes' indicators, with the RBF kernel on the weighted
features. Its leave-one-out error, and that error's gradient, follow from one inverse.
"""

import numpy as np
from scipy.linalg import lapack

from m2pi.kernels import RBF

MOST_ROWS = 1000  # with more, the weights are learnt from a sample
STEPS = 5  # few, which is all that keeps many weights from fitting the noise
STEP = 0.5  # the most that one step moves a weight's logarithm; halved when it turns back
CLEAR_SLOPE = 4.0  # of the log likelihood. A weight with less moves less than a step.
PENALTY = 0.3  # of the ridge, at the start


def relevances(
    features: np.ndarray, source: np.ndarray, labels: np.ndarray, tasks: np.ndarray
) -> np.ndarray:
    """A weight for each feature, the largest being 1. Those of one `source` column share theirs.

    Rows of different tasks count as half as alike, so that each task may use a feature its own way.
    """
    columns, column_of = np.unique(source, return_inverse=True)
    rows = np.sort(np.random.default_rng(0).permutation(len(labels))[:MOST_ROWS])
    classes, labels = np.unique(labels[rows], return_inverse=True)
    if len(columns) < 2 or len(classes) < 2:
        return np.ones(len(source))
    points = (features[rows] / np.sqrt(RBF.spread(features[rows]))).astype(np.float32)
    targets = np.eye(len(classes), dtype=np.float32)[labels]
    targets -= targets.mean(axis=0)
    kinship = np.where(tasks[rows, None] == tasks[rows], np.float32(1.0), np.float32(0.5))

    logs = np.zeros(len(columns) + 2)  # of each column's weight, a common factor, and the penalty
    steps, last = np.full(len(logs), STEP), np.zeros(len(logs))
    for _ in range(STEPS):
        weights = np.exp(logs[column_of] + logs[-2]).astype(np.float32)
        penalty = PENALTY * np.exp(logs[-1])
        by_feature, by_penalty = error_slopes(points * weights, targets, kinship, penalty)
        slopes = np.append(np.bincount(column_of, by_feature), [by_feature.sum(), by_penalty])
        slopes *= len(rows) * (len(classes) - 1) / 2  # now those of a normal log likelihood
        steps[slopes * last < 0] /= 2
        logs -= steps * slopes / np.hypot(slopes, CLEAR_SLOPE)
        last = slopes
    return np.exp(logs[:-2] - logs[:-2].max())[column_of]


def error_slopes(
    points: np.ndarray, targets: np.ndarray, kinship: np.ndarray, penalty: float
) -> tuple[np.ndarray, float]:
    """How log(leave-one-out error) moves with the log of each feature's scale, and of `penalty`."""
    # In double precision, or a far point's rounding could leave the kernel indefinite.
    distances = RBF.distances(*RBF.operands(points, points)).astype(points.dtype)
    kernel = RBF.values(distances.clip(max=20.0, out=distances), 1.0) * kinship
    np.fill_diagonal(kernel, 1.0 + penalty)
    factorise, invert = lapack.get_lapack_funcs(("potrf", "potri"), (kernel,))
    lower = invert(factorise(kernel.T, lower=True)[0], lower=True, overwrite_c=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, np.diag(lower))

    coef, diagonal = inverse @ targets, np.diag(inverse)[:, None]
    residuals = coef / diagonal  # of each row, when it is left out
    squares = (residuals**2).sum(axis=1, keepdims=True)
    back = inverse @ (residuals / diagonal / squares.sum())
    inverse *= np.sqrt(2 * squares / diagonal / squares.sum())
    by_entry = inverse.T @ inverse  # of the kernel
    by_entry -= np.hstack([back, coef]) @ np.hstack([coef, back]).T
    by_penalty = penalty * float(np.trace(by_entry))
    by_entry *= kernel
    np.fill_diagonal(by_entry, 0.0)
    pulls = by_entry @ points - by_entry.sum(axis=1, keepdims=True) * points
    return 4.0 * (points * pulls).sum(axis=0, dtype=np.float64), by_penalty
