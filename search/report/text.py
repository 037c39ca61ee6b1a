"""What a search prints: its size before it starts, and its table at the end."""

import shlex
from collections.abc import Mapping
from typing import Any

from search.cv import duration
from search.cv.plan import Plan
from search.data.limits import gigabytes
from search.metrics import AUC, ERROR
from search.models import TITLES
from search.report import wording
from search.select.findings import Findings
from tracking.store import Store, ui_command, uri_flag

RAREST = 2  # classes whose recall is printed
UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60), ("seconds", 1))


def describe_result(
    findings: Findings, model_uris: Mapping[str, str], report: str, store: Store
) -> str:
    """The model to ship and how to use it, the table of errors, the verdict, and the review."""
    uri = model_uris[findings.recommended]
    lead = [wording.recommendation(findings), f"Model:   {uri}"]
    lead.append(f"Predict: {predict_command(uri, store)}")
    steps = [f"Report:  {report}", f"Review:  {ui_command(store)}"]
    if others := [f"{TITLES[one.name]} {model_uris[one.name]}" for one in findings.ranked[1:]]:
        steps.append("Others:  " + "\n         ".join(others))
    parts = [lead, _errors(findings), _recalls(findings), findings.verdict, steps]
    return "\n\n".join("\n".join(part) for part in parts if part)


def predict_command(uri: str, store: Store) -> str:
    """What to type to predict a file."""
    return shlex.join(["python", "-m", "search.predict", uri, "FILE", *uri_flag(store)])


def _errors(findings: Findings) -> list[str]:
    metric, title, like = findings.metric, findings.metric.title, findings.best.expected
    rows = [
        ["Model", f"Expected {title}", "95% interval", f"CV {title}", f"Test {title}", "Winner"]
    ]
    for result in findings.ranked:
        test = result.test_figure(metric)
        rows.append(
            [
                TITLES[result.name],
                wording.loss(metric, result.expected.value, like),
                wording.interval(metric, result.expected, like),
                wording.figure(metric, result.cv.of(metric), like),
                "" if test is None else wording.figure(metric, test, like),
                wording.winner(result),
            ]
        )
    rows.append(["Guessing", wording.loss(metric, findings.guess_error, like), "", "", "", ""])
    return _table(rows)


def _recalls(findings: Findings) -> list[str]:
    """With uneven classes one figure hides too much: this adds the AUC and the rarest's recall."""
    if not findings.uneven:
        return []
    sizes = findings.rows["label"].value_counts().iloc[::-1].iloc[:RAREST]
    rarest = {findings.classes[k]: wording.margin(size) for k, size in sizes.items()}
    names = [f"CV recall of {wording.shorten(name, 20)!r}" for name in rarest]
    rows = [["Model", "CV AUC", *names, "Predicts"]]
    for result in findings.ranked:
        recalls = [wording.figure(ERROR, result.cv.recall[k], like) for k, like in rarest.items()]
        auc = wording.figure(AUC, result.cv.auc, wording.auc_margin(findings))
        rows.append([TITLES[result.name], auc, *recalls, wording.rule(result)])
    return _table(rows)


def _table(rows: list[list[str]]) -> list[str]:
    """Without the columns that have nothing under their heading."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _time(seconds: float) -> str:
    """To one digit, which is all that a forecast knows."""
    unit, size = next(one for one in UNITS if seconds >= 1.5 * one[1])
    return f"{float(f'{seconds / size:.1g}'):,.0f} {unit}"


def needs(plan: Plan) -> dict[str, Any]:
    """What a search will take, as `--dry-run --json` prints it."""
    return {
        "search": plan.options.strategy,
        "metric": plan.judge.metric.name,
        "settings": {grid.model: len(grid.settings) for grid in plan.grids},
        "folds": plan.folds.count,
        "split": plan.folds.split,
        "fits": plan.fits,
        "trials": len(plan.trials),
        "solver": plan.final_solver,
        "seconds": round(duration.seconds(plan)),
        "trial_memory_bytes": plan.memory.trial,
        "driver_memory_bytes": plan.memory.driver,
    }


def describe_plan(plan: Plan, in_full: bool) -> str:
    """The size of a search and, `in_full`, its axes and memory."""
    sizes = ", ".join(f"{len(grid.settings):,} of {TITLES[grid.model]}" for grid in plan.grids)
    work = (
        f"{plan.fits:,} fits in {len(plan.trials):,} trials, solved by {plan.solver_config.solver}"
    )
    lines = [f"Settings: {sizes}. {plan.folds.count} folds make {work}."]
    if plan.options.adaptive:
        lines = [
            f"The search is adaptive. Its first settings: {sizes}, as {work}.",
            f"The best go on to all {plan.folds.count} folds, and to a final grid that is solved "
            f"by {plan.final_solver}.",
        ]
        if subset := plan.trials[0].subset:
            lines[1] = f"They train on {subset:,} rows. The best go on to more, and a few to all."
    cpus = duration.cpus(plan)
    lines.append(
        f"It takes roughly {_time(duration.seconds(plan))} on {cpus} CPU{'s' * (cpus > 1)}."
    )
    if in_full:
        axes = {axis: grid.table[axis.column] for grid in plan.grids for axis in grid.axes}
        for axis, values in axes.items():
            shown = " ".join(map(wording.number, sorted(set(values))))
            lines.append(f"  {axis.symbol}: {shown}")
        lines.append(
            f"Memory: up to {gigabytes(plan.memory.trial)} for each trial that runs at once, and "
            f"{gigabytes(plan.memory.driver)} for the driver."
        )
    return "\n".join(lines)
