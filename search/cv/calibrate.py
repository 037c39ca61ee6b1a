"""Fit softmax(slope × scores + intercepts) to out-of-fold scores, by Newton's method."""

import numpy as np

from m2pi.model.calibration import log_softmax
from m2pi.sample import effective_rows

LEAST_SLOPE = 1e-3  # over the scores' spread. It keeps their order where they tell nothing.
SMOOTHING = 0.25  # rows' worth of labels are spread over all classes, so that the slope is finite
RIDGE = 4.0  # draws the intercepts towards their start, with a normal prior of this precision
MOST_STEPS = 50


def calibrate(
    scores: np.ndarray, labels: np.ndarray, weights: np.ndarray, start: np.ndarray | None
) -> tuple[float, np.ndarray]:
    """The slope and the intercepts, which stay 0 without a `start`. The `weights` sum to 1."""
    classes, rows = scores.shape[1], effective_rows(weights)
    centred = np.asfortranarray(scores - scores.mean(axis=1, keepdims=True), np.float64)
    spread = float(np.sqrt(np.mean(centred**2))) or 1.0
    z, doubt = centred / spread, SMOOTHING / (rows + SMOOTHING)
    right = (1 - doubt) * (weights * z[np.arange(len(z)), labels]).sum()
    shares = (1 - doubt) * np.bincount(labels, weights, classes) + doubt / classes
    targets = np.append(right, shares)
    ridge = np.append(0.0, np.full(classes, RIDGE / rows))
    prior = np.append(1.0, np.zeros(classes) if start is None else start)
    free = np.append(True, np.full(classes, start is not None))

    def measure(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = point[0] * z + point[1:]
        logs = log_softmax(logits)
        loss = (weights * (logits[:, 0] - logs[:, 0])).sum() - (targets * point).sum()
        return loss + (ridge * (point - prior) ** 2).sum() / 2, np.exp(logs)

    point = prior
    loss, chances = measure(point)
    for _ in range(MOST_STEPS):
        gradient, hessian = _derivatives(z, chances, weights, start is not None)
        gradient += ridge * (point - prior) - targets
        hessian += np.diag(ridge + 1e-12)
        free[0] = point[0] > LEAST_SLOPE or gradient[0] < 0
        step = np.zeros(len(point))
        step[free] = -np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        if -(step * gradient).sum() < 1e-12:
            break
        for size in 0.5 ** np.arange(40):
            moved = point + size * step
            moved[0] = max(moved[0], LEAST_SLOPE)
            if (found := measure(moved))[0] < loss:
                point, (loss, chances) = moved, found
                break
        else:
            break
    return float(point[0] / spread), point[1:]


def _derivatives(
    z: np.ndarray, chances: np.ndarray, weights: np.ndarray, intercepts: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and Hessian of the mean of log Σ exp(logits), by the slope and intercepts."""
    mean, weighted = (chances * z).sum(axis=1), chances * weights[:, None]
    shares, away = weighted.sum(axis=0), z - mean[:, None]
    hessian = np.diag(np.append((weighted * away**2).sum(), shares))
    if intercepts:
        hessian[0, 1:] = hessian[1:, 0] = (weighted * away).sum(axis=0)
        hessian[1:, 1:] -= weighted.T @ chances
    return np.append((weights * mean).sum(), shares), hessian
