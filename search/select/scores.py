"""Put the trials' predictions back together, and derive every setting's errors from them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from search.cv.brier import Judge, standardised
from search.cv.grid import Grid
from search.cv.plan import Plan
from search.cv.rounds import Results, Tried
from search.errors import SearchError
from search.report import wording


@dataclass(frozen=True)
class Scored:
    """A grid with its out-of-fold predictions, its table of errors, and its winner's position."""

    grid: Grid
    predictions: np.ndarray  # (settings, rows); -1 on a fold that the setting did not run
    solvers: np.ndarray  # (settings, folds), as Outcome.solver
    table: pd.DataFrame  # as ModelResult.settings
    best: int
    margins: np.ndarray | None  # (solved settings, rows), standardised, if they picked the winner
    asked: np.ndarray  # like `solvers`: the one that each fit was given to

    @property
    def solved(self) -> np.ndarray:
        """Which settings converged in every fold."""
        return self.table["cv_error"].notna().to_numpy()


def score(plan: Plan, tried: Tried, results: Results) -> Scored:
    """Score one model's settings. Raises SearchError if all of them failed."""
    grid, labels, fold_of_row = tried.grid, plan.dataset.train.labels, plan.folds.of_row
    index = {setting: position for position, setting in enumerate(grid.settings)}
    predictions = np.full((len(index), len(labels)), -1, np.int16)
    margins = np.zeros(predictions.shape, np.float32) if tried.winner else None
    gaps = np.zeros((len(index), plan.folds.count))
    failures, solvers, asked = np.full((3, *gaps.shape), "", object)
    for trial in tried.trials:
        places = np.array([index.get(setting, -1) for setting in trial.settings])
        if not (own := places >= 0).any():  # a whole grid's trial may be another model's
            continue
        result, fits = results(trial), (places[own], trial.fold)
        cells = np.ix_(places[own], fold_of_row == trial.fold)
        predictions[cells], gaps[fits] = result.predictions[own], result.gaps[own]
        failures[fits], solvers[fits] = result.failures[own].tolist(), result.solvers[own].tolist()
        asked[fits] = trial.solver or plan.solver_config.solver
        if margins is not None:
            margins[cells] = result.margins[own]

    failure = [
        next((f"fold {fold + 1}: {text}" for fold, text in enumerate(texts) if text), "")
        for texts in failures
    ]
    if all(failure):
        raise SearchError(f"every setting of {grid.model} failed; the first, in {failure[0]}")
    failed, ran = failures.astype(bool).any(axis=1), asked != ""
    solved = ran.all(axis=1) & ~failed
    errors = _errors(plan, predictions != labels.astype(np.int16), solved, ran & ~failed[:, None])

    criterion = errors[wording.criterion(plan.options.metric)]
    best = int(np.nanargmin(criterion.round(12)))
    if tried.winner and margins is not None:
        judge = Judge.of(labels, np.arange(len(labels)), plan.options.metric == "balanced")
        margins, best = np.array(list(map(standardised, margins[solved]))), index[tried.winner]
        errors.loc[solved, "cv_loss"] = [judge.mean(judge.losses(row)) for row in margins]
    table = pd.concat([grid.table, errors], axis=1).assign(
        gap=gaps.max(axis=1),
        failure=failure,
        dropped=[
            "" if ended else f"after {count} of {plan.folds.count} folds"
            for ended, count in zip(solved | failed, ran.sum(axis=1), strict=True)
        ],
        solver=[name_solvers(*names) for names in zip(solvers, asked[:, 0], strict=True)],
    )
    return Scored(grid, predictions, solvers, table, best, margins, asked)


def _errors(plan: Plan, wrong: np.ndarray, solved: np.ndarray, ran: np.ndarray) -> pd.DataFrame:
    """Over all rows for the `solved` settings, and in each fold for those that `ran` it."""
    labels = plan.dataset.train.labels
    by_class = [wrong[:, labels == label].mean(axis=1) for label in np.unique(labels)]
    errors = pd.DataFrame({"cv_error": wrong.mean(axis=1), "balanced_error": np.mean(by_class, 0)})
    errors.loc[~solved] = np.nan
    for fold in range(plan.folds.count):
        own = wrong[:, plan.folds.of_row == fold].mean(axis=1)
        errors[f"fold_{fold + 1}_error"] = np.where(ran[:, fold], own, np.nan)
    return errors


def name_solvers(answered: Iterable[str], asked: str) -> str:
    """Who answered some fits: "clarabel", "smo" or "clarabel+smo"."""
    return "+".join(sorted(set(answered) - {""})) or asked
