"""Put the trials' predictions back together, and derive every setting's errors from them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from search.cv.grid import Grid, Setting
from search.cv.plan import Plan
from search.cv.trial import Trial, TrialResult
from search.errors import SearchError
from search.report import wording


@dataclass(frozen=True)
class Scored:
    """A grid with its out-of-fold predictions, its table of errors, and its winner's position."""

    grid: Grid
    predictions: np.ndarray  # (settings, rows)
    solvers: np.ndarray  # (settings, folds), as Outcome.solver
    table: pd.DataFrame  # as ModelResult.settings
    best: int

    @property
    def solved(self) -> np.ndarray:
        """Which settings converged in every fold."""
        return (self.table["failure"] == "").to_numpy()


def score(plan: Plan, results: Iterable[tuple[Trial, TrialResult]]) -> list[Scored]:
    """Score each model's grid. Raises SearchError if all of a model's settings failed."""
    settings = dict.fromkeys(setting for grid in plan.grids for setting in grid.settings)
    index = {setting: position for position, setting in enumerate(settings)}
    predictions = np.full((len(index), len(plan.folds.of_row)), -1, np.int16)
    gaps = np.zeros((len(index), plan.folds.count))
    failures, solvers = np.full((2, *gaps.shape), "", object)
    for trial, result in results:
        fits = [index[Setting(trial.kernel, b, g)] for g in trial.gammas for b in trial.betas]
        predictions[np.ix_(fits, plan.folds.of_row == trial.fold)] = result.predictions
        gaps[fits, trial.fold], failures[fits, trial.fold] = result.gaps, result.failures.tolist()
        solvers[fits, trial.fold] = result.solvers.tolist()
    assert (predictions >= 0).all(), "part of the grid has not been run"

    scored = []
    for grid in plan.grids:
        rows = [index[setting] for setting in grid.settings]
        scored.append(
            _score_grid(plan, grid, predictions[rows], gaps[rows], failures[rows], solvers[rows])
        )
    return scored


def _score_grid(
    plan: Plan,
    grid: Grid,
    predictions: np.ndarray,
    gaps: np.ndarray,
    failures: np.ndarray,
    solvers: np.ndarray,
) -> Scored:
    labels = plan.dataset.train.labels
    wrong = predictions != labels.astype(np.int16)
    by_class = [wrong[:, labels == label].mean(axis=1) for label in np.unique(labels)]
    errors = pd.DataFrame({"cv_error": wrong.mean(axis=1), "balanced_error": np.mean(by_class, 0)})
    for fold in range(plan.folds.count):
        errors[f"fold_{fold + 1}_error"] = wrong[:, plan.folds.of_row == fold].mean(axis=1)

    failure = [
        next((f"fold {fold + 1}: {text}" for fold, text in enumerate(texts) if text), "")
        for texts in failures
    ]
    if all(failure):
        raise SearchError(f"every setting of {grid.model} failed; the first, in {failure[0]}")
    errors.loc[[bool(text) for text in failure]] = np.nan
    criterion = errors[wording.criterion(plan.options.metric)]
    table = pd.concat([grid.table, errors], axis=1).assign(
        gap=gaps.max(axis=1),
        failure=failure,
        solver=[name_solvers(row, plan.solver_config.solver) for row in solvers],
    )
    return Scored(grid, predictions, solvers, table, int(np.nanargmin(criterion.round(12))))


def name_solvers(answered: Iterable[str], asked: str) -> str:
    """Who answered some fits: "clarabel", "smo" or "clarabel+smo"."""
    return "+".join(sorted(set(answered) - {""})) or asked
