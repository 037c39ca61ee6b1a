"""What a search found, in the form that is printed, plotted and recorded."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from m2pi.model.predictor import Model
from search.cv.axes import Parameter
from search.metrics import ERROR, Metric
from search.select.figures import Figures


@dataclass(frozen=True)
class Estimate:
    """A metric's loss, or a difference of two, with its 95% interval. An error is a fraction."""

    value: float
    low: float
    high: float

    @property
    def margin(self) -> float:
        """Half the interval's width."""
        return (self.high - self.low) / 2

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, -self.high, -self.low)


@dataclass(frozen=True)
class Difference:
    """The expected loss of `model` less that of `baseline`: below zero, `model` is better."""

    model: str
    baseline: str
    estimate: Estimate

    @property
    def names(self) -> tuple[str, str]:
        return self.model, self.baseline


def between(differences: Iterable[Difference], model: str, baseline: str) -> Difference:
    """The difference of two models, whichever way round it is held."""
    pair = next(one for one in differences if {*one.names} == {model, baseline})
    return pair if pair.model == model else Difference(model, baseline, -pair.estimate)


@dataclass(frozen=True)
class OutOfFold:
    """A winner's answer for each training row, from the fold that left the row out."""

    predicted: np.ndarray  # indices into the model's classes
    probabilities: np.ndarray  # (rows, the model's classes)


@dataclass(frozen=True)
class ModelResult:
    """One model's search.

    `settings` has a row for each setting that was tried. Its first columns are those of
    `parameters`. The others are `cv_error`, `balanced_error`, `fold_1_error` and so on, `cv_loss`,
    `auc` or `log_loss` if that picked the winner, `gap` (the worst fold's), `failure`, `dropped`,
    and the `solver` that answered. A setting that failed has no errors, and one that was dropped
    only its folds' own.
    """

    name: str  # a key of MODELS
    settings: pd.DataFrame
    parameters: tuple[Parameter, ...]
    axes: tuple[Parameter, ...]  # those parameters that name the winner
    best: int  # the winner's position in `settings`
    expected: Estimate  # of the metric that picked the winner
    out_of_fold: OutOfFold
    cv: Figures  # the winner's, out of fold
    test: Figures | None  # on held-out rows
    notes: tuple[str, ...]  # a winner on an edge, a class that is never predicted, and the like
    solver: str  # who answered its final grid and its refit: "clarabel", "smo" or "clarabel+smo"
    relevances: dict[str, float]  # the winner's weight of each column, if it has weights
    model: Model

    def test_figure(self, metric: Metric) -> float | None:
        """By that metric, if there are held-out rows."""
        return None if self.test is None else self.test.of(metric)

    @property
    def test_error(self) -> float | None:
        return self.test_figure(ERROR)


def alike(settings: pd.DataFrame, position: int) -> pd.Series:
    """Which settings have that one's kernel and scale, and so its unit of σ."""
    units = settings[["kernel", "scale"]]
    return (units == units.iloc[position]).all(axis=1)


@dataclass(frozen=True)
class Findings:
    """A whole search: its models, their comparison, and what is needed to repeat it."""

    search_id: str  # the same when a search is resumed
    data: str
    fingerprint: str
    rows: pd.DataFrame  # training rows: `row`, `fold`, `label` (an index), any `task` and `weight`
    classes: tuple[str, ...]  # those that training holds
    uneven: bool  # whether they differ much in frequency
    summary: tuple[str, ...]  # how the data was understood
    folds: int
    split: str  # "random", "runs" or "groups"
    seed: int
    search: str  # "adaptive" or "grid"
    metric: Metric
    command: str  # repeats the search; holds no password
    guess_error: float  # the least loss of a model that sees no features, by `metric`
    models: tuple[ModelResult, ...]
    differences: tuple[Difference, ...]
    test_differences: tuple[Difference, ...]  # of the winners, on the held-out rows
    recommended: str  # the name of the model to ship,
    reason: str  # and why
    verdict: tuple[str, ...]  # plain sentences

    @property
    def ranked(self) -> list[ModelResult]:
        """The recommended model, and then the others from best to worst."""
        return sorted(self.models, key=lambda m: (m.name != self.recommended, m.expected.value))

    @property
    def best(self) -> ModelResult:
        """The recommended model."""
        return self.ranked[0]
