"""Each model's best error so far, from the trials that have ended."""

import math
from collections import defaultdict

import numpy as np

from search.cv.plan import Plan
from search.cv.trial import Setting, Trial, TrialResult
from search.models import MODELS


class Standings:
    """A running count of mistakes, weighted as the metric weighs rows. Nothing is calibrated."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # By the rows trained on and the setting, and then by fold: mistakes, and the rows' share.
        self._folds: dict[tuple[float, Setting], dict[int, tuple[float, float]]] = defaultdict(dict)

    def add(self, trial: Trial, result: TrialResult) -> None:
        """Count a trial's fits, unless they failed."""
        rows = self._plan.folds.of_row == trial.fold
        shares = self._plan.judge.shares[rows]
        wrong = result.predictions != self._plan.dataset.train.labels[rows]
        errors = np.einsum("ij,j->i", wrong, shares).tolist()
        for setting, error, failure in zip(trial.settings, errors, result.failures, strict=True):
            if not failure:
                self._folds[trial.subset or math.inf, setting][trial.fold] = error, shares.sum()

    def best(self, model: str) -> float | None:
        """Among the model's settings that have trained on most rows and run most folds."""
        parts = MODELS[model].parts
        entrants = [
            (
                -rows,
                -len(folds),
                sum(e for e, _ in folds.values()) / sum(s for _, s in folds.values()),
            )
            for (rows, setting), folds in self._folds.items()
            if (setting.kernel.rho is not None) == ("tasks" in parts)
            and ("privileged" in parts or not setting.uses_privileged)
        ]
        return min(entrants)[2] if entrants else None
