"""Put the trials' results back together, and derive every setting's errors from them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from m2pi.model.calibration import Calibration
from m2pi.sample import balanced
from search.cv.grid import Grid
from search.cv.plan import Plan
from search.cv.rounds import Results, Tried
from search.cv.trial import Runner, Setting, Trial
from search.errors import SearchError
from search.metrics import BALANCED


@dataclass(frozen=True)
class Scored:
    """A grid with its table of errors, and its winner. Solved settings converged in every fold."""

    grid: Grid
    table: pd.DataFrame  # as ModelResult.settings
    best: int
    solvers: np.ndarray  # (settings, folds), as Outcome.solver
    asked: np.ndarray  # likewise: the one that each fit was given to
    losses: np.ndarray  # (solved settings, rows), by the metric: mistakes, or smooth losses
    margins: np.ndarray | None  # likewise, if their Brier score picked the winner
    predictions: np.ndarray  # (settings, rows), as the judge's labels; -1 on a fold not run
    scores: np.ndarray  # the winner's F, as (rows, classes)
    calibration: Calibration

    @property
    def winner(self) -> Setting:
        return self.grid.settings[self.best]

    @property
    def predicted(self) -> np.ndarray:
        return self.predictions[self.best]


class _Fits:
    """How each fit of one model's settings ended. Scores are large, so few settings' are kept."""

    def __init__(self, plan: Plan, tried: Tried, results: Results) -> None:
        self.plan, self.results = plan, results
        index = {setting: position for position, setting in enumerate(tried.grid.settings)}
        shape, classes = (len(index), plan.folds.count), np.unique(plan.dataset.train.labels)
        self.predictions = np.full((len(index), len(plan.folds.of_row)), -1, np.int16)
        self.gaps = np.zeros(shape)
        self.failures, self.solvers, self.asked, self.trials = np.full((4, *shape), "", object)
        self.subsets = np.zeros(len(index), int)  # of each setting's last fits, which alone count
        for trial in tried.trials:
            self.subsets[[index[one] for one in trial.settings if one in index]] = trial.subset
        self._scores: dict[tuple[Setting, int], np.ndarray] = {}
        for trial in tried.trials:
            places = np.array([index.get(setting, -1) for setting in trial.settings])
            own = (places >= 0) & (self.subsets[places] == trial.subset)
            if not own.any():  # a whole grid's trial may be another model's
                continue
            result, fits = results(trial), (places[own], trial.fold)
            cells = np.ix_(places[own], plan.folds.of_row == trial.fold)
            self.predictions[cells] = np.searchsorted(classes, result.predictions[own])
            self.gaps[fits], self.trials[fits] = result.gaps[own], trial
            self.failures[fits] = result.failures[own].tolist()
            self.solvers[fits] = result.solvers[own].tolist()
            self.asked[fits] = trial.solver or plan.solver_config.solver
            if tried.winner or plan.judge.calibrates(trial.settings[0]):
                self._keep(trial, result.scores)

    def scores(self, setting: Setting, position: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the folds that a setting ran, and its scores of them."""
        of_row, trials = self.plan.folds.of_row, list(filter(None, self.trials[position]))
        scores = np.empty((len(self.plan.judge.frequencies), len(of_row)), np.float32)
        for trial in trials:
            if (setting, trial.fold) not in self._scores:
                self._keep(trial, self.results(trial).scores)
            scores[:, of_row == trial.fold] = self._scores[setting, trial.fold]
        rows = np.flatnonzero(self.predictions[position] >= 0)
        return rows, scores.take(rows, axis=1).T

    def _keep(self, trial: Trial, scores: np.ndarray | None) -> None:
        if scores is None:  # a journal of format 1 has none, so the trial is run again
            scores = Runner(self.plan.training_data, self.plan.solver_config).run(trial).scores
        assert scores is not None
        for setting, own in zip(trial.settings, scores, strict=True):
            self._scores[setting, trial.fold] = own


def score(plan: Plan, tried: Tried, results: Results) -> Scored:
    """Score one model's settings. Raises SearchError if all of them failed."""
    grid, judge, metric, fits = (
        tried.grid,
        plan.judge,
        plan.judge.metric,
        _Fits(plan, tried, results),
    )
    failure = [
        next((f"fold {fold + 1}: {text}" for fold, text in enumerate(texts) if text), "")
        for texts in fits.failures
    ]
    failed, ran = fits.failures.astype(bool).any(axis=1), fits.asked != ""
    solved = ran.all(axis=1) & ~failed & (fits.subsets == 0)
    if not solved.any():
        first = failure[failed.argmax()]
        raise SearchError(f"every setting of {grid.model} failed; the first, in {first}")

    by_brier = bool(tried.winner) and metric.mistakes
    rowwise, means = [], []  # of the solved settings: margins or smooth losses, and the mean loss
    for position, setting in enumerate(grid.settings):
        calibrates = judge.calibrates(setting)
        if failed[position] or not (calibrates or (by_brier and solved[position])):
            continue
        rows, scores = fits.scores(setting, position)
        judged = (judge if solved[position] else judge.among(rows)).judged(setting, scores)
        if calibrates:
            fits.predictions[position, rows] = judged.scores.argmax(axis=1)
        if solved[position] and (by_brier or not metric.mistakes):
            rowwise.append(judged.margins if by_brier else judged.losses)
            means.append(judge.mean(judged.losses))

    wrong = fits.predictions != judge.labels.astype(np.int16)
    errors = _errors(plan, wrong, solved, ran & ~failed[:, None])
    if means:
        errors.loc[solved, "cv_loss" if by_brier else metric.column] = metric.flip(np.array(means))
    best = int(np.nanargmin(metric.flip(errors[metric.column]).round(12)))
    best = grid.settings.index(tried.winner) if tried.winner else best
    table = pd.concat([grid.table, errors], axis=1).assign(
        gap=fits.gaps.max(axis=1),
        failure=failure,
        dropped=[
            "" if ended else f"after {count} of {plan.folds.count} folds{_on(subset)}"
            for ended, count, subset in zip(
                solved | failed, ran.sum(axis=1), fits.subsets, strict=True
            )
        ],
        solver=[name_solvers(*names) for names in zip(fits.solvers, fits.asked[:, 0], strict=True)],
    )
    scores = fits.scores(grid.settings[best], best)[1]
    return Scored(
        grid,
        table,
        best,
        fits.solvers,
        fits.asked,
        wrong[solved] if metric.mistakes else np.array(rowwise),
        np.array(rowwise) if by_brier else None,
        fits.predictions,
        scores,
        judge.calibration(grid.settings[best], scores),
    )


def _on(subset: int) -> str:
    return f", on {subset:,} rows" if subset else ""


def _errors(plan: Plan, wrong: np.ndarray, solved: np.ndarray, ran: np.ndarray) -> pd.DataFrame:
    """Over all rows for the `solved` settings, and in each fold for those that `ran` it."""
    labels, weights, errors = plan.judge.labels, plan.judge.weights, {}

    def error(rows: np.ndarray | slice, by_class: bool, known: np.ndarray) -> np.ndarray:
        own = balanced(labels[rows], weights[rows]) if by_class else weights[rows]
        return np.where(known, np.einsum("ij,j->i", wrong[:, rows], own) / own.sum(), np.nan)

    errors["cv_error"] = error(slice(None), False, solved)
    errors["balanced_error"] = error(slice(None), True, solved)
    for name in ["error", *["balanced_error"] * (plan.judge.metric is BALANCED)]:
        for fold in range(plan.folds.count):
            rows = plan.folds.of_row == fold
            errors[f"fold_{fold + 1}_{name}"] = error(rows, name != "error", ran[:, fold])
    return pd.DataFrame(errors)


def name_solvers(answered: Iterable[str], asked: str) -> str:
    """Who answered some fits: "clarabel", "smo" or "clarabel+smo"."""
    return "+".join(sorted(set(answered) - {""})) or asked
