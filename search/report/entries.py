"""What each run holds: its name, tags, parameters and metrics."""

import hashlib
import math
import re
import textwrap
from collections.abc import Mapping
from typing import Any

from search.cv.axes import CHART_SCALES, Parameter
from search.metrics import AUC
from search.models import TITLES
from search.report import wording
from search.select.figures import Figures
from search.select.findings import Findings, ModelResult
from tracking.entries import (
    FORMAT,
    KIND_TAG,
    MODEL_TAG,
    SEARCH_TAG,
    SETTING_TAG,
    Child,
    Entry,
)

NAME_LENGTH = 200
VALUE_LENGTH = 6000


def parent_entry(findings: Findings, result: ModelResult) -> Entry:
    """The run of one model's search, which tells the whole story with its children collapsed."""
    best = result.settings.iloc[result.best].to_dict()
    tags = {
        "mlflow.runName": wording.shorten(f"{TITLES[result.name]} on {findings.data}", NAME_LENGTH),
        "m2pi.format": FORMAT,
        "m2pi.command": wording.shorten(findings.command, VALUE_LENGTH),
        SEARCH_TAG: findings.search_id,
        KIND_TAG: "search",
        MODEL_TAG: result.name,
    }
    facts = {
        "model": result.name,
        "data": findings.data,
        "fingerprint": findings.fingerprint,
        "rows": len(findings.rows),
        "folds": findings.folds,
        "split": findings.split,
        "seed": findings.seed,
        "search": findings.search,
        "metric": findings.metric.name,
        "predicts": wording.rule(result),
        "solver": result.solver,
        "settings": len(result.settings),
    }
    for axis in result.axes:
        values = sorted(result.settings[axis.column].unique().tolist())
        facts[f"grid.{_parameter_key(axis)}"] = " ".join(map(str, values))
    params = {key: wording.shorten(str(fact), VALUE_LENGTH) for key, fact in facts.items()}
    params |= {_parameter_key(one): str(best[one.column]) for one in result.parameters}
    params |= _chart_axes(best, result)

    metrics = _metrics(best, result) | {
        "expected_error": result.expected.value,
        "expected_error_low": result.expected.low,
        "expected_error_high": result.expected.high,
        "guess_error": findings.guess_error,
        "failed_settings": float((result.settings["failure"] != "").sum()),
        "dropped_settings": float((result.settings["dropped"] != "").sum()),
    }
    metrics = _figures(result.cv, "", "cv_error") | metrics
    if result.test is not None:
        metrics |= _figures(result.test, "test_", "test_error")
    return Entry(tags, params, {key: float(value) for key, value in metrics.items()})


def _figures(figures: Figures, prefix: str, error: str) -> dict[str, float]:
    whole = {error: figures.error} | {
        prefix + name: getattr(figures, name) for name in ("balanced_error", "auc", "log_loss")
    }
    parts = {error: figures.task_errors, f"{prefix}auc": figures.task_aucs}
    for key, values in (parts | {f"{prefix}recall": figures.recall}).items():
        whole |= {task_key(key, name): value for name, value in values.items()}
    return {key: value for key, value in whole.items() if value is not None}


def children(findings: Findings, result: ModelResult) -> list[Child]:
    """A run for each setting. One that was dropped is KILLED, and has no error of all folds.

    The UI loads the newest hundred runs. So children are dated a millisecond apart, back from
    their parent's date and best first: the parents come on top, and then the settings that count.
    """
    keys = {one.column: _parameter_key(one) for one in result.parameters}
    errors = findings.metric.flip(result.settings[findings.metric.column])
    ranks = errors.rank(method="first", na_option="bottom").astype(int).tolist()
    shared = {
        SEARCH_TAG: findings.search_id,
        MODEL_TAG: result.name,
    }
    named = [one for one in result.parameters if one.task or one in result.axes]
    runs = []
    for index, row in enumerate(result.settings.to_dict("records")):
        name = wording.shorten(wording.setting(row, named), NAME_LENGTH)
        tags = shared | {"mlflow.runName": name, SETTING_TAG: str(index)}
        if row["failure"]:
            tags["m2pi.failure"] = wording.shorten(row["failure"], VALUE_LENGTH)
        if row["dropped"]:
            tags |= {"m2pi.dropped": row["dropped"], "mlflow.runName": f"dropped: {name}"}
        params = {key: str(row[name]) for name, key in keys.items()} | _chart_axes(row, result)
        entry = Entry(tags, params | {"solver": row["solver"]}, _metrics(row, result))
        age = len(TITLES) + (0 if index == result.best else ranks[index])
        status = "FAILED" if row["failure"] else "KILLED" if row["dropped"] else "FINISHED"
        runs.append(Child(entry, status, age))
    return runs


def _chart_axes(row: Mapping[str, Any], result: ModelResult) -> dict[str, str]:
    return {
        f"{scale}_{one.column}": f"{CHART_SCALES[scale](row[one.column]):.6g}"
        for one in result.axes
        if (scale := one.axis.chart_scale)
    }


def _metrics(row: Mapping[str, Any], result: ModelResult) -> dict[str, float]:
    others = {"failure", "dropped", "solver", *(one.column for one in result.parameters)}
    return {key: value for key, value in row.items() if key not in others and math.isfinite(value)}


def _parameter_key(parameter: Parameter) -> str:
    name = parameter.axis.name
    return name if parameter.task is None else task_key(name, parameter.task)


def task_key(prefix: str, task: str) -> str:
    """`prefix.task`. A name that a key cannot hold is simplified, and kept apart by a hash."""
    plain = re.sub(r"[^\w.\- ]", "_", task)[:100].rstrip(". ")
    if plain != task:
        plain += "-" + hashlib.sha256(task.encode()).hexdigest()[:8]
    return f"{prefix}.{plain}"


def description(findings: Findings, result: ModelResult) -> str:
    """The parent's description. MLflow reads it as Markdown, so it is all one block of code."""
    expected, metric, cv, test = result.expected, findings.metric, result.cv, result.test
    lines = [
        f"Expected {metric.title} {wording.loss(metric, expected.value)} "
        f"(95% interval {wording.interval(metric, expected)}); "
        f"guessing gives {wording.loss(metric, findings.guess_error)}.",
        f"Winner of {wording.tally(result)}: {wording.winner(result)}",
        "",
        *findings.verdict,
        *result.notes,
    ]
    if cv.task_errors:
        lines += ["", "CV error  Test error  CV AUC  Task"]
    for task, error in cv.task_errors.items():
        held_out = wording.percent(test.task_errors.get(task) if test else None)
        auc = wording.figure(AUC, cv.task_aucs.get(task))
        lines.append(f"{wording.percent(error):>8}  {held_out:>10}  {auc:>6}  {task}")
    text = "\n".join(textwrap.fill(line, 100, break_on_hyphens=False) for line in lines)
    text = wording.shorten(re.sub(r"\n{3,}", "\n\n", text).strip(), VALUE_LENGTH)
    fence = "```" + max(re.findall("`+", text), key=len, default="")
    return f"{fence}\n{text}\n{fence}"
