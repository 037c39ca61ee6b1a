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
    """A grid point, such as "σ=0.01, β=0.25, γ=∞"."""
    return ", ".join(f"{one.symbol}={number(values[one.column])}" for one in parameters)


def winner(result: ModelResult) -> str:
    """The winning grid point, in the paper's units."""
    return setting(result.settings.iloc[result.best], (a.in_papers_units for a in result.axes))


def shorten(text: str, length: int) -> str:
    """`text` with its middle left out if it is too long, since names often differ at the end."""
    tail = length // 3
    return text if len(text) <= length else f"{text[: length - tail - 1]}…{text[-tail:]}"


def criterion(metric: str) -> str:
    """The column of the settings that picked the winner."""
    return "balanced_error" if metric == "balanced" else "cv_error"


def measure(metric: str) -> str:
    """What that criterion is called."""
    return "balanced error" if metric == "balanced" else "error"


def points(difference: float) -> str:
    """A difference of errors, in percentage points."""
    return f"{100 * difference:+z.2f}".replace("-", "−")
