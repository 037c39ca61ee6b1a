"""How figures and settings are spelt in run names, pictures and the report."""

from collections.abc import Iterable, Mapping
from typing import Any

from m2pi.model.calibration import RULES
from search.cv.axes import Parameter
from search.metrics import Metric
from search.select.findings import Estimate, ModelResult


def number(value: Any) -> str:
    """A value of an axis."""
    return value if isinstance(value, str) else f"{value:.4g}".replace("inf", "∞")


def percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:.2%}"


def figure(metric: Metric, value: float | None) -> str:
    """An error in per cent, and an AUC or a log loss as a number."""
    return percent(value) if metric.mistakes or value is None else f"{value:.3f}"


def loss(metric: Metric, value: float) -> str:
    """The figure of a loss."""
    return figure(metric, metric.flip(value))


def interval(metric: Metric, estimate: Estimate) -> str:
    ends = sorted(map(metric.flip, (estimate.low, estimate.high)))
    return " to ".join(figure(metric, end) for end in ends)


def setting(values: Mapping[str, Any], parameters: Iterable[Parameter]) -> str:
    """Such as "σ=0.01, β=0.25, kernel=l1", without the paper's words or a task's common value."""

    def goes_unsaid(one: Parameter) -> bool:
        if one.task is not None:
            return bool(values[one.column] == values.get(one.axis.name))
        return one.axis.named and values[one.column] in one.axis.defaults

    said = (one for one in parameters if not goes_unsaid(one))
    return ", ".join(f"{one.symbol}={number(values[one.column])}" for one in said)


def winner(result: ModelResult) -> str:
    """The winning grid point, in the paper's units."""
    return setting(result.settings.iloc[result.best], (a.in_papers_units for a in result.axes))


def tally(result: ModelResult) -> str:
    """Such as "90 settings, of which 71 were dropped early and 1 failed"."""
    ends = {"were dropped early": "dropped", "failed": "failure"}
    counts = {end: (result.settings[column] != "").sum() for end, column in ends.items()}
    parts = " and ".join(f"{count:,} {end}" for end, count in counts.items() if count)
    return f"{len(result.settings):,} settings" + (parts and f", of which {parts}")


def shorten(text: str, length: int) -> str:
    """`text` with its middle left out if it is too long, since names often differ at the end."""
    tail = length // 3
    return text if len(text) <= length else f"{text[: length - tail - 1]}…{text[-tail:]}"


def difference(metric: Metric, estimate: Estimate) -> tuple[str, str]:
    """A difference of losses, and its interval, as figures. Errors are in percentage points."""
    factor, digits = (100, 2) if metric.mistakes else (-1 if metric.rises else 1, 3)
    values = factor * estimate.value, *sorted((factor * estimate.low, factor * estimate.high))
    value, low, high = (f"{one:+z.{digits}f}".replace("-", "−") for one in values)
    return value, f"{low} to {high}"


def rule(result: ModelResult) -> str:
    """What the winner predicts."""
    assert result.model.calibration is not None
    return RULES[result.model.calibration.rule]
