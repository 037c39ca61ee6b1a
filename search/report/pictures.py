"""The pictures of a search."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from search.cv.axes import Parameter
from search.metrics import AUC, BALANCED, ERROR, Metric
from search.models import TITLES
from search.report import charts, wording
from search.report.charts import Axis, Dot
from search.report.probabilities import probability_charts
from search.select.findings import Findings, ModelResult, alike

MOST_RELEVANCES = 20
WHOLE = 0.05  # the margin that gives whole per cents, or an AUC of two decimals


@dataclass(frozen=True)
class Picture:
    name: str  # fit for a file
    svg: str


def pictures(findings: Findings, result: ModelResult) -> list[Picture]:
    """One model's pictures. An axis with a single value gets no curve."""
    across, down, *others = result.axes
    drawn = [Picture(f"{across.column}_{down.column}", _surface(result, findings.metric))]
    for position, axis in enumerate(others, start=2):
        if result.settings[axis.column].nunique() > 1 and not axis.axis.named:
            name = axis.in_papers_units.axis.name
            name += "" if axis.task is None else f"_task_{position}"
            drawn.append(Picture(f"along_{name}", _profile(result, axis, findings.metric)))
    if named := [a for a in others if a.axis.named and result.settings[a.column].nunique() > 1]:
        drawn.append(Picture("representations", _representations(result, named, findings.metric)))
    if result.relevances:
        drawn.append(Picture("relevances", _relevances(result)))
    for name, part, title, metric in (
        ("tasks", "task_errors", "error by task", ERROR),
        ("task_aucs", "task_aucs", "AUC by task", AUC),
        ("recall", "recall", "recall of each class", ERROR),
    ):
        if getattr(result.cv, part):
            drawn.append(Picture(name, _parts(result, part, f"The winner's {title}", metric)))
    drawn.append(Picture("confusion", _confusion(findings, result)))
    return drawn + [Picture(*named) for named in probability_charts(findings, result).items()]


def comparison(findings: Findings) -> str:
    """Each model's expected figure, with its interval."""
    metric, estimates = findings.metric, [result.expected for result in findings.ranked]
    ends = [sorted(map(metric.flip, (each.low, each.high))) for each in estimates]
    return charts.dots(
        f"Expected {metric.title}, with 95% intervals",
        [TITLES[result.name] for result in findings.ranked],
        {
            "Expected": [
                Dot(metric.flip(e.value), *own) for e, own in zip(estimates, ends, strict=True)
            ]
        },
        estimates[0].margin,
        metric,
    )


def _surface(result: ModelResult, metric: Metric) -> str:
    """Over the first two axes, which every model has, at the winner's kernel and scale."""
    across, down = result.axes[:2]
    settings = result.settings[alike(result.settings, result.best)]
    cells, best = settings.groupby([down.column, across.column]), result.settings.iloc[result.best]
    table = cells[metric.column].agg("max" if metric.rises else "min").unstack().iloc[::-1]
    errors = metric.flip(table.to_numpy())
    # Shaded by rank: a few hopeless corners would otherwise leave the rest all one colour.
    levels = np.unique(errors[np.isfinite(errors)])
    shades = np.interp(errors, levels, np.linspace(1, 0, len(levels)))
    shades[np.isnan(errors)] = 0.0
    ends = cells["dropped"].agg(_end).unstack(fill_value="").iloc[::-1]
    texts = table.map(lambda value: wording.figure(metric, value, wording.finer(result)))
    texts = texts.where(table.notna(), ends)
    return charts.heat_map(
        f"Best CV {metric.title} at each {across.symbol} and {down.symbol}; winner boxed",
        Axis(down.symbol, [wording.number(value) for value in table.index]),
        Axis(across.symbol, [wording.number(value) for value in table.columns]),
        shades,
        texts.to_numpy(str),
        (table.index.get_loc(best[down.column]), table.columns.get_loc(best[across.column])),
    )


def _profile(result: ModelResult, axis: Parameter, metric: Metric) -> str:
    steps = result.settings.groupby(axis.column)
    errors = steps[metric.column].agg("max" if metric.rises else "min")
    return charts.curve(
        f"Best CV {metric.title} along {wording.shorten(axis.symbol, 32)}",
        Axis(axis.symbol, [wording.number(value) for value in errors.index]),
        errors.to_numpy(),
        errors.index.get_loc(result.settings[axis.column].iloc[result.best]),
        steps["dropped"].agg(_end).tolist(),
        metric,
        wording.finer(result),
    )


def _end(dropped: pd.Series) -> str:
    """What became of some settings, if none has an error."""
    return "dropped" if dropped.ne("").any() else "failed"


def _representations(result: ModelResult, named: list[Parameter], metric: Metric) -> str:
    """On the folds that all of them ran, since most are dropped after those."""
    settings = result.settings[result.settings["failure"] == ""]
    title = metric.title if metric is BALANCED else "error"
    folds = settings.filter(regex=rf"^fold_\d+_{title.replace(' ', '_')}$").dropna(axis=1)
    errors = folds.mean(axis=1).groupby([settings[one.column] for one in named], sort=False).min()
    count, subsets = folds.shape[1], settings["dropped"].str.endswith(" rows").any()
    return charts.dots(
        f"Least {title} on {'the first fold' if count == 1 else f'{count} folds'}, by "
        + ", ".join(one.symbol for one in named)
        + "; some on subsets" * bool(subsets),
        [", ".join(np.atleast_1d(values)) for values in errors.index],
        {"Least": [Dot(error) for error in errors]},
        wording.finer(result),
    )


def _relevances(result: ModelResult) -> str:
    shown = dict(islice(result.relevances.items(), MOST_RELEVANCES))
    some = f", {len(shown)} of {len(result.relevances):,}" * (shown != result.relevances)
    return charts.dots(
        f"The columns that the winner relies on{some}",
        list(shown),
        {"Weight": [Dot(weight) for weight in shown.values()]},
        WHOLE,
    )


def _parts(result: ModelResult, part: str, title: str, metric: Metric) -> str:
    """A field of `Figures` that has a value for each task or class."""
    series = {"CV": getattr(result.cv, part), "Test": getattr(result.test, part, {})}
    names = list(series["CV"] | series["Test"])
    dots = {
        rows: [Dot(values[name]) if name in values else None for name in names]
        for rows, values in series.items()
        if values
    }
    return charts.dots(title, names, dots, WHOLE, metric)


def _confusion(findings: Findings, result: ModelResult) -> str:
    classes = findings.classes
    counts = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(counts, (findings.rows["label"], result.out_of_fold.predicted), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    rates = np.where((counts > 0) & (shares < 0.005), "<1", np.char.mod("%.0f", 100 * shares))
    return charts.heat_map(
        "Out-of-fold predictions, in % of each true class",
        Axis("True class", classes),
        Axis("Predicted class", classes),
        np.sqrt(shares),  # so that a few mistakes show beside the diagonal
        np.where((counts > 0) | np.eye(len(classes), dtype=bool), rates, ""),
    )
