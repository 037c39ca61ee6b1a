"""The pictures of a search."""

from dataclasses import dataclass

import numpy as np

from search.cv.axes import Parameter
from search.models import TITLES
from search.report import charts, wording
from search.report.charts import Axis, Dot
from search.select.findings import Findings, ModelResult


@dataclass(frozen=True)
class Picture:
    name: str  # fit for a file
    svg: str


def pictures(findings: Findings, result: ModelResult) -> list[Picture]:
    """One model's pictures. An axis with a single value gets no curve."""
    across, down, *others = result.axes
    drawn = [Picture(f"{across.column}_{down.column}", _surface(result, findings.metric))]
    for position, axis in enumerate(others, start=2):
        if result.settings[axis.column].nunique() > 1:
            name = axis.in_papers_units.axis.name
            name += "" if axis.task is None else f"_task_{position}"
            drawn.append(Picture(f"along_{name}", _profile(result, axis, findings.metric)))
    if result.task_errors:
        drawn.append(Picture("tasks", _tasks(result)))
    drawn.append(Picture("confusion", _confusion(result, findings.classes)))
    return drawn


def comparison(findings: Findings) -> str:
    """Each model's expected error, with its interval."""
    estimates = [result.expected for result in findings.models]
    return charts.dots(
        f"Expected {wording.measure(findings.metric)}, with 95% intervals",
        [TITLES[result.name] for result in findings.models],
        {"Expected": [Dot(each.value, each.low, each.high) for each in estimates]},
    )


def _surface(result: ModelResult, metric: str) -> str:
    """Over the first two axes, which every model has."""
    across, down = result.axes[:2]
    settings, best = result.settings, result.settings.iloc[result.best]
    table = (
        settings.groupby([down.column, across.column])[wording.criterion(metric)].min().unstack()
    )
    table = table.iloc[::-1]
    errors = table.to_numpy()
    # Shaded by rank: a few hopeless corners would otherwise leave the rest all one colour.
    levels = np.unique(errors[np.isfinite(errors)])
    shades = np.interp(errors, levels, np.linspace(1, 0, len(levels)))
    shades[np.isnan(errors)] = 0.0
    texts = [["failed" if np.isnan(e) else wording.percent(e) for e in row] for row in errors]
    return charts.heat_map(
        f"Best CV {wording.measure(metric)} at each {across.symbol} and {down.symbol}; "
        "winner boxed",
        Axis(down.symbol, [wording.number(value) for value in table.index]),
        Axis(across.symbol, [wording.number(value) for value in table.columns]),
        shades,
        np.array(texts),
        (table.index.get_loc(best[down.column]), table.columns.get_loc(best[across.column])),
    )


def _profile(result: ModelResult, axis: Parameter, metric: str) -> str:
    errors = result.settings.groupby(axis.column)[wording.criterion(metric)].min()
    return charts.curve(
        f"Best CV {wording.measure(metric)} along {wording.shorten(axis.symbol, 32)}",
        Axis(axis.symbol, [wording.number(value) for value in errors.index]),
        errors.to_numpy(),
        errors.index.get_loc(result.settings[axis.column].iloc[result.best]),
    )


def _tasks(result: ModelResult) -> str:
    tasks = list(result.task_errors | result.test_task_errors)
    return charts.dots(
        "The winner's error by task",
        tasks,
        {
            name: [Dot(errors[task]) if task in errors else None for task in tasks]
            for name, errors in (("CV", result.task_errors), ("Test", result.test_task_errors))
            if errors
        },
    )


def _confusion(result: ModelResult, classes: tuple[str, ...]) -> str:
    counts = result.confusion
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return charts.heat_map(
        "The winner's out-of-fold predictions",
        Axis("True class", classes),
        Axis("Predicted class", classes),
        np.sqrt(shares),  # so that a few mistakes show beside the diagonal
        np.where(counts > 0, counts.astype(str), ""),
    )
