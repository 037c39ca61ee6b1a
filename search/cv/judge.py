"""From a setting's out-of-fold scores to its calibration, its predictions and its losses."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import entr, stdtr

from m2pi.model.calibration import Calibration
from m2pi.sample import balanced
from search.cv.auc import auc_losses
from search.cv.brier import brier_losses, margins
from search.cv.calibrate import calibrate
from search.cv.trial import Setting
from search.metrics import AUC, BALANCED, ERROR, LOG_LOSS, Metric

UNEVEN = 2.0  # the commonest class's frequency over the rarest's, from which classes are uneven


@dataclass(frozen=True)
class Judge:
    """Some training rows under a metric. Scores are (these rows, classes)."""

    metric: Metric
    adaptive: bool
    frequencies: np.ndarray  # of the classes, in all training rows
    labels: np.ndarray  # indices into `frequencies`
    weights: np.ndarray  # the user's, or ones
    units: np.ndarray  # the independent unit of each row

    @property
    def uneven(self) -> bool:
        """Whether the classes differ enough for their weights and intercepts to matter."""
        return bool(self.frequencies.max() >= UNEVEN * self.frequencies.min())

    @cached_property
    def shares(self) -> np.ndarray:
        """What each row counts for under the metric. They sum to 1."""
        weights = balanced(self.labels, self.weights) if self.metric.by_class else self.weights
        return weights / weights.sum()

    @property
    def guess(self) -> float:
        """The least loss of a model that sees no features."""
        losses = {
            ERROR: 1 - self.frequencies.max(),
            BALANCED: 1 - 1 / len(self.frequencies),
            AUC: 0.5,
            LOG_LOSS: entr(self.frequencies).sum(),
        }
        return float(losses[self.metric])

    @property
    def unit(self) -> float:
        """The mean loss of a model that knows nothing, not even the classes' frequencies."""
        return float(np.log(len(self.frequencies))) if self.metric is LOG_LOSS else 0.5

    def among(self, rows: np.ndarray) -> Self:
        """Of some of its rows."""
        parts = {name: getattr(self, name)[rows] for name in ("labels", "weights", "units")}
        return replace(self, **parts)

    def calibration(self, setting: Setting, scores: np.ndarray) -> Calibration:
        """Weighted classes move the scores by about the logarithms of their frequencies."""
        start = None
        if self._has_intercepts(setting):
            start = np.log(self.frequencies) * setting.scaling.weighted
        fitted = calibrate(scores, self.labels, self.weights / self.weights.sum(), start)
        return Calibration(*fitted, self.frequencies, self._rule(setting))

    def calibrates(self, setting: Setting) -> bool:
        """Whether its predictions or its losses depend on its calibration."""
        shifts = self._has_intercepts(setting) and self._rule(setting) != "score"
        return shifts or not self.metric.mistakes

    def judged(self, setting: Setting, scores: np.ndarray) -> "Judged":
        """The scores, calibrated if that matters."""
        if not self.calibrates(setting):
            return Judged(self, scores, None)
        calibration = self.calibration(setting, scores)
        return Judged(self, scores + calibration.shifts, calibration)

    def mean(self, values: np.ndarray) -> float:
        """Summed without BLAS, whose rounding may depend on its threads."""
        return float((values * self.shares).sum())

    @cached_property
    def unit_of_row(self) -> np.ndarray:
        """`units`, numbered from 0."""
        return np.unique(self.units, return_inverse=True)[1]

    def chance(self, differences: np.ndarray) -> float:
        """The one-sided p-value of a mean so far above zero, by a t-test over the units."""
        count, mean = self.unit_of_row.max() + 1, self.mean(differences)
        if count < 2 or mean <= 0:
            return 1.0
        sums = np.bincount(self.unit_of_row, (differences - mean) * self.shares)
        error = np.sqrt((sums**2).sum() * count / (count - 1))
        return float(stdtr(count - 1, -mean / max(error, 1e-300)))

    def _has_intercepts(self, setting: Setting) -> bool:
        """Without them the likeliest class has the highest F, as the paper's grid needs."""
        papers = self.metric is ERROR and not self.adaptive
        return setting.scaling.weighted or (self.uneven and not papers)

    def _rule(self, setting: Setting) -> str:
        if self.metric is not BALANCED:
            return "likeliest"
        return "balanced" if self.adaptive and self._has_intercepts(setting) else "score"


@dataclass(frozen=True)
class Judged:
    """A setting on a judge's rows. The highest of `scores` is its prediction."""

    judge: Judge
    scores: np.ndarray
    calibration: Calibration | None

    @cached_property
    def margins(self) -> np.ndarray:
        return margins(self.scores, self.judge.labels)

    @cached_property
    def losses(self) -> np.ndarray:
        """Each row's smooth loss: the metric's own or, in place of mistakes, the Brier score."""
        judge = self.judge
        if judge.metric.mistakes:
            return brier_losses(self.margins, judge.shares)
        assert self.calibration is not None
        logs = self.calibration.log_probabilities(self.scores)
        if judge.metric is AUC:
            return auc_losses(logs, judge.labels, judge.weights)
        return -logs[np.arange(len(logs)), judge.labels]
