"""From scored grids and refitted winners to findings: errors to believe, notes and a verdict."""

from collections.abc import Mapping, Sequence

import numpy as np

from m2pi.model.cells import listing
from search.cv.axes import Parameter
from search.cv.plan import Plan
from search.models import having
from search.report.wording import number
from search.select.bootstrap import estimate
from search.select.findings import Estimate, Findings, ModelResult, alike
from search.select.held_out import errors_by_task, score_held_out, surprise
from search.select.refit import Winner
from search.select.scores import Scored, name_solvers
from search.select.verdict import verdict


def evaluate(
    plan: Plan,
    scored: Sequence[Scored],
    winners: Mapping[str, Winner],
    search_id: str,
    command: str,
) -> Findings:
    """`winners` holds each model's refitted winner."""
    dataset, options = plan.dataset, plan.options
    labels, balanced = dataset.train.labels, options.metric == "balanced"
    wrong = {one.grid.model: (one.predictions[one.solved] != labels).T for one in scored}
    margins = {one.grid.model: one.margins.T for one in scored if one.margins is not None}
    estimates = estimate(
        wrong, labels, plan.folds.groups, balanced, options.seed, plan.folds.feature_effect, margins
    )
    declined = [one.grid.model for one in scored if _declines_privileged(one)]
    transfer = any("transfer" in one.table for one in scored)
    sentences = verdict(estimates.differences, declined, transfer)
    if options.shuffle_privileged:
        sentences = ("This is a control: the privileged rows were shuffled.", *sentences)
    models = tuple(
        _model_result(plan, one, winners[one.grid.model], estimates.expected[one.grid.model])
        for one in scored
    )
    counts = np.unique(labels, return_counts=True)[1]
    return Findings(
        search_id=search_id,
        data=dataset.name,
        fingerprint=plan.fingerprint,
        rows=len(labels),
        classes=tuple(map(str, dataset.classes)),
        summary=dataset.summary + plan.folds.notes,
        folds=plan.folds.count,
        split=plan.folds.split,
        seed=options.seed,
        search="adaptive" if options.adaptive else "grid",
        metric=options.metric,
        command=command,
        guess_error=float(1 - (1 / len(counts) if balanced else counts.max() / len(labels))),
        models=models,
        differences=estimates.differences,
        verdict=(*sentences, *surprise(plan, models)),
    )


def _model_result(plan: Plan, scored: Scored, winner: Winner, expected: Estimate) -> ModelResult:
    dataset, predicted = plan.dataset, scored.predictions[scored.best]
    confusion = np.zeros((len(dataset.classes),) * 2, np.int64)
    np.add.at(confusion, (dataset.train.labels, predicted), 1)

    test = score_held_out(dataset, winner.model, winner.classes)
    notes = [*_notes(plan, scored, confusion), *_fallbacks(plan, scored, winner), *test.notes]
    return ModelResult(
        name=scored.grid.model,
        settings=scored.table,
        parameters=scored.grid.parameters,
        axes=_winners_axes(scored),
        best=scored.best,
        expected=expected,
        task_errors=errors_by_task(
            predicted != dataset.train.labels, dataset.train.tasks, dataset.tasks
        ),
        confusion=confusion,
        test_error=test.error,
        test_balanced_error=test.balanced_error,
        test_task_errors=test.task_errors,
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
    winner = scored.grid.settings[scored.best]
    unused = np.isinf(winner.gamma) and not winner.kernel.transfer
    return scored.grid.model in having("privileged") and bool(unused)


def _notes(plan: Plan, scored: Scored, confusion: np.ndarray) -> list[str]:
    notes, edges, table = [], [], scored.table
    best = table.iloc[scored.best]
    for one in (one for one in scored.grid.fixed if not one.axis.domain.closed):
        values = table[one.column][alike(table, scored.best)]
        value, least, most = best[one.column], values.min(), values.max()
        if least < most and value in (least, most) and value < np.inf:
            shown, side = one.in_papers_units, "smallest" if value == least else "largest"
            edges.append(f"the {side} {shown.symbol} ({number(best[shown.column])})")
    if edges:
        notes.append(
            f"The winner is on the edge of the grid, at {' and '.join(edges)}; a wider axis may "
            "do better."
        )
    if failures := list(filter(None, table["failure"])):
        notes.append(
            f"{len(failures):,} of the settings failed and cannot win. The first, in {failures[0]}."
        )
    never = np.flatnonzero(confusion.any(axis=1) & ~confusion.any(axis=0))
    if len(never):
        names = listing(str(plan.dataset.classes[label]) for label in never)
        hint = "" if plan.options.metric == "balanced" else " --metric balanced weighs all equally."
        notes.append(f"Classes that the winner never predicts: {names}.{hint}")
    return notes
