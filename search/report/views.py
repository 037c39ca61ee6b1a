"""The columns of the saved views."""

from collections.abc import Sequence

from search.cv.axes import AXES
from search.metrics import Metric
from search.report.entries import title
from search.select.findings import Findings, ModelResult
from tracking.views import Grid, Table

WIDTHS = {"sigma": 82, "beta": 68, "gamma": 68, "rho": 58, "transfer": 72, "scale": 86}  # pixels
RUNNING = Table({"best_error_so_far": 140, "trials": 70, "expected_error": 116}, {"model": 90})


def winners(findings: Findings) -> Table:
    """The errors, and the axes on which any winner departs from the paper's words."""
    tested = findings.best.test is not None
    test = {_test_key(findings.metric): 78} if tested else {}
    return Table({"expected_error": 78, **test}, _axes(findings.models, winning=True))


def grid(findings: Findings, result: ModelResult) -> Grid:
    """The view of one model's settings."""
    metric, axes = findings.metric, result.axes[:2]
    solved = result.settings.dropna(subset=metric.column)
    points = solved[[one.column for one in axes]]
    return Grid(
        f"Settings of {title(result.name, findings.data)}",
        Table({metric.column: 100}, _axes([result], winning=False)),
        metric.column,
        metric.rises,
        [f"{one.axis.chart_scale}_{one.column}" for one in axes],
        flat=not points.duplicated().any() and bool((points.nunique() > 1).all()),
    )


def _test_key(metric: Metric) -> str:
    return "test_" + metric.column.removeprefix("cv_")


def _axes(results: Sequence[ModelResult], winning: bool) -> dict[str, int]:
    shown = set()
    for result in results:
        rows = result.settings.iloc[[result.best]] if winning else result.settings
        for one in (one.in_papers_units if winning else one for one in result.axes):
            if not (one.axis.named and rows[one.column].isin(one.axis.defaults).all()):
                shown.add(one.axis.name)
    return {name: WIDTHS.get(name, 7 * len(name) + 28) for name in AXES if name in shown}
