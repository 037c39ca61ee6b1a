"""What a search found, in the form that is printed, plotted and recorded."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from m2pi.model.predictor import Model
from search.cv.axes import Parameter


@dataclass(frozen=True)
class Estimate:
    """An error, or a difference of errors, with its 95% interval. All are fractions."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    """The expected error of `model` less that of `baseline`: below zero, `model` is better."""

    model: str
    baseline: str
    estimate: Estimate


@dataclass(frozen=True)
class ModelResult:
    """One model's search.

    `settings` has a row for each setting that was tried. Its first columns are those of
    `parameters`. The others are `cv_error`, `balanced_error`, `fold_1_error` and so on, `cv_loss`
    if that picked the winner, `gap` (the worst fold's), `failure`, `dropped`, and the `solver` that
    answered. A setting that failed has no errors, and one that was dropped only its folds' own.
    """

    name: str  # a key of MODELS
    settings: pd.DataFrame
    parameters: tuple[Parameter, ...]
    axes: tuple[Parameter, ...]  # those parameters that name the winner
    best: int  # the winner's position in `settings`
    expected: Estimate  # of the metric that picked the winner
    task_errors: dict[str, float]  # the winner's out-of-fold error on each task
    confusion: np.ndarray  # the winner's out-of-fold counts, (true class, predicted class)
    test_error: float | None
    test_balanced_error: float | None
    test_task_errors: dict[str, float]
    notes: tuple[str, ...]  # a winner on an edge, a class that is never predicted, and the like
    solver: str  # who answered its final grid and its refit: "clarabel", "smo" or "clarabel+smo"
    relevances: dict[str, float]  # the winner's weight of each column, if it has weights
    model: Model

    def test_figure(self, metric: str) -> float | None:
        """The error on held-out rows that can stand beside the expected one."""
        return self.test_balanced_error if metric == "balanced" else self.test_error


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
    rows: int
    classes: tuple[str, ...]
    summary: tuple[str, ...]  # how the data was understood
    folds: int
    split: str  # "random", "runs" or "groups"
    seed: int
    search: str  # "adaptive" or "grid"
    metric: str  # "error" or "balanced"
    command: str  # repeats the search; holds no password
    guess_error: float  # of always guessing the commonest class, by `metric`
    models: tuple[ModelResult, ...]
    differences: tuple[Difference, ...]
    verdict: tuple[str, ...]  # plain sentences
