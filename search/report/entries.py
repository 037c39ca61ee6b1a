"""What each run holds: its name, tags, parameters and metrics."""

import hashlib
import math
import re
import textwrap
from collections.abc import Mapping
from typing import Any

from search.cv.axes import CHART_SCALES, Parameter
from search.models import TITLES
from search.report import wording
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
        "rows": findings.rows,
        "folds": findings.folds,
        "split": findings.split,
        "seed": findings.seed,
        "search": findings.search,
        "metric": findings.metric,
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
    if result.test_error is not None and result.test_balanced_error is not None:
        metrics["test_error"] = result.test_error
        metrics["test_balanced_error"] = result.test_balanced_error
    for prefix, errors in ("cv_error", result.task_errors), ("test_error", result.test_task_errors):
        metrics |= {task_key(prefix, task): error for task, error in errors.items()}
    return Entry(tags, params, {key: float(value) for key, value in metrics.items()})


def children(findings: Findings, result: ModelResult) -> list[Child]:
    """A run for each setting. One that was dropped is KILLED, and has no error of all folds.

    The UI loads the newest hundred runs. So children are dated a millisecond apart, back from
    their parent's date and best first: the parents come on top, and then the settings that count.
    """
    keys = {one.column: _parameter_key(one) for one in result.parameters}
    errors = result.settings[wording.criterion(findings.metric)]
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
    expected = result.expected
    lines = [
        f"Expected {wording.measure(findings.metric)} {wording.percent(expected.value)} "
        f"(95% interval {wording.interval(expected)}); "
        f"guessing gives {wording.percent(findings.guess_error)}.",
        f"Winner of {wording.tally(result)}: {wording.winner(result)}",
        "",
        *findings.verdict,
        *result.notes,
    ]
    if result.task_errors:
        lines += ["", "CV error  Test error  Task"]
    for task, error in result.task_errors.items():
        test = wording.percent(result.test_task_errors.get(task))
        lines.append(f"{wording.percent(error):>8}  {test:>10}  {task}")
    text = "\n".join(textwrap.fill(line, 100, break_on_hyphens=False) for line in lines)
    text = wording.shorten(re.sub(r"\n{3,}", "\n\n", text).strip(), VALUE_LENGTH)
    fence = "```" + max(re.findall("`+", text), key=len, default="")
    return f"{fence}\n{text}\n{fence}"
