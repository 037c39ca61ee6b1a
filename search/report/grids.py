"""The report's tables, each with a column for every model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from search.cv.axes import AXES, Axis
from search.metrics import AUC, ERROR, METRICS, Metric
from search.models import TITLES
from search.report import wording
from search.report.pictures import WHOLE
from search.select.figures import Figures
from search.select.findings import Difference, Estimate, Findings, between


@dataclass(frozen=True)
class Row:
    """A heading and a cell for each model. `shades` run from 0 to 1, or are not there."""

    name: str
    cells: list[str]
    shades: list[float] | None = None


def figures(findings: Findings) -> Iterator[Row]:
    """The search's own metric, how far each model is from the recommended one, and the others."""
    metric, like = findings.metric, findings.best.expected
    title, models = metric.title, findings.ranked
    yield Row(f"Expected {title}", [wording.loss(metric, m.expected.value, like) for m in models])
    yield Row("95% interval", [wording.interval(metric, m.expected, like) for m in models])
    yield from _against(findings, findings.differences)
    yield from _metric_row(findings, metric, "Test", "test")
    yield from _against(findings, findings.test_differences)
    yield from _metric_row(findings, metric, "CV", "cv")
    for other in (one for one in METRICS.values() if one is not metric):
        yield from _metric_row(findings, other, "CV", "cv")
        yield from _metric_row(findings, other, "Test", "test")


def _against(findings: Findings, differences: Sequence[Difference]) -> Iterator[Row]:
    if differences:
        best, *others = (result.name for result in findings.ranked)
        gaps = (between(differences, name, best).estimate for name in others)
        leads = [wording.lead(findings.metric, gap).replace(" (", "\n(") for gap in gaps]
        yield Row(f"Compared with {TITLES[best]}", ["", *leads])


def _metric_row(findings: Findings, metric: Metric, source: str, part: str) -> Iterator[Row]:
    like: Estimate | float = findings.best.expected
    if metric is not findings.metric:
        like = wording.auc_margin(findings) if metric is AUC else WHOLE
        like = findings.best.expected if metric.mistakes and findings.metric.mistakes else like
    values = [own and own.of(metric) for own in (getattr(m, part) for m in findings.ranked)]
    if any(value is not None for value in values):
        yield Row(f"{source} {metric.title}", [wording.figure(metric, v, like) for v in values])


def settings(findings: Findings) -> Iterator[Row]:
    """Each winner's values, on the axes that any of the models has."""
    models = findings.ranked
    shown = [one for m in models for axis in m.axes for one in (axis.in_papers_units, axis)]
    order = list(AXES)
    for one in sorted(dict.fromkeys(shown), key=lambda one: order.index(one.axis.name)):
        values = [m.settings.iloc[m.best].get(one.column) for m in models]
        yield Row(one.symbol, ["" if v is None else wording.number(v) for v in values])
    yield Row("Predicts", [wording.rule(m) for m in models])
    yield Row("Tried", [wording.tally(m) for m in models])


def glossary(findings: Findings) -> list[Axis]:
    """The axes that `settings` shows."""
    used = {one.axis.name for result in findings.models for one in result.parameters}
    return [axis for name, axis in AXES.items() if name in used]


def breakdowns(findings: Findings) -> Iterator[tuple[str, list[Row]]]:
    """A title and its rows: the errors by class and by task, out of fold and held out."""

    def class_errors(own: Figures) -> dict[str, float]:
        return {name: 1 - recall for name, recall in own.recall.items()}

    kinds: list[tuple[str, Metric, Callable[[Figures], dict[str, float]]]] = [
        ("Error in each class", ERROR, class_errors),
        ("Error in each task", ERROR, lambda own: own.task_errors),
        ("AUC in each task", AUC, lambda own: own.task_aucs),
    ]
    for title, metric, values_of in kinds[: 3 if findings.uneven or findings.metric is AUC else 2]:
        for source, part in [("out of fold", "cv"), ("on the held-out rows", "test")]:
            found = [getattr(result, part) for result in findings.ranked]
            columns = [values_of(own) for own in found if own]
            if columns and columns[0]:
                yield f"{title}, {source}", _shaded(columns, metric)


def _shaded(columns: list[dict[str, float]], metric: Metric) -> list[Row]:
    worst = max(metric.flip(value) for column in columns for value in column.values()) or 1.0
    rows = []
    for name in columns[0]:
        values = [column[name] for column in columns]
        cells = [wording.figure(metric, value, WHOLE) for value in values]
        rows.append(Row(name, cells, [metric.flip(value) / worst for value in values]))
    return rows
