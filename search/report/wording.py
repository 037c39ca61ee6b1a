"""How figures and settings are spelt in run names, pictures and the report."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from m2pi.model.calibration import RULES
from search.cv.axes import Parameter
from search.metrics import Metric
from search.models import MODELS
from search.select.findings import Estimate, Findings, ModelResult


def number(value: Any) -> str:
    """A value of an axis."""
    return value if isinstance(value, str) else f"{value:.4g}".replace("inf", "∞")


def percent(fraction: float | None, digits: int = 2) -> str:
    return "–" if fraction is None else f"{fraction:.{digits}%}"


def digits(metric: Metric, margin: float) -> int:
    """The decimals that a figure supports, if it is good to ± `margin`: 2.2 points give one."""
    unit, most = (0.01, 2) if metric.mistakes else (1.0, 4)
    return min(max(-math.floor(math.log10(max(margin, 1e-9) / unit / 3)), 0), most)


def figure(metric: Metric, value: float | None, like: Estimate | float) -> str:
    """An error in per cent, or an AUC or a log loss, as exact as an estimate or a margin is."""
    margin = like if isinstance(like, float) else like.margin
    if metric.mistakes or value is None:
        return percent(value, digits(metric, margin))
    return f"{value:.{max(digits(metric, margin), 1)}f}"


def margin(rows: float) -> float:
    """The most by which a share of so many rows may be off."""
    return 1 / math.sqrt(max(rows, 1))


def auc_margin(findings: Findings) -> float:
    """About that of the AUC, which the rarest class limits."""
    return margin(findings.rows["label"].value_counts().min()) / 3


def loss(metric: Metric, value: float, like: Estimate | float) -> str:
    """The figure of a loss."""
    return figure(metric, metric.flip(value), like)


def interval(metric: Metric, estimate: Estimate, like: Estimate | float | None = None) -> str:
    ends = sorted(map(metric.flip, (estimate.low, estimate.high)))
    return " to ".join(figure(metric, end, estimate if like is None else like) for end in ends)


def lead(metric: Metric, difference: Estimate) -> str:
    """A difference of losses, such as "1.5 points better (−0.7 to 3.8)"."""
    side, gap = ("worse", difference) if difference.value > 0 else ("better", -difference)
    factor, unit = (100, "points ") if metric.mistakes else (1, "")
    count = digits(metric, gap.margin / 2)  # a margin of up to 6 points keeps its decimal
    value, low, high = (
        f"{factor * one:z.{count}f}".replace("-", "−") for one in (gap.value, gap.low, gap.high)
    )
    unit = "point " if unit and value == "1" else unit
    of = "" if metric.mistakes else f" in {metric.title}"
    amount = f"{value} {unit}{side}" if value.strip("0.") else f"no {side}"
    return f"{amount}{of} ({low} to {high})"


def model(name: str) -> str:
    """Such as "M²SVM (with tasks)"."""
    return f"{MODELS[name].title} ({MODELS[name].about})"


def recommendation(findings: Findings) -> str:
    """The model to ship, and why."""
    return f"Recommended: {model(findings.recommended)}. {findings.reason}"


def notes(findings: Findings) -> list[str]:
    """Each note once, after the models that it concerns."""
    concerned: dict[str, list[str]] = {}
    for result in findings.ranked:
        for note in result.notes:
            concerned.setdefault(note, []).append(MODELS[result.name].title)
    return [f"{', '.join(titles)}: {note}" for note, titles in concerned.items()]


def finer(result: ModelResult) -> float:
    """The margin for telling one model's settings apart, which share their rows and their luck."""
    return min(result.expected.margin / 2, 0.025)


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


def rule(result: ModelResult) -> str:
    """What the winner predicts."""
    assert result.model.calibration is not None
    return RULES[result.model.calibration.rule]
