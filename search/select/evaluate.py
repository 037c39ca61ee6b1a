"""From scored grids and refitted winners to findings: errors to believe, notes and a verdict."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from m2pi.model.cells import listing
from search.cv.axes import Parameter
from search.cv.plan import Plan
from search.models import having
from search.report.wording import number
from search.select.bootstrap import estimate
from search.select.cautions import cautions
from search.select.figures import figures
from search.select.findings import Difference, Estimate, Findings, ModelResult, OutOfFold, alike
from search.select.held_out import HeldOut, compare_held_out, score_held_out, surprise
from search.select.recommend import recommend
from search.select.refit import Winner
from search.select.scores import Scored, name_solvers
from search.select.verdict import held_out_verdict, verdict


def evaluate(
    plan: Plan,
    scored: Sequence[Scored],
    winners: Mapping[str, Winner],
    search_id: str,
    command: str,
) -> Findings:
    """`winners` holds each model's refitted winner."""
    dataset, options, judge = plan.dataset, plan.options, plan.judge
    estimates = estimate(
        {one.grid.model: one.losses.T for one in scored},
        judge.labels,
        plan.folds.groups,
        judge.metric.by_class,
        options.seed,
        plan.folds.feature_effect,
        {one.grid.model: one.margins.T for one in scored if one.margins is not None},
        judge.weights,
        judge.unit,
    )
    declined = [one.grid.model for one in scored if _declines_privileged(one)]
    transfer = any("transfer" in one.table for one in scored)
    sentences = verdict(estimates.differences, declined, transfer, judge.metric)
    if options.shuffle_privileged:
        sentences = ("This is a control: the privileged rows were shuffled.", *sentences)
    by_name = {one.grid.model: one for one in scored}
    settings = {name: one.winner for name, one in by_name.items()}
    chosen, reason = recommend(
        estimates.expected, estimates.differences, settings, judge.metric, judge.guess
    )
    tested, test_differences = {}, tuple[Difference, ...]()
    if (test := dataset.test) is not None:
        tested = {name: score_held_out(plan, test, one.model) for name, one in winners.items()}
        test_differences = compare_held_out(plan, tested)
        rows = len(test.labels)
        sentences += held_out_verdict(test_differences, declined, chosen, rows, judge.metric)
    results = {
        name: _model_result(plan, one, winners[name], estimates.expected[name], tested.get(name))
        for name, one in by_name.items()
    }
    models = tuple(results.values())
    warnings = cautions(plan, models, results[chosen])
    return Findings(
        search_id=search_id,
        data=dataset.name,
        fingerprint=plan.fingerprint,
        rows=_rows(plan),
        classes=tuple(map(str, models[0].model.classes)),
        uneven=judge.uneven,
        summary=dataset.summary + plan.folds.notes,
        folds=plan.folds.count,
        split=plan.folds.split,
        seed=options.seed,
        search=options.strategy,
        metric=judge.metric,
        command=command,
        guess_error=judge.guess,
        models=models,
        differences=estimates.differences,
        test_differences=test_differences,
        recommended=chosen,
        reason=reason,
        verdict=(*plan.why_metric, *warnings, *sentences, *surprise(plan, models)),
    )


def _rows(plan: Plan) -> pd.DataFrame:
    dataset, train = plan.dataset, plan.dataset.train
    columns = {
        "row": np.arange(len(train.labels)) if dataset.positions is None else dataset.positions,
        "fold": plan.folds.of_row + 1,
        "task": np.array(dataset.tasks, object)[train.tasks] if dataset.tasks else None,
        "weight": train.weights,
        "label": plan.judge.labels,
    }
    return pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})


def _model_result(
    plan: Plan, scored: Scored, winner: Winner, expected: Estimate, test: HeldOut | None
) -> ModelResult:
    dataset, calibration = plan.dataset, scored.calibration
    logs = calibration.log_probabilities(scored.scores + calibration.shifts)
    wild = test.notes if test else []
    notes = [*_notes(plan, scored, winner), *_fallbacks(plan, scored, winner), *wild]
    return ModelResult(
        name=scored.grid.model,
        settings=scored.table,
        parameters=scored.grid.parameters,
        axes=_winners_axes(scored),
        best=scored.best,
        expected=expected,
        out_of_fold=OutOfFold(scored.predicted, np.exp(logs)),
        cv=figures(dataset, dataset.train, scored.predicted, logs),
        test=test.figures if test else None,
        notes=tuple(notes),
        solver=name_solvers([*_final_fits(plan, scored), winner.solver], plan.final_solver),
        relevances=winner.relevances,
        model=winner.model,
    )


def _winners_axes(scored: Scored) -> tuple[Parameter, ...]:
    """Without any task's own ρ that the search tried by itself, to no avail."""
    grid, best = scored.grid, scored.table.iloc[scored.best]
    return tuple(
        one
        for one in grid.axes
        if one.task is None or one in grid.fixed or best[one.column] != best[one.axis.name]
    )


def _final_fits(plan: Plan, scored: Scored) -> np.ndarray:
    """Who answered each fit that was the final solver's. That leaves out SMO's screening."""
    return scored.solvers[scored.asked == plan.final_solver]


def _fallbacks(plan: Plan, scored: Scored, winner: Winner) -> list[str]:
    answered = _final_fits(plan, scored)
    fits, refit = int((answered == "smo").sum()), winner.solver == "smo"
    if plan.final_solver == "smo" or not (fits or refit):
        return []
    where = [f"{fits:,} of {len(answered):,} fits"] * bool(fits) + ["the refit"] * refit
    timely = " within its share of the time" * (plan.options.solver == "auto")
    return [
        f"Clarabel gave no answer{timely} in {' and '.join(where)}, so SMO's answer stands there."
    ]


def _declines_privileged(scored: Scored) -> bool:
    return scored.grid.model in having("privileged") and not scored.winner.uses_privileged


def _in_other_unit(one: Parameter, row: pd.Series) -> str:
    if (own := one.in_papers_units) == one:
        return ""
    return f", which at its σ and ρ is {own.symbol} = {number(row[own.column])}"


def _notes(plan: Plan, scored: Scored, winner: Winner) -> list[str]:
    notes, edges, table = [], [], scored.table
    best = table.iloc[scored.best]
    for one in (one for one in scored.grid.fixed if not one.axis.domain.closed):
        values = table[one.column][alike(table, scored.best)]
        value, least, most = best[one.column], values.min(), values.max()
        if least < most and value in (least, most) and value < np.inf:
            side = "smallest" if value == least else "largest"
            edges.append(f"the {side} {one.symbol} ({number(value)}{_in_other_unit(one, best)})")
    if edges:
        notes.append(
            f"The winner is on the edge of the grid, at {' and '.join(edges)}; a wider axis may "
            "do better."
        )
    if failures := list(filter(None, table["failure"])):
        notes.append(
            f"{len(failures):,} of the settings failed and cannot win. The first, in {failures[0]}."
        )
    if len(never := np.setdiff1d(plan.judge.labels, scored.predicted)):
        names = listing(str(winner.model.classes[label]) for label in never)
        notes.append(f"Classes that the winner never predicts: {names}.")
    return notes
