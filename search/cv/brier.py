"""A smooth loss for each held-out row, which tells settings apart better than mistakes do."""

import numpy as np
from scipy.special import expit

SLOPES = np.geomspace(0.05, 100, 41)  # the inverse temperatures among which the loss chooses
COIN = 0.25  # the Brier score of a chance of one half


def margins(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The right class's score less the best other's, over their root mean square."""
    right = labels[:, None] == np.arange(scores.shape[1])
    leads = (scores[right] - np.where(right, -np.inf, scores).max(axis=1)).astype(np.float32)
    return leads / (float(np.sqrt(np.mean(np.square(leads, dtype=np.float64)))) or 1.0)


def brier(margins: np.ndarray, slope: float) -> np.ndarray:
    """Each row's Brier score, if expit(slope × margin) is the chance of its right class."""
    return expit(-float(slope) * margins) ** 2


def brier_losses(margins: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each row's Brier score, at the slope that makes their mean, weighted by `shares`, least.

    Where most rows are wrong, as among many hard classes, no slope beats a coin. Then the
    score would favour margins near zero, so mistakes are counted, on top of the coin's score.
    """
    least = min((brier(margins, slope) for slope in SLOPES), key=lambda one: (one * shares).sum())
    return least if (least * shares).sum() < COIN else COIN * (1.0 + (margins <= 0))
