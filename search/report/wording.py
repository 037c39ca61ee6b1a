"""How figures and settings are spelt in run names, pictures and the report."""

from collections.abc import Iterable, Mapping
from typing import Any

from search.cv.axes import Parameter
from search.select.findings import Estimate, ModelResult


def number(value: Any) -> str:
    """A value of an axis."""
    return value if isinstance(value, str) else f"{value:.4g}".replace("inf", "∞")


def percent(fraction: float | None) -> str:
    return "–" if fraction is None else f"{fraction:.2%}"


def interval(estimate: Estimate) -> str:
    return f"{percent(estimate.low)} to {percent(estimate.high)}"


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


def criterion(metric: str) -> str:
    """The column of the settings that holds the error by that metric."""
    return "balanced_error" if metric == "balanced" else "cv_error"


def measure(metric: str) -> str:
    """What that criterion is called."""
    return "balanced error" if metric == "balanced" else "error"


def points(difference: float) -> str:
    """A difference of errors, in percentage points."""
    return f"{100 * difference:+z.2f}".replace("-", "−")
