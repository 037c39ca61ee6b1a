"""What each run holds: its name, tags, parameters and metrics."""

import hashlib
import math
import re
from collections.abc import Mapping
from typing import Any

from search.cv.axes import CHART_SCALES, Parameter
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
from tracking.views import RANK

NAME_LENGTH = 200
VALUE_LENGTH = 6000


def title(model: str, data: str) -> str:
    """Such as "MSVM on digits"."""
    return wording.shorten(f"{TITLES[model]} on {data}", NAME_LENGTH // 2)


def run_name(name: str) -> dict[str, str]:
    """The tag that names a run. The UI shows about 18 letters of it, so the figure comes early."""
    return {"mlflow.runName": wording.shorten(name, NAME_LENGTH)}


def parent_tags(search_id: str, model: str, command: str) -> dict[str, str]:
    """Those that are known when a search starts."""
    return {
        "m2pi.format": FORMAT,
        "m2pi.command": wording.shorten(command, VALUE_LENGTH),
        SEARCH_TAG: search_id,
        KIND_TAG: "search",
        MODEL_TAG: model,
    }


def parent_entry(findings: Findings, result: ModelResult) -> Entry:
    """The run of one model's search, which tells the whole story with its children collapsed."""
    best = result.settings.iloc[result.best].to_dict()
    rank = [one.name for one in findings.ranked].index(result.name) + 1
    figure = wording.loss(findings.metric, result.expected.value, findings.best.expected)
    star = "★ " * (rank == 1 < len(findings.models))
    name = f"{star}{TITLES[result.name]} {figure} on {findings.data}: {wording.winner(result)}"
    tags = parent_tags(findings.search_id, result.name, findings.command) | run_name(name)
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

    metrics = _metrics(best, result) | {
        "expected_error": result.expected.value,
        "expected_error_low": result.expected.low,
        "expected_error_high": result.expected.high,
        RANK: rank,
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
    metric = findings.metric
    errors = metric.flip(result.settings[metric.column])
    ranks = errors.rank(method="first", na_option="bottom").astype(int).tolist()
    shared = {
        SEARCH_TAG: findings.search_id,
        MODEL_TAG: result.name,
    }
    named = [one for one in result.parameters if one.task or one in result.axes]
    runs = []
    for index, row in enumerate(result.settings.to_dict("records")):
        end = "failed:" if row["failure"] else "dropped:" if row["dropped"] else ""
        end = end or wording.figure(metric, row[metric.column], wording.finer(result))
        tags = shared | run_name(f"{end} {wording.setting(row, named)}") | {SETTING_TAG: str(index)}
        if row["failure"]:
            tags["m2pi.failure"] = wording.shorten(row["failure"], VALUE_LENGTH)
        if row["dropped"]:
            tags["m2pi.dropped"] = row["dropped"]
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
