"""A smooth loss for each held-out row, which tells settings apart better than mistakes do."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, stdtr

SLOPES = np.geomspace(0.05, 100, 41)  # the inverse temperatures among which calibration chooses
COIN = 0.25  # the Brier score of a chance of one half


def standardised(margins: np.ndarray) -> np.ndarray:
    """One setting's margins over their root mean square, so that their scale does not count."""
    return margins / (float(np.sqrt(np.mean(np.square(margins, dtype=np.float64)))) or 1.0)


def brier(margins: np.ndarray, slope: float) -> np.ndarray:
    """Each row's Brier score, if expit(slope × margin) is the chance of its right class."""
    return expit(-float(slope) * margins) ** 2


@dataclass(frozen=True)
class Judge:
    """Some rows' weights under the metric, summing to 1, and the independent unit of each."""

    weights: np.ndarray
    units: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, units: np.ndarray, balanced: bool) -> Self:
        """With `balanced`, every class counts the same."""
        weights = 1.0 / np.bincount(labels)[labels] if balanced else np.ones(len(labels))
        return cls(weights / weights.sum(), np.unique(units, return_inverse=True)[1])

    def losses(self, margins: np.ndarray) -> np.ndarray:
        """Each row's Brier score, at the slope that makes their mean least.

        Where most rows are wrong, as among many hard classes, no slope beats a coin. Then the
        score would favour margins near zero, so mistakes are counted, on top of the coin's score.
        """
        margins = standardised(margins)
        least = min((brier(margins, slope) for slope in SLOPES), key=self.mean)
        return least if self.mean(least) < COIN else COIN * (1.0 + (margins <= 0))

    def mean(self, values: np.ndarray) -> float:
        """Summed without BLAS, whose rounding may depend on its threads."""
        return float((values * self.weights).sum())

    def chance(self, differences: np.ndarray) -> float:
        """The one-sided p-value of a mean so far above zero, by a t-test over the units."""
        count, mean = self.units.max() + 1, self.mean(differences)
        if count < 2 or mean <= 0:
            return 1.0
        sums = np.bincount(self.units, (differences - mean) * self.weights)
        error = np.sqrt((sums**2).sum() * count / (count - 1))
        return float(stdtr(count - 1, -mean / max(error, 1e-300)))
